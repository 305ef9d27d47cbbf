"""`vcdr train`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vcdr_dicom.errors import VcdrError

if TYPE_CHECKING:
    from rich.progress import Progress

    from vcdr_dicom.training.loop import Report
    from vcdr_dicom.training.recipe import Stage

STEPS_PER_LINE = 100


def train(
    manifest: Annotated[Path, typer.Argument(help="A table of labelled photographs.", exists=True, dir_okay=False)],
    recipe: Annotated[
        str, typer.Option(help="A recipe file, or one of default, score, fine-tune, yap and g-risk.")
    ] = "default",
    out: Annotated[Path, typer.Option(help="The model folder to make. Run again to resume.")] = Path("runs/models"),
    base: Annotated[
        Path | None, typer.Option(help="The model folder to start from, in place of the shipped one.")
    ] = None,
    stage: Annotated[list[str] | None, typer.Option(help="Train only this stage, and assemble nothing.")] = None,
) -> None:
    """Train models on labelled photographs and export them as ONNX."""
    if not all(find_spec(name) for name in ("torch", "timm", "segmentation_models_pytorch", "onnxscript", "skimage")):
        raise VcdrError('training needs PyTorch: run `pip install ".[train]"` in the project\'s folder')
    from rich.progress import MofNCompleteColumn, Progress

    from vcdr_dicom.analysis.model_folder import read_model_folder
    from vcdr_dicom.tabular.manifest import read_manifest
    from vcdr_dicom.training.recipe import read_recipe

    plan, entries, models = read_recipe(recipe), read_manifest(manifest), read_model_folder(base)
    from vcdr_dicom.training.run import Run

    with Progress(*Progress.get_default_columns(), MofNCompleteColumn()) as progress:
        run = Run(plan, entries, out, models, lambda stage: _reporter(progress, stage))
        run.train(stage or [])
        if stage:
            return
        facts, groups = run.assemble()
    for name, risks in groups.items():
        typer.echo(f"On {name}: {risks.describe(facts.risk_threshold)}.")
    typer.echo(f"Models {facts.version} are in {out}, with a referral threshold of {facts.risk_threshold}.")


def _reporter(progress: "Progress", stage: "Stage") -> "Report":
    """A bar, and now and then a line of mean losses, which also shows progress in a log file."""
    bar = progress.add_task(stage.name, total=None)
    recent: list[dict[str, float]] = []

    def report(step: int, steps: int, losses: dict[str, float]) -> None:
        progress.update(bar, completed=step, total=steps)
        recent.append(losses)
        if step % STEPS_PER_LINE == 0 or step == steps:
            means = (f"{name} {sum(one[name] for one in recent) / len(recent):.4f}" for name in losses)
            progress.console.print(f"{stage.name} {step}/{steps}: {', '.join(means)}", soft_wrap=True)
            recent.clear()

    return report
