"""The report's step, with the real analysis and database."""

import pytest
from pydicom import dcmread

from tests.support import oct
from tests.support.core import ingest, open_migrated, rows
from tests.support.datasets import blink, cut_short, photograph
from tests.support.reports import text_of
from vcdr_dicom.clinical.oct.exam import MEAN
from vcdr_dicom.clinical.review import Verdict
from vcdr_dicom.service.admin.reanalysis import reinstate
from vcdr_dicom.service.runtime.steps import drain
from vcdr_dicom.service.visits.marks import mark
from vcdr_dicom.service.visits.reviews import Opinion, review_result
from vcdr_dicom.settings import Settings
from vcdr_dicom.store.records.visits import Whose
from vcdr_dicom.store.schema.core import jobs, objects, results

STUDY = {"StudyInstanceUID": "2.25.7"}


def opened(tmp_path, **settings):
    # Thresholds that the CC0 photograph cannot reach, whatever the models.
    defaults = {"study_quiet_seconds": 0, "analysis": {"risk_threshold": 1.5, "vcdr_threshold": 0.95}}
    return open_migrated(Settings(data_dir=tmp_path / "data", **defaults | settings))


@pytest.fixture
def context(tmp_path):
    with opened(tmp_path) as context:
        yield context
        assert rows(context, jobs) == []


def reports(context, kind="pdf"):
    return [dcmread(context.spool.path(row.path)) for row in rows(context, objects, objects.c.kind == kind)]


def last_text(context, half=None):
    return text_of(reports(context)[-1].EncapsulatedDocument, half)


def ask_again(context):
    with context.db.write() as conn:
        for row in rows(context, results):
            mark(conn, context.settings, Whose.of(row.patient_key, row.study_uid))
    drain(context)


def test_nothing_is_made_until_the_study_has_been_quiet(tmp_path):
    with opened(tmp_path, study_quiet_seconds=600) as context:
        ingest(context, photograph())
        assert reports(context) == []
        assert [job.kind for job in rows(context, jobs)] == ["report"]


def test_a_late_image_yields_a_newer_report_and_nothing_else_does(tmp_path, database_url):
    with opened(tmp_path, database_url=database_url) as context:
        left = photograph(**STUDY)
        ingest(context, left)
        assert "INCOMPLETE Right eye: no measurement" in last_text(context)
        ingest(context, photograph(eye="R", **STUDY))
        ingest(context, left)
        ask_again(context)
        first, second = reports(context)
        assert "REPLACES report 1" in last_text(context)
        assert "NO REFERRAL" in last_text(context)
    named = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert named.ReferencedSOPInstanceUID == first.SOPInstanceUID != second.SOPInstanceUID
    assert "replaces 1" in second.SeriesDescription


@pytest.mark.parametrize(("kinds", "captures"), [(["pdf"], 0), (["pdf", "sc"], 1)])
def test_a_capture_is_made_only_for_a_destination_that_wants_one(tmp_path, kinds, captures):
    with opened(tmp_path, destinations=[{"address": "PACS@127.0.0.1:1", "objects": kinds}]) as context:
        ingest(context, blink())
        assert len(reports(context, "sc")) == captures
        assert "No result: underexposed" in last_text(context)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"PatientID": "TEST-2"}),
        ({"IssuerOfPatientID": "A"}, {"IssuerOfPatientID": "B"}),
        ({}, {"PatientBirthDate": "19700202"}),
        ({"PatientID": ""}, {"PatientID": "", "PatientName": "Test^Other"}),
    ],
)
def test_patients_who_share_a_study_uid_never_share_a_report(context, one, other):
    sources = photograph(**STUDY, **one), photograph(eye="R", **STUDY, **other)
    for source in sources:
        ingest(context, source)
    made = reports(context)
    for source in sources:
        report, *renewed = (
            each for each in made if each.SourceInstanceSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
        )
        # The first patient's page now has to say that their identity is in doubt.
        assert len(renewed) == (source is sources[0] and "PatientBirthDate" in other)
        assert "REPLACES" not in text_of(report.EncapsulatedDocument)
        assert [item.ReferencedSOPInstanceUID for item in report.SourceInstanceSequence] == [source.SOPInstanceUID]
        assert (report.PatientID, report.PatientName) == (source.PatientID, source.PatientName)
    ask_again(context)
    assert all("INCOMPLETE" in text_of(report.EncapsulatedDocument) for report in reports(context))
    assert len(reports(context)) == (3 if "PatientBirthDate" in other else 2)


