"""The posterior of a user's function of the parameters, of which only values can be seen."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.estimators.lms.means import explain_missing, full_averager, posterior_means
from bayes_est.problems.protocol import Problem
from bayes_est.runner.summary import POSTERIOR_COLUMNS
from bayes_est.sampling.draws import Draws
from bayes_est.sampling.settings import Settings

type Function = Callable[[Mapping[str, Any]], Any]

STRETCH = 1.6
"""Jumps are sought this many times as far from the centre as the draws lie: about 5.5 sd."""
RAYS = 8
FAR = 1000.0


class NamedDraws(Mapping[str, Floats]):
    """Each quantity's draws, all chains in one array. A vector's name gives (draws, elements).

    `move` turns the draws of the quantities at some positions into other points.
    """

    def __init__(
        self,
        names: Sequence[str],
        values: Floats,
        move: Callable[[Floats, Any], Floats] | None = None,
    ) -> None:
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


def summarise_function(
    function: Function, draws: Draws, problem: Problem, settings: Settings
) -> pd.Series:
    """The series behind `Fit.estimate`."""
    total = draws.values[0].size
    with np.errstate(over="ignore"):
        values = np.asarray(function(NamedDraws(problem.names, draws.values)), dtype=float)
    if values.shape != (total,):
        raise BayesEstError(
            f"The function must return one value for each of the {total:,} draws; it returned "
            f"shape {values.shape}."
        )
    # A few infinities are a heavy tail that overflows, which leaves the median.
    if np.isnan(values).any() or np.isinf(values).mean() > 0.01:
        bad = np.sum(~np.isfinite(values))
        raise BayesEstError(f"The function is not finite at {bad:,} of the {total:,} draws.")

    probe, remote = _Probe(function, problem.names, draws.values), None
    with suppress(BayesEstError):  # A fit that was loaded without its family has only the draws.
        remote = probe.at(problem.remote_points(draws.values))[None]
    found = posterior_means(
        values[None],
        full_averager(draws, settings.precision),
        settings.interval,
        remote=remote,
        bounded=probe.is_probability(values),
    )
    series = pd.Series({name: getattr(found, name)[0] for name in (*POSTERIOR_COLUMNS, "median")})
    # Control variates can fit every draw exactly, if none has crossed a jump or a kink. The error
    # is then at least what one such draw would give.
    if not found.meanless[0]:
        series["mcse"] = max(series["mcse"], 2 * probe.unseen_step(values) / total)
    return explain_missing(series, "this function", np.flatnonzero(found.meanless))


class _Probe:
    """The function at points other than the draws, always given arrays of the draws' length."""

    def __init__(self, function: Function, names: Sequence[str], values: Floats) -> None:
        self._function, self._names, self._values = function, names, values
        self._total = values[0].size

    def _call(self, move: Callable[[Floats, Any], Floats]) -> Floats:
        """NaN throughout if the function refuses points that lie outside the parameters' ranges."""
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                found = self._function(NamedDraws(self._names, self._values, move))
            return np.asarray(found, dtype=float).reshape(self._total)
        except Exception:
            return np.full(self._total, np.nan)

    def at(self, points: Floats) -> Floats:
        if not (count := min(points.shape[1], self._total)):
            return np.empty(0)
        return self._call(lambda rows, at: np.hstack([points[at, :count], rows[:, count:]]))[:count]

    def _stretched(self, stretch: Any, which: Any = slice(None)) -> Floats:
        def move(rows: Floats, _: Any) -> Floats:
            centre = np.median(rows, axis=1, keepdims=True)
            return centre + stretch * (rows[:, which] - centre)

        return self._call(move)

    def is_probability(self, values: Floats) -> bool:
        """Whether it stays between 0 and 1, at the draws and very far beyond them."""
        if not 0 <= values.min() <= values.max() <= 1:
            return False
        far = self._stretched(FAR)
        return bool(np.isfinite(far).any() and not np.any((far < 0) | (far > 1)))

    def unseen_step(self, values: Floats) -> float:
        """How far one draw beyond the others might lie off their pattern: 0 for a linear function.

        That is the sd, or else the largest jump on the rays that bend most beyond the draws.
        """
        sd = float(values.std())
        if not sd and values[0] in (0, 1):
            sd = 1.0  # An event that no draw has seen.
        with np.errstate(all="ignore"):
            bends = np.abs(
                values - 2 * self._stretched((1 + STRETCH) / 2) + self._stretched(STRETCH)
            )
            if np.ptp(values) > 0 and (bends <= 1e-9 * sd).all():
                return 0.0
            length = self._total // RAYS
            rays = np.argsort(-np.where(np.isfinite(bends), bends, 0))[:RAYS]
            which = np.resize(np.repeat(rays, length), self._total)
            along = self._stretched(np.resize(np.linspace(1, STRETCH, length), self._total), which)
            steps = np.abs(np.diff(along[: RAYS * length].reshape(RAYS, length)))
            # A jump is one large step. Beside a pole, or on a steep curve, its neighbours are too.
            inner, beside = steps[:, 1:-1], steps[:, :-2] + steps[:, 2:]
            return float(inner[np.isfinite(inner) & (inner > 10 * beside)].max(initial=sd))
