"""The result of a risk study."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_est.errors import BayesEstError
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.studies.risk.replicate import ESTIMATORS
from bayes_est.text.numbers import at_place, beside
from bayes_est.text.summaries import titled_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CELL = ["size", "estimator"]


@dataclass(frozen=True, repr=False, eq=False)
class Risk:
    """How near each estimator came to the truth.

    Attributes
    ----------
    table : pandas.DataFrame
        ``size estimator parameter mse mse_se bias coverage kl``, each over the replicates in which
        the estimator has a value. ``kl`` is for the whole model, and repeats across parameters.
    counts : pandas.DataFrame
        ``size estimator replicates missing untrusted kl kl_se``. A missing replicate lacks a value
        for some parameter. An untrusted one failed a convergence check, and is still averaged.
    failures : pandas.DataFrame
        ``size estimator replicate status reason``, for each missing or untrusted replicate.
    errors : pandas.DataFrame
        ``size estimator replicate parameter error covered``, for paired comparisons.
    bayes : bool
        Whether the parameters were drawn from the prior.
    seed : int
    """

    table: pd.DataFrame
    counts: pd.DataFrame
    failures: pd.DataFrame
    errors: pd.DataFrame
    bayes: bool
    seed: int

    def plot(self, parameters: Sequence[str] | None = None) -> Figure:
        """Mean squared error and KL divergence against size; by default for 11 parameters."""
        from bayes_est.figures.studies import risk_figure

        return risk_figure(self.table, self.counts, parameters)

    def __repr__(self) -> str:
        shown = self.table.dropna(subset="mse").merge(self.counts[[*CELL, "kl_se"]])
        shown = pd.concat(rows for _, rows in shown.groupby("parameter", sort=False))
        cells = pd.DataFrame(
            {
                "size": shown["size"].map("{:,}".format),
                "estimator": shown.estimator,
                "mse": map(beside, shown.mse, shown.mse_se),
                "se": map(beside, shown.mse_se, shown.mse_se),
                "bias": map(beside, shown.bias, np.sqrt(shown.mse / self.counts.replicates[0])),
                "coverage": [at_place(each, -2) for each in shown.coverage],
                "kl": map(beside, shown.kl, shown.kl_se),
            }
        ).set_index(shown.parameter)
        kind = "Bayes risk" if self.bayes else "Risk at the given truth"
        title = f"{kind}, from {self.counts.replicates[0]:,} data sets a size (seed {self.seed})."
        return titled_table(title, cells, self._notes())

    def _notes(self) -> Iterator[str]:
        for (estimator, status), rows in self.failures.groupby(["estimator", "status"], sort=False):
            by_size = rows["size"].value_counts().sort_index()
            where = ", ".join(f"{count:,} of size {size:,}" for size, count in by_size.items())
            if len(rows) * len(ESTIMATORS) == self.counts.replicates.sum():
                where = "every data set"
            effect = "left out of its averages" if status == "missing" else "kept in its averages"
            yield f"{estimator} is {status} in {where} ({effect}). {rows.reason.mode()[0]}"


def tabulate(template: FormulaProblem, scores: list[dict], bayes: bool, seed: int) -> Risk:
    """From the rows of `score_replicate`. Fixed parameters are left out."""
    answers, names = pd.DataFrame(scores), template.reporter.names
    errors = answers[[*CELL, "replicate"]].merge(pd.Series(names, name="parameter"), how="cross")
    for column in ("error", "covered"):
        errors[column] = np.concatenate(list(answers[column]))
    estimated = ~template.constant[: len(names)]
    errors = errors[np.tile(estimated, len(answers))].reset_index(drop=True)
    if errors.error.isna().all():
        raise BayesEstError(f"No simulated data set could be fitted. {answers.reason[0]}")

    answers["missing"] = [np.isnan(each[estimated]).any() for each in answers.error]
    answers["untrusted"] = ~answers.missing & (answers.reason != "")
    answers["status"] = np.where(answers.missing, "missing", "untrusted")
    counts = answers.groupby(CELL, sort=False, as_index=False).agg(
        replicates=("kl", "size"),
        missing=("missing", "sum"),
        untrusted=("untrusted", "sum"),
        kl=("kl", "mean"),
        kl_se=("kl", "sem"),
    )
    squared = errors.assign(square=errors.error**2)
    table = squared.groupby([*CELL, "parameter"], sort=False, as_index=False).agg(
        mse=("square", "mean"),
        mse_se=("square", "sem"),
        bias=("error", "mean"),
        coverage=("covered", "mean"),
    )
    failed = answers[answers.missing | answers.untrusted].reset_index(drop=True)
    failures = failed[[*CELL, "replicate", "status", "reason"]]
    return Risk(table.merge(counts[[*CELL, "kl"]]), counts, failures, errors, bayes, seed)
