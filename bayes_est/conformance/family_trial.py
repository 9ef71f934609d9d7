"""A regression with known parameters, on which a family is checked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt

from bayes_est.arrays import Floats
from bayes_est.assembly.simulate import Simulator
from bayes_est.declarations.family import Family
from bayes_est.declarations.links import find_link
from bayes_est.errors import unknown_name
from bayes_est.problems.build import formulate
from bayes_est.problems.formula.problem import FormulaProblem

type Reference = Callable[..., Any]

ROWS = 2000


@dataclass(frozen=True)
class Trial:
    """A table drawn from the family at `truth`, and the model of it."""

    family: Family
    reference: Reference
    table: pd.DataFrame
    options: Mapping[str, Any]
    truth: Floats
    seed: int

    @property
    def responses(self) -> list[str]:
        return [column for column in self.table if column.startswith("y")]

    def formula(self, terms: str = "x") -> str:
        return f"{' + '.join(self.responses)} ~ {terms}"

    @cached_property
    def problem(self) -> FormulaProblem:
        return formulate(self.formula(), self.table, family=self.family, **self.options)

    @cached_property
    def points(self) -> list[Floats]:
        """The truth, and two parameter vectors near it."""
        shifts = np.random.default_rng(self.seed).uniform(0.9, 1.0, (2, len(self.truth)))
        return [self.truth, *(self.truth * shifts)]

    def arguments(self, values: Floats) -> tuple[list[Floats], list[Floats]]:
        """Each row's predictors and other parameters."""
        layout = self.problem.layout
        etas = layout.etas(self.problem.design.predictors, values[:, None])
        return [eta[:, 0] for eta in etas], [np.full(ROWS, values[s.at]) for s in layout.scalars]

    def outside(self, values: Floats) -> Any:
        """What the reference makes of these parameters."""
        layout, options = self.problem.layout, self.problem.design.options
        return self.reference(**layout.keywords(*self.arguments(values), options))

    def outside_density(self, values: Floats) -> Floats:
        answer, y = self.outside(values), np.squeeze(self.problem.design.y)
        return (getattr(answer, "logpmf", None) or getattr(answer, "logpdf", answer))(y)

    @cached_property
    def declared(self) -> Callable[[Floats], list[Floats]]:
        """From parameters to PyMC's log density of each row, and the gradient of their sum."""
        layout, design, values = self.problem.layout, self.problem.design, pt.dvector()
        etas = layout.etas(design.predictors, [values[at] for at in range(layout.size)])
        observation, scalars = self.problem.observation, [values[s.at] for s in layout.scalars]
        rows = observation.declared_density(etas, scalars, observation.data(design))
        return pytensor.function([values], [rows, pt.grad(rows.sum(), values)], mode="FAST_COMPILE")

    def simulate(self, replicates: int, rng: np.random.Generator) -> Floats:
        """(replicates, rows, responses) drawn at the truth."""
        etas, scalars = self.arguments(self.truth)
        observation = self.problem.observation
        extras = observation.data(self.problem.design)[observation.responses :]
        repeated = [np.tile(eta, (replicates, 1)) for eta in etas]
        return Simulator(observation)(repeated, scalars, extras, rng)


def stage_trial(
    family: Family, reference: Reference, link: str | None, given: Mapping[str, float], seed: int
) -> Trial:
    """Lay the model out on a stand-in response, choose the truth, and draw the real response."""
    rng = np.random.default_rng(seed)
    columns = {"x": rng.uniform(-1, 1, ROWS), "trials": rng.integers(3, 12, ROWS)}
    table = pd.DataFrame(columns | _stand_in(family.support, rng))
    table["repeats"] = rng.integers(1, 4, ROWS)
    options = {"link": link, "trials": "trials" if "trials" in family.keywords else None}
    draft = Trial(family, reference, table, options, np.zeros(0), seed)
    draft = replace(draft, truth=_truth(draft.problem, given))
    drawn = dict(zip(draft.responses, draft.simulate(1, rng)[0].T, strict=True))
    return replace(draft, table=table.assign(**drawn))


def _stand_in(support: str, rng: np.random.Generator) -> dict[str, Floats]:
    """A response in the support, with no mean or sd near 0 or 1, where mistakes would hide."""
    skewed = rng.gamma(3.0, 1.5, (3, ROWS))
    if support == "vector":
        return {f"y{k}": (k + 1) * column for k, column in enumerate(skewed)}
    levels = np.digitize(skewed[0], [2.5, 4.0, 6.0])
    by_support = {
        "unit": skewed[0] / (skewed[0] + 8),
        "count": np.floor(skewed[0] ** 1.5 / 2),
        "binary": levels // 3,
        **dict.fromkeys(["successes", "ordered", "category"], levels),
    }
    return {"y": by_support.get(support, skewed[0])}


def _truth(problem: FormulaProblem, given: Mapping[str, float]) -> Floats:
    """The family's rough values, moved off any point of symmetry, with a slope everywhere."""
    layout, truth = problem.layout, problem.units.start.copy()
    for lp, level in zip(layout.predictors, problem.units.levels, strict=True):
        truth[lp.at.stop - 1] = 0.3 * level.step / (1 + lp.element)
    for scalar in layout.scalars:
        link = find_link(scalar.parameter.link)
        truth[scalar.at] = link.inverse(float(link.forward(truth[scalar.at])) + 0.3)
    reported = dict(zip(layout.names, problem.reporter(truth[:, None])[:, 0], strict=True))
    if unknown := [name for name in given if name not in reported]:
        raise unknown_name("parameter in truth", unknown[0], layout.names)
    return problem.reporter.parameters(np.array(list((reported | dict(given)).values())))
