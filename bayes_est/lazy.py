"""Large libraries, imported on first use.

A fit whose kernels are in the cache needs neither PyMC nor PyTensor, and importing them takes
longer than most fits.
"""

import gc
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from bayes_est.runtime.interrupts import interruptible
from bayes_est.runtime.paths import provide_home


@cache
def imported(module: str) -> ModuleType:
    """Import with the garbage collector paused, since it would search in vain many times over."""
    provide_home()
    if running := gc.isenabled():
        gc.disable()
    try:
        with interruptible():
            return import_module(module)
    finally:
        if not gc.get_freeze_count():
            # This moves the new objects to the oldest generation without a search.
            gc.freeze()
            gc.unfreeze()
        if running:
            gc.enable()


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(imported(self._module), name)


pm: Any = _OnFirstUse("pymc")
xr: Any = _OnFirstUse("xarray")
pt: Any = _OnFirstUse("pytensor.tensor")
parquet: Any = _OnFirstUse("pyarrow.parquet")
