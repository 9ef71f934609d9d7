"""A user's own ``pm.Model`` as a problem to sample and to maximise."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bayes_est.arrays import Floats, Mask, Tensor
from bayes_est.errors import BayesEstError, listing
from bayes_est.estimators.likelihood import (
    MLE,
    NO_FINITE_ESTIMATE,
    NOT_IDENTIFIED,
    mle_table,
    no_mle,
    wald_interval,
)
from bayes_est.estimators.optimise import Optimum
from bayes_est.problem.custom import structure
from bayes_est.problem.custom.compile import WeightedDensity, at_many_points, at_one_point
from bayes_est.problem.custom.graph import FlatModel, Initvals
from bayes_est.problem.custom.labels import Labels
from bayes_est.problem.custom.modes import jitter, natural_units, place
from bayes_est.problem.custom.peak import describe, find_top, fit_scales
from bayes_est.problem.target import Density, Reported, Target

MOST_MAXIMISED = 1000
"""The optimiser's dense matrices make a larger search slower than sampling."""
PROBED = 50
MANY = 300
"""A scaled array with more elements than this is taken for group effects, without a search."""
NO_TOP = (
    "no maximum was found: the likelihood is unbounded or peaks at an edge of its support, "
    "or the search needs a better initval"
)


class CustomProblem:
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
    >>> print(CustomProblem(model).mle(0.95).table.loc["p", ["mle", "mle_se"]].round(6).tolist())
    [0.25, 0.125]
    """

    effects = 0
    """No quantity is set apart as a group effect."""

    def __init__(self, model: pm.Model, initvals: Initvals = None) -> None:
        if not model.free_RVs:
            raise BayesEstError(
                f"The model has no free variable among {listing(model.named_vars) or 'its names'}"
                ", so there is nothing to estimate. Declare a parameter without observed=."
            )
        self.pymc_model = model
        self._flat = flat = FlatModel(model, initvals)
        self._start, self._start_given = flat.start, bool(initvals)
        self._terms = at_one_point(flat, flat.terms.values())
        self._check(self._start)
        self._variables = at_one_point(flat, flat.reported)
        examples = self._variables(self._start)
        self._labels = Labels.of(
            model, {each.name: value for each, value in zip(flat.variables, examples, strict=True)}
        )
        self.names = self._labels.names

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

    @property
    def ordinary_point(self) -> Floats:
        """A point near the start, at which no coefficient is zero and so hides its column."""
        return self._start + 0.01 * np.cos(1 + np.arange(self._flat.size)) * ~self._flat.whole

    def fingerprint(self, x: Floats) -> Floats:
        """The log density of each variable at x, in order of size; none if x does not fit."""
        fits = len(x) == self._flat.size
        return np.sort(np.array(self._terms(x) if fits else [], dtype=float))

    def target(self, chains: int, rng: np.random.Generator) -> Target:
        """The posterior on the unconstrained space, for a model that has a gradient."""
        density = self._density()
        units = self._units(density, self._start)
        spreads = [np.minimum(units, 1), np.maximum(units, 1)]
        if not self._start_given:
            # Other modes can lie anywhere that the prior reaches.
            prior = self._natural_units(self._density(likelihood=0), self._start, 1)
            spreads += [2 * prior, 3 * prior]
        where = place(density, self._start, units, spreads, chains, rng)
        return Target(
            density,
            where.centre,
            where.basis,
            where.whitened,
            where.starts,
            lambda x, gradients, rng: Reported(self._report(x)),
            self._smooth,
        )

    def plain_starts(self, chains: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        """For each chain, jittered starting values of the free variables, for ``pm.sample``."""
        flat, free = self._flat, [rv.name for rv in self.pymc_model.free_RVs]
        spread = np.where(flat.whole, 0.0, 1.0)
        starts = jitter(lambda x: np.sum(self._terms(x)), self._start, spread, chains, rng)
        return [dict(zip(free, self._variables(x), strict=False)) for x in starts]

    def mle(self, interval: float) -> MLE:
        """Maximise the likelihood of the observed variables, within the priors' supports."""
        if reason := self._obstacle():
            return no_mle(self.names, reason)
        flat = self._flat
        searched = flat.elements(structure.in_likelihood(self.pymc_model))
        best, units = self._top(self._density(prior=0, jacobian=0), searched)
        if effects := self._non_centred(best):
            return no_mle(self.names, _latent(effects))
        if not best.converged:
            return no_mle(self.names, NO_TOP)
        peak = describe(best, self._start, units, self._report)
        why = np.select(
            [peak.unsearched, peak.at_edge, peak.diverging, peak.undetermined],
            [
                "not in the likelihood",
                f"{NO_FINITE_ESTIMATE} inside the support: the likelihood rises to its edge",
                NO_FINITE_ESTIMATE,
                NOT_IDENTIFIED,
            ],
            "",
        )
        why[self.constant] = ""
        values = np.where(why == "", peak.values, np.nan)
        errors = np.where(why == "", peak.errors * ~self.constant, np.nan)
        ends = wald_interval(values, errors, *self._limits(best.x), interval)
        table = mle_table(self.names, values, errors, *ends)
        reasons = {name: str(each) for name, each in zip(self.names, why, strict=True) if each}
        free = best.root.shape[1] + int(best.runaway.sum())
        return MLE(table, best.value, "iterative", free, reasons)

    def map_estimate(self) -> Floats:
        """The posterior mode on the variables' own scales; NaN where there is none."""
        missing = np.full(len(self.names), np.nan)
        if self.lacks_gradient or self._flat.size > MOST_MAXIMISED:
            return missing
        best, units = self._top(self._density(jacobian=0), np.ones(self._flat.size, dtype=bool))
        if not best.converged:
            return missing
        peak = describe(best, self._start, units, self._report)
        return np.where(~peak.undetermined | peak.at_edge | self.constant, peak.values, np.nan)

    @cached_property
    def _density(self) -> WeightedDensity:
        return WeightedDensity(self._flat)

    @cached_property
    def _smooth(self) -> bool:
        return structure.is_smooth(self.pymc_model)

    @cached_property
    def _report(self) -> Callable[[Floats], Floats]:
        return at_many_points(self._flat)

    def _check(self, start: Floats) -> None:
        terms = zip(self._flat.terms, self._terms(start), strict=True)
        if bad := [owner for owner, term in terms if not np.isfinite(term)]:
            raise BayesEstError(
                f"The log density of {_names(bad)} is not finite at the starting point. Check "
                "that the data lie within the distribution's support, or give initvals that do."
            )

    def _natural_units(self, density: Density, start: Floats, bend: float) -> Floats:
        """A probe costs whole gradients, so a long array takes the units of its first elements."""
        skipped = self._flat.unitless.copy()
        long = [at for at in self._flat.slices.values() if at.stop - at.start > MOST_MAXIMISED]
        for at in long:
            skipped[at][PROBED:] = True
        units = natural_units(density, start, skipped, bend)
        for at in long:
            units[at][PROBED:] = np.median(units[at][:PROBED])
        return units

    def _units(self, density: Density, start: Floats) -> Floats:
        units = self._natural_units(density, start, self._flat.observations)
        # A move much larger than a starting value would throw that hint away.
        hinted = (start != 0) & ~self._flat.unitless
        return np.where(hinted, np.clip(np.abs(start), units / 30, units), units)

    def _top(self, density: Density, searched: Mask) -> tuple[Optimum, Floats]:
        flat, start = self._flat, self._start
        if (searched & ~flat.unitless).any():
            start = fit_scales(density, start, searched & flat.unitless)
        units = self._units(density, start)
        return find_top(density, start, np.diag(units)[:, searched]), units

    def _limits(self, x: Floats) -> tuple[Floats, Floats]:
        ends, shapes = at_one_point(self._flat, self._flat.limits)(x), self._labels.variables * 2
        rows = [np.broadcast_to(end, v.shape) for end, v in zip(ends, shapes, strict=True)]
        lower, upper = np.concatenate(rows, axis=None, dtype=float).reshape(2, -1)
        return lower, upper

    def _obstacle(self) -> str:
        """Why the model's structure rules out an MLE; empty if it does not."""
        model, flat = self.pymc_model, self._flat
        if model.potentials:
            return f"a Potential ({_names(model.potentials)}) may be prior or likelihood"
        if not model.observed_RVs:
            return "the model has no observed variable"
        if model.discrete_value_vars:
            return f"the model has discrete free variables ({_names(model.discrete_value_vars)})"
        large = [rv for rv in structure.scaled_arrays(model) if flat.elements([rv]).sum() > MANY]
        if latent := structure.latent_variables(model) or large:
            return _latent(latent)
        if flat.size > MOST_MAXIMISED:
            return f"the model has more than {MOST_MAXIMISED:,} free parameters"
        return "the likelihood has no gradient" if self.lacks_gradient else ""

    def _non_centred(self, best: Optimum) -> list[Tensor]:
        """Arrays like z in ``mu + tau * z``, which the likelihood cannot tell from their scale."""
        flat = self._flat
        lost = best.undetermined(np.eye(flat.size)) | (not best.converged)
        return [
            array
            for array, scales in structure.scaled_arrays(self.pymc_model).items()
            if lost[flat.elements([array])].any() and lost[flat.elements(scales)].any()
        ]


def _names(variables: Iterable[Tensor]) -> str:
    return listing(each.name for each in variables)


def _latent(variables: Iterable[Tensor]) -> str:
    return (
        f"the model has latent variables or group effects ({_names(variables)}), which a "
        "likelihood integrates out; their joint optimum is no MLE"
    )
