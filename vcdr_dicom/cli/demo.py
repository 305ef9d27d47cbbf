"""`vcdr demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(out: Annotated[Path, typer.Option(help="Where to leave what came back.")] = Path("demo-output")) -> None:
    """Send a real photograph through the service to a throwaway PACS, all on this machine."""
    from vcdr_dicom.demo.run import run_demo

    run_demo(out, typer.echo)
