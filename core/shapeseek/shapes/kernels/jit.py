"""How numeric kernels are compiled: serial, free of the GIL, and cached on disk."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import caching

Function = TypeVar("Function", bound=Callable[..., Any])

# Reassociation lets sums use SIMD instructions.
_compiler: Any = partial(numba.njit, error_model="numpy", fastmath={"reassoc", "contract"})

# numba misses a change to a helper or constant in another file, so all of this package's sources are hashed.
_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
_SOURCE_HASH = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:16]
_CACHE_ROOT = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("shapeseek")


class _BesideSource(caching.InTreeCacheLocator):
    def get_source_stamp(self) -> str:
        return _SOURCE_HASH


class _InCacheRoot(_BesideSource):
    def get_cache_path(self) -> str:
        # The hash names the sources, so installations of one version share their kernels.
        return str(Path(_CACHE_ROOT, _SOURCE_HASH, Path(self._py_file).parent.name))


class _KernelCache(caching.FunctionCache):
    """Caches a kernel in the first writable location. numba's own setting would affect the whole process."""

    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = [_InCacheRoot, _BesideSource]  # noqa: RUF012


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    compiled = _compiler(nogil=True, no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        compiled._cache = _KernelCache(function)  # type: ignore[no-untyped-call]
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call; it is cached as a part of them."""
    return cast(
        Function, _compiler(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)(function)
    )


def shared(function: Function) -> Function:
    """Compile a long helper that is called from several places, where inlining it would slow compilation."""
    return cast(Function, _compiler(no_cpython_wrapper=True, no_cfunc_wrapper=True)(function))
