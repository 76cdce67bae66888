"""The `check`, `backup` and `restore` commands, which work on a store's files and not through a server."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapeseek.cli.connection import Target
from shapeseek.cli.options import DEFAULT_STORE, Collection, Json, Store
from shapeseek.cli.output.printing import escaped, print_json, print_table
from shapeseek.errors import Reason, ShapeseekError

if TYPE_CHECKING:
    from shapeseek.indexer.checking import Findings

EFFORTS = (0.25, 0.5, 1, 2, 4)
RECALL_QUERIES = 200
# An exact default search takes seconds in a large collection, so it gets fewer.
DEFAULT_SEARCH_EFFORTS, DEFAULT_SEARCH_QUERIES = (1, 4), 20
RESTORE_OR_DISCARD = "Restore a backup or, without one, give up what is damaged with --discard-damaged."


def check(
    repair: Annotated[bool, typer.Option(help="Rebuild damaged or missing segments.")] = True,
    discard_damaged: Annotated[
        bool, typer.Option("--discard-damaged", help="Remove the damaged images and writes, for good.")
    ] = False,
    recall: Annotated[
        bool, typer.Option("--recall", help="Instead, measure what the prefilter misses at each --effort.")
    ] = False,
    object_only: Annotated[
        bool,
        typer.Option("--object-only", help="With --recall, skip the default search, which takes longer."),
    ] = False,
    collection: Collection = "default",
    as_json: Json = False,
    *,
    target: Target,
) -> None:
    """Verify the store, which may be in use. The status is 1 if a problem remains."""
    if recall:
        return _print_recall(target, collection, object_only, as_json)
    if target.address():
        raise typer.BadParameter(
            "A check reads the store's own files. Give --store, on the server's machine."
        )
    store = target.store
    findings = _checked(store, repair, discard_damaged)
    intact = all(problem.repaired for problem in findings.problems)
    if as_json:
        print_json({"ok": intact, **asdict(findings)})
    else:
        for problem in findings.problems:
            print(escaped(problem.message + " Repaired." * problem.repaired))
        advice = RESTORE_OR_DISCARD if repair else "Run `shapeseek check` to repair what can be."
        print(f"The store is sound: {_sizes(findings)}." if intact else f"The store is damaged. {advice}")
    raise typer.Exit(not intact)


def _print_recall(target: Target, collection: str, object_only: bool, as_json: bool) -> None:
    from shapeseek.client.recall import measure_recall, sample_ids

    with target.connect(collection) as client:
        if not (ids := sample_ids(client, RECALL_QUERIES)):
            raise ShapeseekError(Reason.NO_SHAPE_FOUND, "The collection has no outlines to search for.")
        measured = {"object": measure_recall(client, EFFORTS, ids, "object")}
        if not object_only:
            few = ids[:DEFAULT_SEARCH_QUERIES]
            measured["default"] = measure_recall(client, DEFAULT_SEARCH_EFFORTS, few, "auto")
    if as_json:
        summaries = {
            name: {**vars(next(one for one in efforts if one.effort == 1)), "efforts": efforts}
            for name, efforts in measured.items()
        }
        print_json(summaries.pop("object") | summaries)
        return
    rows: list[tuple[object, ...]] = []
    for name, efforts in measured.items():
        rows += [(name, f"{one.effort:g}", f"{one.milliseconds:.1f}", f"{one.recall:.3f}") for one in efforts]
        rows.append((name, "exact", f"{efforts[0].exact_milliseconds:.1f}", 1))
    print_table(("search", "effort", "ms", "recall@10"), rows)


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file, such as shapes.zip.")],
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
) -> None:
    """Write the whole store, which may be in use, to one file."""
    from shapeseek.store.backups import back_up
    from shapeseek.store.catalog import Catalog

    with Catalog(store) as catalog:
        back_up(catalog, file)
    if as_json:
        print_json({"backup": str(file), "bytes": file.stat().st_size})
    else:
        print(escaped(f"Wrote {file}, of {file.stat().st_size / 1e6:,.1f} MB."))


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `backup` wrote.")],
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
) -> None:
    """Make a new store from a backup."""
    from shapeseek.indexer.running import stand_in
    from shapeseek.store import backups
    from shapeseek.store.catalog import Catalog

    backups.restore(file, store)
    with Catalog(store) as catalog:
        stand_in(catalog)  # For the writes that were still pending.
    findings = _checked(store, repair=True)
    if lasting := [problem.message for problem in findings.problems if not problem.repaired]:
        raise ShapeseekError(
            Reason.STORE_DAMAGED, f"The store was damaged when it was backed up. {lasting[0]}"
        )
    if as_json:
        print_json({"store": catalog.name, "images": findings.images, "segments": findings.segments})
    else:
        print(escaped(f"Restored {catalog.name}: {_sizes(findings)}."))


def _checked(store: str, repair: bool, discard: bool = False) -> "Findings":
    from shapeseek.indexer import checking
    from shapeseek.store.catalog import Catalog

    with Catalog(store) as catalog:
        return checking.check(catalog, repair, discard)


def _sizes(findings: "Findings") -> str:
    return f"{findings.images:,} images, {findings.segments:,} segments"
