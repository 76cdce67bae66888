import re
import subprocess
import sys
from pathlib import Path

import pytest

from shapeseek.errors import Reason
from tests.drawing import FLAG, png
from tests.processes import running

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_examples_run(tmp_path):
    (tmp_path / "query.png").write_bytes(png(FLAG))
    examples = [
        code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    assert examples
    with running("up", "--store", tmp_path / "store", "--port", 0) as up:
        for code in examples:
            assert subprocess.check_output(
                [sys.executable, "-c", code.replace("127.0.0.1:50051", up.address)], cwd=tmp_path
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_reason_that_a_program_can_meet_is_listed():
    of_starting_up = {Reason.STORE_NOT_FOUND, Reason.STORE_TOO_NEW, Reason.STORE_LOCKED, Reason.PORT_IN_USE}
    of_starting_up |= {Reason.INVALID_SETTING, Reason.INVALID_BACKUP}
    manual = (ROOT / "docs" / "api.md").read_text()
    assert [reason for reason in set(Reason) - of_starting_up if f"`{reason}`" not in manual] == []
