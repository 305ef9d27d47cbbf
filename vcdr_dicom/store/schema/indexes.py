"""The indexes that keep a page of results or events as quick among millions as among thousands."""

from sqlalchemy import Index, func, true

from vcdr_dicom.store.schema.core import audit, patients, results

STANDS = results.c.superseded_by.is_(None)
IMAGE_ID = func.coalesce(results.c.image_id, results.c.instance_id)

# Each of these columns has few values, so only an index that also holds the order spares sorting a share of the table.
for _lead in ((), ("device",), ("model_version",), ("status",), ("referred",), ("verdict",)):
    Index("_".join(("ix_results", *_lead, "by_date")), *results.c[(*_lead, "acquired_at", "id")])
    _by_risk = results.c[(*_lead, "risk", "id", "acquired_at")]
    Index("_".join(("ix_results", *_lead, "by_risk")), *_by_risk, sqlite_where=STANDS, postgresql_where=STANDS)

STANDING_PHOTOGRAPH = STANDS & results.c.model_version.is_not(None)

# It holds all that the overview reads, and a row of the table is mostly findings.
Index(
    "ix_results_overview",
    *results.c["acquired_at", "device", "status", "referred", "superseded_by", "model_version"],
    sqlite_where=STANDING_PHOTOGRAPH,
    postgresql_where=STANDING_PHOTOGRAPH,
)

REPLACED = results.c.superseded_by.is_not(None)

Index("ix_results_replaced", results.c.superseded_by, sqlite_where=REPLACED, postgresql_where=REPLACED)
Index("ix_results_accession_any_case", func.lower(results.c.accession))
Index("ix_results_image", IMAGE_ID)
Index(None, results.c.review_id)
Index("ix_patients_held", patients.c.id, sqlite_where=patients.c.held == true(), postgresql_where=patients.c.held)

for _lead in ((), ("actor",), ("action",)):
    Index(None, *audit.c[(*_lead, "at", "id")])

Index(None, audit.c.instance_id)
Index(None, audit.c.patient_key)
