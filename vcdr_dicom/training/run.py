"""Carry out a recipe: train each stage, export it, and assemble a model folder."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from vcdr_dicom.analysis.analyser import Analyser
from vcdr_dicom.analysis.model_folder import FACTS_FILE, SECOND_NETWORKS, ModelFacts, ModelFolder
from vcdr_dicom.analysis.networks.runtime import Model
from vcdr_dicom.analysis.options import AnalysisOptions
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.tabular.manifest import Entry
from vcdr_dicom.training.examples import load_example, without_odd_discs
from vcdr_dicom.training.export import export, exported_view
from vcdr_dicom.training.graph import Graph
from vcdr_dicom.training.loop import Report, checkpoint_path, read_checkpoint, train_stage
from vcdr_dicom.training.material import MATERIAL_FILE, claim, material_digest
from vcdr_dicom.training.recipe import SCORE_TASKS, Recipe, Stage
from vcdr_dicom.training.tasks import held_disc_px, source_for
from vcdr_dicom.training.teach import model_label, model_label_eyes
from vcdr_dicom.training.threshold import Risks, check_healthy_rows, choose_threshold


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    entries: list[Entry]
    folder: Path
    base: ModelFolder
    """Supplies the networks that the recipe fine-tunes, or does not train."""
    reporter: Callable[[Stage], Report]
    left_out: tuple[str, ...] = ()
    """Sets that the score's stages do not see. Such a run keeps those stages in a folder of its own."""

    def train(self, only: list[str]) -> None:
        """Train what is not yet trained."""
        if unknown := set(only) - {stage.name for stage in self.recipe.stage}:
            raise VcdrError(f"the recipe has no stage {', '.join(sorted(unknown))}")
        if any(path.parent.resolve() == self.folder.resolve() for path in self.base.networks.values()):
            raise VcdrError(f"{self.folder} holds the base models, which would be overwritten: choose another folder")
        if not only:
            for name, (_, rows) in self._threshold_groups().items():
                check_healthy_rows(rows, name)
        claim(self.folder, material_digest(self._training_rows, self.base))
        self._train_stages(only)

    def assemble(self) -> tuple[ModelFacts, dict[str, Risks]]:
        """Make `folder` a model folder, after `train`. Returns also the scores from which its threshold was set."""
        named = self._threshold_groups()
        runs = {name: replace(self, left_out=sets) for name, (sets, _) in named.items() if sets}
        for run in runs.values():
            run._train_stages([])
        analyser, facts = self._gather()
        groups = {
            name: Risks.measure(runs[name]._gather()[0] if name in runs else analyser, rows, name)
            for name, (_, rows) in named.items()
        }
        threshold = choose_threshold(list(groups.values()), self.recipe.specificity)
        if not 0 < threshold < 2:
            raise VcdrError(f"the networks are exported, but score healthy eyes up to {threshold}: train for longer")
        facts = ModelFacts(
            version=f"{date.today():%Y.%m.%d}+{analyser.provenance.model_hash[:8]}",
            risk_threshold=threshold,
            vcdr_share=facts.vcdr_share,
            second_networks=facts.second_networks,
        )
        (self.folder / FACTS_FILE).write_text(facts.model_dump_json(indent=2) + "\n")
        return facts, groups

    def _threshold_groups(self) -> dict[str, tuple[tuple[str, ...], list[Entry]]]:
        """By name: the sets that are left out of training for each group, and its rows."""
        groups = {
            f"left-out photographs of {' and '.join(sets)}": (sets, rows)
            for sets, rows in self._groups(self.recipe.left_out_sets, "train", "val").items()
        }
        for sets, rows in self._groups(self.recipe.val_sets, "val").items():
            groups[f"`val` photographs of {' and '.join(sets)}"] = (), rows
        return groups or {"`val` photographs": ((), [entry for entry in self.entries if entry.split == "val"])}

    def _groups(self, named: tuple[tuple[str, ...], ...], *splits: str) -> dict[tuple[str, ...], list[Entry]]:
        """The rows of each group of sets, where the manifest has any."""
        usable = [entry for entry in self.entries if entry.split in splits]
        groups = {sets: [entry for entry in usable if entry.set in sets] for sets in named}
        return {sets: rows for sets, rows in groups.items() if rows}

    @property
    def _training_rows(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.split == "train" and entry.is_fundus]

    @property
    def _own_folder(self) -> Path:
        return self.folder / "left-out" / "+".join(self.left_out) if self.left_out else self.folder

    def _gather(self) -> tuple[Analyser, ModelFacts]:
        """Copy in each task's last stage, or else the base's network."""
        folder = self._own_folder
        trained: dict[str, Path] = {
            stage.task: self._exported(stage) for stage in self.recipe.stage if stage.is_shipped
        }
        # A base's second network would be averaged with the site's own, and take away half of its say or more.
        kept = {task: path for task, path in self.base.networks.items() if SECOND_NETWORKS.get(task) not in trained}
        networks = {**kept, **trained}
        folder.mkdir(parents=True, exist_ok=True)
        for task, source in networks.items():
            shutil.copyfile(source, folder / f"{task}.onnx")
        facts = self.base.facts.model_copy(update={"second_networks": tuple(sorted(networks.keys() & SECOND_NETWORKS))})
        if "risk" in trained:
            facts.vcdr_share = self.recipe.vcdr_share
        (folder / FACTS_FILE).write_text(facts.model_dump_json())  # For the moment, so that the networks can be run.
        try:
            return Analyser(AnalysisOptions(model_dir=folder)), facts
        finally:
            (folder / FACTS_FILE).unlink()

    def _train_stages(self, only: list[str]) -> None:
        for stage in self.recipe.stage:
            if (not only or stage.name in only) and not self._is_trained(stage):
                self._train(stage)

    def _train(self, stage: Stage) -> None:
        needed = {name: self.recipe.named(name) for name in stage.needs}
        if missing := [name for name, earlier in needed.items() if not self._is_trained(earlier)]:
            raise VcdrError(f"stage {stage.name} needs {missing[0]}, which is not trained yet")
        stage, folder = self._completed(stage), self._stages_folder(stage)
        folder.mkdir(parents=True, exist_ok=True)
        report = self.reporter(stage)
        loaded = (load_example(entry, largest_disc_px=held_disc_px(stage)) for entry in self._taught(stage))
        examples = without_odd_discs([example for example in loaded if example])
        source = source_for(stage, examples, [read_checkpoint(folder, needed[name]) for name in stage.distil_from])
        start = (
            checkpoint_path(self._stages_folder(needed[stage.start_from]), stage.start_from)
            if stage.start_from
            else None
        )
        network = train_stage(source, folder, report, Graph(self._base_network(stage)) if stage.fine_tune else start)
        if stage.is_shipped:
            export(network, stage, self._exported(stage))

    def _is_trained(self, stage: Stage) -> bool:
        folder = self._stages_folder(stage)
        if not checkpoint_path(folder, stage.name).exists():
            return False
        saved = read_checkpoint(folder, self._completed(stage))  # Refuses a stage that another recipe trained.
        return self._exported(stage).exists() if stage.is_shipped else saved["optimiser"] is None

    def _completed(self, stage: Stage) -> Stage:
        """A network that is fine-tuned keeps its own view."""
        return (
            Stage.model_validate(stage.model_dump() | exported_view(self._base_network(stage)))
            if stage.fine_tune
            else stage
        )

    def _base_network(self, stage: Stage) -> Path:
        if stage.task not in self.base.networks:
            raise VcdrError(f"stage {stage.name}: the base models have no {stage.task} network to fine-tune")
        return self.base.networks[stage.task]

    def _taught(self, stage: Stage) -> list[Entry]:
        entries = [entry for entry in self._training_rows if entry.set not in self.left_out]
        if stage.teachers is None:
            return entries
        paths = [self._teacher(stage, task) for task in ("locator", "segmenter")]
        labelled_from = b"".join(map(Path.read_bytes, [self.folder / MATERIAL_FILE, *paths]))
        labels = self.folder / "labels" / hashlib.sha256(labelled_from).hexdigest()[:12]
        locator, segmenter = map(Model, paths)
        labelled = model_label(entries, locator, segmenter, labels)
        return (
            model_label_eyes(labelled, locator, segmenter, labels)
            if stage.task in (*SCORE_TASKS, "orienter")
            else labelled
        )

    def _teacher(self, stage: Stage, task: str) -> Path:
        earlier = [one for one in self.recipe.before(stage) if one.task == task]
        if isinstance(stage.teachers, tuple):
            earlier = [self.recipe.named(stage.teachers[task == "segmenter"])]
        return self._exported(earlier[-1]) if earlier else self.base.networks[task]

    def _stages_folder(self, stage: Stage) -> Path:
        return (self._own_folder if stage.task in SCORE_TASKS else self.folder) / "stages"

    def _exported(self, stage: Stage) -> Path:
        return self._stages_folder(stage) / stage.name / f"{stage.task}.onnx"
