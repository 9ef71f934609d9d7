"""One encoding for all partitions, the same as the whole table would be given."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.formulas.expressions import function_name
from bayes_est.formulas.fitted_rows import Kept, keep_rows, role_values
from bayes_est.formulas.groupings import grouping_of
from bayes_est.formulas.learn import learn_encoding
from bayes_est.formulas.specification import Specification
from bayes_est.formulas.transforms import TRANSFORMS, Constants
from bayes_est.partitions.batches import Partition
from bayes_est.partitions.reader import Reader
from bayes_est.partitions.sources import Reading, Source
from bayes_est.partitions.transforms import Points
from bayes_est.tables.columns import Categories, RawColumns, Table

type Learnt = Mapping[str, Constants]


@dataclass(frozen=True)
class FittedRows:
    """Which rows of a batch are fitted."""

    specification: Specification
    reader: Reader
    missing: str

    def kept(self, batch: RawColumns) -> Kept:
        return keep_rows(self.reader.table(batch), self.specification.roles, self.missing)

    def reading[T](self, use: Callable[[Table], T]) -> Reading[T]:
        """Apply `use` to the fitted rows of each batch that has any."""

        def read(batch: RawColumns, _: Partition) -> T | None:
            table = self.kept(batch).table
            return use(table) if len(table) else None

        return read


def survey(source: Source, rows: FittedRows) -> Design:
    """The design of a few of the rows, under the encoding of all of them.

    It takes a pass for each depth of transforms, and one for levels if there are any.
    """
    specification, wanted = rows.specification, rows.reader.wanted
    examples = source.first(wanted, rows.reading(lambda table: table.take(np.arange(1))))
    if examples is None:
        raise BayesEstError(
            "No partition has a complete row with a weight above 0. Fill in the missing values, or "
            "take the column that has them out of the model."
        )
    constants = _learn_constants(source, rows)
    if any(_codings(specification, constants, examples)):
        choose = partial(_examples, specification, constants)
        examples = source.fold(wanted, rows.reading(choose), lambda a, b: choose(a.followed_by(b)))
        assert examples is not None
    Evaluator(examples, constants).check_comparisons(specification.expressions)
    encoding = learn_encoding(specification, examples, constants)
    return encoding.design_of(Kept(examples, np.arange(len(examples)), 0))


def _codings(specification: Specification, constants: Learnt, table: Table) -> Iterator[Categories]:
    """Everything that has levels: columns, factors and groupings."""
    evaluator = Evaluator(table, constants)
    values = (*table.columns.values(), *map(evaluator.value, specification.factors()))
    yield from (value for value in values if isinstance(value, Categories))
    yield from (grouping_of(by, evaluator) for by in specification.groupings)


def _examples(specification: Specification, constants: Learnt, table: Table) -> Table:
    """The first and last row of each level. With both, only an identifier looks like one."""
    chosen, last = np.zeros(len(table), dtype=bool), len(table) - 1
    for coding in _codings(specification, constants, table):
        chosen[np.unique(coding.codes, return_index=True)[1]] = True
        chosen[last - np.unique(coding.codes[::-1], return_index=True)[1]] = True
    return table.take(np.flatnonzero(chosen))


def _learn_constants(source: Source, rows: FittedRows) -> Learnt:
    """Inner transforms first, since an outer one learns from their values."""
    specification = rows.specification
    constants: dict[str, Constants] = {}
    calls = {key: x for each in specification.expressions for key, x in _transforms(each.tree)}
    while ready := [
        call
        for key, call in calls.items()
        if key not in constants and all(x in constants for x, _ in _transforms(call.args[0]))
    ]:
        read = rows.reading(partial(_points, ready, specification, constants))
        merged = source.fold(rows.reader.wanted, read, lambda a, b: list(map(Points.merged, a, b)))
        constants |= {ast.unparse(points.call): points.constants() for points in merged or ()}
    return constants


def _transforms(tree: ast.expr) -> Iterator[tuple[str, ast.Call]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and function_name(node) in TRANSFORMS:
            yield ast.unparse(node), node


def _points(
    calls: list[ast.Call], specification: Specification, constants: Learnt, table: Table
) -> list[Points]:
    evaluator = Evaluator(table, constants)
    weights = role_values(table, specification.roles, "weights")
    weights = np.ones(len(table)) if weights is None else weights
    return [Points(call, evaluator.argument(call), weights).condensed() for call in calls]
