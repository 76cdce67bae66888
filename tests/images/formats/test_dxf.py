"""DXF files, as CAD programs write them."""

import math
from itertools import pairwise

import numpy as np
import pytest
import shapely
from hypothesis import example, given
from hypothesis import strategies as st
from shapely import affinity

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.images.figure import figure_of_image
from shapeseek.images.formats.decoding import decode
from tests.parts import FLAG, dxf_of, plate, rings_of

PART = plate([(20, 20, 3), (70, 40, 6)])
PLAIN = dxf_of(PART)


def read(data):
    """The area that a file's outlines fill, with y up and its bottom left corner at the origin."""
    found = shapely.Polygon()
    for boundary in figure_of_image(data).boundaries:
        found ^= shapely.Polygon(boundary.points * (1, -1))
    return at_origin(found)


def at_origin(shape):
    return affinity.translate(shape, -shape.bounds[0], -shape.bounds[1])


def assert_is(data, shape, share=0.002):
    assert (read(data) ^ at_origin(shape)).area < share * shape.area


def refusal(data):
    with pytest.raises(ShapeseekError) as raised:
        figure_of_image(data)
    return raised.value.reason, raised.value.message


def lines(space, shape, **attributes):
    for ring in rings_of(shape):
        for start, end in pairwise(ring.tolist()):
            space.add_line(start, end, attributes)


@pytest.mark.parametrize(
    "data",
    [
        PLAIN,
        PLAIN.replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf999\nA comment\n" + PLAIN,
        PLAIN[: PLAIN.index(b"OBJECTS")],
        dxf_of(PART, form="bin"),
    ],
    ids=["plain", "CRLF", "comment", "no objects", "binary"],
)
def test_a_part_keeps_its_holes_its_handedness_and_its_unit(data):
    assert_is(data, PART, 1e-9)
    figure = figure_of_image(data)
    assert (figure.unit, figure.width, figure.height, figure.resolution) == ("mm", 100, 60, 0)
    assert [(one.hole, one.part) for one in figure.boundaries] == [(False, None), (True, None), (True, None)]


def test_release_12_has_no_unit():
    assert_is(data := dxf_of(PART, version="R12"), PART)
    assert figure_of_image(data).unit is None


def _arcs(space):
    space.add_arc((0, 0), 5, 90, 270)
    space.add_arc((20, 0), 5, -90, 90)
    space.add_line((0, 5), (20, 5))
    space.add_line((0, -5), (20, -5))


def _weighted(space):
    corners = [(5, 0), (5, 5), (0, 5), (-5, 5), (-5, 0), (-5, -5), (0, -5), (5, -5), (5, 0)]
    weights = [1, math.sqrt(0.5)] * 4 + [1]
    space.add_rational_spline(corners, weights, 2, [0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 4])


def _bezier(space):
    handle = 5 * 0.5523
    controls = [(5, 0), (5, handle), (handle, 5), (0, 5), (-handle, 5), (-5, handle), (-5, 0)]
    space.add_open_spline(controls, knots=[0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 2])
    space.add_arc((0, 0), 5, 180, 360)


SLOT, DISC = shapely.LineString([(0, 0), (20, 0)]).buffer(5, 64), shapely.Point(0, 0).buffer(5, 64)
BULGED = [(0, -5, 0), (20, -5, 1), (20, 5, 0), (0, 5, 1)]
CURVES = {
    "arcs": (_arcs, SLOT),
    "bulges": (lambda space: space.add_lwpolyline(BULGED, "xyb", close=True), SLOT),
    "old bulges": (lambda space: space.add_polyline2d(BULGED, "xyb", close=True), SLOT),
    "circle": (lambda space: space.add_circle((7, 9), 5), DISC),
    "ellipse": (
        lambda space: space.add_ellipse((0, 0), (6, 8), 0.5),
        affinity.rotate(affinity.scale(DISC, 2, 1), math.atan2(8, 6), use_radians=True),
    ),
    "weighted spline": (_weighted, DISC),
    "Bezier spline": (_bezier, DISC),
    "fitted spline": (lambda space: space.add_spline(rings_of(DISC)[0][::8].tolist()), DISC),
    "hatch": (lambda space: space.add_hatch().paths.add_polyline_path(BULGED), SLOT),
    "upright plane": (lambda space: space.add_polyline3d([(x, 3, y) for x, y in FLAG.exterior.coords]), FLAG),
}


@pytest.mark.parametrize("kind", CURVES)
def test_each_kind_of_curve_is_followed(kind):
    draw, shape = CURVES[kind]
    assert_is(dxf_of(draw=draw), shape)


def test_a_mirrored_extrusion_puts_a_hole_where_it_is_drawn():
    def draw(space):
        space.add_circle((-20, 20), 9, {"extrusion": (0, 0, -1)})

    assert_is(dxf_of(plate(), draw=draw), plate([(20, 20, 9)]))


def test_nested_blocks_are_scaled_rotated_mirrored_and_repeated():
    def draw(space):
        lines(space.doc.blocks.new("Flag", base_point=(5, 5)), FLAG)
        space.doc.blocks.new("Outer").add_blockref("FLAG", (0, 0), {"xscale": -2, "yscale": 3})
        space.add_blockref("Outer", (9, 9), {"rotation": 30}).grid((1, 2), (0, 400))

    one = affinity.scale(FLAG, -2, 3)
    assert_is(dxf_of(draw=draw), affinity.rotate(one | affinity.translate(one, 400), 30))


