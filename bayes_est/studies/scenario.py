"""A formula model before it has a response: rows to resample, and data to simulate for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_est.after.rows import take_predictor
from bayes_est.arrays import Floats, Integers
from bayes_est.data.design import specify
from bayes_est.data.records import Design, GroupTerm
from bayes_est.declare.family import Family
from bayes_est.declare.links import REAL
from bayes_est.declare.support import find_support
from bayes_est.errors import BayesEstError, listing, unknown_name
from bayes_est.models import find_family
from bayes_est.problem.choices import PriorSpec
from bayes_est.problem.formula import FormulaProblem, problem_for
from bayes_est.problem.layout import lay_out
from bayes_est.problem.observation import Observation, observe
from bayes_est.studies.pool import read_pool

if TYPE_CHECKING:
    from bayes_est.problem.simulate import Simulator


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
        predictors = (replace(p, groups=tuple(map(_present, p.groups))) for p in design.predictors)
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


@dataclass(frozen=True)
class Responder:
    """The rows' distributions at m values of the parameters, (size, m), and of the effects."""

    observation: Observation

    @cached_property
    def _simulator(self) -> Simulator:
        from bayes_est.problem.simulate import Simulator

        return Simulator(self.observation)

    def arguments(
        self, design: Design, values: Floats, effects: Sequence[Floats]
    ) -> tuple[list[Floats], list[Floats]]:
        """The linear predictors, (rows, m), and the other parameters, (m,)."""
        layout = self.observation.layout
        etas = layout.predictors(design.predictors, values, effects)
        return etas, [values[scalar.at] for scalar in layout.scalars]

    def extras(self, design: Design) -> list[Floats]:
        """Trials, standard errors and limits, each (rows, 1)."""
        return [each[:, None] for each in self.observation.data(design)[design.y.shape[1] :]]

    def draw(
        self, design: Design, values: Floats, effects: Sequence[Floats], rng: np.random.Generator
    ) -> Floats:
        """New responses, (rows, m, responses)."""
        try:
            y = self._simulator(*self.arguments(design, values, effects), self.extras(design), rng)
        except ValueError as error:
            raise _cannot_simulate(str(error).splitlines()[0]) from error
        if not np.isfinite(y).all():
            raise _cannot_simulate("a response is not finite")
        return y


def _cannot_simulate(why: str) -> BayesEstError:
    return BayesEstError(
        f"Data cannot be simulated at these parameters ({why}). Keep every row's mean within its "
        "range, by firmer priors, centred predictors or the family's usual link."
    )


def _present(term: GroupTerm) -> GroupTerm:
    seen, codes = np.unique(term.codes, return_inverse=True)
    return replace(term, levels=tuple(term.levels[level] for level in seen), codes=codes)


def take_rows(design: Design, rows: Integers) -> Design:
    """Some rows of a design, as arrays alone. Every level and every group stays in the model."""

    def some(column: Any) -> Any:
        return None if column is None else column[rows]

    columns = ("y", "weights", "trials", "se", "event", "rows")
    return replace(
        design,
        predictors=tuple(take_predictor(each, rows) for each in design.predictors),
        frame=_numbered(len(rows)),
        lines=None,
        **{name: some(getattr(design, name)) for name in columns},
    )


@lru_cache(maxsize=64)
def _numbered(rows: int) -> pd.DataFrame:
    return pd.DataFrame(index=pd.RangeIndex(rows))


def require_own_priors(problem: FormulaProblem, purpose: str, remedy: str = "") -> None:
    """Refuse priors that are improper, or that are defaults and so were read from the data."""
    names, chosen = problem.layout.names, problem.choices
    if absent := [n for at, n in enumerate(names) if at not in {*chosen.priors, *chosen.fixed}]:
        raise BayesEstError(
            f"{purpose} needs priors that do not depend on the data, as the defaults do. Give a "
            f"be.Prior or a number in priors= for {listing(absent)}{remedy}."
        )
    require_proper_priors(problem, purpose, remedy)


def require_proper_priors(problem: FormulaProblem, purpose: str, remedy: str = "") -> None:
    names = problem.layout.names
    if improper := [names[at] for at, each in problem.priors.items() if not each.prior.proper]:
        raise BayesEstError(
            f"{purpose} needs proper priors. Give one in priors= for {listing(improper)}{remedy}."
        )


def is_own_model(model: object, **options: Any) -> bool:
    """Whether this is a ``pm.Model``, which takes none of the options."""
    if not hasattr(model, "observed_RVs"):
        return False
    if unused := [name for name, value in options.items() if value is not None]:
        raise BayesEstError(
            f"A pm.Model holds its own data and priors: leave out {listing(unused)}."
        )
    return True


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
    **unknown: object,
) -> Scenario:
    """Read the predictors of a model, whose response the table need not hold."""
    for name in unknown:
        valid = ("model", "family", "link", "priors", "trials", "se", "censor")
        raise unknown_name("option of a simulated model", name, valid)
    family = find_family(family or "gaussian")
    support = find_support(family.support)
    pool, has_response = read_pool(specify(model, support.kind, trials=trials, se=se), data)
    if support.kind == "number":
        # Every support of its kind holds this value, once it is inside any censoring limits.
        limits = observe(take_rows(pool, np.arange(0)), lay_out(pool, family, link), censor).censor
        value = np.clip(0.0 if support.discrete else 0.5, *(limits or REAL))
        pool = replace(pool, y=np.full_like(pool.y, value))
    return Scenario(pool, family, link, priors, censor, has_response)
