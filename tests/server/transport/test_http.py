import base64
import json
import subprocess
from functools import partial

import pytest

from tests.drawing import FLAG, blob, png
from tests.processes import http, run, running


@pytest.fixture(scope="module")
def port(service):
    with running(
        "serve",
        "--store",
        service.store,
        "--port",
        0,
        "--http-port",
        0,
        "--public-url",
        "https://Shapes.example:443/find/",
    ) as server:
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


@pytest.mark.parametrize(
    ("host", "origin", "site", "status"),
    [
        ("127.0.0.1:8080", "https://proxy.example", "same-origin", 200),
        ("127.0.0.1:8080", "null", "same-origin", 200),  # As under `Referrer-Policy: no-referrer`.
        ("127.0.0.1:8080", "https://shapes.example", None, 200),
        ("shapes.example", "https://shapes.example", "same-origin", 200),
        ("127.0.0.1:8080", "http://proxy.example", None, 403),
        ("127.0.0.1:8080", "http://shapes.example", None, 403),
        ("127.0.0.1:8080", "http://127.0.0.1:3000", "same-site", 403),
        ("shapes.example", "https://site.example", "cross-site", 403),
        ("rebound.example:8080", "http://rebound.example:8080", "same-origin", 403),
    ],
)
def test_the_page_works_behind_a_proxy_and_other_sites_do_not(port, host, origin, site, status):
    headers = {"Host": host, "Origin": origin} | ({"Sec-Fetch-Site": site} if site else {})
    for path, body in (("/v1/Status", {}), ("/page/app.js", None)):
        code, text = http(port, path, body, **headers)
        assert (code, "--public-url" in text) == (status, status == 403)


@pytest.mark.parametrize(
    ("sent", "option", "stored"),
    [
        ({"kind": "logo", "n": 2**60, "at": [1.0, None, {"on": True}], "none": ""}, "", None),
        (
            {"kind": {"text": "logo"}, "n": {"integer": "7"}, "none": {}},
            "",
            {"kind": "logo", "n": 7, "none": None},
        ),
        ({"note": {"text": "new"}}, "?plain", None),
        ({"note": {"text": "new"}, "n": 1}, "", None),
        ({"page": {"number": "iv"}}, "", None),
    ],
)
def test_a_body_takes_plain_or_typed_metadata(port, client, sent, option, stored):
    items = [{"id": "flag", "polygon": {"xy": FLAG.ravel().tolist()}, "metadata": sent}]
    within = {"collection": client.collection}
    assert post(port, f"Upsert{option}", {**within, "items": items, "wait": True})[0] == 200
    shown = post(port, "Get?plain", {**within, "id": "flag"})[1]["image"]["metadata"]
    assert {json.dumps(one, sort_keys=True) for one in (shown, client.get("flag").metadata)} == {
        json.dumps(stored or sent, sort_keys=True)
    }
    post(port, "UpdateMetadata?wait", {**within, "updates": [{"id": "flag", "metadata": {"year": 1998}}]})
    assert post(port, "Get", {**within, "id": "flag"})[1]["image"]["metadata"]["year"] == {"integer": "1998"}


def test_enums_have_short_names_in_a_body_and_in_a_plain_reply(port):
    request = {"query": {"id": "blobs/1.png", "readAs": "auto"}, "mode": "object", "ranking": "elastic"}
    plain = post(port, "Search?plain=true", request)[1]
    mapped = post(port, "Search", request | {"mode": "MODE_OBJECT", "ranking": 3})[1]
    assert plain["hits"] == mapped["hits"] != post(port, "Search", request | {"ranking": "median"})[1]["hits"]
    assert [(one["mode"], one["candidates"]["stored"]) for one in (plain, mapped)] == [
        ("object", 40),
        ("MODE_OBJECT", "40"),
    ]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/Search", {"ranking": "best"}, 400, "ranking must be one of auto, median"),
        (
            "/v1/Search",
            {"query": {"polygon": [[0, 0]]}},
            400,
            "Polygon must be a JSON object, with the fields xy",
        ),
        ("/v1/Search", {"limit": 3}, 400, "no field 'limit', only collection, query, k"),
        ("/v1/Search", {"\ud800": 3}, 400, "no field"),
        ("/v1/Search", {"filter": "\ud800"}, 400, "surrogate"),
        ("/v1/Upsert", {"items": [{"metadata": {"n": 2**64}}]}, 400, "out of range"),
        ("/v1/search", {}, 404, "/openapi.json"),
        ("/v1/Status", None, 405, "Each call is a POST"),
    ],
)
def test_a_wrong_guess_is_told_what_is_right(port, path, body, status, cause):
    code, text = http(port, path, body)
    assert (code, cause in json.loads(text)["error"]["message"]) == (status, True), text


def test_a_port_in_use_is_an_error(port, tmp_path):
    assert "--http-port" in run("up", "--store", tmp_path, "--port", 0, "--http-port", port, status=1).stderr


def curl(port, path, *arguments, cwd):
    return json.loads(
        subprocess.check_output(["curl", "-s", f"127.0.0.1:{port}/v1/{path}", *arguments], cwd=cwd)
    )


def test_a_plain_upload_works_from_curl(port, client, tmp_path):
    for name, shape in (("flag.png", FLAG), ("blob.png", blob(1))):
        (tmp_path / name).write_bytes(png(shape))
    call, within = partial(curl, port, cwd=tmp_path), f"collection={client.collection}"
    both = ("-F", "image=@flag.png", "-F", "image=@blob.png")
    call(f"Upsert?{within}", *both, "-F", 'metadata={"year": 1998}')
    call(f"Upsert?{within}&id=copy&wait=true", "--data-binary", "@flag.png")
    assert [(image.id, image.metadata) for image in client.list()] == [
        *(("blob.png", {"year": 1998}), ("copy", {}), ("flag.png", {"year": 1998}))
    ]
    for upload in (("--data-binary", "@flag.png"), ("-F", "file=@flag.png")):
        reply = call(f"Search?{within}&k=1&mode=figure&filter=year%3D1998&region=0,0,160,160&exact", *upload)
        assert (reply["mode"], [hit["id"] for hit in reply["hits"]]) == ("MODE_FIGURE", ["flag.png"])
    assert call("Compare", *both)["median"]["score"] < 0.8
    call(f"Delete?{within}&ids=copy&ids=blob.png&wait=1", "-XPOST")
    assert [image.id for image in client.list()] == ["flag.png"]

    for path, upload, cause in (
        ("Search?colour=red", both[:2], "no option 'colour'"),
        ("Search?mode=fast", both[:2], "mode must be one of auto, object"),
        ("Search?k=ten", both[:2], "ten"),
        ("Search", both, "takes 1 uploaded"),
        ("Upsert?id=one", both, "there are several"),
        ("Search", ("-H", "Content-Type: multipart/form-data", "-d", "x"), "form cannot be read"),
    ):
        assert cause in call(path, *upload)["error"]["message"]


def test_the_page_is_served_only_by_its_own_files_names(port):
    assert [
        http(port, path)[0] for path in ("/", "/page/app.js", "/page/../keys.py", "/page/%2e%2e%2fkeys.py")
    ] == [200, 200, 404, 404]
    assert http(port, "/", Host="site.example")[0] == 403
