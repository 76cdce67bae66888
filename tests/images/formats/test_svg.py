import base64
import gzip
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.images.figure import figure_of_image, figure_of_polygon
from shapeseek.images.formats.decoding import decode
from shapeseek.images.formats.svg.drawing import picture_of_svg
from shapeseek.shapes.distances.alignment import Ranking
from shapeseek.shapes.distances.pairwise import compare
from tests.drawing import blob, fitted, png, star, svg, svg_polygon
from tests.images.twins import assert_read_alike, box_of

POINTS = fitted(blob(3))
SHAPE = svg_polygon(POINTS)
CLEAN = svg(SHAPE)
RED, BLUE, BLACK, CLEAR = (255, 0, 0, 255), (0, 0, 255, 255), (0, 0, 0, 255), (0, 0, 0, 0)
GRADIENT = '<linearGradient id="{}"><stop stop-color="{}"/></linearGradient>'


def box(attributes=""):
    return f'<rect x="20" y="20" width="120" height="120" {attributes}/>'


def colour_at(body, x=80, y=80):
    (picture,) = decode(svg(body))
    row, column = (round(value * len(picture.alpha) / 160) for value in (y, x))
    return (*np.resize(picture.pixels[row, column], 3).tolist(), int(picture.alpha[row, column]))


def embedded(content, kind="png"):
    link = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<image width="160" height="160" href="{link}"/>'


@pytest.mark.parametrize("form", ['fill="{}"', 'style="fill:blue;FILL:{}"'])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("rgb(255 0 0 / 50%)", (255, 0, 0, 128)),
        ("hsl(0.5turn 100% 50%)", (0, 255, 255, 255)),
        ("hwb(0 0% 0%)", RED),
        ("lab(54.29 80.8 69.89)", RED),
        ("lch(54.29 106.84 40.86)", RED),
        ("oklab(0.628 0.2249 0.1258)", RED),
        ("OKLCH(62.8% 0.2577 29.23deg)", RED),
        ("oklch(1 none none)", (255, 255, 255, 255)),
        ("color(display-p3 1 0 0)", RED),
        ("color(srgb-linear 0.2159 0 0)", (128, 0, 0, 255)),
        ("color-mix(in srgb, red 75%, blue)", (191, 0, 64, 255)),
        ("light-dark(red, blue)", RED),
        ("rebeccapurple", (102, 51, 153, 255)),
        ("#f00 icc-color(press, 0, 1, 1, 0)", RED),
        ("currentcolor", RED),
        ("CURRENTCOLOR", RED),
        ("NONE", CLEAR),
        ("unset", BLUE),
        ("initial", BLACK),
        ("nonsense(1)", BLUE),
        ("var(--missing, red)", RED),
        ("VAR( --missing , var(--absent, rgb(255, 0, 0)) )", RED),
        ("var(--missing)", BLUE),
        ("rgb(var(--parts) / calc(1 / 4 + 0.25))", (255, 0, 0, 128)),
    ],
)
def test_a_colour_is_drawn_as_css_defines_it(form, value, expected):
    body = f'<g fill="blue" color="red" style="--parts: 255 0 0">{box(form.format(value))}</g>'
    assert colour_at(body) == pytest.approx(expected, abs=1)


USES = box('class="a" id="b" fill="var(--c, blue)"')


