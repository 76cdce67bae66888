"""Conditions on metadata, and the images that meet them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.shapes.arrays import Flags
from shapeseek.store.filters.terms import AFTER_ALL, NAME_BYTES, Scalar, TermIndex, encoded, name_prefix

# Appended to a term, it gives the first one that could follow it.
_JUST_AFTER = b"\0"


@dataclass(frozen=True)
class Within:
    """An image meets this if it has a term in any of the half-open ranges."""

    ranges: tuple[tuple[bytes, bytes], ...]


@dataclass(frozen=True)
class Not:
    """An image meets this if it fails the inner condition."""

    inner: "Filter"


@dataclass(frozen=True)
class AllOf:
    """An image meets this if it meets every inner condition."""

    inner: tuple["Filter", ...]


@dataclass(frozen=True)
class AnyOf:
    """An image meets this if it meets at least one inner condition."""

    inner: tuple["Filter", ...]


Filter = Within | Not | AllOf | AnyOf


def one_of(name: str, values: Sequence[Scalar | None]) -> Filter:
    """Make the condition that a name has one of some values.

    None stands for missing, null or an empty list.
    """
    prefix = name_prefix(name)
    terms = (prefix + encoded(value) for value in values if value is not None)
    listed = Within(tuple((term, term + _JUST_AFTER) for term in terms))
    return AnyOf((listed, Not(Within(((prefix, prefix + AFTER_ALL),))))) if None in values else listed


def compared(name: str, sign: str, value: Scalar) -> Filter:
    """Make a comparison whose `sign` is <, <=, > or >=. Only values of the same type compare."""
    prefix, code = name_prefix(name), encoded(value)
    this_type, next_type = prefix + code[:1], prefix + bytes([code[0] + 1])
    bound = prefix + code + (_JUST_AFTER if sign in ("<=", ">") else b"")
    return Within(((this_type, bound) if sign[0] == "<" else (bound, next_type),))


def passing(condition: Filter, metadata: Sequence[Mapping[str, Any]]) -> Flags:
    """Return an (n,) bool array that says which of a few images' metadata meets a condition."""
    terms = TermIndex.of(enumerate(map(json.dumps, metadata)), names_in(condition))
    return matching(condition, [terms], len(metadata))


def names_in(condition: Filter) -> frozenset[bytes]:
    """Return the prefixes of the names that a condition reads."""
    match condition:
        case Within(ranges):
            return frozenset(low[:NAME_BYTES] for low, _ in ranges)
        case Not(inner):
            return names_in(inner)
        case AllOf(several) | AnyOf(several):
            return frozenset().union(*map(names_in, several))


def matching(condition: Filter, terms: Sequence[TermIndex], images: int) -> Flags:
    """Return an (images,) bool array that says which images meet a condition, by their terms in any index."""
    checkpoint()
    match condition:
        case Within(ranges):
            found = np.zeros(images, np.bool_)
            for (low, high), index in product(ranges, terms):
                found[index.images_between(low, high)] = True
        case Not(inner):
            found = ~matching(inner, terms, images)
        case AllOf(several) | AnyOf(several):
            combine = np.logical_and if isinstance(condition, AllOf) else np.logical_or
            found = matching(several[0], terms, images)
            for inner in several[1:]:
                combine(found, matching(inner, terms, images), out=found)
    return found
