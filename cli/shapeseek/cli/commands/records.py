"""The `add`, `update`, `delete`, `get` and `list` commands."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shapeseek.cli.connection import Target
from shapeseek.cli.options import Collection, Filter, Json, ReadAs, Unit
from shapeseek.cli.output.printing import escaped, extent, print_failure, print_json
from shapeseek.errors import Reason, ShapeseekError

if TYPE_CHECKING:
    from shapeseek.client import Write

GEOJSON_SUFFIXES = (".geojson", ".json", ".geojsonl", ".ndjson", ".jsonl")

Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Stored images.")]


def add(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Image or GeoJSON files.")],
    image_id: Annotated[
        str | None, typer.Option("--id", help="The id of a single image.", show_default="its path")
    ] = None,
    metadata: Annotated[str, typer.Option(metavar="JSON", help="An object to keep with each image.")] = "{}",
    create_only: Annotated[bool, typer.Option("--create-only", help="Never replace a stored image.")] = False,
    id_property: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The property that holds a feature's id.", show_default="PATH#N"),
    ] = None,
    unit: Unit = None,
    read_as: ReadAs = None,
    collection: Collection = "default",
    as_json: Json = False,
    *,
    target: Target,
) -> None:
    """Upload images, or each feature of GeoJSON files, and wait until they are searchable."""
    from shapeseek.client import Item

    if image_id is not None and len(images) > 1:
        raise typer.BadParameter("--id names one image, and there are several.")
    if id_property is not None and not any(map(_is_geojson, images)):
        raise typer.BadParameter("--id-property needs a GeoJSON file.")
    if image_id is not None and id_property is not None:
        raise typer.BadParameter("--id stores a whole file as one image, so it takes no --id-property.")
    fields, report = _json_object(metadata), _Report("Stored", as_json)

    def items() -> Iterator[Item]:
        for path in images:
            name = path.as_posix() if image_id is None else image_id
            item = Item(name, path, None, fields, read_as or "auto", create_only=create_only, unit=unit)
            if image_id is None and _is_geojson(path):
                from shapeseek.cli.commands.features import feature_items

                yield from feature_items(path, item, id_property, report.failure)
            else:
                yield item

    with target.connect(collection, create=True) as client:
        report.writes(client.load(items()))
    raise typer.Exit(report.failed)


def _is_geojson(path: Path) -> bool:
    return path.suffix.lower() in GEOJSON_SUFFIXES


def _json_object(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text).items())
    except (ValueError, AttributeError):
        raise typer.BadParameter('--metadata must be a JSON object, such as {"kind": "logo"}.') from None


def update(
    ids: Ids,
    metadata: Annotated[str, typer.Option(metavar="JSON", help="The names to set; null removes one.")],
    replace: Annotated[bool, typer.Option("--replace", help="Remove every other name.")] = False,
    collection: Collection = "default",
    as_json: Json = False,
    *,
    target: Target,
) -> None:
    """Change stored images' metadata."""
    from shapeseek.client import MetadataUpdate

    fields = _json_object(metadata)
    updates = (MetadataUpdate(image_id, fields, replace) for image_id in ids)
    with target.connect(collection) as client:
        _report_writes(lambda: client.update_metadata(updates, wait=True), "Updated", as_json)


def delete(
    ids: Ids,
    collection: Collection = "default",
    as_json: Json = False,
    *,
    target: Target,
) -> None:
    """Remove uploaded images."""
    with target.connect(collection) as client:
        _report_writes(lambda: client.delete(ids, wait=True), "No longer stored:", as_json)


class _Report:
    """Prints what became of each write, and remembers whether any failed."""

    def __init__(self, done: str, as_json: bool) -> None:
        self._done, self._as_json, self.failed = done, as_json, False

    def failure(self, image_id: str, reason: str, message: str) -> None:
        self.failed = True
        print_failure(self._as_json, "id", image_id, reason, message)

    def writes(self, writes: Iterable["Write"]) -> None:
        for write in writes:
            if write.reason:
                self.failure(write.id, write.reason, write.message or "")
            elif self._as_json:
                print(json.dumps({"id": write.id, "write_id": write.write_id, "state": write.state}))
            else:
                print(escaped(f"{self._done} {write.id}"))


def _report_writes(write_all: Callable[[], list["Write"]], done: str, as_json: bool) -> None:
    from shapeseek.client import WriteError

    report = _Report(done, as_json)
    try:
        report.writes(write_all())
    except WriteError as error:
        report.writes(error.writes)
    raise typer.Exit(report.failed)


def get(
    ids: Ids,
    original: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save what it was made from in this new file.")
    ] = None,
    preview: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save a small PNG or JPEG of it in this new file.")
    ] = None,
    collection: Collection = "default",
    as_json: Json = False,
    *,
    target: Target,
) -> None:
    """Show stored images' records."""
    from shapeseek.client import NotFoundError

    if (original or preview) and len(ids) > 1:
        raise typer.BadParameter("--original and --preview save one image, and there are several.")
    failed = False
    with target.connect(collection) as client:
        for image_id in ids:
            try:
                image = client.get(image_id)
                if original:
                    content = client.original(image_id)
                    _save(original, content if isinstance(content, bytes) else json.dumps(content).encode())
                if preview:
                    _save(preview, client.preview(image_id))
            except NotFoundError as error:
                failed = True
                print_failure(as_json, "id", image_id, error.reason, error.message)
                continue
            if as_json:
                print_json(image)
            else:
                origin = f"from the folder {image.source}" if image.source else "uploaded"
                figures = f"{extent(image)}, outlines: {image.outline_count}"
                fields = json.dumps(image.metadata, ensure_ascii=False)
                print(escaped(f"{image.id}: {figures}, {origin}, metadata: {fields}"))
    raise typer.Exit(failed)


def _save(path: Path, content: bytes) -> None:
    if not content:
        raise ShapeseekError(Reason.INVALID_ARGUMENT, "A polygon has no preview.")
    try:
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise ShapeseekError(Reason.INVALID_ARGUMENT, f"Cannot write {path}: {error.strerror}.") from error


def list_images(
    failed: Annotated[
        bool, typer.Option("--failed", help="List the files that could not be indexed.")
    ] = False,
    filter: Filter = None,
    id_contains: Annotated[
        str, typer.Option(metavar="TEXT", help="Only ids that contain this, in any letter case.")
    ] = "",
    count: Annotated[bool, typer.Option("--count", help="Print only how many there are.")] = False,
    collection: Collection = "default",
    as_json: Json = False,
    *,
    target: Target,
) -> None:
    """List a collection's ids."""
    from shapeseek.client import FailedFile

    with target.connect(collection) as client:
        if count:
            print(
                len([*client.failed_files()])
                if failed
                else client.count(filter=filter, id_contains=id_contains)
            )
            return
        for one in client.failed_files() if failed else client.list(filter=filter, id_contains=id_contains):
            if as_json:
                print_json(one)
            else:
                print(escaped(f"{one.id}: {one.message}" if isinstance(one, FailedFile) else one.id))
