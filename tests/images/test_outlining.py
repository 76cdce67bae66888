import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageOps

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.images.figure import figure_of_image, figure_of_polygon
from shapeseek.shapes.matching import Ranking, compare
from shapeseek.shapes.tracing import trace_boundaries
from tests.drawing import SQUARE, blob, coverage, disc, encoded, fitted, star, svg, svg_polygon

SHAPE = fitted(blob(3))
WHITE_ON_BLACK = coverage(SHAPE)


def on_transparent(colour):
    image = Image.new("RGBA", WHITE_ON_BLACK.size, colour)
    image.putalpha(WHITE_ON_BLACK)
    return image


def tight(image):
    return image.crop(WHITE_ON_BLACK.point(lambda value: 255 * (value > 200)).getbbox())


VARIANTS = {
    "white on black": encoded(WHITE_ON_BLACK),
    "black on white": encoded(ImageOps.invert(WHITE_ON_BLACK)),
    "black on transparent": encoded(on_transparent("black")),
    "white on transparent": encoded(on_transparent("white")),
    "opaque alpha": encoded(ImageOps.invert(WHITE_ON_BLACK).convert("RGBA")),
    "equal brightness": encoded(ImageOps.colorize(WHITE_ON_BLACK, (200, 60, 60), (40, 141, 60))),
    "zero and one": encoded(WHITE_ON_BLACK.point(lambda value: value > 127)),
    "one bit": encoded(WHITE_ON_BLACK.convert("1", dither=Image.Dither.NONE)),
    "sixteen bits": encoded(Image.fromarray(np.asarray(WHITE_ON_BLACK).astype(np.uint16) * 100 + 3000)),
    "floats": encoded(Image.fromarray(np.asarray(WHITE_ON_BLACK).astype(np.float32) / 255), "TIFF"),
    "jpeg": encoded(ImageOps.invert(WHITE_ON_BLACK), "JPEG", quality=60),
    "cmyk": encoded(WHITE_ON_BLACK.convert("CMYK"), "JPEG"),
    "gif": encoded(on_transparent("red"), "GIF"),
    "webp": encoded(on_transparent("blue"), "WEBP"),
    "cropped tight": encoded(tight(WHITE_ON_BLACK)),
    "cropped tight, inverted": encoded(tight(ImageOps.invert(WHITE_ON_BLACK))),
    "svg": svg(svg_polygon(SHAPE)),
    "white svg": svg(svg_polygon(SHAPE, 'fill="white"')),
    "svg with a ground": svg(
        '<rect width="160" height="160" fill="#246"/>' + svg_polygon(SHAPE, 'fill="gold"')
    ),
    "svg in utf-16": svg(svg_polygon(SHAPE)).decode().encode("utf-16"),
    "svg with a byte order mark": b"\xef\xbb\xbf<?xml version='1.0'?>\r\n" + svg(svg_polygon(SHAPE)),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_shape_has_the_same_outline_however_it_is_saved(variant):
    figure = figure_of_image(VARIANTS[variant])
    found = compare(figure.outline(0), figure_of_polygon(SHAPE).outline(0), Ranking.MEDIAN)
    assert len(figure.boundaries) == 1
    assert found.score > 0.9
    assert (found.scale, found.rotation, found.mirrored) == (
        pytest.approx(1, abs=0.03),
        pytest.approx(0, abs=3),
        False,
    )


def test_objects_and_holes_come_largest_first_with_their_parents():
    ring, hole, core, apart = disc() * 50 + 60, SQUARE * 5 + 35, star() * 18 + 60, SQUARE * 3 + 120
    figure = figure_of_image(encoded(coverage(ring, hole, core, apart)))
    assert [(one.hole, one.parent) for one in figure.boundaries] == [
        (False, None),
        (True, 0),
        (False, None),
        (False, 1),
    ]
    assert figure.outline(1).area == pytest.approx(2500, rel=0.02)
    assert figure.outline(2).centre == pytest.approx((135, 135), abs=0.2)


def test_specks_and_pinholes_are_left_out():
    pixels = np.asarray(coverage(SQUARE * 10 + 30)).copy()
    pixels[5:7, 5:7], pixels[80:83, 80:83] = 255, 0
    assert len(figure_of_image(encoded(Image.fromarray(pixels))).boundaries) == 1


@pytest.mark.parametrize("inverted", [False, True])
def test_a_shape_that_holds_most_of_the_frame_is_not_taken_for_the_ground(inverted):
    octagon = np.array(
        [(20, 0), (140, 0), (160, 20), (160, 140), (140, 160), (20, 160), (0, 140), (0, 20)], float
    )
    image = coverage(octagon)
    figure = figure_of_image(encoded(ImageOps.invert(image) if inverted else image))
    assert [figure.outline(n).area for n in range(len(figure.boundaries))] == [
        pytest.approx(160**2 - 800, rel=0.01)
    ]


def test_points_are_in_the_upright_pictures_own_pixels():
    image = Image.new("L", (5000, 3000))
    image.paste(255, (1000, 500, 2000, 2500))
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned clockwise.
    figure = figure_of_image(encoded(image, "JPEG", exif=exif))
    points = figure.boundaries[0].points
    assert (figure.width, figure.height) == (3000, 5000)
    assert [*points.min(axis=0), *points.max(axis=0)] == pytest.approx([500, 1000, 2500, 2000], abs=4)


@pytest.mark.parametrize(
    ("attributes", "zoom"),
    [
        ('viewBox="0 0 0.4 0.2"', 1),
        ('viewBox="0 0 0.4 0.2" width="40mm"', 96 / 0.254),
        ('width="0.4" height="0.2"', 1),
    ],
)
def test_an_svg_keeps_its_stated_size_and_proportions(attributes, zoom):
    figure = figure_of_image(svg('<rect x="0.1" y="0.05" width="0.1" height="0.1"/>', attributes))
    assert (figure.width, figure.height) == pytest.approx((0.4 * zoom, 0.2 * zoom))
    assert np.ptp(figure.boundaries[0].points, axis=0) == pytest.approx([0.1 * zoom] * 2, rel=0.01)


def test_an_svg_that_fills_its_page_is_a_rectangle():
    assert figure_of_image(svg('<rect width="160" height="160"/>')).outline(0).area == pytest.approx(
        160**2, rel=0.02
    )


@pytest.mark.parametrize(
    "markup",
    [
        '<image href="{path}" width="160" height="160"/>',
        '<image xlink:href="{path}" width="160" height="160"/>',
        '<filter id="f"><feImage href="{path}"/></filter><rect width="99" height="99" filter="url(#f)"/>',
        "<image href=\"data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 9 9'%3E"
        "%3Cimage href='{path}' width='9' height='9'/%3E%3C/svg%3E\" width=\"160\" height=\"160\"/>",
    ],
)
def test_an_svg_cannot_read_another_file(tmp_path, markup):
    (tmp_path / "private.png").write_bytes(VARIANTS["black on transparent"])
    with pytest.raises(ShapeseekError, match="blank"):
        figure_of_image(svg(markup.format(path=tmp_path / "private.png")))


NOISE = np.random.default_rng(0).normal(240, 2, (80, 80)).astype(np.uint8)


@pytest.mark.parametrize(
    ("content", "reason", "cause"),
    [
        (b"", Reason.EMPTY_IMAGE, "empty"),
        (b"just some text", Reason.NOT_AN_IMAGE, "Not an image"),
        (b"<!DOCTYPE html><html><p>Not found</html>", Reason.NOT_AN_IMAGE, "not SVG"),
        (VARIANTS["white on black"][:300], Reason.DAMAGED_IMAGE, "truncated"),
        (VARIANTS["white on black"][:20], Reason.DAMAGED_IMAGE, "truncated"),
        (VARIANTS["jpeg"][:-400], Reason.DAMAGED_IMAGE, "truncated"),
        (VARIANTS["svg"][:-20], Reason.DAMAGED_IMAGE, "truncated"),
        (encoded(Image.new("RGB", (50, 50), "white")), Reason.NO_SHAPE_FOUND, "blank"),
        (encoded(Image.new("RGBA", (50, 50))), Reason.NO_SHAPE_FOUND, "blank"),
        (encoded(Image.new("L", (1, 1))), Reason.NO_SHAPE_FOUND, "blank"),
        (encoded(Image.fromarray(NOISE)), Reason.NO_SHAPE_FOUND, "blank"),
        (svg(""), Reason.NO_SHAPE_FOUND, "blank"),
        (svg("<g>" * 300 + "</g>" * 300), Reason.LIMIT_EXCEEDED, "nesting"),
        (b"P5 20000 10000 255\n", Reason.LIMIT_EXCEEDED, "pixels"),
        (b"P5 90000 90000 255\n", Reason.LIMIT_EXCEEDED, "pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused_with_its_cause(content, reason, cause):
    with pytest.raises(ShapeseekError, match=cause) as caught:
        figure_of_image(content)
    assert caught.value.reason is reason


@given(st.sampled_from(sorted(VARIANTS)), st.integers(0, 2**32 - 1))
def test_a_corrupted_file_is_read_or_refused(variant, seed):
    chance, content = np.random.default_rng(seed), bytearray(VARIANTS[variant])
    for at in chance.integers(0, min(len(content), 400), 3):
        content[at] = chance.integers(256)
    try:
        assert figure_of_image(bytes(content)).describe().preview
    except ShapeseekError as error:
        assert error.message


@given(arrays(np.bool_, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_tracing_finds_each_region_and_hole_once(mask):
    framed = np.pad(mask, 1).astype(np.uint8)
    points, starts, parents, areas = trace_boundaries(framed, 0.5)
    assert (areas > 0).sum() == cv2.connectedComponents(framed, connectivity=8)[0] - 1
    assert (areas < 0).sum() == cv2.connectedComponents(1 - framed, connectivity=4)[0] - 2
    assert starts[-1] == len(points)
    assert all(
        (parent == -1 and area > 0) or areas[parent] * area < 0
        for parent, area in zip(parents, areas, strict=True)
    )
