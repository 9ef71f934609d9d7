"""A row's outputs, their mean given the parameters, and their expected variance about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.assembly.model import FormulaModel
from bayes_est.assembly.observation import Observation
from bayes_est.assembly.prior_draws import new_effects, prior_parameters
from bayes_est.assembly.responder import Responder
from bayes_est.declarations.links import REAL
from bayes_est.errors import BayesEstError
from bayes_est.estimators.llms import prior_moments as moments
from bayes_est.estimators.llms.factors import outer
from bayes_est.estimators.llms.sampled_moments import blocks, draw_count, refuse_heavy_tails
from bayes_est.formulas.encoding import Design, take_rows
from bayes_est.formulas.records import options_at
from bayes_est.lazy import pt
from bayes_est.numerics.correlation import matrix_size

ONE_OF_SEVERAL = ("ordered", "category")
_COUNTING = {"bernoulli": "binomial", "binomial": "binomial", "poisson": "poisson"}
"""The law of each of PyTensor's operations whose last argument has a conjugate prior."""


def counting_law(observation: Observation) -> str | None:
    """``binomial`` or ``poisson``, if a row has that law and the one parameter is its own."""
    layout = observation.layout
    if len(layout.predictors) > 1 or layout.scalars or not observation.support.discrete:
        return None
    keywords = {name: pt.dvector() for name in layout.family.keywords}
    node = layout.family.distribution(**keywords).owner
    direct = node.inputs[-1] is keywords[layout.predictors[0].parameter.name]
    return _COUNTING.get(getattr(node.op, "name", "")) if direct else None


def outputs_of(problem: FormulaModel, y: Floats) -> Floats:
    """What the estimate is linear in: the responses, or an indicator of each later level."""
    if problem.observation.support.kind in ONE_OF_SEVERAL:
        return (y == np.arange(1, len(problem.design.levels))).astype(float)
    return y


