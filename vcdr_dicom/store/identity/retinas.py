"""Vessel signatures, and what comparing them has shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from vcdr_dicom.store.database import upsert
from vcdr_dicom.store.rows import batches
from vcdr_dicom.store.schema.identity import retina_matches, retinas


class Question(StrEnum):
    SAME_EYE = "same eye"
    """Answered with "same" or "other"."""
    ONE_EYE_TWICE = "one eye twice"
    """Answered with "same" or "mirrored"."""


class Comparison(NamedTuple):
    question: Question
    first_image: int
    second_image: int

    @classmethod
    def of(cls, question: Question, *image_ids: int) -> "Comparison":
        return cls(question, *sorted(image_ids))


@dataclass(frozen=True)
class StoredMatch:
    answer: str | None
    score: float | None = None
    """Of `SAME_EYE`, unless a signature was lacking."""
    settled: bool = False
    """A person has said that all is well, whatever the answer."""


def keep_signature(conn: Connection, instance_id: int, signature: bytes) -> None:
    new = upsert(conn, retinas).values(instance_id=instance_id, signature=signature)
    conn.execute(new.on_conflict_do_update(index_elements=["instance_id"], set_={"signature": signature}))


def signatures_of(conn: Connection, instance_ids: Sequence[int]) -> dict[int, bytes | None]:
    return {row[0]: row[1] for row in conn.execute(select(retinas).where(retinas.c.instance_id.in_(instance_ids)))}


def matches_among(conn: Connection, image_ids: Sequence[int]) -> dict[Comparison, StoredMatch]:
    queries = (select(retina_matches).where(retina_matches.c.first_image.in_(some)) for some in batches(image_ids))
    return {
        Comparison(Question(row.question), row.first_image, row.second_image): StoredMatch(
            row.answer, row.score, row.settled
        )
        for query in queries
        for row in conn.execute(query)
    }


def keep_matches(conn: Connection, matches: Mapping[Comparison, StoredMatch]) -> None:
    if rows := [comparison._asdict() | vars(match) for comparison, match in matches.items()]:
        new = upsert(conn, retina_matches)
        found = {name: new.excluded[name] for name in ("answer", "score")}
        unanswered = retina_matches.c.answer.is_(None)
        conn.execute(new.on_conflict_do_update(index_elements=Comparison._fields, set_=found, where=unanswered), rows)


def set_settled(conn: Connection, comparison: Comparison, *, settled: bool) -> None:
    conn.execute(update(retina_matches).filter_by(**comparison._asdict()).values(settled=settled))
