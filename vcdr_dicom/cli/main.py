"""The entry point, and the list of commands."""

import gc
import sys
from typing import Annotated

import typer

from vcdr_dicom import PRODUCT, __version__
from vcdr_dicom.cli import serve
from vcdr_dicom.cli.admin.backfill import backfill, reconcile
from vcdr_dicom.cli.admin.doctor import doctor
from vcdr_dicom.cli.admin.jobs import jobs_app, notices_app
from vcdr_dicom.cli.admin.maintenance import purge, reanalyze
from vcdr_dicom.cli.admin.users import token_app, user_app
from vcdr_dicom.cli.demo import demo
from vcdr_dicom.cli.files.analyze import analyze
from vcdr_dicom.cli.files.compare import compare
from vcdr_dicom.cli.identity import changes, patients, retinas, studies
from vcdr_dicom.cli.models.evaluate import evaluate
from vcdr_dicom.cli.models.train import train
from vcdr_dicom.cli.models.tuning import manifest, thresholds
from vcdr_dicom.cli.records.correlate import correlate
from vcdr_dicom.cli.records.export import export
from vcdr_dicom.cli.records.queries import audit, results, visits
from vcdr_dicom.cli.records.rnfl import app as rnfl_app
from vcdr_dicom.cli.records.trace import trace
from vcdr_dicom.errors import VcdrError

app = typer.Typer(
    help="Glaucoma screening for hospital PACS.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # Tracebacks that show local variables would show patients' names.
    pretty_exceptions_enable=False,
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"{PRODUCT} {__version__}")
        raise typer.Exit


@app.callback()
def _group(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    pass


app.command()(analyze)
app.command()(compare)
app.command()(evaluate)
app.command()(train)
app.command()(thresholds)
app.command()(manifest)
app.command()(visits)
app.command()(results)
app.command()(audit)
app.command()(trace)
app.command()(export)
for command in (serve.serve, serve.migrate, serve.listener, serve.worker, serve.sweeper, serve.web, reanalyze, purge):
    app.command()(command)
app.command()(backfill)
app.command()(reconcile)
app.command()(doctor)
app.command()(demo)
app.add_typer(jobs_app, name="jobs")
app.add_typer(notices_app, name="notices")
app.add_typer(patients.app, name="patients")
app.command()(studies.move)
app.command()(studies.withdraw)
app.add_typer(retinas.app, name="retinas")
app.add_typer(changes.app, name="changes")
app.command()(correlate)
app.add_typer(rnfl_app, name="rnfl")
app.add_typer(user_app, name="user")
app.add_typer(token_app, name="token")


def main() -> None:
    try:
        app()
    except VcdrError as error:
        print(f"vcdr: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        # Else Python searches all that the libraries hold for cycles as it exits, which takes a sixth of most commands.
        gc.freeze()
