"""Photographs go through `vcdr serve` to Orthanc, and their results are looked at in OHIF."""

import itertools
from contextlib import suppress
from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest
from pydicom import uid

from tests.support.datasets import FULL_SIZE, blink, header_of, photograph, retina, save
from tests.support.findings import DISC_X, DISC_Y, findings
from tests.support.ohif import ohif
from tests.support.reports import FIRST, content, review, shot, signature
from tests.support.servers import Orthanc
from tests.support.service import Serve
from tests.support.waiting import wait_until
from vcdr_dicom.clinical.review import apply_reviews
from vcdr_dicom.dicom.write.report.visit_sr import build_visit_sr
from vcdr_dicom.dicom.write.sr import build_sr

PICTURE, SEG, SR = 9000, 9001, 9002
DISC_RADIUS = 100 / FULL_SIZE
MINUTES = itertools.count()  # One picture at one time would be a correction.


def source(eye="L", size=(1000, 1000), **attributes):
    pixels = cv2.resize(retina(FULL_SIZE), size, interpolation=cv2.INTER_AREA)
    own = {"PatientID": uid.generate_uid()[-12:], "AcquisitionDateTime": f"2024010510{next(MINUTES):02}00"}
    return photograph(pixels[:, ::-1] if eye == "R" else pixels, eye=eye, **own | attributes)


ONE_VISIT = {"PatientID": "BOTH", "StudyInstanceUID": uid.generate_uid(), "SeriesInstanceUID": uid.generate_uid()}
SOURCES = {
    "OP": source(PixelSpacing=[0.012, 0.012]),
    # Orthanc cannot split one-bit frames of these two sizes, and OHIF cannot read those of the first.
    "wide-field": source("R", (1001, 1001), ManufacturerModelName="CLARUS 500"),
    "VL": source(size=(1002, 1000), SOPClassUID=uid.VLPhotographicImageStorage, Modality="XC", NumberOfFrames=None),
    "SC": source(
        size=(1200, 800), SOPClassUID=uid.SecondaryCaptureImageStorage, NumberOfFrames=None, PixelAspectRatio=[3, 2]
    ),
    "unequal spacing": source(size=(1200, 800), PixelSpacing=[0.015, 0.01]),
    "wide-field class": source(SOPClassUID=uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage),
    "first eye": source("R", **ONE_VISIT),
    "second eye": source("L", InstanceNumber=2, **ONE_VISIT),
    "other series": source("R", **ONE_VISIT | {"SeriesInstanceUID": uid.generate_uid()}),
    "blink": blink(PatientID="BLINK"),
}


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sent")
    with Orthanc(folder / "pacs") as server, Serve(folder / "vcdr", "--workers", 1, pacs=server.address) as product:
        for dataset in SOURCES.values():
            server.upload(dataset)
        product.send(*(save(dataset, folder / f"{n}.dcm") for n, dataset in enumerate(SOURCES.values())))

        def has_all():
            server.results = [each for each in server.instances() if each.SeriesNumber in (PICTURE, SEG, SR)]
            return len(server.results) == 3 * len(SOURCES) - 1  # A blink has no Segmentation.

        wait_until(has_all, "every result")
        product.kill()
        yield server


@pytest.fixture(scope="module")
def session(pacs, tmp_path_factory):
    with ohif(tmp_path_factory.mktemp("browser"), pacs) as opened:
        yield opened


@pytest.fixture
def viewer(session, tmp_path):
    session.errors()
    yield session
    session.browser.save_screenshot(tmp_path / "last.png")  # For whoever looks into a failure.


def result(pacs, name, series_number):
    (found,) = (
        each
        for each in pacs.results
        if each.SeriesNumber == series_number
        and any(element.value == SOURCES[name].SOPInstanceUID for element in each.iterall())
    )
    return found


