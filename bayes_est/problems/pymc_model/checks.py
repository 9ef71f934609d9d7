"""What the checks of priors and of dispersion need from a user's own ``pm.Model``."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import vectorize_graph
from pytensor.tensor.random.basic import BinomialRV, PoissonRV

from bayes_est.arrays import Floats, Tensor
from bayes_est.numerics.interpret import Interpreter
from bayes_est.problems.answers import Marginals, Scores
from bayes_est.problems.pymc_model import draws
from bayes_est.problems.pymc_model.draws import HeldModel

MOST_ELEMENTS = 1000
"""A larger array is a field or a set of effects, whose elements nobody gave priors one by one."""


def own_marginals(problem: HeldModel) -> Iterator[Marginals]:
    """The top-level variables whose elements have proper, independent, continuous priors."""
    model, places = problem.pymc_model, _places(problem)
    independent = filter(_is_independent, draws.top_level(problem))
    chosen = [rv for rv in independent if places[rv].size <= MOST_ELEMENTS]
    if not chosen or not (model.observed_RVs or model.potentials):
        return
    inputs, densities = draws.log_densities(problem, chosen)
    for rv, density in zip(chosen, densities, strict=True):
        value = inputs[model.free_RVs.index(rv)]
        many = pt.tensor(dtype=value.dtype, shape=(None, *value.type.shape))
        run = Interpreter([many], [vectorize_graph(density, {value: many})])
        yield Marginals(places[rv].ravel().tolist(), partial(_by_element, run, places[rv].shape))


def _is_independent(rv: Tensor) -> bool:
    op = rv.owner.op
    proper = getattr(op, "name", None) not in ("flat", "half_flat")
    return proper and getattr(op, "ndim_supp", None) == 0 and rv.dtype.startswith("float")


def _places(problem: HeldModel) -> dict[Tensor, np.ndarray]:
    """Where each free variable's elements stand among the quantities."""
    positions = np.arange(len(problem.names), dtype=float)[:, None, None]
    arrays = (np.asarray(each[0], dtype=int) for each in draws.free_draws(problem, positions))
    return dict(zip(problem.pymc_model.free_RVs, arrays, strict=True))


def _by_element(run: Interpreter, shape: tuple[int, ...], values: Floats) -> Floats:
    (density,) = run([values.T.reshape(-1, *shape)], np.random.default_rng(0))
    return np.array(density, dtype=float).reshape(values.T.shape).T


def own_scores(problem: HeldModel, values: Floats) -> Iterator[Scores]:
    """The squared residuals and the variances of each observed Poisson or binomial variable."""
    model, rng = problem.pymc_model, np.random.default_rng(0)
    counts = [rv for rv in model.observed_RVs if isinstance(rv.owner.op, PoissonRV | BinomialRV)]
    data = [draws.value_of(problem, model.rvs_to_values[rv]) for rv in model.observed_RVs if counts]
    for rv in counts:
        y = data[model.observed_RVs.index(rv)]
        *trials, rate = rv.owner.op.dist_params(rv.owner)
        mean, variance, several = rate, rate, pt.ones(())
        if trials:
            mean, variance, several = trials[0] * rate, trials[0] * rate * (1 - rate), trials[0] > 1
        run = draws.interpreter(problem, model.basic_RVs, [(rv - mean) ** 2, variance, several])
        points = (map(np.asarray, p) for p in zip(*draws.free_draws(problem, values), strict=True))
        drawn = [np.broadcast_arrays(*run([*point, *data], rng), y)[:3] for point in points]
        yield Scores(rv.name, *np.mean(drawn, axis=0).reshape(3, -1))
