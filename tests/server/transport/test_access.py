import json
import ssl
import subprocess

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from shapeseek.client import AccessError, Client, Item, Tls, UnavailableError
from shapeseek.server.transport.certificates import check_certificate
from shapeseek.v1 import SERVICE
from tests.drawing import FLAG
from tests.processes import children_of, http, run, run_json, running

WRITER, NEW_WRITER, READER = "writer-key-1", "writer-key-2", "reader-key"
# Stated here apart from the .proto, so that marking a write as harmless there is caught.
READS = {
    "Search",
    "SearchStream",
    "Compare",
    "Inspect",
    "FindDuplicates",
    "GetWrites",
    "Get",
    "List",
    "ListFailedFiles",
    "Status",
    "Watch",
    "ListChanges",
}
each_call = pytest.mark.parametrize("method", list(SERVICE.methods), ids=lambda method: method.name)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    options = ("--port", 0, "--http-port", 0, "--log-format", "json", "--log-level", "debug")
    with running(
        *("up", "--store", tmp_path_factory.mktemp("guarded"), *options, "--read-only-api-key", READER),
        SHAPESEEK_API_KEY=f"{WRITER} {NEW_WRITER}",
    ) as up:
        up.wait_for("gRPC on")
        yield up


def grpc_outcome(server, method, header):
    with grpc.insecure_channel(server.address) as channel:
        call = channel.stream_stream(f"/{SERVICE.full_name}/{method.name}")
        try:
            next(call(iter([b""]), metadata=[("authorization", header)] if header else None))
        except grpc.RpcError as error:
            return dict(error.trailing_metadata())["shapeseek-reason"], error.code().name
    return None, "OK"


def http_status(server, method, header):
    return http(server.http_port, f"/v1/{method.name}", {}, **{"Authorization": header} if header else {})[0]


@each_call
def test_every_call_refuses_a_missing_or_wrong_key(guarded, method):
    for header in (None, "Bearer", "Bearer wrong", f"Bearer {WRITER[:-1]}", f"Bearer {WRITER}x", WRITER):
        assert grpc_outcome(guarded, method, header) == ("KEY_REQUIRED", "UNAUTHENTICATED")
        assert http_status(guarded, method, header) == (404 if method.server_streaming else 401)
    for key in (WRITER, NEW_WRITER):
        assert grpc_outcome(guarded, method, f"Bearer {key}")[1] in ("OK", "INVALID_ARGUMENT", "NOT_FOUND")


@each_call
def test_every_write_refuses_a_read_only_key(guarded, method):
    refused = grpc_outcome(guarded, method, f"Bearer {READER}") == ("KEY_READ_ONLY", "PERMISSION_DENIED")
    assert refused == (method.name not in READS)
    if not method.server_streaming:
        assert (http_status(guarded, method, f"Bearer {READER}") == 403) == refused


def test_health_is_open_but_reflection_and_metrics_need_a_key(guarded):
    with grpc.insecure_channel(guarded.address) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert reply.status == reply.SERVING
        with pytest.raises(grpc.RpcError, match="needs an API key"):
            ProtoReflectionDescriptorDatabase(channel).get_services()
    assert [http(guarded.http_port, path)[0] for path in ("/health", "/metrics")] == [200, 401]
    assert http(guarded.http_port, "/metrics", Authorization=f"Bearer {READER}")[0] == 200


def test_the_log_is_json_and_no_secret_shows_there_or_in_a_childs_command(guarded):
    with Client(guarded.address, api_key=WRITER) as client:
        client.upsert([Item("private-id", polygon=FLAG, metadata={"x": "private-value"})], wait=True)
    with Client(guarded.address, api_key="private-guess") as client, pytest.raises(AccessError):
        client.search(id="private-id", filter="x = private-value")
    assert run_json("list", "--server", guarded.address, SHAPESEEK_API_KEY=READER)[0]["id"] == "private-id"
    lines = [json.loads(line) for line in guarded.output().splitlines()]
    calls = {(line.get("method"), line.get("outcome")) for line in lines}
    assert {("Upsert", "OK"), ("Search", "KEY_REQUIRED")} <= calls
    shown = guarded.output() + str(children_of(guarded.process.pid))
    assert not [secret for secret in (WRITER, READER, "private-") if secret in shown]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "needs a key"),
        (["--host", "::"], "needs a key"),
        (["--host", ""], "needs a key"),
        (["--api-key", ""], "not empty"),
        (["--api-key", "a", "--read-only-api-key", "a"], "both"),
        (["--tls-cert", "a.pem"], "needs both"),
        (["--public-url", "shapes.example"], "must look like https://"),
        (["--tls-cert", "a.pem", "--tls-key", "b.pem"], "a.pem and b.pem: no such file"),
    ],
)
def test_an_unsafe_or_broken_setting_stops_the_start(tmp_path, options, cause):
    assert cause in run("serve", "--port", 0, *options, cwd=tmp_path, status=1).stderr
    assert not any(tmp_path.iterdir())


def new_certificate(folder, kind):
    key = ["ec", "-pkeyopt", f"ec_paramgen_curve:{kind}"] if kind.startswith(("P-", "secp")) else [kind]
    command = "openssl req -x509 -nodes -subj /CN=shapes -keyout key.pem -out cert.pem -newkey"
    subprocess.run([*command.split(), *key], cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


@pytest.mark.parametrize("kind", ["ed25519", "ed448", "P-521", "secp256k1", "rsa-pss"])
def test_a_key_that_grpc_cannot_use_stops_the_start(tmp_path, kind):
    cert, key = new_certificate(tmp_path, kind)
    told = run("serve", "--port", 0, "--tls-cert", cert, "--tls-key", key, cwd=tmp_path, status=1).stderr
    assert "must be RSA, or ECDSA on the curve P-256 or P-384" in told


@pytest.mark.parametrize("kind", ["rsa:2048", "P-256", "P-384"])
def test_the_usual_keys_are_accepted(tmp_path, kind):
    check_certificate(*new_certificate(tmp_path, kind), client_ca=None)


@pytest.mark.parametrize("mutual", [False, True])
def test_tls_admits_only_those_who_speak_it(tmp_path, mutual):
    authority, stranger = trustme.CA(), trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    for name, signer in (("server", authority), ("client", authority), ("stranger", stranger)):
        signer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / name)
    options = [
        "--tls-cert",
        tmp_path / "server",
        "--tls-key",
        tmp_path / "server",
        *["--tls-client-ca", ca] * mutual,
    ]
    with running("serve", "--store", tmp_path / "store", "--port", 0, "--http-port", 0, *options) as server:

        def is_served(tls):
            with Client(server.address, tls=tls, retry_for=0) as client:
                try:
                    return client.search(polygon=FLAG).hits == []
                except UnavailableError:
                    return False

        assert is_served(Tls(ca, tmp_path / "client", tmp_path / "client"))
        assert not any(map(is_served, (None, Tls(), Tls(stranger.cert_pem.bytes()))))
        assert (
            is_served(Tls(ca)) == is_served(Tls(ca, tmp_path / "stranger", tmp_path / "stranger")) != mutual
        )
        own = ["--tls-client-cert", tmp_path / "client", "--tls-client-key", tmp_path / "client"]
        run("status", "--server", server.address, "--tls-ca", ca, *own)

        context = ssl.create_default_context(cafile=ca)
        if mutual:
            with pytest.raises(OSError):
                http(server.http_port, "/health", context=context)
            context.load_cert_chain(tmp_path / "client")
        assert http(server.http_port, "/v1/Status", {}, context=context)[0] == 200
