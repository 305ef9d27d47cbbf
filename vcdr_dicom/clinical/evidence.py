"""What a visit is decided on."""

from dataclasses import dataclass, fields
from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Any, Literal, Self

from vcdr_dicom.analysis.findings import Camera, Eye, EyeSource, Findings, thresholds_reached
from vcdr_dicom.clinical.review import Review, Verdict, referral_ruling

EARLIEST_DAY = date(1990, 1, 1)
"""A camera whose clock has been reset states a day before this."""
_TIME_ZONES = timedelta(days=1)


class Dating(StrEnum):
    """Whether the day that a photograph states can be believed."""

    DATED = "dated"
    UNDATED = "undated"
    FUTURE = "future"

    @classmethod
    def of(cls, stated: datetime | None, received_at: datetime, birth_date: date | None) -> "Dating":
        if stated is None or stated.date() < max(EARLIEST_DAY, birth_date or EARLIEST_DAY):
            return cls.UNDATED
        return cls.FUTURE if stated.date() > received_at.date() + _TIME_ZONES else cls.DATED


@dataclass(frozen=True, kw_only=True)
class Numbers:
    """A measured photograph's values as they stand."""

    vcdr: float
    vcdr_uncertainty: float | None
    """None where a reviewer gave the ratio."""
    risk: float
    quality: float
    vcdr_threshold: float
    risk_threshold: float


@dataclass(frozen=True, kw_only=True)
class Photograph:
    """One photograph as its result now stands."""

    result_id: int = 0
    image_id: int = 0
    """The same through reviews, reanalyses and corrections of the header."""
    study_uid: str = ""
    acquired_at: datetime = datetime.min
    """As the camera's clock read, else the arrival."""
    dating: Dating = Dating.DATED
    eye: Eye | None
    """None where it is unknown or disputed."""
    disputed_eye: Eye | None = None
    """The header's, where the picture shows the other."""
    numbers: Numbers | None
    device: str = ""
    model_version: str = ""
    model_hash: str = ""
    is_montage: bool = False
    eye_inferred: bool = False
    unvalidated_cameras: tuple[Camera, ...] = ()
    reviews: tuple[Review, ...] = ()
    """Those in force, oldest first."""
    was_accepted: bool = False
    """A reviewer accepted it as giving no referral, and it has since been analysed again."""
    retina: int = 0
    """Photographs of one eye are compared, or replace one another, only where this is equal."""
    differs_from: int | None = None
    """The `image_id` of an earlier photograph of this patient and eye that shows another retina."""
    twin: Literal["same", "mirrored"] | None = None
    """How it shows the retina of the visit's photograph that is said to be of the other eye, if it does."""

    @classmethod
    def of(cls, findings: Findings, **facts: Any) -> Self:
        """An unreviewed one."""
        found = findings.measurement
        own: dict[str, Any] = {
            "eye": findings.eye,
            "disputed_eye": findings.stated_eye if findings.eye_source is EyeSource.DISPUTED else None,
            "numbers": found and Numbers(**{field.name: getattr(found, field.name) for field in fields(Numbers)}),
            "model_version": findings.provenance.model_version,
            "model_hash": findings.provenance.model_hash,
            "eye_inferred": findings.eye_source is EyeSource.INFERRED,
            "unvalidated_cameras": findings.unvalidated_cameras,
        }
        return cls(**own | facts)

    @property
    def day(self) -> date | None:
        return self.acquired_at.date() if self.dating is Dating.DATED else None

    @property
    def is_rejected(self) -> bool:
        return bool(self.reviews) and self.reviews[-1].verdict is Verdict.REJECTED

    @property
    def has_reviewers_vcdr(self) -> bool:
        return self.numbers is not None and self.numbers.vcdr_uncertainty is None

    @property
    def ruling(self) -> Review | None:
        return referral_ruling(self.reviews)

    @property
    def thresholds_reached(self) -> tuple[str, ...]:
        return thresholds_reached(self.numbers) if self.numbers else ()

    @property
    def refers(self) -> bool:
        """By itself, whatever the visit's other evidence."""
        return bool(self.ruling.refer if self.ruling else self.thresholds_reached)
