"""A ``pm.Model``'s observed variables, simulated from its posterior."""

from collections.abc import Iterator

import numpy as np
from pymc.distributions.censored import CensoredRV

from bayes_est.arrays import Floats, Integers, Tensor
from bayes_est.numerics.graph_structure import sources
from bayes_est.problems.pymc_model import densities
from bayes_est.problems.pymc_model.draws import HeldModel, free_draws, top_level, value_of
from bayes_est.problems.replicates import TASK, Replicates, some_observations, with_censoring


def model_replicates(
    problem: HeldModel,
    values: Floats,
    each: Integers,
    held: Integers,
    most_rows: int,
    rng: np.random.Generator,
) -> Iterator[Replicates]:
    variables, draws = densities.observed_variables(problem, TASK), np.append(each, held)
    data = {rv: densities.observed_values(problem, rv) for rv in variables}
    for variable, y in sorted(data.items(), key=lambda item: -item[1].size):
        rows = some_observations(np.ones(len(y)), most_rows, rng)
        simulated = densities.own_responses(problem, values, variable, draws, rows, rng)
        batches = simulated[len(each) :].reshape(*held.shape, len(rows), -1)
        columns = tuple(f"{variable.name}[{k}]" for k in range(y.shape[1]))
        names = columns if len(columns) > 1 else (variable.name,)
        discrete = not variable.dtype.startswith("float")
        slopes = _vector_elements(problem, values, variable) // y.shape[1]
        simulated = simulated[: len(each)]
        drawn = Replicates(y[rows], simulated, batches, names, discrete, len(y), slopes=slopes)
        if isinstance(variable.owner.op, CensoredRV):
            limits = variable.owner.inputs[2] + 0.0 * problem.pymc_model.rvs_to_values[variable]
            drawn = with_censoring(drawn, value_of(problem, limits).ravel()[rows], rng)
        yield drawn


def _vector_elements(problem: HeldModel, values: Floats, variable: Tensor) -> int:
    """The size of the arrays with priors of their own that a variable depends on, less one each."""
    used = sources(variable.owner.inputs, top_level(problem))
    first = free_draws(problem, values[:, :1, :1])
    pairs = zip(problem.pymc_model.free_RVs, first, strict=True)
    return sum(value.size - 1 for rv, value in pairs if rv in used)
