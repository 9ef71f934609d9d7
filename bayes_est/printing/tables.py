"""Tables for a paper: one fit, several side by side, or the answers to a question."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.diagnostics.findings import error_messages
from bayes_est.errors import BayesEstError, listing, unknown_name
from bayes_est.printing.ratios import IMPRECISE, Names, chosen_estimates, is_intercept
from bayes_est.runner.record import FitRecord
from bayes_est.text.markup import FORMATS, Block, Cell, Number, TextTable
from bayes_est.text.numbers import ABSENT, paper_cells, percent
from bayes_est.text.summaries import some_names

type Result = FitRecord | pd.DataFrame | pd.Series

NEEDED = ("lms", "mcse", "sd", "lower", "upper")
OPTIONAL = ("median", "mcse_lower", "mcse_upper", "mcse_sd", "mle", "mle_se")
MEDIAN = "†"


@dataclass(frozen=True)
class Column:
    """One result: its rows, with their ``ratio``, and what a reader must know of them."""

    rows: pd.DataFrame
    interval: float | None
    ok: bool
    notes: Sequence[str]
    observations: str = ""

    @property
    def level(self) -> str:
        return f"{percent(self.interval)} " if self.interval else ""


def table(
    results: Result | Mapping[Any, Result] | Sequence[Result],
    format: str = "latex",
    *,
    exponentiate: bool | Names = False,
    interval: float | None = None,
    parameters: Names | None = None,
    mle: bool = False,
) -> str:
    """Text for a paper: posterior means and intervals, of one result or of several side by side.

    A row is rounded to two figures of its posterior sd, and to fewer where its Monte Carlo error
    would make them noise. The table of a fit that cannot be trusted says so.

    Parameters
    ----------
    results : Fit, frame, or a dict or list of them
        A frame is what `Fit.means`, `Fit.effects` or `Fit.estimate` returns. Keys head the columns.
    format : {"latex", "markdown", "html"}
        The LaTeX needs no package.
    exponentiate : bool or names
        Show each coefficient β, or each named parameter, as ``E[exp(β) | y]``, under a heading
        such as "Odds ratio". That is more than exp of the mean, by about ``exp(sd² / 2)``.
    interval : float, optional
        The intervals' probability. By default, the fit's own.
    parameters : names, optional
        The rows, as `Fit.summary` chooses them. Side by side, a fit need not have them all.
    mle : bool
        Whether to add the maximum-likelihood estimates and their standard errors.

    Examples
    --------
    >>> import bayes_est as be
    >>> fit = be.fit("body_mass_g ~ sex", be.penguins(), seed=1)
    >>> print(be.table({"By sex": fit}, "markdown", parameters="sex"))  # doctest: +ELLIPSIS
    | Parameter    |         By sex |
    | :----------- | :------------: |
    | sex[male]    | 68... [5..., 8...] |
    ...
    """
    if not isinstance(format, str) or format not in FORMATS:
        raise unknown_name("format", format, FORMATS)
    if isinstance(results, list | tuple):
        results = {f"({number})": each for number, each in enumerate(results, start=1)}
    if not isinstance(results, Mapping):
        return FORMATS[format](_alone(_column(results, parameters, interval, exponentiate), mle))
    if not results:
        raise BayesEstError("results is empty. Pass a fit, or a dict such as {'Model 1': fit}.")
    columns = {
        str(name): _column(each, own, interval, named or False)
        if own != []
        else _blank(each, interval)
        for (name, each), own, named in zip(
            results.items(),
            _shared_out(parameters, results.values()),
            _shared_out(exponentiate, results.values()),
            strict=True,
        )
    }
    return FORMATS[format](_side_by_side(columns, mle))


def _blank(result: Result, interval: float | None) -> Column:
    column = _column(result, None, interval, False)
    return replace(column, rows=column.rows.iloc[:0])


def _shared_out(names: Any, results: Iterable[Result]) -> list[Any]:
    """For each result, those of the names that it has. A name that none has is an error."""
    found: list[list[str]] = [[] for _ in results]
    if not isinstance(names, Iterable):
        return [names] * len(found)
    for name in [names] if isinstance(names, str) else names:
        errors = []
        for own, result in zip(found, results, strict=True):
            try:
                own += list(_column(result, [name], None, False).rows.index)
            except BayesEstError as error:
                errors.append(error)
        if len(errors) == len(found):
            raise errors[0]
    return found


def _column(
    result: Result, parameters: Names | None, interval: float | None, exponentiate: bool | Names
) -> Column:
    if not isinstance(result, FitRecord):
        return _answers(result, parameters, interval, exponentiate)
    rows = chosen_estimates(result, parameters, interval, exponentiate)
    notes = error_messages(result.diagnostics.findings) or rows.attrs.get("warnings", ())
    try:
        observations = f"{result.problem.formula('table').design.repeats.sum():,.0f}"
    except BayesEstError:
        observations = ""
    interval = interval or result.settings.interval
    return Column(rows, interval, result.diagnostics.ok, notes, observations)


def _answers(
    frame: Any, parameters: Names | None, interval: float | None, exponentiate: bool | Names
) -> Column:
    attrs = getattr(frame, "attrs", {})
    if isinstance(frame, pd.Series):
        frame = frame.to_frame(frame.name or "estimate").T
    if not isinstance(frame, pd.DataFrame) or not set(NEEDED) <= set(frame.columns):
        raise BayesEstError(
            f"A table is made of a fit, or of a frame with the columns {listing(NEEDED)} as from "
            f"fit.means(); got {type(frame).__name__}."
        )
    if exponentiate:
        raise BayesEstError(
            "exponentiate needs a fit's draws, which a frame lacks. Ask the fit for the ratio, as "
            "in fit.effects(column, contrast='ratio') or fit.estimate('exp(x)')."
        )
    if interval is not None and interval != attrs.get("interval", interval):
        raise BayesEstError(
            f"interval={interval!r} needs a fit's draws: this frame holds "
            f"{percent(attrs['interval'])} intervals. Fit with that interval, or leave it out."
        )
    if parameters is not None:
        wanted = [parameters] if isinstance(parameters, str) else list(parameters)
        for name in (name for name in wanted if name not in frame.index):
            raise unknown_name("row", name, map(str, frame.index))
        frame = frame.loc[wanted]
    rows = frame.reindex(columns=[*NEEDED, *OPTIONAL]).astype(float).assign(ratio="")
    notes = [f"Scale: {attrs['scale']}."] if "scale" in attrs else []
    notes += attrs.get("warnings", ())
    return Column(rows, attrs.get("interval", interval), attrs.get("ok", True), notes)


def _cells(row: Any) -> dict[str, Cell]:
    """The estimate, sd, interval and MLE of one row, each of one line or none."""
    text = paper_cells(row)

    def cell(form: str, *names: str) -> Cell:
        parts = [text.get(name, ABSENT) for name in names]
        return [] if ABSENT in parts else [Number(form.format(*parts))]

    return {
        "estimate": cell("{}", "lms") or cell("{}" + MEDIAN, "median") or [ABSENT],
        "sd": cell("{}", "sd"),
        "interval": cell("[{}, {}]", "lower", "upper")
        or ["fixed"] * (row.sd == 0 and not row.mcse > 0),
        "mle": cell("{} ({})", "mle", "mle_se") or cell("{}", "mle") or [ABSENT],
    }


def _labels(key: Any) -> list[Cell]:
    parts = key if isinstance(key, tuple) else (key,)
    return [[f"{each:.6g}" if isinstance(each, float) else str(each)] for each in parts]


def _corner(index: pd.Index) -> list[Cell]:
    own = {"parameter": "Parameter", "effect": "Effect", None: ""}
    return [[own.get(name, str(name))] for name in index.names]


def _alone(column: Column, mle: bool) -> TextTable:
    rows = column.rows
    kinds = list(dict.fromkeys(rows["ratio"]))
    headings = {
        "estimate": kinds[0] if len(kinds) == 1 and kinds[0] else "Estimate",
        "sd": "SD",
        "interval": f"{column.level}interval".capitalize(),
    } | ({"mle": "MLE (SE)"} if mle else {})
    blocks = [
        Block(
            (kind or "Not exponentiated") if len(kinds) > 1 else "",
            [
                [*_labels(row.Index), *map(_cells(row).__getitem__, headings)]
                for row in rows[rows["ratio"] == kind].itertuples()
            ],
        )
        for kind in sorted(kinds, key=lambda kind: not kind)
    ]
    legend = "Posterior means, standard deviations and equal-tailed credible intervals"
    legend += f", from {column.observations} observations." if column.observations else "."
    notes = [*_doubts(column, "This fit"), " ".join([legend, *_remarks([column])])]
    header = [*_corner(rows.index), *([heading] for heading in headings.values())]
    return TextTable(header, blocks, notes, rows.index.nlevels)


def _side_by_side(columns: Mapping[str, Column], mle: bool) -> TextTable:
    indexes = [column.rows.index for column in columns.values()]
    if len({index.nlevels for index in indexes}) > 1:
        raise BayesEstError(
            "Results side by side must label their rows alike; these have "
            f"{listing(', '.join(map(str, x.names)) for x in indexes)}. Make a table of each."
        )
    blocks, depth = list[Block](), indexes[0].nlevels
    for exponentiated in (True, False):
        parts = {
            name: column.rows[(column.rows["ratio"] != "") == exponentiated]
            for name, column in columns.items()
        }
        cells = [{row.Index: _stacked(row, mle) for row in x.itertuples()} for x in parts.values()]
        rows = [[*_labels(key), *(own.get(key, []) for own in cells)] for key in _merged(cells)]
        if rows:
            title = _ratios_title(parts) if exponentiated else "Not exponentiated" * bool(blocks)
            blocks.append(Block(title, rows))
    if any(counts := [column.observations for column in columns.values()]):
        row = ["Observations", *[""] * (depth - 1), *counts]
        blocks.append(Block("", [[[text] for text in row]]))
    one_level = len({column.level for column in columns.values()}) == 1
    header = _corner(indexes[0]) + [
        [name, *[f"({x.level}interval)"] * (not one_level), *["(not to be trusted)"] * (not x.ok)]
        for name, x in columns.items()
    ]
    level = next(iter(columns.values())).level * one_level
    legend = f"Posterior means, with equal-tailed {level}credible intervals in brackets"
    legend += ", and then the MLE with its standard error." if mle else "."
    doubts = [note for name, x in columns.items() for note in _doubts(x, name, f"{name}: ")]
    notes = [*doubts, " ".join([legend, *_remarks(columns.values())])]
    return TextTable(header, blocks, notes, depth, "center")


def estimate_text(rows: pd.DataFrame) -> list[str]:
    """Each row's estimate and interval on one line, as a figure sets them."""
    rows = rows.reindex(columns=[*NEEDED, *OPTIONAL])
    return [" ".join(_stacked(row, False)).removeprefix(f"{ABSENT} ") for row in rows.itertuples()]


