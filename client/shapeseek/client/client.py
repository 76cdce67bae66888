"""The blocking client."""

import builtins
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Self, TypeVar, Unpack

from shapeseek.client import results
from shapeseek.client.changes import ChangeEvent, ChangePage, change_page, events_from
from shapeseek.client.errors import InvalidInputError, ShapeseekError, WriteError, error_for
from shapeseek.client.filters import FilterLike, expression
from shapeseek.client.gallery import Connect
from shapeseek.client.inputs import Item, MetadataUpdate, Query, as_query, search_request
from shapeseek.client.options import Mode, PolygonLike, QueryOptions, Ranking, ReadAs, SearchOptions
from shapeseek.client.pictures import ImageLike
from shapeseek.client.results import (
    Collection,
    Comparison,
    DuplicateGroup,
    FailedFile,
    Image,
    Inspection,
    SearchResult,
    Status,
    Write,
)
from shapeseek.client.transport import GrpcTransport, Tls, Transport
from shapeseek.v1 import DEFAULT_PORT, geometry
from shapeseek.v1 import shapeseek_pb2 as api

T = TypeVar("T")

DEFAULT_ADDRESS = f"127.0.0.1:{DEFAULT_PORT}"
ITEMS_PER_CALL = 250
ITEMS_PER_LOAD_CALL, LOAD_CALLS_AHEAD = 1_000, 20
BYTES_PER_CALL = 8 << 20
SEARCHES_PER_STREAM = 32
# A notebook waits this long for a picture of a result.
PREVIEW_SECONDS = 10
# `watch` asks again after this long without a change, and so notices a dead connection by its timeout.
WATCH_SECONDS = 20