@pytest.mark.parametrize(
    "body",
    [
        "<style>:root, :host {--c: red}</style>" + USES,
        "<style>svg {--c: var(--d); --d: red; --D: blue}</style>" + USES,
        "<style>#b {--c: red} .a {--c: blue}</style>" + USES,
        "<style>.a {--c: red !important} #b {--c: blue}</style>" + USES,
        "<style>.a {--unused: 1; fill: red}</style>" + USES,
        "<style><![CDATA[/* A note */ g > rect:not(.z) {--c: red}]]></style><g>" + USES + "</g>",
        "<style>.a {--c: red} @media (prefers-color-scheme: dark) {.a {--c: blue}}</style>" + USES,
        "<style>@media screen {@supports (color: red) {.a {--c: red}}}</style>" + USES,
        "<style>.a {--c: red} @layer base {#b {--c: blue}}</style>" + USES,
        "<style>@property --c {syntax: '*'; inherits: true; initial-value: red}</style>" + USES,
        "<style>.a {--p: var(--q, blue); --q: var(--p, blue); fill: var(--p, red)}</style>" + USES,
        f'<g style="--c: blue"><g style="--c: red"><g>{USES}</g></g></g>',
        f'<g style="--d: red; --c: var(--d)"><g style="--d: blue">{USES}</g></g>',
        f'<defs>{USES}</defs><use href="#b" style="--c: green"/><use xlink:href="#b" style="--c: red"/>',
        f'<symbol id="s">{USES}</symbol><g id="g"><use href="#s"/></g><use href="#g" style="--c: red"/>',
        GRADIENT.format("g", "var(--c, red)") + box('fill="url(#g)"'),
        GRADIENT.format("a (1)/é", "red") + box("style=\"fill: URL('#a (1)/%C3%A9')\""),
        '<g fill="none" color="red">' + box('fill="var(--left-to-the-page)"') + "</g>",
        '<path d="M0 20H160" stroke="red" style="--w: 70px; stroke-width: calc(var(--w) * 2)"/>',
        '<circle cx="9" cy="9" r="var(--r)" fill="red" style="--r: 9; transform: translate(71px, 71px)"/>',
        box('fill="red"') + box('style="Display: None"'),
        embedded(svg(box('fill="var(--c, red)"')), "svg+xml"),
    ],
)
def test_the_cascade_reaches_the_right_value(body):
    assert colour_at(body) == RED


@given(
    st.lists(st.sampled_from([*"(){};:,!@#.\\\"' ", "var(", "--a", "calc(", "url(", "fill", "1", "/", "*"]))
)
def test_malformed_css_spoils_nothing_else(pieces):
    css = "".join(pieces)
    style = css.replace('"', "&quot;")
    noise = f'<style>#z{{{css}</style><g style="{style}"/><g style="fill:{style}" opacity="{style}"/>'
    assert colour_at(noise + box('fill="var(--c, red)"')) == RED


@pytest.mark.parametrize(
    ("id", "link"),
    [(id, id) for id in ("Icons/Mark", "a b", "../..", "図形", "50%", "1:2", "a(1)'")]
    + [("a b/é", "a%20b%2F%C3%A9")],
)
def test_any_id_can_be_referred_to(id, link):
    shape = svg_polygon(POINTS, f'id="{id}"')
    assert_read_alike(svg(f'<defs>{shape}</defs><use xlink:href="#{link}"/>'), CLEAN)


SYMBOL = f'<symbol id="mark" viewBox="0 0 160 160">{SHAPE}</symbol>'
TITLED = svg(f"<title>TITLE</title>{SHAPE}").decode()
TWINS = {
    "gzip": gzip.compress(CLEAN),
    "hidden symbol": svg(SYMBOL, 'style="display:none"'),
    "symbol on no page": svg(f"<defs>{SYMBOL}</defs>", 'width="0" height="0"'),
    "symbol with a part": svg(
        f'<symbol id="part">{SHAPE}</symbol><symbol viewBox="0 0 160 160"><use href="#part"/></symbol>', ""
    ),
    "definition": svg(f'<defs><g id="mark">{SHAPE}</g></defs>'),
    "used symbol among others": svg(SYMBOL + '<symbol id="other"/><use href="#mark"/>'),
    "junk picture": svg(embedded(b"\0\0\0") + SHAPE),
    "truncated header": svg(embedded(png(star())[:20]) + SHAPE),
    "truncated inner svg": svg(embedded(CLEAN[:-9], "svg+xml") + SHAPE),
    "compressed inner svg": svg(embedded(gzip.compress(CLEAN), "svg+xml")),
    "entities": b'<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "svg11.dtd" [<!ENTITY ns "urn:tool">]>'
    + svg(SHAPE, 'xmlns:x="&ns;" viewBox="0 0 160 160"'),
    "namespace that is no uri": svg(SHAPE, 'xmlns:x="a tool" xmlns:y="&amp;#38;#38;" viewBox="0 0 160 160"'),
    "styled, in such a namespace": svg(
        f'<x:a/><g x:b="" fill="White">{SHAPE}</g>', 'xmlns:x="a tool" viewBox="0 0 160 160"'
    ),
    "id that is no name": svg('<g xml:id="1 2"/>' * 2 + SHAPE),
    "no namespace": f'<svg viewBox="0 0 160 160"><g fill="var(--c, red)">{SHAPE}</g></svg>'.encode(),
    **{
        encoding: f'<?xml version="1.0" encoding="{encoding}"?>{TITLED.replace("TITLE", title)}'.encode(
            encoding
        )
        for encoding, title in {
            "Shift_JIS": "図形",
            "EUC-JP": "図形",
            "ISO-2022-JP": "図形",
            "GB2312": "图形",
            "Big5": "圖形",
            "EUC-KR": "도형",
            "windows-1251": "знак",
        }.items()
    },
}