@dataclass(frozen=True)
class PriorRows:
    """The distinct rows of a model under its priors."""

    problem: FormulaModel
    design: Design
    rng: np.random.Generator

    @cached_property
    def outputs(self) -> int:
        return outputs_of(self.problem, self.design.y[:1]).shape[1]

    @cached_property
    def draws(self) -> Floats:
        count = draw_count(len(self.design.y) * self.outputs)
        return prior_parameters(self.problem, count, self.rng)

    @cached_property
    def effects(self) -> Sequence[Floats]:
        return new_effects(self.problem.layout, self.draws, None, self.rng)

    @cached_property
    def responder(self) -> Responder:
        return Responder(self.problem.observation)

    @cached_property
    def prior_moments(self) -> Floats:
        """The mean and the variance of each parameter, with correlations as they are reported."""
        problem, ranges = self.problem, self.problem.ranges
        found = np.array([ranges.lower, np.zeros(problem.layout.size)])
        for at, stated in problem.priors.items():
            if stated.prior.name == "LKJ":
                block = next(each for each in problem.layout.correlation_blocks if at in each)
                variance = 1 / (2 * stated.prior.arguments["eta"] + matrix_size(len(block)) - 1)
                found[:, at] = 0.0, variance
            else:
                ends = ranges.lower[at], ranges.upper[at]
                found[:, at] = moments.prior_moments(stated.prior, *ends, self.draws[at])
        return found

    def covariance(self, sds: Sequence[int], correlations: Sequence[int]) -> Floats:
        """The expected covariance matrix, from independent sds and correlations."""
        mean, variance = self.prior_moments
        matrix = np.zeros((len(sds), len(sds)))
        matrix[np.tril_indices(len(sds), -1)] = mean[list(correlations)]
        matrix += matrix.T + np.eye(len(sds))
        own = list(sds)
        return matrix * np.outer(mean[own], mean[own]) + np.diag(variance[own])

    def conditional_means(
        self, design: Design, etas: list[Floats], scalars: list[Floats]
    ) -> Floats:
        """(rows, K, draws)."""
        mean = self.problem.observation.mean(etas, scalars, options_at(design.options))
        parts = mean[-self.outputs :] if isinstance(mean, list) else [mean]
        return np.stack([np.broadcast_to(part, etas[0].shape) for part in parts], axis=1)

    def sampled(self, rows: Integers) -> tuple[Floats, Floats]:
        """Some rows' conditional means at every draw, and their noise."""
        design = take_rows(self.design, rows)
        arguments = self.responder.arguments(design, self.draws, self.effects)
        signal, count = self.conditional_means(design, *arguments), self.draws.shape[1]
        noise = self.known_noise(design, signal.mean(axis=2), outer(signal) / count)
        if noise is None:
            y = self.responder.draw(design, self.draws, self.effects, self.rng)
            residuals = y.transpose(0, 2, 1) - signal
            refuse_heavy_tails(residuals**2, "the response")
            noise = outer(residuals) / count
        return signal, noise

    def noise(self, mean: Floats, second: Floats) -> tuple[Floats, str]:
        """Every row's noise and how it was found, from its conditional mean's first two moments."""
        if (known := self.known_noise(self.design, mean, second)) is not None:
            return known, "exact"
        parts = [self.sampled(rows)[1] for rows in blocks(len(mean), self.draws.shape[1])]
        return np.concatenate(parts), "exact, but for the noise's simulated variance"

    def known_noise(self, design: Design, mean: Floats, second: Floats) -> Floats | None:
        """The noise where no response need be simulated for it."""
        if self.problem.observation.support.kind in ONE_OF_SEVERAL or self._law == "binomial":
            trials = 1.0 if design.trials is None else np.maximum(design.trials, 1)[:, None, None]
            return mean[..., None] * np.eye(self.outputs) - second / trials
        if self._law == "poisson":
            return mean[..., None]
        if self._standard_variance is None:
            return None
        layout = self.problem.layout
        if design.se is not None:
            return self._standard_variance * design.se[:, None, None] ** 2
        shared = self.covariance(layout.with_role("scale"), layout.with_role("correlation"))
        return np.broadcast_to(self._standard_variance * shared, second.shape)

    @cached_property
    def _law(self) -> str | None:
        return counting_law(self.problem.observation)

    @cached_property
    def _standard_variance(self) -> float | None:
        """The variance at a scale of 1, for a real response with a scale and a fixed shape."""
        problem, layout = self.problem, self.problem.layout
        if len(problem.design.predictors) > 1 or not (layout.with_role("scale") or layout.known):
            return None
        if layout.family.least_squares:
            return 1.0
        free_shape = any(at in problem.priors for at in layout.with_role("plain"))
        if layout.family.support != "real" or free_shape:
            return None
        density = partial(_standard_density, problem, problem.ranges.lower)
        return moments.density_moments(density, *REAL, np.arange(-2.0, 3.0))[1]

    def refuse_without_variance(self) -> None:
        """Look at the tails of each prior, and of a row at both ends of its shapes' ranges."""
        problem, layout, ranges = self.problem, self.problem.layout, self.problem.ranges
        for at, stated in problem.priors.items():
            if stated.prior.name != "LKJ" and not moments.has_variance(stated.prior.log_density):
                raise BayesEstError(
                    f"Linear LMS needs variances, and the prior {stated} of {layout.names[at]!r} "
                    "has none. Give it a prior with lighter tails."
                )
        if layout.family.support != "real":
            return
        for shapes in (ranges.lower + 1e-6, ranges.upper - 1e-6):
            if not moments.has_variance(partial(_standard_density, problem, shapes)):
                raise BayesEstError(
                    f"Linear LMS needs variances, and under these priors a response of the "
                    f"{layout.family.name} family can have none. Fix its tails' parameter, or "
                    "bound its prior, where it has one (above 2 degrees of freedom)."
                )


def _standard_density(problem: FormulaModel, shapes: Floats, y: Floats) -> Floats:
    """A row's log density with every predictor at 0, a scale of 1, and the given shapes."""
    observation, layout = problem.observation, problem.layout
    scalars = [1.0 if s.parameter.role == "scale" else shapes[s.at] for s in layout.scalars]
    prepared = observation.kernel.prepare([y, *[1.0] * len(observation.extras)])
    return observation.kernel.log_density([0.0] * len(layout.predictors), scalars, prepared)
