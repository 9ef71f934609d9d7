"""The fitted means along one column, for a figure: where to take them, and the data beside them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.formulas.encoding import Encoding
from bayes_est.prediction.estimand import Estimand
from bayes_est.prediction.means import means
from bayes_est.prediction.population import distinct, group_columns
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.runner.record import FitRecord
from bayes_est.tables.columns import TRUTH, level_name
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import read_columns
from bayes_est.text.numbers import place_of

FEW_VALUES = 5
"""Numbers with no more values than this split the rows as levels do."""
SHARES = (0.1, 0.5, 0.9)
"""The quantiles at which other numbers are held."""
MOST_CURVES, MOST_LEVELS = 60, 60
HELD = "other columns at their means or commonest levels"
BUILDING = 100
"""Building a row's design takes about as long as evaluating it at this many draws."""


@dataclass(frozen=True)
class Effort:
    """How many points a curve has, and how many evaluations of a row it may take in all."""

    points: int
    evaluations: float


class Key(NamedTuple):
    """What tells curves apart: a column, the response's levels, or, with no name, the responses."""

    name: str
    values: Sequence[str]


@dataclass(frozen=True)
class Curves:
    """One curve for each combination of `keys`. Levels are text in both frames."""

    x: str
    levels: Sequence[str]
    """Those of x, or none if it lies along a line."""
    is_wide: bool
    """Whether x needs a logarithmic axis."""
    keys: Sequence[Key]
    fitted: pd.DataFrame
    """The answer of `means`, with a column for each key by its position, and ``x``."""
    observed: pd.DataFrame | None
    """The same columns, with ``y weight censored``, if the response is on the curves' scale."""
    are_shares: bool
    """Whether each y only says if a row has a level."""
    scale: str
    others: str
    """What was done with the other columns; empty if there are none."""


def is_wide(values: Floats) -> bool:
    """Whether they are positive, and so skewed as to need a logarithmic axis."""
    low, middle, high = np.nanquantile(values, [0.005, 0.5, 0.995])
    return bool(np.nanmin(values) > 0 and high > 30 * low and high > 4 * middle)


def effect_columns(encoding: Encoding) -> Iterator[tuple[str, str | None]]:
    """Each column that has an effect, numbers first, with one that it interacts with."""
    specification, sets = encoding.specification, []
    for call in specification.calls():
        products = [
            *call.read_as("columns"),
            [x for own in call.read_as("number", "factor") for x in own],
        ]
        sets += [[name for each in own for name in each.columns] for own in products]
    columns, shown = (
        dict.fromkeys(name for own in sets for name in own),
        set[tuple[str, str | None]](),
    )
    for x in sorted(columns, key=lambda name: encoding.column_levels[name] is not None):
        partners = (name for own in sets if x in own for name in own if name != x)
        by = next((name for name in partners if (name, x) not in shown), None)
        if by is not None or x not in (name for _, name in shown):
            shown.add((x, by))
            yield x, by


