"""Visits, with every decision and signature that they have had."""

from sqlalchemy import Boolean, Column, Date, Float, Index, Table, Text

from vcdr_dicom.store.schema.columns import Id, Json, Moment, metadata, now, owner

# From `day` to `in_doubt`, the columns repeat what lists need of the decision that stands.
visits = Table(
    "visits",
    metadata,
    Column("id", Id, primary_key=True),
    owner("patient_key", "patients", nullable=True),
    Column("study_uid", Text, index=True, doc="Only for photographs without a patient ID"),
    Column("decision_id", Id),
    Column("day", Date),
    Column("taken_at", Moment, nullable=False, doc="By the camera's clock; the arrival where undated"),
    Column("advice", Text, doc="Null once its photographs have all gone"),
    Column("reasons", Text),
    Column("cautions", Text),
    Column("urgency", Float, nullable=False, default=0),
    Column("signed_by", Text),
    Column("signed_at", Moment),
    Column("needs_review", Boolean, nullable=False, default=False),
    Column("needs_retake", Boolean, nullable=False, default=False),
    Column("in_doubt", Boolean, nullable=False, default=False),
    Column("reported_advice", Text, doc="What its newest report says"),
    Column("report_outdated", Boolean, nullable=False, default=False),
    sqlite_autoincrement=True,
)

IS_OPEN = visits.c.advice.is_not(None)
FLAGS = ("needs_review", "needs_retake", "in_doubt", "report_outdated")

for _lead in ((), ("advice",), ("signed_by",), *((flag,) for flag in FLAGS)):
    # The worklist counts each list under the filters in force, and may have to walk all of one to find nothing.
    _tested = ("signed_by", "advice") if set(_lead) & set(FLAGS) else ()
    for _order, _columns in (("by_date", ("taken_at", "id", *_tested)), ("by_urgency", ("urgency", "id", "taken_at"))):
        _name = "_".join(("ix_visits", *_lead, _order))
        Index(_name, *visits.c[(*_lead, *_columns)], sqlite_where=IS_OPEN, postgresql_where=IS_OPEN)

# The visit that each picture was last in. A withdrawn picture keeps its row.
visit_images = Table(
    "visit_images",
    metadata,
    Column("image_id", Id, primary_key=True, autoincrement=False),
    owner("visit_id", "visits"),
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", Id, primary_key=True),
    owner("visit_id", "visits"),
    Column("content", Json, nullable=False),
    Column("created_at", Moment, nullable=False, default=now),
    # Where the visit stood in the lists until then, so that it keeps that place for whoever is paging through one.
    Column("urgency_before", Float),
    Column("taken_at_before", Moment),
    sqlite_autoincrement=True,
)

signatures = Table(
    "signatures",
    metadata,
    Column("id", Id, primary_key=True),
    owner("visit_id", "visits"),
    Column("content", Json, nullable=False),
    Column("automatic_advice", Text, nullable=False, doc="What the product alone advised on the same evidence"),
    sqlite_autoincrement=True,
)

# Facts of the whole site that must outlast a restart.
site_state = Table("site_state", metadata, Column("name", Text, primary_key=True), Column("value", Json))
