"""The density of a user's own model: its natural units, and the search for its modes."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.modes.latent_scales import profile_modes
from bayes_est.modes.pymc_model import budget_for, explore
from bayes_est.modes.search import Search
from bayes_est.modes.weights import Modes, weigh
from bayes_est.numerics import graph_structure as structure
from bayes_est.numerics.density import Density
from bayes_est.numerics.interpret import Interpreter
from bayes_est.numerics.optimise import Optimum
from bayes_est.problems.pymc_model.compile import WeightedDensity
from bayes_est.problems.pymc_model.graph import FlatModel
from bayes_est.problems.pymc_model.maximum import find_top, fit_scales
from bayes_est.problems.pymc_model.placement import LARGEST, natural_units
from bayes_est.problems.pymc_model.starts import PriorStarts
from bayes_est.text.summaries import counted

MOST_MAXIMISED = 1000
"""The optimiser's dense matrices make a larger search slower than sampling."""
PROBED = 50


class Landscape:
    """`prior` makes a function that draws the free variables on their unconstrained scales."""

    def __init__(self, flat: FlatModel, prior: Callable[[], Interpreter]) -> None:
        self.flat, self._prior = flat, prior

    @cached_property
    def density(self) -> WeightedDensity:
        return WeightedDensity(self.flat)

    @cached_property
    def units(self) -> Floats:
        """Those of the posterior, at the initial point."""
        return self._units(self.density(), self.flat.start)

    @cached_property
    def posterior_search(self) -> Search | None:
        if self.flat.weighted is None or self.flat.size > LARGEST:
            return None
        search = Search(self.density(), self.flat.start, np.diag(self.units))
        self.explore(search)
        return search

    def modes(self, report: Callable[[Floats], Floats]) -> Modes:
        if (search := self.posterior_search) is None:
            has = "no gradient" if self.flat.weighted is None else f"over {LARGEST} free values"
            return Modes(extent=f"none, since the model has {has}; a distant mode would be missed")
        scales = self._scales
        profiled = profile_modes(search, scales, self._starts(32)) if len(scales) else []
        modes = profiled or search.regular_modes()
        found = max(len(search.heights), len(modes))
        extent = (
            f"{search.starts:,} starts across the prior and {search.gradients:,} gradients found "
            f"{counted(found, 'mode')}; a narrow one elsewhere would be missed"
        )
        return replace(weigh(modes, report, extent), rough=bool(profiled))

    @cached_property
    def _scales(self) -> Integers:
        """The coordinates that are the log scales of arrays of effects, centred or not."""
        model, flat = self.flat.model, self.flat
        scales = {rv for each in structure.scaled_arrays(model).values() for rv in each}
        for rv in structure.latent_variables(model):
            scales |= structure.sources(rv.owner.inputs, model.free_RVs)
        return np.flatnonzero(flat.elements(scales) & flat.unitless)

    def explore(self, search: Search) -> None:
        flat = self.flat
        reach = np.where(flat.unitless, 2.0, np.inf)
        explore(search, self._starts, reach, budget_for(flat.observations, flat.size))

    def top(
        self, density: Density, searched: Mask, near: Floats | None = None
    ) -> tuple[Optimum, Floats]:
        """The maximum that the initial point leads to, or another point, and its natural units."""
        flat = self.flat
        start = flat.start if near is None else near
        if near is None and (searched & ~flat.unitless).any():
            start = fit_scales(density, start, searched & flat.unitless)
        units, origin = self._units(density, start), None if near is None else flat.start
        return find_top(density, start, np.diag(units)[:, searched], origin), units

    @cached_property
    def _starts(self) -> PriorStarts:
        units, start = self.units, self.flat.start
        prior = self._natural_units(self.density(likelihood=0), start, 1)
        widest = 10 * np.maximum(units, prior)
        scales = np.minimum(units, 1), np.maximum(units, 1), 3 * prior, widest
        return PriorStarts(self._prior(), start, scales)

    def _natural_units(self, density: Density, start: Floats, bend: float) -> Floats:
        """A probe costs whole gradients, so a long array takes the units of its first elements."""
        skipped = self.flat.unitless.copy()
        long = [at for at in self.flat.slices.values() if at.stop - at.start > MOST_MAXIMISED]
        for at in long:
            skipped[at][PROBED:] = True
        units = natural_units(density, start, skipped, bend)
        for at in long:
            units[at][PROBED:] = np.median(units[at][:PROBED])
        return units

    def _units(self, density: Density, start: Floats) -> Floats:
        units = self._natural_units(density, start, self.flat.observations)
        # A move much larger than a starting value would throw that hint away.
        hinted = (start != 0) & ~self.flat.unitless
        return np.where(hinted, np.clip(np.abs(start), units / 30, units), units)
