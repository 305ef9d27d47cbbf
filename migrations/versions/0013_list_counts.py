"""Count a worklist's visits of one signer or one advice from its index alone."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    is_open = sa.text("advice IS NOT NULL")
    for flag in ("needs_review", "needs_retake", "in_doubt", "report_outdated"):
        name, columns = f"ix_visits_{flag}_by_date", [flag, "taken_at", "id", "signed_by", "advice"]
        op.drop_index(name, "visits")
        op.create_index(name, "visits", columns, sqlite_where=is_open, postgresql_where=is_open)
