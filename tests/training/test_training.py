# ruff: noqa: E402
import re
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from tests.support.needs import need_module

need_module("torch")

import timm
import torch

from tests.support.datasets import disc_centre, photograph, retina, save
from vcdr_dicom.analysis.analyser import Analyser
from vcdr_dicom.analysis.model_folder import SHIPPED, read_model_folder
from vcdr_dicom.analysis.networks.runtime import Model
from vcdr_dicom.analysis.networks.views import NORMALISERS, View
from vcdr_dicom.analysis.options import AnalysisOptions
from vcdr_dicom.analysis.picture import Picture
from vcdr_dicom.cli.main import app
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.tabular.manifest import read_manifest
from vcdr_dicom.training import loop
from vcdr_dicom.training.examples import draw_chances, load_example
from vcdr_dicom.training.export import export
from vcdr_dicom.training.graph import Graph
from vcdr_dicom.training.material import material_digest
from vcdr_dicom.training.recipe import BUILT_IN, read_recipe
from vcdr_dicom.training.tasks import source_for
from vcdr_dicom.training.teach import model_label, model_label_eyes
from vcdr_dicom.training.threshold import Risks, choose_threshold

TINY_RISK = """
[[stage]]
name = "tiny"
task = "risk"
encoder = "test_convnext"
pretrained = false
size = 64
steps = 3
batch_size = 4
"""
VIEW = "span_discs = 2.1\nnasal_discs = 0.8\n"
TUNED_RISK = f"""
[[stage]]
name = "tiny"
task = "risk"
fine_tune = true
learning_rate = 1e-5
steps = 1
batch_size = 2
{VIEW}"""


@pytest.fixture(autouse=True)
def one_analysis_for_each_file(monkeypatch):
    """The threshold needs ten healthy rows, which here are one photograph."""
    measure = Risks.measure

    def measure_once(analyser, entries, described):
        findings = cache(lambda: analyser.analyse(Picture.from_pixels(retina())))
        return measure(SimpleNamespace(analyse=lambda _: findings()), entries, described)

    monkeypatch.setattr(Risks, "measure", measure_once)


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """The `test` row names a missing file, so that any reading of that split fails."""
    folder = tmp_path_factory.mktemp("data")
    cv2.imwrite(str(folder / "eye.png"), retina()[..., ::-1])
    mask, centre = np.zeros((705, 705), np.uint8), [round(value) for value in disc_centre()]
    cv2.imwrite(str(folder / "mask.png"), cv2.circle(cv2.circle(mask, centre, 54, 128, -1), centre, 27, 255, -1))
    rows = [
        "set,split,image,view,glaucoma,vcdr,mask,outlined",
        *(f"a,train,eye.png,whole,{ill},0.5,mask.png,disc+cup" for ill in (0, 0, 0, 1)),
        "b,train,eye.png,whole,0,,,",
        *["a,val,eye.png,whole,0,,,"] * 10,
        "a,test,missing.png,whole,0,0.5,missing.png,disc+cup",
    ]
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


@pytest.fixture(scope="module")
def examples(manifest):
    return [load_example(entry, largest_disc_px=160) for entry in read_manifest(manifest)[:4]]


def shortened(stage, steps=2):
    """With a toy encoder of the same kind, since exporting takes as long as the network is deep."""
    assert timm.is_model(stage.encoder)
    changes = {
        "encoder": "test_convnext" if "convnext" in stage.encoder else "test_resnet",
        "pretrained": False,
        "start_from": None,
        "distil_from": (),
        "size": 64,
        "steps": steps,
        "epochs": None,
        "batch_size": 2,
    }
    return stage.model_copy(update=changes)


def stage_named(recipe, name):
    return next(stage for stage in read_recipe(recipe).stage if stage.name == name)


