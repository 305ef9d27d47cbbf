"""Recipe files: which networks to train, on what, and in which order."""

import tomllib
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from vcdr_dicom.errors import VcdrError

BUILT_IN = Path(__file__).parent / "recipes"


class Stage(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(pattern=r"^[\w-]+$")
    task: Literal["locator", "segmenter", "outliner", "risk", "temporal"]
    encoder: str
    """A timm model name."""
    pretrained: bool = True
    drop_path: float = Field(default=0, ge=0, lt=1)
    """The chance that training skips the deepest block of the encoder; shallower ones are skipped less often."""
    decoder: Literal["light", "unet"] = "light"
    start_from: str | None = None
    """An earlier stage, whose weights are taken wherever they fit."""
    teachers: tuple[str, str] | None = None
    """An earlier locator and segmenter, which label the photographs that have no outlines."""
    size: PositiveInt
    span_discs: PositiveFloat = 1.6
    """The view's width in disc diameters. The locator has no use for it."""
    nasal_discs: PositiveFloat | None = None
    """How far a temporal network's view reaches from the disc's centre to the nasal side."""
    normaliser: Literal["standardise", "flatten_lighting"] = "standardise"
    search_sizes: tuple[PositiveInt, ...] = (224, 480, 96)
    """The sizes at which a locator is shown the whole photograph, in turn."""
    steps: PositiveInt | None = None
    epochs: PositiveFloat | None = None
    batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 1e-3
    weight_decay: float = 0.02
    bfloat16: bool = False
    """Run the encoder in bfloat16 on a processor that has instructions for it."""
    glaucoma_share: float | None = Field(default=None, gt=0, lt=1)
    """Draw this share of glaucoma from every set, so that the camera tells nothing about the disease."""
    glaucoma_in_target: bool = True
    set_weights: dict[str, PositiveFloat] = {}
    """How often each photograph of a set is drawn; 1 where the set is not named."""
    seed: int = 0

    @model_validator(mode="after")
    def _is_trainable(self) -> Self:
        if (self.steps is None) == (self.epochs is None):
            raise ValueError("give either steps or epochs")
        if any(size % 32 for size in (self.size, *self.search_sizes)):
            raise ValueError("sizes must be multiples of 32")
        if (self.task == "temporal") != (self.nasal_discs is not None):
            raise ValueError("a temporal stage needs nasal_discs, and no other stage takes it")
        if self.nasal_discs and not 0.5 < self.nasal_discs < self.span_discs / 2:
            raise ValueError("nasal_discs must lie between 0.5 and half of span_discs")
        return self


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    stage: list[Stage] = Field(min_length=1)
    specificity: float = Field(default=0.9, gt=0, lt=1)
    """The referral threshold is set where this share of the `val` eyes without glaucoma lies below it."""

    @model_validator(mode="after")
    def _refers_backwards(self) -> Self:
        earlier: set[str] = set()
        for stage in self.stage:
            for name in (stage.start_from, *(stage.teachers or ())):
                if name is not None and name not in earlier:
                    raise ValueError(f"stage {stage.name} needs {name}, which is not an earlier stage")
            if stage.name in earlier:
                raise ValueError(f"two stages are named {stage.name}")
            earlier.add(stage.name)
        return self


def read_recipe(name_or_path: str) -> Recipe:
    built_in = {path.stem: path for path in BUILT_IN.glob("*.toml")}
    path = built_in.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise VcdrError(f"{name_or_path} is neither a file nor a built-in recipe ({', '.join(sorted(built_in))})")
    try:
        return Recipe.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise VcdrError(f"{path} is not UTF-8 TOML: {error}") from error
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise VcdrError(f"{path}: {faults}") from error
