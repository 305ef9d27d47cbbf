"""What a worker does for each kind of job. Deliveries have their own lanes: see delivery.py."""

from vcdr_dicom.service.analysis import analyse
from vcdr_dicom.service.context import Context
from vcdr_dicom.service.report import make_report
from vcdr_dicom.service.studies import images_may_be_unread
from vcdr_dicom.service.work import Step
from vcdr_dicom.store.jobs import Job, Kind, NotYet


def _report(context: Context, job: Job) -> None:
    with context.db.read() as conn:
        if images_may_be_unread(conn, job):
            raise NotYet(0.25)
    make_report(context, job)


STEPS: dict[str, Step] = {Kind.ANALYSE: analyse, Kind.REPORT: _report}
