"""An inverted index of metadata. A term is a name and a value, as bytes that sort as the values do."""

import json
import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from hashlib import blake2b
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from shapeseek.shapes.arrays import Bytes, Indices, Integers

Scalar = str | int | float | bool

AFTER_ALL = b"\xff"
"""Sorts after the byte of every type."""

# Names are hashed, so that a long one does not repeat in each of its values' terms.
NAME_BYTES = 8
# A longer list, such as an embedding, is indexed only when a filter names it.
MAX_INDEXED_VALUES = 64


def name_prefix(name: str) -> bytes:
    """Return the bytes that start every term of a metadata name."""
    return blake2b(name.encode(), digest_size=NAME_BYTES).digest()


def encoded(value: Scalar) -> bytes:
    """Encode a value as one byte for its type, then bytes that sort as it does. All numbers are one type."""
    if isinstance(value, bool):
        return b"f1" if value else b"f0"
    if isinstance(value, str):
        return b"t" + value.encode()
    nearest = float(value) + 0.0  # No negative zero.
    (bits,) = struct.unpack(">Q", struct.pack(">d", nearest))
    # A double is within 512 of any 64-bit integer, and the remainder tells those apart.
    remainder = value - int(nearest) if isinstance(value, int) and abs(value) <= 1 << 63 else 0
    return struct.pack(">cQH", b"n", bits ^ ((1 << 64) - 1 if nearest < 0 else 1 << 63), remainder + 1024)


def _add_values(value: Any, name: blake2b, found: dict[bytes, list[Any]]) -> None:
    """Each item of a list counts as a value of its name; an object's fields are named with a dot."""
    if not isinstance(value, list):
        found[name.digest()].append(value)
    elif {list, dict}.isdisjoint(map(type, value)):
        found[name.digest()] += value
    else:
        for item in value:
            _add_values(item, name, found)
    if isinstance(value, dict):
        for field, inner in value.items():
            longer = name.copy()
            longer.update(b"." + field.encode())
            _add_values(inner, longer, found)


def _terms_of(metadata: Mapping[str, Any], names: Set[bytes] | None) -> set[bytes]:
    found: dict[bytes, list[Any]] = defaultdict(list)
    for name, value in metadata.items():
        _add_values(value, blake2b(name.encode(), digest_size=NAME_BYTES), found)
    terms = set()
    for prefix, values in found.items():
        if names is None and len(values) > MAX_INDEXED_VALUES:
            terms.add(prefix + AFTER_ALL)  # No condition's range holds this term.
        elif names is None or prefix in names:
            terms |= {
                prefix + (b"o" if isinstance(one, dict) else encoded(one))
                for one in values
                if one is not None
            }
    return terms


class TermIndex(NamedTuple):
    """The sorted terms of some images' metadata, each with its posting list of images."""

    term_text: Bytes
    """The terms, in order."""
    term_starts: Integers
    term_images: Indices
    """Term t is in images[image_starts[t] : image_starts[t + 1]]."""
    term_image_starts: Integers

    @classmethod
    def of(cls, metadata: Iterable[tuple[int, str]], names: Set[bytes] | None = None) -> Self:
        """Build the index from images' numbers and their metadata, given as JSON.

        It holds every value of the names with these prefixes, or else all but long lists.
        """
        holders: dict[bytes, list[int]] = defaultdict(list)
        for image, text in metadata:
            if text != "{}":
                for term in _terms_of(json.loads(text), names):
                    holders[term].append(image)
        terms = sorted(holders)
        return cls(
            np.frombuffer(b"".join(terms), np.uint8),
            np.cumsum([0, *map(len, terms)], dtype=np.int64),
            np.fromiter(chain.from_iterable(holders[term] for term in terms), np.int32),
            np.cumsum([0, *(len(holders[term]) for term in terms)], dtype=np.int64),
        )

    def left_out(self, prefix: bytes) -> Indices:
        """Return the int32 numbers of the images whose list of this name was too long to be indexed."""
        return self.images_between(prefix + AFTER_ALL, prefix + 2 * AFTER_ALL)

    def images_between(self, low: bytes, high: bytes) -> Indices:
        """Return the int32 numbers, with repeats, of the images with a term t where low <= t < high."""
        text, starts = self.term_text.data, self.term_starts.data

        def term(number: int) -> bytes:
            return bytes(text[starts[number] : starts[number + 1]])

        first, end = (bisect_left(range(len(starts) - 1), bound, key=term) for bound in (low, high))
        return self.term_images[self.term_image_starts[first] : self.term_image_starts[end]]
