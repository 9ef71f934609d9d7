"""The MLE of a user's own model, or the reason why it has none."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from bayes_est.arrays import Floats, Mask, Tensor
from bayes_est.errors import listing
from bayes_est.estimators.mle.result import (
    MLE,
    NO_FINITE_ESTIMATE,
    NOT_IDENTIFIED,
    mle_table,
    no_mle,
    wald_interval,
)
from bayes_est.modes.search import Search
from bayes_est.modes.weights import MOST_MODES
from bayes_est.numerics import graph_structure as structure
from bayes_est.numerics.optimise import Optimum
from bayes_est.problems.pymc_model.compile import at_one_point
from bayes_est.problems.pymc_model.labels import Labels
from bayes_est.problems.pymc_model.landscape import MOST_MAXIMISED, Landscape
from bayes_est.problems.pymc_model.maximum import describe

MANY = 300
"""A scaled array with more elements than this is taken for group effects, without a test."""
NO_TOP = (
    "no maximum was found: the likelihood is unbounded or peaks at an edge of its support, "
    "or the search needs a better initval"
)


class Likelihood:
    """That of the observed variables, within the priors' supports."""

    def __init__(
        self,
        landscape: Landscape,
        labels: Labels,
        report: Callable[[Floats], Floats],
        constant: Mask,
        is_regular: bool,
    ) -> None:
        self._is_regular = is_regular
        self._landscape, self._flat, self._model = landscape, landscape.flat, landscape.flat.model
        self._labels, self._report, self._constant = labels, report, constant

    def mle(self, interval: float, points: Callable[[], list[Floats]] | None) -> MLE:
        """`points` gives further values of x to climb from."""
        names = self._labels.names
        if self._obstacle:
            return no_mle(names, self._obstacle)
        search, units, best = self._search
        if points is not None and not search.unbounded:
            search.visit(max(points(), key=lambda x: search.f(x)[0]), best.root)
            best = search.highest
        if best is not search.first:
            density = self._landscape.density(prior=0, jacobian=0)
            best, units = self._landscape.top(density, self._searched, best.x)
        if not best.converged:
            return no_mle(names, NO_TOP)
        peak = describe(best, self._flat.start, units, self._report)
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
        why[self._constant] = ""
        values = np.where(why == "", peak.values, np.nan)
        errors = np.where(why == "", peak.errors * ~self._constant, np.nan)
        ends = wald_interval(values, errors, *self._limits(best.x), interval)
        table = mle_table(names, values, errors, *ends)
        reasons = {name: str(each) for name, each in zip(names, why, strict=True) if each}
        free = best.root.shape[1] + int(best.runaway.sum())
        root = peak.root * ~self._constant[:, None]
        return MLE(table, best.value, "iterative", free, reasons, root=root)

    @cached_property
    def _searched(self) -> Mask:
        return self._flat.elements(structure.in_likelihood(self._model))

    @cached_property
    def _search(self) -> tuple[Search, Floats, Optimum]:
        """The search, its natural units, and the maximum to report."""
        density = self._landscape.density(prior=0, jacobian=0)
        first, units = self._landscape.top(density, self._searched)
        search = Search(density, self._flat.start, first.basis, first)
        if (posterior := self._landscape.posterior_search) is None:
            return search, units, first
        for mode in sorted(posterior.maxima, key=lambda each: -each.value)[:MOST_MODES]:
            search.visit(np.where(self._searched, mode.x, first.x))
        near_the_posterior = search.highest
        self._landscape.explore(search)
        # Beside a pole, such as a mixture's component on one row, lie peaks that mean nothing.
        return search, units, near_the_posterior if search.unbounded else search.highest

    def _limits(self, x: Floats) -> tuple[Floats, Floats]:
        ends, shapes = at_one_point(self._flat, self._flat.limits)(x), self._labels.variables * 2
        rows = [np.broadcast_to(end, v.shape) for end, v in zip(ends, shapes, strict=True)]
        lower, upper = np.concatenate(rows, axis=None, dtype=float).reshape(2, -1)
        return lower, upper

    @cached_property
    def _obstacle(self) -> str:
        """Why the model's structure rules out an MLE; empty if it does not."""
        model, flat = self._model, self._flat
        if model.potentials:
            return f"a Potential ({_names(model.potentials)}) may be prior or likelihood"
        if not model.observed_RVs:
            return "the model has no observed variable"
        if model.discrete_value_vars:
            return f"the model has discrete free variables ({_names(model.discrete_value_vars)})"
        large = [rv for rv in structure.scaled_arrays(model) if flat.elements([rv]).sum() > MANY]
        if not self._is_regular and (latent := structure.latent_variables(model) or large):
            return _latent(latent)
        if flat.size > MOST_MAXIMISED:
            return f"the model has more than {MOST_MAXIMISED:,} free parameters"
        if flat.weighted is None:
            return "the likelihood has no gradient"
        effects = [] if self._is_regular else self._non_centred()
        return _latent(effects) if effects else ""

    def _non_centred(self) -> list[Tensor]:
        """Arrays like z in ``mu + tau * z``, which can undo any change of their scale."""
        flat, found = self._flat, list[Tensor]()
        if not (arrays := structure.scaled_arrays(self._model)):
            return []
        rows, units = (
            at_one_point(flat, [flat.row_parameters]),
            np.minimum(self._landscape.units, 1),
        )
        # At the initial point z is zero, where its scale does nothing.
        point = flat.start + 0.3 * units * np.cos(1 + np.arange(flat.size) ** 2)

        def slopes(elements: Mask) -> Floats:
            steps = 1e-4 * np.diag(units)[elements]
            changes = np.array([rows(point + step)[0] - rows(point - step)[0] for step in steps])
            changes = np.nan_to_num(changes, posinf=0.0, neginf=0.0)
            sizes = np.linalg.norm(changes, axis=1)
            return changes[sizes > 0].T / sizes[sizes > 0]

        for array, scales in arrays.items():
            own, theirs = slopes(flat.elements([array])), slopes(flat.elements(scales))
            left = theirs - own @ np.linalg.lstsq(own, theirs, rcond=1e-7)[0]
            found += [array] * bool(np.any(np.linalg.norm(left, axis=0) < 1e-5))
        return found


def _names(variables: Iterable[Tensor]) -> str:
    return listing(each.name for each in variables)


def _latent(variables: Iterable[Tensor]) -> str:
    return (
        f"the model has latent variables or group effects ({_names(variables)}), which a "
        "likelihood integrates out; their joint optimum is no MLE"
    )
