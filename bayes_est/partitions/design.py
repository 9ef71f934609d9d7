"""The design of a table that comes in partitions.

For a normal linear model it is a few weighted rows, which have the same likelihood as the table.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.declarations.family import Family
from bayes_est.declarations.links import IDENTITY, find_link
from bayes_est.formulas.design import design_from, wanted_by
from bayes_est.formulas.encoding import Design, Encoding
from bayes_est.formulas.fitted_rows import Kept, check_missing
from bayes_est.formulas.records import INTERCEPT
from bayes_est.formulas.specification import Specification
from bayes_est.partitions.batches import BATCH_CELLS, Partition
from bayes_est.partitions.moments import Moments, moments_of
from bayes_est.partitions.reader import gather, reader_for
from bayes_est.partitions.sources import Source, pairwise
from bayes_est.partitions.survey import FittedRows, survey
from bayes_est.tables.columns import RawColumns

type Tally = tuple[Moments | None, int]
"""The moments of any fitted rows, and how many rows were dropped."""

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
    # Measured from one of the rows, a large common part of a column costs no digits.
    origin = np.array([column[0] for column in _columns(examples)])
    read = partial(_tally, rows, examples.encoding, origin)
    moments, dropped = source.fold(rows.reader.wanted, read, _merged) or (None, 0)
    assert moments is not None
    return replace(_stand_in(examples, moments, origin), dropped=dropped)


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


def _varying(design: Design) -> dict[str, Floats]:
    """The columns that have effects by group, apart from the intercept's."""
    return {
        name: column
        for term in design.predictors[0].effects
        for name, column in zip(term.columns, term.values.T, strict=True)
        if name != INTERCEPT
    }


def _columns(design: Design) -> list[Floats]:
    """The varying columns, the other predictors, any offset, and the responses."""
    predictor = design.predictors[0]
    has_intercept = predictor.columns[:1] == (INTERCEPT,)
    fixed = predictor.matrix.T[1:] if has_intercept else predictor.matrix.T
    offset = [] if predictor.offset is None else [predictor.offset]
    return [*_varying(design).values(), *fixed, *offset, *design.y.T]


def _tally(
    rows: FittedRows, encoding: Encoding, origin: Floats, batch: RawColumns, _: Partition
) -> Tally:
    kept = rows.kept(batch)
    # A factor makes many columns out of one, so a batch may be too long to encode at once.
    size, step = len(kept.table), 2 * BATCH_CELLS // len(origin)
    slices = (np.arange(first, min(first + step, size)) for first in range(0, size, step))
    designs = (encoding.design_of(Kept(kept.table.take(each), each, 0)) for each in slices)
    return pairwise(Moments.merged, (_moments(x, origin) for x in designs)), kept.dropped


def _merged(first: Tally, second: Tally) -> Tally:
    return pairwise(Moments.merged, filter(None, [first[0], second[0]])), first[1] + second[1]


def _moments(design: Design, origin: Floats) -> Moments:
    values = np.empty((len(design.y), len(origin)), order="F")
    for column, start, target in zip(_columns(design), origin, values.T, strict=True):
        np.subtract(column, start, out=target)
    groups = design.predictors[0].effects
    codes = groups[0].codes if groups else None
    return moments_of(values, len(_varying(design)), codes, design.weights)


def _stand_in(examples: Design, moments: Moments, origin: Floats) -> Design:
    """Take the columns apart again, in the order of `_columns`."""
    values, codes, weights = moments.stand_ins()
    columns = iter((values + origin).T)
    ones, predictor = np.ones(len(codes)), examples.predictors[0]

    def stacked(arrays: list[Floats]) -> Floats:
        return np.reshape(arrays, (len(arrays), len(ones))).T

    varying = {INTERCEPT: ones} | {name: next(columns) for name in _varying(examples)}
    groups = tuple(
        replace(term, codes=codes, values=stacked([varying[name] for name in term.columns]))
        for term in predictor.effects
    )
    matrix = stacked([ones if name == INTERCEPT else next(columns) for name in predictor.columns])
    offset = None if predictor.offset is None else next(columns).copy()
    return replace(
        examples,
        predictors=(replace(predictor, matrix=matrix, offset=offset, effects=groups),),
        y=stacked(list(columns)),
        options={"weights": weights},
        frame=examples.frame.iloc[:0].reset_index(drop=True),
        rows=examples.rows[:0],
        lines=None,
    )
