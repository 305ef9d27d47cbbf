"""Clinicians' verdicts and outlines as a manifest."""

from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import update
from typer.testing import CliRunner

from tests.support import datasets
from tests.support.clinic import Clinic, choose, photo, scan
from tests.support.core import changed, standing
from tests.support.corrections import administer
from tests.support.findings import ellipse
from vcdr_dicom.cli.main import app
from vcdr_dicom.clinical.labels import photograph_referral, visit_referral
from vcdr_dicom.clinical.outlines import Outlines
from vcdr_dicom.dicom.read.plain import read_plain_picture
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.evaluation.overlap import mask_vcdr
from vcdr_dicom.service.admin.reanalysis import reanalyse
from vcdr_dicom.service.identity.merges import merge_patients
from vcdr_dicom.service.identity.undo import undo_change
from vcdr_dicom.service.identity.withdrawals import withdraw_study
from vcdr_dicom.service.results.pictures import source_path
from vcdr_dicom.service.results.reader import Reader
from vcdr_dicom.store.queries.filters import EventFilters
from vcdr_dicom.store.queries.reanalysis import Selection
from vcdr_dicom.store.schema.core import instances
from vcdr_dicom.tabular.manifest import other_columns, read_manifest, read_masks


@pytest.fixture
def clinic(tmp_path):
    with Clinic(tmp_path) as clinic:
        yield clinic


def labels(clinic):
    """The visit's, and then its photographs' by eye."""
    decision = clinic.decision
    return visit_referral(decision), {each.eye: photograph_referral(decision, each) for each in decision.photographs}


def write(clinic, folder, *options):
    arguments = ["manifest", str(folder), *options, "--data-dir", str(clinic.context.settings.data_dir)]
    said = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    return read_manifest(folder / "manifest.csv"), said


def cleared(clinic, patient, **attributes):
    (sent,) = clinic.send(photo("R", patient=patient, **attributes))
    clinic.sign("do_not_refer", seen=clinic.visits(patient)[-1])
    return sent


def test_a_signed_referral_labels_no_eye_until_a_photograph_is_reviewed(clinic):
    right, left = clinic.send(photo("R", risk=0.9), photo("L"))
    assert labels(clinic) == (None, {"R": None, "L": None})
    clinic.sign("agree")
    assert labels(clinic) == (True, {"R": None, "L": None})
    clinic.review(right, "accepted")
    clinic.review(left, "accepted")
    assert labels(clinic) == (True, {"R": True, "L": False})
    clinic.sign("do_not_refer", "bob")
    assert labels(clinic) == (False, {"R": False, "L": False})


def test_a_referral_for_an_unsaid_eye_voids_the_clearing_of_either(clinic):
    right, left = clinic.send(photo("R"), photo("L"))
    clinic.review(right, "accepted")
    assert labels(clinic) == (None, {"R": False, "L": None})
    clinic.review(left, "accepted")
    assert labels(clinic) == (False, {"R": False, "L": False})
    clinic.sign("refer")
    assert labels(clinic) == (True, {"R": None, "L": None})


def test_a_signature_outlasts_new_models_but_covers_no_later_evidence(clinic):
    (right,) = clinic.send(photo("R"))
    clinic.sign("do_not_refer")
    clinic.send(photo("L"))
    choose(right, 0.4, risk=0.9)
    clinic.restart(models="test-2")
    reanalyse(clinic.context, Selection(), "it")
    clinic.work()
    assert (clinic.advice(), labels(clinic)) == (["refer"], (None, {"R": False, "L": None}))
    clinic.send(scan("R", 55))
    assert labels(clinic) == (None, {"R": None, "L": None})


def test_an_acceptance_outlasts_the_reanalysis_that_applies_a_new_threshold(clinic):
    for sent in clinic.send(photo("R", risk=0.6), photo("L")):
        clinic.review(sent, "accepted")
    clinic.restart(analysis={"risk_threshold": 0.5})
    reanalyse(clinic.context, Selection(), "it")
    clinic.work()
    assert (clinic.advice(), labels(clinic)) == (["refer"], (False, {"R": False, "L": False}))


