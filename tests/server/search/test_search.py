import grpc
import numpy as np
import pytest
from google.rpc import error_details_pb2
from grpc_status import rpc_status
from PIL import Image

from shapeseek.client import InvalidInputError, Item, NotFoundError, Query
from shapeseek.v1 import SERVICE
from shapeseek.v1 import shapeseek_pb2 as api
from shapeseek.v1.shapeseek_pb2_grpc import ShapeSeekServiceStub
from tests.drawing import FLAG, LEFT_ARROW, SQUARE, blob, coverage, disc, encoded, fitted, moved, png, star


def ids(result):
    return [hit.id for hit in result.hits]


@pytest.mark.parametrize("ranking", ["median", "euclidean"])
def test_an_image_a_polygon_and_an_id_each_find_their_shape(blobs, ranking):
    turned = moved(blob(7), 70, mirrored=True)
    by_image = blobs.search(image=png(turned, 300), ranking=ranking)
    assert (by_image.hits[0].id, by_image.hits[0].mirrored) == ("blobs/7.png", True)
    assert by_image.hits[0].rotation == pytest.approx(70, abs=3)
    assert ids(blobs.search(polygon=turned, mode="object", ranking=ranking))[0] == "blobs/7.png"
    assert blobs.search(id="blobs/7.png", ranking=ranking).hits[0].score == 1


def test_a_reply_accounts_for_its_work(blobs):
    result = blobs.search(polygon=FLAG)
    timings = result.timings
    assert (result.mode, result.exact, len(result.hits)) == ("object", True, 10)
    assert result.candidates.scanned == result.candidates.stored == 40
    assert 0 < timings.describe_ms + timings.prefilter_ms + timings.rank_ms <= result.took_ms
    order = [(hit.distance, hit.residual) for hit in result.hits]
    assert order == sorted(order)


def test_a_range_query_returns_all_that_is_in_range(blobs):
    everything = blobs.search(polygon=FLAG, k=10_000).hits
    edge = everything[20]
    near = blobs.search(polygon=FLAG, max_distance=edge.distance)
    assert (near.hits, near.truncated) == (
        [hit for hit in everything if hit.distance <= edge.distance],
        False,
    )
    assert blobs.search(polygon=FLAG, min_score=edge.score).hits == [
        hit for hit in everything if hit.score >= edge.score
    ]
    assert blobs.search(polygon=FLAG, max_distance=edge.distance, k=5).truncated
    assert blobs.search(polygon=FLAG, max_distance=0).hits == []


def test_ties_go_to_unmirrored_then_minimum_rotation_then_id(client):
    shapes = {
        "a mirrored": moved(FLAG, mirrored=True),
        "b turned far": moved(FLAG, 120),
        "c turned a little": moved(FLAG, -20),
        "e upright": FLAG * 3,
        "d upright": FLAG + 5,
    }
    client.upsert([Item(name, polygon=points) for name, points in shapes.items()], wait=True)
    for _ in range(3):
        assert [name[0] for name in ids(client.search(polygon=FLAG))] == list("decba")


def test_a_left_arrow_finds_left_arrows_before_right_ones(client):
    drawn = coverage(fitted(LEFT_ARROW))
    right = drawn.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    client.upsert([Item("a right", image=right), Item("b left", image=drawn)], wait=True)
    for query in [
        {"polygon": LEFT_ARROW},
        *({"image": png(LEFT_ARROW, side)} for side in range(60, 400, 37)),
    ]:
        assert ids(client.search(**query)) == ["b left", "a right"]


def test_a_hit_names_the_outline_that_matched(client):
    badge = encoded(coverage(fitted(disc()), star() * 40 + 80))
    client.upsert([Item("badge", image=badge), Item("square", polygon=SQUARE)], wait=True)
    first, second = client.search(polygon=star()).hits
    assert (first.id, first.outline, first.hole, second.id) == ("badge", 1, True, "square")
    assert first.scale == pytest.approx(40, rel=0.03)
    assert client.search(image=badge, outline=1).hits[0].outline == 1


def test_compare_explains_a_hit(blobs):
    hit = blobs.search(polygon=FLAG).hits[3]
    explained = blobs.compare(Query(polygon=FLAG), Query(id=hit.id))
    assert vars(explained.median).items() <= vars(hit).items()
    apart = (
        np.abs((np.subtract(explained.first_signature, explained.second_signature) + 128) % 256 - 128)
        * np.pi
        / 128
    )
    assert (np.sort(apart)[64], apart.mean()) == pytest.approx((hit.distance, hit.residual))
    assert explained.euclidean.distance > 0


