"""`vcdr compare`: two photographs in files, without the service."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vcdr_dicom.cli.options import ConfigOption, make_folder, without_collection
from vcdr_dicom.errors import VcdrError

if TYPE_CHECKING:
    from vcdr_dicom.arrays import Pixels
    from vcdr_dicom.service.batch.files import FileOutcome


def compare(
    a: Annotated[Path, typer.Argument(help="The earlier photograph: DICOM, JPEG, PNG or TIFF.", readable=False)],
    b: Annotated[Path, typer.Argument(help="The later photograph.", readable=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    overlay: Annotated[Path | None, typer.Option(help="Draw both discs, aligned, in this PNG or JPEG file.")] = None,
    config: ConfigOption = None,
) -> None:
    """Tell whether two photographs show the same eye, and how its ratios changed from A to B."""
    if overlay:
        _check_overlay(overlay, a, b)
    outcomes = _analyse(a, b, config)

    from vcdr_dicom.analysis.findings import NOTICE
    from vcdr_dicom.analysis.retina import comparison
    from vcdr_dicom.analysis.retina.drawing import draw_comparison
    from vcdr_dicom.analysis.retina.match import Match
    from vcdr_dicom.cli.files.analyze_text import describe

    measured = [
        comparison.Measured(one.picture, one.findings, one.findings.measurement)
        for one in outcomes.values()
        if one.picture and one.findings and one.findings.measurement
    ]
    notes = _header_notes(*outcomes.values())
    if len(measured) < 2:
        causes = [f"{name} is {one.status} ({one.reason})" for name, one in outcomes.items() if one.reason]
        found = comparison.Comparison(Match(None, 0.0, None), (f"Cannot tell: {'; '.join(causes)}.",))
        if overlay:
            typer.echo("vcdr: no overlay is drawn, since that takes two measured discs", err=True)
    else:
        found = comparison.compare(*measured)
        if overlay:
            pair = zip("AB", measured, strict=True)
            warnings = [f"{name}: {warning}" for name, one in pair for warning in one.findings.warnings]
            _write(overlay, draw_comparison(measured[0], measured[1], found, [*notes, *warnings, NOTICE]))

    verdict, *cautions = found.sentences
    score = found.match.score if len(measured) == 2 else None
    if as_json:
        summary = {
            "same_eye": found.match.same_eye,
            "match": score,
            **{f"{ratio}_change": found.change(ratio) for ratio in comparison.RATIOS},
            "turn_deg": found.turn_deg,
            "alignment": None if found.match.alignment is None else found.match.alignment.round(5).tolist(),
            "verdict": verdict,
            "warnings": [*cautions, *notes],
            **{name.lower(): one.summary() for name, one in outcomes.items()},
            "notice": NOTICE,
        }
        print(json.dumps(summary))
    else:
        print(*(f"{name}  {describe(one)}" for name, one in outcomes.items()), "", sep="\n")
        headline = verdict if score is None else f"{verdict} Match {score:.2f}."
        print(headline, *found.change_lines, *cautions, *notes, NOTICE, sep="\n")


def _analyse(a: Path, b: Path, config: Path | None) -> dict[str, "FileOutcome"]:
    with without_collection():
        from vcdr_dicom.cli.files.loading import start_loading
        from vcdr_dicom.settings import load_settings

        loading = start_loading(load_settings(config).analysis, at_once=1)

        from vcdr_dicom.analysis.findings import Status
        from vcdr_dicom.cli.output import printable
        from vcdr_dicom.service.batch.files import analyse_file

    analyser = loading.result()
    outcomes = {"A": analyse_file(a, analyser), "B": analyse_file(b, analyser)}
    for one in outcomes.values():
        if one.status is Status.ERROR:
            raise VcdrError(printable(f"cannot read {one.path}: {one.reason}"))
    return outcomes


def _header_notes(a: "FileOutcome", b: "FileOutcome") -> list[str]:
    if not (a.header and b.header):
        return []
    notes = []
    if a.header.patient_id != b.header.patient_id:
        notes.append("The two files have different patient IDs.")
    if a.header.study_date and b.header.study_date and b.header.study_date < a.header.study_date:
        notes.append("B is dated before A, so a change from A to B runs backwards in time.")
    return notes


def _check_overlay(overlay: Path, *inputs: Path) -> None:
    if overlay.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise VcdrError("--overlay takes a file whose name ends in .png or .jpg")
    if overlay.exists() and any(path.exists() and overlay.samefile(path) for path in inputs):
        raise VcdrError("--overlay names one of the photographs, and would overwrite it")


def _write(path: Path, pixels: "Pixels") -> None:
    from vcdr_dicom.analysis.drawing.overlay import encode

    make_folder(path.parent)
    try:
        path.write_bytes(encode(pixels, ".png" if path.suffix.lower() == ".png" else ".jpg"))
    except OSError as error:
        raise VcdrError(f"cannot write {path}: {error.strerror}") from None
