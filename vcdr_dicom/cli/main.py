"""The entry point, and the list of commands."""

import sys

import typer

from vcdr_dicom.cli.train import train
from vcdr_dicom.errors import VcdrError

app = typer.Typer(
    help="Glaucoma screening for hospital PACS.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # Tracebacks that show local variables would show patients' names.
    pretty_exceptions_enable=False,
)


@app.callback()
def _group() -> None:
    pass


app.command()(train)


def main() -> None:
    try:
        app()
    except VcdrError as error:
        print(f"vcdr: {error}", file=sys.stderr)
        sys.exit(2)
