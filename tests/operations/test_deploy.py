"""No container engine is needed: the files are read, and the commands that they hold are run natively."""

import contextlib
import json
import re
import shutil
import subprocess
import sys

import pytest
import requests
import yaml

from tests.support.certificates import Authority
from tests.support.datasets import photograph, to_bytes
from tests.support.needs import ROOT, need_program
from tests.support.process import free_port
from tests.support.servers import Orthanc
from tests.support.service import VCDR, Vcdr, run_vcdr
from tests.support.waiting import wait_until
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.settings import Settings, load_settings

DEPLOY = ROOT / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
TRIAL = yaml.safe_load((DEPLOY / "compose.orthanc.yaml").read_text())["services"]
OURS = {name: service for name, service in SERVICES.items() if service["image"].startswith("vcdr-dicom")}


def test_the_image_is_built_from_files_that_exist_and_does_not_run_as_root():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    copied = {source for line in re.findall(r"^COPY (?!--)(.+) \S+$", dockerfile, re.M) for source in line.split()}
    assert copied == set(re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.M))
    assert all((ROOT / source).exists() for source in copied)
    assert re.findall(r"^USER (\S+)", dockerfile.rpartition("\nFROM ")[2], re.M) == ["10001:10001"]


def test_compose_publishes_on_loopback_unless_told_and_never_the_database():
    ports = {name: service["ports"] for name, service in (TRIAL | SERVICES).items() if "ports" in service}
    assert ports.keys() == {"listener", "web", "orthanc"}
    assert all(
        re.match(r"127\.0\.0\.1:|\$\{PUBLISH_ON:-127\.0\.0\.1\}:", port) for each in ports.values() for port in each
    )


def test_compose_and_systemd_name_only_real_settings():
    text = "".join(path.read_text() for path in (*DEPLOY.glob("compose*"), *DEPLOY.glob("systemd/**/*.*[ef]")))
    names = {name.lower().partition("__")[0] for name in re.findall(r"VCDR_(\w+)", text)}
    assert names - Settings.model_fields.keys() == {"config"}
    assert TRIAL.keys() == {*OURS, "orthanc"}


def test_the_site_stays_closed_until_a_sender_is_named():
    with pytest.raises(VcdrError, match="allowed_senders"):
        load_settings(DEPLOY / "site" / "vcdr.toml")


def test_systemd_accepts_the_units_and_they_run_the_same_commands_as_compose(tmp_path):
    shutil.copytree(DEPLOY / "systemd", tmp_path, dirs_exist_ok=True)
    commands = set()
    for unit in tmp_path.glob("*.service"):
        text = unit.read_text()
        assert "\nUser=vcdr\n" in text
        commands |= set(re.findall(r"vcdr-site@(\w+)", text) or re.findall(r"ExecStart=\S+ (\w+)", text))
        unit.write_text(text.replace("/opt/vcdr/bin/vcdr", str(VCDR)))
    verify = [need_program("systemd-analyze"), "verify", *(str(unit) for unit in tmp_path.glob("*.service"))]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "vcdr" in line]) == (0, [])
    assert commands - {"serve"} == {service["command"][0] for service in OURS.values()} - {"migrate"}


def test_the_compose_site_run_natively_answers_what_orthanc_forwards(tmp_path, postgres, redis):
    port, web_port, tls = free_port(), free_port(), Authority(tmp_path / "tls").issue("web")
    trial = json.loads((DEPLOY / "orthanc" / "orthanc.json").read_text())
    routing = {
        "DicomModalities": {name: [title, "127.0.0.1", port] for name, (title, *_) in trial["DicomModalities"].items()},
        "LuaScripts": [path.replace("/etc", str(DEPLOY)) for path in trial["LuaScripts"]],
    }
    orthanc = Orthanc(
        tmp_path / "orthanc", DicomAet=trial["DicomAet"], StorageDirectory=str(tmp_path / "db"), **routing
    )
    # Only addresses and paths differ from the containers'.
    native = {
        "VCDR_CONFIG": DEPLOY / "site" / "vcdr.toml",
        "VCDR_DATA_DIR": tmp_path / "data",
        "VCDR_DATABASE_URL": postgres.new_database(),
        "VCDR_BROKER_URL": redis.url,
        "VCDR_PACS": orthanc.address,
        "VCDR_ALLOWED_SENDERS": re.sub(
            r"[\d.]+/24", "127.0.0.1", TRIAL["listener"]["environment"]["VCDR_ALLOWED_SENDERS"]
        ),
        "VCDR_HOST": "127.0.0.1",
        "VCDR_PORT": port,
        "VCDR_WEB_HOST": "127.0.0.1",
        "VCDR_WEB_PORT": web_port,
        "VCDR_WEB_TLS_CERT": tls.certificate,
        "VCDR_WEB_TLS_KEY": tls.private_key,
        "TZ": ":/etc/localtime",
    }
    run_vcdr(*OURS["migrate"]["command"], env=OURS["migrate"]["environment"] | native)
    with orthanc, contextlib.ExitStack() as stack:
        for name in ("listener", "worker", "sweeper", "web"):
            health_port = web_port if name == "web" else free_port()
            env = OURS[name]["environment"] | native | {"VCDR_HEALTH_PORT": health_port}
            ports = [health_port, port] if name == "listener" else [health_port]
            stack.enter_context(Vcdr(tmp_path / name, *OURS[name]["command"], env=env, ports=ports))
            probe = re.sub("9100|8080", str(health_port), OURS[name]["healthcheck"]["test"][-1])
            subprocess.run([sys.executable, "-c", probe], check=True)
        orthanc.call("POST", "/instances", data=to_bytes(photograph()))
        wait_until(lambda: orthanc.count() == 4, "the SEG, the SR and the picture")
        assert {dataset.Modality for dataset in orthanc.instances()} == {"OP", "SEG", "SR", "OT"}
        assert requests.get(f"https://127.0.0.1:{web_port}/readyz", verify=str(tls.trusted), timeout=60).ok