@dataclass
class Screen:
    """Finds the retina by its colour, so that where the disc should be owes nothing to the product or the viewer."""

    pixels: np.ndarray
    eye: str

    def __post_init__(self):
        self.red, self.green, self.blue = np.moveaxis(self.pixels.astype(int), 2, 0)
        _, _, boxes, _ = cv2.connectedComponentsWithStats(np.uint8(self.red > self.blue + 50))
        large = [box for box in boxes[1:] if box[4] > 40_000]
        assert large, "no retina is shown"
        left, top, width, height, _ = min(large, key=lambda box: box[0])  # The enlarged disc is on the right.
        field = ((left + width / 2, top + height / 2), (float(width), float(height)), 0)
        self.is_retina = cv2.ellipse(np.zeros(self.red.shape, np.uint8), field, 1, cv2.FILLED).astype(bool)
        self.is_retina[:120] = False  # OHIF's cine player lies there.
        self.scale = np.array([width, height])
        x = DISC_X / FULL_SIZE
        self.disc = (left, top) + self.scale * (1 - x if self.eye == "R" else x, DISC_Y / FULL_SIZE)

    def assert_on_disc(self, is_coloured, radii, name):
        """`radii` bound the shape's size, in disc radii."""
        places = (np.argwhere(is_coloured & self.is_retina)[:, ::-1] - self.disc) / (DISC_RADIUS * self.scale)
        assert len(places) > 10, f"no {name} is drawn"
        low, high = places.min(axis=0), places.max(axis=0)
        assert np.abs(low + high).max() / 2 < 0.4, f"the {name} is off the disc"
        assert radii[0] < (high - low).min() / 2 <= (high - low).max() / 2 < radii[1], f"the {name} has a wrong size"


DISC_SIZE, CUP_SIZE = (0.75, 1.25), (0.15, 0.75)


def shows_our_colours(viewer, eye):
    screen = Screen(viewer.screenshot(), eye)
    screen.assert_on_disc((screen.green > screen.red) & (screen.blue > 150), DISC_SIZE, "cyan disc")
    screen.assert_on_disc((screen.blue > screen.green + 20) & (screen.red < 170), CUP_SIZE, "blue cup")


def shows_outlines_and_one_label(viewer, eye):
    screen = Screen(viewer.screenshot(), eye)
    labels = viewer.labels()
    assert len(labels) == 1
    left, top, right, bottom = labels[0]
    assert 0 < left < right < screen.pixels.shape[1]
    assert screen.disc[1] + DISC_RADIUS * screen.scale[1] < top < bottom < screen.pixels.shape[0]
    is_yellow = (screen.red > 225) & (screen.green > 225) & (screen.blue < 70)
    is_yellow[int(screen.disc[1] + DISC_RADIUS * screen.scale[1]) :] = False
    screen.assert_on_disc(is_yellow, (0.15, 0.9), "yellow cup")
    # OHIF's line to the outline's empty label adds a little on the right.
    screen.assert_on_disc(screen.green > np.maximum(screen.red, screen.blue) + 100, (0.75, 1.4), "green disc")
    text = viewer.text()
    assert {"L": "Left eye", "R": "Right eye"}[eye] in text
    assert "Cup to disc ratio vertical: 0." in text
    assert " mm" not in text


def shows_text(viewer, *phrases):
    text = viewer.text()
    assert [phrase for phrase in phrases if phrase not in text] == []


def eventually(check, viewer, *arguments):
    def passes():
        with suppress(AssertionError):
            check(viewer, *arguments)
            return True

    try:
        wait_until(passes, seconds=60)
    except TimeoutError:
        assert viewer.errors() == []
        check(viewer, *arguments)


def look_at_segmentation(viewer, pacs, name):
    viewer.open_series(result(pacs, name, SEG))
    viewer.load_segmentation()
    eventually(shows_our_colours, viewer, SOURCES[name].ImageLaterality)


def look_at_report(viewer, pacs, name):
    viewer.open_series(report := result(pacs, name, SR))
    viewer.wait_for_outlines(report)
    eventually(shows_outlines_and_one_label, viewer, SOURCES[name].ImageLaterality)


