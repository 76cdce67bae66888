"""Alembic migrations of the catalog. Revision N leads to format version N."""

import secrets
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, String, Table, insert

from shapeseek.store.tables import schema
from shapeseek.store.tables.bulk import insert_rows
from shapeseek.store.tables.checksums import update_integers

OLDEST_FORMAT = 3

# Where Alembic notes the revision, and so where a later release's migrations start.
_revisions = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32)),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def create_newest(connection: Connection) -> None:
    """Give an empty catalog what all the migrations would, without them."""
    for tables in (schema.tables, _revisions.metadata):
        tables.create_all(connection, checkfirst=False)
    connection.execute(insert(_revisions).values(version_num=str(schema.FORMAT_VERSION)))
    zeros = dict.fromkeys(schema.store.c.keys(), 0)
    own = {"format_version": schema.FORMAT_VERSION, "id": secrets.randbits(schema.TAG_BITS)}
    insert_rows(connection, schema.store, [zeros | own])


def migrate(connection: Connection) -> None:
    """Bring the catalog to the newest format, inside the caller's transaction."""
    from alembic import command  # Slow to import and seldom needed.
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, "head")
    connection.execute(update_integers(schema.store, format_version=schema.FORMAT_VERSION))
