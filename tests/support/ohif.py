"""The OHIF viewer over an Orthanc, in Chromium."""

import base64
import json
import re
import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import requests
from selenium.webdriver.common.by import By

from tests.support.chromium import chromium
from tests.support.needs import ROOT, missing
from tests.support.waiting import wait_until

SITE = ROOT / ".ohif" / re.search(r"OHIF_VERSION := (.+)", (ROOT / "Makefile").read_text())[1]
VIEWPORT = "[data-cy=viewport-pane]"
SOURCE = {
    "name": "orthanc",
    "qidoRoot": "/dicom-web",
    "wadoRoot": "/dicom-web",
    "imageRendering": "wadors",
    "thumbnailRendering": "wadors",
    "enableStudyLazyLoad": True,
    "omitQuotationForMultipartRequest": True,
    "bulkDataURI": {"enabled": True},
}
CONFIG = {
    "extensions": [],
    "modes": [],
    "maxNumberOfWebWorkers": 1,
    "investigationalUseDialog": {"option": "never"},
    "defaultDataSourceName": "orthanc",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "orthanc",
            "configuration": SOURCE,
        }
    ],
}


class _Site(SimpleHTTPRequestHandler):
    """OHIF's files and Orthanc's DICOMweb under one origin, as a hospital's reverse proxy would serve them."""

    def do_GET(self):
        with suppress(ConnectionError):  # The browser has moved on.
            if self.path.startswith("/dicom-web/"):
                headers = {name: self.headers[name] for name in ("Accept", "Host")}
                answer = requests.get(self.server.orthanc_url + self.path, headers=headers, timeout=60)
                self._send(answer.content, answer.headers.get("Content-Type", "text/plain"), answer.status_code)
            elif self.path == "/app-config.js":
                self._send(f"window.config = {json.dumps(CONFIG)}".encode(), "text/javascript")
            elif self.path.startswith("/viewer?"):
                self._send((SITE / "index.html").read_bytes(), "text/html")
            else:
                super().do_GET()

    def _send(self, body, media_type, status=200):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def ohif(folder, orthanc):
    if not SITE.exists():
        missing("OHIF, which `make viewer-setup` fetches,")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Site, directory=SITE)) as server:
        server.orthanc_url = orthanc.url
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with chromium(folder, webgl=True) as browser:
                browser.implicitly_wait(0)
                yield Viewer(browser, f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()


class Viewer:
    def __init__(self, browser, url):
        self.browser, self.url = browser, url
        # OHIF's guided tour would cover the picture.
        tours = "localStorage.setItem('shownTours', '[\"basicViewerTour\"]')"
        browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": tours})

    def open_study(self, study_uid):
        self.browser.get(f"{self.url}/viewer?StudyInstanceUIDs={study_uid}")
        self._wait_for(f"{VIEWPORT} canvas")

    def open_series(self, dataset):
        """By a double click in the series list."""
        find = """
            const [series] = window.services.displaySetService.getDisplaySetsForSeries(arguments[0]);
            return series && document.getElementById(`thumbnail-${series.displaySetInstanceUID}`)"""
        thumbnail = wait_until(lambda: self.browser.execute_script(find, dataset.SeriesInstanceUID), "the series")
        double_click = """
            const target = arguments[0].querySelector('[data-cy^=study-browser-thumbnail]') ?? arguments[0];
            target.dispatchEvent(new MouseEvent('dblclick', {bubbles: true}))"""
        self.browser.execute_script(double_click, thumbnail)

    def wait_for_outlines(self, report):
        """OHIF tells its drawing tool which outlines are the report's in a React effect that asks for no redraw.

        On a busy machine the photograph is drawn before that, and stays bare until something else redraws it.
        """
        redraw = """
            const {viewportGridService: grid, displaySetService, cornerstoneViewportService} = window.services;
            const [series] = displaySetService.getDisplaySetsForSeries(arguments[0]), id = grid.getActiveViewportId();
            const viewport = cornerstoneViewportService.getCornerstoneViewport(id);
            if (!viewport || !grid.getDisplaySetsUIDsForViewport(id).includes(series.displaySetInstanceUID)) return;
            window.cornerstoneTools.utilities.triggerAnnotationRender(viewport.element);
            return true"""
        wait_until(lambda: self.browser.execute_script(redraw, report.SeriesInstanceUID) and self.labels(), "a label")

    def load_segmentation(self):
        self.browser.execute_script("arguments[0].click()", self._wait_for("[data-cy=yes-hydrate-btn]"))

    def leave_as_preview(self):
        self.browser.execute_script("arguments[0].click()", self._wait_for("[data-cy=no-hydrate-btn]"))

    def screenshot(self):
        """Of the viewport, in RGB."""
        # ChromeDriver's own screenshot gives up after a minute without a frame, and WebGL in software is slow.
        png = base64.b64decode(self.browser.execute_cdp_cmd("Page.captureScreenshot", {})["data"])
        page = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB)
        left, top, right, bottom = self._boxes(VIEWPORT)[0]
        return page[top:bottom, left:right]

    def labels(self):
        """The left, top, right and bottom of each, in the viewport."""
        left, top, _, _ = self._boxes(VIEWPORT)[0]
        return [box - (left, top, left, top) for box in self._boxes(f"{VIEWPORT} svg text") if box[2] > box[0]]

    def text(self):
        return self.browser.execute_script("return document.querySelector(arguments[0]).innerText", VIEWPORT)

    def errors(self):
        """Those logged since the last call."""
        return [entry["message"] for entry in self.browser.get_log("browser")]

    def _boxes(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])].map(element => element.getBoundingClientRect())
            .map(box => [box.left, box.top, box.right, box.bottom])"""
        return np.array(self.browser.execute_script(script, selector), int)

    def _wait_for(self, selector):
        return wait_until(lambda: self.browser.find_elements(By.CSS_SELECTOR, selector), selector)[0]
