"""Write and read the tokens with which a caller resumes a collection's changes."""

import base64
import struct
from typing import NamedTuple
from zlib import crc32

from shapeseek.errors.arguments import invalid
from shapeseek.store.tables.change_log import Position

_HEAD, _CHECKSUM_BYTES = struct.Struct(">qq?"), 4


class Cursor(NamedTuple):
    """How far a caller has come. The existing images are listed first, and the log is read afterwards."""

    position: Position
    listed_id: str | None = None
    """The last id that has been listed, or None once the listing is over."""


def _checksum(collection: str, content: bytes) -> bytes:
    return crc32(collection.encode() + content).to_bytes(_CHECKSUM_BYTES)


def token_for(collection: str, cursor: Cursor) -> str:
    """Return a cursor as text that is safe in a URL, and is valid only for this collection."""
    content = _HEAD.pack(*cursor.position, cursor.listed_id is not None) + (cursor.listed_id or "").encode()
    return base64.urlsafe_b64encode(content + _checksum(collection, content)).decode()


def cursor_of(collection: str, token: str) -> Cursor:
    """Return the cursor in a token, or raise INVALID_ARGUMENT."""
    try:
        whole = base64.b64decode(token, altchars="-_", validate=True)
        content = whole[:-_CHECKSUM_BYTES]
        if whole == content + _checksum(collection, content):
            key, tag, is_listing = _HEAD.unpack_from(content)
            return Cursor(Position(key, tag), content[_HEAD.size :].decode() if is_listing else None)
    except (ValueError, struct.error):
        pass
    raise invalid(f"resume_token is not one that was given for the collection {collection!r}.")
