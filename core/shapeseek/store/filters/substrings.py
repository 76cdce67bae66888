"""A trigram index, which finds the ids that contain some text in any letter case."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.shapes.arrays import Flags, Indices

GRAM_BYTES = 3
# It ends each id. UTF-8 never has this byte, so no match runs from one id into the next.
_END = b"\xff"


def _folded(text: str) -> bytes:
    """Drop the differences of case, and of how accents are encoded, which varies among file systems."""
    return unicodedata.normalize("NFKC", text).casefold().encode()


class SubstringIndex:
    """Every position in some ids, sorted by the three bytes that start there."""

    def __init__(self, ids: Iterable[str]) -> None:
        folded = [_folded(one) + _END for one in ids]
        self._ends = np.cumsum([len(one) for one in folded], dtype=np.int64)
        self._text = b"".join(folded) + _END * (GRAM_BYTES - 1)
        text, size = np.frombuffer(self._text, np.uint8), len(self._text) - GRAM_BYTES + 1
        keys = np.arange(size, dtype=np.int64)
        for place in range(GRAM_BYTES):
            keys |= text[place : place + size].astype(np.int64) << (32 + 8 * (GRAM_BYTES - 1 - place))
        keys.sort()
        self._positions = keys.astype(np.int32)  # The cast drops the trigrams.

    def containing(self, part: str) -> Flags:
        """Return an (ids,) bool array that is true for the ids that contain `part`."""
        wanted, text = _folded(part), np.frombuffer(self._text, np.uint8)
        places = range(max(len(wanted) - GRAM_BYTES, 0) + 1)
        rarest = min(places, key=lambda place: len(self._starts_of(wanted[place : place + GRAM_BYTES])))
        starts = self._starts_of(wanted[rarest : rarest + GRAM_BYTES]) - rarest
        for place, byte in enumerate(wanted):
            checkpoint()
            starts = starts[text.take(starts + place, mode="wrap") == byte]
        found = np.zeros(len(self._ends), np.bool_)
        found[self._ends.searchsorted(starts, side="right")] = True
        return found

    def _starts_of(self, gram: bytes) -> Indices:
        def at(position: int) -> bytes:
            return self._text[position : position + len(gram)]

        positions = self._positions.data
        return self._positions[bisect_left(positions, gram, key=at) : bisect_right(positions, gram, key=at)]
