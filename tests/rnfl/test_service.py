import csv
import json
import random
from datetime import date

import pytest

from tests.support import cirrus, datasets, oct
from tests.support.core import changed, ingest, open_core, rows, standing
from tests.support.population import populate
from tests.support.service import run_vcdr
from vcdr_dicom.clinical.oct.exam import HOURS, MEAN, Differing, Source, mirrored
from vcdr_dicom.clinical.review import Verdict
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.service.oct.correlation import correlation_study
from vcdr_dicom.service.oct.review import dismiss_exam, review_exam
from vcdr_dicom.service.oct.tables import Imported, import_entries, withdraw_table
from vcdr_dicom.service.visits.reviews import Opinion, review_result
from vcdr_dicom.store.records.oct import exams_needing_review, paired_exams, patient_exams
from vcdr_dicom.store.schema.columns import now
from vcdr_dicom.store.schema.core import audit, instances, jobs, patients
from vcdr_dicom.store.schema.oct import rnfl_readings
from vcdr_dicom.tabular.oct_exams import read_spreadsheet

HEADINGS = "Patient ID,Eye,Exam Date,Average RNFL Thickness"


@pytest.fixture
def context(tmp_path):
    with open_core(tmp_path) as context:
        yield context


@pytest.fixture
def either_database(tmp_path, database_url):
    with open_core(tmp_path, database_url=database_url) as context:
        yield context


def report(mean=90, eye="L", **attributes):
    return oct.structured_report(oct.groups({eye: {MEAN: mean}}), **attributes)


def import_lines(context, *lines, name="rnfl.csv", issuer="", differing=None):
    path = context.settings.data_dir / name
    path.write_text("\n".join([HEADINGS, *lines]))
    entries = read_spreadsheet(path, issuer=issuer).entries
    return import_entries(context, entries, clock=None, differing=differing, actor="tester")


def photograph_result(context):
    [result] = [row for row in standing(context) if row.crop_path]
    return result


def paired_mean(context):
    with context.db.read() as conn:
        result_id = photograph_result(context).id
        exam = paired_exams(conn, [result_id], 90).get(result_id)
        # The study pairs from the exam's side, and must agree.
        assert list(correlation_study(conn, 90).columns[MEAN]) == ([exam.values[MEAN]] if exam else [])
    return exam and exam.values[MEAN]


def exams_of_the_patient(context):
    [patient] = rows(context, patients)
    with context.db.read() as conn:
        return patient_exams(conn, patient.id)


def test_a_photograph_pairs_with_the_nearest_exam_of_its_patient_and_eye_whichever_came_first(either_database):
    context = either_database
    ingest(context, report(70, StudyDate="20240301"), datasets.photograph(StudyDate="20240105"))
    assert paired_mean(context) == 70
    near = {"StudyDate": "20240105"}
    others = (
        report(1e2, "R", **near),
        report(101, PatientID="TEST-2", **near),
        report(102, IssuerOfPatientID="B", **near),
    )
    ingest(context, *others, report(80, StudyDate="20231220"))
    assert paired_mean(context) == 80
    with context.db.read() as conn:
        sectors = correlation_study(conn, 90).columns["sector_cdr_6"]
    assert list(sectors) == [photograph_result(context).findings_json["measurement"]["sector_cdr"][5]]


@pytest.mark.parametrize(
    ("photograph", "exam"),
    [
        ({}, {"StudyDate": "20240405"}),
        ({"PatientID": ""}, {"PatientID": ""}),
        ({}, {"PatientBirthDate": "19700101"}),
        ({"StudyDate": None, "AcquisitionDateTime": None}, {"StudyDate": f"{date.today():%Y%m%d}"}),
        ({"ImageLaterality": "R"}, {}),
    ],
    ids=["too far apart", "no ID", "birth dates conflict", "undated photograph", "disputed eye"],
)
def test_what_is_never_paired(context, photograph, exam):
    both_eyes = oct.structured_report(oct.groups({"R": {MEAN: 90}, "L": {MEAN: 90}}), **exam)
    ingest(context, datasets.photograph(**photograph), both_eyes)
    assert photograph_result(context).vcdr
    assert len(rows(context, rnfl_readings)) == 2
    assert paired_mean(context) is None


