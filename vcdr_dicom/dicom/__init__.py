"""Datasets in and out: read a photograph, read RNFL, write SEG, SR and the report. No SQL or network."""
