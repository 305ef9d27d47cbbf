"""Taking one person's name, ID and birth date out of what clinicians typed about another."""

import calendar
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import groupby

from vcdr_dicom.clinical.identity.names import words_of

BLANK = "[erased]"
_WORD = re.compile(r"[^\s^=,.\-()\[\]/:;!?&+\"\u201c\u201d\u2013\u2014]+")
_POSSESSIVE = re.compile("['\u2019]s$", re.IGNORECASE)
_BEFORE_NO_PATIENT = re.compile(r"\b(?:dr|prof|doctor|professor)\.?\s*$", re.IGNORECASE)
_SENTENCE_START = re.compile(r"(?:^|(?<!\bMr)(?<!\bMrs)(?<!\bMs)[.!?:])\W*$")
_BEFORE_AN_ID = r"\b(?:id|mrn|patient|pt|number)\W{0,3}|#"
_SHORTEST_PLAIN_ID = 5
"""A shorter one may be a pressure or a year, so it counts only where it is called an ID."""

Span = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class Mentions:
    names: Collection[str]
    """As DICOM spells them."""
    ids: Collection[str]
    birth_dates: Collection[date]
    own_surnames: Collection[str]
    """Those, as `words_of` gives them, that no other patient has."""

    def blanked(self, text: str, subject: str = "") -> str:
        """`subject` is the name of the patient whom the text is about. What may mean them stays."""
        spans = [*self._ids(text), *self._names(text, set(words_of(subject)))]
        if not spans:
            return text
        spans += [found.span() for day in self.birth_dates for found in re.finditer(_as_typed(day), text)]
        hidden = {position for start, end in spans for position in range(start, end)}
        runs = groupby(enumerate(text), lambda each: each[0] in hidden)
        return "".join(BLANK if is_hidden else "".join(char for _, char in run) for is_hidden, run in runs)

    def _ids(self, text: str) -> Iterator[Span]:
        return (found.span(1) for pattern in self._id_patterns for found in pattern.finditer(text))

    @cached_property
    def _id_patterns(self) -> list[re.Pattern[str]]:
        patterns = []
        for plain in filter(None, (re.sub(r"[\W_]", "", each) for each in self.ids)):
            if len(short := plain.lstrip("0")) >= _SHORTEST_PLAIN_ID:
                plain = short
            before = r"(?<![^\W_])(?<!\d\.)" if len(plain) >= _SHORTEST_PLAIN_ID else _BEFORE_AN_ID
            typed = "[-_./ ]?".join(plain)
            patterns.append(re.compile(rf"(?:{before})(0*{typed})(?![^\W_]|\.\d)", re.IGNORECASE))
        return patterns

    def _names(self, text: str, subject: set[str]) -> Iterator[Span]:
        words = [(_folded(found[0]), found) for found in _WORD.finditer(text)]
        for name in self.names:
            own = set(words_of(name))
            if own <= subject:
                continue
            # Scripts without spaces give the name as part of a longer word.
            for parts in (re.findall(r"[^\s^]+", group) for group in name.split("=") if group.lower() == group.upper()):
                if len(parts) > 1 and "".join(parts).isalpha():
                    yield from (found.span() for found in re.finditer(r"\s*".join(parts), text))
            for run in _runs(words, own):
                said = {word for word, _ in run}
                has_initial = len(said) > 1 and all(found[0][0].isupper() for _, found in run)
                is_a_name = len(said & own) > 1 or has_initial or len(own) == 1 or self._is_their_surname(*run[0])
                if is_a_name and not said <= _with_initials(subject):
                    last = run[-1][1]
                    yield run[0][1].start(), last.start() + len(_POSSESSIVE.sub("", last[0]))

    def _is_their_surname(self, word: str, found: re.Match[str]) -> bool:
        """Alone it may be a colleague's, or a plain word such as White or May."""
        before = found.string[: found.start()]
        is_proper = found[0][0].isupper() and not found.string.isupper() and found[0] not in calendar.month_name
        is_plain = _SENTENCE_START.search(before) and not _POSSESSIVE.search(found[0])
        return word in self.own_surnames and is_proper and not (is_plain or _BEFORE_NO_PATIENT.search(before))


def _runs(words: list[tuple[str, re.Match[str]]], name: set[str]) -> Iterator[list[tuple[str, re.Match[str]]]]:
    """Words in a row that are all of the name or its initials, and not only initials."""
    initials = _with_initials(name) - name
    for fits, grouped in groupby(words, lambda each: each[0] in name or (each[0] in initials and each[1][0].isupper())):
        run = list(grouped)
        if fits and any(word in name and len(word) > 1 for word, _ in run):
            yield run


def _with_initials(words: set[str]) -> set[str]:
    return words | {word[0] for word in words}


def _folded(word: str) -> str:
    return "".join(words_of(_POSSESSIVE.sub("", word)))


def _as_typed(born: date) -> str:
    year, day = f"(?:{born.year // 100})?{born:%y}", f"0?{born.day}(?:st|nd|rd|th)?"
    month = f"(?:0?{born.month}|(?i:{calendar.month_abbr[born.month]}[a-z]*))"
    orders = (year, month, day), (day, month, year), (month, day, year)
    return rf"\b(?:{'|'.join('[-./, ]*'.join(order) for order in orders)})\b"
