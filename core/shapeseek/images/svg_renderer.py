"""Run resvg in processes of its own.

A few hundred bytes of SVG can keep it busy for hours with the GIL held, or ask for more memory than there
is, which aborts. Neither may take a server with it.
"""

import pickle
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import SVG_MEMORY_BYTES, SVG_SECONDS, SVG_SECONDS_A_MIB

# resvg's default families are those of Windows and macOS; without a font it drops the text.
_LINUX_FONTS = {
    "serif_family": "DejaVu Serif",
    "sans_serif_family": "DejaVu Sans",
    "monospace_family": "DejaVu Sans Mono",
}

_idle: "SimpleQueue[subprocess.Popen[bytes]]" = SimpleQueue()


def draw(markup: str, side: int) -> bytes:
    """A PNG that fits a square of this side."""
    seconds = SVG_SECONDS + SVG_SECONDS_A_MIB * len(markup) / (1 << 20)
    renderer = _live_renderer()
    assert renderer.stdin and renderer.stdout
    try:
        pickle.dump((markup, side, seconds), renderer.stdin)
        renderer.stdin.flush()
        drawn: bytes | str = pickle.load(renderer.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        renderer.communicate()
        if renderer.returncode not in (-signal.SIGPROF, -signal.SIGABRT, -signal.SIGSEGV):
            raise ShapeseekError(
                Reason.EXTRACTION_FAILED, f"The SVG's renderer ended with status {renderer.returncode}."
            ) from None
        cost = (
            f"{seconds:.1f} seconds"
            if renderer.returncode == -signal.SIGPROF
            else f"{SVG_MEMORY_BYTES >> 20} MiB"
        )
        raise ShapeseekError(
            Reason.LIMIT_EXCEEDED, f"The SVG takes more than the limit of {cost} to draw."
        ) from None
    _idle.put(renderer)
    if isinstance(drawn, str):
        raise ShapeseekError(Reason.DAMAGED_IMAGE, f"The SVG cannot be drawn: {drawn}.")
    return drawn


def _live_renderer() -> "subprocess.Popen[bytes]":
    with suppress(Empty):
        while (renderer := _idle.get_nowait()).poll() is not None:
            renderer.communicate()
        return renderer
    # Out of reach of Ctrl-C, but in this session, outside which Linux would ignore its niceness.
    # It ends when its input does.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )


def _serve() -> None:
    import resvg_py

    options: dict[str, Any] = {"dpi": 96, **(_LINUX_FONTS if sys.platform == "linux" else {})}
    resvg_py.svg_to_bytes(
        svg_string='<svg width="1" height="1"/>', **options
    )  # Fonts load outside the time limit.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower limit is in force already.
        resource.setrlimit(resource.RLIMIT_DATA, (SVG_MEMORY_BYTES, SVG_MEMORY_BYTES))
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        markup, side, seconds = pickle.load(sys.stdin.buffer)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # CPU time, so that a busy machine refuses nothing.
        try:
            drawn: bytes | str = resvg_py.svg_to_bytes(svg_string=markup, width=side, height=side, **options)
        except BaseException as error:  # A panic in Rust is no Exception.
            drawn = str(error)
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(drawn, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
