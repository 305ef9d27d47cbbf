"""Training samples for each task."""

from vcdr_dicom.training.samples.locator import LocatorSamples
from vcdr_dicom.training.samples.outliner import OutlinerSamples
from vcdr_dicom.training.samples.risk import RiskSamples
from vcdr_dicom.training.samples.segmenter import SegmenterSamples

SAMPLES = {
    "locator": LocatorSamples,
    "segmenter": SegmenterSamples,
    "outliner": OutlinerSamples,
    "risk": RiskSamples,
    "temporal": RiskSamples,
}
