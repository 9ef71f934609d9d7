"""A user's own ``pm.Model`` as a problem to sample and to maximise."""

import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm
import xarray as xr

from bayes_est.arrays import Floats, Integers, Mask, Tensor
from bayes_est.engine.mixture import share_of
from bayes_est.errors import BayesEstError, listing
from bayes_est.estimators.llms.result import LLMS, labelled_llms
from bayes_est.estimators.mle.result import (
    MLE,
)
from bayes_est.modes.folding import fold, partition_of
from bayes_est.modes.weights import Modes
from bayes_est.numerics import graph_structure as structure
from bayes_est.numerics.ranges import Ranges
from bayes_est.numerics.target import Reported, Target
from bayes_est.problems.answers import DENSITIES, POINT
from bayes_est.problems.pymc_model.checks import own_marginals, own_scores
from bayes_est.problems.pymc_model.compile import at_many_points, at_one_point
from bayes_est.problems.pymc_model.densities import (
    own_log_prior,
    own_observed,
    own_pointwise,
    own_prior_draws,
)
from bayes_est.problems.pymc_model.draws import free_draws, interpreter
from bayes_est.problems.pymc_model.fitted_copy import fitted_copy, held_dataset
from bayes_est.problems.pymc_model.graph import FlatModel, Initvals
from bayes_est.problems.pymc_model.held_out import own_held_out
from bayes_est.problems.pymc_model.labels import Labels
from bayes_est.problems.pymc_model.landscape import MOST_MAXIMISED, Landscape
from bayes_est.problems.pymc_model.likelihood import Likelihood
from bayes_est.problems.pymc_model.maximum import describe
from bayes_est.problems.pymc_model.normalisation import own_log_prior_mass
from bayes_est.problems.pymc_model.placement import jitter, place
from bayes_est.problems.pymc_model.predictions import ModelPredictions
from bayes_est.problems.pymc_model.replicates import model_replicates
from bayes_est.problems.pymc_model.simulation import model_llms
from bayes_est.problems.pymc_model.starts import unconstrained
from bayes_est.problems.pymc_model.without_formula import WithoutFormula
from bayes_est.problems.pymc_model.workflow import own_workflow
from bayes_est.text.equations import Equation, Equations, bounded_lines, code


