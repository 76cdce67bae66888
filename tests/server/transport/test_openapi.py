import json
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema_rs import Draft202012Validator

from shapeseek.client import Client, Item
from shapeseek.v1 import SERVICE
from tests.drawing import FLAG, moved, png
from tests.processes import DEADLINE_SECONDS, http, running

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    """A server of its own, since the generated calls write to any collection."""
    with running("up", "--store", tmp_path_factory.mktemp("fuzzed"), "--port", 0) as up:
        with Client(up.address) as client:
            metadata = {"tags": ["a", 1, 2.5, None], "size": {"x": True}}
            items = [Item("flag", png(FLAG), metadata=metadata), Item("copy", polygon=moved(FLAG, 30))]
            client.upsert(items, wait=True)
        yield up.http_port


@pytest.fixture(scope="module")
def described(port):
    return json.loads(http(port, "/openapi.json")[1])


def test_every_call_and_field_is_described(port, described):
    paths = [f"/v1/{one.name}" for one in SERVICE.methods]
    assert list(described["paths"]) == [path for path in paths if http(port, path, "{")[0] != 404]
    for name, kind in SERVICE.file.message_types_by_name.items():
        fields = described["components"]["schemas"][name]["properties"]
        assert [name for name, field in fields.items() if field["description"]] == list(kind.fields_by_name)
    assert described["components"]["schemas"]["Hit"]["properties"]["id"]["description"] == "The image's id."


@pytest.mark.parametrize("option", ["", "?plain"])
def test_full_replies_fit_the_description(port, described, option):
    """Generated requests are mostly refused, so they seldom get a reply with hits in it."""
    flag = {"id": "flag"}
    for method, request in (
        *(
            ("Search", {"query": flag, "mode": mode})
            for mode in ("auto", "object", "figure", "sketch", "edges")
        ),
        ("Search", {"query": {"polygon": {"xy": FLAG[:5].ravel().tolist()}}, "mode": "part"}),
        ("Compare", {"first": flag, "second": {"id": "copy"}}),
        ("Inspect", {"query": flag}),
        *(("Get", {"id": one, "with_original": True}) for one in ("flag", "copy")),
        ("Upsert", {"items": [{"id": "empty"}]}),
        *((method, {}) for method in ("FindDuplicates", "List", "ListChanges", "Status")),
        ("ListFailedFiles", {"uploads": True}),
    ):
        for kind, value in (
            ("Request", request),
            ("Response", json.loads(http(port, f"/v1/{method}{option}", request)[1])),
        ):
            Draft202012Validator(described | {"$ref": f"#/components/schemas/{method}{kind}"}).validate(value)


def test_schemathesis_finds_no_server_error_and_no_undescribed_reply(port, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"http://127.0.0.1:{port}/openapi.json"]
    options = [f"--checks={CHECKS}", "--phases=fuzzing", "--max-examples=25", "--seed=1", "--no-color"]
    done = subprocess.run(
        [*command, *options], cwd=tmp_path, capture_output=True, text=True, timeout=3 * DEADLINE_SECONDS
    )
    assert done.returncode == 0, done.stdout + done.stderr
