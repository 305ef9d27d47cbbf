"""`vcdr reanalyze` and `vcdr purge`."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from vcdr_dicom.cli.options import ConfigOption, DataDirOption, open_context, operator
from vcdr_dicom.cli.output import printable
from vcdr_dicom.errors import VcdrError

if TYPE_CHECKING:
    from vcdr_dicom.service.admin.erasure.purge import Erased
    from vcdr_dicom.service.admin.erasure.scope import Scope

DAY = ["%Y-%m-%d", "%Y%m%d"]


def reanalyze(
    patient: Annotated[str | None, typer.Option(help="Only this patient ID.")] = None,
    study: Annotated[str | None, typer.Option(help="Only this Study Instance UID.")] = None,
    since: Annotated[datetime | None, typer.Option(formats=DAY, help="Only those taken on or after this day.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=DAY, help="Only those taken on or before this day.")] = None,
    send: Annotated[bool, typer.Option(help="Whether the new results go to the destinations.")] = True,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and queue nothing.")] = False,
    reports: Annotated[
        bool, typer.Option("--reports", help="Only send new reports for those that are outdated.")
    ] = False,
    reinstate: Annotated[
        int | None,
        typer.Option(metavar="INSTANCE", min=1, max=2**63 - 1, help="Undo a correction: see `vcdr notices`."),
    ] = None,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Analyse stored photographs again with the current models and settings. Earlier results are kept."""
    from vcdr_dicom.service.admin import reanalysis
    from vcdr_dicom.store.queries.reanalysis import Selection

    if "" in (patient, study):
        raise VcdrError("--patient and --study cannot be empty")
    if (reinstate or reports) and (
        patient or study or since or until or dry_run or not send or (reinstate and reports)
    ):
        raise VcdrError(f"--{'reinstate' if reinstate else 'reports'} takes no other option")
    with open_context(config, data_dir) as context:
        if reports:
            print(f"{reanalysis.renew_outdated_reports(context, operator())} report(s) are queued behind live work.")
            return
        if reinstate:
            reanalysis.reinstate(context, reinstate, operator())
            print("Queued. The running service will supersede the correction.")
            return
        selection = Selection(patient, study, since and since.date(), until and until.date())
        tally = reanalysis.reanalyse(context, selection, operator(), send=send, dry_run=dry_run)
    print(f"{tally.queued} photograph(s) {'would be' if dry_run else 'are'} queued behind live work.")
    print(
        f"Left out: {tally.up_to_date} up to date, {tally.overruled} rejected or corrected by a reviewer, "
        f"{tally.removed} removed by retention."
    )
    if tally.queued and not dry_run:
        print("The running service does the work. It must have been started with the same models and settings.")


def purge(
    patient_id: Annotated[str | None, typer.Argument(show_default=False)] = None,
    issuer: Annotated[str | None, typer.Option(help="Whose ID it is, where several issuers use it.")] = None,
    record: Annotated[int | None, typer.Option(help="Which record, where several people share the ID.")] = None,
    study: Annotated[str | None, typer.Option(help="In place of an ID: the UID of a study that has none.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    compact: Annotated[bool, typer.Option(help="Whether to rewrite SQLite's file, so that no trace stays.")] = True,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Erase one patient's images, results, reviews and RNFL values. This cannot be undone."""
    from vcdr_dicom.service.admin.erasure.purge import erase, find
    from vcdr_dicom.service.admin.erasure.scope import Target

    target = Target((patient_id or "").strip() or None, issuer, record, study)
    if bool(target.patient_id) == bool(study):
        raise VcdrError("give a patient ID, or --study for a study that came without one")
    with open_context(config, data_dir) as context:
        if not yes:
            scope, comments = find(context, target)
            print("\n".join(_people(scope)))
            if comments:
                print(f"The name or ID is also in {comments} comment(s) on other patients, and will be blanked there.")
            typer.confirm(
                f"Erase this patient, with {len(scope.instance_ids)} received object(s), for good?", abort=True
            )
        done = erase(context, target, operator(), compact=compact)
    erased = done.scope
    strays = f" and {len(erased.strays)} stray file(s)" if erased.strays else ""
    count = len(erased.instance_ids)
    print(f"Erased, with {count} received object(s){strays}. Copies in the PACS and in backups remain.")
    for each in erased.namesakes:
        print(f"Record {each.id} (ID {each.patient_id}) has the same name and birth date. Purge it if it is theirs.")
    for study_uid in sorted(erased.studies_of_namesakes):
        print(f"Study {study_uid} has the same name and no ID. Purge it with --study if it is theirs.")
    for line in _copies(done):
        print(printable(line))


def _copies(erased: "Erased") -> Iterator[str]:
    from vcdr_dicom.clock import when

    for each in erased.folders:
        if each.obstacle:
            yield (
                f"The manifest in {each.folder} may still hold the patient ({each.obstacle}). "
                "Unless it was deleted, run `vcdr manifest` on it again."
            )
        else:
            yield f"Removed from the manifest in {each.folder}."
    if erased.exports:
        yield "These exports held the patient. Erase them yourself in any copy that was kept:"
    for alike in erased.exports:
        times = dict.fromkeys(map(when, (alike.first, alike.last)))
        yield f"  {alike.sentence} {alike.count} time(s), {' to '.join(times)}"


def _people(scope: "Scope") -> list[str]:
    from vcdr_dicom.dicom.read.parsing.values import display_name

    people = [(each.name, each.birth_date, each.patient_id, each.issuer) for each in scope.records] or [
        (each.patient_name, each.birth_date, each.patient_id, each.issuer) for each in scope.people
    ]
    return [
        f"{'Also as ' * bool(position)}{display_name(name) or 'No name'}, born {born or 'on no stated date'}, "
        f"ID {patient_id or 'none'}{f' ({issuer})' * bool(issuer)}"
        for position, (name, born, patient_id, issuer) in enumerate(dict.fromkeys(people))
    ]
