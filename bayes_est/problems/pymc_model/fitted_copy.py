"""A ``pm.Model`` with the data that were fitted, so that PyMC can take it with the draws."""

import copy
import warnings
from typing import Any

import numpy as np
import xarray as xr

from bayes_est.arrays import Floats
from bayes_est.assembly.variables import variable_name
from bayes_est.problems.pymc_model.draws import HeldModel
from bayes_est.problems.pymc_model.labels import dims_of


def held_dataset(problem: HeldModel) -> dict[str, xr.Dataset]:
    """PyMC tells by this group which of a model's data have changed since the fit."""
    model, held, data = problem.pymc_model, problem.held_data, {}
    for each in (each for each in model.data_vars if each in held):
        dims = map(variable_name, dims_of(model, each.name, held[each].data))
        data[variable_name(each.name)] = list(dims), held[each].data.copy()
    return {"constant_data": xr.Dataset(data)} if data else {}


def fitted_copy(problem: HeldModel, values: Floats) -> Any:
    original = problem.pymc_model
    starts = original.rvs_to_initial_values.values()
    if not original.data_vars and all(start is None for start in starts):
        return original
    # PyMC neither copies a model that has starting values, nor computes its log densities.
    view = object.__new__(type(original))
    vars(view).update(vars(original), rvs_to_initial_values=dict.fromkeys(original.free_RVs))
    with warnings.catch_warnings(action="ignore"):
        model = copy.copy(view)
    labels = problem.posterior(values[:, :1, :1]).coords
    for each in original.data_vars:
        held = problem.held_data.get(each)
        if held is not None and not np.array_equal(held.data, each.get_value(), equal_nan=True):
            model[each.name].set_value(held.data.copy())
            dims = dims_of(original, each.name, held.data)
            for dim, length in zip(dims, held.data.shape, strict=True):
                if dim in model.dim_lengths:
                    # The labels that came with later data do not describe these.
                    model.dim_lengths[dim].set_value(length)
                    model._coords[dim] = tuple(labels[dim].to_numpy()) if dim in labels else None
    return model
