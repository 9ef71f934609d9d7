"""Functions compiled by numba and kept on disk as object code.

numba's own cache misses edits to the functions that a cached one calls, and loading from it sets
up the whole compiler. Loading the object code directly does neither.
"""

import ctypes
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import _helperlib
from numba.core.registry import CPUDispatcher
from numba.core.runtime import _nrt_python
from numba.core.sigutils import normalize_signature
from numba.core.typing.ctypes_utils import to_ctypes

from bayes_est.kernels import store
from bayes_est.kernels.machine import ObjectCode, address_of

_HELPER_OPTIONS = {
    "nopython": True,
    "error_model": "numpy",
    "nogil": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


class _Helper(CPUDispatcher):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Run the Python source: numba would jump to a wrapper that was never built."""
        return self.py_func(*arguments, **keywords)


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Mark a helper of native functions, as ``@jit`` or ``@jit(fastmath=...)``.

    It is compiled only for compiled callers, which saves building wrappers for Python and C.
    """
    if function is None:
        return partial(jit, **options)
    _folder_digest(function)  # Taken now, so that a later edit cannot lend old code its key.
    return _Helper(function, targetoptions=_HELPER_OPTIONS | options)


@dataclass(frozen=True)
class Native:
    """A compiled C function, whose address stays valid for the life of the process."""

    address: int
    signature: Any

    @cached_property
    def ctypes(self) -> Callable[..., Any]:
        """The function as Python calls it, without the GIL. A pointer may be a plain address."""
        arguments, result = normalize_signature(self.signature)
        return ctypes.CFUNCTYPE(*map(_c_type, [result, *arguments]))(self.address)


@cache
def native(function: Callable[..., Any], signature: Any) -> Native:
    """Compile a function with a numba signature, or load it if that was done before.

    The stored code is used until a Python file beside the function's own, or in this folder,
    changes. Its helpers must therefore live in one of those two places.
    """
    function = getattr(function, "py_func", function)
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    key = store.digest(
        function.__module__,
        function.__qualname__,
        [getattr(value, "__qualname__", value) for value in captured],
        str(signature),
        _folder_digest(function),
        (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK),
    )
    _register_runtime()
    return Native(address_of(key, partial(_compile, function, signature)), signature)


def _c_type(kind: Any) -> Any:
    return ctypes.c_void_p if isinstance(kind, numba.types.CPointer) else to_ctypes(kind)


def _folder_digest(function: Callable[..., Any]) -> str:
    return store.source_digest(Path(inspect.getfile(function)).parent)


@cache
def _register_runtime() -> None:
    """Tell the linker where numba's C helpers are, under the names that numba gives them."""
    for name, address in _helperlib.c_helpers.items():  # type: ignore[attr-defined]
        llvm.add_symbol(f"numba_{name}", address)
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def _compile(function: Callable[..., Any], signature: Any) -> ObjectCode:
    compiled = numba.cfunc(signature, error_model="numpy")(function)
    library = compiled._library
    if library.has_dynamic_globals:
        raise TypeError(f"{function.__qualname__} holds an address that is valid only here.")
    module = library._final_module
    imports = tuple(
        symbol.name
        for symbol in (*module.functions, *module.global_variables)
        if symbol.is_declaration and not symbol.name.startswith("llvm.")
    )
    return ObjectCode(library._get_compiled_object(), compiled.native_name, imports)
