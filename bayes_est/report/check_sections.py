"""The sections that check the model, rather than the computation."""

from collections.abc import Iterator

import numpy as np

from bayes_est.comparison.loo import unreliable_rows
from bayes_est.comparison.prior_sensitivity import CONFLICT, INSENSITIVE, THRESHOLD
from bayes_est.errors import BayesEstError
from bayes_est.figures import checks as check_charts
from bayes_est.figures import predictive as predictive_charts
from bayes_est.figures.evidence import Evidence, require_finite
from bayes_est.figures.selection import MOST_PANELS
from bayes_est.goodness_of_fit import variance
from bayes_est.goodness_of_fit.predictive import (
    FALSE_ALARMS,
    MOST_COVARIATES,
    MOST_LEVELS,
    SURPRISING,
    Check,
    checks,
)
from bayes_est.goodness_of_fit.responses import FEWEST_FOR_TRENDS, Response
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.report.parts import Section, Table
from bayes_est.text.numbers import at_place, beside, place_of
from bayes_est.text.summaries import counted, some_names

INFLUENTIAL = 5
MOST_INFLUENTIAL = 15


def predictive(evidence: Evidence) -> Section:
    responses, has_more = evidence.responses
    found = [
        (f"{response.name}: " * (len(responses) > 1) + check.label, check)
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
    header = ["Statistic", "Observed", "95% of simulations", "p"]
    rows = [[name, *_check_cells(check)] for name, check in found]
    notes = dict.fromkeys(note for response in responses for note in _notes(response))
    return Section(
        shows,
        "If the model is adequate, the data look like one more of its simulations. "
        f"{_how_to_read(responses[0])} A statistic is shaded if its two-sided p is at most "
        f"{SURPRISING}, which a true model gives at most 1 time in {1 / FALSE_ALARMS:.0f}.",
        doubtful=bool(missed),
        table=Table(header, rows, flagged=[check.surprising for _, check in found]),
        chart=predictive_charts.predictive(evidence),
        notes=[*notes, *[f"Only the first {len(responses)} responses are checked."] * has_more],
    )


def _how_to_read(response: Response) -> str:
    if response.levels:
        return "Each dot should lie on its bar, which spans 95% of the simulations."
    return (
        "Black should lie among the blue. A quantile residual is a row's rank among its "
        "simulations, as a standard normal score, so it should show no curve or fan."
    )


def _notes(response: Response) -> Iterator[str]:
    rows = len(response.observed)
    if rows >= FEWEST_FOR_TRENDS and (response.drawn.covariates or not response.levels):
        yield (
            "Calibration, curvature, fanning, trends and slopes are in standard errors. Brackets "
            "name the column where one is largest."
        )
    if rows < response.drawn.total:
        yield f"These checks use a random {rows:,} of {response.drawn.total:,} observations."
    if len(response.levels) > MOST_LEVELS:
        yield f"Only the first {MOST_LEVELS} of {len(response.levels):,} levels are checked."
    if len(response.drawn.covariates) > MOST_COVARIATES:
        yield f"Only {MOST_COVARIATES} of the predictors' columns are searched for patterns."
    if response.is_crowded:
        yield (
            "With so many coefficients for so few rows, even a true model's simulations vary more "
            "than its data. The checks allow for that, and so miss smaller faults."
        )
    if response.is_imputed:
        yield (
            "A row whose event was seen does not show when it would have been censored. The "
            "simulated curves use an estimate of those times, and the statistics need none."
        )


def _check_cells(check: Check) -> list[str]:
    width = (check.high - check.low) / 2
    observed, low, high = (beside(x, width) for x in (check.observed, check.low, check.high))
    return [observed, f"{low} to {high}", f"{check.p:.3f}"]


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
            "estimate is unreliable. fit.loo(refit=True) refits them; look too for errors in "
            "those rows, or for terms that rest on them alone."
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
    return evidence.fit.problem.row_name(at, evidence.loo.pareto_k["row"].to_numpy()[at])


def r_squared(evidence: Evidence) -> Section | None:
    design = _require_formula_rows(evidence).design
    if (found := variance.r_squared(evidence.fit)) is None:
        return None
    require_finite(np.array(found.mean))
    mean, mcse, interval = _share_cells(found.mean, found.mcse, found.lower, found.upper, "")
    first = design.predictors[0]
    bases = [term.is_basis for term in first.effects]
    parts = {
        "the predictors": np.ptp(first.matrix, axis=0).any() or first.nonlinear or any(bases),
        "the offset": first.offset is not None,
        "the groups": not all(bases),
    }
    return Section(
        f"R² is {mean} ({evidence.level} interval {interval}; Monte Carlo error {mcse}). That is "
        f"the share explained by {' and '.join(name for name, there in parts.items() if there)} "
        f"in the variance of {found.of}.",
        "Bayesian R² is the variance of the fitted values, as a share of that variance plus the "
        "residuals'. It describes these rows; leave-one-out says how new rows would fare.",
    )


def shares(evidence: Evidence) -> Section | None:
    if not evidence.effect_blocks:
        return None
    design = _require_formula_rows(evidence).design
    if (table := variance.group_shares(evidence.fit)) is None:
        raise BayesEstError(
            "This model has no single residual variance on the scale of its linear predictor, so "
            "there is no total to divide. The group sds are among the estimates."
        )
    require_finite(table["share"].to_numpy())
    share, mcse, lower, upper = table.iloc[-1]
    between, _, interval = _share_cells(1 - share, mcse, 1 - upper, 1 - lower, "%")
    shows = (
        f"Of the variance that the predictors leave, {between} lies between the levels of "
        f"{' and '.join(table.index[:-1])} ({evidence.level} interval {interval})."
    )
    reading = "The larger a grouping's share, the more alike are the rows within one of its groups."
    if design.se is not None:
        shows = f"I² is {between}. {shows}"
        reading = "The residual is a typical row's sampling variance, after Higgins and Thompson."
    return Section(
        shows,
        f"{reading} Shares are on the scale of the linear predictor.",
        table=Table(
            ["Source", "Share", "MCSE", f"{evidence.level} interval"],
            [
                [name, *_share_cells(m, e, low, high, "%")]
                for name, m, e, low, high in table.itertuples()
            ],
        ),
    )


def _share_cells(mean: float, mcse: float, lower: float, upper: float, unit: str) -> list[str]:
    """A share, its error and its interval: to hundredths, or finer if the interval is narrow."""
    shift = 2 * (unit == "%")
    place = int(np.clip(place_of((upper - lower) / 4) or -2, -6, -2)) + shift
    mean, mcse, lower, upper = (x * 10**shift for x in (mean, mcse, lower, upper))
    centre, low, high = (at_place(x, place) + unit for x in (mean, lower, upper))
    return [centre, beside(mcse, mcse, 1) + unit, f"{low} to {high}"]


def _require_formula_rows(evidence: Evidence) -> FormulaProblem:
    problem = evidence.fit.problem.formula("Dividing the variance")
    problem.require_rows("Dividing the variance")
    require_finite(evidence.fit.run.draws.values)
    return problem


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
