"""The calls that read the catalog: Get, List and Status."""

import base64
from importlib.metadata import version

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_PAGE_SIZE
from shapeseek.server import replies
from shapeseek.store import images, writes
from shapeseek.store.catalog import Catalog
from shapeseek.store.collections import all_collections, checked_name, find_collection, sources_of
from shapeseek.store.folder_files import count_rejections
from shapeseek.store.lock import running_indexer
from shapeseek.store.schema import FORMAT_VERSION
from shapeseek.store.segments import segments_of
from shapeseek.v1 import shapeseek_pb2 as api

DEFAULT_PAGE_SIZE = 100
# Under the 4 MiB that a gRPC client accepts unless it is told otherwise.
PAGE_BYTES = 3 << 20


class CatalogCalls:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def get(self, request: api.GetRequest) -> api.GetResponse:
        with self._catalog.reading() as connection:
            collection = find_collection(connection, checked_name(request.collection))
            image = images.find_image(connection, collection.key, request.id)
            return api.GetResponse(
                image=replies.image(image), preview=images.preview_of(connection, image.key)
            )

    def list(self, request: api.ListRequest) -> api.ListResponse:
        if request.page_size < 0:
            raise ShapeseekError(
                Reason.INVALID_ARGUMENT, f"page_size must not be negative, and is {request.page_size}."
            )
        size = min(request.page_size or DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE)
        try:
            after_id = base64.b64decode(request.page_token, altchars="-_", validate=True).decode()
        except ValueError as error:
            raise ShapeseekError(Reason.INVALID_ARGUMENT, "page_token is not one that List gave.") from error
        with self._catalog.reading() as connection:
            collection = find_collection(connection, checked_name(request.collection))
            found = images.list_images(connection, collection.key, after_id, size + 1)
        page, room = api.ListResponse(), PAGE_BYTES
        for image in found:
            if len(page.images) == size or room <= 0:
                page.next_page_token = base64.urlsafe_b64encode(page.images[-1].id.encode()).decode()
                break
            page.images.append(replies.image(image))
            room -= page.images[-1].ByteSize()
        return page

    def status(self, _: api.StatusRequest) -> api.StatusResponse:
        with self._catalog.reading() as connection:
            return api.StatusResponse(
                version=version("shapeseek"),
                format_version=FORMAT_VERSION,
                indexer_running=running_indexer(self._catalog.folder) is not None,
                pending_writes=writes.count_pending(connection),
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
