"""The posterior of a user's functions of the parameters, of which only values can be seen."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Mask
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.prediction.answers import answers
from bayes_est.prediction.arithmetic import Arithmetic, Vocabulary
from bayes_est.prediction.margins import Traced, margin_of
from bayes_est.runner.record import FitRecord

type Function = Callable[[Mapping[str, Any]], Any]
type Asked = str | Function | Mapping[Any, str | Function] | Sequence[str | Function]
type Move = Callable[[Floats, Any], Floats]

STRETCH = 1.6
"""Jumps are sought this many times as far from the centre as the draws lie: about 5.5 sd."""
RAYS, MOST_SEARCHES = 8, 32
FAR = 1000.0
UNNAMED = "function"
WHOLE_ARRAYS = (
    "estimate gives a function all the draws at once, as arrays. Write np.where, np.maximum, "
    "np.exp and & in place of 'if', 'max', 'math.exp' and 'and'."
)
OF_ONE = ("lms", "mcse", "sd", "lower", "upper", "median", "mle", "mle_se")


class NamedDraws(Mapping[str, Floats]):
    """Each quantity's draws, all chains in one array. A vector's name gives (draws, elements).

    `move` turns the draws of the quantities at some positions into other points.
    """

    def __init__(self, names: Sequence[str], values: Floats, move: Move | None = None) -> None:
        self._places = {name: at for at, name in enumerate(names)}
        self._values, self._move = values.reshape(len(names), -1), move

    def __getitem__(self, name: str) -> Floats:
        if name in self._places:
            return self._rows([self._places[name]])[0]
        elements = [at for each, at in self._places.items() if each.startswith(f"{name}[")]
        if not elements:
            raise unknown_name("parameter", name, self._places)
        return self._rows(elements).T

    def _rows(self, places: list[int]) -> Floats:
        rows = self._values[places]
        return rows if self._move is None else self._move(rows, places)

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def estimate(fit: FitRecord, asked: Asked) -> pd.Series | pd.DataFrame:
    """The answer behind `Fit.estimate`."""
    names, several = fit.problem.names, isinstance(asked, Mapping | list | tuple)
    vocabulary, probes, labels = Vocabulary(names), [], []
    for label, question in _labelled(asked):
        function = Arithmetic(question, vocabulary) if isinstance(question, str) else question
        probes.append(probe := _Probe(function, names, fit.run.draws.values, label))
        if probe.labels is None:
            labels.append(label)
        elif several or isinstance(question, str):
            labels += [f"{label}[{each}]" for each in probe.labels]
        else:
            labels += probe.labels
    if not labels:
        raise BayesEstError(f"estimate was given no question: {asked!r}. Pass one, as 'x > 0'.")
    one = not several and probes[0].labels is None

    def joined(part: Callable[[_Probe], Any]) -> Any:
        return np.concatenate([part(probe) for probe in probes])

    table = answers(
        fit,
        lambda points: joined(lambda probe: probe.at(points)),
        pd.Index(labels, name="question", tupleize_cols=False),
        bounded=joined(_Probe.is_probability),
        what="this function" if one and callable(asked) else "{}",
        margins=joined(lambda probe: probe.margins),
        least_error=joined(_Probe.least_error),
    )
    table.loc[joined(lambda probe: probe.events), "mle_se"] = np.nan
    table.loc[~joined(_Probe.is_pointwise), ["mle", "mle_se"]] = np.nan
    return table.iloc[0][[*OF_ONE, "mcse_lower", "mcse_upper"]].rename(None) if one else table


def _labelled(asked: Any) -> Iterator[tuple[Any, Any]]:
    listed = asked if isinstance(asked, list | tuple) else [asked]
    own = ((x if isinstance(x, str) else _name_of(x), x) for x in listed)
    for label, question in asked.items() if isinstance(asked, Mapping) else own:
        if not (isinstance(question, str) or callable(question)):
            raise BayesEstError(
                "A question must be text such as 'x > 0' or a function of the draws, and several "
                f"go in a dict; got {question!r}."
            )
        yield label, question


def _name_of(function: Any) -> str:
    return getattr(function, "__name__", UNNAMED).replace("<lambda>", UNNAMED)


class _Probe:
    """A function at the draws and at other points, always given arrays of the draws' length.

    Attributes
    ----------
    labels
        Of its values, or None if it has just one.
    values
        (values, draws).
    """

    def __init__(self, function: Function, names: Sequence[str], draws: Floats, label: Any) -> None:
        self._function, self._names, self._draws = function, names, draws
        self._total = total = draws[0].size
        try:
            with np.errstate(over="ignore"):
                found = function(NamedDraws(names, draws))
        except (TypeError, ValueError) as error:
            if not isinstance(error, BayesEstError):
                error.add_note(WHOLE_ARRAYS)
            raise
        self.labels: Any = None
        if isinstance(function, Arithmetic):
            self.labels = function.elements
        elif isinstance(found, Mapping | pd.DataFrame):
            self.labels = list(found.keys())
        try:
            self.values = self._rows(found)
        except (TypeError, ValueError) as error:
            raise BayesEstError(
                f"The function must return one value for each of the {total:,} draws, or several "
                f"such arrays in a dict, a list or the columns of a matrix; {error}."
            ) from None
        if not isinstance(function, Arithmetic) and self.labels is None:
            self.labels = range(len(self.values)) if np.ndim(found) > 1 else None
        self.events = self._rows(found, lambda x: np.full(np.shape(x), _is_truth(x)))[:, 0] == 1
        # A few infinities are a heavy tail that overflows, which leaves the median.
        if np.isnan(self.values).any() or np.any(np.isinf(self.values).mean(axis=1) > 0.01):
            bad = np.sum(~np.isfinite(self.values).all(axis=0))
            name = "" if label == UNNAMED else f" {label!r}"
            raise BayesEstError(
                f"The function{name} is not finite at {bad:,} of the {total:,} draws."
            )

    def _rows(self, found: Any, read: Callable[[Any], Any] = np.asarray) -> Floats:
        """(values, draws), from whatever the function returns."""
        if isinstance(found, Mapping | pd.DataFrame):
            rows = np.array([read(found[key]) for key in found], dtype=float)
        elif isinstance(found, list | tuple) and len(found) and np.ndim(found[0]):
            rows = np.array([read(each) for each in found], dtype=float)
        else:
            rows = np.asarray(read(found), dtype=float)
            if rows.shape[:1] == (self._total,) and rows.ndim < 3:
                rows = rows.reshape(self._total, -1).T
        if rows.shape[1:] != (self._total,) or not rows.size:
            raise ValueError(f"it returned shape {rows.shape}")
        return rows

    def _call(self, move: Move, read: Callable[[Any], Any] = np.asarray) -> Floats:
        """NaN throughout if the function refuses points that lie outside the parameters' ranges."""
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                found = self._function(NamedDraws(self._names, self._draws, move))
                return self._rows(found, read).reshape(self.values.shape)
        except Exception:
            return np.full(self.values.shape, np.nan)

    def at(self, points: Floats) -> Floats:
        def padded(part: Floats, rows: Floats, at: Any) -> Floats:
            return np.hstack([part[at], rows[:, part.shape[1] :]])

        if points.shape[1] == self._total and np.may_share_memory(points, self._draws):
            return self.values
        parts = np.split(points, range(self._total, points.shape[1], self._total), axis=1)
        return np.hstack([self._call(partial(padded, x))[:, : x.shape[1]] for x in parts])

    def is_pointwise(self) -> Mask:
        """One that adds noise of its own, or pools the draws, has no value at the MLE."""
        others = np.arange(self._total)[::-1] // 2
        turned = self._call(lambda rows, _: rows[:, others])
        with np.errstate(all="ignore"):
            gaps = np.abs(turned - self.values[:, others])
            return ~np.any(
                gaps > 1e-6 * np.ptp(self.values, axis=1)[:, None] + 1e-12 * np.abs(turned), axis=1
            )

    @cached_property
    def margins(self) -> Floats:
        """(values, 2, draws), as `answers` takes them."""
        margins = np.full((len(self.values), 2, self._total), np.nan)
        for k in range(2 * self.events.any()):
            margins[:, k] = self._call(lambda rows, _: rows.view(Traced), partial(margin_of, k))
        # Where the sides are equal, >= holds.
        margins[(margins == 0) & (self.values[:, None] == 1)] = np.finfo(float).tiny
        margins[~np.isfinite(margins).all(axis=2)] = np.nan
        surplus = np.sum(margins > 0, axis=1) - self.values
        is_pair = np.isfinite(margins[:, 1, 0])
        margins[(np.ptp(surplus, axis=1) > 0) | (~is_pair & surplus.any(axis=1))] = np.nan
        return margins

    def _stretched(self, stretch: Any, which: Any = slice(None)) -> Floats:
        def move(rows: Floats, _: Any) -> Floats:
            centre = np.median(rows, axis=1, keepdims=True)
            return centre + stretch * (rows[:, which] - centre)

        return self._call(move)

    def is_probability(self) -> Mask:
        """Which values stay between 0 and 1, at the draws and very far beyond them."""
        if (inside := (self.values.min(axis=1) >= 0) & (self.values.max(axis=1) <= 1)).any():
            far = self._stretched(FAR)
            inside &= np.isfinite(far).any(axis=1) & ~np.any((far < 0) | (far > 1), axis=1)
        return inside | self.events

    @np.errstate(all="ignore")
    def least_error(self) -> Floats:
        """Control variates can fit every draw exactly, if none has crossed a jump or a kink.

        The error is then at least what one such draw would give. It might lie off the others'
        pattern by the sd, or by the largest jump on the rays that bend most beyond the draws.
        """
        values, total, varies = self.values, self._total, np.ptp(self.values, axis=1) > 0
        # An event that no draw has seen is a jump of 1.
        sd = np.where(~varies & np.isin(values[:, 0], (0, 1)), 1.0, values.std(axis=1))
        bends = np.abs(values - 2 * self._stretched((1 + STRETCH) / 2) + self._stretched(STRETCH))
        linear = varies & np.all(bends <= 1e-9 * sd[:, None], axis=1)
        one_boundary = np.isfinite(self.margins[:, :, 0]).sum(axis=1) == 1
        sought = np.flatnonzero(~linear & ~(varies & one_boundary))
        bends = np.where(np.isfinite(bends), bends, 0) / np.where(sd > 0, sd, 1)[:, None]
        jumps, length = np.zeros(len(values)), total // RAYS
        for own in filter(len, np.array_split(sought, MOST_SEARCHES)):
            which = np.resize(np.repeat(np.argsort(-bends[own].max(axis=0))[:RAYS], length), total)
            along = self._stretched(np.resize(np.linspace(1, STRETCH, length), total), which)
            steps = np.abs(np.diff(along[own, : RAYS * length].reshape(-1, RAYS, length)))
            # A jump is one large step. Beside a pole, or on a steep curve, its neighbours are too.
            inner, beside = steps[..., 1:-1], steps[..., :-2] + steps[..., 2:]
            is_jump = np.isfinite(inner) & (inner > 10 * beside)
            jumps[own] = np.maximum(inner.max(axis=(1, 2), where=is_jump, initial=0), sd[own])
        return 2 * jumps / total


def _is_truth(value: Any) -> bool:
    return np.asarray(value).dtype == bool
