"""The worklist and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from vcdr_dicom.analysis.findings import Status
from vcdr_dicom.service.records import Result
from vcdr_dicom.store.name_search import find_patients
from vcdr_dicom.store.result_queries import SEARCHED_PATIENTS, distinct_values
from vcdr_dicom.store.tables import audit, results
from vcdr_dicom.web.access import Admin, Viewer
from vcdr_dicom.web.api import EventQuery, ResultQuery
from vcdr_dicom.web.rendering import render, spelt

router = APIRouter()


@router.get("/")
def worklist(visit: Viewer, query: Annotated[ResultQuery, Query()]) -> Response:
    if not (visit.request.query_params.get("order") or query.superseded):
        query = query.model_copy(update={"order": "risk"})
    with visit.context.db.read() as conn:
        patients = find_patients(conn, query.search, SEARCHED_PATIENTS) if query.search else []
        choices = {name: distinct_values(conn, results.c[name]) for name in ("device", "model_version")}
    shown = {"patients": [patient.id for patient in patients]} if patients else {}
    page = visit.reader.results(
        query, query.after, query.limit, photographs_only=query.status != Status.SKIPPED, **shown
    )
    return render(
        visit.request,
        "worklist",
        rows=[(Result.of(row), row.patient_key) for row in page.items],
        next=page.next,
        query=query,
        given=_given(query) | {"order": query.order},
        patients=patients,
        more_patients=len(patients) == SEARCHED_PATIENTS,
        choices=choices,
    )


@router.get("/audit")
def audit_log(visit: Admin, query: Annotated[EventQuery, Query()]) -> Response:
    page = visit.reader.events(query, query.after, query.limit)
    with visit.context.db.read() as conn:
        actions = distinct_values(conn, audit.c.action)
    values = {"events": page.items, "next": page.next, "query": query, "given": _given(query), "actions": actions}
    return render(visit.request, "audit", **values)


def _given(query: BaseModel) -> dict[str, str]:
    return spelt(query.model_dump(mode="json", exclude_defaults=True, exclude={"after", "limit"}))
