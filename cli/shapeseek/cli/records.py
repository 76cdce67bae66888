"""add, get, list, delete and status."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shapeseek.cli.connection import connect
from shapeseek.cli.options import DEFAULT_STORE, Collection, Json, ReadAs, Server, Store
from shapeseek.cli.output import plain, print_failure, print_json, print_table

if TYPE_CHECKING:
    from shapeseek.client import Write

Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Stored images.")]


def add(
    context: typer.Context,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Image files.")],
    image_id: Annotated[
        str | None, typer.Option("--id", help="The id of a single image.", show_default="its path")
    ] = None,
    metadata: Annotated[str, typer.Option(metavar="JSON", help="An object to keep with each image.")] = "{}",
    read_as: ReadAs = None,
    store: Store = DEFAULT_STORE,
    server: Server = None,
    collection: Collection = "default",
    as_json: Json = False,
) -> None:
    """Upload images, and wait until they are searchable."""
    from shapeseek.client import Item

    if image_id is not None and len(images) > 1:
        raise typer.BadParameter("--id names one image, and there are several.")
    fields = _json_object(metadata)
    items = (
        Item(
            path.as_posix() if image_id is None else image_id,
            image=path,
            metadata=fields,
            read_as=read_as or "auto",
        )
        for path in images
    )
    with connect(context, store, server, collection, create=True) as client:
        _report_writes(lambda: client.upsert(items, wait=True), "Stored", as_json)


def _json_object(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text).items())
    except (ValueError, AttributeError):
        raise typer.BadParameter('--metadata must be a JSON object, such as {"kind": "logo"}.') from None


def delete(
    context: typer.Context,
    ids: Ids,
    store: Store = DEFAULT_STORE,
    server: Server = None,
    collection: Collection = "default",
    as_json: Json = False,
) -> None:
    """Remove uploaded images."""
    with connect(context, store, server, collection) as client:
        _report_writes(lambda: client.delete(ids, wait=True), "No longer stored:", as_json)


def _report_writes(write_all: Callable[[], list["Write"]], done: str, as_json: bool) -> None:
    from shapeseek.client import WriteError

    try:
        writes = write_all()
    except WriteError as error:
        writes = error.writes
    for write in writes:
        if write.reason:
            print_failure(as_json, "id", write.id, write.reason, write.message or "")
        elif as_json:
            print_json({"id": write.id, "write_id": write.write_id, "state": write.state})
        else:
            print(plain(f"{done} {write.id}"))
    raise typer.Exit(any(write.reason for write in writes))


def get(
    context: typer.Context,
    ids: Ids,
    store: Store = DEFAULT_STORE,
    server: Server = None,
    collection: Collection = "default",
    as_json: Json = False,
) -> None:
    """Show stored images' records."""
    from shapeseek.client import NotFoundError

    failed = False
    with connect(context, store, server, collection) as client:
        for image_id in ids:
            try:
                image = client.get(image_id)
            except NotFoundError as error:
                failed = True
                print_failure(as_json, "id", image_id, error.reason, error.message)
                continue
            if as_json:
                print_json(image)
            else:
                origin = f"from the folder {image.source}" if image.source else "uploaded"
                figures = f"{image.width:g} x {image.height:g}, outlines: {image.outline_count}"
                fields = json.dumps(image.metadata, ensure_ascii=False)
                print(plain(f"{image.id}: {figures}, {origin}, metadata: {fields}"))
    raise typer.Exit(failed)


def list_images(
    context: typer.Context,
    store: Store = DEFAULT_STORE,
    server: Server = None,
    collection: Collection = "default",
    as_json: Json = False,
) -> None:
    """List a collection's ids."""
    with connect(context, store, server, collection) as client:
        for image in client.list():
            if as_json:
                print_json(image)
            else:
                print(plain(image.id))


def status(
    context: typer.Context,
    store: Store = DEFAULT_STORE,
    server: Server = None,
    collection: Annotated[
        str | None, typer.Option(envvar="SHAPESEEK_COLLECTION", metavar="NAME", help="Only this collection.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Report on the store and its indexer."""
    with connect(context, store, server, "") as client:
        found = client.status()
    shown = [one for one in found.collections if collection in (None, one.name)]
    if as_json:
        totals = {"images": sum(one.images for one in shown), "outlines": sum(one.outlines for one in shown)}
        print_json({**totals, **vars(found), "collections": shown})
        return
    print(f"shapeseek {found.version}, store format {found.format_version}")
    indexer = "running" if found.indexer_running else "not running"
    print(f"Indexer: {indexer}; pending writes: {found.pending_writes:,}")
    rows = [
        (
            one.name,
            f"{one.images:,}",
            f"{one.outlines:,}",
            one.segments,
            f"{one.failed_files:,}",
            ", ".join(one.sources),
        )
        for one in shown
    ]
    print_table(("collection", "images", "outlines", "segments", "failed files", "folders"), rows)
