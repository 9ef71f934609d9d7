"""New values for a user's ``pm.Data``, checked against those that were fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors
from pytensor.tensor.subtensor import AdvancedSubtensor

from bayes_est.arrays import Mask, Tensor
from bayes_est.errors import BayesEstError, listing, unknown_name
from bayes_est.problems.pymc_model.draws import HeldModel
from bayes_est.problems.pymc_model.graph import constant_for
from bayes_est.tables.columns import Request
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import read_columns


@dataclass(frozen=True)
class NewData:
    """The model with other data, in the form that `as_function` takes. Nothing is set in it."""

    held_data: dict[Tensor, Tensor]
    given: dict[Tensor, np.ndarray] = field(default_factory=dict)
    """With stand-ins for missing values."""
    incomplete: dict[Tensor, Mask] = field(default_factory=dict)
    """Which rows had a missing value, for the data that had any."""
    index: pd.Index | None = None
    """The labels of the rows, if they came in a table."""


def new_data(problem: HeldModel, new: object) -> NewData:
    """From a dict or a table, under the names of the model's data. None is the fitted data."""
    model, held = problem.pymc_model, dict(problem.held_data)
    if new is None:
        return NewData(held)
    known, index = {each.name: each for each in model.data_vars if each in held}, None
    if not known:
        raise BayesEstError(
            "The model has no pm.Data, so nothing in it can take new values. Declare each "
            "predictor as pm.Data('x', x) and fit again, or call predict() for the fitted rows."
        )
    if not isinstance(new, Mapping):
        table = read_columns(new, Wanted(dict.fromkeys(known, Request("number", required=False))))
        new, index = table.columns, table.places.index
    if not new:
        raise BayesEstError(
            f"new names none of the model's data, which are {listing(known)}. Name a column after "
            "one of them, or pass a dict, as {'X': matrix}."
        )
    given, incomplete = {}, {}
    for name, value in new.items():
        if name not in known:
            raise unknown_name("pm.Data", name, known)
        data, fitted = known[name], held[known[name]].data
        array = _numbers(name, value, fitted)
        if (missing := np.isnan(array)).any():
            incomplete[data] = missing.reshape(len(np.atleast_1d(array)), -1).any(axis=1)
            array[missing] = [*array[~missing][:1], fitted.flat[0]][0]
        # Data that happened to be whole numbers may take fractions, unless they are positions.
        with np.errstate(invalid="ignore"):
            same = fitted.dtype.kind == "f" or np.array_equal(array.astype(fitted.dtype), array)
        if _is_position(model, data) and (not same or array.min() < 0 <= fitted.min()):
            raise BayesEstError(
                f"{name!r} holds positions, so its new values must be whole numbers from 0; got "
                f"{array[(array < 0) | (array % 1 != 0)][:1]}. Give those of the fitted groups."
            )
        given[data] = array = array.astype(fitted.dtype) if same else array
        held[data] = constant_for(data, array)
        for dim, length in zip(model.named_vars_to_dims.get(name) or (), array.shape, strict=False):
            if (shared := model.dim_lengths.get(dim)) in held:
                held[shared] = pt.constant(length, dtype=shared.dtype)
    return NewData(held, given, incomplete, index)


def _numbers(name: str, value: Any, fitted: np.ndarray) -> np.ndarray:
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise BayesEstError(f"The new values of {name!r} must be numbers: {error}.") from None
    if array.ndim == 0 and fitted.ndim == 1:
        array = array[None]
    if array.ndim != fitted.ndim or not array.size or np.isinf(array).any():
        raise BayesEstError(
            f"{name!r} was fitted with shape {fitted.shape}, so it needs at least one value, none "
            f"infinite, in an array with as many axes; got shape {array.shape}."
        )
    return array


def _is_position(model: Any, data: Tensor) -> bool:
    nodes = (each.owner for each in ancestors(model.named_vars.values()) if each.owner)
    return any(isinstance(x.op, AdvancedSubtensor) and data in x.inputs[1:] for x in nodes)
