"""Which eye a photograph shows: the header's word, held against the picture."""

from vcdr_dicom.analysis.findings import Eye, EyeSource

CLEAR_LOGIT = 4.0


def pictured_eye(field_logit: float, disc_logit: float) -> Eye | None:
    """Clear only where the whole field and the disc's own vessels point the same way."""
    if field_logit * disc_logit <= 0 or abs(field_logit + disc_logit) < CLEAR_LOGIT:
        return None
    return "R" if field_logit > 0 else "L"


def reconcile(stated: Eye | None, pictured: Eye | None) -> tuple[Eye | None, EyeSource]:
    if stated is None:
        return pictured, EyeSource.INFERRED if pictured else EyeSource.UNKNOWN
    return (stated, EyeSource.HEADER) if pictured in (stated, None) else (None, EyeSource.DISPUTED)
