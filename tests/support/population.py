"""A database of many made-up results, filled by the database itself so that a million take minutes."""

import json
from dataclasses import replace
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import text

from tests.support.findings import DISC_X, DISC_Y, ellipse, findings
from vcdr_dicom.clinical.decide import decide
from vcdr_dicom.clinical.decision import Decision
from vcdr_dicom.clinical.evidence import Dating, Photograph
from vcdr_dicom.clinical.visit import Visit
from vcdr_dicom.store.records.results import dump_findings
from vcdr_dicom.store.schema.columns import now

PER_PATIENT = 8
RARE = 100
"""The oldest results have their own camera, outcome and reviewer: the worst case for a walk from the newest."""
WITH_HEADER = 1000
"""The oldest results' own pages can be opened."""
_UIDS = dict.fromkeys(("sop_class_uid", "sop_instance_uid", "series_uid", "study_uid"), "1.2")
_HEADER = json.dumps(_UIDS | {"rows": 1411, "columns": 1411})
_FIVE_YEARS = 5 * 365 * 86400
_MOMENTS = {
    "sqlite": "datetime('2020-01-01', '+' || ({}) || ' seconds') || '.000000'",
    "postgresql": "timestamp '2020-01-01' + ({}) * interval '1 second'",
}


_STAND_INS = {"L": 987654321, "R": 987654322}


def _decision(settings):
    """A real one as JSON, in which each visit puts its own results for the stand-ins."""
    when = {"acquired_at": datetime(2020, 1, 1), "dating": Dating.of(datetime(2020, 1, 1), now(), None)}
    photographs = [
        replace(Photograph.of(findings(eye=eye)), result_id=number, image_id=number, **when)
        for eye, number in _STAND_INS.items()
    ]
    decision = decide(Visit(photographs=photographs, patient_key=1), (), settings.thresholds)
    return TypeAdapter(Decision).dump_json(decision).decode()


def populate(context, count):
    """`count` results over five years, however many they are. Each patient has four visits of two photographs."""
    people = count // PER_PATIENT
    outline = ellipse(DISC_X, DISC_Y, 95, 106)[::12]
    stored = json.dumps(dump_findings(findings(disc_outline=outline, cup_outline=outline)))
    view = json.dumps({"x": DISC_X, "y": DISC_Y, "side_px": 400, "size": 384})
    decision = _decision(context.settings)
    with context.db.write() as conn:
        at = _MOMENTS[conn.dialect.name].format(f"(i - 1) / 2 * 2 * {_FIVE_YEARS // count}")
        as_json = "CAST({} AS json)".format if conn.dialect.name == "postgresql" else str

        if context.db.is_sqlite:
            # Else the indexes' pages spill into the log again and again.
            conn.exec_driver_sql("PRAGMA cache_size = -1000000")

        def fill(table, rows, where="TRUE", **columns):
            numbers = (
                f"WITH RECURSIVE n(i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < {rows})"
            )
            values = f"SELECT {', '.join(columns.values())} FROM n WHERE {where}"
            statement = text(f"INSERT INTO {table} ({', '.join(columns)}) {numbers} {values}")
            conn.execute(statement, {"findings": stored, "view": view, "decision": decision, "header": _HEADER})

        def measured(value):
            return f"CASE WHEN i > {RARE} AND i % 10 > 0 THEN {value} END"

        patient, risk = f"(i - 1) / 2 % {people} + 1", "i * 7919 % 10007 / 10007.0"
        is_reviewed = f"(i <= {RARE} OR i % 20 = 1)"
        fill("patients", people, issuer="''", patient_id="'P' || i", name="'Test^Patient' || i || 'x'", held="FALSE")
        for word in ("'test'", "'patient' || i || 'x'", "'p' || i"):
            fill("patient_words", people, word=word, patient_key="i")
        fill(
            "instances", count, sop_instance_uid="'2.25.' || i", sop_class_uid="'1.2'", transfer_syntax_uid="'1.2'",
            sha256="'hash' || i", size_bytes="1", sender_ae="'CAMERA'", sender_address="'127.0.0.1'",
            default_issuer="''", received_at=at, header=f"CASE WHEN i <= {WITH_HEADER} THEN {as_json(':header')} END",
        )  # fmt: skip
        fill(
            "results", count, instance_id="i", patient_key=patient, sop_instance_uid="'2.25.' || i",
            study_uid="'2.25.0.' || ((i + 1) / 2)", accession="'A' || ((i + 1) / 2)", acquired_at=at, created_at=at,
            device=f"CASE WHEN i <= {RARE} THEN 'Rare scope' ELSE 'Camera ' || (i % 7) END",
            status=f"CASE WHEN i <= {RARE} THEN 'error' WHEN i % 10 = 0 THEN 'ungradable' ELSE 'measured' END",
            eye="CASE WHEN i % 2 = 0 THEN 'R' ELSE 'L' END", vcdr=measured(risk), risk=measured(risk),
            refer=measured(f"{risk} > 0.9"), referred=measured(f"{risk} > 0.9"),
            quality=measured("90"), model_hash="'0'", settings_hash="'0'", crop_view=as_json(":view"),
            findings=measured(as_json(":findings")), model_version=f"CASE WHEN i <= {count // 2} THEN '1' ELSE '2' END",
            verdict=f"CASE WHEN {is_reviewed} THEN 'accepted' END", review_id=f"CASE WHEN {is_reviewed} THEN i END",
        )  # fmt: skip
        fill(
            "reviews", count, is_reviewed, id="i", result_id="i", verdict="'accepted'", comment="''", created_at=at,
            reviewer=f"CASE WHEN i <= {RARE} THEN 'rare' ELSE 'busy' END",
        )  # fmt: skip
        # A visit has the number of its second photograph.
        is_second, is_rare, refers = "i % 2 = 0", f"i <= {RARE}", f"{risk} > 0.9"
        fill(
            "visits", count, is_second, id="i", patient_key=patient, decision_id="i", day=f"date({at})", taken_at=at,
            advice=f"CASE WHEN {is_rare} THEN 'incomplete' WHEN {refers} THEN 'refer' ELSE 'no referral' END",
            reasons="''", cautions="''", urgency=f"{risk} + CASE WHEN {refers} AND NOT {is_rare} THEN 20 ELSE 0 END",
            signed_by=f"CASE WHEN {is_rare} THEN 'rare' WHEN i % 20 = 2 THEN 'busy' END",
            needs_review=f"{risk} > 0.8", needs_retake="i % 10 = 0", in_doubt=is_rare, report_outdated="FALSE",
        )  # fmt: skip
        fill("visit_images", count, image_id="i", visit_id="i + i % 2")
        own = "REPLACE(REPLACE(:decision, '{L}', CAST(i - 1 AS TEXT)), '{R}', CAST(i AS TEXT))".format(**_STAND_INS)
        fill("decisions", count, is_second, id="i", visit_id="i", content=as_json(own), created_at=at)
        event = {"at": at, "instance_id": "i", "detail": as_json("'{}'")}
        fill("audit", count, action="'received'", actor="'CAMERA'", **event)
        fill("audit", count, action="'analysed'", actor="'system'", result_id="i", patient_key=patient, **event)
        if conn.dialect.name == "postgresql":
            # Autovacuum does this at a site. SQLite is left without statistics, as the product leaves it.
            conn.execute(text("ANALYZE"))
    context.db.close()  # New connections have the usual cache.


