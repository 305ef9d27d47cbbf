"""The words by which a table shows what was scanned. RNFL here is the layer around the disc, and no other."""

import re
from functools import lru_cache

from vcdr_dicom.tabular.tables import column_key

# Matched against lower-case words with single spaces. The more particular come first.
_OTHER_SCANS = {
    "a ganglion cell scan": r"gangli|\bm?gc(?:[acl]|l? ?ipl|lt|l?\d)?\b|\bm?gc(?:l|c|ipl|av|min)|\bipl\b",
    "a macular scan": (
        r"ma[ck]ul|\bmac\b|\bmrnfl|fove|etdrs|subfield|posterior pole|\bppole|retina(?:l)? (?:thick|map)|\bilm ?rpe"
        r"|(?:cube|total) ?vol|\b(?:cst|csft|cmt|crt|inl|opl|onl|rpe)\b|512 ?[x ] ?128"
        r"|\b(?:inner|outer) ?(?:sup|inf|nas|temp|retina)|(?:superior|inferior|nasal|temporal) ?(?:inner|outer)"
    ),
    "a rim width analysis": r"mrw|rim width|\bbmo",
    "an angiogram": r"angio|\bocta\b|vessel|perfusion|flux",
    "a scan of the choroid": r"choroid",
    "a scan of the cornea": r"cornea|pachy|epithel|anterior seg",
}
_PATTERNS = {scan: re.compile(pattern) for scan, pattern in _OTHER_SCANS.items()}
_RNFL = re.compile(r"rnfl|nerve fib|\bnfl\b")
_AROUND_THE_DISC = re.compile(
    r"\bdis[ck](?:s|area|cube|scan)?\b|\bonh\b|papill|optic nerve|circle|circular|\b(?:c?p)rnfl"
)
_MACULAR_RNFL = re.compile(
    r"\bmrnfl|(?:mac\w*|gca|etdrs|posterior pole)(?: (?:cube|scan|map|grid|volume|thickness|\d+ ?x? ?\d+))* rnfl"
    r"|rnfl (?:thickness )?(?:mac\w*|etdrs|min(?:imum)?\b)|\bmin(?:imum)? rnfl"
)
_SCAN_NAME = re.compile(
    r"(?:macul\w+|gangli\w+ cells?)(?: ou)?(?: (?:cube|scan|map|thick|analys|volume|grid)|$)"
    r"|\bgc(?:[acl]|l? ?ipl)\b|etdrs|posterior pole"
)
_SCAN_HEADING = re.compile(
    r"(?:oct|scan|exam|test|report|analysis|image|series|study|retinal|segmentation)?"
    r"(?:scan|analysis|pattern|protocol|layers?|slab|type|mode|description|procedure|report|test|exam|measure(?:ment)?"
    r"|parameter|region|segmentation)(?:name|type|used)?|scanname"
)
# AVERAGETHICKNESS and QUADRANT_S do not name the layer, but the manual has promised that they mean the RNFL.
_RNFL_EXPORT = re.compile(r"average ?thickness|quad")
_MINIMUM = re.compile(r"min(?:imum)?(?: thickness)?(?: um)?")


@lru_cache(maxsize=4096)
def other_scan(text: str) -> str | None:
    """Such as "a macular scan", if the text has a word of one."""
    return next((scan for scan, pattern in _PATTERNS.items() if pattern.search(_words(text))), None)


def other_scan_of_heading(heading: str) -> str | None:
    # Of the analyses that give an average, only that of the ganglion cells gives a minimum too.
    return "a ganglion cell scan" if _MINIMUM.fullmatch(_words(heading)) else other_scan(heading)


@lru_cache(maxsize=4096)
def names_other_scan(text: str) -> bool:
    """For free text, in which "macular degeneration" says nothing of the scan."""
    return bool(_SCAN_NAME.search(_words(text)))


@lru_cache(maxsize=4096)
def names_rnfl(text: str) -> bool:
    words = _words(text)
    return bool(_RNFL.search(words) and not is_macular_rnfl(text)) or bool(_AROUND_THE_DISC.search(words))


def is_macular_rnfl(text: str) -> bool:
    """Ganglion cell analyses give the RNFL at the macula too, where it is a third as thick."""
    return bool(_MACULAR_RNFL.search(_words(text)))


def is_of_rnfl_export(heading: str) -> bool:
    return bool(_RNFL_EXPORT.search(_words(heading)))


def is_scan_heading(heading: str) -> bool:
    return bool(_SCAN_HEADING.fullmatch(_words(heading).replace(" ", "")))


def _words(text: str) -> str:
    return column_key(text).replace("_", " ")
