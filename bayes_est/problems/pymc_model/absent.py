"""What stands in for a ``pm.Model`` when its fit is loaded without it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.errors import BayesEstError
from bayes_est.lazy import xr
from bayes_est.problems.pymc_model.without_formula import WithoutFormula


@dataclass(frozen=True)
class AbsentModel(WithoutFormula):
    """It names and labels the draws, and refuses whatever needs the model's density."""

    names: tuple[str, ...]
    constant: Mask
    saved: xr.Dataset
    """The saved posterior, with its variables in the order of `names`."""
    saved_fingerprint: Mapping[str, Floats]
    lacks_gradient = kinked = False

    def posterior(self, values: Floats) -> xr.Dataset:
        from bayes_est.problems.pymc_model.labels import Labels, Variable

        variables = tuple(
            Variable(str(name), tuple(map(str, each.dims[2:])), each.shape[2:], each.dtype)
            for name, each in self.saved.items()
        )
        coords = {dim: self.saved.get_index(dim) for each in variables for dim in each.dims}
        return Labels(variables, coords).dataset(values)

    def data_groups(self) -> dict[str, Any]:
        return {}

    def record(self, values: Floats) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, dict(self.saved_fingerprint)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise BayesEstError(
            "This needs the pm.Model that was fitted, and a saved fit holds no code. Pass it "
            "again: be.load(path, model=...)."
        )