def curves(fit: FitRecord, x: Any, by: Any, options: Mapping[str, Any], effort: Effort) -> Curves:
    """`options` are all those of `means` but ``by``."""
    problem, options = fit.problem.formula("A plot of effects"), dict(options)
    encoding = problem.design.encoding
    valid = encoding.specification.predictor_columns(groups=True)
    by = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    for name in (name for name in (x, *by) if not isinstance(name, str) or name not in valid):
        raise unknown_name("predictor column", name, valid)
    if len({x, *by}) <= len(by):
        raise BayesEstError(f"x and by must name different columns; got {x!r} and {by!r}.")
    if not isinstance(given := {} if options["at"] is None else options["at"], Mapping):
        raise BayesEstError(f"at must be a dict such as {{'x': [1, 2]}}; got {given!r}.")
    at = {name: list(v) if pd.api.types.is_list_like(v) else v for name, v in given.items()}
    by += [name for name, v in at.items() if isinstance(v, list) and name not in (x, *by)]
    table = _population(problem, options["data"], [c for c in (x, *by) if c not in at])
    is_level = _has_levels(encoding, x)
    if x not in at:
        at[x] = _along(table[x], is_level, effort.points)
    for name in by:
        if not (name in at or _has_levels(encoding, name) or table[name].nunique() <= FEW_VALUES):
            at[name] = _a_few(table[name].dropna().to_numpy())
    at |= {name: [v] for name, v in at.items() if name in (x, *by) and not isinstance(v, list)}
    split = [name for name in by if name not in at]
    count = np.prod([len(at[name]) if name in at else table[name].nunique() for name in by])
    if count > MOST_CURVES or (is_level and len(at[x]) > MOST_LEVELS):
        raise BayesEstError(
            f"A plot of effects holds {MOST_CURVES} curves and {MOST_LEVELS} levels of x; this has "
            f"{count:,.0f} and {len(at[x]) * is_level:,}. Choose some values of x or by with at=."
        )
    others = _settle_others(fit, at, split, options, effort)
    found = means(fit, **options | {"by": split, "at": at})
    is_level |= len(at[x]) <= 2
    # An outcome is last in the index, and may have the name of a column.
    names, outcomes = found.index.names, found.index.nlevels > 1 + len(by)
    places = [names.index(name) for name in by] + [len(names) - 1] * outcomes
    fitted = found.reset_index(drop=True)
    along = found.index.get_level_values(names.index(x))
    fitted["x"] = _texts(along) if is_level else along.astype(float)
    for number, place in enumerate(places):
        fitted[number] = _texts(found.index.get_level_values(place))
    design = problem.design
    titles = [*by, *[design.responses[0] if design.levels else ""] * outcomes]
    keys = [Key(title, list(dict.fromkeys(fitted[k]))) for k, title in enumerate(titles)]
    levels = list(dict.fromkeys(fitted["x"])) if is_level else []
    observed = None
    if (
        problem.has_rows
        and options["scale"] == "response"
        and options["parameter"] in (None, "mean")
    ):
        observed = _observed(problem, x, is_level, by, at)
    wide = not is_level and x in table and is_wide(table[x].to_numpy()) and bool(min(at[x]) > 0)
    scale = found.attrs["scale"]
    return Curves(x, levels, wide, keys, fitted, observed, bool(design.levels), scale, others)


def _texts(values: Any) -> list[str]:
    codes, uniques = pd.factorize(values)
    return list(np.array([level_name(each) for each in uniques], dtype=object)[codes])


def _population(problem: FormulaProblem, data: object, names: Sequence[str]) -> pd.DataFrame:
    if data is None:
        if not problem.has_rows:
            raise BayesEstError(
                "A plot of effects needs the fitted rows, and this fit kept only a summary of its "
                "partitioned table. Pass the rows to average over as data=."
            )
        return problem.design.frame
    encoding = problem.design.encoding
    wanted = Wanted({name: encoding._request(name) for name in names})
    return read_columns(data, wanted).to_frame() if names else pd.DataFrame()


def _has_levels(encoding: Encoding, column: str) -> bool:
    """Whether it holds levels, or numbers that are made into some."""
    specification = encoding.specification
    return encoding.column_levels[column] is not None or any(
        column in each.columns and not set(encoding.levels.get(each.key, ())) <= set(TRUTH)
        for each in specification.read_as("columns", "factor", "group")
    )


