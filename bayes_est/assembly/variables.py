"""A formula model's draws as labelled arrays, under names that ArviZ, PyMC and netCDF accept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_est.arrays import SAMPLE, Floats
from bayes_est.assembly.layout import EffectBlock, Layout, split_effects
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.priors import prior_terms
from bayes_est.lazy import xr

CENTRED = "{}_centred"
PARTIAL = "{}_partial"


def variable_name(name: str) -> str:
    """A slash separates groups in a DataTree, so the division slash stands in for it."""
    return name.replace("/", "∕")


def level_dimension(layout: Layout, block: EffectBlock) -> str:
    """Blocks of one name share it, unless their levels differ."""
    first = next(each for each in layout.effect_blocks if each.group == block.group)
    name = block.group if first.levels == block.levels else block.variables[0]
    return variable_name(f"{name}|level")


def free_names(problem: FormulaModel) -> dict[int, str]:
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


def free_values(problem: FormulaModel, parameters: Floats) -> dict[str, Any]:
    """Those variables at values of the parameters, (size, ...)."""
    terms = prior_terms(problem.layout, problem.priors)
    return {
        name: terms[at].shift + terms[at].weights[at] * parameters[at]
        for at, name in free_names(problem).items()
    }


def to_dataset(names: Sequence[str], layout: Layout, values: Floats) -> xr.Dataset:
    """One variable for each of `names`, and one vector for each column of each group term."""
    shape, dims = values.shape[1:], SAMPLE
    variables: dict[str, Any] = {
        variable_name(name): (dims, row) for name, row in zip(names, values, strict=False)
    }
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    for block, effects in zip(
        layout.effect_blocks, split_effects(layout, values[len(names) :]), strict=True
    ):
        coords[level_dimension(layout, block)] = np.array(block.levels, dtype=object)
        for name, by_level in zip(block.variables, effects, strict=True):
            labelled = (*dims, level_dimension(layout, block)), by_level.T.reshape(*shape, -1)
            variables[variable_name(name)] = labelled
    return xr.Dataset(variables, coords)


def from_dataset(names: Sequence[str], layout: Layout, posterior: xr.Dataset) -> Floats:
    """The way back: (quantities, chains, draws)."""
    vectors = [name for block in layout.effect_blocks for name in block.variables]
    return np.concatenate(
        [
            *(posterior[variable_name(name)].to_numpy()[None] for name in names),
            *(np.moveaxis(posterior[variable_name(name)].to_numpy(), 2, 0) for name in vectors),
        ],
        dtype=float,
    )
