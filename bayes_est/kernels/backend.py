"""PyTensor's numba backend, which compiles whatever our own kernels do not."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numba
import pytensor
from numba.core.caching import IndexDataCacheFile

from bayes_est.errors import BayesEstError

INTERPRETED = "FAST_COMPILE"


@cache
def prepare_backend() -> str:
    """Make PyTensor fit to compile in this process, and return the mode in which it does."""
    try:
        from pytensor.link.numba.cache import NUMBA_CACHE_PATH
    except OSError as error:
        raise BayesEstError(
            f"PyTensor cannot make its cache folder ({error}). Name one that can be written: "
            "PYTENSOR_FLAGS=base_compiledir=FOLDER."
        ) from error
    for name, absent in (("_load_index", dict), ("_load_data", lambda: None)):
        load = _forgiving(getattr(IndexDataCacheFile, name), absent, NUMBA_CACHE_PATH)
        setattr(IndexDataCacheFile, name, load)
    if numba.config.DISABLE_JIT:
        # PyTensor's default backend cannot run at all then.
        pytensor.config.linker = "py"
        return INTERPRETED
    return "NUMBA"


def _forgiving(load: Callable[..., Any], absent: Callable[[], Any], folder: object) -> Any:
    """numba fails for good on a damaged entry. Taken as absent, it is compiled and written anew."""

    @wraps(load)
    def read(entry: Any, *arguments: Any) -> Any:
        try:
            return load(entry, *arguments)
        except Exception:  # Unpickling damaged bytes can raise anything.
            if entry._cache_path != folder:
                raise
            return absent()

    return read
