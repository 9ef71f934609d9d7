"""A formula model's draws as labelled arrays, under names that ArviZ, PyMC and netCDF accept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayes_est.arrays import Floats
from bayes_est.problem.layout import Layout, Spread, split_effects
from bayes_est.problem.priors import prior_terms

if TYPE_CHECKING:
    from bayes_est.problem.formula import FormulaProblem

CENTRED = "{}_centred"
PARTIAL = "{}_partial"


def variable_name(name: str) -> str:
    """A slash separates groups in a DataTree, so the division slash stands in for it."""
    return name.replace("/", "∕")


def level_dimension(spread: Spread) -> str:
    return variable_name(f"{spread.group}|level")


def free_names(problem: FormulaProblem) -> dict[int, str]:
    """The PyMC model's free variable behind each parameter that is not fixed.

    It is the parameter itself, unless the prior is on a partial correlation, or on a group term's
    sd at the predictors' means.
    """
    layout = problem.layout
    partial = {at for block in layout.correlation_blocks for at in block[len(block) == 1 :]}
    partial |= {at for at, stated in problem.priors.items() if stated.prior.name == "LKJ"}
    patterns = {
        at: PARTIAL if at in partial else CENTRED if stated.recentred else "{}"
        for at, stated in problem.priors.items()
    }
    return {at: p.format(variable_name(layout.names[at])) for at, p in patterns.items()}


def free_values(problem: FormulaProblem, parameters: Floats) -> dict[str, Any]:
    """Those variables at values of the parameters, (size, ...)."""
    terms = prior_terms(problem.layout, problem.priors)
    return {
        name: terms[at].shift + terms[at].weights[at] * parameters[at]
        for at, name in free_names(problem).items()
    }


def to_dataset(names: Sequence[str], layout: Layout, values: Floats) -> xr.Dataset:
    """One variable for each of `names`, and one vector for each column of each group term."""
    shape, dims = values.shape[1:], ("chain", "draw")
    variables: dict[str, Any] = {
        variable_name(name): (dims, row) for name, row in zip(names, values, strict=False)
    }
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    for spread, effects in zip(
        layout.spreads, split_effects(layout, values[len(names) :]), strict=True
    ):
        coords[level_dimension(spread)] = np.array(spread.levels, dtype=object)
        for name, by_level in zip(spread.variables, effects, strict=True):
            labelled = (*dims, level_dimension(spread)), by_level.T.reshape(*shape, -1)
            variables[variable_name(name)] = labelled
    return xr.Dataset(variables, coords)


def from_dataset(names: Sequence[str], layout: Layout, posterior: xr.Dataset) -> Floats:
    """The way back: (quantities, chains, draws)."""
    vectors = [name for spread in layout.spreads for name in spread.variables]
    return np.concatenate(
        [
            *(posterior[variable_name(name)].to_numpy()[None] for name in names),
            *(np.moveaxis(posterior[variable_name(name)].to_numpy(), 2, 0) for name in vectors),
        ],
        dtype=float,
    )
