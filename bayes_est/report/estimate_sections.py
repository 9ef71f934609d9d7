"""The sections on the estimates: their values, and what made them what they are."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bayes_est.comparison import lms_against_mle as gaps
from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.estimators.mle.result import BOUNDARY, mle_fact
from bayes_est.figures import estimates as estimate_charts
from bayes_est.figures.effects import alike, curves_of, drawable_columns, effects_chart
from bayes_est.figures.evidence import Evidence
from bayes_est.figures.selection import MOST_PANELS, MOST_ROWS
from bayes_est.prediction.curves import Curves, Effort, effect_columns
from bayes_est.printing import facts
from bayes_est.printing.ratios import IMPRECISE
from bayes_est.report.parts import Section, Table
from bayes_est.text.numbers import at_place, beside
from bayes_est.text.summaries import counted, some_names

QUICK = Effort(points=24, evaluations=4e7)
MOST_EFFECTS = 6
MOST_NAMED_LEVELS = 20
WEAKLY_LEARNT = 0.5
"""From this ratio of the posterior's width to the prior's, the prior still has a large say."""


def estimates(evidence: Evidence) -> Section:
    fit, places = evidence.fit, evidence.tabled
    cells = facts.estimates_table(fit, int(places.max()) >= len(evidence.summary)).iloc[places]
    rows = evidence.everything.iloc[places]
    cells["R-hat"] = [at_place(r_hat, -3) for r_hat in rows["r_hat"]]
    cells["ESS"] = [at_place(ess, 0) for ess in fit.run.estimates.raw.least_ess[places]]
    moving = evidence.everything[evidence.everything["sd"] > 0]
    if not fit.diagnostics.ok:
        shows = "These numbers are here to help find the fault. Do not report them."
    else:
        error = (moving["mcse"] / moving["sd"]).max()
        shows = f"No Monte Carlo error exceeds {np.ceil(1000 * error) / 10:g}% of its posterior sd."
    failing = evidence.badness[places] > 1
    return Section(
        shows,
        f"{facts.legend(fit)} ESS is how many independent draws the chains are worth."
        + " Shaded rows fail the check of R-hat or ESS." * bool(failing.any()),
        table=Table(["Parameter", *cells.columns], list(cells.itertuples()), flagged=list(failing)),
        notes=[
            *(f"MLE of {why}." for why in mle_fact(fit.mle).lines[1:]),
            *evidence.row_notes,
        ],
    )


def effects(evidence: Evidence) -> Section | None:
    fit = evidence.fit
    encoding = fit.problem.formula("A plot of effects").design.encoding
    if not (columns := list(effect_columns(encoding))):
        return None
    if not fit.diagnostics.ok:
        raise BayesEstError("The draws cannot be trusted, and so neither can a curve made of them.")
    asked = drawable_columns(encoding, columns)[:MOST_EFFECTS]
    found = alike([partial(_quick_curves, evidence, *each) for each in asked], QUICK)
    shown = {name for each in found for name in (each.x, *(key.name for key in each.keys))}
    rest = [x for x, _ in columns if x not in shown]
    chart = effects_chart(found, evidence.level)
    panels = [replace(each, title=each.title or found[0].x) for each in chart.panels[:MOST_PANELS]]
    notes = [f"Not shown: {some_names(rest)}."] * bool(rest)
    notes += [f"The first {MOST_PANELS} panels are shown."] * (len(chart.panels) > MOST_PANELS)
    doubts = (doubt for each in found for doubt in each.fitted.attrs.get("warnings", ()))
    if not all(doubt.startswith(IMPRECISE) for doubt in doubts):
        notes.append("Some points of these curves fail the check of R-hat or ESS. Take more draws.")
    return Section(
        f"How the {found[0].scale.partition(', ')[0]} moves with each predictor.",
        "A band is for the mean, and is narrower than the data's scatter. The data are not "
        "adjusted for the other predictors, so a curve need not run through them.",
        chart=replace(chart, panels=panels),
        notes=notes,
    )


def _quick_curves(evidence: Evidence, x: str, by: str | None, effort: Effort) -> Curves:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        try:
            return curves_of(evidence, x, by, {}, effort)
        except BayesEstError:
            # There may be too many curves, or x may move rows into groups that do not exist.
            return curves_of(evidence, x, None, {"groups": "typical"}, effort)


def forest(evidence: Evidence) -> Section:
    chart, summary = estimate_charts.forest(evidence), evidence.summary
    both = summary[(summary["sd"] > 0) & summary["mle"].notna()]
    outside = both.index[~both["mle"].between(both["lower"], both["upper"])]
    if both.empty:
        shows = "There is no MLE to set beside these estimates."
    elif outside.empty:
        shows = "Every MLE lies inside its posterior interval."
    else:
        shows = f"The MLE lies outside the posterior interval for {some_names(list(outside))}."
    return Section(
        shows,
        "Each row has its own axis, so read the numbers before comparing two rows. A "
        "dotted line marks zero where it is near.",
        chart=chart,
        notes=evidence.row_notes,
    )


def differences(evidence: Evidence) -> Section:
    fit, summary = evidence.fit, evidence.summary
    absent = {n: why for n, why in fit.mle.reasons.items() if np.isnan(summary["mle"][n])}
    if absent and summary["mle"][~fit.problem.constant[: len(summary)]].isna().all():
        raise BayesEstError(f"There is no MLE: {'; '.join(dict.fromkeys(absent.values()))}.")
    if not fit.diagnostics.ok:
        raise BayesEstError("The draws cannot be trusted, so a gap may be an error of sampling.")
    found = gaps.differences(fit, summary)
    pooled = list(gaps.poolings(evidence.effect_blocks, evidence.effects))
    rows = [
        *([name, "–", "no MLE", f"{why[0].upper()}{why[1:]}."] for name, why in absent.items()),
        *(_difference_row(each, summary, fit.mle.reasons.get(each.name, "")) for each in found),
        *(_pooling_row(each, summary) for each in pooled),
    ]
    shows = f"Every LMS estimate is within {gaps.MATERIAL} posterior sd of its MLE."
    if found:
        shows = (
            f"LMS and MLE are {gaps.MATERIAL} posterior sd or more apart for {len(found):,} of "
            f"{counted(len(summary), 'parameter')}."
        )
    elif absent:
        shows = f"Where there is an MLE, the LMS estimate is within {gaps.MATERIAL} sd of it."
    reading = (
        "A gap is LMS less MLE, in posterior sds, and is no fault. The prior moves the posterior's "
        "peak away from the MLE, and skew moves its mean away from that peak."
    )
    if evidence.effect_blocks:
        reading += (
            " Pooling is the effect of averaging over the group sds, which the MLE holds still."
        )
    header = ["Parameter", "Gap", "Reason", "How"]
    return Section(
        shows,
        reading,
        table=Table(header, rows[:MOST_ROWS], words=2) if rows else None,
        notes=[f"{len(rows) - MOST_ROWS:,} more are not shown."] * (len(rows) > MOST_ROWS),
    )


def _difference_row(difference: gaps.Difference, summary: pd.DataFrame, state: str) -> list[str]:
    row, gap = summary.loc[difference.name], f"{difference.gap:+.2f} sd"
    lms, mle = (beside(row[column], row["sd"]) for column in ("lms", "mle"))
    edge = ", on the edge of its range" * (state == BOUNDARY)
    how = f"LMS {lms} against MLE {mle}{edge}."
    if not difference.parts:
        unsplit = "The posterior has no single peak at which to tell the two apart."
        return [difference.name, gap, "prior or skew", f"{how} {unsplit}"]
    parts = sorted(difference.parts.items(), key=lambda item: -abs(item[1]))
    causes = [_cause(cause, part) for cause, part in parts if abs(part) >= gaps.MATERIAL / 5]
    return [difference.name, gap, " and ".join(difference.causes), " ".join([how, *causes])]


def _cause(cause: str, part: float) -> str:
    way, tail = ("up", "right") if part > 0 else ("down", "left")
    size = f"{abs(part):.2f} sd"
    sentences = {
        "prior": f"The priors pull the peak {way} by {size}.",
        "skew": f"The posterior leans to the {tail}, which moves its mean {way} by {size}.",
        "pooling": f"Averaging over the amount of pooling moves the mean {way} by {size}.",
    }
    return sentences[cause]


def _pooling_row(pooling: gaps.Pooling, summary: pd.DataFrame) -> list[str]:
    sd, size = summary.loc[pooling.sd_name], max(pooling.lms_spread, pooling.mle_spread) / 10
    amount = "less" if pooling.lms_spread > pooling.mle_spread else "more"
    how = (
        f"The posterior pools these effects {amount} than the MLE does: their sd is "
        f"{beside(pooling.lms_spread, size)} against {beside(pooling.mle_spread, size)}. The MLE "
        f"holds {pooling.sd_name} at {beside(sd['mle'], sd['sd'])}; the posterior averages over "
        f"values about {beside(sd['lms'], sd['sd'])}."
    )
    return [f"{pooling.name}[…]", "", "pooling", how]


def groups(evidence: Evidence) -> Section | None:
    if not evidence.effect_blocks:
        return None
    effects = pd.concat(evidence.effects.iloc[block.effects] for block in evidence.effect_blocks)
    clear = int(((effects["lower"] > 0) | (effects["upper"] < 0)).sum())
    vectors = sum(len(block.columns) for block in evidence.effect_blocks)
    return Section(
        f"The {evidence.level} interval leaves out zero for {clear or 'none'} of the "
        f"{len(effects):,} group effects.",
        "Each effect is a group's departure from the population. It is pulled towards zero, and "
        "more so where the group has few rows.",
        chart=estimate_charts.group_effects(evidence, None, MOST_NAMED_LEVELS),
        notes=[f"The first {MOST_PANELS} of {vectors} vectors are shown."]
        * (vectors > MOST_PANELS),
    )


def prior_posterior(evidence: Evidence) -> Section:
    known = [update for update in evidence.updates if not np.isnan(update.ratio)]
    if weak := [update.name for update in known if update.ratio >= WEAKLY_LEARNT]:
        shows = f"The posterior is at least half as wide as the prior for {some_names(weak)}."
    elif known:
        shows = "Each of these posteriors is less than half as wide as its prior."
    else:
        shows = "No prior here can be compared with its posterior."
    return Section(
        shows,
        "Both densities share one scale, around the posterior. A prior that lies flat along the "
        "bottom had little say; one that resembles the posterior was barely changed by the data. "
        "Widths are those of the central 95%.",
        chart=estimate_charts.prior_posterior(evidence),
        notes=evidence.panel_notes,
    )