def test_a_patient_who_is_under_care_is_not_labelled_healthy(clinic, tmp_path):
    cleared(clinic, "P1", day="20220101")
    clinic.review(*clinic.send(photo("R", risk=0.9, patient="P1", day="20230101")), "accepted")
    cleared(clinic, "P1", risk=0.9, day="20240101")
    assert sorted(each.glaucoma for each in write(clinic, tmp_path / "all")[0]) == [False, True]
    cleared(clinic, "P2")
    entries, said = write(clinic, tmp_path / "late", "--since", "2024-01-01")
    assert len(entries) == 1
    assert ["1 photograph(s) cleared after a clinician had referred" in said, "Too few to train on" in said] == [
        True
    ] * 2


def test_the_folder_holds_what_was_said_and_nothing_that_names_anyone(clinic, tmp_path):
    named = {"patient": "MRN-4711", "PatientName": "Quixote^Dulcinea", "ManufacturerModelName": "Läns 眼 9"}
    right, left = clinic.send(photo("R", retina=1, **named), photo("L", **named))
    x, y = datasets.disc_centre(right.Rows)
    clinic.review(right, "corrected", outlines=Outlines(ellipse(x, y, 33, 36), ellipse(x, y, 20, 27)), refer=True)
    clinic.review(left, "corrected", vcdr=0.55)
    clinic.send(photo("R", patient="UNREVIEWED"))
    clinic.review(*clinic.send(photo("R", patient="REJECTED")), "rejected")
    clinic.send(photo("R", 0.8, patient="SIGNED", day="20240301"))
    clinic.sign("agree")

    entries, said = write(clinic, tmp_path / "out")
    typed, drawn = sorted(entries, key=lambda entry: entry.eye)
    assert (typed.glaucoma, typed.vcdr, typed.mask) == (None, 0.55, None)
    assert (drawn.glaucoma, drawn.vcdr, mask_vcdr(read_masks(drawn))) == (True, 0.75, 0.75)
    assert (typed.patient, typed.split, other_columns(drawn)) == (drawn.patient, drawn.split, [])
    picture = read_plain_picture(drawn.image)
    assert picture.device == drawn.set == clinic.result(right).device
    assert np.abs(picture.decode(1)[0].astype(int) - right.pixel_array).mean() < 1
    assert "1 referred visit(s) label no eye" in said
    assert "not a diagnosis" in said
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    written = b"".join(path.name.encode() + path.read_bytes() for path in files)
    assert not [text for text in ("MRN-4711", "Quixote", right.SOPInstanceUID, "20240105") if text.encode() in written]

    auditor = Reader(clinic.context, "auditor", "cli")
    exports = [list(auditor.all_events(EventFilters(patient=id_, action="exported"))) for id_ in ("MRN-4711", "SIGNED")]
    assert [sum(each.detail["what"] == "labels" for each in events) for events in exports] == [1, 0]


def test_a_photograph_on_its_side_and_its_mask_are_written_upright(clinic, tmp_path, monkeypatch):
    def on_its_side(picture, analyse=clinic.context.analyser.analyse):
        found = analyse(picture)
        return replace(found, measurement=replace(found.measurement, turned_deg=90))

    monkeypatch.setattr(clinic.context.analyser, "analyse", on_its_side)
    (sent,) = clinic.send(photo("R", PixelAspectRatio=[5, 4]))
    clinic.review(sent, "corrected", outlines=Outlines(ellipse(30, 60, 12, 15), ellipse(30, 60, 9, 6)))
    (entry,), _ = write(clinic, tmp_path / "out")
    picture, masks = read_plain_picture(entry.image), read_masks(entry)
    # The dark right edge is now at the bottom, and the disc near the top.
    assert picture.decode(1)[0][170:].max() < 20
    assert (masks[30, 192 - 60].all(), mask_vcdr(masks), entry.vcdr, picture.pixel_aspect) == (True, 0.75, 0.75, 0.8)


