"""The sections that check the model, rather than the computation."""

from __future__ import annotations

import numpy as np

from bayes_est.after import variance
from bayes_est.after.loo import unreliable_rows
from bayes_est.after.rows import require_rows
from bayes_est.after.sensitivity import CONFLICT, INSENSITIVE, THRESHOLD
from bayes_est.data.design import row_label
from bayes_est.errors import BayesEstError
from bayes_est.problem.formula import FormulaProblem
from bayes_est.report import check_charts
from bayes_est.report.evidence import Evidence, require_finite
from bayes_est.report.parts import Section, Table
from bayes_est.report.predictive import MOST_ROWS, Check, Response, checks
from bayes_est.report.selection import MOST_PANELS
from bayes_est.views.facts import counted, some_names
from bayes_est.views.numbers import at_place, beside

INFLUENTIAL = 5
MOST_INFLUENTIAL = 15


def predictive(evidence: Evidence) -> Section:
    responses = evidence.responses
    found = [
        (f"{check.name} ({response.name})" if len(responses) > 1 else check.name, check)
        for response in responses
        for check in checks(response)
    ]
    if missed := [name for name, check in found if check.surprising]:
        shows = (
            f"Data simulated from the fit do not match the observed ones in: {some_names(missed)}. "
            "If that bears on your question, try another family or further terms."
        )
    else:
        shows = "Data simulated from the fit match the observed ones in each statistic below."
    header = ["Statistic", "Observed", "95% of simulations", "Share as extreme"]
    rows = [[name, *_check_cells(check)] for name, check in found]
    notes = []
    if len(responses[0].observed) == MOST_ROWS:
        notes.append(f"These checks use {MOST_ROWS:,} observations, chosen at random.")
    if evidence.spreads:
        notes.append(
            "Each row helped to estimate its own group's effect. With small groups, residuals "
            "therefore rise with the prediction, and calibration looks steep, even if the model is "
            "right."
        )
    return Section(
        shows,
        f"If the model is adequate, the data look like one more of its simulations. "
        f"{_how_to_read(responses[0])} A statistic is shaded if at most 1 in 200 "
        "simulations reach it.",
        doubtful=bool(missed),
        table=Table(header, rows, flagged=[check.surprising for _, check in found]),
        chart=check_charts.predictive(evidence),
        notes=notes,
    )


def _how_to_read(response: Response) -> str:
    if response.levels:
        return (
            "Each dot should lie on its bar, which spans 95% of the simulations, and a calibration "
            "curve should keep to its band."
        )
    residuals = (
        " About 95% of the residuals should lie in the band, with no curve or fan of their own."
    )
    return "Black should lie among the blue." + residuals * response.has_trend


def _check_cells(check: Check) -> list[str]:
    width = (check.high - check.low) / 2
    observed, low, high = (beside(x, width) for x in (check.observed, check.low, check.high))
    return [observed, f"{low} to {high}", f"{check.beyond:.3f}"]


def loo(evidence: Evidence) -> Section:
    result = evidence.loo
    bad, limit = unreliable_rows(result), f"{result.good_k:.2f}"
    shapes, elpd = result.pareto_k.to_numpy(), result.elpd_i.to_numpy()
    worst = np.argsort(-shapes, kind="stable")[: np.clip(bad, INFLUENTIAL, MOST_INFLUENTIAL)]
    header = ["Most influential", "Pareto k", "ELPD"]
    rows = [
        [_row_name(evidence, at), at_place(shapes[at], -2), at_place(elpd[at], -2)] for at in worst
    ]
    influence = f"No row has a Pareto k above {limit}."
    if bad:
        influence = (
            f"Pareto k is above {limit} for {bad:,} of {counted(len(shapes), 'row')}, so this "
            "estimate is unreliable: look for errors in those rows, or for terms that rest on "
            "them alone."
        )
    return Section(
        f"The expected log predictive density (ELPD) is {beside(result.elpd, result.se)}"
        f"\N{NBSP}±\N{NBSP}{beside(result.se, result.se)}, with {at_place(result.p, -1)} "
        f"effective parameters. {influence}",
        "ELPD scores how well each row is predicted from all the others. It is for comparing "
        "models of the same rows, and higher is better. A row with a high Pareto k moves the "
        "posterior on its own.",
        doubtful=bool(bad),
        table=Table(header, rows, flagged=list(shapes[worst] > result.good_k)),
        chart=check_charts.loo(evidence),
    )


