"""Polygons with holes and several parts, real sizes, and longitude and latitude, through a server."""

import json
import math
import urllib.request

import numpy as np
import pytest
import shapely
from shapely import affinity
from shapely.geometry import mapping

from shapeseek.client import InvalidInputError, Item, Query, WriteError
from tests.drawing import blob
from tests.parts import FLAG, in_degrees, picture_of, plate, svg_of
from tests.processes import run

HOLES = [(), ((20, 20, 3),), ((20, 20, 6),), ((20, 20, 3), (70, 40, 3)), ((20, 20, 3), (70, 20, 3))]


def ids(result):
    return [hit.id for hit in result.hits]


@pytest.mark.both_stores
def test_the_exact_part_is_first_in_a_family_that_shares_a_contour(client):
    family = {f"{len(HOLES) - at}": plate(holes) for at, holes in enumerate(HOLES)}
    client.upsert([Item(name, polygon=part) for name, part in family.items()], wait=True)
    for name, part in family.items():
        [hit] = client.search(polygon=affinity.rotate(part, 40), k=1).hits
        assert (hit.id, hit.mirrored, round(hit.rotation)) == (name, False, -40)
        assert hit.score > 0.99


def test_geometry_comes_back_as_it_was_sent(client):
    two = shapely.MultiPolygon([plate(HOLES[3]), shapely.box(200, 0, 210.125, 1 / 3)])
    sent = {"holes": plate(HOLES[3]), "parts": two, "one part": shapely.MultiPolygon([FLAG])}
    sent["degrees"] = in_degrees(FLAG, 179.9999, 60)
    client.upsert([Item(name, polygon=shape) for name, shape in sent.items()], wait=True)
    for name, shape in sent.items():
        assert client.original(name) == json.loads(json.dumps(mapping(shape)))
    outlines = client.inspect(id="parts").outlines
    assert [(one.hole, one.parent) for one in outlines] == [
        (False, None),
        (True, 0),
        (True, 0),
        (False, None),
    ]


def test_every_form_of_a_ring_is_the_same_shape(client):
    points = np.array(FLAG.exterior.coords)
    with_z = np.column_stack([points, np.arange(len(points))])
    [expected] = client.inspect(polygon=points.tolist()).outlines
    for form in (with_z, with_z.tolist(), [points.tolist()], [[points]], points[:, None]):
        assert client.inspect(polygon=form).outlines == [expected]
    assert client.inspect(polygon=FLAG, unit="px").outlines == [expected]


def test_geojson_has_y_up_so_it_does_not_mirror_its_own_picture(client):
    client.upsert([Item("flag", polygon=mapping(FLAG))], wait=True)
    assert not client.search(picture_of(FLAG)).hits[0].mirrored
    assert client.search(polygon=list(FLAG.exterior.coords)).hits[0].mirrored


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (shapely.Point(1, 2), "a Point encloses no area"),
        (shapely.Polygon(), "empty"),
        ({"type": "Polygon"}, "needs `coordinates`"),
        ({"type": "Polygon", "coordinates": [[0, 0], [1, 0], [0, 1]]}, "cannot be read"),
        ([[(0, 0), (9, 0), (0, 9)], [(20, 0), (21, 0), (20, 1)]], "Ring 1 of part 0 is a hole, but"),
        ([[(0, 0), (9, 0), (0, 9)], [(1, 1), (2, 2), (2, 1), (1, 2)]], "Ring 1 of part 0 crosses itself"),
        ([[(0, 0), (9, 0), (0, 9)], [(1, 1), (2, math.nan), (2, 1)]], "NaN"),
    ],
)
def test_a_bad_geometry_is_refused_with_its_cause(client, shape, cause):
    with pytest.raises(WriteError) as raised:
        client.upsert([Item("bad", polygon=shape)])
    assert raised.value.writes[0].reason == "INVALID_POLYGON" and cause in raised.value.writes[0].message


def test_http_takes_geojson(client, service):
    client.upsert([Item(str(at), polygon=plate(holes)) for at, holes in enumerate(HOLES)], wait=True)
    body = {"collection": client.collection, "query": {"polygon": mapping(plate(HOLES[2]))}}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{service.http_port}/v1/Search", json.dumps(body).encode()) as reply:
        assert json.load(reply)["hits"][0]["id"] == "2"


def test_an_svg_keeps_its_unit_and_a_caller_can_state_one(client):
    drawing = svg_of(shapely.box(0, 0, 100, 60))
    client.upsert([Item("svg", drawing), Item("png", picture_of(FLAG), unit="0.5 \u00b5m")], wait=True)
    [hit] = client.search(drawing, k=1).hits
    assert (hit.unit, hit.real_area, hit.area) == (
        "mm",
        pytest.approx(6000, 0.005),
        pytest.approx(85_709, 0.005),
    )
    stored = client.get("png")
    assert (stored.unit, stored.real_width) == ("um", stored.width / 2)
    client.upsert([Item("png", picture_of(FLAG))], wait=True)
    assert client.get("png").unit is None
    with pytest.raises(InvalidInputError, match="There is no unit 'furlong'"):
        client.search(drawing, unit="furlong")


