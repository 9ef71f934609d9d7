"""Figures that check the model: against its data, row by row, and against its priors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import arviz_plots
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bayes_est.after.rows import evenly
from bayes_est.after.sensitivity import THRESHOLD
from bayes_est.arrays import Floats
from bayes_est.report import canvas
from bayes_est.report.canvas import BLUE, DIMS, GREY, INK, MUTED, ORANGE, PALE, RED, Chart, Panel
from bayes_est.report.evidence import Evidence
from bayes_est.report.predictive import Response, residual_band
from bayes_est.report.selection import MOST_PANELS

CURVES = 40
FEWEST_CURVED = 5
MOST_COUNTS = 30
"""A count with a wider range than this is drawn as a distribution function."""
MOST_CALIBRATED = 5
LONG_TAIL = 12
"""A range of more interquartile ranges than this leaves the bulk of the data too narrow to see."""


def predictive(evidence: Evidence) -> Chart:
    panels = [panel for response in evidence.responses for panel in _panels(response)]
    return Chart("large", panels, {"observed": INK, "simulated from the fit": PALE})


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


def _panels(response: Response) -> Iterator[Panel]:
    name, levels = response.name, response.levels
    if levels:
        yield Panel(f"{name}: rows at each level", partial(_draw_levels, response))
        for level in response.checked_levels(MOST_CALIBRATED):
            if (indicator := response.indicator(level)).has_trend:
                title = f"{name}: calibration for {levels[level]}"
                yield Panel(title, partial(_draw_calibration, indicator))
        return
    low, high = _window(response)
    if response.discrete and high - low <= MOST_COUNTS:
        yield Panel(f"{name}: rootogram", partial(_draw_rootogram, response, low, high))
    else:
        yield Panel(f"{name}: distribution", partial(_draw_distribution, _readable(response)))
    if response.has_trend:
        yield Panel(f"{name}: residuals", partial(_draw_residuals, response))


def _window(response: Response) -> tuple[float, float]:
    """All the observed values, and the bulk of the simulated ones."""
    low, high = np.quantile(response.simulated, [0.002, 0.998], method="nearest")
    return min(low, response.observed.min()), max(high, response.observed.max())


def _has_long_tail(response: Response) -> bool:
    low, high = _window(response)
    return bool(high - low > LONG_TAIL * np.ptp(np.quantile(response.observed, [0.25, 0.75])))


def _readable(response: Response) -> Response:
    """The response, or its logarithm if it has one and a long tail."""
    least = min(response.observed.min(), response.simulated.min())
    shift = int(response.discrete)
    has_log = least + shift > 0
    if len(response.observed) < FEWEST_CURVED or not (has_log and _has_long_tail(response)):
        return response
    observed, simulated = (np.log10(y + shift) for y in (response.observed, response.simulated))
    name = f"log10({'1 + ' * shift}{response.name})"
    return replace(response, name=name, observed=observed, simulated=simulated)


def _tree(observed: Floats, simulated: Floats) -> xr.DataTree:
    coords = {"chain": [0], "draw": np.arange(len(simulated))}
    drawn = xr.Dataset({"y": ((*DIMS, "row"), simulated[None])}, coords)
    return xr.DataTree.from_dict(
        {"posterior_predictive": drawn, "observed_data": xr.Dataset({"y": ("row", observed)})}
    )


def _draw_distribution(response: Response, axes: Axes) -> None:
    observed, simulated = response.observed, response.simulated
    low, high = _window(response)
    if len(observed) < FEWEST_CURVED:
        axes.hist(simulated.ravel(), 40, range=(low, high), color=PALE)
        axes.vlines(observed, 0, 1, color=INK, transform=axes.get_xaxis_transform())
        canvas.hide_heights(axes)
        return
    simulated = np.clip(simulated[evenly(len(simulated), CURVES)], 2 * low - high, 2 * high - low)
    # A smooth curve would misdraw a heap of equal values, a handful of rows or a very long tail.
    heaped = np.unique(observed, return_counts=True)[1].max() > max(2, len(observed) / 10)
    smooth = not (response.discrete or heaped or _has_long_tail(response) or len(observed) < 20)
    curves = xr.Dataset({"y": ("sample", np.zeros(len(simulated)))})
    estimate = {"grid_len": 128, "bw": "silverman"} if smooth else {}
    arviz_plots.plot_ppc_dist(
        _tree(observed, simulated),
        sample_dims=DIMS,
        kind="kde" if smooth else "ecdf",
        num_samples=len(simulated),
        stats={"predictive_dist": estimate, "observed_dist": estimate},
        visuals={
            "title": False,
            "remove_axis": False,
            "predictive_dist": {"color": PALE, "alpha": 0.45, "width": 0.8},
            "observed_dist": {"color": INK, "width": 1.8},
        },
        plot_collection=canvas.collection(axes, curves, aes={"overlay_ppc": ["sample"]}),
    )
    axes.set_xlim(low - (high - low) / 30, high + (high - low) / 30)
    axes.set(xlabel=canvas.label(response.name), ylabel="share of rows at or below")
    if smooth:
        axes.set(yticks=[], ylabel="density")


def _count_plot(observed: Floats, simulated: Floats, scale: str, axes: Axes) -> None:
    tree = _tree(observed.astype(int), simulated.astype(int))
    arviz_plots.plot_ppc_rootogram(
        tree,
        sample_dims=DIMS,
        ci_prob=0.95,
        point_estimate="mean",
        yscale=scale,
        visuals={
            "title": False,
            "grid": False,
            "xlabel": False,
            "ylabel": {"text": "rows", "color": MUTED},
            "credible_interval": {"color": PALE, "alpha": 0.8, "width": 4},
            "predictive_markers": {"color": BLUE, "marker": "_", "size": 25},
            "observed_markers": {"color": INK, "marker": "o", "size": 12, "zorder": 3},
        },
        plot_collection=canvas.collection(axes, tree["observed_data"].to_dataset()),
    )


def _draw_rootogram(response: Response, low: float, high: float, axes: Axes) -> None:
    # Values beyond the window are gathered just outside it.
    _count_plot(response.observed, np.clip(response.simulated, low - 1, high + 1), "sqrt", axes)
    # ArviZ leaves out the values that were never observed, which are as telling as the rest.
    unseen = np.setdiff1d(np.arange(low, high + 1), response.observed)
    axes.scatter(unseen, np.zeros(len(unseen)), 12, INK, zorder=3, clip_on=False)
    axes.set(xlim=(low - 0.7, high + 0.7), xlabel=canvas.label(response.name))
    axes.set_ylabel("rows, on a square-root scale")
    axes.locator_params("x", integer=True)


def _draw_levels(response: Response, axes: Axes) -> None:
    _count_plot(response.observed, response.simulated, "linear", axes)
    count = len(response.levels)
    places = range(0, count, 1 + count // 25)
    names = [canvas.label(response.levels[at], 14) for at in places]
    crowded = max(map(len, names)) * len(names) > 50
    axes.set_xticks(places, names, rotation=40 * crowded, ha="right" if crowded else "center")
    axes.set(xlim=(-0.6, count - 0.4), ylim=(0, 1.05 * axes.get_ylim()[1]))
    axes.locator_params("y", nbins=5, integer=True)


def _draw_calibration(response: Response, axes: Axes) -> None:
    tree = _tree(response.observed, response.simulated)
    arviz_plots.plot_ppc_pava(
        tree,
        ci_prob=0.95,
        visuals={
            "title": False,
            "xlabel": {"text": "predicted probability", "color": MUTED},
            "ylabel": {"text": "observed share", "color": MUTED},
            "lines": {"color": INK},
            "reference_line": {"color": GREY, "width": 0.8},
            "credible_interval": {"color": PALE, "alpha": 0.5, "rasterized": True},
        },
        plot_collection=canvas.collection(axes, tree["observed_data"].to_dataset()),
    )


def _draw_residuals(response: Response, axes: Axes) -> None:
    axes.fill_between(*residual_band(response), color=PALE, alpha=0.45, linewidth=0)
    axes.axhline(0, color=GREY, linewidth=0.8)
    residuals, size = response.observed - response.fitted, _dot_size(len(response.observed))
    axes.scatter(response.fitted, residuals, size, INK, alpha=0.65, lw=0, rasterized=True)
    axes.set(xlabel="prediction", ylabel="observed less prediction")


def _dot_size(rows: int) -> float:
    return float(np.clip(150 / np.sqrt(rows), 1.5, 16))


def _draw_shapes(result: Any, axes: Axes) -> None:
    shapes = result.pareto_k
    # Rows go by position, since their labels may repeat. An infinite shape is drawn on top.
    top = max(1.5, float(shapes.where(np.isfinite(shapes), 0).max()))
    plain = xr.DataArray(np.minimum(shapes.to_numpy(), top), dims="row")
    arviz_plots.plot_khat(
        replace(result, pareto_k=plain),
        legend=False,
        visuals={
            "khat": {"color": BLUE, "size": _dot_size(plain.size), "width": 0, "rasterized": True},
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
