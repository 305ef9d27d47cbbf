"""Rows as typed records, which are all that leaves the store."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Column, Connection, Executable, Table

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record")


def columns_of(record: "type[DataclassInstance]", table: Table) -> list[Column[Any]]:
    """The table's columns that the record has a field for."""
    return [table.c[field.name] for field in fields(record) if field.name in table.c]


def read_all(conn: Connection, record: Callable[..., Record], statement: Executable, **bound: object) -> list[Record]:
    return [record(**row) for row in conn.execute(statement, bound).mappings()]


def read_first(
    conn: Connection, record: Callable[..., Record], statement: Executable, **bound: object
) -> Record | None:
    row = conn.execute(statement, bound).mappings().first()
    return None if row is None else record(**row)


def batches(items: Sequence[Record]) -> Iterator[Sequence[Record]]:
    """Few enough for one statement, or for a transaction that must not keep the listener waiting."""
    return (items[start : start + 500] for start in range(0, len(items), 500))
