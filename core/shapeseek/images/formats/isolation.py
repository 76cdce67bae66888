"""Run a file's reader in a process of its own, with limits on its time and its memory.

A small PDF or DXF can keep its reader busy for hours, fill the memory or crash it, and PDFium is not
thread-safe. None of that may reach a server.
"""

import os
import pickle
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pkgutil import resolve_name
from queue import Empty, SimpleQueue
from typing import Any

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import READER_MEMORY_BYTES, READER_SECONDS

_idle: "SimpleQueue[subprocess.Popen[bytes]]" = SimpleQueue()


def isolated(format: str, reader: str, seconds: float, *arguments: object) -> Iterator[Any]:
    """Yield what the generator function named "module:function" yields, which is never None.

    Each value may take `seconds` of CPU time, and all of them READER_SECONDS. A value is computed only when
    it is asked for.
    """
    process, start, left = _live_process(), (reader, arguments), float(READER_SECONDS)
    while True:
        limit = seconds if seconds < left else READER_SECONDS
        result, spent = _ask(process, (format, max(min(seconds, left), 0.001), *start), format, limit)
        if result is None:
            break
        try:
            if isinstance(result, ShapeseekError):
                raise result
            yield result
        except BaseException:  # The caller may also stop early, and the process is sound either way.
            _idle.put(process)
            raise
        start, left = ("", ()), left - spent
    _idle.put(process)


def _ask(process: "subprocess.Popen[bytes]", request: object, format: str, seconds: float) -> Any:
    assert process.stdin and process.stdout
    try:
        pickle.dump(request, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        process.communicate()
    if process.returncode == -signal.SIGPROF:
        cost = f"{seconds:.1f} seconds"
    elif process.returncode in (-signal.SIGABRT, -signal.SIGTRAP, -signal.SIGILL):  # PDFium traps.
        cost = f"{READER_MEMORY_BYTES >> 20} MiB"
    else:
        message = f"The {format}'s reader ended with status {process.returncode}."
        raise ShapeseekError(Reason.EXTRACTION_FAILED, message)
    raise ShapeseekError(Reason.LIMIT_EXCEEDED, f"The {format} takes more than the limit of {cost} to read.")


def _live_process() -> "subprocess.Popen[bytes]":
    with suppress(Empty):
        while (process := _idle.get_nowait()).poll() is not None:
            process.communicate()
        return process
    # It is out of reach of Ctrl-C, and ends when its input does. Each BLAS thread would reserve memory.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        process_group=0,
    )


def _serve() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower limit is in force already.
        resource.setrlimit(resource.RLIMIT_DATA, (READER_MEMORY_BYTES, READER_MEMORY_BYTES))
    replies, values = os.fdopen(os.dup(1), "wb"), iter(())
    os.dup2(2, 1)  # What a library prints must not get into a reply.
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        format, seconds, reader, arguments = pickle.load(sys.stdin.buffer)
        if reader:  # Its libraries load outside the time limit.
            values = resolve_name(reader)(*arguments)
        started = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, seconds)  # CPU time, so that a busy machine refuses nothing.
        try:
            result = next(values, None)
        except ShapeseekError as error:
            result = error
        except MemoryError:
            os.abort()  # The caller then names the limit.
        except Exception as error:
            result = ShapeseekError(Reason.DAMAGED_IMAGE, f"The {format} is damaged: {str(error)[:200]}")
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump((result, time.process_time() - started), replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
