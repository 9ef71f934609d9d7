"""The figures of the simulation studies."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import arviz_plots
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, NullLocator

from bayes_est.arrays import Floats
from bayes_est.errors import unknown_name
from bayes_est.figures import canvas
from bayes_est.figures.canvas import Chart, Panel

MOST_PANELS = 12
SHOWN_SETS = 60
LOOKS = {
    "lms": ("LMS", canvas.BLUE, "o"),
    "map": ("MAP", canvas.CHAIN_COLOURS[2], "^"),
    "mle": ("MLE", canvas.ORANGE, "s"),
    "llms": ("linear LMS", canvas.CHAIN_COLOURS[3], "D"),
}
"""Each estimator's label, colour and marker."""


def _chosen(names: Sequence[str] | None, valid: list[str], most: int) -> list[str]:
    wanted = [names] if isinstance(names, str) else list(valid[:most] if names is None else names)
    for name in wanted or [""]:
        if name not in valid:
            raise unknown_name("name to plot", name, valid)
    return wanted


def risk_figure(
    table: pd.DataFrame, counts: pd.DataFrame, parameters: Sequence[str] | None
) -> Figure:
    table = table.dropna(subset="mse").merge(counts[["size", "estimator", "missing"]])
    panels = []
    for name in _chosen(parameters, list(table.parameter.unique()), MOST_PANELS - 1):
        rows = table[table.parameter == name]
        panels.append(Panel(name, partial(_against_size, rows, "mse", "mean squared error")))
    panels.append(Panel("Whole model", partial(_against_size, counts, "kl", "KL divergence")))
    legend = dict(LOOKS[name][:2] for name in table.estimator.unique())
    return canvas.figure_of(Chart("large" if len(panels) <= 4 else "small", panels, legend))


def _against_size(table: pd.DataFrame, column: str, label: str, axes: Axes) -> None:
    """Estimators often coincide, so each stands a little to one side of its size."""
    sizes = table["size"].unique()
    nudge = max(sizes.max() / sizes.min(), 2) ** 0.012
    for number, (name, (_, colour, marker)) in enumerate(LOOKS.items()):
        rows = table[(table.estimator == name) & np.isfinite(table[column]) & (table[column] > 0)]
        value, error = rows[column], rows[f"{column}_se"]
        # Two standard errors, on the logarithmic scale of the axis.
        bars = np.abs(value.to_numpy() * np.expm1(np.outer([-2, 2], error / value)))
        where = rows["size"] * nudge ** (number - 1.5)
        look: dict[str, Any] = {"color": colour, "marker": marker}
        axes.errorbar(where, value, bars, markersize=3.5, elinewidth=0.8, **look)
        # An average over only the data sets that have an estimate can flatter the estimator.
        if (short := rows.missing > 0).any():
            axes.plot(where[short], value[short], ls="", markerfacecolor="white", zorder=3, **look)
            axes.set_xlabel("rows (hollow: no estimate in some data sets)")
    axes.set(xscale="log", yscale="log", xlabel=axes.get_xlabel() or "rows", ylabel=label)
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.xaxis.set_minor_locator(NullLocator())
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())


def calibration_figure(
    table: pd.DataFrame, ranks: pd.DataFrame, band: Floats, names: Sequence[str] | None
) -> Figure:
    """`band` holds the test's lower and upper counts at each edge between the ranks' bins."""
    bins = band.shape[1] + 1
    worst = table.index[table.p_value.rank(method="first") <= MOST_PANELS]
    shares = np.arange(1, bins) / bins
    limits = band / len(ranks) - shares
    panels = [
        Panel(name, partial(_rank_ecdf, ranks[name], table.ok[name], shares, limits))
        for name in _chosen(list(worst) if names is None else names, list(table.index), 0)
    ]
    legend = {"uniform": canvas.BLUE, "not uniform": canvas.RED, "the test's band": canvas.PALE}
    return canvas.figure_of(Chart("small", panels, legend))


def _rank_ecdf(ranks: pd.Series, ok: bool, shares: Floats, limits: Floats, axes: Axes) -> None:
    """ArviZ's plot, with the band of the exact test in place of its own approximate one."""
    uniform = (ranks.to_numpy() + 0.5) / (len(shares) + 1)
    data = xr.Dataset({"rank": (("chain", "draw"), uniform[None])})
    hidden = dict.fromkeys(["p_value_text", "suspicious_points", "title"], False)
    arviz_plots.plot_ecdf_pit(
        xr.DataTree.from_dict({"prior_sbc": data}),
        plot_collection=canvas.collection(axes, data),
        visuals=hidden | {"ecdf_lines": {"color": canvas.BLUE if ok else canvas.RED}},
    )
    axes.fill_between(shares, *limits, color=canvas.PALE, alpha=0.45, linewidth=0, zorder=0)
    reach = 1.15 * max(np.abs(limits).max(), axes.get_ylim()[1])
    axes.set(ylim=(-reach, reach), xlabel="rank, as a share", ylabel="ECDF − uniform")


def prior_figure(
    responses: Mapping[str, Floats], observed: Mapping[str, Floats], levels: Sequence[str]
) -> Figure:
    draw = partial(_shares, levels) if levels else _distributions
    panels = [
        Panel(name, partial(draw, sets[:SHOWN_SETS], observed.get(name)))
        for name, sets in list(responses.items())[:MOST_PANELS]
    ]
    legend = {"simulated from the priors": canvas.PALE}
    legend |= {"observed": canvas.INK} if observed else {}
    return canvas.figure_of(Chart("large", panels, legend))


def _distributions(sets: Floats, observed: Floats | None, axes: Axes) -> None:
    for each in sets:
        axes.ecdf(each, color=canvas.PALE, linewidth=0.7)
    if observed is not None:
        axes.ecdf(observed, color=canvas.INK, linewidth=1.8)
    # Vague priors often span many orders of magnitude, which a linear axis would show as one line.
    sizes = np.abs(sets[sets != 0])
    if sizes.size and sizes.max() > 100 * np.median(sizes):
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(np.quantile(sizes, 0.25))))
        axes.xaxis.get_major_locator().set_params(numticks=7)  # type: ignore[call-arg]
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlim(axes.dataLim.intervalx)
    axes.set(xlabel="value", ylabel="share of rows at or below")


def _shares(levels: Sequence[str], sets: Floats, observed: Floats | None, axes: Axes) -> None:
    places = np.arange(len(levels))
    across = places + np.linspace(-0.25, 0.25, len(sets))[:, None]
    axes.plot(across, np.mean(sets[..., None] == places, axis=1), ".", color=canvas.PALE)
    if observed is not None:
        real = np.mean(observed[:, None] == places, axis=0)
        axes.hlines(real, places - 0.35, places + 0.35, color=canvas.INK, linewidth=1.8, zorder=3)
    axes.set_xticks(places, [canvas.label(level, 14) for level in levels])
    axes.set(ylim=(-0.03, 1.03), ylabel="share of rows")
