"""`vcdr evaluate`: the analysis of labelled photographs, held against their labels."""
