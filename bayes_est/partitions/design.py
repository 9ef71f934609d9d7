"""The design of a table that comes in partitions."""

from collections.abc import Callable

from bayes_est.declarations.family import Family
from bayes_est.declarations.links import IDENTITY, find_link
from bayes_est.formulas.design import design_from, wanted_by
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.fitted_rows import check_missing
from bayes_est.formulas.specification import Specification
from bayes_est.partitions.reader import gather, reader_for
from bayes_est.partitions.reduction import reduce_rows
from bayes_est.partitions.sources import Source
from bayes_est.partitions.survey import FittedRows, survey

TOO_LARGE = (
    "Only a normal linear model with at most one grouping, and without se= or censoring, is "
    "fitted without holding its rows. Use such a model, a larger machine, or a sample that you "
    "choose yourself."
)


def design_of_source(
    specification: Specification,
    source: Source,
    missing: str,
    reducible: bool,
    check: Callable[[Design], object],
) -> Design:
    """Sufficient statistics if the model is `reducible`, and else the whole table.

    `check` is given a few rows, so that a bad option fails before the long pass.
    """
    check_missing(missing)
    wanted = wanted_by(specification)
    source = source.only(wanted)
    if not reducible:
        return design_from(specification, gather(source, wanted, TOO_LARGE), missing)
    rows = FittedRows(specification, reader_for(source, wanted), missing)
    check(examples := survey(source, rows))
    return reduce_rows(source, rows, examples)


def has_sufficient_statistics(
    specification: Specification, family: Family, link: str | None
) -> bool:
    return (
        family.least_squares
        and family.support in ("real", "vector")
        and find_link(link or family.allowed_links[0]) is IDENTITY
        and len(specification.formulas) == 1
        and len(specification.groupings) <= 1
        and not specification.parsed[0].calls
        and specification.roles.keys() <= {"weights"}
    )
