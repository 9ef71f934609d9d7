"""A formula model and its data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.data.design import build_design
from bayes_est.data.records import Design
from bayes_est.declare.family import Family
from bayes_est.declare.links import IDENTITY
from bayes_est.declare.support import find_support
from bayes_est.engine.constrain import Ranges
from bayes_est.engine.prior import with_prior
from bayes_est.engine.row_loop import RowTable
from bayes_est.estimators import least_squares
from bayes_est.estimators.baseline import Baseline
from bayes_est.estimators.likelihood import MLE
from bayes_est.models import find_family
from bayes_est.modes.effects import unvisited
from bayes_est.modes.formula import FormulaSearch
from bayes_est.modes.weights import Modes
from bayes_est.problem.capacity import check_capacity
from bayes_est.problem.choices import Choices, PriorSpec, choose, group_centres
from bayes_est.problem.columns import summarise, typical_response
from bayes_est.problem.coordinates import Coordinates, coordinates_for
from bayes_est.problem.groups.identification import Unidentified, unidentified
from bayes_est.problem.groups.marginal import Marginal
from bayes_est.problem.groups.ordering import Ordering, order_effects
from bayes_est.problem.layout import Layout, lay_out, split_effects
from bayes_est.problem.observation import Observation, observe
from bayes_est.problem.posterior import (
    plain_points,
    posterior_modes,
    posterior_target,
    search_posterior,
)
from bayes_est.problem.priors import Stated, narrowed, prior_terms, state_priors
from bayes_est.problem.reported import Reporter, reporter_for
from bayes_est.problem.rows import Rows, all_rows, sufficient_rows
from bayes_est.problem.target import Density, Target
from bayes_est.problem.units import Units
from bayes_est.problem.widening import widened_to


@dataclass(frozen=True)
class FormulaProblem:
    """The pieces of a formula model, each built when it is first needed."""

    design: Design
    observation: Observation
    choices: Choices
    reporter: Reporter
    initvals: Mapping[str, float] | None = None
    has_rows: bool = True
    """False where the design's rows only stand in for a table too large to hold."""
    lacks_gradient = kinked = False

    @property
    def layout(self) -> Layout:
        return self.observation.layout

    @property
    def family(self) -> Family:
        return self.layout.family

    @cached_property
    def units(self) -> Units:
        columns = summarise(self.design, self.observation)
        observed = self.observation.observed_share(self.design)
        return Units(self.design, self.layout, columns, self.choices.fixed, observed)

    @cached_property
    def working(self) -> Observation:
        """The observation that fitting uses: of a transformed response, if the family has one."""
        if self.family.transformed is None or self.observation.censor is not None:
            return self.observation
        layout = replace(self.layout, family=self.family.transformed[0])
        return replace(self.observation, layout=layout)

    @property
    def is_normal_linear(self) -> bool:
        """Whether the likelihood is exactly Gaussian in the coefficients and the effects."""
        layout = self.working.layout
        plain = layout.link is IDENTITY and self.observation.censor is None
        return layout.family.least_squares and plain and len(self.design.predictors) == 1

    @property
    def integrates_exactly(self) -> bool:
        """Whether one residual sd scales that Gaussian, so that the effects integrate out."""
        return self.is_normal_linear and len(self.layout.slots) == 1

    @cached_property
    def rows(self) -> Rows:
        design, layout = self.design, self.working.layout
        if self.is_normal_linear and design.se is None:
            y = typical_response(design, self.observation)
            return sufficient_rows(design, layout, self.units.columns[0], y)
        if self.family.transformed and self.working is not self.observation:
            design = replace(design, y=self.family.transformed[1](design.y))
        return all_rows(design, layout, self.working.data(design), self.units.origin)

    @cached_property
    def table(self) -> RowTable:
        return RowTable(self.rows, self.working.kernel)

    @cached_property
    def smooth_table(self) -> RowTable:
        kinked = self.working.smooth_kernel is not self.working.kernel
        return RowTable(self.rows, self.working.smooth_kernel) if kinked else self.table

    @cached_property
    def ordering(self) -> Ordering:
        return order_effects(self.rows)

    def marginal(self) -> Marginal:
        steps = [level.step for level in self.units.levels]
        return Marginal(
            self.rows, self.ordering, self.working.smooth_kernel, steps, self.is_normal_linear
        )

    @cached_property
    def loglik_constant(self) -> float:
        """The declared log-likelihood less the working one: the transform's log Jacobian."""
        if self.working is self.observation:
            return 0.0
        start, origin = self.units.start, self.units.origin
        declared = all_rows(self.design, self.layout, self.observation.data(self.design), origin)
        return declared.loglik(self.observation.kernel, start - origin) - self.rows.loglik(
            self.working.kernel, start - origin
        )

    @cached_property
    def unwidened_priors(self) -> dict[int, Stated]:
        """The priors before the MLE has had its say, which leaves their supports as they are."""
        return state_priors(self.units, self.choices)

    @cached_property
    def priors(self) -> dict[int, Stated]:
        stated = self.unwidened_priors
        # No least-squares estimate lies far out in a default prior.
        bounded = least_squares.applies(self) and self.design.se is None
        if bounded or not any(each.default for each in stated.values()):
            return stated
        return widened_to(self, next(iter(self.baseline.tables.values()), None) or self.mle(0.95))

    @cached_property
    def ranges(self) -> Ranges:
        """The values that the posterior can give each parameter."""
        bounding = {at: s.prior for at, s in self.unwidened_priors.items() if not s.centring}
        return narrowed(self.units.ranges, self.layout, self.choices.fixed, bounding)

    @cached_property
    def coordinates(self) -> Coordinates:
        return coordinates_for(self.units, self.ranges, self.units.start)

    def with_prior(self, inner: Density) -> Density:
        terms = list(prior_terms(self.layout, self.priors).values())
        return with_prior(inner, terms, self.coordinates.origin)

    def values_at(self, x: Floats) -> Floats:
        """The parameters at a point of `coordinates`."""
        return self.coordinates.probe(x) + self.coordinates.origin

    def unpack(self, reported: Floats) -> tuple[Floats, list[Floats]]:
        """The parameters and the effects behind values of `names`, for `Layout.predictors`."""
        effects = reported[len(self.reporter.names) :]
        return self.reporter.parameters(reported), split_effects(self.layout, effects)

    def target(self, chains: int, rng: np.random.Generator) -> Target:
        return posterior_target(self, chains, rng)

    @cached_property
    def without_priors(self) -> FormulaProblem:
        """This problem, or its like if a prior has kept a group term from being centred."""
        other = _assembled(self.design, self.observation, Choices({}, self.choices.fixed, None))
        same = other.layout == self.layout
        return self if same else replace(other, has_rows=self.has_rows, initvals=self.initvals)

    @cached_property
    def unidentified(self) -> Unidentified:
        return unidentified(self)

    @cached_property
    def baseline(self) -> Baseline:
        return Baseline(self.without_priors)

    def mle(self, interval: float, draws: Floats | None = None) -> MLE:
        return self.baseline.mle(interval, draws)

    @cached_property
    def posterior_search(self) -> FormulaSearch:
        return search_posterior(self)

    @cached_property
    def modes(self) -> Modes:
        return posterior_modes(self)

    def unvisited(self, values: Floats) -> Floats:
        return unvisited(self, values)

    def __getstate__(self) -> dict[str, Any]:
        """What was built on demand holds addresses, which mean nothing in another process."""
        kept = {each.name for each in fields(self)} | {"priors"}
        return {name: value for name, value in vars(self).items() if name in kept}

    @property
    def effects(self) -> int:
        return self.layout.effects

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Every reported quantity, with the group effects last."""
        return self.reporter.names + self.layout.effect_names

    @cached_property
    def constant(self) -> Mask:
        """Which reported quantities are fixed."""
        constant = np.zeros(len(self.names), dtype=bool)
        constant[list(self.choices.fixed)] = True
        if self.reporter.has_mean:
            free = [at for at in range(self.layout.size) if at not in self.choices.fixed]
            values = np.where(self.ranges.free, self.units.start, self.ranges.lower)
            constant[self.layout.size] = not self.reporter.jacobian(values)[-1, free].any()
        return constant

    @cached_property
    def pymc_model(self) -> Any:
        from bayes_est.problem.plain import plain_model

        return plain_model(self)

    def plain_starts(self, chains: int, rng: np.random.Generator) -> list[dict[str, Any]]:
        from bayes_est.problem.plain import plain_starts

        return plain_starts(self, *plain_points(self, chains, rng))

    def flatten(self, posterior: Any) -> Floats:
        from bayes_est.problem.labelled import from_dataset

        values, size = from_dataset(self.layout.names, self.layout, posterior), self.layout.size
        if not self.reporter.has_mean:
            return values
        return self.reporter(values.reshape(size, -1)).reshape(-1, *values.shape[1:])

    def posterior(self, values: Floats) -> Any:
        from bayes_est.problem.labelled import to_dataset

        return to_dataset(self.reporter.names, self.layout, values)


def formulate(
    formulas: str | Sequence[str],
    data: object,
    *,
    family: str | Family = "gaussian",
    link: str | None = None,
    priors: PriorSpec = None,
    censor: object = None,
    initvals: Mapping[str, float] | None = None,
    **table_options: Any,
) -> FormulaProblem:
    """Read a table and check a model against it. `table_options` are those of `build_design`."""
    family = find_family(family)
    design = build_design(
        formulas, data, response=find_support(family.support).kind, **table_options
    )
    return replace(problem_for(design, family, link, priors, censor), initvals=initvals)


def problem_for(
    design: Design, family: Family, link: str | None, priors: PriorSpec, censor: object
) -> FormulaProblem:
    layout = lay_out(design, family, link)
    check_capacity(design, layout)
    observation = observe(design, layout, censor)
    return _assembled(design, observation, choose(priors, design, layout))


def _assembled(design: Design, observation: Observation, choices: Choices) -> FormulaProblem:
    layout = observation.layout.with_centres(group_centres(design, observation.layout, choices))
    observation = replace(observation, layout=layout)
    return FormulaProblem(design, observation, choices, reporter_for(design, observation))
