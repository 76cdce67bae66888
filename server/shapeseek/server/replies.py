"""Turn the core's results into messages."""

from typing import TYPE_CHECKING

from shapeseek.errors import ShapeseekError
from shapeseek.shapes.arrays import Points
from shapeseek.shapes.description import Outline
from shapeseek.store.images import StoredImage
from shapeseek.store.writes import Outcome
from shapeseek.v1 import metadata
from shapeseek.v1 import shapeseek_pb2 as api

if TYPE_CHECKING:
    from shapeseek.server.modes import Hit
    from shapeseek.shapes.matching import Match
    from shapeseek.shapes.piece_placing import Stretch


def error(failure: ShapeseekError) -> api.Error:
    return api.Error(reason=failure.reason, message=failure.message)


def match(found: "Match") -> api.Match:
    return api.Match(
        distance=found.distance,
        residual=found.residual,
        score=found.score,
        mirrored=found.mirrored,
        rotation=found.rotation,
        scale=found.scale,
        translation_x=found.translation[0],
        translation_y=found.translation[1],
    )


def hit(found: "Hit") -> api.Hit:
    return api.Hit(
        id=found.id,
        outline=found.outline,
        hole=found.hole,
        match=match(found.match),
        metadata=metadata.to_messages(found.metadata) if found.metadata else None,
        page=found.page,
        label=found.label,
        centre_x=found.centre[0],
        centre_y=found.centre[1],
        area=found.area,
        query_outline=found.query_outline,
        stretch=_stretch(found.stretch) if found.stretch else None,
    )


def _stretch(found: "Stretch") -> api.Stretch:
    return api.Stretch(
        start_x=found.start[0],
        start_y=found.start[1],
        end_x=found.end[0],
        end_y=found.end[1],
        start_share=found.start_share,
        end_share=found.end_share,
        clockwise=found.clockwise,
    )


def outline(described: Outline, points: Points) -> api.Outline:
    return api.Outline(
        polygon=api.Polygon(xy=points.ravel().tolist()),
        hole=described.hole,
        parent=described.parent,
        centre_x=described.centre[0],
        centre_y=described.centre[1],
        area=described.area,
        perimeter=described.perimeter,
        signature=described.signature.tobytes(),
        label=described.label,
        filled=described.filled,
        page=described.page,
    )


def image(stored: StoredImage) -> api.Image:
    return api.Image(
        id=stored.id,
        width=stored.width,
        height=stored.height,
        outline_count=stored.outline_count,
        source=stored.source or "",
        metadata=metadata.to_messages(stored.metadata),
    )


def write(outcome: Outcome) -> api.Write:
    return api.Write(
        write_id=outcome.key,
        id=outcome.target,
        state=api.WriteState.Value(f"WRITE_STATE_{outcome.state.name}"),
        error=error(outcome.error) if outcome.error else None,
    )
