"""`vcdr thresholds` and `vcdr manifest`."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vcdr_dicom.cli import listing
from vcdr_dicom.cli.options import ConfigOption, DataDirOption, JsonOption, as_share, open_context, reader_for
from vcdr_dicom.cli.output import print_rows, printable
from vcdr_dicom.errors import VcdrError

if TYPE_CHECKING:
    from vcdr_dicom.analysis.options import AnalysisOptions
    from vcdr_dicom.service.tuning.thresholds import Proposal


def thresholds(
    ctx: typer.Context,
    sensitivity: Annotated[float, typer.Option(help="The share of clinicians' referrals to keep: 0.95 or 95.")] = 0.95,
    specificity: Annotated[float, typer.Option(help="A threshold is lowered only while this holds.")] = 0.85,
    since: listing.Since = None,
    until: listing.Until = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Propose a risk threshold for each camera, from stored results and clinicians' verdicts. Changes nothing."""
    from vcdr_dicom.service.tuning.thresholds import propose_thresholds
    from vcdr_dicom.store.queries.filters import VisitFilters

    aims = {
        "sensitivity": as_share("--sensitivity", sensitivity),
        "specificity": as_share("--specificity", specificity),
    }
    filters = listing.filters_of(VisitFilters, ctx.params)
    with open_context(config, data_dir) as context:
        found = propose_thresholds(context, reader_for(context), filters, **aims)
    for proposal in found.cameras:
        if as_json:
            print(json.dumps(asdict(proposal)))
        else:
            _print_proposal(proposal)
    notes = [f"Left out: {count} visit(s) {reason}." for reason, count in found.left_out.items()]
    notes += [f"The settings name {name!r}, but nothing stored is of that camera." for name in found.unseen]
    for note in notes if found.cameras else [*notes, "There is no visit to go by."]:
        typer.echo(printable(note), err=as_json)
    if not as_json and any(each.camera and each.proposed for each in found.cameras):
        print(
            "\n# Put these at the end of the settings file, in place of all [[analysis.cameras]] tables, and restart."
        )
        print("# They fit past referrals, which are not diagnoses: a clinician should approve them.")
        print(_as_settings(found.cameras, context.settings.analysis))


def _print_proposal(proposal: "Proposal") -> None:
    print(
        f"{printable(proposal.camera) or 'No camera named'}: {proposal.visits} visit(s), of which clinicians referred "
        f"{proposal.referred_by_clinicians} and cleared {proposal.cleared_by_clinicians}"
    )
    roles = {proposal.in_force: "in force", proposal.proposed: "proposed"}
    print_rows(
        ("Threshold", "Refers", "Needless", "Missed", "Finds, of clinicians' referrals", "Sensitivity", "Specificity"),
        (
            (
                f"{each.risk_threshold:.3g} {roles.get(each.risk_threshold, '')}",
                f"{each.referral_rate:.1%}",
                each.needless,
                each.missed,
                *(None if rate is None else f"{rate:.0%}" for rate in (each.found, each.sensitivity, each.specificity)),
            )
            for each in proposal.outcomes
        ),
    )
    print(*proposal.remarks, "", sep="\n")


def _as_settings(proposals: list["Proposal"], options: "AnalysisOptions") -> str:
    """With the tables that stay as they are, so that pasting loses none."""
    from vcdr_dicom.analysis.options import device_key

    tables = {device_key(each.name): each.model_dump(exclude_none=True) for each in options.cameras}
    for each in proposals:
        if each.camera and each.proposed:
            tables.setdefault(device_key(each.camera), {"name": each.camera})["risk_threshold"] = each.proposed
    # JSON's strings and numbers are TOML's too.
    bodies = ("".join(f"\n{key} = {json.dumps(value)}" for key, value in table.items()) for table in tables.values())
    return "\n".join(f"\n[[analysis.cameras]]{body}" for body in bodies)


def manifest(
    ctx: typer.Context,
    folder: Annotated[Path, typer.Argument(help="A new folder, or one that this command made, to bring up to date.")],
    since: listing.Since = None,
    until: listing.Until = None,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Write the photographs that clinicians have judged or outlined, for `vcdr train` and `vcdr evaluate`."""
    from rich.console import Console
    from rich.progress import track

    from vcdr_dicom.service.tuning.folders import MANIFEST
    from vcdr_dicom.service.tuning.labelled import SPLITS
    from vcdr_dicom.service.tuning.manifest import MEANING, write_manifest
    from vcdr_dicom.store.queries.filters import VisitFilters
    from vcdr_dicom.training.threshold import LEAST_HEALTHY_EYES

    filters, console = listing.filters_of(VisitFilters, ctx.params), Console(stderr=True)
    with open_context(config, data_dir) as context:
        written = write_manifest(
            context,
            reader_for(context),
            filters,
            folder,
            lambda rows, total: track(rows, "Copying", total, console=console, transient=True),
        )
    table = []
    for split in SPLITS:
        rows = [row for row in written.rows if row.split == split]
        said = Counter(row.glaucoma for row in rows)
        drawn = sum(row.vcdr is not None for row in rows), sum(row.mask is not None for row in rows)
        table.append((split, len({row.patient for row in rows}), len(rows), said[1], said[0], *drawn))
    print_rows(("Split", "Patients", "Photographs", "Referred", "Cleared", "With a vCDR", "With outlines"), table)
    for reason, count in written.left_out.items():
        print(f"Left out: {count} photograph(s) {reason}.")
    if written.eye_unsaid:
        print(
            f"{written.eye_unsaid} referred visit(s) label no eye as referred, since a signature does not say which. "
            "Accept or correct the photograph of the eye in question."
        )
    if not written.rows:
        raise VcdrError("no photograph has a clinician's label yet: sign visits or review photographs first")
    if (cleared := sum((row.split, row.glaucoma) == ("val", 0) for row in written.rows)) < LEAST_HEALTHY_EYES:
        print(
            f"Too few to train on: that needs {LEAST_HEALTHY_EYES} cleared `val` photographs, and there are {cleared}."
        )
    print(f"{MEANING}\nThe manifest is {folder / MANIFEST}")
