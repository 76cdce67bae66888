import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from tests.drawing import png
from tests.processes import running

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
KEY = "an-example's-$key"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    store = ("--store", tmp_path_factory.mktemp("examples"))
    with running("indexer", *store), running("serve", *store, "--port", 0, SHAPESEEK_API_KEY=KEY) as server:
        yield server.address


@pytest.mark.parametrize(
    ("command", "installed"),
    [
        ([sys.executable, EXAMPLES / "python/search.py"], True),
        ([EXAMPLES / "grpcurl/search.sh"], shutil.which("grpcurl")),
        (["node", EXAMPLES / "node/search.js"], (EXAMPLES / "node/node_modules").exists()),
    ],
    ids=["python", "grpcurl", "node"],
)
def test_an_example_finds_the_wedge_first(address, tmp_path, command, installed):
    if not installed and not os.environ.get("CI"):
        pytest.skip("It needs grpcurl, or `npm install` in examples/node.")
    (tmp_path / "query.png").write_bytes(png(np.array([(0.0, 0), (8, 0), (0, 6)])))
    variables = os.environ | {"SHAPESEEK_SERVER": address, "SHAPESEEK_API_KEY": KEY}
    printed = subprocess.check_output([*command, tmp_path / "query.png"], env=variables, text=True)
    assert printed.index("wedge") < printed.index("square")


def test_the_client_only_package_keeps_in_step_with_the_whole():
    whole, alone = (
        tomllib.loads((ROOT / name / "pyproject.toml").read_text())["project"] for name in ("", "client")
    )
    assert alone["version"] == whole["version"]
    # The client allows older versions, so that it installs beside locked services.
    ours, theirs = (
        {re.sub(">=[^,]*", "", one) for one in project["dependencies"]} for project in (alone, whole)
    )
    assert ours < theirs
