"""The settings that the analysis takes."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from vcdr_dicom.analysis.findings import Camera


class AnalysisOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model_dir: Path | None = None
    """A site's own models, in place of the shipped ones."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    views: Literal[1, 2, 4, 18] = 2
    """How many mirrored, turned and scaled views of the disc are averaged. 18 are Yap et al.'s."""
    risk_threshold: float | None = Field(default=None, gt=0, lt=2)
    """None takes the threshold that came with the models."""
    vcdr_threshold: float = Field(default=0.7, gt=0, le=1)
    asymmetry_threshold: float = Field(default=0.2, gt=0, le=1)
    validated_cameras: tuple[Camera, ...] = ()
    """Kinds of camera that the site has validated, whose results then carry no warning."""