def test_pairing_follows_what_a_reviewer_decides(context):
    ingest(context, datasets.photograph(), report(90), report(60, "R"))
    opinion = Opinion(reviewer="tester", verdict=Verdict.CORRECTED, eye="R", vcdr=0.8)
    review_result(context, photograph_result(context).id, opinion)
    assert paired_mean(context) == 60
    with context.db.read() as conn:
        assert list(correlation_study(conn, 90).columns["vcdr"]) == [0.8]
    review_result(context, photograph_result(context).id, Opinion(reviewer="tester", verdict=Verdict.REJECTED))
    assert paired_mean(context) is None


def test_an_exam_whose_patient_is_corrected_leaves_the_first_patient_and_renews_the_report(context):
    wrong = report()
    ingest(context, datasets.photograph(), wrong, wrong)
    assert (paired_mean(context), len(rows(context, rnfl_readings))) == (90, 1)
    [before] = rows(context, jobs)
    ingest(context, changed(wrong, PatientID="TEST-2"))
    assert paired_mean(context) is None
    assert rows(context, jobs)[0].due_at > before.due_at


def test_one_exam_from_three_sources_counts_once_and_keeps_each_values_source(context):
    ingest(context, oct.raw_data(oct.analysis_xml().encode(), "L"), report(93))
    import_lines(context, "TEST-1,OS,2024-03-04,93")
    [exam] = exams_of_the_patient(context)
    assert (exam.source_of(MEAN), exam.source_of("disc_area_mm2")) == (Source.STRUCTURED_REPORT, Source.ZEISS_XML)


def test_volumes_and_other_reports_are_skipped_with_a_reason(context):
    other = oct.encapsulated_pdf(b"%PDF", DocumentTitle="Cirrus_OU_Macular Thickness")
    ingest(context, datasets.oct_volume(), other, oct.structured_report([]), oct.raw_data(b"<Other/>"))
    assert [(row.status, bool(row.reason)) for row in standing(context)] == [("skipped", True)] * 4
    assert rows(context, rnfl_readings) == []


def test_a_reviewer_enters_a_held_reports_values_under_the_same_checks(either_database):
    context, values = either_database, cirrus.eye_values(random.Random(2), thin_position=10)
    ingest(context, oct.encapsulated_pdf(cirrus.report_pdf({"R": values, "L": values}, patient_id="TEST-9")))
    assert standing(context)[0].reason == "needs review: The patient ID on the page is not the header's"
    with context.db.read() as conn:
        right, left = exams_needing_review(conn)
    entry = {"reviewer": "tester", "eye": "L", "exam_date": date(2024, 3, 4)}
    on_page = mirrored(values)
    assert on_page[HOURS[2]] == 24
    with pytest.raises(VcdrError, match="not the mean of the quadrants"):
        review_exam(context, left.id, values=on_page | {MEAN: values[MEAN] + 5}, **entry)
    review_exam(context, left.id, values=on_page, **entry)
    dismiss_exam(context, right.id, reviewer="tester")
    review_exam(context, left.id, values=on_page, **entry)
    [exam] = exams_of_the_patient(context)
    assert (exam.values, exam.source) == (values, Source.REVIEWER)
    assert [(row.state, bool(row.measures)) for row in rows(context, rnfl_readings)] == [
        ("dismissed", False),
        ("reviewed", False),
        ("standing", True),
    ]
    assert [row.action for row in rows(context, audit, audit.c.actor == "tester")] == ["rnfl_entered", "rnfl_dismissed"]