def test_a_stream_goes_on_past_bad_queries(blobs, tmp_path):
    queries = [Query(polygon=blob(seed)) for seed in range(40)]
    queries[3], queries[35] = b"no image", tmp_path / "missing.png"
    results = list(blobs.search_many(queries, k=1))
    assert (results[3].reason, results[35].reason) == ("NOT_AN_IMAGE", "UNREADABLE_FILE")
    assert all(ids(results[seed]) == [f"blobs/{seed}.png"] for seed in range(40) if seed not in (3, 35))


@pytest.mark.parametrize(
    ("options", "reason", "cause"),
    [
        ({"polygon": FLAG, "k": -1}, "INVALID_ARGUMENT", "negative"),
        ({"polygon": FLAG, "k": 0}, "INVALID_ARGUMENT", "k must be"),
        ({"polygon": FLAG, "k": 10_001}, "INVALID_ARGUMENT", "10,000"),
        ({"polygon": FLAG, "max_distance": np.nan}, "INVALID_ARGUMENT", "max_distance"),
        ({"polygon": FLAG, "min_score": 2}, "INVALID_ARGUMENT", "min_score"),
        ({"polygon": FLAG, "outline": 1}, "INVALID_ARGUMENT", "no outline 1"),
        ({"polygon": FLAG, "ranking": "best"}, "INVALID_ARGUMENT", "median"),
        ({"polygon": FLAG, "image": b"x"}, "INVALID_ARGUMENT", "exactly one"),
        ({"polygon": [(0, 0), (1, np.nan), (0, 1)]}, "INVALID_POLYGON", "NaN"),
        ({"polygon": [(1,), (2,), (3,)] * 4}, "INVALID_POLYGON", "pairs"),
        ({"polygon": []}, "INVALID_POLYGON", "three distinct"),
        ({"image": b""}, "EMPTY_IMAGE", "empty"),
        ({"image": np.zeros((9, 9))}, "NO_SHAPE_FOUND", "blank"),
    ],
)
def test_a_bad_search_is_refused_with_its_cause(blobs, options, reason, cause):
    with pytest.raises(InvalidInputError, match=cause) as caught:
        blobs.search(**options)
    assert caught.value.reason == reason


def test_a_missing_id_or_collection_is_named(blobs, client):
    with pytest.raises(NotFoundError, match="no image 'nothing'"):
        blobs.search(id="nothing")
    with pytest.raises(NotFoundError, match=f"no collection '{client.collection}'"):
        client.search(polygon=FLAG)


def test_any_grpc_client_gets_a_code_and_an_error_info(service):
    with grpc.insecure_channel(service.address) as channel, pytest.raises(grpc.RpcError) as caught:
        ShapeSeekServiceStub(channel).Search(api.SearchRequest(query=api.Query(image=b"")))
    info = error_details_pb2.ErrorInfo()
    rpc_status.from_call(caught.value).details[0].Unpack(info)
    assert (caught.value.code(), info.reason) == (grpc.StatusCode.INVALID_ARGUMENT, "EMPTY_IMAGE")


@pytest.mark.parametrize("method", [method.name for method in SERVICE.methods if not method.server_streaming])
def test_an_empty_request_is_answered_or_refused(service, method):
    with grpc.insecure_channel(service.address) as channel:
        answer = channel.unary_unary(f"/{SERVICE.full_name}/{method}").future(b"")
        assert answer.code().name in ("OK", "INVALID_ARGUMENT", "NOT_FOUND")


@pytest.mark.parametrize("mode", ["auto", "edges"])
def test_a_stored_image_of_one_collection_is_searched_for_in_another(client, blobs, mode):
    client.upsert([Item("blobs/7.png", png(blob(7))), Item("blobs/8.png", png(blob(9)))], wait=True)
    for name, copy in (("blobs/7.png", "blobs/7.png"), ("blobs/8.png", "blobs/9.png")):
        found = blobs.search(id=name, id_collection=client.collection, mode=mode, exclude_query=True)
        assert (found.hits[0].id, found.hits[0].score > 0.85) == (copy, True)
    other = Query(id="blobs/8.png", id_collection=client.collection)
    assert blobs.compare(other, Query(id="blobs/9.png")).verified.score > 0.85
    with pytest.raises(NotFoundError, match="no collection 'absent'"):
        blobs.search(id="blobs/7.png", id_collection="absent")
    with pytest.raises(InvalidInputError, match="has no id"):
        blobs.search(polygon=FLAG, id_collection=client.collection)
