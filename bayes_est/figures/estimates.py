"""Forest plots, and each prior against its posterior.

ArviZ's forest has one axis for all its rows and no place for an MLE, and its prior plot spans the
prior, in which a posterior is a spike. So these are drawn here, from ArviZ's densities.
"""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_est.comparison.lms_against_mle import effect_vectors
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.figures import canvas
from bayes_est.figures.canvas import BLUE, GREY, ORANGE, Chart, Panel
from bayes_est.figures.densities import Curve, drawable
from bayes_est.figures.evidence import Evidence
from bayes_est.figures.forests import shared_forest
from bayes_est.figures.selection import MOST_PANELS
from bayes_est.printing.ratios import Names

MOST_LABELLED = 120
MOST_LEVELS = 150
_COLUMNS = ["lms", "lower", "upper", "mle", "mle_lower", "mle_upper"]


def forest(
    evidence: Evidence,
    *,
    parameters: Names | None = None,
    exponentiate: bool | Names = False,
    interval: float | None = None,
    mle: bool = True,
) -> Chart:
    """Each parameter on an axis of its own; with any option, the chosen ones on one axis."""
    if parameters is not None or exponentiate or interval is not None or not mle:
        return shared_forest(evidence.fit, parameters, exponentiate, interval, mle)
    rows = evidence.everything.iloc[evidence.tabled]
    moving = rows[~evidence.fit.problem.constant[evidence.tabled]]
    values = pd.DataFrame(drawable(moving[_COLUMNS].to_numpy()), moving.index, _COLUMNS)
    panels = [
        Panel(name, partial(_draw_row, values.loc[name], *limits))
        for name, *limits in _axis_limits(values).itertuples()
    ]
    legend = {f"LMS, {evidence.level} posterior interval": BLUE}
    if moving["mle"].notna().any():
        legend[f"MLE, {evidence.level} confidence interval"] = ORANGE
    return Chart("row", panels, legend)


def groups(evidence: Evidence, *, term: Names | None = None) -> Chart:
    """Every level under its name, as far as a page can hold them."""
    return group_effects(evidence, term, MOST_LABELLED)


def group_effects(evidence: Evidence, term: Names | None, most_named: int) -> Chart:
    """`term` names vectors of effects, as in ``Intercept|g``, or all those of a grouping."""
    if not (blocks := evidence.effect_blocks):
        raise BayesEstError("Group effects need a formula with a group term, such as (1 | g).")
    vectors = {name: rows for name, _, rows in effect_vectors(blocks, evidence.effects)}
    chosen = list(vectors)[:MOST_PANELS]
    if term is not None:
        valid = {name: [name] for name in vectors}
        for block in blocks:
            valid.setdefault(block.group, []).extend(block.variables)
        asked = list(term) if isinstance(term, list | tuple) and term else [term]
        for name in (name for name in asked if not isinstance(name, str) or name not in valid):
            raise unknown_name("term", name, valid)
        chosen = list(dict.fromkeys(each for name in asked for each in valid[str(name)]))
    panels = []
    for name in chosen:
        levels = len(vectors[name])
        draw = partial(_draw_levels, vectors[name], levels <= most_named)
        panels.append(Panel(name, draw, _levels_note(levels), levels * (levels <= most_named)))
    legend = {f"LMS, {evidence.level} interval": BLUE}
    if evidence.effects["mle"].notna().any():
        legend["conditional mode at the MLE"] = ORANGE
    return Chart("large", panels, legend)


def prior_posterior(evidence: Evidence) -> Chart:
    panels = [
        Panel(
            update.name, partial(_draw_update, update.prior, update.posterior), _note(update.ratio)
        )
        for update in evidence.updates
    ]
    return Chart("small", panels, {"posterior": BLUE, "prior": ORANGE})


