"""Reading words with RapidOCR's recogniser, several times over, so that a doubtful reading shows."""

import re
import threading
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

import cv2
import numpy as np

from vcdr_dicom.arrays import Floats, Pixels
from vcdr_dicom.cells import fold

if TYPE_CHECKING:
    from rapidocr.main import RapidOCR

_HEIGHT_PX = 48
_LOADING = threading.Lock()


@dataclass(frozen=True)
class View:
    """One way to show a word to the recogniser. A glyph that it can mistake seldom misleads it in all of them."""

    margin: float
    stretch: float
    gamma: float


_VIEWS = (View(0.25, 1.0, 1.0), View(0.4, 1.35, 0.7), View(0.12, 0.9, 1.3), View(0.55, 1.15, 1.0))
_LEGIBLE, _CONFIDENT, _CERTAIN = 0.7, 0.9, 0.98


def read_text(ink: Floats) -> str:
    return _recognise(ink, _VIEWS[0])[0]


def read_number(ink: Floats, pattern: re.Pattern[str], *, checked_by_arithmetic: bool) -> float | None:
    """The number whose whole part and fraction are the pattern's two groups, or None if there is doubt."""
    readings = [_number(ink, view, pattern) for view in _VIEWS[:2]]
    (first, first_sure), (second, second_sure) = readings
    if checked_by_arithmetic and first == second and min(first_sure, second_sure) >= _CERTAIN:
        return first
    readings += [_number(ink, view, pattern) for view in _VIEWS[2:]]
    best = max(readings, key=lambda reading: reading[1])[0]
    support = sorted((sure for number, sure in readings if number == best), reverse=True)
    against = max((sure for number, sure in readings if number != best), default=0)
    if len(support) < 3:
        return None
    if checked_by_arithmetic:
        return best if support[0] >= _CONFIDENT and against < _LEGIBLE else None
    return best if support[1] >= _CERTAIN and support[2] >= _CONFIDENT and not against else None


def _number(ink: Floats, view: View, pattern: re.Pattern[str]) -> tuple[float | None, float]:
    """With the confidence in its least sure digit."""
    text, confidences = _recognise(ink, view)
    if not (match := pattern.fullmatch(text)):
        return None, 0
    sure = min(confidences[slice(*match.span(1))] + confidences[slice(*match.span(2))])
    return float(f"{match[1]}.{match[2] or 0}"), sure


def _recognise(ink: Floats, view: View) -> tuple[str, list[float]]:
    """Lower-case text without spaces, and the confidence in each character."""
    with _LOADING:
        engine = _engine()
    output = engine.recognize_txt([_drawn(ink, view)])
    assert output.txts
    assert output.word_results
    confidences = output.word_results[0].confs  # type: ignore[attr-defined]  # RapidOCR declares a tuple.
    read = [(folded, sure) for mark, sure in zip(output.txts[0], confidences, strict=False) for folded in fold(mark)]
    return "".join(mark for mark, _ in read), [sure for _, sure in read]


def _drawn(ink: Floats, view: View) -> Pixels:
    margin = round(view.margin * ink.shape[0])
    grey = 255 - 255 * np.pad(ink, margin) ** view.gamma
    width = round(grey.shape[1] / grey.shape[0] * _HEIGHT_PX * view.stretch)
    resized: Pixels = cv2.resize(grey.astype(np.uint8), (width, _HEIGHT_PX), interpolation=cv2.INTER_AREA)
    return np.dstack([resized] * 3)


@cache
def _engine() -> "RapidOCR":
    from rapidocr.main import RapidOCR

    return RapidOCR(
        params={
            # Named outright, so that the library never tries to download it.
            "Rec.model_path": str(files("rapidocr") / "models" / "PP-OCRv6_rec_small.onnx"),
            # By default every word is padded to 320 pixels, which takes four times as long for a number.
            "Rec.rec_img_shape": [3, _HEIGHT_PX, _HEIGHT_PX],
            "Global.return_word_box": True,
            "Global.log_level": "critical",
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        }
    )