class PymcProblem(WithoutFormula):
    """A ``pm.Model``, read with its data as they now are, and never altered.

    Parameters
    ----------
    model : pymc.Model
    initvals : dict, optional
        Starting values that override the model's own.

    Attributes
    ----------
    names : tuple of str
        Every element of the free variables and Deterministics, as ArviZ labels them.
    pymc_model : pymc.Model

    Examples
    --------
    >>> with pm.Model() as model:
    ...     _ = pm.Binomial("y", 12, pm.Uniform("p"), observed=3)
    >>> print(PymcProblem(model).mle(0.95).table.loc["p", ["mle", "mle_se"]].round(6).tolist())
    [0.25, 0.125]
    """

    pointwise, observed, count_scores = own_pointwise, own_observed, own_scores
    log_prior, prior_marginals, prior_draws = own_log_prior, own_marginals, own_prior_draws
    replicates, fitted_model, data_groups = model_replicates, fitted_copy, held_dataset
    held_out, log_prior_mass, workflow_groups = own_held_out, own_log_prior_mass, own_workflow

    shown: Integers | slice = slice(None)
    """Which of `names` the target and the modes report."""
    is_regular = False
    """Whether it is known to have no variables that a likelihood would integrate out."""

    def __init__(self, model: pm.Model, initvals: Initvals = None) -> None:
        if not model.free_RVs:
            raise BayesEstError(
                f"The model has no free variable among {listing(model.named_vars) or 'its names'}"
                ", so there is nothing to estimate. Declare a parameter without observed=."
            )
        self.pymc_model = model
        self._flat = flat = FlatModel(model, initvals)
        self._start = flat.start
        self._check(self._start)
        examples = self._variables(self._start)
        self._labels = Labels.of(
            model, {each.name: value for each, value in zip(flat.variables, examples, strict=True)}
        )
        self.names = self._labels.names

    def __getstate__(self) -> bytes:
        """The graphs, which need cloudpickle, and nothing that was compiled from them."""
        kept = ("pymc_model", "_flat", "_start", "_labels", "names")
        return cloudpickle.dumps({name: getattr(self, name) for name in kept})

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    @cached_property
    def _terms(self) -> Callable[[Floats], list[Floats]]:
        return at_one_point(self._flat, self._flat.terms.values())

    @cached_property
    def _variables(self) -> Callable[[Floats], list[Floats]]:
        return at_one_point(self._flat, self._flat.reported)

    @property
    def held_data(self) -> dict[Tensor, Tensor]:
        """For each ``pm.Data``, its value when the problem was made."""
        return self._flat.data

    @property
    def lacks_gradient(self) -> bool:
        """Whether NUTS alone cannot sample it: a free variable is discrete, or has no gradient."""
        return self._flat.weighted is None

    @cached_property
    def constant(self) -> Mask:
        """Which quantities the model's structure fixes, such as a correlation's diagonal."""
        flat, whole = self._flat, self._flat.whole
        rng = np.random.default_rng(0)
        spreads = np.repeat([0.01, 0.1, 0.3, 1.0], 4)[:, None]
        points = rng.normal(size=(len(spreads), flat.size)) * spreads
        points[::2] += self._start
        points[:, whole] = self._start[whole] - (np.arange(len(points)) % 2)[:, None]
        values = self._report(points)
        with np.errstate(invalid="ignore"):
            still = np.ptp(values, axis=1) <= 1e-14 * np.abs(values[:, 0])
        # An indicator or a hinge can stay still at all these points, and move elsewhere.
        return still & ~self.kinked

    @cached_property
    def kinked(self) -> Mask:
        """Which quantities may jump or bend sharply as the free variables move."""
        free = self.pymc_model.free_RVs
        kinks = [structure.has_kinks([each], free) for each in self._flat.variables]
        return np.repeat(kinks, self._labels.sizes)

    def posterior(self, values: Floats) -> xr.Dataset:
        """Draws of shape (quantities, chains, draws) as the model's own variables."""
        return self._labels.dataset(values)

    def flatten(self, posterior: xr.Dataset) -> Floats:
        """The inverse of `posterior`."""
        return self._labels.rows(posterior)

    def fingerprint(self, values: Floats, point: Floats | None = None) -> dict[str, Floats]:
        """The log density of each variable at a point, in order of size; none if it does not fit.

        By default the point is near the start, where no coefficient is zero and hides its column.
        """
        if point is None:
            point = self._start + 0.01 * np.cos(1 + np.arange(self._flat.size)) * ~self._flat.whole
        terms = self._terms(point) if len(point) == self._flat.size else []
        return {POINT: point, DENSITIES: np.sort(np.array(terms, dtype=float))}

    def record(self, values: Floats) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, self.fingerprint(values)

    def predictions(self, new: object, name: str | None, point: Floats) -> ModelPredictions:
        return ModelPredictions(self, new, name, point)

    def linear_lms(self, seed: int) -> LLMS:
        return labelled_llms(self.names, *model_llms(self, seed))

    def equations(self) -> Equations:
        lines = self.pymc_model.str_repr().splitlines()
        parts = [re.split(" ([~=]) ", line, maxsplit=1) for line in lines]
        return Equations(
            "The model as PyMC states it.",
            "~ means “is drawn from”, and f(…) is a function of the variables that it names.",
            bounded_lines([Equation(code(p[0].strip()), *p[1:]) for p in parts if len(p) == 3]),
        )

    @cached_property
    def modes(self) -> Modes:
        return self._landscape.modes(lambda x: self._report(x)[self.shown])

    def target(self, chains: int, rng: np.random.Generator) -> Target:
        """The posterior on the unconstrained space, for a model that has a gradient."""
        density, modes, units = self._landscape.density(), self.modes, self._landscape.units

        def report(x: Floats, gradients: Floats, rng: np.random.Generator) -> Reported:
            return Reported(self._report(x)[self.shown])

        if not modes.foldable:
            at = place(density, self._start, units, modes.without_minor().kept, chains, rng)
            return Target(
                density, at.centre, at.basis, at.whitened, at.starts, report, self._smooth
            )
        ends = np.full(density.size, np.inf)
        partition = partition_of(modes.kept, Ranges(-ends, ends, ends < 0), np.array)
        parts = [
            Target(
                share_of(density, partition, k), m.x, m.root, True, m.x[None], report, self._smooth
            )
            for k, m in enumerate(modes.kept)
        ]
        return fold(parts, units, chains, rng)

    def log_constant(self, size: int) -> float:
        return 0.0

    def pymc_starts(self, chains: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        """For each chain, dispersed starting values of the free variables, for ``pm.sample``."""
        flat, free = self._flat, [rv.name for rv in self.pymc_model.free_RVs]
        if modes := self.modes.without_minor().kept:
            density, units = self._landscape.density(), self._landscape.units
            starts = place(density, self._start, units, modes, chains, rng).starts
        else:
            spread = np.where(flat.whole, 0.0, 1.0)
            starts = jitter(lambda x: np.sum(self._terms(x)), self._start, spread, chains, rng)
        return [dict(zip(free, self._variables(x), strict=False)) for x in starts]

    def mle(self, interval: float, draws: Floats | None = None) -> MLE:
        """Maximise the likelihood of the observed variables, within the priors' supports."""
        points = None if draws is None else partial(self._points, draws)
        return self._likelihood.mle(interval, points)

    def map_estimate(self) -> Floats:
        """The posterior mode on the variables' own scales; NaN where there is none."""
        missing = np.full(len(self.names), np.nan)
        if self.lacks_gradient or self._flat.size > MOST_MAXIMISED:
            return missing
        density, everything = (
            self._landscape.density(jacobian=0),
            np.ones(self._flat.size, dtype=bool),
        )
        best, units = self._landscape.top(density, everything)
        for rival in (self._landscape.top(density, everything, mode.x) for mode in self.modes.kept):
            if rival[0].converged and (rival[0].value > best.value + 1e-3 or not best.converged):
                best, units = rival
        if not best.converged:
            return missing
        peak = describe(best, self._start, units, self._report)
        return np.where(~peak.undetermined | peak.at_edge | self.constant, peak.values, np.nan)

    @cached_property
    def _landscape(self) -> Landscape:
        return Landscape(self._flat, lambda: interpreter(self, [], unconstrained(self.pymc_model)))

    @cached_property
    def _likelihood(self) -> Likelihood:
        return Likelihood(
            self._landscape, self._labels, self._report, self.constant, self.is_regular
        )

    def _points(self, values: Floats) -> list[Floats]:
        """The x of each of some draws, (quantities, m)."""
        model = self.pymc_model
        run, rng = interpreter(self, model.free_RVs, unconstrained(model)), np.random.default_rng(0)
        draws = zip(*free_draws(self, values[:, None]), strict=True)
        return [np.concatenate(run([*map(np.asarray, each)], rng), axis=None) for each in draws]

    @cached_property
    def _smooth(self) -> bool:
        return structure.is_smooth(self.pymc_model)

    @cached_property
    def _report(self) -> Callable[[Floats], Floats]:
        return at_many_points(self._flat)

    def _check(self, start: Floats) -> None:
        terms = zip(self._flat.terms, self._terms(start), strict=True)
        if bad := [owner.name for owner, term in terms if not np.isfinite(term)]:
            raise BayesEstError(
                f"The log density of {listing(bad)} is not finite at the starting point. Check "
                "that the data lie within the distribution's support, or give initvals that do."
            )
