"""From what a user passes, a formula and its data or a ``pm.Model``, to a problem."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from bayes_est.assembly.model import assemble
from bayes_est.assembly.prior_choices import PriorSpec
from bayes_est.declarations.family import Family
from bayes_est.declarations.support import find_support
from bayes_est.errors import BayesEstError, listing, unknown_name
from bayes_est.formulas.design import design_from, specify, wanted_by
from bayes_est.formulas.encoding import Design
from bayes_est.models import OPTIONS, find_family
from bayes_est.partitions.design import design_of_source, has_sufficient_statistics
from bayes_est.partitions.header import with_header
from bayes_est.partitions.sources import Resources, find_source
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.problems.general import GeneralProblem
from bayes_est.problems.protocol import Problem
from bayes_est.tables.read import read_columns

MODEL_OPTIONS = ("family", "link", "priors", "terms", *OPTIONS, "censor", "missing")


def as_problem(
    model: Any,
    data: object,
    initvals: Mapping[str, Any] | None = None,
    resources: Resources | None = None,
    **options: Any,
) -> Problem:
    """The problem of a formula or a ``pm.Model``. An option that is None takes its default."""
    for name in options:
        if name not in MODEL_OPTIONS:
            raise unknown_name("option of the model", name, MODEL_OPTIONS)
    given = {name: value for name, value in options.items() if value is not None}
    if initvals is not None and not isinstance(initvals, Mapping):
        raise BayesEstError(f"initvals must be a dict from names to values; got {initvals!r}.")
    if "pymc" in sys.modules and isinstance(model, sys.modules["pymc"].Model):
        if unused := ["data"] * (data is not None) + list(given):
            raise BayesEstError(
                "A pm.Model holds its own data, likelihood and priors, so leave out "
                f"{listing(unused)}."
            )
        from bayes_est.problems.pymc_model.problem import PymcProblem

        return PymcProblem(model, initvals)
    return formulate(model, data, initvals=initvals, resources=resources, **given)


def is_own_model(model: object, **options: Any) -> bool:
    """Whether this is a ``pm.Model``, which takes none of the options."""
    if not hasattr(model, "observed_RVs"):
        return False
    if unused := [name for name, value in options.items() if value is not None]:
        raise BayesEstError(
            f"A pm.Model holds its own data and priors: leave out {listing(unused)}."
        )
    return True


def formulate(
    formulas: str | Sequence[str],
    data: object,
    *,
    family: str | Family = "gaussian",
    link: str | None = None,
    priors: PriorSpec = None,
    censor: object = None,
    missing: str = "drop",
    initvals: Mapping[str, float] | None = None,
    resources: Resources | None = None,
    **roles: Any,
) -> FormulaProblem:
    """Read a table, whole or in partitions, and check a model against it."""
    family, reduced = find_family(family), False
    specification = specify(formulas, find_support(family.support).kind, **roles)
    model = partial(problem_for, family=family, link=link, priors=priors, censor=censor)
    source = find_source(data, resources or Resources())
    specification = with_header(specification, data, source)
    if source is None:
        design = design_from(specification, read_columns(data, wanted_by(specification)), missing)
    else:
        reduced = censor is None and has_sufficient_statistics(specification, family, link)
        design = design_of_source(specification, source, missing, reduced, model)
    return replace(model(design), initvals=initvals, has_rows=not reduced)


def problem_for(
    design: Design, family: Family, link: str | None, priors: PriorSpec, censor: object
) -> FormulaProblem:
    observation, choices = assemble(design, family, link, priors, censor)
    kind = GeneralProblem if observation.layout.parameter_blocks else FormulaProblem
    return kind(design, observation, choices)
