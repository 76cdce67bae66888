"""Tell a file's format from its first bytes."""

import re
from importlib.util import find_spec

from shapeseek.errors import Reason, ShapeseekError

GZIP_SIGNATURE = b"\x1f\x8b"
BINARY_DXF_SIGNATURE = b"AutoCAD Binary DXF"
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"

_SIGNATURES = {
    "PNG": PNG_SIGNATURE,
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
    "WEBP": rb"RIFF....WEBP",
    # A general brand is followed by those with which the file is compatible.
    "AVIF": rb"....ftyp(?:m[is]f1(?:....){1,8}?)?avi[fs]",
    "HEIC": rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)",
    "PPM": rb"P[1-6f]",
    "ICO": rb"\x00\x00\x01\x00",
    "PDF": rb"\s*%PDF-",
    # A text DXF starts with a section, after any comments. Its lines are codes and values in turn.
    "DXF": BINARY_DXF_SIGNATURE + rb"|(?:\xef\xbb\xbf)?\s*(?:999[ \r]*\n[^\n]*\n *)*+0+\s+SECTION\s",
    "SVG": GZIP_SIGNATURE,
}
# Formats that are not read, and what to do with each.
_OTHERS = {
    rb"AC10[0-3][0-9]": "a DWG drawing. Save it as DXF",
    rb"%!PS|\xc5\xd0\xd3\xc6": "PostScript, as an EPS or an old Illustrator file is. Save it as PDF or SVG",
    rb"ISO-10303-21": "a STEP model. Save a face of it as DXF",
}
NEEDS_CAD_EXTRA = "DXF needs the `cad` extra. In shapeseek's folder, run `pip install '.[cad]'`."
FORMATS = tuple(_SIGNATURES)
_ANY_SIGNATURE = re.compile(b"|".join(b"(%s)" % pattern for pattern in _SIGNATURES.values()), re.DOTALL)


def format_of(data: bytes) -> str | None:
    """Return the one of FORMATS that a file starts as, if any."""
    if found := _ANY_SIGNATURE.match(data):
        return FORMATS[(found.lastindex or 1) - 1]
    if looks_like_xml(data):
        return "SVG"
    return "PDF" if b"%PDF-" in data[:1024] else None  # Readers allow that much before the header.


def can_read_dxf() -> bool:
    """Return whether the extra that reads DXF is installed."""
    return find_spec("ezdxf") is not None


def not_an_image(data: bytes) -> ShapeseekError:
    """Return the error for a file of none of FORMATS."""
    known = (f"it is {advice}" for pattern, advice in _OTHERS.items() if re.match(pattern, data))
    cause = next(known, f"expected {', '.join(FORMATS[:-1])} or {FORMATS[-1]}")
    return ShapeseekError(Reason.NOT_AN_IMAGE, f"Not an image: {cause}.")


def looks_like_xml(data: bytes) -> bool:
    """Return whether a file starts with a tag, after any byte order mark and white space."""
    return data[:4096].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")
