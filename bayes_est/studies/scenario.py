"""A formula model before it has a response: rows to resample, and data to simulate for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Integers
from bayes_est.assembly.layout import lay_out
from bayes_est.assembly.observation import observe
from bayes_est.assembly.prior_draws import new_effects
from bayes_est.assembly.responder import Responder
from bayes_est.declarations.links import REAL
from bayes_est.declarations.support import find_support
from bayes_est.errors import BayesEstError, listing, unknown_name
from bayes_est.formulas.design import specify
from bayes_est.formulas.encoding import Design, take_rows
from bayes_est.formulas.fitted_rows import fitted_rows
from bayes_est.formulas.learn import learn_encoding
from bayes_est.formulas.records import present
from bayes_est.formulas.specification import Specification
from bayes_est.models import find_family
from bayes_est.partitions.header import with_header
from bayes_est.problems.build import problem_for
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.tables.columns import Categories, Column, Places, Table, is_missing
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import read_columns

OPTIONS = ("model", "family", "link", "priors", "terms", "trials", "se", "censor")
DEFAULT_ROWS = 100
"""The rows of a sample that has no predictors, if its size is not given."""


@dataclass(frozen=True)
class Scenario:
    """What a worker needs to make and fit data sets. Nothing compiled travels with it."""

    pool: Design
    """The rows to draw from. Their response is a placeholder."""
    assemble: Callable[[Design], FormulaProblem]
    has_response: bool
    """Whether the table held a real one."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def problem(self, rows: Integers, y: Floats) -> FormulaProblem:
        """The model on some rows with new responses. It has only the groups that those hold."""
        design = take_rows(self.pool, rows)
        kept = [replace(p, effects=tuple(map(present, p.effects))) for p in design.predictors]
        return self.assemble(replace(design, y=y, predictors=tuple(kept)))

    @cached_property
    def template(self) -> FormulaProblem:
        """The model on the pool. Only its names, its ranges and the user's priors mean anything."""
        return self.assemble(self.pool)

    @cached_property
    def responder(self) -> Responder:
        return Responder(self.template.observation)

    def resample(self, size: int | None, rng: np.random.Generator) -> Integers:
        """Rows of the pool, drawn with replacement; each of them once if there is no size."""
        count = len(self.pool.y)
        return np.arange(count) if size is None else rng.integers(count, size=size)

    def simulate(
        self, rows: Integers, parameters: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Responses at parameters (size, 1), and the true value of each of the template's names."""
        effects = new_effects(self.template.layout, parameters, None, rng)
        y = self.responder.draw(take_rows(self.pool, rows), parameters, effects, rng)[:, 0]
        return y, np.concatenate([self.template.reporter(parameters), *effects], axis=None)


def scenario_for(model: str | Sequence[str], data: object, **options: Any) -> Scenario:
    """Read the predictors of a model, whose response the table need not hold."""
    for name in options:
        if name not in OPTIONS:
            raise unknown_name("option of a simulated model", name, OPTIONS)
    family = find_family(options.pop("family", None) or "gaussian")
    link, priors, censor = (options.pop(name, None) for name in ("link", "priors", "censor"))
    support = find_support(family.support)
    pool, has_response = _read_pool(specify(model, support.kind, **options), data)
    if support.kind == "number":
        # Every support of its kind holds this value, once it is inside any censoring limits.
        limits = observe(take_rows(pool, np.arange(0)), lay_out(pool, family, link), censor).censor
        value = np.clip(0.0 if support.discrete else 0.5, *(limits or REAL))
        pool = replace(pool, y=np.full_like(pool.y, value))
    assemble = partial(problem_for, family=family, link=link, priors=priors, censor=censor)
    return Scenario(pool, assemble, has_response)


def _read_pool(spec: Specification, data: object) -> tuple[Design, bool]:
    """The rows with complete predictors under a placeholder response, and whether it had one."""
    spec = with_header(spec, data)
    needed = [*spec.predictor_columns(groups=True), *spec.roles.values()]
    if data is not None:
        requests = {n: replace(r, required=n in needed) for n, r in spec.requests().items()}
        table = read_columns(data, Wanted(requests, spec.formulas))
    elif needed:
        raise BayesEstError(f"Pass data with the columns {listing(needed)}, to draw rows from.")
    else:
        table = Table({}, Places(pd.RangeIndex(DEFAULT_ROWS)))
    predictors = replace(table, columns={name: table.columns[name] for name in needed})
    kept = fitted_rows(predictors, spec.roles, "drop")
    given = {n: table.columns.get(n) for each in spec.responses for n in each.columns}
    filled = {n: _placeholder(n, given[n], spec, len(kept.table)) for n in given}
    kept = replace(kept, table=replace(kept.table, columns={**filled, **kept.table.columns}))
    design = learn_encoding(spec, kept.table).design_of(kept)
    return design, given.keys() <= table.columns.keys()


def _placeholder(name: str, given: Column | None, spec: Specification, count: int) -> Column:
    """A response column that has every level, or numbers that a logarithm would accept."""
    if not spec.has_levels:
        return np.linspace(1.0, 2.0, count)
    if given is not None and spec.response != "binary":
        if isinstance(given, Categories):
            return replace(
                given, codes=np.resize(np.unique(given.codes[~is_missing(given)]), count)
            )
        return np.resize(np.unique(given[~is_missing(given)]), count)
    if levels := spec.requests()[name].levels:
        return Categories(np.arange(count) % len(levels), levels, ordered=True)
    if spec.response == "binary":
        return np.resize([0.0, 1.0], count)
    raise BayesEstError(
        f"The levels of the response {name!r} are unknown. Include it in data, or state them in "
        f"the formula, as in C({name}, levels=['low', 'mid', 'high'])."
    )