class Client:
    """One connection to a server, which threads may share.

    `timeout` is in seconds, for each call to the server; a long `upsert` makes many. A call is tried again
    for `retry_for` seconds while the server is out of reach, and until its timeout while the server is busy;
    0 turns both off.
    """

    def __init__(
        self,
        address: str | Transport = DEFAULT_ADDRESS,
        *,
        collection: str = "default",
        timeout: float | None = 60,
        api_key: str | None = None,
        tls: Tls | None = None,
        retry_for: float = 10,
    ) -> None:
        self._transport = (
            GrpcTransport(address, timeout, api_key, tls, retry_for) if isinstance(address, str) else address
        )
        self._call = self._transport.call
        self.collection = collection
        self._watch_seconds = min(WATCH_SECONDS, timeout / 2) if timeout else WATCH_SECONDS
        self._reconnect: Callable[..., Any] = (
            partial(Client, address, timeout=PREVIEW_SECONDS, api_key=api_key, tls=tls, retry_for=0)
            if isinstance(address, str)
            else lambda collection: nullcontext(Client(address, collection=collection))
        )

    def _connector(self) -> Connect:
        """Return a function that opens the current collection again, even after this client has closed."""
        return partial(self._reconnect, collection=self.collection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection."""
        self._transport.close()

    def search(
        self,
        image: ImageLike = None,
        *,
        polygon: PolygonLike = None,
        id: str | None = None,
        strokes: Iterable[PolygonLike] | None = None,
        outline: int = 0,
        region: Sequence[float] | None = None,
        read_as: ReadAs = "auto",
        id_collection: str | None = None,
        unit: str | None = None,
        k: int | None = None,
        offset: int = 0,
        mode: Mode = "auto",
        ranking: Ranking | None = None,
        exact: bool = False,
        effort: float | None = None,
        max_distance: float | None = None,
        min_score: float | None = None,
        each_outline: bool = False,
        min_area: float | None = None,
        max_area: float | None = None,
        size_tolerance: float | None = None,
        filter: FilterLike = None,
        mirror: bool = True,
        max_rotation: float | None = None,
        exclude_query: bool = False,
    ) -> SearchResult:
        """Find the k stored images most like an image, a polygon, a stored id or strokes (see `Query`).

        k is 10 unless given; with `max_distance` or `min_score` it is 10,000. With no `ranking`, the hits
        are verified and ordered by score; but those of a one-ring polygon are ordered by the median distance.
        """
        query = Query(
            image, polygon, id, strokes, outline, region, read_as, id_collection=id_collection, unit=unit
        )
        request = search_request(
            self.collection,
            query,
            mode,
            ranking,
            filter,
            mirror,
            k=k,
            offset=offset,
            exact=exact,
            effort=effort,
            max_distance=max_distance,
            min_score=min_score,
            each_outline=each_outline,
            min_area=min_area,
            max_area=max_area,
            size_tolerance=size_tolerance,
            max_rotation=max_rotation,
            exclude_query=exclude_query,
        )
        return results.search_result(self._call("Search", request)).with_pictures(self._connector())

    def search_many(
        self, queries: Iterable[Query | ImageLike], **options: Unpack[SearchOptions]
    ) -> Iterator[SearchResult | ShapeseekError]:
        """Yield each query's result, or its error, in order. The options are those of `search`."""
        for chunk in _chunks(queries, SEARCHES_PER_STREAM):
            requests = [
                _attempt(search_request, self.collection, as_query(query), **options) for query in chunk
            ]
            sendable = [
                api.SearchStreamRequest(search=one) for one in requests if isinstance(one, api.SearchRequest)
            ]
            replies = iter(self._call("SearchStream", sendable))
            for request in requests:
                if isinstance(request, ShapeseekError):
                    yield request
                elif (reply := next(replies)).HasField("error"):
                    yield error_for(reply.error.reason, reply.error.message)
                else:
                    yield results.search_result(reply.result).with_pictures(self._connector())

    def compare(
        self,
        first: Query | ImageLike,
        second: Query | ImageLike,
        *,
        mirror: bool = True,
        max_rotation: float | None = None,
    ) -> Comparison:
        """Return the distances between two shapes, and the transform from the first to the second."""
        request = api.CompareRequest(
            collection=self.collection,
            first=as_query(first).message(),
            second=as_query(second).message(),
            no_mirror=not mirror,
            max_rotation=max_rotation,
        )
        return results.comparison(self._call("Compare", request))

    def inspect(self, image: ImageLike = None, **query: Unpack[QueryOptions]) -> Inspection:
        """Return the outlines of a shape, the main object first. It takes the fields of `Query`."""
        request = api.InspectRequest(collection=self.collection, query=Query(image, **query).message())
        return results.inspection(self._call("Inspect", request))

    def duplicates(
        self,
        *,
        min_score: float | None = None,
        filter: FilterLike = None,
        mirror: bool = True,
        max_rotation: float | None = None,
    ) -> builtins.list[DuplicateGroup]:
        """Return the groups of near-identical images, the largest first. `min_score` defaults to 0.85."""
        request = api.FindDuplicatesRequest(
            collection=self.collection,
            min_score=min_score,
            filter=expression(filter),
            no_mirror=not mirror,
            max_rotation=max_rotation,
        )
        groups = self._call("FindDuplicates", request).groups
        return [results.duplicate_group(group).with_pictures(self._connector()) for group in groups]

    def upsert(self, items: Iterable[Item], *, wait: bool = False) -> builtins.list[Write]:
        """Store items, in order. On return they are durable and, with `wait`, searchable.

        Raises WriteError if any is known to have failed, after all the others have gone ahead. Without
        `wait`, a bad picture is found only later: see `writes`.
        """
        return self._outcomes(self._in_batches("Upsert", "items", items), wait)

    def load(self, items: Iterable[Item]) -> Iterator[Write]:
        """Store any number of items in flat memory, and yield each one's outcome once it is known.

        A failed write is yielded like any other. Nothing is sent until the result is iterated.
        """
        sent: deque[builtins.list[Write]] = deque()
        for written in self._batches("Upsert", "items", items, ITEMS_PER_LOAD_CALL):
            sent.append(written)
            # The indexer works on earlier calls while later ones are prepared.
            if len(sent) > LOAD_CALLS_AHEAD:
                yield from self._settled(sent.popleft())
        while sent:
            yield from self._settled(sent.popleft())

    def update_metadata(
        self,
        updates: Mapping[str, Mapping[str, Any]] | Iterable[MetadataUpdate],
        *,
        wait: bool = False,
    ) -> builtins.list[Write]:
        """Change metadata, as `upsert` stores images. A mapping gives the names to set, by id."""
        each = (MetadataUpdate(*one) for one in updates.items()) if isinstance(updates, Mapping) else updates
        return self._outcomes(self._in_batches("UpdateMetadata", "updates", each), wait)

    def delete(self, ids: Iterable[str], *, wait: bool = False) -> builtins.list[Write]:
        """Remove images, as `upsert` stores them. An id that is not stored is no error."""
        chunks = _chunks([ids] if isinstance(ids, str) else ids, ITEMS_PER_CALL)
        return self._outcomes([write for chunk in chunks for write in self._write("Delete", ids=chunk)], wait)

    def create_collection(self, name: str | None = None, *, wait: bool = True) -> Write:
        """Make an empty collection, by default the client's own, unless it exists."""
        return self._outcomes(self._write("CreateCollection", collection=name or self.collection), wait)[0]

    def delete_collection(self, name: str, *, wait: bool = True) -> Write:
        """Remove a collection with all its images."""
        return self._outcomes(self._write("DeleteCollection", collection=name), wait)[0]

    def _write(self, method: str, **fields: Any) -> builtins.list[Write]:
        # The id lets the server tell a retry from a new call.
        fields = {"collection": self.collection, "request_id": uuid.uuid4().hex, **fields}
        reply = self._call(method, getattr(api, f"{method}Request")(**fields))
        return [results.write(write) for write in reply.writes]

    def _in_batches(
        self, method: str, field: str, changes: Iterable[Item | MetadataUpdate]
    ) -> builtins.list[Write]:
        return [write for batch in self._batches(method, field, changes, ITEMS_PER_CALL) for write in batch]

    def _batches(
        self, method: str, field: str, changes: Iterable[Item | MetadataUpdate], size: int
    ) -> Iterator[builtins.list[Write]]:
        """Send changes in calls of up to `size`, and yield the writes of each call in order."""
        batch: builtins.list[Any] = []
        unsent: dict[int, Write] = {}
        room = BYTES_PER_CALL

        def send() -> builtins.list[Write]:
            written = self._write(method, **{field: batch}) if batch else []
            for place, write in unsent.items():
                written.insert(place, write)
            batch.clear()
            unsent.clear()
            return written

        for change in changes:
            message: Any = _attempt(change.message)
            if isinstance(message, ShapeseekError):
                failed = Write(None, change.id, "failed", message.reason, message.message)
                unsent[len(batch) + len(unsent)] = failed
            else:
                room = (room if batch else BYTES_PER_CALL) - message.ByteSize()
                batch.append(message)
            if (batch and room <= 0) or len(batch) + len(unsent) == size:
                yield send()
        yield send()

    def writes(self, write_ids: Iterable[int], *, wait: bool = False) -> builtins.list[Write]:
        """Return the states of earlier writes. With `wait`, return only once none is pending."""
        return [
            results.write(write)
            for chunk in _chunks(write_ids, ITEMS_PER_CALL)
            for write in self._call("GetWrites", api.GetWritesRequest(write_ids=chunk, wait=wait)).writes
        ]

    def _settled(self, written: builtins.list[Write]) -> builtins.list[Write]:
        """Wait for the writes that are pending, and return the outcomes of all."""
        pending = [write.write_id for write in written if write.write_id and write.state == "pending"]
        outcomes = {write.write_id: write for write in self.writes(pending, wait=True)}
        return [
            outcome
            if (outcome := outcomes.get(write.write_id, write)).id == write.id
            else replace(outcome, id=write.id)
            for write in written
        ]

    def _outcomes(self, written: builtins.list[Write], wait: bool) -> builtins.list[Write]:
        written = self._settled(written) if wait else written
        if any(write.state == "failed" for write in written):
            raise WriteError(written)
        return written

    def get(self, id: str) -> Image:
        """Return a stored image's record, or raise NotFoundError if no image has the id."""
        return results.image(self._call("Get", api.GetRequest(collection=self.collection, id=id)).image)

    def preview(self, id: str) -> bytes:
        """Return a small PNG or JPEG of a stored picture, or no bytes for a polygon."""
        return bytes(self._call("Get", api.GetRequest(collection=self.collection, id=id)).preview)

    def original(self, id: str) -> bytes | builtins.list[tuple[float, float]] | dict[str, Any]:
        """Return what an image was made from: a file's content, a polygon, or a GeoJSON geometry."""
        reply = self._call("Get", api.GetRequest(collection=self.collection, id=id, with_original=True))
        if reply.HasField("geometry"):
            return geometry.from_message(reply.geometry)
        return results.points(reply.polygon) if reply.HasField("polygon") else bytes(reply.file)

    def list(
        self, *, filter: FilterLike = None, id_contains: str = "", page_size: int = 1_000
    ) -> Iterator[Image]:
        """Iterate over the images that pass the filter, in order of id, fetching a page at a time.

        With `id_contains`, an image's id must also contain that text, in any letter case.
        """
        request = api.ListRequest(
            collection=self.collection,
            page_size=page_size,
            filter=expression(filter),
            id_contains=id_contains,
        )
        return (results.image(image) for page in self._pages("List", request) for image in page.images)

    def count(self, *, filter: FilterLike = None, id_contains: str = "") -> int:
        """Return the number of images that `list` would give."""
        request = api.ListRequest(
            collection=self.collection, page_size=1, filter=expression(filter), id_contains=id_contains
        )
        return int(self._call("List", request).total_size)

    def failed_files(self, *, uploads: bool = False) -> Iterator[FailedFile]:
        """Iterate over the folders' files that could not be indexed, or over the last week's such uploads."""
        pages = self._pages(
            "ListFailedFiles", api.ListFailedFilesRequest(collection=self.collection, uploads=uploads)
        )
        return (
            FailedFile(one.id, one.error.reason, one.error.message) for page in pages for one in page.files
        )

    def _pages(self, method: str, request: Any) -> Iterator[Any]:
        while True:
            yield (page := self._call(method, request))
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def watch(
        self,
        resume_token: str | None = None,
        *,
        existing: bool = True,
        follow: bool = True,
        filter: FilterLike = None,
    ) -> Iterator[ChangeEvent]:
        """Iterate over the collection's changes after a token, and with `follow` wait for more.

        Without a token, the `existing` images come first. An event of the kind `caught_up` comes each time
        that the present is reached. HistoryLostError means that the token is no longer good.
        """
        read = partial(self._changes, self.collection, existing=existing, filter=filter)

        def page_after(page: ChangePage) -> ChangePage:
            return read(page.resume_token, self._watch_seconds if page.caught_up else 0)

        return events_from(read(resume_token, 0), page_after, follow)

    def changes(
        self,
        resume_token: str | None = None,
        *,
        existing: bool = True,
        wait_seconds: float = 0,
        filter: FilterLike = None,
    ) -> ChangePage:
        """Return the next page of what `watch` yields. If there is no change, wait up to `wait_seconds`."""
        return self._changes(self.collection, resume_token, wait_seconds, existing, filter)

    def _changes(
        self, collection: str, token: str | None, seconds: float, existing: bool, filter: FilterLike
    ) -> ChangePage:
        request = api.ListChangesRequest(
            collection=collection,
            resume_token=token or "",
            skip_existing=not existing,
            filter=expression(filter),
            page_size=1_000,
            wait_seconds=seconds,
        )
        return change_page(self._call("ListChanges", request))

    def collections(self) -> builtins.list[Collection]:
        """Return all of the store's collections."""
        return self.status().collections

    def status(self) -> Status:
        """Return the state of the store and its indexer."""
        return results.status(self._call("Status", api.StatusRequest()))


def _chunks(values: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(values)
    while chunk := list(islice(remaining, size)):
        yield chunk


def _attempt(build: Callable[..., T], *arguments: Any, **options: Any) -> T | ShapeseekError:
    try:
        return build(*arguments, **options)
    except InvalidInputError as error:
        return error
