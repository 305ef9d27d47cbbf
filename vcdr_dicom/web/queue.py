"""The queue, and the notices that an administrator has to see to."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from vcdr_dicom.store import notices, queue
from vcdr_dicom.web.access import Admin, RowId, Viewer, Visit
from vcdr_dicom.web.rendering import render

router = APIRouter(prefix="/queue")


@router.get("")
def show_queue(visit: Viewer) -> Response:
    with visit.context.db.read() as conn:
        values = {
            "lanes": queue.queue_stats(conn),
            "jobs": queue.list_jobs(conn),
            "stalled": queue.is_stalled(conn),
            "notices": notices.open_notices(conn),
        }
    visit.reader.note("viewed", "queue")
    return render(visit.request, "queue", **values)


@router.post("/retry")
def retry_all(visit: Admin) -> Response:
    return _retry(visit, None)


@router.post("/jobs/{job_id}/retry")
def retry_one(visit: Admin, job_id: RowId) -> Response:
    return _retry(visit, [job_id])


@router.post("/notices/{notice_id}/dismiss")
def dismiss_notice(visit: Admin, notice_id: RowId) -> Response:
    with visit.context.db.write() as conn:
        notices.dismiss(conn, notice_id, visit.user.name)
    return RedirectResponse("/queue", 303)


def _retry(visit: Visit, job_ids: list[int] | None) -> Response:
    with visit.context.db.write() as conn:
        queue.retry(conn, job_ids, visit.user.name)
    visit.context.wake()
    return RedirectResponse("/queue", 303)
