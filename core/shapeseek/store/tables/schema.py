"""The catalog's tables. A change here needs a migration, for both databases, and a new FORMAT_VERSION."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    TypeDecorator,
    UniqueConstraint,
    types,
)

from shapeseek.store.descriptors import STORED, Per
from shapeseek.store.tables.checksums import ROW_CHECKSUM

FORMAT_VERSION = 4
# Random numbers have this many bits, and so are plain terms of a checksum.
TAG_BITS = 47

tables = MetaData()

# SQLite makes a column the row's own key only if its type is spelt INTEGER.
Key = BigInteger().with_variant(Integer(), "sqlite")


class _PostgresText(TypeDecorator[str]):
    """Text that sorts by its bytes, as in SQLite and in segments, whatever the database's language."""

    impl = types.Text(collation="C")
    cache_ok = True

    def process_bind_param(self, value: str | None, _: object) -> str | None:
        # PostgreSQL refuses a NUL. No stored id has one, but a request for one must still get its answer.
        return value and value.replace("\0", "\x01")


Text = types.Text().with_variant(_PostgresText(), "postgresql")


def _required(name: str, kind: Any, *more: Any) -> Column[Any]:
    return Column(name, kind, *more, nullable=False)


def _counter(name: str) -> Column[Any]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def _table(name: str, *parts: Any, **options: Any) -> Table:
    """Define a table with its checksum last, where readers expect it."""
    return Table(name, tables, *parts, _counter(ROW_CHECKSUM), **options)


def _collection() -> Column[Any]:
    return _required("collection", Key, ForeignKey("collections.key"))


def _image() -> Column[Any]:
    return Column("image", Key, ForeignKey("images.key", ondelete="CASCADE"), primary_key=True)


def _descriptors(per: Per) -> list[Column[Any]]:
    return [_required(one.column, LargeBinary) for one in STORED[per].values()]


store = _table(
    "store",
    _required("format_version", Integer),
    # Rises with every change that a search could see.
    _required("generation", BigInteger),
    _required("last_image_key", BigInteger),
    # The published generation, which every search must see. Servers load later ones between searches.
    _counter("promised"),
    _counter("pending_writes"),
    _counter("pending_bytes"),
    # Above this key, a write that is no longer listed was applied.
    _counter("forgotten_write"),
    # A random number, which copies and backups of the store share.
    _counter("id"),
)