def test_a_rerun_keeps_each_split_and_follows_merges_and_withdrawals(clinic, tmp_path):
    sent = [cleared(clinic, f"P{number}", ManufacturerModelName=f"{number}") for number in range(12)]

    def entries():
        return {int(entry.set.split()[-1]): entry for entry in write(clinic, tmp_path / "out")[0]}

    first = entries()
    assert {entry.split for entry in first.values()} == {"train", "val", "test"}
    trained, withdrawn, *_ = (number for number, entry in first.items() if entry.split == "train")
    tested = next(number for number, entry in first.items() if entry.split == "test")
    keys = [clinic.result(each).patient_key for each in sent]
    with clinic.context.db.write() as conn:
        merge = merge_patients(conn, clinic.context.settings, keys[trained], into=keys[tested], actor="it")
        withdraw_study(conn, clinic.context.settings, sent[withdrawn].StudyInstanceUID, actor="it")
    assert withdrawn not in entries(), "even before its visit is decided again"
    clinic.work()
    clinic.sign("do_not_refer", "bob", seen=clinic.visits(f"P{tested}")[-1])

    second = entries()
    assert not first[withdrawn].image.exists()
    assert {(second[each].patient, second[each].split) for each in (trained, tested)} == {
        (first[tested].patient, "train")
    }
    assert all(second[each] == first[each] for each in first.keys() - {trained, tested, withdrawn})

    administer(clinic, undo_change, merge.id)
    assert entries()[tested].split == "train", "it may have been trained on meanwhile"
    validating = next(number for number, entry in first.items() if entry.split == "val")
    clinic.send(changed(sent[trained], PatientID=f"P{validating}"))
    clinic.review(sent[trained], "accepted")
    assert entries()[trained].split == "train", "under a corrected ID too"


def test_patients_in_doubt_are_left_out_whole(clinic, tmp_path):
    cleared(clinic, "SOUND")
    cleared(clinic, "RETINA", retina=1)
    cleared(clinic, "RETINA", retina=2, day="20240601")
    cleared(clinic, "HELD", PatientBirthDate="19500101")
    clinic.send(photo("R", patient="HELD", day="20240601", PatientBirthDate="19711111", PatientName="Other^One"))
    clinic.review(*clinic.send(photo("R", patient="")), "accepted")
    entries, said = write(clinic, tmp_path / "out")
    assert len(entries) == 1
    assert "Left out: 4 photograph(s) without a patient ID, or with the identity in doubt" in said


def test_it_refuses_a_folder_of_other_files_and_says_when_there_is_nothing(clinic, tmp_path):
    with pytest.raises(VcdrError, match="holds other files"):
        write(clinic, tmp_path)
    with pytest.raises(VcdrError, match="no photograph has a clinician's label"):
        write(clinic, tmp_path / "out")


def test_a_last_copy_stays_while_its_label_is_in_doubt(clinic, tmp_path):
    cleared(clinic, "SOUND")
    sent = cleared(clinic, "OLD", day="20240601")
    before = write(clinic, tmp_path / "out")[0]
    with clinic.context.db.write() as conn:
        conn.execute(update(instances).values(path=None))
    clinic.sign("refer", "bob")
    assert len(write(clinic, tmp_path / "out")[0]) == 1
    clinic.sign("do_not_refer", "cat")
    assert write(clinic, tmp_path / "out")[0] == before
    administer(clinic, withdraw_study, sent.StudyInstanceUID)
    (entry,), _ = write(clinic, tmp_path / "out")
    assert list(entry.image.parent.iterdir()) == [entry.image]


def test_a_copy_outlasts_the_stored_file_and_a_narrower_rerun(clinic, tmp_path):
    cleared(clinic, "OLD")
    (entry,), _ = write(clinic, tmp_path / "out")
    source_path(clinic.context, standing(clinic.context)[0].instance_id).unlink()
    with pytest.raises(VcdrError, match="other --since"):
        write(clinic, tmp_path / "out", "--since", "2025-01-01")
    assert write(clinic, tmp_path / "out")[0] == [entry]
    assert entry.image.exists()
    cleared(clinic, "NEW")
    assert "1 photograph(s) whose files retention has removed" in write(clinic, tmp_path / "other")[1]
