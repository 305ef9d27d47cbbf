"""Clinicians' comments wherever they are kept, so that an erasure can rewrite them."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select, update

from vcdr_dicom.store.records.objects import REJECTION_NOTE, StoredObject, objects_where
from vcdr_dicom.store.records.results import IMAGE_ID
from vcdr_dicom.store.records.visits import Whose, visits_are
from vcdr_dicom.store.records.words import search_words
from vcdr_dicom.store.retention import Expired
from vcdr_dicom.store.schema.core import instances, objects, patient_words, results, reviews
from vcdr_dicom.store.schema.visits import decisions, signatures, visits

Rewrite = Callable[[str], str]


@dataclass(frozen=True, kw_only=True)
class Comment:
    """A signature's has a visit, and a review's a picture."""

    id: int
    text: str
    whose: Whose
    made_at: datetime
    visit_id: int | None = None
    image_id: int | None = None


def all_comments(conn: Connection) -> Iterator[Comment]:
    said = reviews.c.id, reviews.c.comment, reviews.c.created_at, IMAGE_ID, *results.c["patient_key", "study_uid"]
    for key, text, at, image_id, *whose in conn.execute(
        select(*said).join_from(reviews, results).where(reviews.c.comment != "")
    ):
        yield Comment(id=key, text=text, whose=Whose.of(*whose), made_at=at, image_id=image_id)
    comment, signed_at = (signatures.c.content[name].as_string() for name in ("comment", "signed_at"))
    signed = select(signatures.c.id, comment, signed_at, *visits.c["id", "patient_key", "study_uid"])
    for key, text, at, visit_id, *whose in conn.execute(signed.join_from(signatures, visits).where(comment != "")):
        yield Comment(id=key, text=text, whose=Whose(*whose), made_at=datetime.fromisoformat(at), visit_id=visit_id)


def rewrite_comment(conn: Connection, comment: Comment, text: str) -> None:
    if comment.image_id:
        conn.execute(update(reviews).filter_by(id=comment.id).values(comment=text))
    else:
        content = conn.execute(select(signatures.c.content).filter_by(id=comment.id)).scalar_one()
        conn.execute(update(signatures).filter_by(id=comment.id).values(content=content | {"comment": text}))


def rewrite_decisions(conn: Connection, whose: Whose, rewrite: Rewrite) -> None:
    """Each holds copies of the comments, those on earlier visits' photographs among them."""
    theirs = decisions.c.visit_id.in_(select(visits.c.id).where(visits_are(whose)))
    for key, content in conn.execute(select(*decisions.c["id", "content"]).where(theirs)).all():
        if (new := _rewritten(content, rewrite)) != content:
            conn.execute(update(decisions).filter_by(id=key).values(content=new))


def _rewritten(value: Any, rewrite: Rewrite) -> Any:
    if isinstance(value, dict):
        return {key: rewrite(each) if key == "comment" else _rewritten(each, rewrite) for key, each in value.items()}
    return [_rewritten(each, rewrite) for each in value] if isinstance(value, list) else value


def results_of_picture(conn: Connection, image_id: int) -> list[int]:
    return list(conn.scalars(select(results.c.id).where(IMAGE_ID.in_([image_id]))))


def visits_with_numbers(conn: Connection, whose: Whose) -> list[int]:
    """Closed ones too."""
    return list(conn.scalars(select(visits.c.id).where(visits_are(whose))))


def made_since(conn: Connection, study_uids: Collection[str], since: datetime) -> list[StoredObject]:
    made = objects.c.study_uid.in_(study_uids), objects.c.created_at >= since, objects.c.kind != REJECTION_NOTE
    return objects_where(conn, *made)


def release_returned_copies(conn: Connection, items: Collection[StoredObject]) -> list[str]:
    """A PACS may have forwarded our objects back to us. Returns the names of those files."""
    uids = [item.sop_instance_uid for item in items]
    copies = Expired(instances, instances.c.sop_instance_uid.in_(uids) & instances.c.skipped_at.is_not(None))
    return copies.release(conn, conn.scalars(select(instances.c.id).where(copies.condition)).all())


def is_another_patients_word(conn: Connection, word: str, patient_keys: Collection[int]) -> bool:
    others = patient_words.c.word.in_(search_words(word)), patient_words.c.patient_key.not_in(patient_keys)
    return bool(conn.scalar(select(select(patient_words).where(*others).exists())))