def _stacked(row: Any, mle: bool) -> Cell:
    cells = _cells(row)
    return [*cells["estimate"], *cells["interval"], *(cells["mle"] if mle else ())]


def _merged(orders: Iterable[Iterable[Any]]) -> list[Any]:
    """All the keys, a new one just before the next that is known: so sigma stays last."""
    merged: list[Any] = []
    for order in orders:
        at = len(merged)
        for key in reversed(list(order)):
            if key in merged:
                at = merged.index(key)
            else:
                merged.insert(at, key)
    return merged


def _ratios_title(parts: Mapping[str, pd.DataFrame]) -> str:
    """Each kind of ratio, with the results that it is of unless they all have the same."""
    users: dict[str, list[str]] = {}
    for name, rows in parts.items():
        if len(rows):
            users.setdefault(", ".join(dict.fromkeys(rows["ratio"])), []).append(name)
    if len(users) == 1:
        return next(iter(users))
    return "; ".join(f"{kind}: {some_names(names)}" for kind, names in users.items())


def _doubts(column: Column, name: str, prefix: str = "") -> list[str]:
    notes = " ".join(x for x in column.notes if not (column.ok and x.startswith(IMPRECISE)))
    if not column.ok:
        return [f"{name} cannot be trusted: do not report these numbers. {notes}".strip()]
    return [prefix + notes] if notes else []


def _remarks(columns: Iterable[Column]) -> Iterator[str]:
    rows = pd.concat([column.rows for column in columns])
    if len(ratios := rows.index[rows["ratio"] != ""]):
        yield "A ratio is the posterior mean of exp(coefficient)."
        if any(map(is_intercept, ratios)):
            yield "An exponentiated intercept is a baseline, not a ratio."
    if np.any(rows["lms"].isna() & rows["median"].notna()):
        yield f"{MEDIAN} The median, as the posterior's tail is too heavy for a mean."
