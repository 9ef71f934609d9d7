"""What a model says of its quantities' tails, beyond the reach of any draws.

A mean such as exp(mu + sigma² / 2) can rest on values of sigma that one run in a hundred sees. The
tail of a variance is known all the same: it is nearly inverse gamma, with a shape that the number
of rows or groups gives. So it can be continued from the quantiles that the draws do give.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from bayes_est.arrays import Floats, Mask
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.parameter_draws import is_bounded
from bayes_est.estimators.lms.means import REMOTE_PROBABILITY
from bayes_est.problems.answers import Tails

ANCHORS = np.array([0.25, 0.025])
"""The tail probabilities at which the continuation meets the draws."""
MOST_DRAWS = 20_000


def remote_points(problem: FormulaModel, values: Floats) -> Floats:
    """(names, points): each sd or shape in turn at its remote quantile, and the rest central.

    `values` are the draws.
    """
    flat = values.reshape(len(values), -1)
    draws = problem.reporter.parameters(flat[:, :: max(1, flat.shape[1] // MOST_DRAWS)])
    centre, points = np.median(draws, axis=1), [np.empty((len(draws), 0))]
    with np.errstate(all="ignore"):
        for at, power, shape in _inverse_gammas(problem):
            if at in problem.priors and np.ptp(draws[at]) > 0:
                series = draws[at] ** power
                far = _remote_value(problem, at, series, power, max(shape, 0.5))
                point = centre + (power < 0) * _followers(problem, draws, series, far)
                point[at] = far ** (1 / power)
                points.append(point[:, None])
        reported = problem.reporter(np.hstack(points))
    effects = flat[len(reported) :].mean(axis=1, keepdims=True)
    return np.vstack([reported, np.repeat(effects, reported.shape[1], axis=1)])


def derived_means(problem: FormulaModel) -> Mask:
    """Which quantity is the mean of a plain sample, which is reported without being asked for."""
    derived = np.zeros(len(problem.names), dtype=bool)
    if problem.reporter.has_mean:
        derived[problem.layout.size] = True
    return derived


def is_probability(problem: FormulaModel) -> bool:
    """Whether the link holds the expected response between two bounds."""
    return is_bounded(problem)


def known_tails(problem: FormulaModel, values: Floats) -> Tails:
    """What is known of the tails of the quantities whose draws are `values`."""
    derived = derived_means(problem)
    bounded = derived & is_probability(problem)
    bounded[[at for block in problem.layout.correlation_blocks for at in block]] = True
    derived = derived & ~bounded
    return Tails(derived, bounded, remote_points(problem, values) if derived.any() else None)


def _inverse_gammas(problem: FormulaModel) -> Iterator[tuple[int, int, float]]:
    """Each parameter's position, the power of it that is nearly inverse gamma, and that shape."""
    layout, design = problem.layout, problem.design
    observed = design.repeats.sum() * problem.observation.observed_share(design)
    spare = observed - len(layout.predictors[0].columns)
    for scalar in layout.scalars:
        if scalar.parameter.role == "scale":
            yield scalar.at, 2, spare / 2
        elif scalar.parameter.role == "plain" and scalar.parameter.link == "log":
            yield scalar.at, -1, spare
    for block in layout.effect_blocks:
        for at in range(block.sds.start, block.sds.stop):
            yield at, 2, (len(block.levels) - 1) / 2


def _remote_value(
    problem: FormulaModel, at: int, series: Floats, power: int, shape: float
) -> float:
    """The remote quantile of a parameter's power, whose tail its prior makes thinner still."""
    shares = np.geomspace(ANCHORS[1], REMOTE_PROBABILITY, 400)
    standard = 1 / special.gammaincinv(shape, np.append(ANCHORS[0], shares))
    inner, outer = np.quantile(series, 1 - ANCHORS)
    grid = outer + (outer - inner) * (standard[1:] - standard[1]) / (standard[1] - standard[0])
    log_prior = problem.priors[at].prior.log_density(grid ** (1 / power))
    thinned = shares * np.exp(np.minimum(log_prior - log_prior[0], 0))
    return float(grid[max(0, np.sum(thinned >= REMOTE_PROBABILITY) - 1)])


def _followers(problem: FormulaModel, draws: Floats, series: Floats, far: float) -> Floats:
    """How far the coefficients move with a shape, as a censored Weibull's scale does."""
    tail = series > np.quantile(series, 0.9)
    moves = np.median(draws[:, tail], axis=1) - np.median(draws, axis=1)
    follows = np.abs(moves) > 0.5 * draws.std(axis=1)
    follows[problem.layout.predictors[-1].at.stop :] = False
    middle = np.median(series)
    return np.where(follows, moves * (far - middle) / (np.median(series[tail]) - middle), 0.0)
