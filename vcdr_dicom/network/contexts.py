"""What the product offers in an association. docs/conformance.md lists the same, and a test compares the two."""

from collections.abc import Sequence

from pydicom import uid

from vcdr_dicom import __version__
from vcdr_dicom.network.options import ObjectKind

IMPLEMENTATION_CLASS_UID = uid.UID("2.25.332762182793838952645069905981426277232")
IMPLEMENTATION_VERSION = f"VCDR_{__version__}"[:16]
MAX_PDU_BYTES = 1 << 20

VERIFICATION = uid.UID("1.2.840.10008.1.1")
# A PACS forwards whole studies, and one refused object can stall its queue. So every standard storage class is
# accepted, and what the product cannot use is recorded as skipped.
STORAGE_ROOT = "1.2.840.10008.5.1.4.1.1."

RECEIVED_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEGLSNearLossless,
    uid.JPEG2000Lossless,
    uid.JPEG2000,
    uid.JPEG2000MCLossless,
    uid.JPEG2000MC,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.HTJ2K,
)

SENT_CLASSES = {
    ObjectKind.SEG: uid.SegmentationStorage,
    ObjectKind.SR: uid.ComprehensiveSRStorage,
    ObjectKind.PDF: uid.EncapsulatedPDFStorage,
    ObjectKind.SC: uid.SecondaryCaptureImageStorage,
}
SENT_SYNTAXES: tuple[uid.UID, ...] = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)


def is_received(sop_class: str) -> bool:
    return sop_class == VERIFICATION or sop_class.startswith(STORAGE_ROOT)


def choose_syntax(offered: Sequence[uid.UID]) -> uid.UID | None:
    """The sender's first choice, so that it need not transcode; but Implicit VR loses private tags' VRs."""
    known = [syntax for syntax in offered if syntax in RECEIVED_SYNTAXES]
    if uid.ExplicitVRLittleEndian in known and not known[0].is_compressed:
        return uid.ExplicitVRLittleEndian
    return known[0] if known else None
