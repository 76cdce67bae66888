"""Group a DXF file's tags into records, and find its unit, layers, blocks and entities.

ezdxf's own documents refuse files whose tables or objects are flawed, as many programs' are, and take longer
to build than all the rest of the work. So only its tag readers are used here.
"""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ezdxf.lldxf.tagger import binary_tags_loader
from ezdxf.recover import bytes_loader

from shapeseek.images.formats.file_types import BINARY_DXF_SIGNATURE

# By the value of $INSUNITS.
UNITS = {1: "in", 2: "ft", 3: "mi", 4: "mm", 5: "cm", 6: "m", 7: "km", 8: "0.001 mil", 9: "mil", 10: "yd"}
UNITS |= {11: "0.1 nm", 12: "nm", 13: "um", 14: "dm", 15: "10 m", 16: "100 m", 21: "1.000002 ft"}
FROZEN = 1
_ANNOTATION_LAYER = re.compile(
    r"(?<![a-z])(dim(ension)?s?|text|notes?|anno[a-z]*|title[a-z]*|border|cent(er|re) ?(line|mark)s?"
    r"|construction|defpoints)(?![a-z])"
)
_BROKEN_LINETYPE = re.compile("cent[er]|dash|dot|hidden|phantom")


class Record:
    """An entity or a table's entry: its kind and its tags, each a group code and a value."""

    __slots__ = ("kind", "last", "tags", "vertices")

    def __init__(self, kind: str, tags: list[tuple[int, Any]]) -> None:
        self.kind, self.tags, self.last = kind, tags, dict(tags)
        self.vertices: list[Record] = []

    def name(self, code: int, default: str = "") -> str:
        """Return a tag's text in lower case, since names in a DXF have no case."""
        return _text(self.last[code]).lower() if code in self.last else default

    def number(self, code: int, default: float = 0) -> float:
        """Return a tag's value as a number."""
        return float(self.last.get(code, default))

    def flags(self, code: int = 70) -> int:
        """Return a tag's value as a whole number."""
        return int(self.number(code))

    def point(self, code: int, default_z: float = 0) -> tuple[float, float, float]:
        """Return the x, y and z that start at a group code."""
        get = self.last.get
        return float(get(code, 0)), float(get(code + 10, 0)), float(get(code + 20, default_z))

    def numbers(self, code: int) -> list[float]:
        """Return the values of all the tags that have a group code."""
        return [float(value) for other, value in self.tags if other == code]


@dataclass
class Document:
    """What a DXF file holds. Names are in lower case."""

    unit: str | None = None
    entities: list[Record] = field(default_factory=list)
    blocks: dict[str, list[Record]] = field(default_factory=dict)
    """Each block's own record, and then its entities."""
    layers: dict[str, Record] = field(default_factory=dict)
    linetypes: dict[str, Record] = field(default_factory=dict)

    def is_hidden(self, layer: str) -> bool:
        """Say whether a layer is frozen or switched off."""
        return layer in self.layers and bool(
            self.layers[layer].flags() & FROZEN or self.layers[layer].number(62) < 0
        )

    def is_annotation(self, layer: str, linetype: str) -> bool:
        """Say whether a line is dashed, is not plotted, or is on a layer that is named for annotations."""
        if entry := self.layers.get(layer):
            linetype = entry.name(6) if linetype == "bylayer" else linetype
        pattern = self.linetypes.get(linetype)
        is_broken = min(pattern.numbers(49), default=0) < 0 if pattern else _BROKEN_LINETYPE.search(linetype)
        return bool(is_broken or _ANNOTATION_LAYER.search(layer) or (entry and not entry.number(290, 1)))


def read_document(data: bytes) -> Document:
    """Read a text or binary DXF file. Raise ValueError or an error of ezdxf's if it is damaged."""
    if data.startswith(BINARY_DXF_SIGNATURE):
        tags = binary_tags_loader(data)
    else:
        tags = bytes_loader(io.BytesIO(data.removeprefix(b"\xef\xbb\xbf").lstrip()))
    document, section, is_whole = Document(), "", False
    entities = document.entities
    for record in _records(tags):
        if record.kind == "SECTION":
            section, entities = _text(record.tags[0][1]).upper() if record.tags else "", document.entities
            document.unit = document.unit or _unit(record)
        elif record.kind in ("ENDSEC", "EOF"):
            section, is_whole = "", is_whole or section == "ENTITIES" or record.kind == "EOF"
        elif record.kind in ("LAYER", "LTYPE"):
            (document.layers if record.kind == "LAYER" else document.linetypes)[record.name(2)] = record
        elif record.kind == "BLOCK":
            entities = document.blocks[record.name(2)] = [record]
        elif record.kind == "VERTEX" and entities:
            entities[-1].vertices.append(record)
        elif section in ("BLOCKS", "ENTITIES") and record.kind not in ("SEQEND", "ENDBLK"):
            entities.append(record)
        if is_whole and document.blocks:  # The rest is objects and a thumbnail.
            break
    if not is_whole:
        raise ValueError("it ends before its last entity.")
    return document


def _records(tags: Iterable[Any]) -> Iterator[Record]:
    kind, held = "", list[tuple[int, Any]]()
    for tag in tags:
        if code := tag.code:
            held.append((code, tag.value))
        else:
            yield Record(kind, held)
            kind, held = _text(tag.value).upper(), []
    yield Record(kind, held)


def _unit(header: Record) -> str | None:
    for (code, name), (_, value) in zip(header.tags, header.tags[1:], strict=False):
        if code == 9 and _text(name) == "$INSUNITS":
            return UNITS.get(int(float(value)))
    return None


def _text(value: bytes | str) -> str:
    # Names are only compared with each other and with ASCII, so any one-byte encoding serves.
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip()
