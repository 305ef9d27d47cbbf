"""A stored result in the flat form that the commands, the API and the exports share."""

import json
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from pathlib import Path
from typing import IO, Any, Self

from pydantic import BaseModel, Field

from vcdr_dicom.analysis.findings import NOTICE, Eye, Status
from vcdr_dicom.clinical.decision import Advice
from vcdr_dicom.clinical.review import Verdict
from vcdr_dicom.store.records.results import StoredResult
from vcdr_dicom.tabular.excel import write_workbook
from vcdr_dicom.tabular.tables import csv_lines


def referral_reasons(row: StoredResult, thresholds_reached: tuple[str, ...]) -> tuple[str, ...]:
    """The row decides on referral, since a reviewer may overrule the thresholds."""
    return (thresholds_reached or ("reviewer's decision",)) if row.refer else ()


class Measures(BaseModel):
    """What a result says of the eye. Nothing here names the patient."""

    status: Status
    reason: str | None = None
    eye: Eye | None = None
    eye_source: str | None = None
    stated_eye: Eye | None = None
    vcdr: float | None = None
    automatic_vcdr: float | None = Field(None, description="What the product measured, before any review.")
    vcdr_uncertainty: float | None = Field(None, description="The expected absolute error of an automatic `vcdr`.")
    hcdr: float | None = None
    area_cdr: float | None = None
    sector_cdr: list[float] | None = Field(None, description="Clock positions 1 to 12; 3 is nasal in both eyes.")
    quality: float | None = None
    risk: float | None = None
    risk_threshold: float | None = None
    vcdr_threshold: float | None = None
    refer: bool | None = Field(None, description="Whether this photograph refers by itself.")
    referral_reasons: list[str] | None = None
    refer_by_asymmetry: bool = Field(False, description="Its vCDR exceeds the other eye's by the threshold.")
    disc_x: float | None = None
    disc_y: float | None = None
    disc_height_px: float | None = None
    warnings: list[str] = []
    verdict: Verdict | None = Field(None, description="The review; null while there is none.")
    device: str | None = None
    model_version: str | None = None

    @classmethod
    def of(cls, row: StoredResult) -> Self:
        """The row's columns overrule the findings, as a reviewer may have."""
        findings = row.findings
        values: dict[str, Any] = (findings.summary() if findings else {}) | vars(row)
        if not row.is_automatic_ratio:
            values["vcdr_uncertainty"] = None
        if row.outlines is None:
            # These were measured on the outlines that the reviewer has overruled.
            values |= dict.fromkeys(("hcdr", "area_cdr"))
        if findings and findings.measurement:
            values["referral_reasons"] = referral_reasons(row, values["referral_reasons"])
        if row.held:
            cause = "differ in birth date" if row.birth_dates_differ else "may be different people's"
            doubt = f"Records with this patient ID {cause}, and are held for review."
            values["warnings"] = [*values.get("warnings", ()), doubt]
        # The device's clock has no known zone.
        return cls.model_validate(values | {"acquired_at": row.acquired_at.replace(tzinfo=None)})


class _Identity(BaseModel):
    id: int
    patient_id: str | None
    issuer: str | None
    patient_name: str | None
    birth_date: date | None
    accession: str | None
    study_uid: str | None
    sop_instance_uid: str
    acquired_at: datetime = Field(description="As the device's clock read; without one, the arrival in UTC.")


class Result(Measures, _Identity):
    """A line of `vcdr results --json`."""

    reviewer: str | None
    created_at: datetime
    superseded_by: int | None = Field(description="The result that replaced this one.")
    source_sha256: str
    model_hash: str | None
    settings_hash: str | None
    notice: str = NOTICE
    # New fields go last, since programs may count the columns before them.
    visit_id: int | None
    advice: Advice | None = Field(description="That of its visit, which alone speaks for the patient.")
    turned_deg: int | None = Field(None, description="How far clockwise it was turned upright to be measured.")

    @classmethod
    def shown(cls, row: StoredResult) -> Self:
        """For people, who read a time without a label as the site's."""
        return cls.of(row).model_copy(update={"acquired_at": row.taken_at})


def write_records(target: Path | IO[bytes], model: type[BaseModel], records: Iterable[BaseModel]) -> None:
    """As an Excel workbook."""
    write_workbook(target, list(model.model_fields), (record.model_dump().values() for record in records))


def as_csv_lines(model: type[BaseModel], records: Iterable[BaseModel]) -> Iterator[str]:
    rows = (record.model_dump(mode="json").values() for record in records)
    cells = ([json.dumps(value) if isinstance(value, dict) else value for value in row] for row in rows)
    return csv_lines(list(model.model_fields), cells)
