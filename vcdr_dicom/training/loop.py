"""Train one stage, with checkpoints."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader

from vcdr_dicom.analysis.signals import SegmenterScore
from vcdr_dicom.errors import VcdrError
from vcdr_dicom.training.losses import LOSSES
from vcdr_dicom.training.networks import Network
from vcdr_dicom.training.recipe import Stage
from vcdr_dicom.training.samples.base import Samples

CHECKPOINT_SECONDS = 60
Report = Callable[[int, int, dict[str, float]], None]
"""Called with the steps done, the steps in all, and the latest losses."""


def checkpoint_path(folder: Path, stage_name: str) -> Path:
    return folder / f"{stage_name}.pt"


def read_checkpoint(folder: Path, stage: Stage) -> dict[str, Any]:
    path = checkpoint_path(folder, stage.name)
    saved: dict[str, Any] = torch.load(path, map_location="cpu")
    if Stage.model_validate(saved["stage"]) != stage:
        raise VcdrError(f"{path} was trained by another recipe: delete it, or choose another folder")
    return saved


def train_stage(samples: Samples, folder: Path, report: Report) -> Network:
    stage = samples.stage
    steps = stage.steps or math.ceil((stage.epochs or 0) * len(samples.examples) / stage.batch_size)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    checkpoint = checkpoint_path(folder, stage.name)
    torch.manual_seed(stage.seed)
    network = Network(stage, pretrained=stage.pretrained and not stage.start_from and not checkpoint.exists())
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=stage.weight_decay, fused=True)
    done = _restore(stage, network, optimiser, folder)

    numbers = range(done * stage.batch_size, steps * stage.batch_size)
    loader = DataLoader(samples, stage.batch_size, sampler=numbers, num_workers=8 if device.type == "cuda" else 0)
    saved_at = time.monotonic()
    for step, batch in enumerate(loader, done + 1):
        warm_up = min(1.0, step / min(60, 0.1 * steps))
        optimiser.param_groups[0]["lr"] = (
            stage.learning_rate * warm_up * math.cos(math.pi / 2 * (step - 1) / steps) ** 2
        )
        tensors = {name: values.to(device) for name, values in batch.items()}
        with torch.autocast(device.type, torch.bfloat16, enabled=stage.bfloat16 and _has_bfloat16(device)):
            maps, scores = network(tensors["image"].contiguous(memory_format=torch.channels_last))
        losses = LOSSES[stage.task](maps, scores, tensors)
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 3.0, error_if_nonfinite=True)
        optimiser.step()
        if step == steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save({**state, "step": step, "stage": stage.model_dump()}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            saved_at = time.monotonic()
        report(step, steps, {name: loss.item() for name, loss in losses.items()})
    return network.cpu().eval()


def _has_bfloat16(device: torch.device) -> bool:
    """Without such instructions it is emulated, and far slower than 32 bits."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _restore(stage: Stage, network: Network, optimiser: torch.optim.Optimizer, folder: Path) -> int:
    """Load the stage's own checkpoint, or else the stage that it starts from. Returns the steps already done."""
    if checkpoint_path(folder, stage.name).exists():
        saved = read_checkpoint(folder, stage)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        return int(saved["step"])
    if stage.start_from:
        weights = torch.load(checkpoint_path(folder, stage.start_from), map_location="cpu")["network"]
        if not network.has_decoder and len(weights["scores.bias"]) == len(SegmenterScore):
            for name in ("scores.weight", "scores.bias"):
                weights[name] = weights[name][[SegmenterScore.RISK]]
        shapes = {name: values.shape for name, values in network.state_dict().items()}
        network.load_state_dict({k: v for k, v in weights.items() if shapes.get(k) == v.shape}, strict=False)
    return 0
