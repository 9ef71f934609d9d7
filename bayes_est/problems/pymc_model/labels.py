"""The reported quantities of a user's own model as named rows, and as its own variables."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayes_est.arrays import SAMPLE, Floats
from bayes_est.assembly.variables import variable_name
from bayes_est.errors import BayesEstError, listing


def dims_of(model: Any, name: str, value: np.ndarray) -> tuple[str, ...]:
    stated = model.named_vars_to_dims.get(name) or [None] * value.ndim
    return tuple(dim or f"{name}_dim_{at}" for at, dim in enumerate(stated))


@dataclass(frozen=True)
class Variable:
    name: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype


@dataclass(frozen=True)
class Labels:
    """The variables in the order of their rows, each flattened in C order."""

    variables: tuple[Variable, ...]
    coords: Mapping[str, pd.Index]

    @classmethod
    def of(cls, model: Any, examples: Mapping[str, np.ndarray]) -> Self:
        """Label variables as ArviZ would, given a value of each."""
        variables, coords = [], {}
        for name, value in examples.items():
            dims = dims_of(model, name, value)
            # ArviZ cannot summarise booleans.
            dtype = np.dtype(np.int8) if value.dtype == bool else value.dtype
            variables.append(Variable(name, dims, value.shape, dtype))
            for dim, size in zip(dims, value.shape, strict=False):
                given = model.coords.get(dim)
                levels = range(size) if given is None else given
                coords[dim] = pd.Index(levels, tupleize_cols=False)
            if value.shape != tuple(len(coords.get(dim, ())) for dim in dims):
                raise BayesEstError(
                    f"The variable {name!r} has shape {value.shape}, which its dims {dims} do "
                    "not describe. Correct its dims or their coords."
                )
        labels = cls(tuple(variables), coords)
        counts = Counter([*labels.names, *SAMPLE, *(set(coords) & set(examples))])
        if clashes := [name for name, count in counts.items() if count > 1]:
            raise BayesEstError(
                f"The model's labels {listing(clashes)} are ambiguous. Make the coords of each "
                "dim unique, and call no variable 'chain' or 'draw'."
            )
        return labels

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(
            f"{each.name}[{', '.join(map(str, levels))}]" if levels else each.name
            for each in self.variables
            for levels in product(*(self.coords[dim].to_numpy() for dim in each.dims))
        )

    @cached_property
    def sizes(self) -> list[int]:
        return [prod(each.shape) for each in self.variables]

    def dataset(self, values: Floats) -> xr.Dataset:
        lead = values.shape[1:]
        blocks = np.split(np.moveaxis(values, 0, -1), np.cumsum(self.sizes)[:-1], axis=-1)
        arrays = {}
        for each, block in zip(self.variables, blocks, strict=True):
            dims = SAMPLE + tuple(map(variable_name, each.dims))
            arrays[each.name] = dims, block.reshape(lead + each.shape).astype(each.dtype)
        counts = dict(zip(SAMPLE, map(np.arange, lead), strict=True))
        levels = {variable_name(dim): index.to_numpy() for dim, index in self.coords.items()}
        return xr.Dataset(arrays, counts | levels)

    def rows(self, posterior: xr.Dataset) -> Floats:
        lead = tuple(posterior.sizes[dim] for dim in SAMPLE)
        blocks = [posterior[each.name].to_numpy().reshape(*lead, -1) for each in self.variables]
        return np.ascontiguousarray(np.moveaxis(np.concatenate(blocks, -1, dtype=float), -1, 0))
