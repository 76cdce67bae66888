import os
import subprocess
import sys
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from uuid import uuid4

import grpc
import pytest
from hypothesis import settings

from shapeseek.client import Client
from shapeseek.indexer.compaction.compactor import Compactor
from shapeseek.indexer.compaction.planning import Policy
from shapeseek.indexer.running import open_indexer
from shapeseek.store.catalog import Catalog
from shapeseek.v1.shapeseek_pb2_grpc import ShapeSeekServiceStub
from tests import forking
from tests.backends import Postgres, Seaweed, missing_programs, s3_variables
from tests.drawing import write_blobs
from tests.processes import free_port, running
from tests.stocking import described, put, segment_file

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


# Before any test starts a fork server, whose children keep the environment that it had.
S3_PORT = free_port()
os.environ |= s3_variables(S3_PORT)
_cache = TemporaryDirectory(prefix="shapeseek-")
os.environ["SHAPESEEK_CACHE"] = _cache.name
forking.enable()


# These take longest, so they start first and leave no worker alone with one at the end.
LONGEST = {
    "test_accuracy",
    "test_sharding",
    "test_durability",
    "test_indexing",
    "test_page",
    "test_managing",
    "test_services",
    "test_prefilter",
    "test_sketch",
}
# CI has a limit on time. It repeats only these files on the shared store, and leaves out the tests below.
ON_BOTH_STORES = {
    "test_writes",
    "test_records",
    "test_watch",
    "test_catalog",
    "test_backups",
    "test_shared_store",
    "test_managing",
    "test_reextraction",
}
LENGTHY = (
    "test_lists_duplicates_and_an_empty_result_are_the_same",
    "test_dasks_own_workers_serve_a_folder",
    "whatever_dies_meanwhile[scheduler]",
    "whatever_dies_meanwhile[postgres]",
    "test_a_restart_of_the_scheduler_fails_no_search",
    "test_a_standby_goes_on_when_the_indexer_is_killed_or_frozen",
    "the_copy_of_another[32 pixels]",
    "the_copy_of_another[JPEG]",
    "the_copy_of_another[64 pixels]",
)
SHARED = pytest.param("shared", marks=pytest.mark.slow)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Put the longest files first, mark whatever needs PostgreSQL and S3 as slow, and mark the lengthy."""
    items.sort(key=lambda item: item.path.stem not in LONGEST)
    for item in items:
        if "backends" in item.fixturenames:
            item.add_marker("slow")
        is_repeat = "shared" in item.name.partition("[")[2] and item.path.stem not in ON_BOTH_STORES
        if is_repeat or any(name in item.name for name in LENGTHY):
            item.add_marker("lengthy")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Compile the kernels once, before every worker and each of its processes would do so for itself."""
    subprocess.run([sys.executable, "-c", "import tests.preloading"], check=True)


@pytest.fixture(scope="session")
def backends():
    if missing := missing_programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {' and '.join(missing)}")
    with Postgres() as postgres, Seaweed(S3_PORT) as s3:
        yield SimpleNamespace(postgres=postgres, s3=s3)


@pytest.fixture(params=["local", SHARED])
def new_store(request, tmp_path):
    """Gives the place of a store that is yet to be made, of each kind in turn."""
    if request.param == "shared":
        return request.getfixturevalue("backends").postgres.new_store
    return lambda: tmp_path / uuid4().hex


@pytest.fixture
def catalog(new_store):
    with Catalog(new_store(), create=True) as opened:
        yield opened


@pytest.fixture
def local_catalog(tmp_path):
    with Catalog(tmp_path / "store", create=True) as opened:
        yield opened


def pytest_generate_tests(metafunc):
    if "service" in metafunc.fixturenames and metafunc.definition.get_closest_marker("both_stores"):
        metafunc.parametrize(
            "service", [None, SHARED], ids=["local", "shared"], indirect=True, scope="session"
        )


@pytest.fixture(scope="session")
def service(request, tmp_path_factory):
    """A server and an indexer on a folder of 40 blobs, which tests must leave as it is."""
    home = tmp_path_factory.mktemp("service")
    is_shared = getattr(request, "param", None) == "shared"
    store = request.getfixturevalue("backends").postgres.new_store() if is_shared else home / "store"
    folder = write_blobs(home / "blobs", range(40))
    with (
        running("indexer", folder, "--store", store) as indexer,
        running("serve", "--store", store, "--port", 0) as server,
    ):
        indexer.wait_for("Ready")
        yield SimpleNamespace(address=server.address, http_port=server.http_port, store=store, folder=folder)


@pytest.fixture
def blobs(service):
    with Client(service.address) as connected:
        yield connected


@pytest.fixture
def client(service):
    """A client of a collection of its own."""
    with Client(service.address, collection=uuid4().hex) as connected:
        yield connected


@pytest.fixture
def stub(service):
    with grpc.insecure_channel(service.address) as channel:
        yield ShapeSeekServiceStub(channel)


@pytest.fixture
def indexer(catalog):
    with open_indexer(catalog) as opened:
        yield opened


@pytest.fixture
def folder(tmp_path):
    return write_blobs(tmp_path / "art", range(3))


@pytest.fixture
def sealed(catalog):
    """The file of the one segment, which holds 200 blobs."""
    put(catalog, {str(seed): described(seed) for seed in range(200)})
    Compactor(catalog, Policy(seal_at=4)).settle()
    [name] = catalog.files.stamps()
    return segment_file(catalog, name)
