"""Each response of a fit, with the simulations that it is checked against."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from scipy import stats

from bayes_est.arrays import LARGEST, Floats, evenly
from bayes_est.errors import BayesEstError
from bayes_est.goodness_of_fit.residuals import Ranks, standardised
from bayes_est.problems.replicates import Replicates
from bayes_est.runner.record import FitRecord

BATCHES = 6
"""How many posterior draws are each held still for a batch of replicates."""
DRAWS = 600
MOST_ROWS = 3000
MOST_RESPONSES = 6
FEWEST_FOR_TRENDS = 10


@dataclass(frozen=True)
class Response:
    """One column of some replicates."""

    drawn: Replicates
    column: int

    @property
    def name(self) -> str:
        return self.drawn.responses[self.column]

    @property
    def observed(self) -> Floats:
        """(rows,)."""
        return self.drawn.observed[:, self.column]

    @property
    def simulated(self) -> Floats:
        """(draws, rows)."""
        return self.drawn.simulated[..., self.column]

    @cached_property
    def batches(self) -> Floats:
        """(batches, 1 + replicates, rows), with the data first in each."""
        batches = self.drawn.batches[..., self.column]
        data = np.broadcast_to(self.observed, (len(batches), 1, len(self.observed)))
        return np.concatenate([data, batches], axis=1)

    @cached_property
    def ranks(self) -> Ranks:
        return Ranks.of(self.batches)

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """The response's own levels, or 0 and 1 for a count that is never anything else."""
        drawn = self.drawn
        if drawn.levels or not drawn.discrete or drawn.censoring:
            return drawn.levels
        binary = all(y.min() >= 0 and y.max() <= 1 for y in (self.observed, self.simulated))
        return ("0", "1") if binary else ()

    @property
    def is_imputed(self) -> bool:
        """Whether the simulations rest on an estimate of when rows were censored."""
        return self.drawn.censoring is not None and self.drawn.censoring.imputed

    @property
    def crowding(self) -> float:
        """How many standard errors of a statistic the slopes' wide priors can move it by, roughly.

        Of n rows, d slopes take up a share d / n, and a mean of m rows has an error of 1 / √m.
        """
        return self.drawn.slopes / self.drawn.total * len(self.observed) ** 0.5

    @property
    def is_crowded(self) -> bool:
        """Whether the slopes' error makes even a true model's simulations visibly too wide."""
        return self.crowding > 1

    def checked_levels(self, most: int) -> range:
        """The first few levels; of two, only the second, which says all there is to say."""
        count = len(self.levels)
        return range(1, 2) if count == 2 else range(min(count, most))

    def prediction(self, level: int | None = None) -> Floats | None:
        """(batches, rows): what orders the rows by their prediction, if that varies."""
        if len(self.observed) < FEWEST_FOR_TRENDS:
            return None
        if self.drawn.predictions is None:
            return self._simulated_prediction(level)
        at = level if level is not None and len(self.levels) > 2 else self.column
        prediction = self.drawn.predictions[..., at]
        return prediction if standardised(prediction).any() else None

    def _simulated_prediction(self, level: int | None) -> Floats | None:
        """The centre of each batch. It takes in the data, so as to treat them like the rest."""
        if self.is_imputed:
            return None  # It would show which rows were censored, and so follow their residuals.
        values = self.batches if level is None else self.batches == level
        centres = values.mean(axis=1) if self.drawn.discrete else np.median(values, axis=1)
        first, second = standardised(stats.rankdata(centres[:2], axis=1))
        agree = np.mean(first * second) > max(0.3, 2 / np.sqrt(len(first)))
        return centres if agree else None


def responses(fit: FitRecord) -> tuple[list[Response], bool]:
    """The first few of a fit's responses, and whether it has more."""
    found = list(islice(_every_response(fit), MOST_RESPONSES + 1))
    return found[:MOST_RESPONSES], len(found) > MOST_RESPONSES


def _every_response(fit: FitRecord) -> Iterator[Response]:
    for drawn in replicates(fit, DRAWS, MOST_ROWS):
        sets = drawn.simulated, drawn.batches
        if not all(-LARGEST < y.min() <= y.max() < LARGEST for y in sets):
            raise BayesEstError("Some simulated responses overflow. Give firmer priors.")
        yield from (Response(drawn, column) for column in range(len(drawn.responses)))


def replicates(fit: FitRecord, draws: int, most_rows: int) -> Iterator[Replicates]:
    """So many replicates of no more than so many observations, chosen by the fit's seed.

    A row of weight w is w observations. A formula has one record, and a ``pm.Model`` has one for
    each observed variable, the largest first.
    """
    values = fit.run.draws.values
    # A short run lends each draw more than once, so that a statistic can still be flagged.
    each = np.resize(evenly(values[0].size, draws), draws)
    held = np.repeat(each[evenly(draws, BATCHES), None], draws // BATCHES, axis=1)
    return fit.problem.replicates(values, each, held, most_rows, fit.generator("replicates"))