def test_importing_twice_adds_nothing_and_a_changed_row_must_be_settled(either_database):
    context, lines = either_database, ("007,R,2024-03-04,90", "007,L,2024-03-04,80")
    assert import_lines(context, *lines) == Imported(2, 0, 0)
    assert import_lines(context, *lines, lines[0], name="copy.csv") == Imported(0, 3, 0)
    with pytest.raises(VcdrError, match=r"new.csv, row 3 .* rnfl.csv, row 2.*--differing"):
        import_lines(context, "008,R,2024-03-04,70", "007,R,2024-03-04,60", name="new.csv")
    assert len(exams_of_the_patient(context)) == 2
    assert import_lines(context, "007,R,2024-03-04,60", name="new.csv", differing=Differing.REPLACE) == Imported(
        1, 0, 1
    )
    assert [exam.values[MEAN] for exam in exams_of_the_patient(context)] == [80, 60]
    assert withdraw_table(context, "rnfl.csv", "tester") == 1
    assert [exam.values[MEAN] for exam in exams_of_the_patient(context)] == [60]


def test_an_import_pairs_only_under_the_photographs_issuer(context):
    ingest(context, datasets.photograph(PatientID="007", IssuerOfPatientID="A"))
    import_lines(context, "007,OS,2024-01-05,70")
    import_lines(context, "7,OS,2024-01-05,80", issuer="A")
    assert paired_mean(context) is None
    import_lines(context, "007,OS,2024-01-05,90", issuer="A")
    assert paired_mean(context) == 90


@pytest.mark.parametrize(("entered", "status"), [(True, "measured"), (False, "skipped")])
def test_an_objects_outcome_asks_for_review_only_while_an_eye_waits(either_database, entered, status):
    context = either_database
    ingest(context, oct.structured_report(oct.groups({"R": {MEAN: 900}, "L": {MEAN: 900}})))
    dismiss_exam(context, 1, reviewer="reader")
    assert "needs review" in standing(context)[0].reason
    if entered:
        review_exam(context, 2, reviewer="reader", eye="L", exam_date=date(2024, 3, 4), values={MEAN: 90})
    else:
        dismiss_exam(context, 2, reviewer="reader")
    [result] = standing(context)
    assert (result.status, "needs review" in (result.reason or "")) == (status, False)


def test_the_commands_import_list_correlate_and_purge(context, tmp_path):
    populate(context, 400)
    with context.db.write() as conn:
        conn.execute(instances.update().values(received_at=now()))
    table, at = tmp_path / "rnfl.csv", ("--data-dir", context.settings.data_dir)
    table.write_text("\n".join([f"{HEADINGS},Note", *(f"P{n},OS,03/04/2022,{60 + n},x" for n in range(1, 21))]))
    assert "--date-order" in run_vcdr("rnfl", "import", table, *at, check=False).stderr
    imported = run_vcdr("rnfl", "import", table, "--date-order", "dmy", *at).stdout
    assert imported == "Exams: 20 added, 0 already there.\nColumns not used: Note.\n"
    printed = run_vcdr("correlate", "--window-days", 2000, "--out", tmp_path / "study", *at).stdout
    first = json.loads((tmp_path / "study" / "correlation.jsonl").read_text().splitlines()[0])
    assert (first["x"], first["y"], first["n"]) == ("vcdr", MEAN, 20)
    assert f"{first['r']:.2f} ({first['low']:.2f} to {first['high']:.2f})" in printed
    assert (
        float(next(csv.DictReader((tmp_path / "study" / "correlation.csv").read_text().splitlines()))["p"])
        == first["p"]
    )
    assert [path.name for path in (tmp_path / "study").glob("*.png")] == ["correlation-mean.png"]
    run_vcdr("purge", "P1", "--yes", *at)
    listed = [json.loads(line) for line in run_vcdr("rnfl", "list", "--json", *at).stdout.splitlines()]
    assert len(listed) == len(rows(context, rnfl_readings)) == 19
    assert (listed[0]["patient_id"], listed[0]["exam_date"], listed[0][MEAN]) == ("P2", "2022-04-03", 62)
