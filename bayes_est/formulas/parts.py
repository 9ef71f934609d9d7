"""What a term's own functions return, checked and given its default names."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.declarations.term import Coefficients, Effects, Levels, Nonlinear, Part, with_wanted
from bayes_est.errors import BayesEstError, listing
from bayes_est.formulas.calls import Call
from bayes_est.formulas.records import INTERCEPT
from bayes_est.tables import limits


def learn_constants(call: Call, values: Sequence[Any], weights: Floats) -> dict[str, Any]:
    """As JSON values, so that a fit and its saved copy have the same."""
    assert call.term.learn is not None
    learnt = with_wanted(call.term.learn, weights=weights)(*values, **call.options)
    try:
        return json.loads(json.dumps(dict(learnt), allow_nan=False, default=lambda x: x.tolist()))
    except (TypeError, ValueError, AttributeError):
        raise BayesEstError(
            f"{call.label} must learn a dict of finite numbers, text and arrays from these rows; "
            f"it learnt {learnt!r:.200}. Check that its columns vary, and are within its range."
        ) from None


def parts_of(call: Call, values: Sequence[Any], learnt: Mapping[str, Any], rows: int) -> list[Part]:
    constants = call.options
    if call.term.learn:
        constants = {k: np.array(v) if isinstance(v, list) else v for k, v in learnt.items()}
    with np.errstate(all="ignore"):
        parts = with_wanted(call.term.parts, label=call.label)(*values, **constants)
        parts = list(parts) if isinstance(parts, Iterable) else [parts]
    forms = (Effects,) if call.read_as("group") else (Coefficients, Effects, Nonlinear)
    # A part with no arrays and no parameters has nothing to lose when groups are left out.
    kept = [x for x in parts if not isinstance(x, Nonlinear) or x.arrays or x.parameters]
    if not all(isinstance(part, forms) for part in kept):
        valid = " or ".join(f"be.{form.__name__}" for form in forms)
        raise BayesEstError(f"Each part of {call.label} must be {valid}; got {parts!r:.200}.")
    new = any(isinstance(x, Levels) and np.any(x.codes >= len(x.levels)) for x in values)
    tidy: dict[type, Callable[..., Part]] = {Coefficients: _coefficients, Nonlinear: _nonlinear}
    tidy[Effects] = partial(_effects, new_groups=new)
    return [tidy[type(part)](part, call.label, rows) for part in parts]


def _rows_of(array: Any, label: str, rows: int) -> np.ndarray:
    array = np.asarray(array)
    if array.shape[:1] != (rows,) or array.dtype.kind not in "biuf":
        raise BayesEstError(
            f"The arrays of {label} must hold numbers for each of the {rows:,} rows; one has the "
            f"shape {array.shape} and the type {array.dtype}."
        )
    return array


def _matrix(array: Any, label: str, rows: int) -> Floats:
    array = _rows_of(array, label, rows).astype(float, copy=False)
    return array.reshape(rows, math.prod(array.shape[1:]))


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(1, count + 1)))


def _coefficients(part: Coefficients, label: str, rows: int) -> Coefficients:
    matrix = _matrix(part.matrix, label, rows)
    width = matrix.shape[1]
    names = tuple(part.names) or [f"{label}[{k}]" if width > 1 else label for k in _numbered(width)]
    if len(names) != width or len(part.terms) not in (0, width):
        raise BayesEstError(f"{label} has {width} columns, and the names {listing(names)}.")
    if label and INTERCEPT in names and np.any(matrix[:, names.index(INTERCEPT)] != 1):
        raise BayesEstError(f"{label} calls a column {INTERCEPT!r} that is not all 1. Rename it.")
    return Coefficients(matrix, tuple(names), tuple(part.terms) or (label,) * width)


def _effects(part: Effects, label: str, rows: int, new_groups: bool) -> Effects:
    values, name = _matrix(part.values, label, rows), part.name or label
    width, levels, columns = values.shape[1], tuple(map(str, part.levels)), tuple(part.columns)
    limits.check_limit(width, limits.GROUP_COLUMNS, f"Effects of {name!r} in a row", "Use fewer.")
    if part.codes is None:
        codes, levels = np.broadcast_to(np.arange(width), values.shape), levels or _numbered(width)
    else:
        codes = _rows_of(part.codes, label, rows).astype(np.int64, copy=False)
    if codes.ndim == 1:
        columns = _numbered(width) if columns == ("",) and width > 1 else columns
        fits = len(columns) == width
    else:
        fits = codes.shape == values.shape and len(columns) == 1
    inside = (codes >= 0) & ((codes < len(levels)) | (new_groups and codes.ndim == 1))
    if not (fits and inside.all() and width and levels and len(set(levels)) == len(levels)):
        raise BayesEstError(
            f"The effects of {label} have values of shape {values.shape}, which their codes, "
            f"{len(levels):,} levels and {len(columns)} columns do not describe."
        )
    limits.check_limit(
        len(columns),
        limits.CORRELATED_COLUMNS,
        f"Correlated effects for each {name!r}",
        "Let fewer terms vary, or make them independent with || in place of |.",
    )
    if codes.ndim > 1 and part.codes is not None:
        # A level that a row has twice counts once, with both values.
        first = (codes[:, :, None] == codes[:, None]).argmax(axis=2)
        values = np.einsum("nj,njk->nk", values, first[..., None] == np.arange(width))
    return Effects(values, codes, levels, columns, name)


def _nonlinear(part: Nonlinear, label: str, rows: int) -> Nonlinear:
    if lacking := [each.name for each in part.parameters if each.prior is None]:
        raise BayesEstError(f"{label} gives no default prior to {listing(lacking)}.")
    arrays = {name: _rows_of(array, label, rows) for name, array in part.arrays.items()}
    return replace(part, arrays=arrays, name=part.name or label)