def test_a_correction_that_is_undone_yields_a_fresh_report(context):
    source = photograph()
    for patient in ("TEST-1", "TEST-2"):
        source.PatientID = patient
        ingest(context, source)
    reinstate(context, rows(context, results)[0].instance_id, "test")
    drain(context)
    assert [report.PatientID for report in reports(context)] == ["TEST-1", "TEST-2", "TEST-1"]


def test_a_late_oct_exam_joins_the_eye_that_it_belongs_to(context):
    ingest(context, photograph(**STUDY), photograph(eye="R", **STUDY))
    ingest(context, oct.structured_report(oct.groups({"L": {MEAN: 77}})))
    assert len(reports(context)) == 2
    assert "2024-03-04, from a structured report Mean 77" in last_text(context, "right")
    assert "no paired exam" in last_text(context, "left")


def test_the_trend_holds_only_earlier_visits_of_this_patient_and_eye(context):
    ingest(
        context,
        photograph(StudyDate="20210101", ManufacturerModelName="Old", ImageLaterality=None),
        photograph(StudyDate="20220202", eye="R"),
        photograph(StudyDate="20220303", PatientID="TEST-2"),
        blink(StudyDate="20220404"),
        photograph(StudyDate="20250505"),
    )
    ingest(context, photograph(StudyDate="20240105", **STUDY))
    (page,) = (each.EncapsulatedDocument for each in reports(context) if each.StudyDate == "20240105")
    left_eye = text_of(page, "right").partition("vCDR over visits")[2]
    assert [word for word in left_eye.split() if word.count("-") == 2] == ["2021-01-01", "2024-01-05"]
    assert "A: Test Old (eye inferred) B: Test Camera" in left_eye
    assert "2022-02-02" in text_of(page, "left")


@pytest.mark.parametrize(
    ("earlier", "later", "note"),
    [
        ({"PatientID": ""}, {"PatientID": ""}, "No patient ID"),
        ({}, {"PatientBirthDate": "19700202"}, "different people"),
    ],
)
def test_a_doubtful_identity_gets_no_trend_and_the_page_says_why(context, earlier, later, note):
    ingest(context, photograph(StudyDate="20210101", **earlier), photograph(StudyDate="20220202", **later))
    ingest(context, photograph(**later))
    assert note in last_text(context)
    assert "2022-02-02" not in last_text(context)


def test_the_page_tells_of_a_file_that_could_not_be_read(context):
    ingest(context, cut_short(eye="R", **STUDY), photograph(**STUDY))
    assert "could not be read: 1" in last_text(context)


@pytest.mark.parametrize(
    ("opinion", "advice", "left_eye"),
    [
        ({"verdict": Verdict.REJECTED}, "INCOMPLETE Left eye", "No result: rejected by a reviewer"),
        (
            {"verdict": Verdict.CORRECTED, "vcdr": 0.96},
            "REFER Left eye: vCDR",
            "0.96 as reviewed Outlines and other ratios withheld",
        ),
        ({"verdict": Verdict.CORRECTED, "refer": True}, "REFER Left eye: referred by test-reviewer", "(OS) Refer"),
    ],
)
def test_a_review_yields_a_newer_report_that_follows_it(context, opinion, advice, left_eye):
    ingest(context, photograph(**STUDY), photograph(eye="R", **STUDY))
    (left,) = rows(context, results, results.c.eye == "L")
    review_result(context, left.id, Opinion(reviewer="test-reviewer", comment="Seen in clinic", **opinion))
    drain(context)
    assert len(reports(context)) == 2
    assert advice in last_text(context)
    assert left_eye in last_text(context, "right")
    assert "by test-reviewer. Comment: Seen in clinic" in last_text(context)