collections = _table(
    "collections",
    # The generation that made it, so that a new collection never takes a deleted one's key.
    Column("key", Key, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    _required("image_count", BigInteger),
    _required("outline_count", BigInteger),
    # A row is what a search reads: an outline, or a page of a picture. A scene counts as SCENE_ROWS.
    _required("row_count", BigInteger),
    _required("rows_ever_added", BigInteger),
    # Images with a higher key are fresh: no segment holds them yet.
    _required("sealed_key", BigInteger),
    # The generation of its latest change.
    _counter("generation"),
    # The maximum number of rows in a segment, or 0 if the user has not set one.
    _counter("segment_rows"),
)

sources = _table(
    "sources",
    Column("key", Key, primary_key=True),
    _collection(),
    _required("name", Text),
    _required("path", LargeBinary),
    _required("read_as", Text),
    # The metadata file that the user named, and the stamp of the one whose rows are all applied.
    Column("sidecar", LargeBinary),
    Column("sidecar_stamp", Text),
    # JSON: the type that each column of the metadata file has had.
    Column("column_types", Text),
    UniqueConstraint("collection", "name"),
)

# A row never changes in any way that a search could see: a new version of an image gets a new, higher key.
images = _table(
    "images",
    Column("key", Key, primary_key=True, autoincrement=False),
    _collection(),
    _required("id", Text),
    Column("source", Key, ForeignKey("sources.key")),
    Column("file_stamp", Text),
    _required("digest", LargeBinary),
    _required("extractor_version", Integer),
    _required("indexed_at", Double),
    _required("width", Double),
    _required("height", Double),
    _required("outline_count", Integer),
    _required("row_count", Integer),
    _required("read_as", Text),
    _required("metadata", Text),
    # Its row in the folder's metadata file, as last seen.
    Column("listed_metadata", Text, nullable=False, server_default="{}"),
    # The id that row was for, if the file has since moved to a name that has none.
    Column("listed_id", Text),
    # It is NULL for an image that was described before resolutions were measured.
    Column("resolution", Double),
    # The length of one step of the coordinates: as the content gives it, and as an upload's caller did.
    Column("unit", Text),
    Column("stated_unit", Text),
    Column("scene_count", Integer),
    UniqueConstraint("collection", "id"),
    Index("images_by_key", "collection", "key", "row_count"),
    Index("images_by_source", "source", "id", "file_stamp"),
    Index("images_by_extractor", "extractor_version", "key"),
    Index("images_by_digest", "source", "digest"),
)

outlines = _table(
    "outlines",
    _image(),
    Column("number", Integer, primary_key=True),
    Column("parent", Integer),
    _required("hole", Boolean),
    Column("label", BigInteger),
    _required("filled", Boolean),
    _required("page", Integer),
    _required("centre_x", Double),
    _required("centre_y", Double),
    _required("area", Double),
    _required("perimeter", Double),
    _required("angle", Integer),
    *_descriptors(Per.OUTLINE),
    Column("part", Integer),
)

pages = _table("pages", _image(), Column("number", Integer, primary_key=True), *_descriptors(Per.PAGE))

scenes = _table(
    "scenes",
    _image(),
    Column("number", Integer, primary_key=True),
    *(
        _required(name, Double)
        for name in ("box_x", "box_y", "box_width", "box_height", "edge_length", "content_area")
    ),
    _required("is_photograph", Boolean),
    _required("features", LargeBinary),
    _required("picture", LargeBinary),
)

contents = _table(
    "contents",
    _image(),
    Column("preview", LargeBinary),
    # What was uploaded, one or the other. A folder's files stay where they are.
    Column("picture", LargeBinary),
    Column("polygon", LargeBinary),
)

rejected_files = _table(
    "rejected_files",
    Column("source", Key, ForeignKey("sources.key"), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("file_stamp", Text),
    _required("extractor_version", Integer),
    _required("reason", Text),
    _required("message", Text),
)

# The metadata of files that left the index, in case they come back.
departed_files = _table(
    "departed_files",
    Column("source", Key, ForeignKey("sources.key"), primary_key=True),
    Column("id", Text, primary_key=True),
    _required("digest", LargeBinary),
    _required("metadata", Text),
    _required("listed_metadata", Text),
    # None while the file is there, but bad.
    Column("left_at", Double),
    Column("listed_id", Text),
    Column("file_stamp", Text),
    Index("departed_by_digest", "source", "digest"),
)

# The directories of a folder as last seen, which tell an unmounted share from deleted files.
directories = _table(
    "directories",
    Column("source", Key, ForeignKey("sources.key"), primary_key=True),
    Column("id", Text, primary_key=True),
    _required("identity", Text),
    _required("is_mount", Boolean),
)

quantisers = _table(
    "quantisers",
    Column("key", Key, primary_key=True),
    _collection(),
    _required("rows_ever_added", BigInteger),
    _required("centroids", LargeBinary),
    sqlite_autoincrement=True,
)

# A segment holds its collection's images with after_key < key <= last_key, as they were when it was built.
segments = _table(
    "segments",
    Column("name", Text, primary_key=True),
    _collection(),
    Column("quantiser", Key, ForeignKey("quantisers.key")),
    _required("after_key", BigInteger),
    _required("last_key", BigInteger),
    _required("row_count", BigInteger),
    _required("checksum", BigInteger),
)

# Removed images that a segment or a reader may still hold.
deletions = _table(
    "deletions",
    Column("image", Key, primary_key=True, autoincrement=False),
    _collection(),
    _required("row_count", Integer),
    _required("generation", BigInteger),
    Index("deletions_by_generation", "collection", "generation"),
)

# The recent changes to images and collections, in their order.
changes = _table(
    "changes",
    Column("key", Key, primary_key=True, autoincrement=False),
    _required("tag", BigInteger),
    _required("collection_name", Text),
    _required("kind", Text),
    Column("id", Text),
    Column("previous_id", Text),
    _required("made_at", Double),
)

writes = _table(
    "writes",
    Column("key", Key, primary_key=True),
    _required("collection_name", Text),
    _required("action", Text),
    _required("target", Text),
    _required("state", Text),
    Column("reason", Text),
    Column("message", Text),
    _required("queued_at", Double),
    # JSON: an upsert's metadata; a sync's options, and then its summary.
    Column("details", Text),
    _required("read_as", Text),
    Column("picture", LargeBinary),
    Column("polygon", LargeBinary),
    # On a call's first write: what tells a retry of that call.
    Column("request", LargeBinary),
    Column("unit", Text),
    Index("writes_by_state", "state", "key"),
    Index("writes_by_request", "request"),
    sqlite_autoincrement=True,
)