def test_train_makes_a_model_folder_that_the_analysis_runs_and_does_not_train_it_twice(manifest, tmp_path):
    (tmp_path / "recipe.toml").write_text(TUNED_RISK)
    command = ["train", str(manifest), "--recipe", str(tmp_path / "recipe.toml"), "--out", str(tmp_path / "out")]
    assert "tiny 1/1" in CliRunner().invoke(app, command, catch_exceptions=False).output
    analyser, shipped = Analyser(AnalysisOptions(model_dir=tmp_path / "out")), Analyser(AnalysisOptions())
    risk = analyser.analyse(Picture.from_pixels(retina())).measurement.risk
    assert analyser.risk_threshold == pytest.approx(risk, abs=0.006)
    assert analyser.provenance.model_hash != shipped.provenance.model_hash
    assert read_model_folder(tmp_path / "out").facts.second_networks == ("orienter", "outliner")
    assert "1/1" not in CliRunner().invoke(app, command, catch_exceptions=False).output

    (tmp_path / "recipe.toml").write_text(TUNED_RISK.replace("steps = 1", "steps = 2"))
    with pytest.raises(VcdrError, match="another recipe"):
        CliRunner().invoke(app, command, catch_exceptions=False)

    (tmp_path / "recipe.toml").write_text(TUNED_RISK)
    command[1] = str(shutil.copytree(manifest.parent, tmp_path / "moved") / manifest.name)
    assert "1/1" not in CliRunner().invoke(app, command, catch_exceptions=False).output
    Path(command[1]).write_text(manifest.read_text().replace("whole,1,", "whole,0,"))
    with pytest.raises(VcdrError, match="other photographs or labels"):
        CliRunner().invoke(app, command, catch_exceptions=False)


def test_another_picture_outline_or_base_is_other_material(manifest, tmp_path):
    entry, base = read_manifest(manifest)[0], read_model_folder(None)
    other = shutil.copy(entry.image, tmp_path / "other.png")
    assert material_digest([replace(entry, image=other)], base) == material_digest([entry], base)
    changed = [
        ([entry], base),
        ([entry, entry], base),
        ([replace(entry, image=entry.mask)], base),
        ([replace(entry, mask=other)], base),
        ([entry], replace(base, sha256="0")),
    ]
    assert len({material_digest(*one) for one in changed}) == len(changed)


def test_too_few_healthy_rows_are_named_before_any_training(manifest, tmp_path):
    few = manifest.with_name("few.csv")
    few.write_text(manifest.read_text().replace("a,val,eye.png,whole,0", "a,val,eye.png,whole,1", 1))
    with pytest.raises(VcdrError, match="only 9 `val` photographs with glaucoma 0"):
        train(few, tmp_path, TUNED_RISK)
    assert not list(tmp_path.rglob("*.pt"))


@pytest.mark.parametrize(
    ("recipe", "name"),
    [
        ("default", "segmenter"),
        ("default", "outliner"),
        ("score", "orienter"),
        ("yap", "yap-segmenter"),
        ("g-risk", "g-risk"),
    ],
)
def test_built_in_recipes_train(examples, tmp_path, recipe, name):
    stage = shortened(stage_named(recipe, name))
    network = loop.train_stage(source_for(stage, examples, []), tmp_path, lambda *_: None)
    assert network.scores.weight.any()  # It starts at zero.
    assert all(weight.isfinite().all() for weight in network.parameters())


def test_a_stage_exports_what_it_learnt(examples, tmp_path):
    """Tracing is slow, so only this test does it: with a locator, which must also take other sizes than its own."""
    stage, path = shortened(stage_named("default", "locator")), tmp_path / "locator.onnx"
    network = loop.train_stage(source_for(stage, examples, []), tmp_path, lambda *_: None)
    export(network, stage, path)
    pixels = View(*disc_centre(), 180, 96).render(retina())
    with torch.no_grad():
        expected = network(torch.from_numpy(NORMALISERS[stage.normaliser](pixels)[None]))[0].numpy()
    np.testing.assert_allclose(Model(path)([pixels])[0], expected, atol=0.02 * np.abs(expected).max())
    assert b"site-packages" not in path.read_bytes()
    with pytest.raises(VcdrError, match="cannot be fine-tuned, as it uses AveragePool"):
        Graph(path)


@pytest.mark.parametrize("name", ["locator", "risk"])
def test_an_interrupted_stage_resumes_to_the_same_weights(examples, tmp_path, monkeypatch, name):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    samples = source_for(shortened(stage_named("default", name), steps=4), examples, [])
    (tmp_path / "whole").mkdir()
    whole = loop.train_stage(samples, tmp_path / "whole", lambda *_: None)

    def interrupt(step, *_):
        if step == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loop.train_stage(samples, tmp_path, interrupt)
    steps = []
    resumed = loop.train_stage(samples, tmp_path, lambda step, *_: steps.append(step))
    assert steps == [3, 4]
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict())


