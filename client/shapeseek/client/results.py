"""The results that the client returns. The API's messages describe each field."""

from dataclasses import dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, Self, cast

from shapeseek.v1 import metadata
from shapeseek.v1 import shapeseek_pb2 as api

if TYPE_CHECKING:
    from shapeseek.client.gallery import Connect


@cache
def _names(kind: Any) -> list[str]:
    return [one.name for one in fields(kind)]


class _FromMessage:
    @classmethod
    def of(cls, message: Any, **converted: Any) -> Self:
        """Build the result from a message, copying each field that is not given."""
        return cls(
            *[
                converted[name] if name in converted else getattr(message, name)
                for name in _names(cast(Any, cls))
            ]
        )


class _Pictured:
    """A result that fetches its images' pictures when a notebook shows it."""

    # A slot keeps the connection's details out of `vars`, and so out of pickles and JSON.
    __slots__ = ("_connect",)

    def with_pictures(self, connect: "Connect") -> Self:
        """Record how to open a client that has the pictures, and return this result."""
        object.__setattr__(self, "_connect", connect)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def _gallery(self, images: list[tuple[str, float, dict[str, Any]]]) -> str:
        from shapeseek.client.gallery import scored_images  # That module imports this one.

        return scored_images(getattr(self, "_connect", None), images)


@dataclass(frozen=True)
class Match(_FromMessage):
    """The distance between two shapes, and the transform that aligns them.

    Mirror the query (x becomes -x), rotate, scale and translate it, and it lies on the match.
    """

    distance: float
    residual: float
    score: float
    mirrored: bool
    rotation: float
    """Degrees counter-clockwise as seen, about (0, 0)."""
    scale: float
    translation_x: float
    translation_y: float


@dataclass(frozen=True)
class _Named:
    id: str


@dataclass(frozen=True)
class Stretch(_FromMessage):
    """The section of a stored outline that a partial query matched."""

    start_x: float
    start_y: float
    end_x: float
    end_y: float
    start_share: float
    end_share: float
    clockwise: bool


@dataclass(frozen=True)
class Instance:
    """One place where a shape lies inside a picture."""

    score: float
    query_box: list[float]
    box: list[float]
    homography: list[float]


@dataclass(frozen=True)
class Hit(Match, _Named):
    """A stored image that a search found, with its match and the outline that matched."""

    outline: int
    hole: bool
    label: int | None
    page: int
    centre_x: float
    centre_y: float
    area: float
    query_outline: int
    stretch: Stretch | None
    metadata: dict[str, Any]
    query_covered: float | None = None
    """For a verified hit, the share of the query's edges that the image has too."""
    covered: float | None = None
    difference_box: list[float] | None = None
    """For a hit that is nearly a copy, the x, y, width and height of the place where it differs most."""
    query_box: list[float] | None = None
    """If one shape was found inside the other picture, its x, y, width and height in the query."""
    box: list[float] | None = None
    """The same in the stored image."""
    homography: list[float] | None = None
    """The 3 x 3 map from the query's pixels to the stored image's, row by row."""
    instances: list[Instance] = field(default_factory=list)
    """Every place where that shape was found, the best first."""
    query_page: int = 0
    """The page of the query that those places are on."""
    unit: str | None = None
    """The image's unit of length, if it has one."""
    real_area: float | None = None
    size_ratio: float | None = None
    """The hit's real size over the query's, if they can be compared."""
    part: int | None = None
    """On a sheet of several parts, the one that matched, from 1. `box` says where it is."""


@dataclass(frozen=True)
class Candidates(_FromMessage):
    """The number of candidates that each stage of a search supplied, and the number stored."""

    wavelet: int
    eoac: int
    scanned: int
    stored: int
    coarse_scan: int
    grid: int = 0
    features: int = 0


@dataclass(frozen=True)
class Timings(_FromMessage):
    """The time that each stage of a search took on the server, in milliseconds."""

    describe_ms: float
    prefilter_ms: float
    rank_ms: float
    total_ms: float


