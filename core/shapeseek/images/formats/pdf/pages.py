"""Make a picture of each page of a PDF, or of an Illustrator file that holds one."""

from collections.abc import Iterator

from shapeseek.errors.limits import MAX_OUTLINES, PDF_SECONDS_A_PAGE
from shapeseek.images.formats.isolation import isolated
from shapeseek.images.picture import Box, Detail, Picture

POINT = f"{25.4 / 72!r} mm"
# Each letter of a page is an outline, so a page keeps only its largest.
MAX_PAGE_OUTLINES = 1_024


def pictures_of_pdf(data: bytes, region: Box | None = None) -> Iterator[Picture]:
    """Yield each page, measured in points, with a closer view of a region or of content that is small."""
    reader = f"{__package__}.rendering:drawn_pages"
    for count, (pixels, box), closer in isolated("PDF", reader, PDF_SECONDS_A_PAGE, data, region):
        detail = closer and Detail(Picture(closer[0], None, *closer[1][2:]), closer[1][:2])
        share = min(MAX_OUTLINES // count - 1, MAX_PAGE_OUTLINES)  # A line drawing gets one more.
        yield Picture(pixels, None, box[2], box[3], detail=detail, unit=POINT, max_outlines=share)
