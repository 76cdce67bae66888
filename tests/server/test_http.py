import base64
import json

import pytest

from tests.drawing import FLAG, blob, png
from tests.processes import http, run, running


@pytest.fixture(scope="module")
def port(service):
    with running("serve", "--store", service.store, "--port", 0, "--http-port", 0) as server:
        server.wait_for("gRPC")
        yield server.http_port


def post(port, method, body, **headers):
    status, text = http(port, f"/v1/{method}", body, **headers)
    return status, json.loads(text)


def test_http_gives_what_grpc_gives(port, blobs):
    image = png(blob(6))
    status, reply = post(port, "Search", {"query": {"image": base64.b64encode(image).decode()}, "k": 3})
    expected = [(hit.id, hit.distance, hit.residual) for hit in blobs.search(image, k=3).hits]
    assert (
        status,
        [(hit["id"], hit["match"]["distance"], hit["match"]["residual"]) for hit in reply["hits"]],
    ) == (200, expected)


def test_a_write_over_http_is_searchable(port, client):
    items = [{"id": "flag", "polygon": {"xy": FLAG.ravel().tolist()}}]
    assert post(port, "Upsert", {"collection": client.collection, "items": items, "wait": True})[0] == 200
    assert client.search(polygon=FLAG).hits[0].id == "flag"


@pytest.mark.parametrize(
    ("body", "headers", "status", "reason"),
    [
        ({"id": "nothing"}, {}, 404, "IMAGE_NOT_FOUND"),
        ({"name": "a"}, {}, 400, "INVALID_ARGUMENT"),
        ("{not json", {}, 400, "INVALID_ARGUMENT"),
        ("[1]", {}, 400, "INVALID_ARGUMENT"),
        ({"id": "blobs/1.png"}, {"Origin": "https://site.example"}, 403, "FOREIGN_ORIGIN"),
        ({"id": "blobs/1.png"}, {"Origin": "null"}, 403, "FOREIGN_ORIGIN"),
        ({"id": "blobs/1.png"}, {"Host": "site.example"}, 403, "FOREIGN_ORIGIN"),
    ],
)
def test_a_bad_or_foreign_request_is_refused_with_a_reason(port, body, headers, status, reason):
    code, reply = post(port, "Get", body, **headers)
    assert (code, reply["error"]["reason"]) == (status, reason)


def test_a_port_in_use_is_an_error(port, tmp_path):
    assert "--http-port" in run("up", "--store", tmp_path, "--port", 0, "--http-port", port, status=1).stderr
