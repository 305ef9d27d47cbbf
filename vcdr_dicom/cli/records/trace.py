"""`vcdr trace`."""

from typing import Annotated

import typer

from vcdr_dicom.cli.options import ConfigOption, DataDirOption, open_context, reader_for
from vcdr_dicom.cli.output import print_rows
from vcdr_dicom.cli.records.queries import print_events
from vcdr_dicom.errors import VcdrError

_COLUMNS = {
    "arrivals": ("id", "received_at", "sender_ae", "sender_address", "size_bytes", "resend_of", "sha256"),
    "jobs": ("id", "kind", "state", "attempts", "last_error", "sop_instance_uid"),
    "results": (
        "id", "created_at", "patient_id", "eye", "status", "vcdr", "risk", "refer", "verdict", "superseded_by",
        "refer_by_asymmetry", "model_version", "reason", "warnings",
    ),
    "reviews": ("created_at", "result_id", "reviewer", "verdict", "eye", "vcdr", "refer", "comment"),
    "deliveries": (
        "kind", "result_id", "destination", "state", "updated_at", "status_code", "detail", "sop_instance_uid",
    ),
}  # fmt: skip


def trace(
    uid: Annotated[str, typer.Argument(help="The UID of an image, of an object made from it, or of a study.")],
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Follow one image from its arrival to the delivery of its results."""
    import json

    from pydantic_core import to_jsonable_python

    from vcdr_dicom.analysis.findings import NOTICE
    from vcdr_dicom.service.results.reader import subjects
    from vcdr_dicom.service.results.records import Result
    from vcdr_dicom.store.queries import trace as traces

    with open_context(config, data_dir) as context:
        with context.db.read() as conn:
            found = traces.trace_any(conn, uid.strip())
        if found is None:
            raise VcdrError("no image, object, study or series with that UID is on record")
        reader = reader_for(context)
        newest = found.arrivals[-1].id if found.arrivals else None
        reader.note("viewed", "trace", shown=subjects([*found.results, *found.jobs]), instance_id=newest)
    sections = {
        "arrivals": [{name: getattr(row, name) for name in _COLUMNS["arrivals"]} for row in found.arrivals],
        "jobs": [vars(row) for row in found.jobs],
        "results": [Result.of(row).model_dump() for row in found.results],
        "reviews": [vars(review) for review in found.reviews],
        "deliveries": [vars(row) for row in found.deliveries],
    }
    if as_json:
        return print(json.dumps(to_jsonable_python(sections | {"events": found.events})))
    for name, columns in _COLUMNS.items():
        if sections[name]:
            print(name.upper())
            print_rows(columns, ([row[column] for column in columns] for row in sections[name]))
            print()
    print("EVENTS")
    print_events(found.events)
    return print(f"\n{NOTICE}")
