"""Finding patients by the beginnings of the words in their names and IDs, in any order, case or accents."""

import re
import sys
import unicodedata
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    FromClause,
    Index,
    Row,
    Table,
    Text,
    case,
    delete,
    func,
    insert,
    select,
)

from vcdr_dicom.store.columns import metadata, owner
from vcdr_dicom.store.tables import patients

# Past these a name is not a name, and PostgreSQL could not index the word.
_WORD_CHARACTERS = 64
_WORDS = 32

patient_words = Table(
    "patient_words",
    metadata,
    # Only in code point order do all words with one beginning lie together.
    Column("word", Text().with_variant(Text(collation="C"), "postgresql"), nullable=False),
    owner("patient_key", "patients"),
    Index(None, "word", "patient_key"),
)


def words_of(text: str) -> list[str]:
    plain = "".join(char for char in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(char))
    words = re.findall(r"[^\s^=,.\-]+", re.sub("['\u2019]", "", plain))
    return list(dict.fromkeys(word[:_WORD_CHARACTERS] for word in words))[:_WORDS]


def index_patient(conn: Connection, patient_key: int, patient_id: str, name: str) -> None:
    """Call whenever a patient is added or renamed."""
    conn.execute(delete(patient_words).where(patient_words.c.patient_key == patient_key))
    if words := words_of(f"{patient_id} {name}"):
        conn.execute(insert(patient_words), [{"word": word, "patient_key": patient_key} for word in words])


def find_patients(conn: Connection, text: str, limit: int) -> Sequence[Row[Any]]:
    """Up to `limit` patients, those with exactly this ID first."""
    keys = list(conn.scalars(select(patients.c.id).where(patients.c.patient_id == text).limit(limit)))
    # The longest word is likely the rarest.
    if words := sorted(words_of(text), key=len, reverse=True):
        query = select(patient_words.c.patient_key).where(_begins(patient_words, words[0]))
        for word in words[1:]:
            other = patient_words.alias()
            # Counted for each candidate: given EXISTS, PostgreSQL may first gather all who have a common name.
            its_words = select(func.count(case((_begins(other, word), 1))))
            query = query.where(
                its_words.where(other.c.patient_key == patient_words.c.patient_key).scalar_subquery() > 0
            )
        # One patient may have several words with the same beginning.
        keys += conn.scalars(query.order_by(patient_words.c.word).limit(4 * limit))
    chosen = patients.c.id.in_(list(dict.fromkeys(keys))[:limit])
    found = conn.execute(select(patients).where(chosen, patients.c.merged_into.is_(None)))
    return sorted(found, key=lambda row: (row.patient_id != text, row.name.casefold()))


def _begins(words: FromClause, start: str) -> ColumnElement[bool]:
    return (words.c.word >= start) & (words.c.word <= start + chr(sys.maxunicode))
