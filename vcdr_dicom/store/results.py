"""Writing results. One is never overwritten, only superseded."""

from collections.abc import Collection
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, insert, select, update

from vcdr_dicom.analysis.findings import Findings
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.store.tables import now, results

OVERRULED = ("rejected", "corrected")
"""Reviewers' verdicts that a new model must not undo."""

_FINDINGS = TypeAdapter(Findings)


def dump_findings(findings: Findings) -> Any:
    return _FINDINGS.dump_python(findings, mode="json")


def findings_of(result: Row[Any]) -> Findings | None:
    return _FINDINGS.validate_python(result.findings) if result.findings else None


def findings_columns(findings: Findings) -> dict[str, object]:
    """The findings, and those of their values that queries filter on."""
    numbers = {name: getattr(findings.measurement, name, None) for name in ("vcdr", "risk", "refer", "quality")}
    outcome = {"status": findings.status, "reason": findings.reason, "eye": findings.eye}
    return outcome | numbers | vars(findings.provenance) | {"findings": dump_findings(findings)}


def add_result(conn: Connection, columns: dict[str, Any], superseding: Collection[int] = ()) -> int:
    result_id: int = conn.execute(insert(results).returning(results.c.id), columns).scalar_one()
    if superseding:
        conn.execute(update(results).where(results.c.id.in_(superseding)).values(superseded_by=result_id))
    return result_id


def supersede(conn: Connection, result_id: int, **changes: object) -> int:
    """Replace a standing result by a copy with some columns changed."""
    standing = select(results).where(results.c.id == result_id, results.c.superseded_by.is_(None))
    old = conn.execute(standing.with_for_update()).mappings().first()
    if old is None:
        raise VcdrError("this result has been superseded meanwhile")
    copied = {name: value for name, value in old.items() if name not in ("id", "referred")}
    return add_result(conn, copied | {"created_at": now()} | changes, [result_id])
