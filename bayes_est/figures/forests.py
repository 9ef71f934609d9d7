"""Forest plots on one axis: of chosen parameters, and of a meta-analysis's studies."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError
from bayes_est.figures import canvas
from bayes_est.figures.canvas import BLUE, GREY, INK, ORANGE, PALE, Chart, Panel
from bayes_est.figures.densities import drawable
from bayes_est.figures.evidence import Evidence
from bayes_est.prediction.meta_analysis import MetaAnalysis, meta_analysis
from bayes_est.printing.ratios import Names, chosen_estimates, is_intercept, ratio_names
from bayes_est.printing.tables import estimate_text
from bayes_est.runner.record import FitRecord
from bayes_est.text.numbers import percent

MOST_ROWS = 200
INCHES = 6.2, 0.0
APART = 0.17
"""How far each of a row's two intervals stands from its middle."""
_POSTERIOR = ["lms", "lower", "upper"]


def shared_forest(
    fit: FitRecord,
    parameters: Names | None,
    exponentiate: bool | Names,
    interval: float | None,
    mle: bool,
) -> Chart:
    """One panel for each kind of ratio, and one for the rest."""
    if parameters is None:
        parameters = [x for x in ratio_names(fit, exponentiate) if not is_intercept(x)] or None
    rows = chosen_estimates(fit, parameters, interval, exponentiate)
    if not 0 < len(rows) <= MOST_ROWS:
        raise BayesEstError(
            f"A forest plot holds from 1 to {MOST_ROWS} parameters; there are {len(rows):,}. "
            "Choose them with parameters=."
        )
    level, mle = percent(interval or fit.settings.interval), mle and rows["mle"].notna().any()
    panels = [
        Panel("", partial(_draw_parameters, own, str(ratio), mle), rows=len(own))
        for ratio, own in rows.groupby("ratio", sort=False)
    ]
    legend = {f"posterior mean, {level} interval": BLUE}
    legend |= {f"MLE, {level} confidence interval": ORANGE} if mle else {}
    return Chart("large", panels, legend, inches=INCHES, columns=1)


def studies(evidence: Evidence, *, exponentiate: bool = False) -> Chart:
    found, level = meta_analysis(evidence.fit, exponentiate), evidence.level
    (response,) = evidence.fit.problem.formula("studies").design.responses
    name = f"exp({response})" if exponentiate else response
    legend = {f"own estimate, {level} interval": GREY}
    if found.shrunken is not None:
        legend["fitted" if found.prediction is None else "shrunken"] = BLUE
    legend["pooled"] = INK
    if found.prediction is not None:
        legend["a new study like it" if found.has_moderators else "a new study"] = PALE
    panel = Panel("", partial(_draw_studies, found, name, exponentiate), rows=len(found.own) + 3)
    return Chart("large", [panel], legend, inches=(7.2, 0))


def _draw_parameters(rows: pd.DataFrame, ratio: str, mle: bool, axes: Axes) -> None:
    places = np.arange(len(rows))
    _intervals(axes, places - APART * mle, rows[_POSTERIOR], "o", BLUE)
    if mle:
        _intervals(axes, places + APART, rows[["mle", "mle_lower", "mle_upper"]], "D", ORANGE, 0.7)
    _name_rows(axes, places, rows.index)
    _text_column(axes, places, estimate_text(rows))
    # A nearly flat likelihood has a vast interval, which may not squeeze the posterior to a dot.
    reach = rows[["mle_lower", "mle_upper"]].to_numpy() if mle else np.empty(0)
    _set_axis(axes, rows[_POSTERIOR].to_numpy(), reach, ratio or "estimate", bool(ratio))


def _draw_studies(found: MetaAnalysis, name: str, ratios: bool, axes: Axes) -> None:
    count, shrunken, new = len(found.own), found.shrunken, found.prediction
    places, last = np.arange(count), count + 0.5
    _intervals(axes, places - APART * (shrunken is not None), found.own, "s", GREY, 0.8)
    if shrunken is not None:
        _intervals(axes, places + APART, shrunken[_POSTERIOR], "o", BLUE, 0.8)
    centre, low, high = drawable(found.pooled[_POSTERIOR].to_numpy()[0])
    axes.fill([low, centre, high, centre], last + np.array([0, 0.35, 0, -0.35]), color=INK, lw=0)
    axes.axvline(centre, color=INK, linewidth=0.5, zorder=0)
    names = [*found.own.index, "Pooled" + ", mean moderators" * found.has_moderators]
    texts = [*(estimate_text(shrunken) if shrunken is not None else [""] * count)]
    texts += estimate_text(found.pooled)
    named = [*places, last]
    if new is not None:
        at = places if found.has_moderators else [last + 1]
        lower, upper = drawable(new.to_numpy()).T
        size, alpha = (0.8, 0.35) if found.has_moderators else (0.35, 1)
        axes.barh(at, upper - lower, size, lower, color=PALE, alpha=alpha, zorder=0)
        if not found.has_moderators:
            names, named = [*names, "Prediction interval"], [*named, *at]
            texts += estimate_text(new)
    _name_rows(axes, named, names)
    own = estimate_text(found.own)
    if shrunken is None:
        _text_column(axes, named, own + texts[count:])
    else:
        _text_column(axes, [-1, *places], ["Own estimate", *own])
        _text_column(axes, [-1, *named], ["Posterior", *texts], after=max(12, *map(len, own)) + 2)
    shown = [
        x[["lower", "upper"]] for x in (found.own, found.pooled, shrunken, new) if x is not None
    ]
    _set_axis(axes, np.vstack(shown), np.empty(0), name, ratios)


def _intervals(
    axes: Axes, places: Any, rows: pd.DataFrame, marker: str, colour: str, size: float = 1.0
) -> None:
    centre, lower, upper = drawable(rows.to_numpy()).T
    axes.hlines(places, lower, upper, color=colour, linewidth=1.6 * size)
    axes.plot(centre, places, marker, color=colour, markersize=5 * size)


def _name_rows(axes: Axes, places: Any, names: Any) -> None:
    """From the top down."""
    axes.set_yticks(places, list(map(canvas.label, names)), color=INK)
    axes.set_ylim(places[-1] + 0.7, -0.7)
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)


def _text_column(axes: Axes, places: Any, texts: Sequence[str], after: int = 0) -> None:
    """To the right of the axes, `after` so many characters."""
    for place, text in zip(places, texts, strict=True):
        axes.annotate(
            text.replace("-", "−"),
            (1, place),
            (6 + 4.9 * after, 0),
            xycoords=axes.get_yaxis_transform(),
            textcoords="offset points",
            va="center",
            color=canvas.MUTED if place >= 0 else INK,
            annotation_clip=False,
        )


def _set_axis(axes: Axes, values: Floats, reach: Floats, name: str, ratios: bool) -> None:
    """It holds the values and no effect, and goes as far again towards `reach`."""
    values, reach = (drawable(np.log(x) if ratios else x) for x in (values, reach))
    low, high = np.nanmin(np.append(values, 0)), np.nanmax(np.append(values, 0))
    span = high - low or 1.0
    reach = np.clip(reach, low - span / 2, high + span / 2)
    low, high = np.nanmin(np.append(reach, low)), np.nanmax(np.append(reach, high))
    if ratios:
        canvas.log_axis(axes, "x", *np.exp(np.clip([low, high], -300, 300)))
    else:
        axes.set_xlim(low - span / 25, high + span / 25)
    axes.axvline(float(ratios), color=GREY, linewidth=0.8, linestyle=":", zorder=0)
    axes.set_xlabel(canvas.label(name, 60) + " (log scale)" * ratios)