def test_teachers_label_only_what_has_no_outline(manifest, tmp_path):
    entries = read_manifest(manifest)[:5]
    teachers = (Model(SHIPPED / f"{task}.onnx") for task in ("locator", "segmenter"))
    labelled = model_label(entries, *teachers, tmp_path)
    assert labelled[:4] == entries[:4]
    example = load_example(labelled[4], largest_disc_px=160)
    assert example.model_labelled
    assert (example.x, example.y) == pytest.approx(disc_centre(), abs=8)


def test_teachers_guess_the_eye_only_where_none_is_stated(manifest, tmp_path):
    entry = read_manifest(manifest)[0]
    teachers = (Model(SHIPPED / f"{task}.onnx") for task in ("locator", "segmenter"))
    assert [one.eye for one in model_label_eyes([entry, replace(entry, eye="R")], *teachers, tmp_path)] == ["L", "R"]


def test_training_reads_pictures_as_the_analysis_does(manifest, tmp_path, caplog):
    entry = replace(read_manifest(manifest)[0], image=tmp_path / "picture.png")
    cv2.imwrite(str(entry.image), retina()[..., ::-1].astype(np.uint16) * 16)  # 12 bits, stored in 16.
    assert load_example(entry, largest_disc_px=160).pixels.mean() == pytest.approx(retina().mean(), abs=2)
    cv2.imwrite(str(entry.image), retina()[..., 1])
    assert load_example(entry, largest_disc_px=160) is None
    assert "picture.png is left out" in caplog.text
    entry.image.write_bytes(cv2.imencode(".jpg", retina()[..., ::-1])[1].tobytes()[:9000])
    with pytest.raises(VcdrError, match=r"picture\.png .* not a sound"):
        load_example(entry, largest_disc_px=160)


def test_training_reads_dicom_and_makes_its_pixels_square(manifest, tmp_path):
    entry = read_manifest(manifest)[0]
    for name, pixels in (("eye", retina()), ("mask", cv2.imread(str(entry.mask)))):
        cv2.imwrite(str(tmp_path / f"{name}.png"), cv2.resize(pixels, (705, 352), interpolation=cv2.INTER_NEAREST))
    save(photograph(cv2.imread(str(tmp_path / "eye.png")), PixelAspectRatio=[2, 1]), tmp_path / "eye.dcm")
    entry = replace(entry, image=tmp_path / "eye.dcm", mask=tmp_path / "mask.png", vcdr=None)
    example = load_example(entry, largest_disc_px=160)
    assert (example.x, example.y, example.diameter_px) == pytest.approx((*disc_centre(), 108), abs=2)
    assert example.vcdr == pytest.approx(0.5, abs=0.02)
    assert example.pixels.mean((0, 1)) == pytest.approx(retina().mean((0, 1)), abs=2)


def train(manifest, folder, recipe, *options):
    folder.mkdir(exist_ok=True)
    (folder / "recipe.toml").write_text(recipe)
    command = ["train", manifest, "--recipe", folder / "recipe.toml", "--out", folder, *options]
    return CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False).output


def risk_by(folder):
    return Analyser(AnalysisOptions(model_dir=folder)).analyse(Picture.from_pixels(retina())).measurement.risk


def test_fine_tuning_starts_from_a_model_folder_and_moves_towards_the_sites_labels(manifest, tmp_path):
    ill = manifest.with_name("ill.csv")
    ill.write_text(manifest.read_text().replace("train,eye.png,whole,0", "train,eye.png,whole,1"))
    recipe = (BUILT_IN / "fine-tune.toml").read_text()
    recipe = re.sub("batch_size = .*", "batch_size = 4", re.sub("(steps|epochs) = .*", "steps = 4", recipe))
    train(ill, tmp_path / "first", re.sub("learning_rate = .*", "learning_rate = 6e-5", recipe))
    assert risk_by(None) + 0.03 < risk_by(tmp_path / "first") < 0.9
    unmoving = re.sub("learning_rate = .*", "learning_rate = 1e-12", recipe).replace("steps = 4", "steps = 1")
    train(ill, tmp_path / "second", unmoving, "--base", tmp_path / "first")
    assert risk_by(tmp_path / "second") == pytest.approx(risk_by(tmp_path / "first"), abs=0.002)
    with pytest.raises(VcdrError, match="would be overwritten"):
        train(ill, tmp_path / "first", recipe, "--base", tmp_path / "first")


