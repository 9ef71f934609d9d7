"""Figures that check the model row by row, and against its priors."""

from dataclasses import replace
from functools import partial
from typing import Any

import arviz_plots
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bayes_est.comparison.prior_sensitivity import THRESHOLD
from bayes_est.figures import canvas
from bayes_est.figures.canvas import BLUE, MUTED, ORANGE, RED, Chart, Panel, dot_size
from bayes_est.figures.evidence import Evidence
from bayes_est.figures.selection import MOST_PANELS


def loo(evidence: Evidence) -> Chart:
    result = evidence.loo
    panel = Panel("Influence of each row", partial(_draw_shapes, result))
    return Chart("large", [panel], {"a row": BLUE, f"limit, {result.good_k:.2f}": RED})


def sensitivity(evidence: Evidence) -> Chart:
    panel = Panel("Sensitivity to power-scaling", partial(_draw_powers, most_sensitive(evidence)))
    return Chart(
        "large", [panel], {"prior": ORANGE, "likelihood": BLUE, f"limit, {THRESHOLD}": RED}
    )


def most_sensitive(evidence: Evidence) -> pd.DataFrame:
    return evidence.sensitivity.sort_values("prior", ascending=False, kind="stable")[:MOST_PANELS]


def _draw_shapes(result: Any, axes: Axes) -> None:
    shapes = result.pareto_k
    # Rows go by position, since their labels may repeat. An infinite shape is drawn on top.
    top = max(1.5, float(shapes.where(np.isfinite(shapes), 0).max()))
    plain = xr.DataArray(np.minimum(shapes.to_numpy(), top), dims="row")
    arviz_plots.plot_khat(
        replace(result, pareto_k=plain),
        legend=False,
        visuals={
            "khat": {"color": BLUE, "size": dot_size(plain.size), "width": 0, "rasterized": True},
            "xlabel": {"text": "row, in order", "color": MUTED},
            "ylabel": {"text": "Pareto k", "color": MUTED},
        },
        plot_collection=canvas.collection(axes, plain.to_dataset(name="pareto_k")),
    )
    axes.axhline(result.good_k, color=RED, linewidth=0.9)
    axes.locator_params("x", integer=True)


def _draw_powers(table: pd.DataFrame, axes: Axes) -> None:
    places = np.arange(len(table))
    axes.barh(places - 0.18, table["prior"], 0.34, color=ORANGE)
    axes.barh(places + 0.18, table["likelihood"], 0.34, color=BLUE)
    axes.axvline(THRESHOLD, color=RED, linewidth=0.9)
    axes.set_yticks(places, [canvas.label(name, 28) for name in table.index], fontsize=7.5)
    spare = 0.6 + max(0, 5 - len(table)) / 2
    axes.set(ylim=(len(table) - 1 + spare, -spare), xlim=(0, None), xlabel="shift of the posterior")