@dataclass(frozen=True)
class SearchResult(_Pictured):
    """The hits of one search, the best first. A notebook shows them as pictures."""

    mode: str
    took_ms: float
    hits: list[Hit]
    exact: bool
    truncated: bool
    candidates: Candidates
    timings: Timings

    def _repr_html_(self) -> str:
        return self._gallery([(hit.id, hit.score, hit.metadata) for hit in self.hits])


@dataclass(frozen=True)
class Comparison:
    """The verified match of two shapes, their match by each distance, and the signature of each.

    Where a photograph has no outline, the other matches repeat the verified one, and there are no signatures.
    """

    median: Match
    euclidean: Match
    elastic: Match
    first_signature: list[int]
    second_signature: list[int]
    verified: Match
    query_covered: float
    covered: float
    difference_box: list[float] | None


@dataclass(frozen=True)
class DuplicateGroup(_Pictured):
    """The ids of near-identical images, with a score for each. A notebook shows them as pictures."""

    ids: list[str]
    scores: list[float]
    rotations: list[float]
    """With `mirrored` and `scales`, how the first image lies on each."""
    mirrored: list[bool]
    scales: list[float]

    def _repr_html_(self) -> str:
        return self._gallery([(id, score, {}) for id, score in zip(self.ids, self.scores, strict=True)])


@dataclass(frozen=True)
class Outline(_FromMessage):
    """One closed contour of an image, with its points as (x, y) in pixels."""

    points: list[tuple[float, float]]
    hole: bool
    parent: int | None
    label: int | None
    filled: bool
    page: int
    centre_x: float
    centre_y: float
    area: float
    perimeter: float
    signature: list[int]
    real_area: float | None = None
    """With `real_perimeter`, its size in the image's unit, if there is one."""
    real_perimeter: float | None = None
    part: int | None = None


@dataclass(frozen=True)
class Inspection:
    """An image's size, edge orientation autocorrelogram (EOAC) and outlines, which a notebook draws."""

    width: float
    height: float
    outlines: list[Outline]
    eoac: list[list[float]]
    unit: str | None = None
    """The image's unit of length, if it has one. The real width and height are in it."""
    real_width: float | None = None
    real_height: float | None = None

    def _repr_html_(self) -> str:
        from shapeseek.client.gallery import inspected_outlines  # That module imports this one.

        return inspected_outlines(self.outlines)


@dataclass(frozen=True)
class Image(_FromMessage):
    """The record of a stored image. `source` names its folder, and is None for an upload."""

    id: str
    width: float
    height: float
    outline_count: int
    source: str | None
    metadata: dict[str, Any]
    unit: str | None = None
    """Its unit of length, if it has one. The real width and height are in it."""
    real_width: float | None = None
    real_height: float | None = None


@dataclass(frozen=True)
class Write:
    """The state of one change, with the reason and message if it failed."""

    write_id: int | None
    """None for an item that the client could not send, such as a missing file."""
    id: str
    state: Literal["pending", "applied", "failed"]
    reason: str | None = None
    message: str | None = None


@dataclass(frozen=True)
class FailedFile:
    """A file that could not be indexed, and the cause."""

    id: str
    reason: str
    message: str


@dataclass(frozen=True)
class Collection(_FromMessage):
    """A collection's name, counts and indexed folders."""

    name: str
    images: int
    outlines: int
    segments: int
    sources: list[str]
    failed_files: int


@dataclass(frozen=True)
class Worker(_FromMessage):
    """The state of a cluster worker that searches segments."""

    name: str
    answering: bool
    segments: int
    trouble: str


@dataclass(frozen=True)
class Status(_FromMessage):
    """The state of the store, its indexer and its workers."""

    version: str
    format_version: int
    indexer_running: bool
    pending_writes: int
    collections: list[Collection]
    indexer_lag_seconds: float
    outdated_images: int
    workers: list[Worker]


