"""A formula model: its design, its likelihood, its parameters and their priors."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.assembly.capacity import check_capacity
from bayes_est.assembly.columns import summarise
from bayes_est.assembly.layout import Layout, lay_out, split_effects
from bayes_est.assembly.observation import Observation, observe
from bayes_est.assembly.prior_choices import Choices, PriorSpec, choose, group_centres
from bayes_est.assembly.priors import Stated, narrowed, state_priors
from bayes_est.assembly.reported import Reporter, reporter_for
from bayes_est.assembly.units import Units
from bayes_est.declarations.family import Family
from bayes_est.declarations.links import IDENTITY
from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import Design
from bayes_est.numerics.ranges import Ranges


@dataclass(frozen=True)
class Saved:
    """What a loaded model keeps of its file, whatever the defaults of the release that loads it."""

    priors: dict[int, Stated]
    arrays: Mapping[str, np.ndarray]
    """Which quantities are constant, and any fingerprint."""


@dataclass(frozen=True)
class FormulaModel:
    """What the declarations say of one table. Each piece is built when it is first needed."""

    design: Design
    observation: Observation
    choices: Choices
    initvals: Mapping[str, float] | None = None
    has_rows: bool = True
    """False where the design's rows only stand in for a table too large to hold."""
    saved: Saved | None = None

    @cached_property
    def reporter(self) -> Reporter:
        return reporter_for(self.design, self.observation)

    @cached_property
    def priors(self) -> dict[int, Stated]:
        return self.saved.priors if self.saved else self.fitted_priors()

    def fitted_priors(self) -> dict[int, Stated]:
        return self.unwidened_priors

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
        plain &= not self.design.predictors[0].nonlinear
        return layout.family.least_squares and plain and len(self.design.predictors) == 1

    @cached_property
    def unwidened_priors(self) -> dict[int, Stated]:
        """The priors before the MLE has had its say, which leaves their supports as they are."""
        return state_priors(self.units, self.choices)

    @cached_property
    def ranges(self) -> Ranges:
        """The values that the posterior can give each parameter."""
        bounding = {at: s.prior for at, s in self.unwidened_priors.items() if not s.centring}
        return narrowed(self.units.ranges, self.layout, self.choices.fixed, bounding)

    def unpack(self, reported: Floats) -> tuple[Floats, list[Floats]]:
        """The parameters and the effects behind values of `names`, for `Layout.etas`."""
        effects = reported[len(self.reporter.names) :]
        return self.reporter.parameters(reported), split_effects(self.layout, effects)

    def __getstate__(self) -> dict[str, Any] | bytes:
        """What was built on demand holds addresses, which mean nothing in another process."""
        kept = {each.name for each in fields(self)} | {"priors"}
        state = {name: value for name, value in vars(self).items() if name in kept}
        # A user's terms hold lambdas, which pickle itself refuses.
        return cloudpickle.dumps(state) if self.design.encoding.specification.terms else state

    def __setstate__(self, state: dict[str, Any] | bytes) -> None:
        vars(self).update(cloudpickle.loads(state) if isinstance(state, bytes) else state)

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
        if self.saved:
            return self.saved.arrays["constant"]
        constant = np.zeros(len(self.names), dtype=bool)
        constant[list(self.choices.fixed)] = True
        if self.reporter.has_mean:
            free = [at for at in range(self.layout.size) if at not in self.choices.fixed]
            values = np.where(self.ranges.free, self.units.start, self.ranges.lower)
            constant[self.layout.size] = not self.reporter.jacobian(values)[-1, free].any()
        return constant

    def likelihood_alone(self) -> tuple[Observation, Choices]:
        """Without the user's priors, their parameters, or their say in how effects are centred."""
        blocks = tuple(each for each in self.layout.parameter_blocks if each.prior is None)
        layout = replace(self.layout, parameter_blocks=blocks)
        fixed = {at: value for at, value in self.choices.fixed.items() if at < layout.size}
        choices = Choices({}, fixed, None)
        return centred(self.design, replace(self.observation, layout=layout), choices), choices

    def require_rows(self, task: str) -> None:
        if not self.has_rows:
            raise BayesEstError(
                f"{task} needs the fitted rows, and this fit kept only a summary of its "
                "partitioned table. Fit a table that fits in memory, or pass a table to predict()."
            )


def assemble(
    design: Design, family: Family, link: str | None, priors: PriorSpec, censor: object
) -> tuple[Observation, Choices]:
    """Match a design to a family and to the user's priors, and refuse what does not fit."""
    layout = lay_out(design, family, link)
    check_capacity(design, layout)
    observation = observe(design, layout, censor)
    layout, choices = choose(priors, design, layout)
    observation = centred(design, replace(observation, layout=layout), choices)
    reporter_for(design, observation).check_names()
    return observation, choices


def centred(design: Design, observation: Observation, choices: Choices) -> Observation:
    layout = observation.layout
    return replace(observation, layout=layout.with_centres(group_centres(design, layout, choices)))
