"""The calls that read the catalog: Get, the lists and Status."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib.metadata import version

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.arguments import invalid
from shapeseek.errors.cancellation import checkpoint
from shapeseek.errors.limits import MAX_FILE_ID_BYTES, MAX_PAGE_SIZE, refuse_above
from shapeseek.server.api import replies
from shapeseek.server.api.choices import MODE_CHOICES, RANKING_CHOICES
from shapeseek.server.views import Views
from shapeseek.store.catalog import Catalog
from shapeseek.store.filters.syntax import parse_filter
from shapeseek.store.index.listing import list_ids
from shapeseek.store.originals import read_if_unchanged
from shapeseek.store.tables import images, writes
from shapeseek.store.tables.collections import all_collections, checked_name, find_collection, sources_of
from shapeseek.store.tables.folder_files import count_rejections, list_rejections
from shapeseek.store.tables.images import StoredImage
from shapeseek.store.tables.schema import FORMAT_VERSION
from shapeseek.store.tables.segments import segments_of
from shapeseek.v1 import shapeseek_pb2 as api

DEFAULT_PAGE_SIZE = 100
# Under the 4 MiB that a gRPC client accepts unless it is told otherwise.
PAGE_BYTES = 3 << 20


class CatalogCalls:
    """Answers the API's calls that only read the catalog."""

    def __init__(self, catalog: Catalog, views: Views) -> None:
        self._catalog, self._views = catalog, views

    def get(self, request: api.GetRequest) -> api.GetResponse:
        """Read one stored image with its preview and, on request, its original."""
        with self._catalog.reading() as connection:
            collection = find_collection(connection, checked_name(request.collection))
            image = images.find_image(connection, collection.key, request.id)
            reply = api.GetResponse(
                image=replies.image(image), preview=images.preview_of(connection, image.key)
            )
            origin = images.origin_of(connection, image.key) if request.with_original else None
        if origin and origin.polygon:
            from shapeseek.server.api.geometries import set_original  # It loads the kernels.

            set_original(reply, origin.polygon)
        elif origin:
            content = (
                read_if_unchanged(origin.path, origin.digest, origin.read_as)
                if origin.path
                else origin.picture
            )
            if content is None:
                message = "The file has changed since it was indexed, or the server cannot read it."
                raise ShapeseekError(Reason.ORIGINAL_GONE, message)
            reply.file = content
        return reply

    def list(self, request: api.ListRequest) -> api.ListResponse:
        """Read one page of a collection, in the order of the ids."""
        size, after_id = _page_of(request)
        if request.offset < 0:
            raise invalid(f"offset must not be negative, and is {request.offset}.")
        refuse_above(len(request.id_contains.encode()), MAX_FILE_ID_BYTES, "bytes in id_contains")
        found, total = self._following(request, after_id, size + 1)
        page, room = api.ListResponse(total_size=total), PAGE_BYTES
        for image in found:
            if len(page.images) == size or room <= 0:
                page.next_page_token = _token_after(page.images[-1].id)
                break
            page.images.append(replies.image(image))
            room -= page.images[-1].ByteSize()
        return page

    def _following(
        self, request: api.ListRequest, after_id: str, limit: int
    ) -> tuple[Sequence[StoredImage], int]:
        """Return the images of a page, and the number on all pages."""
        name, condition, offset = (
            checked_name(request.collection),
            parse_filter(request.filter),
            request.offset,
        )
        if not (condition or request.id_contains):
            with self._catalog.reading() as connection:
                whole = find_collection(connection, name)
                return images.list_images(connection, whole.key, after_id, limit, offset), whole.image_count
        following = partial(list_ids, part=request.id_contains, after_id=after_id, limit=offset + limit)
        while True:
            ids, total = self._views.search(name, condition, following)
            with self._catalog.reading() as connection:
                found = images.find_images(connection, find_collection(connection, name).key, ids[offset:])
            # Or one was deleted just now, and the page would seem to be the last.
            if len(found) == len(ids[offset:]):
                return found, total
            checkpoint()
            self._views.snapshots.follow()

    def list_failed_files(self, request: api.ListFailedFilesRequest) -> api.ListFailedFilesResponse:
        """Read one page of the folders' files, or the uploads, that could not be indexed."""
        size, after_id = _page_of(request)
        with self._catalog.reading() as connection:
            collection = find_collection(connection, checked_name(request.collection))
            if request.uploads:
                found = writes.failed_uploads(connection, collection, after_id, size + 1)
            else:
                found = list_rejections(connection, collection.key, after_id, size + 1)
        return api.ListFailedFilesResponse(
            files=(api.FailedFile(id=one.id, error=replies.error(one.error)) for one in found[:size]),
            next_page_token=_token_after(found[size - 1].id) if len(found) > size else "",
        )

    def status(self, _: api.StatusRequest) -> api.StatusResponse:
        """Report on the store, its indexer and its workers, and list the modes and rankings."""
        pending = writes.backlog(self._catalog).writes
        if not pending:  # A caller may take this to mean that its load is searchable.
            with suppress(ShapeseekError):  # On a full disk the status matters most.
                self._views.snapshots.publish_all()
        with self._catalog.reading() as connection:
            return api.StatusResponse(
                version=version("shapeseek"),
                format_version=FORMAT_VERSION,
                indexer_running=self._catalog.running_indexer() is not None,
                pending_writes=pending,
                indexer_lag_seconds=writes.lag_seconds(self._catalog),
                outdated_images=images.count_outdated(connection),
                modes=MODE_CHOICES,
                rankings=RANKING_CHOICES,
                workers=[
                    api.Worker(
                        name=name,
                        answering=worker.is_answering,
                        segments=len(worker.loaded),
                        trouble=worker.problem or "",
                    )
                    for name, worker in sorted(
                        self._views.router.connections.items() if self._views.router else ()
                    )
                ],
                collections=[
                    api.Collection(
                        name=collection.name,
                        images=collection.image_count,
                        outlines=collection.outline_count,
                        segments=len(segments_of(connection, collection.key)),
                        sources=[source.name for source in sources_of(connection, collection.key)],
                        failed_files=count_rejections(connection, collection.key),
                    )
                    for collection in all_collections(connection)
                ],
            )


def checked_page_size(asked: int) -> int:
    """Return the size of page that a request gets, or raise an error if it asks for a negative one."""
    if asked < 0:
        raise invalid(f"page_size must not be negative, and is {asked}.")
    return min(asked or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)


def _page_of(request: api.ListRequest | api.ListFailedFilesRequest) -> tuple[int, str]:
    """Return the size of a page, and the id that it follows."""
    size = checked_page_size(request.page_size)
    try:
        after_id = base64.b64decode(request.page_token, altchars="-_", validate=True).decode()
    except ValueError as error:
        raise invalid("page_token is not one that this call gave.") from error
    return size, after_id


def _token_after(last_id: str) -> str:
    return base64.urlsafe_b64encode(last_id.encode()).decode()