@pytest.mark.parametrize("name", TWINS)
def test_an_svg_is_read_as_its_clean_twin(name):
    assert_read_alike(TWINS[name], CLEAN)


@pytest.mark.parametrize(
    ("content", "reason", "cause"),
    [
        (svg(SYMBOL * 3, 'display="none"'), Reason.UNSUPPORTED_IMAGE, "sprite sheet: it defines 3 symbols"),
        (svg(f'<defs><g id="a">{SHAPE}</g><g id="b"/></defs>'), Reason.UNSUPPORTED_IMAGE, "sprite sheet"),
        (svg(embedded(b"junk")), Reason.NO_SHAPE_FOUND, "a picture that is damaged"),
        (gzip.compress(CLEAN)[:-30], Reason.DAMAGED_IMAGE, "truncated"),
        (gzip.compress(b"some text"), Reason.NOT_AN_IMAGE, "holds no SVG"),
        (b'<?xml version="1.0" encoding="none"?>' + CLEAN, Reason.DAMAGED_IMAGE, "encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_svg_with_nothing_to_read_is_refused_with_its_cause(content, reason, cause):
    with pytest.raises(ShapeseekError, match=cause) as caught:
        figure_of_image(content)
    assert caught.value.reason is reason


def test_text_is_drawn_where_no_font_is_installed(tmp_path):
    (tmp_path / "fonts.conf").write_text(f"<fontconfig><dir>{tmp_path}</dir></fontconfig>")
    program = "import sys; from shapeseek.images.formats.decoding import decode\n"
    program += "print(next(decode(sys.stdin.buffer.read())).alpha.max())"
    drawn = subprocess.check_output(
        [sys.executable, "-c", program],
        input=svg('<text x="20" y="130" font-size="150" font-family="Arial">O</text>'),
        env=os.environ | {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")},
    )
    assert int(drawn) == 255


A4 = 'width="210mm" height="297mm" viewBox="0 0 210 297"'
MM = 96 / 25.4


@pytest.mark.parametrize("rest", ["", '<rect width="100%" height="100%" fill="ivory"/>'])
@pytest.mark.parametrize(
    ("side", "corner"), [(40, (20, 30)), (10, (200, 0)), (2, (99, 250)), (0.2, (50, 50))]
)
def test_a_small_drawing_keeps_its_shape_and_its_place_on_the_page(side, corner, rest):
    points = fitted(blob(3), side, 0) + corner
    figure = figure_of_image(svg(rest + svg_polygon(points), A4))
    assert (figure.width, figure.height) == pytest.approx((210 * MM, 297 * MM))
    assert box_of(figure) == pytest.approx(box_of(figure_of_polygon(points * MM)), abs=0.01 * side * MM)
    assert compare(figure.outline(0), figure_of_polygon(points).outline(0), Ranking.MEDIAN).score > 0.95


def test_small_drawings_far_apart_keep_their_shapes():
    shapes = fitted(blob(3), 14, 0) + 10, fitted(star(), 10, 0) + np.array([190, 270])
    figure = figure_of_image(svg("".join(map(svg_polygon, shapes)), A4))
    for number, points in enumerate(shapes):
        assert (
            compare(figure.outline(number), figure_of_polygon(points).outline(0), Ranking.MEDIAN).score > 0.9
        )


def test_holes_and_regions_of_a_small_drawing_are_in_page_coordinates():
    content = svg('<path fill-rule="evenodd" d="M50 50h9v9h-9zm3 3h3v3h-3zm8-3h4v4h-4z"/>', A4)
    assert [one.parent for one in figure_of_image(content).describe().outlines] == [None, None, 0]
    picked = figure_of_image(content, region=(60.5 * MM, 49.5 * MM, 5 * MM, 5 * MM))
    assert picked.outline(0).centre == pytest.approx((63 * MM, 52 * MM), abs=0.2)
    with pytest.raises(ShapeseekError, match="the region is blank"):
        figure_of_image(content, region=(0, 0, 20, 20))


@pytest.mark.parametrize(
    ("prologue", "body"),
    [
        ('<!DOCTYPE svg [<!ENTITY e SYSTEM "{folder}/shape.xml">]>', "&e;"),
        ('<!DOCTYPE svg SYSTEM "{folder}/shape.dtd">', "&e;"),
        ('<!DOCTYPE svg [<!ENTITY % p SYSTEM "{folder}/shape.dtd">%p;]>', "&e;"),
        ("", '<style>@import "{folder}/shown.css";</style>' + box('class="a" display="none"')),
        ("", '<use href="{folder}/shape.svg#a" fill="var(--c, red)"/>'),
        ("", '<g id="/..{folder}/shape.svg"/><image width="99" height="99" href="#/..{folder}/shape.svg"/>'),
        ("", '<image width="99" height="99" href="var(--p)" style="--p:{folder}/shape.svg;href:var(--p)"/>'),
    ],
)
def test_neither_entities_nor_styles_read_another_file(tmp_path, prologue, body):
    (tmp_path / "shape.xml").write_text(box('xmlns="http://www.w3.org/2000/svg"'))
    (tmp_path / "shape.dtd").write_text(f"<!ENTITY e '{box()}'>")
    (tmp_path / "shape.svg").write_bytes(svg(box('id="a"')))
    (tmp_path / "shown.css").write_text(".a {display: inline}")
    with pytest.raises(ShapeseekError, match=r"blank|malformed"):
        figure_of_image(prologue.format(folder=tmp_path).encode() + svg(body.format(folder=tmp_path)))


def test_a_drawing_has_the_same_pixels_with_and_without_text():
    """Only a drawing without text may come from the renderer as raw pixels."""
    body = f'<circle cx="70" cy="70" r="50" fill="#e83" opacity=".6"/><g fill="#28c">{SHAPE}</g>'
    plain, titled = (picture_of_svg(svg(body + more)) for more in ("", "<text></text>"))
    np.testing.assert_array_equal(plain.alpha, titled.alpha)
    np.testing.assert_allclose(plain.pixels.astype(int), titled.pixels, atol=1)


@pytest.mark.parametrize("size", [(72, 754), (754, 71), (100, 101)])
def test_a_bar_that_fills_its_page_is_a_rectangle(size):
    bar = svg('<path d="M0 0H{}V{}H0Z"/>'.format(*size), 'viewBox="0 0 {} {}"'.format(*size))
    [boundary] = figure_of_image(bar).boundaries
    assert boundary.area == pytest.approx(np.prod(size), rel=0.06)


@pytest.mark.parametrize(
    "body",
    [
        '<circle cx="80" cy="80" r="0"><animate attributeName="r" values="0;50;0;0" dur="1s"/></circle>',
        '<circle cx="80" cy="80" r="50" opacity="0"><set attributeName="opacity" to="1"/></circle>',
        '<circle cx="80" cy="80"><animate attributeName="r" values="0;50"/>'
        '<animate attributeName="r" values="50;0" begin="1s"/></circle>',
        '<circle cx="80" cy="80" r="50" transform="scale(0)"><animate attributeName="opacity" values="1;0"/>'
        '<animateTransform attributeName="transform" values="80 80;0 0"/>'
        '<animateTransform attributeName="transform" type="scale" from="0" to="1" additive="sum"/></circle>',
    ],
)
def test_an_animation_that_starts_blank_is_read_at_its_fullest(body):
    [boundary] = figure_of_image(svg(body)).boundaries
    assert boundary.area == pytest.approx(np.pi * 50**2, rel=0.02)
