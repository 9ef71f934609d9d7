"""What stands in for a ``pm.Model`` when its fit is loaded without it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from bayes_est.arrays import Floats, Mask
from bayes_est.errors import BayesEstError

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class AbsentModel:
    """It names and labels the draws, and refuses whatever needs the model's density."""

    names: tuple[str, ...]
    constant: Mask
    saved: xr.Dataset
    """The saved posterior, with its variables in the order of `names`."""
    saved_fingerprint: Mapping[str, Floats]
    effects = 0
    lacks_gradient = kinked = False

    def posterior(self, values: Floats) -> xr.Dataset:
        from bayes_est.problem.custom.labels import Labels, Variable

        variables = tuple(
            Variable(str(name), tuple(map(str, each.dims[2:])), each.shape[2:], each.dtype)
            for name, each in self.saved.items()
        )
        coords = {dim: self.saved.get_index(dim) for each in variables for dim in each.dims}
        return Labels(variables, coords).dataset(values)

    @property
    def pymc_model(self) -> Any:
        self._refuse()

    @property
    def modes(self) -> Any:
        self._refuse()

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise BayesEstError(
            "This needs the pm.Model that was fitted, and a saved fit holds no code. Pass it "
            "again: be.load(path, model=...)."
        )

    target = unvisited = plain_starts = flatten = mle = map_estimate = _refuse
