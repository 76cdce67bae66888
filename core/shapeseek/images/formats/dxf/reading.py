"""Find the parts, or else the lines, of a DXF file. This runs in an isolated process."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import IntEnum, auto
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_DXF_NESTING, MAX_DXF_POINTS, MAX_OUTLINES, refuse_above
from shapeseek.images.formats.dxf.entities import FLATTENERS, hatch_edges, object_axes
from shapeseek.images.formats.dxf.records import Document, Record, read_document
from shapeseek.images.geometry.joining import closed_loops
from shapeseek.images.geometry.nesting import nested
from shapeseek.shapes.arrays import Floats, Points

MAX_COORDINATE = 1e15
# If loops have less of a drawing's length, and span less of it, it is a line drawing with a few dots.
MIN_CLOSED_SHARE, MIN_SPAN = 0.1, 0.5
# A drawing is seen from the side if its depth is the longer by this factor.
EDGE_ON = 1e6
_TEXTS = ("TEXT", "MTEXT", "ATTRIB", "DIMENSION")


class Role(IntEnum):
    """What a curve may be. A part is sought among the curves of each role in turn, but for the last."""

    EDGE = auto()
    FILL = auto()
    ANNOTATION = auto()
    TEXT = auto()
    """It is the one point at which a text or a dimension stands."""


_Curves = dict[Role, list[Floats]]


def read_drawing(data: bytes) -> Iterator[tuple[str | None, list[tuple[Any, ...]], list[Points]]]:
    """Yield once the unit, the fields of each `Loop`, and the lines if there is no loop. y points up."""
    document = read_document(data)
    flattener = _Flattener(document)
    on_paper = [entity for entity in document.entities if entity.number(67)]
    in_model = [entity for entity in document.entities if not entity.number(67)]
    curves = flattener.curves(in_model)
    if curves.keys() <= {Role.TEXT} and (curves := flattener.curves(on_paper)).keys() <= {Role.TEXT}:
        raise flattener.nothing_drawn()
    drawn = [curves[role] for role in (Role.EDGE, Role.FILL, Role.ANNOTATION) if role in curves]
    axes = _plane(np.concatenate(drawn[0]))
    texts = np.array(curves.get(Role.TEXT, [])).reshape(-1, 3)[:, axes]
    for candidates in drawn:
        found = closed_loops([curve[:, axes] for curve in candidates])
        is_closed = found and (found.closed_share >= MIN_CLOSED_SHARE or found.span >= MIN_SPAN)
        if found and is_closed and (loops := nested(found, texts)):
            refuse_above(len(loops), MAX_OUTLINES, "outlines in an image")
            yield document.unit, [(*loop,) for loop in loops], []
            return
    yield document.unit, [], [curve[:, axes] for curve in drawn[0]]


def _plane(cloud: Floats) -> slice:
    """Choose x and y, unless the drawing lies in one of the upright planes."""
    width, depth, height = np.ptp(cloud.T.copy(), axis=1)
    return (
        slice(0, 3, 2) if height > EDGE_ON * depth else slice(1, 3) if height > EDGE_ON * width else slice(2)
    )


class _Flattener:
    """Flattens entities, and each block once, and counts what it passes over."""

    def __init__(self, document: Document) -> None:
        self._document, self._points = document, 0
        self._passed_over: Counter[str] = Counter()
        self._blocks: dict[str, _Curves] = {}
        self._is_hidden, self._is_annotation = cache(document.is_hidden), cache(document.is_annotation)

    def curves(self, entities: list[Record], within: tuple[str, ...] = ()) -> _Curves:
        """Return the (n, 3) curves of some entities, which are inside the named blocks."""
        curves: _Curves = defaultdict(list)
        for entity in entities:
            layer = entity.name(8, "0")
            # In a block, layer 0 stands for the layer on which the block is inserted.
            if entity.number(60) or (self._is_hidden(layer) and not (within and layer == "0")):
                self._passed_over["hidden"] += 1
                continue
            is_annotation = self._is_annotation(layer, entity.name(6, "bylayer"))
            for role, points in self._flattened(entity, within):
                self._points += len(points)
                refuse_above(self._points, MAX_DXF_POINTS, "points in a DXF's curves")
                curves[max(role, Role.ANNOTATION) if is_annotation else role].append(points)
        for some in curves.values():
            if not np.abs(np.concatenate(some)).max() < MAX_COORDINATE:
                raise ValueError("a coordinate is NaN, infinite or too large.")
        return dict(curves)

    def _flattened(self, entity: Record, within: tuple[str, ...]) -> Iterator[tuple[Role, Floats]]:
        if flatten := FLATTENERS.get(entity.kind):
            if len(points := flatten(entity)) > 1:
                yield Role.EDGE, points
        elif entity.kind == "INSERT":
            yield from self._inserted(entity, within)
        elif entity.kind == "HATCH":
            yield from ((Role.FILL, edge) for edge in hatch_edges(entity) if len(edge) > 1)
        else:
            self._passed_over[entity.kind] += 1
            if entity.kind in _TEXTS:
                yield Role.TEXT, np.array([entity.point(10)])

    def _inserted(self, insert: Record, within: tuple[str, ...]) -> Iterator[tuple[Role, Floats]]:
        if (name := insert.name(2)) in within:
            raise ValueError(f"the block {name!r} contains itself.")
        block, *entities = self._document.blocks.get(name) or [Record("BLOCK", [])]
        if not entities:
            self._passed_over["block that is empty or in another file"] += 1
        if name not in self._blocks:
            refuse_above(len(within) + 1, MAX_DXF_NESTING, "levels of blocks in a DXF")
            self._blocks[name] = self.curves(entities, (*within, name))
        angle, axes = math.radians(insert.number(50)), object_axes(insert)
        turned = [
            (math.cos(angle), math.sin(angle), 0),
            (-math.sin(angle), math.cos(angle), 0),
            (0, 0, 1),
        ] @ axes
        matrix = np.array([[insert.number(code, 1)] for code in (41, 42, 43)]) * turned
        origin = insert.point(10) @ axes - block.point(10) @ matrix
        columns, rows = (max(insert.flags(code), 1) for code in (70, 71))
        refuse_above(columns * rows, MAX_DXF_POINTS, "copies in an array of blocks")
        for column, row in product(range(columns), range(rows)) if self._blocks[name] else ():
            shift = origin + column * insert.number(44) * turned[0] + row * insert.number(45) * turned[1]
            for role, curves in self._blocks[name].items():
                yield from ((role, curve @ matrix + shift) for curve in curves)

    def nothing_drawn(self) -> ShapeseekError:
        """Make the error for a drawing with no visible curve, which says what it has instead."""
        others = ", ".join(f"{count:,} {kind[:40]}" for kind, count in self._passed_over.most_common(5))
        cause = f"has no visible lines or curves, only: {others}" if others else "is empty"
        return ShapeseekError(Reason.NO_SHAPE_FOUND, f"No shape found: the drawing {cause}.")
