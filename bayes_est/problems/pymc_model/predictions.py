"""One variable of a user's own model at new data: its expected value, and draws of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.censored import CensoredRV
from pymc.distributions.moments import mean
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph import graph_inputs, rewrite_graph, vectorize_graph
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType

from bayes_est.arrays import Floats, Mask, Tensor
from bayes_est.assembly.simulate import shared_noise
from bayes_est.errors import BayesEstError, listing, unknown_name
from bayes_est.numerics.graph_structure import sources
from bayes_est.numerics.interpret import Interpreter, independent
from bayes_est.problems.pymc_model.draws import HeldModel, as_function, free_draws, value_of
from bayes_est.problems.pymc_model.new_data import new_data

type Run = Callable[[Floats, Any], list[Any]]
"""From values of the names, (names, m), and a generator, to arrays whose first axis is m."""

AT_ONCE = 2**20
"""Rows times draws in one run of a graph."""
BOUNDED = {
    *("bernoulli", "beta", "beta_binomial", "binomial", "categorical", "dirichlet"),
    *("multinomial", "Sigmoid", "Softmax"),
}


class ModelPredictions:
    """See `Predictions`. A variable's first axis holds its rows, and any others their columns."""

    def __init__(self, problem: HeldModel, new: object, name: str | None, point: Floats) -> None:
        self._problem, self._model = problem, problem.pymc_model
        self._data = new_data(problem, new)
        self._variable = variable = self._chosen(name)
        self._others = self._other_responses()
        self._inputs = [*self._model.free_RVs, *self._others]
        self.is_observed = variable in self._model.observed_RVs
        with self._explaining():
            if hasattr(variable.type, "dims"):  # Its shape follows from its arguments' dimensions.
                self._inputs, (self._resized,) = as_function(self._data, self._inputs, [variable])
            else:
                self._resized = self._with_new_size(variable) if self.is_observed else variable
        op = self._resized.owner and self._resized.owner.op
        kinds = {getattr(op, "name", None), type(getattr(op, "scalar_op", op)).__name__}
        self.is_discrete = not variable.dtype.startswith("float")
        self.is_bounded = bool(kinds & BOUNDED)
        self.has_levels = self.is_observed and "categorical" in kinds and variable.ndim < 2
        with self._explaining():
            graph = self._mean_graph()
            self.has_mean = graph is not None
            self._run = self._runner([self._resized if graph is None else graph])
            shape = self._run(point, np.random.default_rng(0))[0].shape[1:]
        self._rows, self._width = shape[0] if shape else 1, prod(shape[1:])
        self.index, self.labels = self._labels(shape)
        self.complete = self._complete()

    def _chosen(self, name: object) -> Tensor:
        model, given = self._model, list(self._data.given)
        known = {x.name: x for x in (*model.observed_RVs, *model.deterministics, *model.free_RVs)}
        if isinstance(name, str) and name in known:
            return known[name]
        if name not in (None, "mean"):
            raise unknown_name("variable of the model", name, known)
        moved = [rv for rv in model.observed_RVs if self._uses(rv, given)] or model.observed_RVs
        if len(moved) != 1:
            raise BayesEstError(
                f"The model has {len(model.observed_RVs)} observed variables. Say what to predict "
                f"with parameter=, one of {listing(known)}."
            )
        return moved[0]

    def _uses(self, variable: Tensor, among: Sequence[Tensor]) -> set[Tensor]:
        """Those that it depends on, other than through the priors or other observed values."""
        stops = [rv for rv in self._model.basic_RVs if rv is not variable]
        own = self._model.rvs_to_values[variable] if variable in self._model.observed_RVs else None
        graphs = [variable] if own is None else [variable, own]
        return sources(graphs, [*among, *stops]) & set(among)

    def _other_responses(self) -> list[Tensor]:
        """The observed variables that it depends on, which are taken at their observed values."""
        model, given = self._model, list(self._data.given)
        others = [rv for rv in model.observed_RVs if rv is not self._variable]
        others = [rv for rv in others if rv in self._uses(self._variable, others)]
        for rv in others:
            if self._uses(rv, given) and not sources([model.rvs_to_values[rv]], given):
                raise BayesEstError(
                    f"{self._variable.name!r} depends on the observed {rv.name!r}, which depends "
                    "on the new data. Hold its observed values in a pm.Data, and give new ones."
                )
        return others

    def _with_new_size(self, rv: Tensor) -> Tensor:
        """Its size came from its observed values, and must now follow the new data."""
        fitted = np.shape(value_of(self._problem, self._model.rvs_to_values[rv]))
        size = list(fitted[: len(fitted) - getattr(rv.owner.op, "ndim_supp", 0)])
        shapes = [
            (self._problem.held_data[each].data.shape, self._data.given[each].shape)
            for each in self._uses(rv, list(self._data.given))
        ]
        for axis, length in enumerate(size):
            pairs = (enumerate(zip(old, new, strict=True)) for old, new in shapes)
            found = [(k != axis, b) for each in pairs for k, (a, b) in each if a == length != b]
            size[axis] = min(found)[1] if found else length
        return rv if tuple(size) == fitted[: len(size)] else change_dist_size(rv, size)

    def _mean_graph(self) -> Tensor | None:
        """Before any censoring, as for a formula. None if PyMC has no formula for it."""
        rv = self._resized
        if not self.is_observed:
            return rv if rv.ndim else self._in_every_row(rv)
        if self.has_levels:
            (chances,) = rv.owner.op.dist_params(rv.owner)
            return pt.broadcast_to(chances, (*rv.shape, chances.shape[-1])).reshape(
                (-1, chances.shape[-1])
            )
        with suppress(NotImplementedError, pm.exceptions.UndefinedMomentException):
            return mean(rv.owner.inputs[0] if isinstance(rv.owner.op, CensoredRV) else rv)
        return None

    def _in_every_row(self, scalar: Tensor) -> Tensor:
        users = [rv for rv in self._model.observed_RVs if rv.ndim and self._uses(rv, [scalar])]
        if len(users) != 1 or hasattr(users[0].type, "dims"):
            return scalar
        return pt.broadcast_to(scalar, (self._with_new_size(users[0]).shape[0],))

    def _runner(self, outputs: Sequence[Tensor]) -> Run:
        """All the points at once; or one by one, if the graph draws random numbers."""
        free, model = self._model.free_RVs, self._model
        held = [value_of(self._data, model.rvs_to_values[rv]) for rv in self._others]  # type: ignore[arg-type]
        inputs, graphs = as_function(self._data, self._inputs, outputs)
        if _is_random(graphs):
            # It may be that a variable is there for its shape alone.
            graphs = rewrite_graph(graphs, include=("ShapeOpt", "useless", "canonicalize"))
        single, batched = Interpreter(inputs, graphs), None
        if not _is_random(graphs):
            many = [
                pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in inputs[: len(free)]
            ]
            stacked = vectorize_graph(graphs, dict(zip(inputs, many, strict=False)))
            batched = Interpreter([*many, *inputs[len(free) :]], stacked)

        def run(values: Floats, rng: Any) -> list[Any]:
            arrays, count = free_draws(self._problem, values[:, None]), values.shape[1]
            arrays = [x.astype(rv.dtype) for x, rv in zip(arrays, free, strict=True)]
            if batched is not None:
                found = zip(batched([*arrays, *held], rng), graphs, strict=True)
                return [np.broadcast_to(x, (count, *x.shape[x.ndim - g.ndim :])) for x, g in found]
            points = ([*map(np.asarray, each), *held] for each in zip(*arrays, strict=True))
            return [np.array(each) for each in zip(*(single(x, rng) for x in points), strict=True)]

        return run

    def _by_row(self, run: Run, values: Floats, rows: slice, rng: Any = None) -> list[Any]:
        """Some rows of each output, as (rows, m, ...). An axis of length 1 serves every row."""
        step, parts = max(1, AT_ONCE // (self._rows * self._width)), []
        with self._explaining():
            for first in range(0, values.shape[1], step):
                found = (
                    np.atleast_2d(x.T).T
                    for x in run(values[:, first : first + step], rng or np.random.default_rng(0))
                )
                parts.append([x[:, rows if x.shape[1] > 1 else slice(None)].copy() for x in found])
        return [np.concatenate(each).swapaxes(0, 1) for each in zip(*parts, strict=True)]

    def expected(self, values: Floats, rows: slice) -> Floats:
        return _with_columns(self._by_row(self._run, values, rows)[0])

    @cached_property
    def _drawn(self) -> tuple[Run, RandomVariable | None]:
        """The arguments of a plain distribution with rows, and that; or else draws, and None."""
        rv = self._resized
        if isinstance(op := rv.owner.op, RandomVariable) and rv.ndim == op.ndim_supp + 1:
            return self._runner(op.dist_params(rv.owner)), op
        return self._runner([rv]), None

    def simulate(self, values: Floats, rows: slice, seed: Any, joint: bool) -> Floats:
        (run, op), rng = self._drawn, np.random.default_rng(seed)
        found = self._by_row(run, values, rows, rng)
        if op is None:
            return _with_columns(found[0])
        size = len(range(self._rows)[rows]), values.shape[1]
        with self._explaining(), np.errstate(all="ignore"):
            return _with_columns((independent if joint else shared_noise)(op, rng, found, size))

    def _labels(self, shape: tuple[int, ...]) -> tuple[pd.Index, pd.Index | None]:
        model, index = self._model, self._data.index
        dims = [*(model.named_vars_to_dims.get(self._variable.name) or ()), None, None]
        rows, columns = (model.coords.get(dim) for dim in dims[:2])
        if index is None or len(index) != self._rows:
            fitted = not self._data.given and rows is not None and len(rows) == self._rows
            index = pd.Index(rows) if fitted else pd.RangeIndex(self._rows)
        if len(shape) < 2:
            return index, None
        named = columns is not None and len(columns) == self._width and not self.has_levels
        name = "level" if self.has_levels else "response"
        return index, pd.Index(columns if named else range(self._width), name=name)

    def _complete(self) -> Mask:
        complete, incomplete = np.ones(self._rows, dtype=bool), self._data.incomplete
        values = self._model.rvs_to_values
        used = self._uses(self._variable, list(incomplete)) | sources(
            map(values.get, self._others), list(incomplete)
        )
        for each in used - sources(
            [values[self._variable]] if self.is_observed else [], list(incomplete)
        ):
            if len(incomplete[each]) != self._rows:
                raise BayesEstError(f"The new values of {each.name!r} have one missing. Fill it.")
            complete &= ~incomplete[each]
        return complete

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        name = self._variable.name
        try:
            yield
        except BayesEstError:
            raise
        except NotImplementedError as error:
            raise BayesEstError(
                f"{name!r} cannot be simulated. Give its distribution random= or dist=."
            ) from error
        except (ValueError, TypeError, IndexError, AssertionError) as error:
            held = self._data.held_data
            used = self._uses(self._variable, [x for x in self._model.data_vars if x in held])
            shapes = ", ".join(sorted(f"{each.name!r} {held[each].data.shape}" for each in used))
            raise BayesEstError(
                f"{name!r} cannot be computed from these data ({str(error).partition('\n')[0]}). "
                f"It uses {shapes or 'no pm.Data'}. Give new values for every array with an entry "
                "for each row, which must be a pm.Data; free variables keep their fitted shapes."
            ) from error


def _is_random(graphs: Sequence[Tensor]) -> bool:
    return any(isinstance(each.type, RandomType) for each in graph_inputs(graphs))


def _with_columns(values: Any) -> Floats:
    return np.asarray(values, dtype=float).reshape(*np.shape(values)[:2], -1)
