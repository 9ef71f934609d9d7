"""The result of a risk study."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayes_est.errors import BayesEstError
from bayes_est.studies.risk.replicate import ESTIMATORS, Outcome, Study, Trial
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


def tabulate(
    study: Study, trials: Sequence[Trial], outcomes: Sequence[Outcome], bayes: bool
) -> Risk:
    template = study.scenario.template
    estimated = ~template.constant[: len(template.reporter.names)]
    names = np.array(template.reporter.names, dtype=object)[estimated]
    errors = np.concatenate([each.errors[:, estimated] for each in outcomes])
    covered = np.concatenate([each.covered[:, estimated] for each in outcomes])
    if np.isnan(errors).all():
        raise BayesEstError(f"No simulated data set could be fitted. {outcomes[0].reasons[0]}")

    answers = pd.DataFrame(
        [(trial.size, name, trial.number) for trial in trials for name in ESTIMATORS],
        columns=[*CELL, "replicate"],
    )
    each = answers.loc[answers.index.repeat(len(names))].reset_index(drop=True)
    each = each.assign(
        parameter=np.tile(names, len(answers)), error=errors.ravel(), covered=covered.ravel()
    )
    answers = answers.assign(
        missing=np.isnan(errors).any(axis=1),
        kl=np.concatenate([outcome.kl for outcome in outcomes]),
        reason=[reason for outcome in outcomes for reason in outcome.reasons],
    )
    answers["untrusted"] = ~answers.missing & (answers.reason != "")
    answers["status"] = np.where(answers.missing, "missing", "untrusted")

    counts = _averaged(
        answers,
        CELL,
        replicates=("kl", "size"),
        missing=("missing", "sum"),
        untrusted=("untrusted", "sum"),
        kl=("kl", "mean"),
        kl_se=("kl", "sem"),
    )
    table = _averaged(
        each.assign(square=each.error**2),
        [*CELL, "parameter"],
        mse=("square", "mean"),
        mse_se=("square", "sem"),
        bias=("error", "mean"),
        coverage=("covered", "mean"),
    ).merge(counts[[*CELL, "kl"]])
    failed = answers.loc[
        answers.missing | answers.untrusted, [*CELL, "replicate", "status", "reason"]
    ]
    return Risk(table, counts, failed.reset_index(drop=True), each, bayes, study.settings.seed)


def _averaged(frame: pd.DataFrame, by: list[str], **columns: tuple[str, str]) -> pd.DataFrame:
    return frame.groupby(by, sort=False).agg(**columns).reset_index()