def _row_name(evidence: Evidence, at: int) -> str:
    problem = evidence.fit.problem
    if isinstance(problem, FormulaProblem):
        return row_label(problem.design, at)
    return str(evidence.loo.pareto_k["row"].to_numpy()[at])


def r_squared(evidence: Evidence) -> Section | None:
    _require_formula_rows(evidence)
    if (found := variance.r_squared(evidence.fit)) is None:
        return None
    require_finite(np.array(found.mean))
    who = "The predictors and the groups" if evidence.spreads else "The predictors"
    return Section(
        f"R² is {found.mean:.2f} ({evidence.level} interval {found.lower:.2f} to "
        f"{found.upper:.2f}). {who} account for {found.mean:.0%} of the response's variance.",
        "Bayesian R² is the variance of the fitted values, as a share of that variance plus the "
        "residuals'. It describes these rows; leave-one-out says how new rows would fare.",
    )


def shares(evidence: Evidence) -> Section | None:
    if not evidence.spreads:
        return None
    _require_formula_rows(evidence)
    if (table := variance.group_shares(evidence.fit)) is None:
        raise BayesEstError(
            "This model has no single residual variance on the scale of its linear predictor, so "
            "there is no total to divide. The group sds are among the estimates."
        )
    require_finite(table.to_numpy())
    between = table["share"].iloc[:-1]
    rows = [
        [name, f"{share:.0%}", f"{lower:.0%} to {upper:.0%}"]
        for name, share, lower, upper in table.itertuples()
    ]
    return Section(
        f"Of the variance that the predictors leave, {between.sum():.0%} lies between the levels "
        f"of {' and '.join(between.index)}.",
        "The larger a grouping's share, the more alike are the rows within one of its groups. "
        "Shares are on the scale of the linear predictor.",
        table=Table(["Source", "Share", f"{evidence.level} interval"], rows),
    )


def _require_formula_rows(evidence: Evidence) -> None:
    problem = evidence.fit.problem
    if not isinstance(problem, FormulaProblem):
        raise BayesEstError(
            "R² and the share of variance between groups need a formula: a pm.Model does not say "
            "which of its variables are fitted values or group effects."
        )
    require_rows(problem, "Dividing the variance")
    require_finite(evidence.fit.run.draws.values)


def sensitivity(evidence: Evidence) -> Section:
    table, shown = evidence.sensitivity, check_charts.most_sensitive(evidence)
    flagged = table[table["diagnosis"] != INSENSITIVE].sort_values("prior", ascending=False)
    conflict = flagged["diagnosis"] == CONFLICT
    sentences = []
    if conflicting := some_names(list(flagged.index[conflict])):
        sentences.append(f"Both the priors and the data move {conflicting}, so they may conflict.")
    if determined := some_names(list(flagged.index[~conflict])):
        sentences.append(f"The priors, more than the data, determine {determined}.")
    advice = ["Check that you believe these priors, and refit with others to see what changes."]
    return Section(
        " ".join(sentences + advice) if sentences else "No estimate is sensitive to the priors.",
        "The priors, and then the likelihood, are made slightly stronger and weaker. A bar is how "
        f"far that shifts a posterior. A prior's bar under {THRESHOLD} means that it hardly "
        "matters; a long bar for the likelihood means only that the data inform the parameter.",
        doubtful=bool(sentences),
        chart=check_charts.sensitivity(evidence),
        notes=[f"The {len(shown)} most sensitive of {len(table):,} parameters are shown."]
        * (len(table) > MOST_PANELS),
    )
