"""A clinician's whole path, in a real browser, against the real service and a real PACS."""

from pydicom.uid import EncapsulatedPDFStorage
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select

from tests.support.chromium import chromium, log_in
from tests.support.datasets import photograph, save
from tests.support.service import Serve
from tests.support.waiting import wait_until
from tests.support.web import PASSWORD


def values_of(report):
    return [each.value for each in report.iterall() if each.keyword in ("PersonName", "NumericValue", "TextValue")]


def test_a_correction_and_a_signature_made_in_the_browser_reach_the_audit_log_and_the_pacs(tmp_path, orthanc):
    wanted = photograph(PatientName="Test^<b>Wanted</b>", PatientID="TEST-2")
    with (
        Serve(tmp_path / "serve", "--workers", 1, pacs=orthanc.address, env={"VCDR_STUDY_QUIET_SECONDS": "0"}) as serve,
        chromium(tmp_path / "profile") as browser,
    ):
        serve.send(save(photograph(), tmp_path / "other.dcm"), save(wanted, tmp_path / "wanted.dcm"))
        serve.run("user", "add", "reader", "--role", "admin", input=PASSWORD)
        wait_until(
            lambda: orthanc.count() >= 10, what="each photograph's SEG, SR and picture, and each visit's PDF and SR"
        )
        before = {dataset.SOPInstanceUID for dataset in orthanc.instances()}

        def find(selector):
            return browser.find_element(By.CSS_SELECTOR, selector)

        log_in(browser, serve.web_url, "reader")
        find("[name=search]").send_keys("test-2\n")
        find("[aria-label='Matching patients'] a").click()
        assert find("#eye-L")
        assert find("h1").text == "Test, <b>Wanted</b>"
        find("#eye-L .latest a").click()

        for layer, shown_at_first in ("outlines", True), ("attention", False):
            drawing, pictures = find(f".pane .{layer}"), find(".pane")
            assert drawing.is_displayed() == shown_at_first
            look = pictures.screenshot_as_png
            find(f"label[for={layer}]").click()
            assert drawing.is_displayed() != shown_at_first
            wait_until(lambda pictures=pictures, look=look: pictures.screenshot_as_png != look, what=layer)

        find("[name=vcdr]").clear()
        find("[name=vcdr]").send_keys("0.85\n")
        assert "Corrected by reader" in find("#reviewed").text
        assert find("#vcdr").text == "0.85"

        browser.find_element(By.LINK_TEXT, "Worklist").click()
        assert find("[name=search]").get_attribute("value") == "test-2"
        browser.find_element(By.PARTIAL_LINK_TEXT, "To review").click()
        [row] = browser.find_elements(By.CSS_SELECTOR, "#visits tbody tr")
        assert all(word in row.text for word in ("TEST-2", "Refer", "0.85", "Awaits review"))
        row.find_element(By.LINK_TEXT, "Open").click()
        screen = {"width": 1366, "height": 650, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        for part in map(find, ("#signing", "#eye-R", "#eye-L")):
            assert part.rect["y"] + part.rect["height"] <= screen["height"]
        find("[name=comment]").send_keys("A notch\nbelow")
        find("[value=agree]").click()
        assert find(".empty").text == "No visit matches."
        find(".signed a").click()
        assert all(word in find("#signatures").text for word in ("reader", "A notch below"))

        browser.find_element(By.LINK_TEXT, "Audit").click()
        Select(find("[name=action]")).select_by_value("reviewed")
        find("[name=patient]").send_keys("TEST-2\n")
        find("[name=patient][value=TEST-2]")
        [event] = browser.find_elements(By.CSS_SELECTOR, "#events tbody tr")
        assert all(word in event.text for word in ("reviewed", "reader", "TEST-2", ": corrected"))
        assert browser.get_log("browser") == []

        def sent_since():
            return [dataset for dataset in orthanc.instances() if dataset.SOPInstanceUID not in before]

        def srs_with(value):
            return [each for each in sent_since() if each.Modality == "SR" and value in values_of(each)]

        wait_until(lambda: srs_with(0.85) and srs_with("A notch below"), what="the corrected SR and the signed one")
        wait_until(lambda: EncapsulatedPDFStorage in {each.SOPClassUID for each in sent_since()}, what="the new report")
    assert {(each.PatientID, each.StudyInstanceUID) for each in sent_since()} == {("TEST-2", wanted.StudyInstanceUID)}
    assert {each.VerificationFlag for each in srs_with("A notch below")} == {"VERIFIED"}
    [corrected] = [each for each in srs_with(0.85) if each.SeriesDescription.startswith("Left eye")]
    [predecessor] = corrected.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert predecessor.ReferencedSOPInstanceUID in before
    assert "reader" in " ".join(map(str, values_of(corrected)))
