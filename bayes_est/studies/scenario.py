"""A formula model before it has a response: rows to resample, and data to simulate for them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.assembly.layout import lay_out
from bayes_est.assembly.observation import observe
from bayes_est.assembly.prior_choices import PriorSpec
from bayes_est.assembly.responder import Responder
from bayes_est.declarations.family import Family
from bayes_est.declarations.links import REAL
from bayes_est.declarations.support import find_support
from bayes_est.declarations.term import Term
from bayes_est.errors import unknown_name
from bayes_est.formulas.design import specify
from bayes_est.formulas.encoding import Design, take_rows
from bayes_est.formulas.records import present
from bayes_est.models import find_family
from bayes_est.problems.build import problem_for
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.studies.predictor_pool import read_pool


@dataclass(frozen=True)
class Scenario:
    """What a worker needs to make and fit data sets. Nothing compiled travels with it."""

    pool: Design
    """The rows to draw from. Their response is a placeholder."""
    family: Family
    link: str | None
    priors: PriorSpec
    censor: object
    has_response: bool
    """Whether the table held a real one."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def problem(self, rows: Integers, y: Floats) -> FormulaProblem:
        """The model on some rows with new responses. It has only the groups that those hold."""
        design = take_rows(self.pool, rows)
        predictors = (replace(p, effects=tuple(map(present, p.effects))) for p in design.predictors)
        return self._problem(replace(design, y=y, predictors=tuple(predictors)))

    def _problem(self, design: Design) -> FormulaProblem:
        return problem_for(design, self.family, self.link, self.priors, self.censor)

    @cached_property
    def template(self) -> FormulaProblem:
        """The model on the pool. Only its names, its ranges and the user's priors mean anything."""
        return self._problem(self.pool)

    @cached_property
    def responder(self) -> Responder:
        return Responder(self.template.observation)

    def resample(self, size: int | None, rng: np.random.Generator) -> Integers:
        """Rows of the pool, drawn with replacement; each of them once if there is no size."""
        count = len(self.pool.y)
        return np.arange(count) if size is None else rng.integers(count, size=size)


def scenario_for(
    model: str | Sequence[str],
    data: object,
    *,
    family: str | Family | None = None,
    link: str | None = None,
    priors: PriorSpec = None,
    trials: str | None = None,
    se: str | None = None,
    censor: object = None,
    terms: Sequence[Term] | None = None,
    **unknown: object,
) -> Scenario:
    """Read the predictors of a model, whose response the table need not hold."""
    for name in unknown:
        valid = ("model", "family", "link", "priors", "terms", "trials", "se", "censor")
        raise unknown_name("option of a simulated model", name, valid)
    family = find_family(family or "gaussian")
    support = find_support(family.support)
    pool, has_response = read_pool(specify(model, support.kind, terms, trials=trials, se=se), data)
    if support.kind == "number":
        # Every support of its kind holds this value, once it is inside any censoring limits.
        limits = observe(take_rows(pool, np.arange(0)), lay_out(pool, family, link), censor).censor
        value = np.clip(0.0 if support.discrete else 0.5, *(limits or REAL))
        pool = replace(pool, y=np.full_like(pool.y, value))
    return Scenario(pool, family, link, priors, censor, has_response)
