"""A collection keeps the size of its segments."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column(
        "collections", sa.Column("segment_rows", sa.BigInteger(), nullable=False, server_default="0")
    )
