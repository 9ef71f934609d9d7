"""A formula model of a table that comes in partitions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from bayes_est.cluster.reader import gather, reader_for
from bayes_est.cluster.reduction import reduce_rows
from bayes_est.cluster.sources import Source
from bayes_est.cluster.survey import FittedRows, survey
from bayes_est.data.design import design_from, specify, wanted_by
from bayes_est.data.rows import check_missing
from bayes_est.data.specification import Specification
from bayes_est.declare.family import Family
from bayes_est.declare.links import IDENTITY, find_link
from bayes_est.declare.support import find_support
from bayes_est.models import find_family
from bayes_est.problem.choices import PriorSpec
from bayes_est.problem.formula import FormulaProblem, problem_for

TOO_LARGE = (
    "Only a normal linear model with at most one grouping, and without se= or censoring, is "
    "fitted without holding its rows. Use such a model, a larger machine, or a sample that you "
    "choose yourself."
)


def formulate_source(
    formulas: str | Sequence[str],
    source: Source,
    *,
    family: str | Family = "gaussian",
    link: str | None = None,
    priors: PriorSpec = None,
    censor: object = None,
    initvals: Mapping[str, float] | None = None,
    missing: str = "drop",
    **roles: Any,
) -> FormulaProblem:
    """Reduce the table to sufficient statistics if the model has them, or else read it whole."""
    family = find_family(family)
    check_missing(missing)
    specification = specify(formulas, find_support(family.support).kind, **roles)
    wanted = wanted_by(specification)
    source = source.only(wanted)
    reduced = censor is None and _has_sufficient_statistics(specification, family, link)
    if reduced:
        rows = FittedRows(specification, reader_for(source, wanted), missing)
        examples = survey(source, rows)
        # Made only so that a bad option fails before the long pass.
        problem_for(examples, family, link, priors, censor)
        design = reduce_rows(source, rows, examples)
    else:
        design = design_from(specification, gather(source, wanted, TOO_LARGE), missing)
    problem = problem_for(design, family, link, priors, censor)
    return replace(problem, initvals=initvals, has_rows=not reduced)


def _has_sufficient_statistics(
    specification: Specification, family: Family, link: str | None
) -> bool:
    return (
        family.least_squares
        and family.support in ("real", "vector")
        and find_link(link or family.allowed_links[0]) is IDENTITY
        and len(specification.formulas) == 1
        and len(specification.groupings) <= 1
        and specification.roles.keys() <= {"weights"}
    )
