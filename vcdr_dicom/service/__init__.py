"""The steps that join analysis, DICOM, network and store, and what runs them."""