_MONTH = {"since": "2022-03-01", "until": "2022-03-31"}
_HALF_YEAR = {"since": "2022-01-01", "until": "2022-06-30"}
_SCOPES = {
    "no filter": {},
    "patient": {"patient": "P777"},
    "unknown patient": {"patient": "nobody"},
    "accession": {"accession": "A777"},
    "study": {"study": "2.25.0.777"},
}
_SHARED_FILTERS = _SCOPES | {
    "month": _MONTH,
    "common camera": {"device": "Camera 3"},
    "several cameras": {"device": "camera"},
    "rare camera": {"device": "rare"},
    "present models": {"model_version": "2"},
    "common outcome": {"status": "ungradable"},
    "rare outcome": {"status": "error"},
    "absent outcome": {"status": "skipped"},
    "referral": {"refer": True},
    "patient and outcome": {"patient": "P777", "status": "measured"},
}
RESULT_FILTERS = _SHARED_FILTERS | {
    "name": {"search": "patient777x test"},
    "everyone's name": {"search": "test"},
    "former models": {"model_version": "1"},
    "referrals to review": {"refer": True, "review": "none"},
    "busy reviewer": {"user": "busy"},
    "rare reviewer": {"user": "rare"},
    "camera, referral and years": {"device": "Camera 3", "refer": True, "since": "2021-01-01", "until": "2023-12-31"},
}
VISIT_FILTERS = _SCOPES | {
    "name": {"search": "patient777x test"},
    "everyone's name": {"search": "test"},
    "half a year": _HALF_YEAR,
    "referral": {"advice": "refer"},
    "no referral": {"advice": "no referral"},
    "rare advice": {"advice": "incomplete"},
    "to review": {"only": "review"},
    "to retake": {"only": "retake"},
    "rare list": {"only": "doubt"},
    "empty list": {"only": "outdated"},
    "busy signer": {"user": "busy"},
    "rare signer": {"user": "rare"},
    "patient and advice": {"patient": "P777", "advice": "no referral"},
    "referrals to review": {"advice": "refer", "only": "review"},
    "others to review": {"advice": "no referral", "only": "review"},
    "rare list and common advice": {"advice": "no referral", "only": "doubt"},
    "to review in half a year": {"only": "review", **_HALF_YEAR},
}
EVENT_FILTERS = _SHARED_FILTERS | {
    "sender": {"user": "CAMERA"},
    "absent user": {"user": "nobody"},
    "action and month": {"action": "analysed", **_MONTH},
}
