"""Where the modes of a formula model can hide, for its likelihood and its posterior alike."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np
from scipy.linalg import null_space

from bayes_est.arrays import Floats
from bayes_est.assembly.columns import typical_response
from bayes_est.declarations.links import IDENTITY
from bayes_est.declarations.priors import Prior
from bayes_est.engine.probe import Probe
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.modes.sd_scan import Axis, scan
from bayes_est.modes.search import ROUGHLY, Search
from bayes_est.modes.subsets import Subsets
from bayes_est.numerics.optimise import Optimum
from bayes_est.tuned.coordinates import Coordinates
from bayes_est.tuned.laplace import Marginal
from bayes_est.tuned.model import TunedModel

type Detour = tuple[Floats, list[int]]
"""Values of the parameters to search from, and which of them to hold at first."""

CONFLICT = 3.0
"""A prior is in conflict with a value when its log density there is this far below its maximum."""
MOST_CONFLICTS = 6
MOST_SUBSETS = 24
CORES, FEW_ROWS = (0.3, 0.08), 200
"""The shares of the rows that a robust start fits closely. In a small table, very heavy tails can
make a mode of the second."""
HEAVIER = 10.0
MOST_PAIRED = 4
MOST_BASES = 3
"""The most modes from which the group sds are scanned."""
LARGEST_SD = 1000.0
LARGEST_LINKED_SD = 20.0
"""The largest sds to try, in their units: under the identity link, and under any other."""
LARGEST_RUGGED_SD = 3.0
"""Where each effect can have several modes, a larger sd is slow to integrate. A profile that
still rises there is climbed."""


def is_log_concave(problem: TunedModel) -> bool:
    """Whether the coefficients have one maximum, given the other parameters."""
    concave = problem.layout.link.name in problem.family.log_concave
    return concave and len(problem.design.predictors) == 1


def has_one_mode(problem: TunedModel) -> bool:
    """Whether the likelihood is known to have no second maximum."""
    return is_log_concave(problem) and not problem.effects and not problem.layout.with_role("plain")


def initial_values(problem: TunedModel, rough: Floats) -> Detour:
    """Rough values with the user's `initvals` in their places, and those places."""
    values, names, initvals = rough.copy(), problem.layout.names, problem.initvals or {}
    for name, value in initvals.items():
        if name not in names:
            raise unknown_name("parameter in initvals", name, names)
        values[names.index(name)] = value if isinstance(value, int | float | np.number) else np.nan
    ranges = problem.units.ranges
    given = [names.index(name) for name in initvals]
    if not np.all((values > ranges.lower)[given] & (values < ranges.upper)[given]):
        raise bad_initvals(problem)
    return values, given


def bad_initvals(problem: TunedModel) -> BayesEstError:
    rule = "initvals must give each parameter a number within its range"
    return BayesEstError(f"{rule}; got {dict(problem.initvals or {})}.")


