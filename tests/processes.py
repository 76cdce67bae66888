"""Run the real command."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

COMMAND = str(Path(sys.executable).with_name("shapeseek"))
DEADLINE_SECONDS = 90


def _environment(variables):
    return {
        name: value for name, value in os.environ.items() if not name.startswith("SHAPESEEK_")
    } | variables


def run(*arguments, status=0, cwd=None, **variables):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=_environment(variables),
        timeout=DEADLINE_SECONDS,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def run_json(*arguments, **options):
    return [json.loads(line) for line in run(*arguments, "--json", **options).stdout.splitlines()]


def eventually(condition, what):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Still waiting until {what}"
        time.sleep(0.02)
    return result


class Running:
    def __init__(self, process, log):
        self.process, self._log = process, log

    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.output())
            assert match or not ended, self.output()
            return match

        return eventually(found, f"it prints {pattern!r}")

    @property
    def address(self):
        return self.wait_for(r"gRPC on (\S+)\n")[1]


@contextmanager
def running(*arguments):
    with NamedTemporaryFile() as log:
        process = subprocess.Popen(
            [COMMAND, *map(str, arguments)], stdout=log, stderr=log, env=_environment({})
        )
        started = Running(process, Path(log.name))
        try:
            yield started
        finally:
            process.terminate()
            try:
                process.wait(DEADLINE_SECONDS)
            finally:
                process.kill()
        assert "Traceback" not in started.output(), started.output()


def children_of(pid):
    """Each child's id and command line."""
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,args="], text=True)
    rows = (line.split(None, 2) for line in listing.splitlines())
    return {int(child): command for child, parent, command in rows if int(parent) == pid}


def is_gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")
