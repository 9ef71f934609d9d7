"""What is averaged over rows: the expected response or a parameter, on a scale, for some groups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.assembly.parameter_draws import (
    Points,
    expected,
    find_parameter,
    is_bounded,
    outcomes,
)
from bayes_est.declarations.links import find_link
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.prediction.centres import at_one_point
from bayes_est.prediction.group_integral import GroupIntegral
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.runner.record import FitRecord

GROUPS = {
    "own": "with each group's own effect",
    "typical": "in a typical group",
    "average": "averaged over the population of groups",
}


def chosen(name: str, value: Any, valid: Any) -> str:
    """An option that is one of a few words."""
    if not isinstance(value, str) or value not in valid:
        raise unknown_name(name, value, valid)
    return value


@dataclass(frozen=True)
class Estimand:
    fit: FitRecord
    problem: FormulaProblem
    parameter: str | None
    on_link: bool
    groups: str
    allow_new_groups: bool

    @classmethod
    def of(
        cls, fit: FitRecord, task: str, parameter: Any, scale: Any, groups: Any, new_groups: Any
    ) -> Estimand:
        problem = fit.problem.formula(task)
        own = find_parameter(problem.layout, parameter)
        on_link = chosen("scale", scale, ("response", "link")) == "link"
        if on_link and own and own.role not in ("plain", "scale"):
            raise BayesEstError(f"The parameter {own.name!r} has no link. Leave scale='link' out.")
        if isinstance(groups, bool | np.bool_):  # As predict has it.
            groups = "own" if groups else "typical"
        sample = chosen("new_groups", new_groups, ("raise", "sample")) == "sample"
        groups = chosen("choice of groups", groups, GROUPS)
        name = own.name if own else problem.layout.family.parameters[0].name if on_link else None
        return cls(fit, problem, name, on_link, groups, sample or groups == "average")

    @cached_property
    def outcomes(self) -> pd.Index | None:
        return outcomes(self.problem, self.parameter)

    @property
    def width(self) -> int:
        return 1 if self.outcomes is None else len(self.outcomes)

    @property
    def is_bounded(self) -> bool:
        return not self.on_link and is_bounded(self.problem, self.parameter)

    @cached_property
    def grouped(self) -> list[int]:
        """The blocks of effects whose terms read a group. The others, such as smooths, stay."""
        encoding, blocks = self.problem.design.encoding, self.problem.layout.effect_blocks
        specification = encoding.specification
        if not specification.read_as("group"):
            return []
        columns = {name: np.empty(0) for name in specification.predictor_columns(groups=False)}
        rows = encoding.apply(columns, groups=False)
        return [number for number, x in enumerate(blocks) if x.rows(rows.predictors) is None]

    def values(self, etas: Sequence[Floats], points: Points, options: Mapping) -> list[Floats]:
        """(rows, m) for each outcome."""
        layout = self.problem.layout
        driven = zip(layout.predictors, etas, strict=True)
        if self.on_link and (own := [x for lp, x in driven if lp.parameter.name == self.parameter]):
            return own
        found = expected(self.problem.observation, etas, points, options, self.parameter)
        return [self._link.forward(each) for each in found] if self.on_link else found

    @cached_property
    def centre(self) -> Points:
        """A value of the parameters at which to study the shape of `values`."""
        return at_one_point(self.problem, self.fit.run.draws.values[:, 0, -1])

    @cached_property
    def linear(self) -> list[int] | None:
        """If each outcome is a linear predictor itself, their positions."""
        etas = [np.zeros((1, 1)) for _ in self.problem.layout.predictors]
        found = self.values(etas, self.centre, {})
        places = [at for value in found for at, eta in enumerate(etas) if eta is value]
        return places if len(places) == len(found) else None

    @cached_property
    def integral(self) -> GroupIntegral:
        return GroupIntegral(self.values, replace(self.centre, effects=(), unseen=()))

    @property
    def undefined(self) -> list[str]:
        """Why it has no value, if it has none."""
        layout = self.problem.layout
        blocks = [layout.effect_blocks[k] for k in self.grouped if self.groups == "average"]
        return [
            f"The average over groups is infinite, so it is NaN: the effects of {x.group!r} on "
            f"{layout.predictors[x.predictor].parameter.name} raise the mean faster than they grow "
            "rare. Use groups='own' or 'typical'."
            for x in blocks
            if self.integral.growth[x.predictor] == "explosive"
        ]

    @property
    def _link(self) -> Any:
        layout = self.problem.layout
        own = next(each for each in layout.family.parameters if each.name == self.parameter)
        return layout.link if own is layout.family.parameters[0] else find_link(own.link)

    @property
    def scale(self) -> str:
        """In words."""
        design = self.problem.design
        response = ", ".join(design.responses)
        if self.on_link:
            words = f"{self.parameter} on the scale of the {self._link.name} link"
        elif self.parameter:
            words = self.parameter
        elif design.levels:
            words = f"probability that {response} is {design.levels[-1]}"
            if self.outcomes is not None:
                words = f"probability of each level of {response}"
        else:
            per_trial = "trials" in design.encoding.specification.roles
            words = f"expected {response}" + " per trial" * per_trial
            words += " before censoring" * (self.problem.observation.censor is not None)
        return f"{words}, {GROUPS[self.groups]}" if self.grouped else words
