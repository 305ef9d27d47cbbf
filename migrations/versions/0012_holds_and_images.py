"""Find the held patients, and the results of one picture, without reading all the others."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_index("ix_results_image", "results", [sa.text("coalesce(image_id, instance_id)")])
    op.create_index(
        "ix_patients_held", "patients", ["id"], sqlite_where=sa.text("held = 1"), postgresql_where=sa.text("held")
    )
