"""check, backup and restore. They name files, so they work on a store and never through a server."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapeseek.cli.options import DEFAULT_STORE, Json, Store
from shapeseek.cli.output import plain, print_json

if TYPE_CHECKING:
    from shapeseek.indexer.checking import Findings


def check(
    repair: Annotated[bool, typer.Option(help="Rebuild damaged or missing segments.")] = True,
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
) -> None:
    """Verify the store, which may be in use. The status is 1 if a problem remains."""
    findings = _checked(store, repair)
    sound = all(problem.repaired for problem in findings.problems)
    if as_json:
        print_json({"ok": sound, **asdict(findings)})
    else:
        for problem in findings.problems:
            print(plain(problem.message + " Repaired." * problem.repaired))
        advice = "Restore a backup." if repair else "Run `shapeseek check` to repair what can be."
        print(f"The store is sound: {_sizes(findings)}." if sound else f"The store is damaged. {advice}")
    raise typer.Exit(not sound)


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
        print(plain(f"Wrote {file}, of {file.stat().st_size / 1e6:,.1f} MB."))


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `backup` wrote.")],
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
) -> None:
    """Make a new store from a backup."""
    from shapeseek.errors import Reason, ShapeseekError
    from shapeseek.indexer.indexer import stand_in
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
        print_json({"store": str(store), "images": findings.images, "segments": findings.segments})
    else:
        print(plain(f"Restored {store}: {_sizes(findings)}."))


def _checked(store: Path, repair: bool) -> "Findings":
    from shapeseek.indexer import checking
    from shapeseek.store.catalog import Catalog

    with Catalog(store) as catalog:
        return checking.check(catalog, repair)


def _sizes(findings: "Findings") -> str:
    return f"{findings.images:,} images, {findings.segments:,} segments"
