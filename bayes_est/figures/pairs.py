"""Each parameter's draws against each other's, with the divergences marked."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_est.arrays import Floats, Mask, evenly
from bayes_est.errors import BayesEstError
from bayes_est.figures import canvas, selection
from bayes_est.figures.canvas import BLUE, PALE, RED, Chart, Panel
from bayes_est.figures.densities import drawable, varies
from bayes_est.figures.evidence import Evidence
from bayes_est.prediction.curves import is_wide
from bayes_est.printing.ratios import Names
from bayes_est.text.summaries import counted

USUAL, MOST = 5, 10
MOST_DOTS = 3000


def pairs(evidence: Evidence, *, parameters: Names | None = None) -> Chart:
    fit = evidence.fit
    places = selection.shown(fit, USUAL, moving=True)
    if parameters is not None:
        places = pd.Index(fit.problem.names).get_indexer(fit.summary(parameters=parameters).index)
    draws = fit.run.draws
    places = np.array([at for at in places if varies(draws.values[at])])
    if not 2 <= len(places) <= MOST:
        raise BayesEstError(
            f"A pairs plot needs from 2 to {MOST} parameters whose draws vary; there are "
            f"{len(places):,}. Choose them with parameters=."
        )
    names = [_on_two_lines(canvas.label(fit.problem.names[at])) for at in places]
    values = drawable(draws.values[places].reshape(len(places), -1))
    diverging = np.broadcast_to(draws.stats.get("diverging", False), draws.values.shape[1:])
    draw = partial(_draw_cell, names, values, diverging.ravel().astype(bool))
    panels = [Panel("", partial(draw, *cell)) for cell in np.ndindex(len(names), len(names))]
    legend = {"draws": BLUE, counted(draws.divergences, "divergence"): RED}
    side = max(1.15, 5 / len(names) - 0.3)
    return Chart("small", panels, legend, inches=(side, side), columns=len(names))


def _on_two_lines(name: str) -> str:
    """A long name is broken near its middle, before a sign if it has one there."""
    if len(name) <= 18:
        return name
    at = min(range(len(name)), key=lambda k: abs(k - len(name) / 2) + 7 * (name[k] not in "|:[( _"))
    return f"{name[:at]}\n{name[at:]}"


def _draw_cell(
    names: Sequence[str], values: Floats, diverging: Mask, row: int, column: int, axes: Axes
) -> None:
    x, y = values[column], values[row]
    if column > row:
        axes.remove()
        return
    if column == row:
        spaced = np.geomspace if is_wide(x) else np.linspace
        axes.hist(x[~np.isnan(x)], spaced(np.nanmin(x), np.nanmax(x), 31).tolist(), color=PALE)
        axes.plot(x[diverging], np.zeros(diverging.sum()), "|", color=RED, markersize=8)
        canvas.hide_heights(axes)
    else:
        kept = evenly(len(x), MOST_DOTS)
        axes.scatter(x[kept], y[kept], 3, BLUE, alpha=0.25, lw=0, rasterized=True)
        axes.scatter(x[diverging], y[diverging], 9, RED, lw=0, rasterized=True)
        _set_scale(axes, "y", y, names[row] if column == 0 else "")
    _set_scale(axes, "x", x, names[column] if row == len(names) - 1 else "")


def _set_scale(axes: Axes, which: Literal["x", "y"], values: Floats, name: str) -> None:
    """The same in every panel of a row or a column, with numbers only on the outer edge."""
    low, high = np.nanmin(values), np.nanmax(values)
    if is_wide(values):
        canvas.log_axis(axes, which, low, high, most=4)
    else:
        axes.set(**{f"{which}lim": (low - (high - low) / 25, high + (high - low) / 25)})
        axes.locator_params(which, nbins=4)
    axes.set(**{f"{which}label": name})
    axes.tick_params(which, labelsize=7, labelbottom=bool(name), labelleft=bool(name))
