"""A fit's draws and its ``pm.Model``, made so that PyMC's functions can take the two together."""

from __future__ import annotations

import copy
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayes_est.after.rows import require_rows
from bayes_est.problem.formula import FormulaProblem
from bayes_est.problem.labelled import free_values, variable_name

if TYPE_CHECKING:
    from bayes_est.result import Fit

SAMPLE = ("chain", "draw")


def with_free_variables(fit: Fit, posterior: xr.Dataset) -> xr.Dataset:
    """The reported draws, and those of any free variable that is not among them."""
    if not isinstance(problem := fit.problem, FormulaProblem):
        return posterior
    free = free_values(problem, problem.reporter.parameters(fit.run.draws.values))
    return posterior.assign({n: (SAMPLE, v) for n, v in free.items() if n not in posterior})


def inference_data(fit: Fit) -> xr.DataTree:
    """The draws of every free variable of `fitted_model`, and the data that it holds."""
    problem, draws = fit.problem, fit.run.draws
    posterior = with_free_variables(fit, problem.posterior(draws.values.copy()))
    stats = {name: (SAMPLE, stat.copy()) for name, stat in draws.stats.items()}
    coords = {name: posterior[name] for name in SAMPLE}
    groups = {"posterior": posterior, "sample_stats": xr.Dataset(stats, coords)}
    # PyMC tells by this group which of a model's data have changed since the fit.
    held = {each.name: value.data for each, value in getattr(problem, "held_data", {}).items()}
    if held and (
        named := [each.name for each in problem.pymc_model.data_vars if each.name in held]
    ):
        groups["constant_data"] = xr.Dataset(
            {variable_name(name): _labelled(problem.pymc_model, name, held[name]) for name in named}
        )
    return xr.DataTree.from_dict(groups)


def _dims(model: Any, name: str, value: np.ndarray) -> list[str]:
    stated = model.named_vars_to_dims.get(name) or [None] * value.ndim
    return [dim or f"{name}_dim_{at}" for at, dim in enumerate(stated)]


def _labelled(model: Any, name: str, value: np.ndarray) -> tuple[list[str], np.ndarray]:
    return list(map(variable_name, _dims(model, name, value))), value.copy()


def fitted_model(fit: Fit) -> Any:
    """A formula's plain model, or a user's own with the data that were fitted."""
    problem: Any = fit.problem
    if isinstance(problem, FormulaProblem):
        require_rows(problem, "The PyMC model")
        return problem.pymc_model
    original = problem.pymc_model
    starts = original.rvs_to_initial_values.values()
    if not original.data_vars and all(start is None for start in starts):
        return original
    # PyMC neither copies a model that has starting values, nor computes its log densities.
    view = object.__new__(type(original))
    vars(view).update(vars(original), rvs_to_initial_values=dict.fromkeys(original.free_RVs))
    with warnings.catch_warnings(action="ignore"):
        model = copy.copy(view)
    labels = problem.posterior(fit.run.draws.values[:, :1, :1]).coords
    for each in original.data_vars:
        held = problem.held_data.get(each)
        if held is not None and not np.array_equal(held.data, each.get_value(), equal_nan=True):
            model[each.name].set_value(held.data.copy())
            for dim, length in zip(
                _dims(original, each.name, held.data), held.data.shape, strict=True
            ):
                if dim in model.dim_lengths:
                    # The labels that came with later data do not describe these.
                    model.dim_lengths[dim].set_value(length)
                    model._coords[dim] = tuple(labels[dim].to_numpy()) if dim in labels else None
    return model