@pytest.mark.parametrize("task", read_model_folder(None).networks)
def test_every_shipped_network_comes_back_unchanged_and_can_learn(task):
    model, graph = Model(SHIPPED / f"{task}.onnx"), Graph(SHIPPED / f"{task}.onnx")
    pixels = View(*disc_centre(), 180, model.size).render(retina())
    outputs = graph(torch.from_numpy(model._normalise(pixels)[None]))
    for ours, expected in zip(outputs, model([pixels]), strict=True):
        np.testing.assert_allclose(ours.detach(), expected, atol=2e-3)
    sum(output.sum() for output in outputs).backward()
    assert all(weight.grad is not None for weight in graph.parameters())


def test_a_left_out_set_is_kept_from_teacher_and_student_and_sets_the_threshold(manifest, tmp_path, monkeypatch):
    sets = manifest.with_name("sets.csv")
    sets.write_text(
        manifest.read_text()
        .replace("a,val", "c,val")
        .replace("a,test", "d,val,eye.png,whole,0,,,\n" * 10 + "a,test")
        .replace("b,train,eye.png,whole,0,,,", "c,train,eye.png,whole,0,0.5,mask.png,")
    )
    seen = []

    def spy(source, folder, *rest):
        seen.append((source.stage.name, "left-out" in folder.parts, {one.entry.set for one in source.examples}))
        return loop.train_stage(source, folder, *rest)

    monkeypatch.setattr("vcdr_dicom.training.run.train_stage", spy)
    teacher = TINY_RISK.replace('"tiny"', '"big"').replace('"risk"', '"risk-teacher"')
    output = train(
        sets,
        tmp_path,
        f'val_sets = [["d"]]\nleft_out_sets = [["c"], ["absent"]]{teacher}{VIEW}{TUNED_RISK}distil_from = ["big"]',
    )
    assert seen == [
        ("big", False, {"a", "c"}),
        ("tiny", False, {"a", "c"}),
        ("big", True, {"a"}),
        ("tiny", True, {"a"}),
    ]
    assert re.search(r"left-out photographs of c: specificity \d+% of 11", output)
    assert re.search(r"`val` photographs of d: specificity \d+% of 10", output)


def test_frozen_weights_stay_as_they_were(examples, tmp_path):
    stage = shortened(stage_named("default", "risk"), steps=3)
    network = loop.new_network(stage)
    before = {name: weight.clone() for name, weight in network.named_parameters()}
    loop.train_stage(source_for(stage, examples, []), tmp_path, lambda *_: None, network)
    moved = {name for name, weight in network.named_parameters() if not weight.equal(before[name])}
    assert {"scores.weight", "encoder.stages_3.downsample.1.weight"} <= moved
    assert not any("stem" in name or "conv_dw" in name for name in moved)


def test_each_group_counts_alike_towards_the_threshold():
    large, small = (
        Risks(np.linspace(0.2, 0.4, 1000), np.array([])),
        Risks(np.linspace(0.5, 0.7, 21), np.array([0.6, 0.9])),
    )
    assert choose_threshold([large, small], 0.75) == 0.6
    assert small.describe(0.655) == "AUC 0.750, sensitivity 50% of 2, specificity 76% of 21"


def test_glaucoma_is_drawn_at_the_recipes_share(examples):
    stage = stage_named("default", "segmenter").model_copy(update={"glaucoma_share": 0.4})
    assert draw_chances(examples, stage) == pytest.approx([0.2, 0.2, 0.2, 0.4])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("steps", "stepz"), "stepz"),
        (("size = 64", "size = 70"), "multiples of 32"),
        (("size = 64", 'size = 64\nstart_from = "absent"'), "absent"),
        (('"tiny"', '"../tiny"'), "name"),
        (("size = 64", "size ="), "TOML"),
        (("size = 64", ""), "encoder and size"),
        (("size = 64", "size = 64\nnasal_discs = 0.4"), "nasal_discs"),
        (('task = "risk"', 'task = "temporal"'), "needs nasal_discs"),
        (('task = "risk"', 'task = "temporal"\nnasal_discs = 0.9'), "half of span_discs"),
    ],
)
def test_a_wrong_recipe_is_named(tmp_path, change, message):
    (tmp_path / "recipe.toml").write_text(TINY_RISK.replace(*change))
    with pytest.raises(VcdrError, match=message):
        read_recipe(str(tmp_path / "recipe.toml"))
