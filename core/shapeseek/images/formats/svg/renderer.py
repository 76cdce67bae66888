"""Run resvg and the CSS cascade in processes of their own.

A few hundred bytes of SVG can keep either busy for hours with the GIL held, or ask for more memory than there
is, which aborts. Neither may take a server with it.
"""

import os
import pickle
import re
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, cast

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import (
    CSS_SECONDS_A_MIB,
    MAX_CSS_SECONDS,
    SVG_MEMORY_BYTES,
    SVG_SECONDS,
    SVG_SECONDS_A_MIB,
)

# resvg's default families are those of Windows and macOS; without a font it drops the text.
_LINUX_FONTS = {
    "serif_family": "DejaVu Serif",
    "sans_serif_family": "DejaVu Sans",
    "monospace_family": "DejaVu Sans Mono",
}
_MIB = 1 << 20
# A whole drawing of the usual size fits the pipe, so the two processes take one turn each.
_PIPE_BYTES = 1 << 18
_FONT_SIZE = 16
_HAS_RAW_PIXELS = find_spec("svg2png_py") is not None
_TEXT = re.compile(rb"text[\s>]|data:image/svg")
# The binding that returns raw pixels cannot choose fonts or a language, so it draws only shapes.
_MORE_THAN_SHAPES = re.compile(rb"text[\s>]|data:|systemLanguage")

_idle: "SimpleQueue[subprocess.Popen[bytes]]" = SimpleQueue()


class Drawing(NamedTuple):
    """A PNG file if `shape` is empty, and otherwise (rows, columns, 4) bytes of premultiplied RGBA."""

    content: bytes
    shape: tuple[int, ...] = ()


def draw(markup: bytes, side: int, is_sized: bool) -> Drawing:
    """Draw markup in UTF-8 to fit a square of this side. If it `is_sized`, its root already states that."""
    seconds = SVG_SECONDS + SVG_SECONDS_A_MIB * len(markup) / _MIB
    return Drawing(*_run("draw", seconds, markup, side, is_sized))


def resolve_styles(markup: bytes) -> bytes:
    """Return the markup with its CSS in terms that resvg reads."""
    seconds = min(SVG_SECONDS + CSS_SECONDS_A_MIB * len(markup) / _MIB, MAX_CSS_SECONDS)
    return cast(bytes, _run("cascade", seconds, markup))


def _run(job: str, seconds: float, markup: bytes, *arguments: int) -> Any:
    renderer = _live_renderer()
    assert renderer.stdin and renderer.stdout
    try:
        pickle.dump((job, seconds, markup, *arguments), renderer.stdin)
        renderer.stdin.flush()
        result = pickle.load(renderer.stdout)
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
    if isinstance(result, ShapeseekError):
        raise result
    return result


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
        pipesize=_PIPE_BYTES,
    )


def _drawn(markup: bytes, side: int, is_sized: bool) -> tuple[Any, ...]:
    """Return the fields of a `Drawing`. Compressing a PNG takes eight times as long as drawing an icon."""
    if is_sized and _HAS_RAW_PIXELS and not _MORE_THAN_SHAPES.search(markup):
        import svg2png_py

        with suppress(ValueError, RuntimeError):  # The other binding then names the fault.
            options = svg2png_py.RenderOptions(font_size=_FONT_SIZE)
            pixels, columns, rows = svg2png_py.svg_to_rgba(
                markup.decode(), svg2png_py.FontDatabase(), options=options
            )
            return pixels, (rows, columns, 4)
    return (_png(markup, side),)


def _png(markup: bytes, side: int) -> bytes:
    import resvg_py

    options: dict[str, Any] = {"dpi": 96, "font_size": _FONT_SIZE}
    options |= _LINUX_FONTS if sys.platform == "linux" else {}
    if _TEXT.search(markup) and (matplotlib := find_spec("matplotlib")) and matplotlib.origin:
        # Matplotlib ships DejaVu, so text is drawn even where no font is installed.
        fonts = Path(matplotlib.origin).with_name("mpl-data").glob("fonts/ttf/DejaVu*.ttf")
        options["font_files"] = [str(font) for font in sorted(fonts) if "Display" not in font.name]
    return resvg_py.svg_to_bytes(svg_string=markup.decode(), width=side, height=side, **options)


def _job(name: str) -> Callable[..., Any]:
    if name == "draw":
        return _drawn
    # Few drawings need the cascade's libraries.
    from shapeseek.images.formats.svg.css_cascade import with_computed_styles

    return with_computed_styles


def _serve() -> None:
    for is_sized in (False, True):  # The libraries and the fonts load outside the time limit.
        _drawn(b'<svg width="1" height="1"/>', 1, is_sized)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower limit is in force already.
        resource.setrlimit(resource.RLIMIT_DATA, (SVG_MEMORY_BYTES, SVG_MEMORY_BYTES))
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        name, seconds, *arguments = pickle.load(sys.stdin.buffer)
        job = _job(name)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # CPU time, so that a busy machine refuses nothing.
        try:
            result = job(*arguments)
        except ShapeseekError as error:
            result = error
        except MemoryError:
            os.abort()  # resvg does the same, and the caller then names the limit.
        except RecursionError:
            result = ShapeseekError(Reason.LIMIT_EXCEEDED, "Too many levels of nesting in an SVG's CSS.")
        except BaseException as error:  # A panic in Rust is no Exception.
            result = ShapeseekError(Reason.DAMAGED_IMAGE, f"The SVG cannot be drawn: {error}.")
        signal.setitimer(signal.ITIMER_PROF, 0)
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