def test_text_dimensions_hidden_layers_and_centre_lines_are_not_the_part():
    def draw(space):
        space.doc.layers.add("Old").off()
        space.doc.layers.add("Cold").freeze()
        space.doc.linetypes.add("Broken", [2, 1, -1])
        for at, attributes in enumerate(
            [
                {"layer": "Old"},
                {"layer": "Cold"},
                {"layer": "Notes"},
                {"linetype": "Broken"},
                {"invisible": 1},
            ]
        ):
            space.add_circle((40 + 9 * at, 10), 3, attributes)
        space.add_text("Bracket").set_placement((30, 30))
        space.add_linear_dim((0, -15), (0, 0), (100, 0)).render()
        for start, end in [((0, 0), (-20, 0)), ((10, 20), (30, 20)), ((20, -9), (20, 70))]:
            space.add_line(start, end)
        lines(space, PART)

    assert_is(dxf_of(draw=draw), PART)


def test_dense_hatching_of_single_lines_is_not_the_part():
    def draw(space):
        for x in np.arange(-59.3, 99, 0.5):
            for line in shapely.get_parts(shapely.LineString([(x, 0), (x + 60, 60)]) & PART):
                space.add_line(*line.coords)

    assert_is(dxf_of(PART, draw=draw), PART)


def test_a_frame_and_its_title_block_are_not_the_part():
    def draw(space):
        space.add_text("Bracket").set_placement((130, -50))

    frame, cell = shapely.box(-60, -60, 200, 120), shapely.box(120, -60, 200, -35)
    assert_is(dxf_of(frame, cell, PART, draw=draw), PART)


@pytest.mark.parametrize("gap", [0, 5])
def test_parts_side_by_side_are_numbered_even_if_they_share_an_edge(gap):
    def draw(space):
        lines(space, PART)
        lines(space, shapely.box(-20 - gap, 0, -gap, 60))

    boundaries = figure_of_image(dxf_of(draw=draw)).boundaries
    assert [(one.part, one.hole) for one in boundaries] == [(1, False), (2, False), (1, True), (1, True)]


def test_open_lines_are_a_drawing():
    data = dxf_of(draw=lambda space: space.add_lwpolyline([(0, 0), (50, 0), (0, 40), (50, 40)]))
    [picture] = decode(data)
    assert not picture.boundaries
    assert np.ptp(figure_of_image(data).boundaries[0].points, axis=0) == pytest.approx((50, 40), abs=1)


def _linked(space):
    space.doc.add_xref_def("/etc/passwd", "Other")
    space.add_blockref("Other", (0, 0))


def _circular(space):
    space.doc.blocks.new("A").add_blockref("A", (0, 0))
    space.add_blockref("A", (0, 0))


def _doubling(space, levels):
    space.doc.blocks.new("0").add_circle((0, 0), 1)
    for level in range(1, levels):
        space.doc.blocks.new(str(level)).add_blockref(str(level - 1), (0, 0)).grid((1, 2), (0, 2**level))
    space.add_blockref(str(levels - 1), (0, 0))


BAD = {
    "empty": (None, Reason.NO_SHAPE_FOUND, "is empty"),
    "text": (lambda space: space.add_text("A"), Reason.NO_SHAPE_FOUND, "only: 1 TEXT"),
    "another file": (_linked, Reason.NO_SHAPE_FOUND, "in another file"),
    "circular": (_circular, Reason.DAMAGED_IMAGE, "contains itself"),
    "NaN": (lambda space: space.add_line((0, 0), (math.nan, 1)), Reason.DAMAGED_IMAGE, "NaN"),
    "doubling": (lambda space: _doubling(space, 30), Reason.LIMIT_EXCEEDED, "points in a DXF"),
    "deep": (lambda space: _doubling(space, 40), Reason.LIMIT_EXCEEDED, "levels of blocks"),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_file_with_no_part_is_refused_with_its_cause(kind):
    draw, reason, cause = BAD[kind]
    found, message = refusal(dxf_of(draw=draw))
    assert found is reason and cause in message


def test_a_truncated_file_and_a_dwg_are_refused_with_their_causes():
    assert "ends before its last entity" in refusal(PLAIN[: PLAIN.rindex(b"VERTEX")])[1]
    assert "DWG drawing. Save it as DXF" in refusal(b"AC1032\0\0\0\0\0")[1]


def _everything(space):
    for draw, _ in CURVES.values():
        draw(space)


_ALL = dxf_of(draw=_everything)
_ENTITIES = (b"0\nSECTION\n2\n" + _ALL[_ALL.index(b"ENTITIES") : _ALL.index(b"OBJECTS")]).split(b"\n")
_VALUES = st.sampled_from([b"0", b"-1", b"1e9", b"1e300", b"1e-300", b"inf", b"nan", b"", b"x"])


@example({185: b"-1"})
@given(st.dictionaries(st.integers(2, len(_ENTITIES) // 2 - 1), _VALUES, min_size=1, max_size=6))
def test_any_damage_gives_sound_outlines_or_a_clear_error(changes):
    damaged = [changes.get(at // 2, line) if at % 2 else line for at, line in enumerate(_ENTITIES)]
    try:
        outlines = figure_of_image(b"\n".join(damaged)).describe().outlines
    except ShapeseekError as error:
        assert error.reason in (Reason.DAMAGED_IMAGE, Reason.NO_SHAPE_FOUND, Reason.LIMIT_EXCEEDED)
    else:
        assert outlines and all(0 < outline.area < math.inf for outline in outlines)
