"""Finding the part on a picture of a drawing sheet."""

import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image, ImageDraw

from shapeseek.client import Item
from shapeseek.images.figure import figure_of_image
from shapeseek.images.formats.decoding import decode
from shapeseek.images.sheets.parts import parts_on_sheet
from tests.drawing import encoded
from tests.parts import plate
from tests.sheets import PAGE, Style, families, placed, sheet_of

PART = plate([(20, 20, 2), (70, 40, 6), (50, 15, 3.5)])
PLAIN = Style(dpi=100)
STYLES = {
    "standard": PLAIN,
    "one weight": replace(PLAIN, thick=0.3, thin=0.3, centres="lines"),
    "one weight, touching": replace(PLAIN, thick=0.3, thin=0.3, gap=0, ends="ticks", frames=2),
    "no frame": replace(PLAIN, frames=0, ends="open arrows", gap=0),
    "grey": replace(PLAIN, fill="0.8"),
    "black": replace(PLAIN, fill="black"),
}


def assert_shows(data, part):
    figure = figure_of_image(data)
    edge, *holes = (one.points * (1, -1) * PAGE[0] / figure.width + (0, PAGE[1]) for one in figure.boundaries)
    assert [one.hole for one in figure.boundaries] == [False] + [True] * len(part.interiors)
    assert shapely.Polygon(edge, holes).boundary.hausdorff_distance(placed(part).boundary) < 0.8


@pytest.mark.parametrize("style", STYLES)
def test_the_part_and_its_holes_are_found_among_the_annotations(style):
    assert_shows(sheet_of(PART, STYLES[style]), PART)


def test_a_noisy_negative_scan_is_read_as_the_sheet_is():
    grey = np.asarray(Image.open(io.BytesIO(sheet_of(PART, Style()))).convert("L"))
    scan = 230 - 0.8 * cv2.GaussianBlur(grey, (0, 0), 0.7) + np.random.default_rng(0).normal(0, 4, grey.shape)
    assert_shows(encoded(Image.fromarray(scan.clip(0, 255).astype(np.uint8)), "JPEG", quality=70), PART)


@pytest.mark.parametrize("has_border", [False, True])
def test_an_invoice_is_no_sheet(has_border):
    page = Image.new("L", (800, 1000), 255)
    pen = ImageDraw.Draw(page)
    pen.rectangle((20, 20, 780, 980), outline=0 if has_border else 255)
    pen.regular_polygon((130, 130, 70), 5, fill=0)
    pen.line((60, 230, 740, 230), 0)
    for top in range(300, 600, 50):
        pen.rectangle((60, top, 740, top + 50), outline=0)
        pen.text((70, top + 15), "12 brackets at 4.80", 0, font_size=16)
    assert parts_on_sheet(next(decode(encoded(page)))) is None


def test_a_sheet_of_two_views_finds_the_exact_part_and_is_found_by_it(client):
    parts, sheet = families(5, 8), replace(PLAIN, has_side_view=True)
    client.upsert([Item(str(at), polygon=part, unit="mm") for at, part in enumerate(parts)], wait=True)
    [hit] = client.search(pdf := sheet_of(parts[5], sheet, "pdf"), k=1, size_tolerance=0.02).hits
    assert (hit.id, hit.size_ratio) == ("5", pytest.approx(1, 0.005)) and hit.score >= 0.85
    client.upsert([Item("sheet", pdf)], wait=True)
    other = client.search(polygon=parts[5], unit="mm", k=2).hits[1]
    assert (other.id, other.part) == ("sheet", 1) and other.score >= 0.85
    assert client.search(id="sheet", exclude_query=True).hits[0].id == "5"
