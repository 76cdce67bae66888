import os
from types import SimpleNamespace
from uuid import uuid4

import grpc
import pytest
from hypothesis import settings

from shapeseek.client import Client
from shapeseek.indexer.indexer import open_indexer
from shapeseek.store.catalog import Catalog
from shapeseek.v1.shapeseek_pb2_grpc import ShapeSeekServiceStub
from tests.drawing import write_blobs
from tests.processes import running

os.environ.setdefault("OMP_NUM_THREADS", "1")  # As the command does.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def catalog(tmp_path):
    with Catalog(tmp_path / "store", create=True) as opened:
        yield opened


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """`shapeseek up` on a folder of 40 blobs, which tests must leave as it is."""
    home = tmp_path_factory.mktemp("service")
    folder = write_blobs(home / "blobs", range(40))
    with running("up", folder, "--store", home / "store", "--port", 0) as up:
        up.wait_for("Ready")
        yield SimpleNamespace(address=up.address, http_port=up.http_port, store=home / "store", folder=folder)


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
