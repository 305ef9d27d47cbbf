"""The answers that deciding needs about retinas, as far as they are stored."""

from collections.abc import Callable, Mapping
from typing import Literal, cast

from vcdr_dicom.clinical.evidence import Photograph
from vcdr_dicom.store.database import Connection
from vcdr_dicom.store.identity.retinas import Comparison, Question, StoredMatch, matches_among
from vcdr_dicom.store.records.results import StoredResult

Compare = Callable[[Comparison, StoredResult, StoredResult], StoredMatch]


class Comparisons:
    """Without a `compare`, what is not stored counts as "cannot tell", and sets `is_incomplete`."""

    def __init__(self, conn: Connection, results: Mapping[int, StoredResult], compare: Compare | None) -> None:
        self._known = matches_among(conn, [result.image_id for result in results.values()]) if len(results) > 1 else {}
        self._results = results
        self._compare = compare
        self.is_incomplete = False

    def same_eye(self, first: Photograph, second: Photograph) -> bool | None:
        found = self._ask(Question.SAME_EYE, first, second)
        return found.settled or (found.answer == "same" if found.answer else None)

    def one_eye_twice(self, right: Photograph, left: Photograph) -> Literal["same", "mirrored"] | None:
        found = self._ask(Question.ONE_EYE_TWICE, right, left)
        return None if found.settled else cast(Literal["same", "mirrored"] | None, found.answer)

    def _ask(self, question: Question, first: Photograph, second: Photograph) -> StoredMatch:
        comparison = Comparison.of(question, first.image_id, second.image_id)
        known = self._known.get(comparison)
        lacked_a_signature = question is Question.SAME_EYE and known == StoredMatch(None)
        if self._compare and (known is None or lacked_a_signature):
            results = self._results[first.result_id], self._results[second.result_id]
            self._known[comparison] = self._compare(comparison, *results)
        self.is_incomplete |= comparison not in self._known
        return self._known.get(comparison, StoredMatch(None))
