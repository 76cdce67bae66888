"""The limits on input. Each is far above real use, and listed in docs/api.md."""

from shapeseek.errors import Reason, ShapeseekError

MAX_IMAGE_BYTES = 64 << 20
MAX_PIXELS = 128_000_000
MAX_DECODED_BYTES = 1 << 30  # A page of MAX_PIXELS, at 64 bits each.
MAX_SVG_BYTES = 16 << 20
MAX_SVG_NESTING = 200
MAX_SVG_ELEMENTS = 100_000
# To draw one. An icon takes a few milliseconds, and the most ornate a fifth of a second.
SVG_SECONDS = 0.8
SVG_SECONDS_A_MIB = 1
CSS_SECONDS_A_MIB, MAX_CSS_SECONDS = 10, 15  # Styles are resolved in Python.
SVG_MEMORY_BYTES = 1 << 30
READER_MEMORY_BYTES, READER_SECONDS = 2 << 30, 40  # For a whole PDF or DXF.
MAX_PDF_PAGES = 250
PDF_SECONDS_A_PAGE = 5
DXF_SECONDS, DXF_SECONDS_A_MIB = 3, 2
MAX_DXF_POINTS = 4_000_000
MAX_DXF_NESTING = 32
MAX_POLYGON_POINTS = 1_000_000
MAX_GEOJSON_BYTES = 16 << 20  # As one image. A file of features has no limit.
MAX_STROKES = 10_000
MAX_PAGES = 1_000
MAX_SCENE_PAGES = 32  # Later pages are not searched for the shapes inside them.
MAX_OUTLINES = 65_000  # An outline's number is 16 bits.
MAX_HITS = 10_000
MIN_EFFORT, MAX_EFFORT = 0.01, 100
MAX_BATCH_ITEMS = 1_000
MAX_PAGE_SIZE = 1_000
MAX_ID_BYTES = 1_024
MAX_FILE_ID_BYTES = 2_048  # PostgreSQL can index little more.
MAX_METADATA_BYTES = 64 << 10
MAX_METADATA_NESTING = 20
MAX_METADATA_FILE_BYTES = 1 << 30
MAX_FILTER_BYTES = 256 << 10
MAX_FILTER_CONDITIONS = 1_000
MAX_FILTER_NESTING = 50
# These two are the defaults of a server's options.
MAX_CALLS = 128
MAX_PENDING_WRITES = 50_000
MAX_PENDING_BYTES = 1 << 30


def refuse_above(amount: int, limit: int, what: str) -> None:
    """Raise LIMIT_EXCEEDED if an amount is above its limit. `what` names the unit, in the plural."""
    if amount > limit:
        raise ShapeseekError(Reason.LIMIT_EXCEEDED, f"Too many {what}: {amount:,}; the limit is {limit:,}.")
