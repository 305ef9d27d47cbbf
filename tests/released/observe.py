"""What a user sees of an installation. The released version and today's are asked in the same way."""

import csv
import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pydicom
import requests

from tests.support.service import run_vcdr
from tests.support.waiting import wait_until

PASSWORD = "correct horse battery"
LAST_DAY = "2024-12-31"
"""The fixture's clock stood in 2024, so later events are the test's own."""


def each(function, items):
    with ThreadPoolExecutor(3) as pool:
        return dict(zip(items, pool.map(function, items), strict=True))


def records(site, commands):
    """JSON lines, or the words of each row of a table."""

    def ask(command):
        lines = site.run(*command.split()).stdout.splitlines()
        return [json.loads(line) if "--json" in command else line.split() for line in lines]

    return each(ask, commands)


def view(site):
    rows = site.sql("SELECT * FROM current_results ORDER BY result_id")
    return json.loads(json.dumps(rows, default=datetime.isoformat))


def log_in(service, name):
    """The browser, and the answer to its login."""
    browser = requests.Session()
    csrf = re.search(r'name="csrf" value="(\w+)"', browser.get(f"{service.web_url}/login").text)[1]
    form = {"csrf": csrf, "username": name, "password": PASSWORD}
    return browser, browser.post(f"{service.web_url}/login", form, allow_redirects=False)


def api(service, path, token):
    return requests.get(f"{service.web_url}/api/{path}", headers={"Authorization": f"Bearer {token}"}, timeout=60)


def wait_for_work(service):
    def is_idle():
        text = requests.get(f"{service.web_url}/metrics", timeout=60).text
        depths = re.findall(r'^vcdr_queue_depth\{.*state="(?:waiting|running)".* (\S+)$', text, re.MULTILINE)
        return depths and not any(map(float, depths))

    wait_until(is_idle, "the waiting work to finish", seconds=90)


def flags(commands, help_of=lambda words: run_vcdr(*words, check=False).stdout):
    """The options in each command's help, with the choices of those that list them."""

    def ask(command):
        text = help_of([*command.split()[1:], "--help"]).partition("\nOptions:\n")[2]
        names = " ".join(re.findall(r"^  (-\S*(?: \S+)*)", text, re.MULTILINE))
        choices = re.findall(r"(--[\w-]+) [\[<](\w+(?:\|\w+)+)[\]>]", names)
        options = re.findall(r"(?<![\w-])--?[a-z][\w-]*", names)
        return sorted([*options, *(f"{name} {one}" for name, listed in choices for one in listed.split("|"))])

    return {command: ask(command) for command in commands}


def keys(site, commands):
    """The JSON keys or CSV headings that each command prints."""

    def ask(command):
        if command.startswith("analyze"):
            done = run_vcdr(*command.split(), cwd=site.data_dir.parent)
        else:
            done = site.run(*command.split(), check=not command.startswith("doctor"))
        line = done.stdout.splitlines()[0]
        return list(json.loads(line)) if "--json" in command else next(csv.reader([line]))

    return each(ask, commands)


def routes(service):
    """The API's operations with their parameters, and the endpoints that need no login."""
    paths = requests.get(f"{service.web_url}/api/openapi.json", timeout=60).json()["paths"]
    found = {
        f"{method.upper()} {path}": [parameter["name"] for parameter in operation.get("parameters", ())]
        for path, operations in paths.items()
        for method, operation in operations.items()
    }
    probes = ("/healthz", "/readyz", "/metrics")
    return found | {f"GET {path}": [] for path in probes if requests.get(service.web_url + path, timeout=60).ok}


def changed_photograph(site, **attributes):
    """The file of the patient RESENT, with other attributes."""
    photograph = pydicom.dcmread(site.data_dir.parent / "photograph.dcm")
    photograph.update(attributes)
    photograph.save_as(path := site.data_dir.parent / "changed.dcm", enforce_file_format=True)
    return path


def metrics(site, service):
    """Each gauge's labels. Most count the last day only, so a new photograph is sent first."""
    service.send(changed_photograph(site, PatientID="NEW", SOPInstanceUID="2.25.1", StudyInstanceUID="2.25.2"))
    wait_for_work(service)
    text = requests.get(f"{service.web_url}/metrics", timeout=60).text
    samples = re.findall(r"^(vcdr_\w+)(\{.*\})? ", text, re.MULTILINE)
    return {name: re.findall(r'(\w+)="', labels) for name, labels in samples}