def _along(column: pd.Series, is_level: bool, points: int) -> list[Any]:
    """Every level; or numbers that are spaced evenly, and others where the rows are dense."""
    values = column.dropna().sort_values()
    if is_level or values.nunique() <= 2:
        return list(values.unique())
    spaced = np.geomspace if is_wide(values.to_numpy()) else np.linspace
    even = spaced(values.iloc[0], values.iloc[-1], points)
    dense = np.quantile(values, np.linspace(0, 1, points // 3))
    crowded = np.diff(dense, append=np.inf) < np.interp(dense, even, np.gradient(even)) / 2
    return list(np.unique(np.append(even, dense[crowded])))


def _a_few(values: Floats) -> list[float]:
    """Round numbers near the `SHARES`, within the column's range."""
    chosen = np.unique(np.quantile(values, SHARES, method="nearest"))
    if len(chosen) == 1:
        chosen = np.array([values.min(), values.max()])
    rounded = np.round(chosen, -(place_of(np.diff(chosen).min(), 2) or 0))
    return list(np.where((rounded < values.min()) | (rounded > values.max()), chosen, rounded))


def _settle_others(
    fit: FitRecord,
    at: dict[str, Any],
    split: Sequence[str],
    options: dict[str, Any],
    effort: Effort,
) -> str:
    """Say what becomes of the other columns. Where the rows are too many, set them in `at`."""
    chosen = (options[name] for name in ("parameter", "scale", "groups", "new_groups"))
    estimand = Estimand.of(fit, "A plot of effects", *chosen)
    design = estimand.problem.design
    specification, groups = design.encoding.specification, group_columns(design.encoding)
    used = specification.predictor_columns(groups=estimand.groups == "own")
    rest = [name for name in used if name not in (*at, *split)]
    plain = [name for name in rest if name not in groups]
    if options["balanced"]:
        return "other levels weighted equally, numbers at their means" * bool(plain)
    if options["data"] is not None or options["weights"] is not None:
        return "averaged over the given population"
    frame = design.frame
    columns = (pd.factorize(frame[name])[0] for name in (*rest, *split))
    rows = len(distinct(columns, len(frame))[0])
    points = np.prod([len(values) for values in at.values() if isinstance(values, list)])
    draws = 0 if estimand.linear else fit.run.draws.values[0].size * estimand.width
    if rows * points * (BUILDING + draws) <= effort.evaluations:
        return "other columns as observed" * bool(plain)
    if estimand.groups == "own" and not set(groups) & {*at, *split}:
        options["groups"] = "typical"
    for name in plain:
        if not _has_levels(design.encoding, name):
            at[name] = float(np.average(frame[name], weights=design.repeats))
        else:
            at[name] = pd.Series(design.repeats).groupby(frame[name].to_numpy()).sum().idxmax()
    return HELD * bool(plain)


def _observed(
    problem: FormulaProblem, x: str, is_level: bool, by: Sequence[str], at: Mapping[str, Any]
) -> pd.DataFrame:
    """A row goes with the curve of the nearest value, and comes once for each outcome."""
    design, frame = problem.design, problem.design.frame
    rows = pd.DataFrame({"x": _texts(frame[x]) if is_level else frame[x].to_numpy()})
    for number, name in enumerate(by):
        column = frame[name].to_numpy()
        if name in at and design.encoding.column_levels[name] is None:
            values = np.sort(np.array(at[name], dtype=float))
            column = values[np.searchsorted((values[1:] + values[:-1]) / 2, column)]
        rows[number] = _texts(column)
    trials = 1.0 if design.trials is None else design.trials
    rows["weight"] = design.repeats * trials / (1.0 if design.se is None else design.se**2)
    rows["censored"] = problem.observation.censored(design)
    if problem.observation.support.kind in ("ordered", "category"):
        outcomes = {level: 1.0 * (design.y[:, 0] == k) for k, level in enumerate(design.levels)}
    elif len(design.responses) > 1:
        outcomes = dict(zip(design.responses, design.y.T, strict=True))
    else:
        return rows.assign(y=design.y[:, 0] / trials)[rows["weight"] > 0]
    parts = (rows.assign(y=y, last=name) for name, y in outcomes.items())
    return pd.concat(parts, ignore_index=True).rename(columns={"last": len(by)})
