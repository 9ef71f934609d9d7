"""ArviZ's rank, trace and energy plots."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayes_est.arrays import Floats, Mask, evenly
from bayes_est.errors import BayesEstError
from bayes_est.figures import canvas
from bayes_est.figures.canvas import BLUE, CHAIN_COLOURS, DIMS, ORANGE, RED, Chart, Panel
from bayes_est.figures.densities import drawable, varies
from bayes_est.figures.evidence import Evidence

MOST_TRACED, MOST_RANKED = 2000, 4000
"""The draws of all chains in one panel. More would add bytes and nothing to see."""

type Draw = Callable[[Floats, Axes], None]


def rank(evidence: Evidence) -> Chart:
    if evidence.fit.settings.chains < 2:
        raise BayesEstError("A rank plot compares chains, and this fit has one. Use chains=4.")
    # The test of the ranks is for independent draws. It keeps its level at half their ESS.
    ess = np.nan_to_num(evidence.fit.run.estimates.raw.least_ess)
    kept = np.minimum(ess / 2, MOST_RANKED).astype(int)
    return _by_parameter(evidence, lambda at: partial(_draw_rank, kept[at]), {})


def trace(evidence: Evidence) -> Chart:
    draws = evidence.fit.run.draws
    diverging = np.asarray(draws.stats.get("diverging", False), dtype=bool)
    legend = {"divergence": RED} if draws.divergences else {}
    return _by_parameter(evidence, lambda _: partial(_draw_trace, diverging), legend)


def energy(evidence: Evidence) -> Chart:
    panel = Panel("Energy levels", partial(_draw_energy, evidence.energy))
    return Chart("large", [panel], {"all energy levels": BLUE, "one transition's change": ORANGE})


def _by_parameter(
    evidence: Evidence, drawer: Callable[[int], Draw], legend: dict[str, str]
) -> Chart:
    fit = evidence.fit
    raw = fit.run.estimates.raw
    r_hat, ess = raw.r_hat, raw.least_ess
    panels = [
        Panel(
            fit.problem.names[at],
            partial(drawer(at), drawable(fit.run.draws.values[at])),
            _note(r_hat[at], ess[at]),
        )
        for at in evidence.plotted
    ]
    colours = CHAIN_COLOURS[: fit.settings.chains]
    chains = {f"chain {number}": colour for number, colour in enumerate(colours, start=1)}
    return Chart("small", panels, chains | legend)


def _note(r_hat: float, ess: float) -> str:
    return f"R-hat {r_hat:.3f}, ESS {ess:,.0f}" if np.isfinite(r_hat + ess) else "R-hat undefined"


def _thinned(values: Floats, most: int) -> xr.Dataset:
    chains, length = values.shape
    kept = evenly(length, max(most // chains, 50))
    return xr.Dataset({"x": (DIMS, values[:, kept])}, {"chain": np.arange(chains), "draw": kept})


def _options(axes: Axes, draws: xr.Dataset) -> dict[str, Any]:
    colours = list(islice(cycle(CHAIN_COLOURS), draws.sizes["chain"]))
    aes = {"color": ["chain"], "overlay": ["chain"]}
    target = canvas.collection(axes, draws, aes=aes, color=colours)
    return {"plot_collection": target, "sample_dims": DIMS}


def _draw_rank(most: int, values: Floats, axes: Axes) -> None:
    draws = _thinned(values, most)
    if np.isnan(values).any() or not varies(draws["x"].to_numpy()):
        canvas.say(axes, "No ranks: the draws are\nstuck or not finite")
        return
    arviz_plots.plot_rank(
        xr.DataTree.from_dict({"posterior": draws}),
        envelope_prob=0.99,
        visuals={
            "title": False,
            "remove_axis": False,
            "xlabel": {"text": "rank among all draws", "color": canvas.MUTED},
            "ecdf_lines": {"width": 0.9},
        },
        **_options(axes, draws),
    )
    # ArviZ has no option for its p-value, which covers the lines, nor for the size of its dots.
    for text in list(axes.texts):
        text.remove()
    for dots in axes.collections:
        dots.set(sizes=[2], rasterized=True)
    axes.axhline(0, color=canvas.GREY, linewidth=0.6, zorder=0)


def _draw_trace(diverging: Mask, values: Floats, axes: Axes) -> None:
    if np.isnan(values).all():
        canvas.say(axes, "No draw is finite")
        return
    draws = _thinned(values, MOST_TRACED)
    arviz_plots.plot_trace(
        xr.DataTree.from_dict({"posterior": draws}),
        visuals={
            "title": False,
            "xlabel": {"color": canvas.MUTED},
            "trace": {"width": 0.5, "alpha": 0.75},
        },
        **_options(axes, draws),
    )
    # Divergences are marked from all the draws, since thinning would hide most of them.
    chains, steps = np.nonzero(np.broadcast_to(diverging, values.shape))
    if steps.size:
        axes.scatter(steps, values[chains, steps], 5, RED, zorder=3, lw=0, rasterized=True)


def _draw_energy(energy: Floats, axes: Axes) -> None:
    levels = xr.Dataset({"Energy": ("energy", [0, 0])}, {"energy": ["marginal", "transition"]})
    target = canvas.collection(
        axes, levels, {"column": ["energy"]}, aes={"color": ["energy"]}, color=[BLUE, ORANGE]
    )
    stats = xr.Dataset({"energy": (DIMS, energy)}, {"chain": np.arange(len(energy))})
    arviz_plots.plot_energy(
        xr.DataTree.from_dict({"sample_stats": stats}),
        sample_dims=DIMS,
        kind="kde",
        show_bfmi=False,
        visuals={"legend": False, "title": False, "face": {"alpha": 0.2}},
        plot_collection=target,
    )
    axes.set_xlabel("energy, about its mean")
