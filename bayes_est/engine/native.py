"""Functions compiled by numba and kept on disk as object code.

numba's own cache misses edits to the functions that a cached one calls, and loading from it sets
up the whole compiler. Loading the object code directly does not even import numba.
"""

import inspect
import os
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bayes_est.engine.memory import CHECK_BOUNDS
from bayes_est.kernels import store
from bayes_est.kernels.machine import ObjectCode, address_of

# Rewrites serve array expressions, which the engine has none of, and they take time to look for.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_rewrites": True}
_SETTINGS = {"NUMBA_OPT", "NUMBA_BOUNDSCHECK", "NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"}
_ENGINE_DIGEST = store.source_digest(Path(__file__).parent)
_UNREGISTERED: list[tuple[Callable[..., Any], dict[str, Any]]] = []


def jit(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Mark a helper of native functions, as ``@jit`` or ``@jit(fastmath=...)``."""
    if function is None:
        return partial(jit, **options)
    _UNREGISTERED.append((function, options))
    return function


@cache
def native(function: Callable[..., int], for_c: bool = False) -> int:
    """The address of a function compiled with a `Density`'s signature, valid for this process.

    Unless it is `for_c`, it keeps numba's way of being called and takes spans, as layers do.

    The stored code is used until a Python file beside the function's own, or in this folder,
    changes. Its helpers must therefore live in one of those two places.
    """
    beside = store.source_digest(Path(inspect.getfile(function)).parent)
    name = function.__module__, function.__qualname__, for_c
    key = store.digest(name, beside, _ENGINE_DIGEST, _compiler())
    return address_of(key, partial(_compile, function, for_c))


@cache
def _compiler() -> tuple[object, ...]:
    """What shapes numba's output, found without importing it."""
    settings = sorted(item for item in os.environ.items() if item[0] in _SETTINGS)
    return sys.version, version("numba"), settings, CHECK_BOUNDS


def _compile(function: Callable[..., int], for_c: bool) -> ObjectCode:
    from numba import config, njit
    from numba.extending import register_jitable

    from bayes_est.engine import lowering

    while _UNREGISTERED:
        helper, options = _UNREGISTERED.pop()
        register_jitable(no_cfunc_wrapper=True, **_OPTIONS, **options)(helper)
    signature = lowering.C_SIGNATURE if for_c else lowering.LAYER_SIGNATURE
    wrappers = {"no_cfunc_wrapper": not for_c, "no_cpython_wrapper": True}
    # The sampler needs machine code even where a user has turned numba off to debug their own.
    disabled, config.DISABLE_JIT = config.DISABLE_JIT, False  # type: ignore[attr-defined]
    try:
        (compiled,) = njit(signature, **wrappers, **_OPTIONS)(function).overloads.values()
    finally:
        config.DISABLE_JIT = disabled  # type: ignore[attr-defined]
    library, names = compiled.library, compiled.fndesc
    if library.has_dynamic_globals:
        raise TypeError(f"{function.__qualname__} holds an address that is valid only here.")
    module = library._final_module
    imports = tuple(
        symbol.name
        for symbol in (*module.functions, *module.global_variables)
        if symbol.is_declaration and not symbol.name.startswith("llvm.")
    )
    entry = names.llvm_cfunc_wrapper_name if for_c else names.llvm_func_name
    return ObjectCode(library._get_compiled_object(), entry, imports)
