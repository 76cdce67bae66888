"""Turn the engine's and the store's results into messages."""

from typing import TYPE_CHECKING, Any

from shapeseek.errors import ShapeseekError
from shapeseek.server.api.choices import MODE_VALUES
from shapeseek.shapes.arrays import Points
from shapeseek.shapes.descriptors.description import Outline
from shapeseek.shapes.lengths import Unit
from shapeseek.store.tables.images import StoredImage
from shapeseek.store.tables.writes import Outcome
from shapeseek.v1 import metadata
from shapeseek.v1 import shapeseek_pb2 as api

if TYPE_CHECKING:
    from shapeseek.server.search.results import Hit, Instance, Member, SearchResult
    from shapeseek.shapes.distances.alignment import Match
    from shapeseek.shapes.distances.piece_placing import Stretch
    from shapeseek.shapes.verification.verdicts import Verdict


def error(failure: ShapeseekError) -> api.Error:
    """Return the message that says why one item failed."""
    return api.Error(reason=failure.reason, message=failure.message)


def search(result: "SearchResult") -> api.SearchResponse:
    """Return the reply to a search, without its total time."""
    counts = result.candidates
    return api.SearchResponse(
        hits=map(hit, result.hits),
        mode=MODE_VALUES[result.mode],
        exact=counts.exact,
        truncated=result.truncated,
        candidates=api.Candidates(**counts.proposed, scanned=counts.scanned, stored=counts.stored),
        timings=api.Timings(
            describe_ms=1000 * result.describe_seconds,
            prefilter_ms=1000 * result.retrieve_seconds,
            rank_ms=1000 * result.rank_seconds,
        ),
    )


def match(found: "Match") -> api.Match:
    """Return the message for a match and its alignment."""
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
    """Return the message for a hit."""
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
        query_page=found.query_page,
        size_ratio=found.size_ratio,
        part=found.part,
        **real_sizes(found.unit, area=found.area),
        **coverage(found),
        **(_placement(found.instances[0]) if found.instances else {}),
        instances=[api.Instance(score=one.score, **_placement(one)) for one in found.instances],
    )


def _placement(found: "Instance") -> dict[str, Any]:
    return {"query_box": _region(found.query_box), "box": _region(found.box), "homography": found.homography}


def _region(box: tuple[float, float, float, float]) -> api.Region:
    return api.Region(x=box[0], y=box[1], width=box[2], height=box[3])


def real_sizes(unit: Unit, named: bool = True, **sizes: float) -> dict[str, Any]:
    """Return the fields that give some lengths and an area in a real unit, and its name. Others have none."""
    if not unit.is_real:
        return {}
    fields = {f"real_{name}": size * unit.size ** (1 + (name == "area")) for name, size in sizes.items()}
    return fields | ({"unit": unit.name} if named else {})


def coverage(found: "Hit | Verdict") -> dict[str, Any]:
    """Return the fields in which a message says how much of two shapes agrees, and where they differ."""
    box = found.difference_box and _region(found.difference_box)
    return {"query_covered": found.query_covered, "covered": found.covered, "difference_box": box}


def duplicate_group(members: "list[Member]") -> api.DuplicateGroup:
    """Return the message for a group of copies."""
    ids, scores, rotations, mirrored, scales = zip(*members, strict=True)
    return api.DuplicateGroup(ids=ids, scores=scores, rotations=rotations, mirrored=mirrored, scales=scales)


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


def outline(described: Outline, points: Points, unit: Unit) -> api.Outline:
    """Return the message for an outline, whose points are an (n, 2) float64 array of x and y."""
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
        part=described.part,
        **real_sizes(unit, named=False, area=described.area, perimeter=described.perimeter),
    )


def image(stored: StoredImage) -> api.Image:
    """Return the message for a stored image."""
    return api.Image(
        id=stored.id,
        width=stored.width,
        height=stored.height,
        outline_count=stored.outline_count,
        source=stored.source or "",
        metadata=metadata.to_messages(stored.metadata),
        **real_sizes(stored.unit, width=stored.width, height=stored.height),
    )


def write(outcome: Outcome) -> api.Write:
    """Return the message that says what became of a write."""
    return api.Write(
        write_id=outcome.key,
        id=outcome.target,
        state=api.WriteState.Value(f"WRITE_STATE_{outcome.state.name}"),
        error=error(outcome.error) if outcome.error else None,
    )
