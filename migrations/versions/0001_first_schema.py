"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", ID, primary_key=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("instance_id", ID),
        sa.Column("result_id", ID),
        sa.Column("patient_key", ID),
        sa.Column("detail", sa.JSON(none_as_null=True), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_audit_action_at_id", "audit", ["action", "at", "id"])
    op.create_index("ix_audit_actor_at_id", "audit", ["actor", "at", "id"])
    op.create_index("ix_audit_at_id", "audit", ["at", "id"])
    op.create_index("ix_audit_instance_id", "audit", ["instance_id"])
    op.create_index("ix_audit_patient_key", "audit", ["patient_key"])
    op.create_table(
        "instances",
        sa.Column("id", ID, primary_key=True),
        sa.Column("sop_instance_uid", sa.Text(), nullable=False),
        sa.Column("sop_class_uid", sa.Text(), nullable=False),
        sa.Column("transfer_syntax_uid", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("path", sa.Text()),
        sa.Column("sender_ae", sa.Text(), nullable=False),
        sa.Column("sender_address", sa.Text(), nullable=False),
        sa.Column("default_issuer", sa.Text(), nullable=False, comment="The sender's issuer, else the site's"),
        sa.Column("received_at", sa.DateTime(), nullable=False),
        sa.Column("header", sa.JSON(none_as_null=True), comment="As a worker read it. It outlasts the file"),
        sa.Column("fingerprint", sa.LargeBinary(), comment="Of the content, whatever its encoding"),
        sa.Column("resend_of", ID),
        sa.ForeignKeyConstraint(["resend_of"], ["instances.id"], name="fk_instances_resend_of", ondelete="CASCADE"),
        sa.UniqueConstraint("path", name="uq_instances_path"),
        sa.UniqueConstraint("sop_instance_uid", "sha256", name="uq_instances_sop_instance_uid_sha256"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_instances_kept",
        "instances",
        ["received_at"],
        sqlite_where=sa.text("path IS NOT NULL"),
        postgresql_where=sa.text("path IS NOT NULL"),
    )
    op.create_index("ix_instances_resend_of", "instances", ["resend_of"])
    op.create_table(
        "login_attempts",
        sa.Column("id", ID, primary_key=True),
        sa.Column("name_hash", sa.Text(), nullable=False, comment="Hashed, since people type passwords there"),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
    )
    op.create_index("ix_login_attempts_address", "login_attempts", ["address"])
    op.create_index("ix_login_attempts_at", "login_attempts", ["at"])
    op.create_index("ix_login_attempts_name_hash", "login_attempts", ["name_hash"])
    op.create_table(
        "patients",
        sa.Column("id", ID, primary_key=True),
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("patient_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("birth_date", sa.Date()),
        sa.Column("sex", sa.Text()),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("merged_into", ID),
        sa.ForeignKeyConstraint(["merged_into"], ["patients.id"], name="fk_patients_merged_into", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_patients_merged_into", "patients", ["merged_into"])
    op.create_index("ix_patients_patient_id_issuer", "patients", ["patient_id", "issuer"])
    op.create_table(
        "users",
        sa.Column("id", ID, primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("disabled", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.UniqueConstraint("name", name="uq_users_name"),
    )
    op.create_table(
        "api_tokens",
        sa.Column("id", ID, primary_key=True),
        sa.Column("user_id", ID, nullable=False),
        sa.Column("secret_hash", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.Column("revoked_at", sa.DateTime()),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_api_tokens_user_id", ondelete="CASCADE"),
        sa.UniqueConstraint("secret_hash", name="uq_api_tokens_secret_hash"),
    )
    op.create_index("ix_api_tokens_user_id", "api_tokens", ["user_id"])
    op.create_table(
        "notices",
        sa.Column("id", ID, primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("patient_key", ID),
        sa.Column("instance_id", ID),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["instance_id"], ["instances.id"], name="fk_notices_instance_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["patient_key"], ["patients.id"], name="fk_notices_patient_key", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_notices_instance_id", "notices", ["instance_id"])
    op.create_index("ix_notices_patient_key", "notices", ["patient_key"])
    op.create_table(
        "patient_words",
        sa.Column("word", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("patient_key", ID, nullable=False),
        sa.ForeignKeyConstraint(
            ["patient_key"], ["patients.id"], name="fk_patient_words_patient_key", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_patient_words_patient_key", "patient_words", ["patient_key"])
    op.create_index("ix_patient_words_word_patient_key", "patient_words", ["word", "patient_key"])
    op.create_table(
        "results",
        sa.Column("id", ID, primary_key=True),
        sa.Column("instance_id", ID, nullable=False),
        sa.Column("patient_key", ID),
        sa.Column("sop_instance_uid", sa.Text(), nullable=False),
        sa.Column("study_uid", sa.Text()),
        sa.Column("accession", sa.Text()),
        sa.Column("device", sa.Text()),
        sa.Column("acquired_at", sa.DateTime(), nullable=False, comment="As the device's clock read, else the arrival"),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("eye", sa.Text()),
        sa.Column("vcdr", sa.Float()),
        sa.Column("risk", sa.Float()),
        sa.Column("refer", sa.Boolean()),
        sa.Column(
            "refer_by_asymmetry",
            sa.Boolean(),
            server_default=sa.text("(FALSE)"),
            nullable=False,
            comment="Follows the other eye",
        ),
        sa.Column("referred", sa.Boolean(), sa.Computed("refer OR refer_by_asymmetry", persisted=True)),
        sa.Column("quality", sa.Float()),
        sa.Column("model_version", sa.Text()),
        sa.Column("model_hash", sa.Text()),
        sa.Column("settings_hash", sa.Text()),
        sa.Column("superseded_by", ID),
        sa.Column("verdict", sa.Text()),
        sa.Column("review_id", ID),
        sa.Column("crop_path", sa.Text()),
        sa.Column("crop_view", sa.JSON(none_as_null=True)),
        sa.Column("findings", sa.JSON(none_as_null=True)),
        sa.ForeignKeyConstraint(["instance_id"], ["instances.id"], name="fk_results_instance_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["patient_key"], ["patients.id"], name="fk_results_patient_key", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_results_accession", "results", ["accession"])
    op.create_index("ix_results_by_date", "results", ["acquired_at", "id"])
    op.create_index(
        "ix_results_by_risk",
        "results",
        ["risk", "id", "acquired_at"],
        sqlite_where=sa.text("superseded_by IS NULL"),
        postgresql_where=sa.text("superseded_by IS NULL"),
    )
    op.create_index("ix_results_crop_path", "results", ["crop_path"])
    op.create_index("ix_results_device_by_date", "results", ["device", "acquired_at", "id"])
    op.create_index(
        "ix_results_device_by_risk",
        "results",
        ["device", "risk", "id", "acquired_at"],
        sqlite_where=sa.text("superseded_by IS NULL"),
        postgresql_where=sa.text("superseded_by IS NULL"),
    )
    op.create_index("ix_results_instance_id", "results", ["instance_id"])
    op.create_index("ix_results_model_version_by_date", "results", ["model_version", "acquired_at", "id"])
    op.create_index(
        "ix_results_model_version_by_risk",
        "results",
        ["model_version", "risk", "id", "acquired_at"],
        sqlite_where=sa.text("superseded_by IS NULL"),
        postgresql_where=sa.text("superseded_by IS NULL"),
    )
    op.create_index("ix_results_patient_key", "results", ["patient_key"])
    op.create_index("ix_results_referred_by_date", "results", ["referred", "acquired_at", "id"])
    op.create_index(
        "ix_results_referred_by_risk",
        "results",
        ["referred", "risk", "id", "acquired_at"],
        sqlite_where=sa.text("superseded_by IS NULL"),
        postgresql_where=sa.text("superseded_by IS NULL"),
    )
    op.create_index("ix_results_review_id", "results", ["review_id"])
    op.create_index("ix_results_sop_instance_uid", "results", ["sop_instance_uid"])
    op.create_index("ix_results_status_by_date", "results", ["status", "acquired_at", "id"])
    op.create_index(
        "ix_results_status_by_risk",
        "results",
        ["status", "risk", "id", "acquired_at"],
        sqlite_where=sa.text("superseded_by IS NULL"),
        postgresql_where=sa.text("superseded_by IS NULL"),
    )
    op.create_index("ix_results_study_uid", "results", ["study_uid"])
    op.create_index("ix_results_verdict_by_date", "results", ["verdict", "acquired_at", "id"])
    op.create_index(
        "ix_results_verdict_by_risk",
        "results",
        ["verdict", "risk", "id", "acquired_at"],
        sqlite_where=sa.text("superseded_by IS NULL"),
        postgresql_where=sa.text("superseded_by IS NULL"),
    )
    op.create_table(
        "rnfl_readings",
        sa.Column("id", ID, primary_key=True),
        sa.Column("patient_key", ID),
        sa.Column("instance_id", ID),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("eye", sa.Text()),
        sa.Column("exam_date", sa.Date()),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), comment="The table's name and row, or the reviewer"),
        sa.Column(
            "clock", sa.Text(), comment="How a table or a reviewer numbered the hours; they are stored as DICOM does"
        ),
        sa.Column("measures", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("review_reason", sa.Text()),
        sa.Column("replaces", ID),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["instance_id"], ["instances.id"], name="fk_rnfl_readings_instance_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["patient_key"], ["patients.id"], name="fk_rnfl_readings_patient_key", ondelete="CASCADE"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_rnfl_readings_instance_id", "rnfl_readings", ["instance_id"])
    op.create_index("ix_rnfl_readings_patient_key", "rnfl_readings", ["patient_key"])
    op.create_index("ix_rnfl_readings_state", "rnfl_readings", ["state"])
    op.create_table(
        "web_sessions",
        sa.Column("secret_hash", sa.Text(), nullable=False),
        sa.Column("user_id", ID, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_web_sessions_user_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("secret_hash", name="pk_web_sessions"),
    )
    op.create_index("ix_web_sessions_user_id", "web_sessions", ["user_id"])
    op.create_table(
        "objects",
        sa.Column("id", ID, primary_key=True),
        sa.Column("result_id", ID),
        sa.Column("patient_key", ID),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("study_uid", sa.Text(), nullable=False),
        sa.Column("series_uid", sa.Text(), nullable=False),
        sa.Column("sop_class_uid", sa.Text(), nullable=False),
        sa.Column("sop_instance_uid", sa.Text(), nullable=False),
        sa.Column("path", sa.Text()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["patient_key"], ["patients.id"], name="fk_objects_patient_key", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["result_id"], ["results.id"], name="fk_objects_result_id", ondelete="CASCADE"),
        sa.UniqueConstraint("path", name="uq_objects_path"),
        sa.UniqueConstraint("sop_instance_uid", name="uq_objects_sop_instance_uid"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_objects_kept",
        "objects",
        ["kind", "created_at"],
        sqlite_where=sa.text("path IS NOT NULL"),
        postgresql_where=sa.text("path IS NOT NULL"),
    )
    op.create_index("ix_objects_patient_key", "objects", ["patient_key"])
    op.create_index("ix_objects_result_id", "objects", ["result_id"])
    op.create_index("ix_objects_study_uid", "objects", ["study_uid"])
    op.create_table(
        "reviews",
        sa.Column("id", ID, primary_key=True),
        sa.Column("result_id", ID, nullable=False),
        sa.Column("reviewer", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("eye", sa.Text()),
        sa.Column("vcdr", sa.Float()),
        sa.Column("refer", sa.Boolean()),
        sa.Column("comment", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["result_id"], ["results.id"], name="fk_reviews_result_id", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_reviews_result_id", "reviews", ["result_id"])
    op.create_index("ix_reviews_reviewer", "reviews", ["reviewer"])
    op.create_table(
        "deliveries",
        sa.Column("id", ID, primary_key=True),
        sa.Column("object_id", ID, nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False, comment="pending, delivered, warning, refused or cancelled"),
        sa.Column("status_code", sa.Integer()),
        sa.Column("detail", sa.Text()),
        sa.Column("updated_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["object_id"], ["objects.id"], name="fk_deliveries_object_id", ondelete="CASCADE"),
        sa.UniqueConstraint("object_id", "destination", name="uq_deliveries_object_id_destination"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "jobs",
        sa.Column("id", ID, primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column(
            "lane", sa.Text(), nullable=False, comment="Who may take it: the workers, or one destination's sender"
        ),
        sa.Column("payload", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("instance_id", ID),
        sa.Column("delivery_id", ID),
        sa.Column("state", sa.Text(), nullable=False, comment="waiting, running or failed"),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("lease_owner", sa.Text()),
        sa.Column("lease_until", sa.DateTime()),
        sa.Column("last_error", sa.Text()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["delivery_id"], ["deliveries.id"], name="fk_jobs_delivery_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["instance_id"], ["instances.id"], name="fk_jobs_instance_id", ondelete="CASCADE"),
        sa.UniqueConstraint("kind", "subject", name="uq_jobs_kind_subject"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_delivery_id", "jobs", ["delivery_id"])
    op.create_index("ix_jobs_instance_id", "jobs", ["instance_id"])
    op.create_index("ix_jobs_next", "jobs", ["state", "lane", "priority", "due_at"])
    protect_audit_log()
    create_reporting_view()


def protect_audit_log() -> None:
    if op.get_bind().dialect.name == "sqlite":
        refuse = "BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"
        op.execute(f"CREATE TRIGGER audit_no_update BEFORE UPDATE ON audit {refuse}")
        op.execute(f"CREATE TRIGGER audit_no_delete BEFORE DELETE ON audit {refuse}")
        # INSERT OR REPLACE deletes a row without firing the trigger above.
        taken = "WHEN EXISTS (SELECT 1 FROM audit WHERE id = NEW.id)"
        op.execute(f"CREATE TRIGGER audit_no_replace BEFORE INSERT ON audit {taken} {refuse}")
    else:
        op.execute(
            "CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$"
        )
        op.execute(
            "CREATE TRIGGER audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit "
            "FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse()"
        )


def create_reporting_view() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    found = ("json_extract(r.findings, '$.{}')" if is_sqlite else "r.findings ->> '{}'").format
    op.execute(
        f"""
        CREATE VIEW current_results AS
        SELECT r.id AS result_id, p.patient_id, p.issuer, r.accession, r.study_uid, r.sop_instance_uid,
               r.acquired_at, r.created_at, r.device, r.eye, r.status, r.reason, r.vcdr, r.risk, r.refer, r.quality,
               r.model_version, r.verdict, v.reviewer, v.created_at AS reviewed_at,
               CASE WHEN v.id IS NULL THEN r.vcdr ELSE a.vcdr END AS automatic_vcdr,
               CASE WHEN v.id IS NULL THEN r.refer ELSE a.refer END AS automatic_refer,
               p.held AS identity_in_doubt, r.refer_by_asymmetry,
               CASE WHEN r.eye IS NOT NULL AND {found("eye_source")} = 'unknown' THEN 'reviewer'
                    ELSE {found("eye_source")} END AS eye_source,
               {found("unvalidated_cameras")} <> '[]' AS unvalidated_camera
        FROM results r
        LEFT JOIN patients p ON p.id = r.patient_key
        LEFT JOIN reviews v ON v.id = r.review_id
        LEFT JOIN results a ON a.id = v.result_id
        WHERE r.superseded_by IS NULL
        """
    )