def _axis_limits(values: pd.DataFrame) -> pd.DataFrame:
    """Each row's own range, or that of all its term's levels where it stays readable in it."""
    core = values[_COLUMNS[:4]]
    low, high = core.min(axis=1), core.max(axis=1)
    span = high - low
    # A nearly flat likelihood has a vast interval, which may not squeeze the posterior to a dot.
    low = np.fmin(low, values["mle_lower"].clip(lower=low - span))
    high = np.fmax(high, values["mle_upper"].clip(upper=high + span))
    terms = [name.partition("[")[0] for name in values.index]
    least, most = low.groupby(terms).transform("min"), high.groupby(terms).transform("max")
    shared = span.groupby(terms).transform("min") > (most - least) / 12
    return pd.DataFrame({"low": least.where(shared, low), "high": most.where(shared, high)})


def _draw_row(row: pd.Series, low: float, high: float, axes: Axes) -> None:
    if row[["lower", "upper"]].isna().any():
        canvas.say(axes, "The draws overflow or are not numbers")
        return
    span = max(high - low, 1e-12 * abs(high)) or 1.0
    if low - span / 2 < 0 < high + span / 2:
        axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
        low, high = min(low, 0), max(high, 0)
    axes.hlines(0.7, row["lower"], row["upper"], color=BLUE, linewidth=2)
    axes.hlines(0.3, row["mle_lower"], row["mle_upper"], color=ORANGE)
    axes.plot(row["lms"], 0.7, "o", color=BLUE, markersize=5.5)
    axes.plot(row["mle"], 0.3, "D", color=ORANGE, markersize=4)
    axes.set(xlim=(low - span / 25, high + span / 25), ylim=(0, 1))
    canvas.spell_out_ticks(axes)
    canvas.hide_heights(axes)


def _levels_note(levels: int) -> str:
    return f"{MOST_LEVELS} of {levels:,} levels, evenly by rank" if levels > MOST_LEVELS else ""


def _draw_levels(rows: pd.DataFrame, few: bool, axes: Axes) -> None:
    kept = np.unique(np.linspace(0, len(rows) - 1, MOST_LEVELS).round().astype(int))
    rows = rows.sort_values("lms").iloc[kept]
    lms, lower, upper, mle = drawable(rows[_COLUMNS[:4]].to_numpy()).T
    places = np.arange(len(rows))
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    axes.hlines(places, lower, upper, color=BLUE if few else canvas.PALE, lw=1.3 if few else 0.7)
    axes.plot(lms, places, "o", color=BLUE, markersize=4.5 if few else 2)
    axes.plot(mle, places, "D", color=ORANGE, markersize=2.8 if few else 1.2)
    axes.set_ylim(-0.7, len(rows) - 0.3)
    axes.set_xlabel("departure from the population")
    if few:
        axes.set_yticks(places, [canvas.label(level, 24) for level in rows.index], fontsize=7.5)
    else:
        axes.set(yticks=[], ylabel="levels, in order of effect")


def _note(ratio: float) -> str:
    if np.isnan(ratio):
        return "no prior to draw from"
    share = "under 1%" if ratio < 0.01 else f"{ratio:.0%}"
    return f"{share} of the prior's width"


def _draw_update(prior: Curve | None, posterior: Curve | None, axes: Axes) -> None:
    if posterior is None:
        canvas.say(axes, "No density: the draws are\nstuck or not finite")
        return
    low = max(posterior.x[0], posterior.low - posterior.width / 2)
    high = min(posterior.x[-1], posterior.high + posterior.width / 2)
    for curve, colour in ((prior, ORANGE), (posterior, BLUE)):
        if curve is not None:
            axes.fill_between(curve.x, curve.height, color=colour, alpha=0.15, linewidth=0)
            axes.plot(curve.x, curve.height, color=colour, zorder=3)
    if prior is not None:
        # Some of the prior on each side, and its bulk too if the posterior lies outside that.
        middle = (prior.low + prior.high) / 2
        bulk = [] if prior.low < high and low < prior.high else [middle]
        around = np.clip([low - posterior.width, high + posterior.width], prior.x[0], prior.x[-1])
        low, high = min(low, *around, *bulk), max(high, *around, *bulk)
    axes.set_xlim(low - (high - low) / 30, high + (high - low) / 30)
    canvas.spell_out_ticks(axes)
    axes.set_ylim(bottom=-0.03 * axes.get_ylim()[1])
    canvas.hide_heights(axes)
