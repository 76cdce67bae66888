"""Metadata files, a bounded write queue, and segments that index their metadata."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for table, counter in (
        ("store", "promised"),
        ("store", "pending_writes"),
        ("store", "pending_bytes"),
        ("store", "forgotten_write"),
        ("collections", "generation"),
    ):
        op.add_column(table, sa.Column(counter, sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("sources", sa.Column("sidecar", sa.LargeBinary()))
    op.add_column("sources", sa.Column("sidecar_stamp", sa.Text()))
    op.add_column("images", sa.Column("listed_metadata", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("writes", sa.Column("request", sa.LargeBinary()))
    op.drop_index("images_by_source", "images")
    op.create_index("images_by_source", "images", ["source", "id", "file_stamp"])
    op.create_index("images_by_extractor", "images", ["extractor_version"])
    op.create_index("writes_by_request", "writes", ["request"])
    op.create_table(
        "departed_files",
        sa.Column("source", KEY, sa.ForeignKey("sources.key"), primary_key=True),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("metadata", sa.Text(), nullable=False),
        sa.Column("listed_metadata", sa.Text(), nullable=False),
        sa.Column("left_at", sa.Double()),
    )
    op.create_index("departed_by_digest", "departed_files", ["source", "digest"])
    op.execute(
        "UPDATE store SET"
        " generation = generation + (SELECT coalesce(max(key), 0) FROM collections),"
        " forgotten_write = (SELECT coalesce(min(key) - 1, 0) FROM writes),"
        " pending_writes = (SELECT count(*) FROM writes WHERE state = 'pending'),"
        " pending_bytes = (SELECT coalesce(sum(coalesce(length(picture), length(polygon), 0)"
        "  + coalesce(length(details), 0)), 0) FROM writes WHERE state = 'pending')"
    )
    # Segments have new columns, so every image is fresh until the indexer has built them again.
    op.execute("DELETE FROM segments")
    op.execute("DELETE FROM quantisers")
    op.execute("DELETE FROM deletions")
    op.execute("UPDATE collections SET sealed_key = 0")
