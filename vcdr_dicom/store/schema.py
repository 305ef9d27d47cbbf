"""The whole schema: importing a module of tables adds them to the metadata."""

from importlib import import_module

from vcdr_dicom.store.columns import metadata

__all__ = ["metadata"]

TABLE_MODULES = (
    "tables",
    "rnfl_tables",
    "name_search",
    "query_indexes",
    "reviews",
    "user_tables",
)

for module in TABLE_MODULES:
    import_module(f"vcdr_dicom.store.{module}")
