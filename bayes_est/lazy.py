"""PyMC and PyTensor, imported on first use.

A fit whose kernels are in the cache needs neither, and importing them takes longer than most fits.
"""

from importlib import import_module
from typing import Any


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(import_module(self._module), name)


pm: Any = _OnFirstUse("pymc")
pt: Any = _OnFirstUse("pytensor.tensor")
