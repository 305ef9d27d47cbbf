"""The two ways in which an object ends without findings. A retry changes neither, and neither names a patient."""

from vcdr_dicom.errors import VcdrError


class Unreadable(VcdrError):
    """The object is broken or past a limit: its outcome is `error`."""


class Skipped(VcdrError):
    """The object is sound, but is not a colour photograph of one fundus: its outcome is `skipped`."""