def test_the_picture_shows_the_outlines_on_the_disc(viewer, pacs):
    viewer.open_study(SOURCES["OP"].StudyInstanceUID)
    viewer.open_series(result(pacs, "OP", PICTURE))
    eventually(shows_our_colours, viewer, "L")
    assert viewer.errors() == []


@pytest.mark.parametrize("name", ["OP", "wide-field", "VL", "SC"])
def test_the_report_and_the_segmentation_are_drawn_on_the_disc(viewer, pacs, name):
    viewer.open_study(SOURCES[name].StudyInstanceUID)
    look_at_report(viewer, pacs, name)
    look_at_segmentation(viewer, pacs, name)
    assert viewer.errors() == []


def test_each_eye_of_one_visit_gets_its_own_outlines(viewer, pacs):
    for name in ("first eye", "second eye"):
        viewer.open_study(ONE_VISIT["StudyInstanceUID"])
        look_at_report(viewer, pacs, name)
        look_at_segmentation(viewer, pacs, name)
    # With no frame of reference to tell the photographs apart, the left eye's outlines must still stay behind.
    look_at_report(viewer, pacs, "other series")
    look_at_segmentation(viewer, pacs, "other series")
    assert viewer.errors() == []


def test_with_unequal_spacings_the_report_is_text_and_the_segmentation_is_drawn(viewer, pacs):
    viewer.open_study(SOURCES["unequal spacing"].StudyInstanceUID)
    viewer.open_series(result(pacs, "unequal spacing", SR))
    eventually(shows_text, viewer, "Outcome: Measured", "Cup to disc ratio vertical: 0.")
    look_at_segmentation(viewer, pacs, "unequal spacing")
    assert viewer.errors() == []


def test_a_photograph_of_a_class_that_ohif_cannot_open_still_shows_its_results(viewer, pacs):
    viewer.open_study(SOURCES["wide-field class"].StudyInstanceUID)
    viewer.open_series(result(pacs, "wide-field class", SR))
    eventually(shows_text, viewer, "Cup to disc ratio vertical: 0.", "Accuracy on wide-field cameras is unvalidated.")
    viewer.open_series(result(pacs, "wide-field class", SEG))
    viewer.leave_as_preview()
    eventually(shows_our_colours, viewer, "L")
    assert viewer.errors() == []


def test_reports_without_outlines_are_shown_as_text(viewer, pacs):
    def reviewed(key, **opinion):
        said = apply_reviews(findings(), [review(**opinion)])
        pacs.upload(report := build_sr(header_of(SOURCES["blink"]), said, key))
        return report

    expected = (
        (result(pacs, "blink", SR), "Outcome: Ungradable", "retake", "Left eye"),
        (
            reviewed("1", verdict="rejected", comment="Glare"),
            "Outcome: Rejected by a reviewer",
            "Comment: Glare",
            "Left eye",
        ),
        (reviewed("2", vcdr=0.8), "Cup to disc ratio vertical: 0.8", "This photograph alone calls for a referral: Yes"),
    )
    viewer.open_study(SOURCES["blink"].StudyInstanceUID)
    for report, *phrases in expected:
        viewer.open_series(report)
        eventually(shows_text, viewer, *phrases)
    assert viewer.errors() == []


def test_a_visits_report_is_shown_as_text(viewer, pacs):
    own = replace(shot(findings("R", vcdr=0.55)), header=header_of(SOURCES["blink"]))
    shots = shot(findings(vcdr=0.32, quality=20)), own
    signed = content(*shots, signatures=[signature(content(*shots), "agree", comment="Fields next week")])
    pacs.upload(report := build_visit_sr(signed, FIRST))
    viewer.open_study(SOURCES["blink"].StudyInstanceUID)
    viewer.open_series(report)
    phrases = ("Advice: Refer", "vCDRs differ by 0.23", "of low quality", "Signed by test-signer", "Fields next week")
    eventually(shows_text, viewer, *phrases)
    assert viewer.errors() == []
