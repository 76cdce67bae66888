"""A checksum in every row, and what a folder's sync needs to tell which file is which."""

import json
import random
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

from shapeseek.store.tables.checksums import checksum_of
from shapeseek.store.tables.schema import TAG_BITS, Key, Text

revision = "4"
down_revision = "3"

TABLES = (
    *("store", "collections", "sources", "images", "outlines", "pages", "contents", "rejected_files"),
    *("departed_files", "quantisers", "segments", "deletions", "writes"),
)


def upgrade() -> None:
    """Add the columns, and give each row the checksum of what it holds now."""
    op.add_column("sources", sa.Column("column_types", Text))
    op.add_column("images", sa.Column("listed_id", Text))
    op.add_column("images", sa.Column("resolution", sa.Double))
    op.add_column("images", sa.Column("unit", Text))
    op.add_column("images", sa.Column("stated_unit", Text))
    op.add_column("images", sa.Column("scene_count", sa.Integer))
    op.add_column("outlines", sa.Column("part", sa.Integer))
    op.add_column("writes", sa.Column("unit", Text))
    op.add_column("departed_files", sa.Column("listed_id", Text))
    op.add_column("departed_files", sa.Column("file_stamp", Text))
    op.create_table(
        "directories",
        sa.Column("source", Key, sa.ForeignKey("sources.key"), primary_key=True),
        sa.Column("id", Text, primary_key=True),
        sa.Column("identity", Text, nullable=False),
        sa.Column("is_mount", sa.Boolean, nullable=False),
        _checksum_column(),
    )
    _add_scenes()
    _add_change_log()
    for name in TABLES:
        op.add_column(name, _checksum_column())
        _fill_checksums(sa.Table(name, sa.MetaData(), autoload_with=op.get_bind(), resolve_fks=False))
    op.drop_index("images_by_extractor", "images")
    op.create_index("images_by_extractor", "images", ["extractor_version", "key"])
    op.create_index("images_by_digest", "images", ["source", "digest"])


def _add_scenes() -> None:
    numbers = ("box_x", "box_y", "box_width", "box_height", "edge_length", "content_area")
    op.create_table(
        "scenes",
        sa.Column("image", Key, sa.ForeignKey("images.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.Double, nullable=False) for name in numbers),
        sa.Column("is_photograph", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in ("features", "picture")),
        _checksum_column(),
    )


def _add_change_log() -> None:
    op.create_table(
        "changes",
        sa.Column("key", Key, primary_key=True, autoincrement=False),
        sa.Column("tag", sa.BigInteger, nullable=False),
        *(sa.Column(name, Text, nullable=False) for name in ("collection_name", "kind")),
        sa.Column("id", Text),
        sa.Column("previous_id", Text),
        sa.Column("made_at", sa.Double, nullable=False),
        _checksum_column(),
    )
    op.add_column("store", sa.Column("id", sa.BigInteger, nullable=False, server_default="0"))
    # A read-only store is migrated each time that it is opened, so its id must follow from its state.
    state = op.get_bind().exec_driver_sql(
        "SELECT max(indexed_at), (SELECT generation FROM store) FROM images"
    )
    newest, generation = state.one()
    store_id = random.Random(f"{newest} {generation}" if newest else None).getrandbits(TAG_BITS)
    op.execute(f"UPDATE store SET id = {store_id}")


def _checksum_column() -> sa.Column[Any]:
    return sa.Column("row_checksum", sa.BigInteger, nullable=False, server_default="0")


def _fill_checksums(table: sa.Table) -> None:
    connection, keys = op.get_bind(), list(table.primary_key) or [table.c.format_version]
    page = (
        sa.select(table).order_by(*keys).limit(32 if {"picture", "centroids"} & {*table.c.keys()} else 2_000)
    )
    fill = table.update().where(*(key == sa.bindparam(f"old_{key.name}") for key in keys))
    rows = connection.execute(page).all()
    while rows:
        found = [{f"old_{key.name}": row._mapping[key] for key in keys} for row in rows]
        connection.execute(
            fill, [key | {"row_checksum": _checksum(row)} for key, row in zip(found, rows, strict=True)]
        )
        rows = connection.execute(page.where(sa.tuple_(*keys) > tuple(found[-1].values()))).all()


def _checksum(row: Any) -> int:
    """Metadata that is no JSON object was damaged before now, and must not be passed as sound."""
    with suppress(ValueError, TypeError):
        texts = (getattr(row, name, "{}") for name in ("metadata", "listed_metadata"))
        if all(isinstance(json.loads(text), dict) for text in texts):
            return checksum_of(row[:-1])
    return 0