@pytest.mark.parametrize("holes", [HOLES[0], HOLES[3]], ids=["one ring", "with holes"])
def test_the_twin_that_is_nearest_in_size_is_first_and_a_tolerance_leaves_out_the_others(client, holes):
    scales = [0.1 * 1.08**step for step in range(60)]
    twins = {f"{at:02}": affinity.scale(plate(holes), scale, scale) for at, scale in enumerate(scales)}
    client.upsert([Item(name, polygon=twin, unit="mm") for name, twin in twins.items()], wait=True)
    in_inches = affinity.rotate(affinity.scale(twins["47"], 1 / 25.4, 1 / 25.4), 100)
    hits = client.search(polygon=in_inches, unit="in", k=3).hits
    assert (hits[0].id, hits[0].size_ratio) == ("47", pytest.approx(1, 1e-3))
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert ids(client.search(polygon=in_inches, unit="in", size_tolerance=0)) == ["47"]
    assert sorted(ids(client.search(id="47", size_tolerance=0.1))) == ["46", "47", "48"]
    assert ids(client.search(polygon=twins["12"], size_tolerance=0.02)) == ["12"]
    with pytest.raises(InvalidInputError, match="in pixels"):
        client.search(picture_of(plate(holes)), size_tolerance=0.02)


@pytest.mark.parametrize("place", [(10, 0), (10, 60), (-70, -80), (179.9996, 65)])
def test_a_plot_has_its_true_shape_and_size_at_any_place(client, place):
    plot = Query(polygon=in_degrees(FLAG, *place))
    match = client.compare(plot, Query(polygon=FLAG, unit="m")).verified
    assert (match.score, match.scale, match.mirrored) == (
        pytest.approx(1, 0.01),
        pytest.approx(1, 1e-3),
        False,
    )
    found = client.inspect(polygon=plot.polygon)
    assert (found.unit, found.outlines[0].real_area) == ("m", pytest.approx(FLAG.area, 1e-3))


def test_a_coarse_place_finds_the_feature_of_its_size_before_a_likelier_islet(client):
    land = affinity.scale(shapely.Polygon(blob(4)), 1e4, 1e4)
    coarse, closer = (land.simplify(share * land.area**0.5) for share in (0.1, 0.04))
    stored = {"land": land, "islet": affinity.scale(closer, 0.05, 0.05)}
    client.upsert([Item(name, polygon=shape, unit="m") for name, shape in stored.items()], wait=True)
    assert ids(client.search(polygon=coarse, ranking="verified")) == ["islet", "land"]
    assert ids(client.search(polygon=coarse)) == ["land", "islet"]
    assert ids(client.search(polygon=closer))[0] == "islet"


def test_a_shape_that_is_cut_at_the_date_line_is_whole_again(client):
    cut = shapely.MultiPolygon([shapely.box(178, -2, 180, 1), shapely.box(-180, -2, -179, 1)])
    [outline] = client.inspect(polygon=cut, unit="degree").outlines
    assert outline.real_area == pytest.approx(9 * 111_319 * 110_574, 0.002)


def test_add_stores_each_feature_and_a_query_finds_it_in_degrees_or_in_metres(client, service, tmp_path):
    land = affinity.scale(plate(HOLES[3]), 10_000, 10_000, origin=(0, 0))
    shapes = {"land": in_degrees(land, 20, 62), "plot": in_degrees(FLAG, 5, 50), "well": shapely.Point(1, 2)}
    features = [
        {"type": "Feature", "properties": {"name": name, "rank": 3}, "geometry": mapping(shape)}
        for name, shape in [*shapes.items(), ("plot", shapes["land"])]
    ]
    (path := tmp_path / "map.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    target = "--server", service.address, "--collection", client.collection
    lines = map(
        json.loads, run("add", path, "--id-property", "name", "--json", *target, status=1).stdout.splitlines()
    )
    outcomes = {line["id"]: line.get("state") or line["error"]["reason"] for line in lines}
    assert outcomes == {
        "land": "applied",
        "plot": "applied",
        "well": "INVALID_POLYGON",
        f"{path}#3": "ID_TAKEN",
    }
    assert client.get("plot").metadata == {"name": "plot", "rank": 3}
    for query in (Query(polygon=mapping(shapes["land"])), Query(json.dumps(features[0]).encode())):
        [result] = client.search_many([query], size_tolerance=0.01)
        assert (ids(result), result.hits[0].score) == (["land"], pytest.approx(1, 0.01))
    assert ids(client.search(polygon=FLAG, size_tolerance=0.01, mirror=False)) == ["plot"]