@dataclass(frozen=True)
class FormulaSearch:
    """A search over some coordinates of a formula model, from the starts that it needs."""

    problem: TunedModel
    coordinates: Coordinates
    search: Search
    marginal: Marginal | None = None
    change: Callable[[Floats], Floats] = np.asarray
    """From the parameters as `coordinates` give them to those that `marginal` takes."""

    @cached_property
    def _probe(self) -> Probe:
        return self.coordinates.probe

    def values(self, x: Floats) -> Floats:
        return self._probe(x) + self.coordinates.origin

    def for_the_likelihood(self) -> None:
        """Visit every place where the likelihood may have another maximum."""
        given = initial_values(self.problem, self._rough) if self.problem.initvals else None
        if given is not None and not (has_one_mode(self.problem) and self.search.first.converged):
            self.follow([given])
        self._for_the_rows()
        self._scan_sds(with_priors=False)

    def for_the_posterior(self, maxima: list[Floats]) -> None:
        """The same for the posterior, given the parameters at the likelihood's maxima."""
        starts = maxima * (not has_one_mode(self.problem))
        starts += [self._rough] * bool(self.problem.initvals)
        self.follow((values, []) for values in starts)
        self._for_the_rows()
        if self.problem.choices.priors or (self.problem.effects and not maxima):
            # The default priors are too weak to make a mode where the likelihood has no maximum.
            self.follow(self._between_data_and_priors(maxima[0] if maxima else self._rough))
            self._scan_sds(with_priors=True)

    def follow(self, detours: Iterable[Detour]) -> None:
        """Climb from each detour, with its held parameters fixed until the rest have settled."""
        basis = self.search.basis
        for values, held in detours:
            x = self.locate(values)
            if held := [at for at in held if self.coordinates.ranges.free[at]]:
                rows = self._probe.jacobian(x)[held] @ basis
                norms = np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
                x = self.search.climb(x, basis @ null_space(rows / norms), goal=0.05).x
            self.search.visit(x)

    def locate(self, values: Floats) -> Floats:
        """Values beyond a range give way to rough ones, and those at its very end move in."""
        ranges, start = self.coordinates.ranges, self.coordinates.start
        inside = (values > ranges.lower) & (values < ranges.upper)
        x = self.coordinates.locate(np.where(inside, values, self._rough))
        x = np.where(np.isfinite(x), x, start)
        return np.where(ranges.unbounded[ranges.free], x, np.clip(x, start - 15, start + 15))

    @cached_property
    def _rough(self) -> Floats:
        return self.values(self.coordinates.start)

    def _for_the_rows(self) -> None:
        self.follow(self._to_other_shapes())
        if not is_log_concave(self.problem):
            self.follow(self._to_subsets())

    def _to_other_shapes(self) -> Iterator[Detour]:
        """A shape can explain odd rows by heavy tails, or leave the coefficients to do it."""
        layout, ranges = self.problem.layout, self.coordinates.ranges
        for at in (at for at in layout.with_role("plain") if ranges.free[at]):
            k = int(ranges.free[:at].sum())
            for move in (-2.5, 4.0):
                x = self.coordinates.start + move * self.search.basis[:, k]
                yield self.values(x), [at]
        if others := [s for s in layout.predictors if s.source]:
            # The model without the further formulas' slopes is nested in this one.
            slopes = [at for s in others for at in range(s.at.start + s.has_intercept, s.at.stop)]
            yield self._rough, slopes

    def _to_subsets(self) -> Iterator[Detour]:
        problem, lp = self.problem, self.problem.layout.predictors[0]
        design, ranges = problem.design, self.coordinates.ranges
        own = np.arange(lp.at.start, lp.at.stop)[ranges.free[lp.at]]
        y = typical_response(design, problem.observation)
        if not y.shape[1] or not len(own):
            basis, rng = self.search.basis, np.random.default_rng(0)
            for move in 2 * rng.standard_normal((MOST_SUBSETS // 4, basis.shape[1])):
                yield self.values(self.coordinates.start + basis @ move), []
            return
        # In these coordinates the columns are orthonormal, where no range is in the way.
        mix = self.coordinates.mix[lp.at, own]
        matrix, offset = problem.layout.matrices(design.predictors)[0], design.predictors[0].offset
        target = y[:, 0]
        if lp.link is not IDENTITY:
            target = _on_link_scale(target, lp.link.bounds, lp.link.forward)
            target -= 0.0 if offset is None else offset
        subsets = Subsets(matrix @ mix, target - matrix @ self._rough[lp.at], design.repeats)
        most = int(np.clip(2e5 / len(target), 4, MOST_SUBSETS // 2))
        cores = CORES[: 1 + (len(target) <= FEW_ROWS and bool(self._tightened(1.0)[1]))]
        fits = (pair for core in cores for pair in zip(*subsets.robust(most, core), strict=True))
        starts = [(move, self._tightened(share)) for move, share in fits]
        if others := [predictor.matrix for predictor in design.predictors[1:]]:
            ends = subsets.at_the_ends(np.hstack(others))
            chosen = np.random.default_rng(0).permutation(ends)[: 2 * most]
            starts += [(move, (self._rough.copy(), [])) for move in chosen]
        for move, (values, held) in starts:
            values[lp.at] += mix @ move
            yield values, [*own.tolist(), *held]

    def _tightened(self, share: float) -> Detour:
        """The scales of rows that a subset fits, with tails held heavy enough for all the rest."""
        layout, values = self.problem.layout, self._rough.copy()
        values[layout.with_role("scale")] *= share
        for lp in layout.predictors:
            if lp.parameter.role == "scale" and lp.has_intercept:
                values[lp.at.start] += np.log(share)
        for block in layout.effect_blocks:
            values[block.sds] *= share
        has_scale = any(each.role == "scale" for each in layout.family.parameters)
        shapes = layout.with_role("plain") * has_scale
        values[shapes] /= HEAVIER
        return values, shapes

    def _between_data_and_priors(self, values: Floats) -> Iterator[Detour]:
        """When a prior disagrees with the data, the posterior can side with either.

        It can follow the data, or follow the prior and put the misfit down to a large sd.
        """
        chosen = {at: p for at, p in self.problem.choices.priors.items() if p.name != "LKJ"}
        modes = {at: _mode(prior, values[at]) for at, prior in chosen.items() if prior.proper}
        conflicts = [at for at in modes if modes[at][1] > CONFLICT]
        conflicts.sort(key=lambda at: -modes[at][1])
        if conflicts:
            yield values, conflicts
        together = [conflicts] * (len(conflicts) > 1)
        for held in [[at] for at in conflicts[:MOST_CONFLICTS]] + together:
            moved = values.copy()
            moved[held] = [modes[at][0] + 1e-6 * (values[at] - modes[at][0]) for at in held]
            yield moved, held

    def _scan_sds(self, with_priors: bool) -> None:
        """Scan each sd from the highest mode, and again from any other that that turns up."""
        done: list[Optimum] = []
        while self.marginal and len(done) < MOST_BASES:
            base = self.search.highest
            if not base.value > max((each.value + 10 * ROUGHLY for each in done), default=-np.inf):
                return
            done.append(base)
            axes = dict(self._axes(base, with_priors))
            for axis in axes.values():
                scan(self.search, axis, base, self.coordinates.start)
            for places in self._sets(list(axes)) * (len(done) == 1):
                self._from_large_sds({at: axes[at] for at in places})

    def _sets(self, sds: list[int]) -> list[tuple[int, ...]]:
        """The sds to raise together: all of them, each grouping's, and each pair of a few."""
        blocks = self.problem.layout.effect_blocks
        group = {at: s.group for s in blocks for at in range(s.sds.start, s.sds.stop)}
        sets = [tuple(sds), *(tuple(at for at in sds if group[at] == s.group) for s in blocks)]
        sets += combinations(sds * (len(sds) <= MOST_PAIRED), 2)
        return [each for each in dict.fromkeys(sets) if len(each) > 1]

    def _from_large_sds(self, axes: Mapping[int, Axis]) -> None:
        """A slope within groups can need several sds to be large at once.

        With those held huge their effects are as good as free, and show how large the sds must be.
        """
        assert self.marginal is not None
        layout, free = self.problem.layout, self.coordinates.ranges.free
        x = self.coordinates.start.copy()
        held = [axis.coordinate for axis in axes.values()]
        x[held] = [axis.at(axis.largest) for axis in axes.values()]
        held += [int(free[:at].sum()) for at in layout.group_partials if free[at]]
        top = self.search.climb(x, np.delete(self.search.basis, held, axis=1), measured=True)
        if np.isfinite(top.value):
            sizes = self.marginal.sizes(self.change(self.values(top.x)))
            for axis in axes.values():
                sd = min(sizes[axis.column] + 1e-6 * axis.largest, axis.largest)
                x[axis.coordinate] = axis.at(sd)
            x = np.where(np.isin(np.arange(len(x)), held) & np.isfinite(x), x, top.x)
            self.search.visit(x)

    def _axes(self, base: Optimum, with_priors: bool) -> Iterator[tuple[int, Axis]]:
        problem, ranges, values = self.problem, self.coordinates.ranges, self.values(base.x)
        sds = (
            (block, at, unit)
            for block in problem.layout.effect_blocks
            for at, unit in enumerate(problem.units.sd_units(block), start=block.sds.start)
        )
        for column, (block, at, unit) in enumerate(sds):
            if not ranges.free[at]:
                continue
            linear = problem.units.is_linear(problem.layout.predictors[block.predictor])
            largest = unit * (LARGEST_SD if linear else LARGEST_LINKED_SD)
            largest = largest if is_log_concave(problem) else unit * LARGEST_RUGGED_SD
            largest, k = min(largest, 0.99 * ranges.upper[at]), int(ranges.free[:at].sum())
            place = partial(self._coordinate, at, k)
            information = partial(self._information, column)
            prior = partial(_log_mass, problem.priors[at].prior) if with_priors else np.zeros_like
            yield at, Axis(column, k, place, abs(values[at]), largest, information, prior)

    def _coordinate(self, at: int, k: int, value: float) -> float:
        values = np.where(np.arange(len(self._rough)) == at, value, self._rough)
        return float(self.coordinates.ranges.coordinates(values)[k])

    def _information(self, column: int, x: Floats) -> Floats:
        assert self.marginal is not None
        return np.nan_to_num(self.marginal.information(self.change(self.values(x)))[column])


def _log_mass(prior: Prior, sds: Floats) -> Floats:
    """A prior's log density for the logarithm of the sd."""
    return prior.log_density(sds) + np.log(sds)


def _on_link_scale(
    y: Floats, bounds: tuple[float, float], link: Callable[[Floats], Floats]
) -> Floats:
    """Responses at or beyond an end of the link's range count as half the nearest inside it."""
    low, high = bounds
    inside = y[(y > low) & (y < high)]
    least, most = (inside.min(), inside.max()) if len(inside) else (0.5, 0.5)
    return link(np.clip(y, (low + least) / 2, (high + most) / 2))


def _mode(prior: Prior, value: float) -> tuple[float, float]:
    """Roughly where a prior is highest, and by how much its log density there exceeds the value's.

    A prior's centre is among its arguments, or is zero, or lies between those and the value.
    """
    points = np.array([value, 0.0, *prior.arguments.values(), *value * 4.0 ** np.arange(-12, 13)])
    heights = np.nan_to_num(prior.log_density(points), nan=-np.inf, posinf=-np.inf)
    with np.errstate(invalid="ignore"):
        return float(points[np.argmax(heights)]), float(heights.max() - heights[0])
