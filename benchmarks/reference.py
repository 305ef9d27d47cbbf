"""Yap et al.'s recipe in eager PyTorch: two ResNet-18 U-Nets, at 800 and 256 px, with 18 views each.

The weights are random, which costs the same time as trained ones.
"""

import statistics
import time
from pathlib import Path

import cv2
import segmentation_models_pytorch as smp
import torch
from torch.nn.functional import interpolate

POSES = [
    (lambda x: x, lambda x: x),
    (lambda x: x.flip(3), lambda x: x.flip(3)),
    (lambda x: x.flip(2), lambda x: x.flip(2)),
    *[(lambda x, k=k: x.rot90(k, (2, 3)), lambda x, k=k: x.rot90(-k, (2, 3))) for k in (1, 2, 3)],
]


def averaged(network: torch.nn.Module, pixels, size: int) -> torch.Tensor:
    image = torch.from_numpy(cv2.resize(pixels, (size, size))).permute(2, 0, 1)[None].float() / 255
    views = []
    for scale in (0.8, 0.9, 1.0):
        scaled = interpolate(image, round(size * scale / 32) * 32, mode="bilinear")
        views += [interpolate(undo(network(pose(scaled))).sigmoid(), size, mode="bilinear") for pose, undo in POSES]
    return torch.cat(views).mean(0)


def seconds_a_photograph(path: Path, repeats: int) -> float:
    detector, segmenter = (smp.Unet("resnet18", encoder_weights=None, classes=count).eval() for count in (1, 2))
    times = []
    with torch.inference_mode():
        detector(torch.zeros(1, 3, 800, 800))
        for _ in range(repeats):
            started = time.perf_counter()
            pixels = cv2.imread(str(path))
            averaged(detector, pixels, 800)
            averaged(segmenter, pixels[:600, :600], 256)
            times.append(time.perf_counter() - started)
    return statistics.median(times)
