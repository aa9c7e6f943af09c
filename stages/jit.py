"""The decorators that compile every kernel, and their on-disk cache: the only file access in `stages`."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.extending import _Intrinsic
from numba.core.runtime import rtsys
from numba.extending import is_jitted


@cache
def _hash_sources(module_name: str) -> str:
    """Hash the source of a module and of the modules that define the kernels it imports, transitively."""
    module = sys.modules[module_name]
    callees = [value for value in vars(module).values() if is_jitted(value) or isinstance(value, _Intrinsic)]
    callee_modules = {callee.__module__ for callee in callees} - {module_name}
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    for name in sorted(callee_modules):
        digest.update(_hash_sources(name).encode())
    # Numba freezes imported constants into the machine code too.
    constants = {name: value for name, value in vars(module).items() if name.isupper()}
    digest.update(
        repr(sorted((name, value) for name, value in constants.items() if type(value) in (int, float))).encode()
    )
    return digest.hexdigest()


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, invalidated by edits to callees, for which an unreadable or unwritable entry is a miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_stamp = _hash_sources(function.__module__)
        self._cache_file = IndexDataCacheFile(self._cache_path, self._impl.filename_base, source_stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            # The base method would import the whole compiler and scipy.linalg, which a cache hit does not need.
            rtsys.initialize(target_context)
            return self._load_overload(signature, target_context)
        except Exception:  # Unpickling a damaged file can raise any exception type.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(Exception):  # Saving reads the index first, which may be damaged and read-only.
            super().save_overload(signature, data)


def _compile[F: Callable[..., Any]](function: F, **options: Any) -> F:
    dispatcher = numba.njit(function, error_model="numpy", nogil=True, no_cfunc_wrapper=True, **options)
    with suppress(RuntimeError):  # Raised when no cache directory is writable.
        dispatcher._cache = _KernelCache(function)
    return cast("F", dispatcher)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` with IEEE arithmetic, so that NaN tests work and results do not depend on the CPU."""
    return _compile(function)


def fast_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` with reassociation, which lets floating-point reductions vectorize."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def inline_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper that LLVM inlines into the calling kernel's loop."""
    return cast("F", numba.njit(function, error_model="numpy", forceinline=True, no_cfunc_wrapper=True))


def internal_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper that only kernels call and that allocates nothing: no wrappers and no reference counting."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "no_rewrites": True, "_nrt": False}
    return cast("F", numba.njit(function, error_model="numpy", **options))
