"""One network shape for all tasks: an encoder, maps and whole-view scores."""

import timm
import torch
from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoder
from torch import Tensor, nn
from torch.nn import functional

from vcdr_dicom.analysis.signals import LocatorMap, SegmenterMap, SegmenterScore
from vcdr_dicom.training.recipe import Stage

TYPICAL_RISK = 0.65
DAMPED_RISK_GAIN = 0.1
"""The second networks are ConvNeXts, whose last features are so large that an undamped score would leap about."""
OUTLINER_LOGIT_GAIN = 3.0
"""Lets the edges grow sharp at the low learning rate that a large encoder needs."""


def _convolution(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
    )


class LightDecoder(nn.Module):
    """A feature pyramid that stops at a quarter of the size: outlines are smooth, so logits interpolate well."""

    WIDTHS = (96, 64, 48, 24)

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        deepest, *skips = channels[:-5:-1]
        self.top = _convolution(deepest, self.WIDTHS[0], 1)
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in zip(self.WIDTHS, self.WIDTHS[1:], strict=False))
        self.lateral = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in zip(skips, self.WIDTHS[1:], strict=True))
        self.blend = nn.ModuleList(_convolution(width, width, 3) for width in self.WIDTHS[1:])

    def forward(self, features: list[Tensor]) -> Tensor:
        x: Tensor = self.top(features[-1])
        for skip, narrow, lateral, blend in zip(features[-2:-5:-1], self.narrow, self.lateral, self.blend, strict=True):
            x = blend(functional.interpolate(narrow(x), scale_factor=2.0, mode="bilinear") + lateral(skip))
        return x


class Network(nn.Module):
    """Returns maps and scores. A score is the mean of a linear map, so the risk's map shows exactly where it arose."""

    def __init__(self, stage: Stage, *, pretrained: bool) -> None:
        super().__init__()
        self.encoder = timm.create_model(
            stage.encoder, features_only=True, pretrained=pretrained, drop_path_rate=stage.drop_path or None
        )
        channels = self.encoder.feature_info.channels()  # type: ignore[operator, union-attr]
        self.task, self.is_unet = stage.task, stage.decoder == "unet"
        self.scores = nn.Conv2d(channels[-1], len(SegmenterScore) if stage.task == "segmenter" else 1, 1)
        nn.init.zeros_(self.scores.weight)
        self.has_decoder = stage.task not in ("risk", "temporal")
        if self.has_decoder:
            unet_widths = (256, 128, 64, 32, 16)
            self.decoder = UnetDecoder([3, *channels], unet_widths) if self.is_unet else LightDecoder(channels)
            width = (unet_widths if self.is_unet else LightDecoder.WIDTHS)[-1]
            self.maps = nn.Conv2d(width, len(LocatorMap if stage.task == "locator" else SegmenterMap), 1)
        if stage.task == "locator":
            with torch.no_grad():
                self.maps.get_parameter("bias")[LocatorMap.DISC_LOGIT] = -4.0  # Nearly every cell is background.

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.encoder(images)
        with torch.autocast(images.device.type, enabled=False):  # bfloat16 has too few digits for a score.
            return self._heads(images, [feature.float() for feature in features])

    def _heads(self, images: Tensor, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        score_maps = self.scores(features[-1])
        if self.task in ("outliner", "temporal"):
            score_maps = TYPICAL_RISK + DAMPED_RISK_GAIN * score_maps
        if not self.has_decoder:
            return score_maps, score_maps.mean((2, 3))
        maps = self.maps(self.decoder([images, *features] if self.is_unet else features))
        if self.task == "outliner":
            maps = OUTLINER_LOGIT_GAIN * maps
        return maps, score_maps.mean((2, 3))
