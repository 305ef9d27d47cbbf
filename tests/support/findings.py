"""Findings made by hand, with outlines that lie on the disc of the CC0 photograph at its own size."""

from dataclasses import replace

import numpy as np

from vcdr_dicom.analysis.findings import Defect, EyeSource, Findings, Measurement, Provenance

DISC_X, DISC_Y = 215.0, 650.0


def ellipse(x, y, half_width, half_height):
    angles = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    return tuple((float(x + half_width * np.cos(a)), float(y + half_height * np.sin(a))) for a in angles)


def measurement(vcdr=0.4, **changes):
    made = Measurement(
        vcdr=vcdr,
        hcdr=vcdr,
        area_cdr=vcdr**2,
        sector_cdr=tuple(round(vcdr - 0.08 * float(np.sin(hour * np.pi / 6)), 3) for hour in range(1, 13)),
        vcdr_uncertainty=0.03,
        quality=90.0,
        risk=vcdr,
        risk_threshold=0.65,
        vcdr_threshold=0.7,
        disc_x=DISC_X,
        disc_y=DISC_Y,
        disc_height_px=212.0,
        disc_area_px2=np.pi * 95 * 106,
        cup_area_px2=np.pi * 95 * 106 * vcdr**2,
        disc_outline=ellipse(DISC_X, DISC_Y, 95, 106),
        cup_outline=ellipse(DISC_X + 25 * (1 - vcdr), DISC_Y, 95 * vcdr, 106 * vcdr),
    )
    return replace(made, **changes)


def findings(eye="L", **changes):
    return Findings(
        measurement=measurement(**changes) if eye else measurement(sector_cdr=None, **changes),
        defect=None,
        eye=eye,
        eye_source=EyeSource.HEADER if eye else EyeSource.UNKNOWN,
        stated_eye=eye,
        unvalidated_cameras=(),
        provenance=Provenance(model_version="test-1", model_hash="a" * 64, settings_hash="b" * 64),
    )


def ungradable(defect=Defect.NO_DISC, eye="L"):
    return replace(findings(eye), measurement=None, defect=defect)
