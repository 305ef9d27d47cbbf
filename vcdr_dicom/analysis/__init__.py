"""Pixels in, findings out. No DICOM, SQL or network."""
