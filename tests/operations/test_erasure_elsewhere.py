"""An erased patient in other patients' comments, in manifests and in exports."""

from datetime import date

import pytest
from typer.testing import CliRunner

from tests.operations.test_erasure import GONE, STAYS, purge
from tests.support.clinic import Clinic, photo
from tests.support.core import rows
from tests.support.pacs_reports import is_page, newest, page_text
from vcdr_dicom.cli.main import app
from vcdr_dicom.clinical.identity.mentions import Mentions
from vcdr_dicom.store.schema.core import notices
from vcdr_dicom.tabular.manifest import read_manifest

MENTIONS = Mentions(
    names=["White^Zoë^Ann", "山田^太郎"], ids=["0012345", "21"], birth_dates=[date(1931, 2, 3)], own_surnames=["white"]
)


def test_a_name_or_id_is_blanked_however_it_is_typed():
    for typed, left in {
        "Sister of zoe white (0012345), born 3/2/31.": "Sister of [erased] ([erased]), born [erased].",
        "WHITE, ZOË ANN's eye? See 12 345 and patient 21": "[erased]'s eye? See [erased] and patient [erased]",
        "As Z. White, 3rd February 1931; Mrs. White agrees": "As [erased], [erased]; Mrs. [erased] agrees",
        "山田太郎さんの妹": "[erased]さんの妹",
    }.items():
        assert MENTIONS.blanked(typed, "Other^Person") == left


def test_what_may_mean_something_else_stays():
    for typed in ("White spots. A white rim", "Ask Dr White", "IOP 21, 0.12345, 123456 or 12345.6", "Zoë, born 3/2/31"):
        assert MENTIONS.blanked(typed, "Other^Person") == typed
    assert MENTIONS.blanked("Ann White, like Zoë White", "White^Ann^Lee") == "Ann White, like [erased]"


@pytest.mark.parametrize("mode", ["embedded", "site"])
def test_another_patients_comments_lose_the_name_and_their_referral_is_sent_again(tmp_path, request, orthanc, mode):
    url = request.getfixturevalue("postgres_url") if mode == "site" else None
    with Clinic(tmp_path, database_url=url, pacs=orthanc.address) as clinic:
        sent, _ = clinic.send(photo("R", **STAYS), photo("R", day="20200101", study="gone", **GONE))
        clinic.review(sent, "corrected", refer=True, comment="A notch, like Quillon Zyxwv's")
        clinic.sign("agree", comment="Brother is erase-me")
        clinic.send(*(each for each in orthanc.instances() if "Zyxwv's" in each.get("ImageComments", "")))
        before = {each.SOPInstanceUID for each in orthanc.instances()}
        named = newest(orthanc.instances(), sent, is_page)

        purge(clinic)
        assert clinic.decision.signature.comment == "Brother is [erased]"
        text = page_text(newest(orthanc.instances(), sent, is_page))
        assert ["REFER" in text, "like [erased]'s" in text, "Zyxwv" in text] == [True, True, False]
        (seg,) = (each for each in orthanc.instances() if each.Modality == "SEG" and each.SOPInstanceUID not in before)
        assert "like [erased]'s" in seg.ImageComments
        (notice,) = rows(clinic.context, notices)
        assert named.SOPInstanceUID in notice.message


def test_manifests_lose_the_patient_and_other_exports_are_named(tmp_path):
    def vcdr(*arguments, **options):
        arguments = [*map(str, arguments), "--data-dir", str(tmp_path / "data")]
        return CliRunner().invoke(app, arguments, catch_exceptions=False, **options).stdout

    with Clinic(tmp_path) as clinic:
        for sent in clinic.send(photo("R", 0.8, **GONE), photo("L", study="other", **STAYS)):
            clinic.review(sent, "accepted", comment="Not ERASE-ME")
    here, moved = tmp_path / "here", tmp_path / "moved"
    for arguments in (
        ("manifest", here),
        ("manifest", moved),
        ("export",),
        ("export",),
        ("visits", "--patient", "STAYS-1"),
    ):
        vcdr(*arguments)
    moved.rename(tmp_path / "elsewhere")

    said = vcdr("purge", "ERASE-ME", input="y\n")
    (entry,) = read_manifest(here / "manifest.csv")
    assert (entry.eye, list((here / "photographs").iterdir())) == ("L", [entry.image])
    assert "1 comment(s) on other patients" in said
    assert f"Removed from the manifest in {here}" in said
    assert f"The manifest in {moved} may still hold" in said
    assert "exported data for research by a command. 2 time(s)" in said
    assert "a list of visits" not in said
