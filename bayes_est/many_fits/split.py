"""A table split into groups that share one reading of its columns."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Integers
from bayes_est.errors import BayesEstError, listing
from bayes_est.formulas.design import wanted_by
from bayes_est.formulas.encoding import Encoding
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.formulas.fitted_rows import fitted_rows
from bayes_est.formulas.learn import learn_encoding
from bayes_est.formulas.specification import Specification
from bayes_est.partitions.header import with_header
from bayes_est.partitions.reader import gather
from bayes_est.partitions.sources import Resources, find_source
from bayes_est.tables.columns import TRUTH, RawColumns, Request, Table, categories_of, level_name
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import as_series, convert, raw_columns

TOO_LARGE = "Fit the groups of a few of the files at a time."


@dataclass(frozen=True)
class Split:
    """The groups of a table, in the order of their labels."""

    labels: pd.Index
    names: list[tuple[str, ...]]
    """Each label as text, which is the same whatever type the table stores it in."""
    tables: Mapping[int, Table]
    faults: Mapping[int, str]
    """Why each of the other groups cannot be read."""
    encoding: Encoding
    """What all the groups together teach."""
    unlabelled: int


def split(
    specification: Specification, data: object, by: object, missing: str, resources: Resources
) -> Split:
    """Read a table once, and split it by one column or several."""
    keys, source = _key_columns(by), find_source(data, resources)
    specification = with_header(specification, data, source, keys)
    _refuse_constants(specification, keys)
    wanted = wanted_by(specification)
    by_key = Wanted(dict.fromkeys(keys, Request("category")))
    both = replace(wanted, requests={**by_key.requests, **wanted.requests})
    if source is not None:
        whole = gather(source.only(both), both, TOO_LARGE)
        raw, places = raw_columns(whole.to_frame(), Wanted(both.requests))[0], whole.places
    else:
        raw, places = raw_columns(data, both)
    key_table = convert({key: raw[key] for key in keys}, places, by_key)
    members, names = _members(key_table, missing)
    is_text = source is not None or (
        isinstance(data, str | os.PathLike) and places.lines is not None
    )
    labels = _labels(raw, keys, [rows[0] for rows in members], names if is_text else None)
    used = {name: as_series(raw[name]) for name in wanted.requests}, places
    tables, faults, encoding = _read_groups(specification, used, dict(enumerate(members)), missing)
    return Split(labels, names, tables, faults, encoding, int((~key_table.complete()).sum()))


def _key_columns(by: object) -> list[str]:
    keys: list[Any] = list(by) if isinstance(by, list | tuple) else [by]
    if not keys or not all(isinstance(key, str) for key in keys) or len(set(keys)) < len(keys):
        raise BayesEstError(f"by must name a column, or list different columns; got {by!r}.")
    return keys


def _refuse_constants(specification: Specification, keys: list[str]) -> None:
    by = keys if keys[1:] else keys[0]
    terms = [(factor,) for factor in specification.factors()] + list(specification.groupings)
    for term in [*terms, specification.responses]:
        if (columns := {name for each in term for name in each.columns}) and columns <= set(keys):
            raise BayesEstError(
                f"by={by!r} leaves {listing(sorted(columns))} constant within each group, so the "
                "formula cannot use it. Take it out of the formula, or fit one model with be.fit."
            )


def _members(keys: Table, missing: str) -> tuple[list[Integers], list[tuple[str, ...]]]:
    """The rows of each group, and its name in each key column."""
    labelled = fitted_rows(keys, {}, missing)
    columns = [categories_of(column) for column in labelled.table.columns.values()]
    codes = np.array([column.codes for column in columns])
    order = np.lexsort(codes[::-1])
    groups = np.split(order, 1 + np.flatnonzero(np.diff(codes[:, order]).any(axis=0)))
    names = [tuple(each.levels[each.codes[rows[0]]] for each in columns) for rows in groups]
    return [labelled.rows[rows] for rows in groups], names


def _labels(
    raw: Mapping[str, Any], keys: list[str], firsts: list[int], text: list[tuple[str, ...]] | None
) -> pd.Index:
    """The labels as the table holds them; or, where only their `text` is known, as it spells."""
    columns = (
        [as_series(raw[key]).iloc[firsts].tolist() for key in keys]
        if text is None
        else [_spelt(names) for names in zip(*text, strict=True)]
    )
    if len(keys) == 1:
        return pd.Index(columns[0], name=keys[0], tupleize_cols=False)
    return pd.MultiIndex.from_arrays(columns, names=keys)


def _spelt(names: Sequence[str]) -> Sequence[Any]:
    """Truth values or numbers if nothing is lost by it: ``007`` stays text."""
    if set(names) <= set(TRUTH):
        return [bool(TRUTH.index(name)) for name in names]
    for kind in (int, float):
        with suppress(ValueError):
            if all(level_name(kind(name)) == name for name in names):
                return list(map(kind, names))
    return names


def _read_groups(
    specification: Specification, used: RawColumns, members: dict[int, Integers], missing: str
) -> tuple[dict[int, Table], dict[int, str], Encoding]:
    """Read the groups together, without those whose own cells are at fault."""

    columns, places = used

    def read(
        chosen: Mapping[int, Integers], *, part: bool = False
    ) -> tuple[dict[int, Table], Encoding]:
        rows = np.sort(np.concatenate(list(chosen.values())))
        raw = {name: values.iloc[rows] for name, values in columns.items()}
        table = convert(raw, places.take(rows), wanted_by(specification))
        kept = fitted_rows(table, specification.roles, missing)
        tables = {at: table.take(np.searchsorted(rows, own)) for at, own in chosen.items()}
        encoding = learn_encoding(specification, kept.table, {} if part else None)
        if not part:
            Evaluator(kept.table, encoding.constants).check_comparisons(specification.responses)
        return tables, encoding

    def faults_among(numbers: list[int]) -> dict[int, str]:
        """By halves, so that a few bad groups among many are found in a few readings."""
        try:
            read({at: members[at] for at in numbers}, part=True)
        except BayesEstError as error:
            if (half := len(numbers) // 2) == 0:
                return {numbers[0]: str(error)}
            return faults_among(numbers[:half]) | faults_among(numbers[half:])
        return {}

    faults: dict[int, str] = {}
    try:
        tables, encoding = read(members)
    except BayesEstError:
        faults = faults_among(list(members))
        if len(faults) in (0, len(members)):
            raise
        tables, encoding = read({at: rows for at, rows in members.items() if at not in faults})
    return tables, faults, encoding