def _hit(hit: api.Hit) -> Hit:
    match = {name: getattr(hit.match, name) for name in _names(cast(Any, Match))}
    label = hit.label if hit.HasField("label") else None
    stretch = Stretch.of(hit.stretch) if hit.HasField("stretch") else None
    verified = _if_set(hit, "query_covered", "covered")
    values = metadata.from_messages(hit.metadata)
    places = {name: _box(hit, name) for name in ("difference_box", "query_box", "box")}
    instances = [
        Instance(one.score, _sides(one.query_box), _sides(one.box), list(one.homography))
        for one in hit.instances
    ]
    found = {"homography": list(hit.homography) or None, "instances": instances, "unit": hit.unit or None}
    found |= _if_set(hit, "real_area", "size_ratio", "part")
    return Hit.of(hit, **match, **verified, **places, **found, label=label, stretch=stretch, metadata=values)


def _if_set(message: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(message, name) if message.HasField(name) else None for name in names}


def _sides(box: api.Region) -> list[float]:
    return [box.x, box.y, box.width, box.height]


def _box(message: Any, name: str = "difference_box") -> list[float] | None:
    return _sides(getattr(message, name)) if message.HasField(name) else None


def comparison(reply: api.CompareResponse) -> Comparison:
    """Convert the reply to a comparison."""
    median, euclidean, elastic = (
        Match.of(one if reply.HasField("median") else reply.verified)
        for one in (reply.median, reply.euclidean, reply.elastic)
    )
    first, second = list(reply.first_signature), list(reply.second_signature)
    verified = Match.of(reply.verified), reply.query_covered, reply.covered, _box(reply)
    return Comparison(median, euclidean, elastic, first, second, *verified)


def duplicate_group(group: api.DuplicateGroup) -> DuplicateGroup:
    """Convert a group of duplicates."""
    return DuplicateGroup(*(list(getattr(group, name)) for name in _names(cast(Any, DuplicateGroup))))


def search_result(reply: api.SearchResponse) -> SearchResult:
    """Convert the reply to a search."""
    hits = list(map(_hit, reply.hits))
    mode = api.Mode.Name(reply.mode).removeprefix("MODE_").lower()
    timings = Timings.of(reply.timings)
    return SearchResult(
        mode, timings.total_ms, hits, reply.exact, reply.truncated, Candidates.of(reply.candidates), timings
    )


def points(polygon: api.Polygon) -> list[tuple[float, float]]:
    """Return a polygon's vertices as (x, y) pairs."""
    return list(zip(polygon.xy[0::2], polygon.xy[1::2], strict=True))


def inspection(reply: api.InspectResponse) -> Inspection:
    """Convert the reply to an inspection."""
    outlines = [
        Outline.of(
            outline,
            points=points(outline.polygon),
            signature=list(outline.signature),
            **_if_set(outline, "parent", "label", "real_area", "real_perimeter", "part"),
        )
        for outline in reply.outlines
    ]
    return Inspection(
        _whole(reply.width),
        _whole(reply.height),
        outlines,
        [list(reply.eoac[at : at + 4]) for at in range(0, len(reply.eoac), 4)],
        reply.unit or None,
        **_if_set(reply, "real_width", "real_height"),
    )


def image(message: api.Image) -> Image:
    """Convert a stored image's record."""
    return Image.of(
        message,
        width=_whole(message.width),
        height=_whole(message.height),
        source=message.source or None,
        unit=message.unit or None,
        **_if_set(message, "real_width", "real_height"),
        metadata=metadata.from_messages(message.metadata),
    )


def _whole(size: float) -> float:
    return int(size) if size.is_integer() else size


def write(message: api.Write) -> Write:
    """Convert the state of a write."""
    state: Any = api.WriteState.Name(message.state).removeprefix("WRITE_STATE_").lower()
    return Write(
        message.write_id, message.id, state, message.error.reason or None, message.error.message or None
    )


def status(reply: api.StatusResponse) -> Status:
    """Convert the reply to a status call."""
    return Status.of(
        reply,
        collections=[Collection.of(one, sources=list(one.sources)) for one in reply.collections],
        workers=list(map(Worker.of, reply.workers)),
    )
