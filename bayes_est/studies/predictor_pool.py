"""The design of a table that need not hold the response."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_est.errors import BayesEstError, listing
from bayes_est.formulas.encoding import Design
from bayes_est.formulas.fitted_rows import fitted_rows
from bayes_est.formulas.learn import learn_encoding
from bayes_est.formulas.specification import Specification
from bayes_est.partitions.header import with_header
from bayes_est.tables.columns import Categories, Column, Places, Request, Table, gaps
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import read_columns

PLAIN_ROWS = 100
"""The rows of a plain sample whose size is not given."""


def read_pool(specification: Specification, data: object) -> tuple[Design, bool]:
    """The rows with complete predictors under a placeholder response, and whether it had one."""
    specification = with_header(specification, data)
    table, responses = _read(specification, data)
    kept = fitted_rows(table, specification.roles, "drop")
    count = len(kept.table)
    filled = {
        name: _placeholder(name, request, responses.get(name), specification, count)
        for name, request in _response_requests(specification).items()
    }
    kept = replace(kept, table=replace(kept.table, columns={**filled, **kept.table.columns}))
    return learn_encoding(specification, kept.table).design_of(kept), len(responses) == len(filled)


def _response_requests(specification: Specification) -> dict[str, Request]:
    requests = specification.requests()
    return {name: requests[name] for each in specification.responses for name in each.columns}


def _read(specification: Specification, data: object) -> tuple[Table, dict[str, Column]]:
    """The table of the predictors and the roles, and whichever response columns came with it."""
    needed = [*specification.predictor_columns(groups=True), *specification.roles.values()]
    if data is None and needed:
        raise BayesEstError(f"Pass data with the columns {listing(needed)}, to draw rows from.")
    if data is None:
        return Table({}, Places(pd.RangeIndex(PLAIN_ROWS))), {}
    requests = {
        name: replace(request, required=name in needed)
        for name, request in specification.requests().items()
    }
    table = read_columns(data, Wanted(requests, specification.formulas))
    responses = {
        n: table.columns[n] for n in _response_requests(specification) if n in table.columns
    }
    return replace(table, columns={name: table.columns[name] for name in needed}), responses


def _placeholder(
    name: str, request: Request, given: Column | None, specification: Specification, count: int
) -> Column:
    """A response column that has every level, or numbers that a logarithm would accept."""
    if not specification.has_levels:
        return np.linspace(1.0, 2.0, count)
    if given is not None and specification.response != "binary":
        if isinstance(given, Categories):
            return replace(given, codes=np.resize(np.unique(given.codes[~gaps(given)]), count))
        return np.resize(np.unique(given[~gaps(given)]), count)
    if request.levels:
        return Categories(np.arange(count) % len(request.levels), request.levels, ordered=True)
    if specification.response == "binary":
        return np.resize([0.0, 1.0], count)
    raise BayesEstError(
        f"The levels of the response {name!r} are unknown. Include it in data, or state them in "
        f"the formula, as in C({name}, levels=['low', 'mid', 'high'])."
    )
