"""Corrections in the browser."""

import pytest
from selenium.webdriver.common.by import By

from tests.support.chromium import chromium, log_in
from tests.support.clinic import photo
from tests.support.core import rows
from tests.support.service import Serve
from tests.support.web import Browser, add_user, answer, hidden, words
from vcdr_dicom.store.schema.core import instances
from vcdr_dicom.store.schema.identity import changes
from vcdr_dicom.web.app import create_app


def logged_in(clinic, role):
    add_user(clinic.context, role)
    browser = Browser(create_app(clinic.context))
    browser.log_in(role)
    return browser


def test_an_answer_counts_once_and_only_for_what_was_shown(clinic):
    clinic.send(photo("R"), photo("R", PatientBirthDate="19700101", PatientName="<b>Other"))
    admin, fields = logged_in(clinic, "admin"), {"record": 2, "into": 1}
    assert "/corrections/patients/" in admin.get("/queue").text

    def ask():
        page = admin.submit("/corrections/merge", **fields).text
        assert "<b>Other" in words(page, "question")
        return hidden(page, "seen")

    seen = ask()
    clinic.send(photo("L"))
    assert admin.submit("/corrections/merge", seen=seen, **fields).status_code == 409
    assert not rows(clinic.context, changes)
    seen = ask()
    assert [admin.submit("/corrections/merge", seen=seen, **fields).status_code for _ in "12"] == [303, 409]
    assert answer(admin, "/corrections/changes/1/undo").status_code == 303
    assert admin.submit("/corrections/merge", seen=seen, **fields).status_code == 409
    assert len(rows(clinic.context, changes)) == 1
    assert admin.submit("/corrections/merge", into=1).status_code == 400


def test_a_study_without_an_id_is_given_one_and_withdrawn(clinic):
    clinic.send(photo("R", 0.8, patient=""), photo("L", patient=""))
    admin = logged_in(clinic, "admin")
    refused = admin.submit("/corrections/studies/1/move", patient_id="P9")
    assert (refused.status_code, hidden(refused.text, "patient_id")) == (400, "P9")
    answer(admin, "/corrections/studies/1/move", patient_id="P9", name="New, Cy", birth_date="1970-01-02")
    clinic.work()
    assert clinic.advice("P9") == ["refer"]
    answer(admin, "/corrections/studies/1/withdraw")
    clinic.work()
    assert clinic.advice() == ["incomplete"]
    answer(admin, "/corrections/studies/1/withdraw", whole="true")
    clinic.work()
    assert clinic.advice() == []


@pytest.mark.parametrize("is_kept", [True, False])
def test_one_eye_sent_as_both_is_shown_aligned_even_after_retention(clinic, is_kept):
    left, right = photo("L", retina=1), photo("L", retina=1, ImageLaterality="R")
    clinic.send(left, right)
    if not is_kept:
        with clinic.context.db.write() as conn:
            conn.execute(instances.update().values(path=None))
    page = logged_in(clinic, "viewer").get("/visits/1/retinas").text
    assert (page.count("data:image/jpeg"), "Aligned by" in page, "/disown" in page) == (2, True, False)
    answer(logged_in(clinic, "reviewer"), "/visits/1/retinas/disown", image=right.SOPInstanceUID)
    clinic.work()
    assert "one_eye_twice" not in clinic.decision.caution_codes


def test_an_administrator_works_through_the_list(clinic, tmp_path):
    clinic.send(photo("R", retina=1), photo("R", 0.8, retina=2, day="20250101"))
    clinic.send(*(photo("R", patient="P2", PatientBirthDate=f"19{year}0101") for year in (50, 51, 80)))
    add_user(clinic.context, "admin")
    with Serve(tmp_path, "--workers", 1) as service, chromium(tmp_path / "profile") as browser:

        def click(selector):
            browser.find_element(By.CSS_SELECTOR, selector).click()

        def press(label):
            browser.find_element(By.XPATH, f"//*[self::button or self::a][starts-with(., '{label}')]").click()

        def look(name, selector):
            found = browser.find_element(By.CSS_SELECTOR, selector).text
            browser.save_screenshot(tmp_path / f"{name}.png")
            return found

        log_in(browser, service.web_url, "admin")
        press("Corrections")
        click("[name=record][value='3']")
        click("[name=into][value='2']")
        assert look("list", "#holds").count("Held") == 3
        press("Merge the ticked")
        assert "1980" not in look("question", "#question")
        click("#answer")
        assert "Merged" in look("merged", "#done")
        press("They are different")
        click("#answer")
        assert "Kept" in look("apart", "#done")
        assert "No patient is held" in look("apart", "#holds")
        press("Compare")
        assert "2025-01-01" in look("retinas", ".discs")
        click("figure + figure a.button")
        browser.find_element(By.NAME, "to_record").send_keys("4")
        look("study", "h1")
        press("Move…")
        click("#answer")
        assert "Moved the study of 2025-01-01" in look("moved", "#done")
        press("Undo")
        click("#answer")
        assert "Undone: Moved" in look("undone", "#done")
        assert browser.get_log("browser") == []
