"""A formula model's draws as labelled arrays, under names that ArviZ, PyMC and netCDF accept."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayes_est.arrays import Floats
from bayes_est.problem.layout import Layout, Spread, split_effects


def variable_name(name: str) -> str:
    """A slash separates groups in a DataTree, so the division slash stands in for it."""
    return name.replace("/", "∕")


def level_dimension(spread: Spread) -> str:
    return variable_name(f"{spread.group}|level")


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
