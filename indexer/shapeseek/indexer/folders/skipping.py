"""Say which kinds of file a sync passed over, and how each could be read."""

from collections import Counter

from shapeseek.images.formats.file_types import NEEDS_CAD_EXTRA, can_read_dxf

# Only the commonest kinds are named, since a folder of logs may have a new extension on every file.
MAX_KINDS = 12
OTHER = "other"
_ADVICE = {
    ".dxf": NEEDS_CAD_EXTRA,
    ".dwg": "Save them as DXF.",
    ".geojson": "`shapeseek add` stores their features.",
    ".eps": "Save them as PDF or SVG.",
    **dict.fromkeys((".shp", ".gpkg", ".kml"), "Convert them to GeoJSON, for `shapeseek add`."),
    **dict.fromkeys((".step", ".stp"), "Save a face of each as DXF."),
}


def take_unreadable(changed: dict[str, str]) -> Counter[str]:
    """Remove and count the changed files whose extra is not installed. Any that are stored stay so."""
    names = [] if can_read_dxf() else [name for name in changed if name.lower().endswith(".dxf")]
    for name in names:
        del changed[name]
    return Counter(".dxf" for _ in names)


def named_kinds(counts: Counter[str]) -> dict[str, int]:
    """Return the counts of the commonest extensions and of those that have advice, and then of the rest."""
    ranked = [(kind, count) for kind, count in counts.most_common() if kind.startswith(".")]
    named = {kind: count for at, (kind, count) in enumerate(ranked) if at < MAX_KINDS or kind in _ADVICE}
    rest = counts.total() - sum(named.values())
    return named | {OTHER: rest} if rest else named


def advice(counts: dict[str, int]) -> list[str]:
    """Return a note for each kind of file that could be read some other way."""
    return [f"The {kind} files were passed over. {text}" for kind, text in _ADVICE.items() if kind in counts]
