"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "collections",
        sa.Column("key", KEY, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("image_count", sa.BigInteger(), nullable=False),
        sa.Column("outline_count", sa.BigInteger(), nullable=False),
        sa.Column("row_count", sa.BigInteger(), nullable=False),
        sa.Column("rows_ever_added", sa.BigInteger(), nullable=False),
        sa.Column("sealed_key", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "store",
        sa.Column("format_version", sa.Integer(), nullable=False),
        sa.Column("generation", sa.BigInteger(), nullable=False),
        sa.Column("last_image_key", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "writes",
        sa.Column("key", KEY, nullable=False),
        sa.Column("collection_name", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("message", sa.Text(), nullable=True),
        sa.Column("queued_at", sa.Double(), nullable=False),
        sa.Column("details", sa.Text(), nullable=True),
        sa.Column("read_as", sa.Text(), nullable=False),
        sa.Column("picture", sa.LargeBinary(), nullable=True),
        sa.Column("polygon", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("writes_by_state", "writes", ["state", "key"], unique=False)
    op.create_table(
        "deletions",
        sa.Column("image", KEY, autoincrement=False, nullable=False),
        sa.Column("collection", KEY, nullable=False),
        sa.Column("row_count", sa.Integer(), nullable=False),
        sa.Column("generation", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["collection"],
            ["collections.key"],
        ),
        sa.PrimaryKeyConstraint("image"),
    )
    op.create_index("deletions_by_generation", "deletions", ["collection", "generation"], unique=False)
    op.create_table(
        "quantisers",
        sa.Column("key", KEY, nullable=False),
        sa.Column("collection", KEY, nullable=False),
        sa.Column("rows_ever_added", sa.BigInteger(), nullable=False),
        sa.Column("centroids", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["collection"],
            ["collections.key"],
        ),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "sources",
        sa.Column("key", KEY, nullable=False),
        sa.Column("collection", KEY, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("read_as", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["collection"],
            ["collections.key"],
        ),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("collection", "name"),
    )
    op.create_table(
        "images",
        sa.Column("key", KEY, autoincrement=False, nullable=False),
        sa.Column("collection", KEY, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("source", KEY, nullable=True),
        sa.Column("file_stamp", sa.Text(), nullable=True),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("extractor_version", sa.Integer(), nullable=False),
        sa.Column("indexed_at", sa.Double(), nullable=False),
        sa.Column("width", sa.Double(), nullable=False),
        sa.Column("height", sa.Double(), nullable=False),
        sa.Column("outline_count", sa.Integer(), nullable=False),
        sa.Column("row_count", sa.Integer(), nullable=False),
        sa.Column("read_as", sa.Text(), nullable=False),
        sa.Column("metadata", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["collection"],
            ["collections.key"],
        ),
        sa.ForeignKeyConstraint(
            ["source"],
            ["sources.key"],
        ),
        sa.PrimaryKeyConstraint("key"),
        sa.UniqueConstraint("collection", "id"),
    )
    op.create_index("images_by_key", "images", ["collection", "key", "row_count"], unique=False)
    op.create_index("images_by_source", "images", ["source"], unique=False)
    op.create_table(
        "rejected_files",
        sa.Column("source", KEY, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("file_stamp", sa.Text(), nullable=True),
        sa.Column("extractor_version", sa.Integer(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["source"],
            ["sources.key"],
        ),
        sa.PrimaryKeyConstraint("source", "id"),
    )
    op.create_table(
        "segments",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("collection", KEY, nullable=False),
        sa.Column("quantiser", KEY, nullable=True),
        sa.Column("after_key", sa.BigInteger(), nullable=False),
        sa.Column("last_key", sa.BigInteger(), nullable=False),
        sa.Column("row_count", sa.BigInteger(), nullable=False),
        sa.Column("checksum", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["collection"],
            ["collections.key"],
        ),
        sa.ForeignKeyConstraint(
            ["quantiser"],
            ["quantisers.key"],
        ),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "contents",
        sa.Column("image", KEY, nullable=False),
        sa.Column("preview", sa.LargeBinary(), nullable=True),
        sa.Column("picture", sa.LargeBinary(), nullable=True),
        sa.Column("polygon", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["image"], ["images.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("image"),
    )
    op.create_table(
        "outlines",
        sa.Column("image", KEY, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("parent", sa.Integer(), nullable=True),
        sa.Column("hole", sa.Boolean(), nullable=False),
        sa.Column("label", sa.BigInteger(), nullable=True),
        sa.Column("filled", sa.Boolean(), nullable=False),
        sa.Column("page", sa.Integer(), nullable=False),
        sa.Column("centre_x", sa.Double(), nullable=False),
        sa.Column("centre_y", sa.Double(), nullable=False),
        sa.Column("area", sa.Double(), nullable=False),
        sa.Column("perimeter", sa.Double(), nullable=False),
        sa.Column("angle", sa.Integer(), nullable=False),
        sa.Column("signature", sa.LargeBinary(), nullable=False),
        sa.Column("eoac", sa.LargeBinary(), nullable=False),
        sa.Column("curve", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["image"], ["images.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("image", "number"),
    )
    op.create_table(
        "pages",
        sa.Column("image", KEY, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("eoac", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["image"], ["images.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("image", "number"),
    )
    op.execute("INSERT INTO store (format_version, generation, last_image_key) VALUES (1, 0, 0)")
