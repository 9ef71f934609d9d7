"""Figures of the observed response against its replicates."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from scipy import special

from bayes_est.arrays import Floats, Mask, evenly
from bayes_est.figures import canvas
from bayes_est.figures.canvas import BLUE, DIMS, GREY, INK, MUTED, PALE, Chart, Panel, dot_size
from bayes_est.figures.evidence import Evidence
from bayes_est.goodness_of_fit.responses import FEWEST_FOR_TRENDS, Response
from bayes_est.problems.replicates import Censoring
from bayes_est.problems.survival import kaplan_meier

CURVES = 40
FEWEST_CURVED = 5
MOST_COUNTS = 30
"""A count with a wider range than this is drawn as a distribution function."""
MOST_CALIBRATED = 5
LONG_TAIL = 12
"""A range of more interquartile ranges than this leaves the bulk of the data too narrow to see."""
BANDS = 10
MOST_STEPS = 300
CENTRAL = np.array([0.025, 0.975])


def predictive(evidence: Evidence) -> Chart:
    rng = evidence.fit.generator("residuals")
    panels = [panel for response in evidence.responses[0] for panel in _panels(response, rng)]
    return Chart("large", panels, {"observed": INK, "simulated from the fit": PALE})


def _panels(response: Response, rng: np.random.Generator) -> Iterator[Panel]:
    name, levels = response.name, response.levels
    if levels:
        yield Panel(f"{name}: rows at each level", partial(_draw_levels, response))
        for level in response.checked_levels(MOST_CALIBRATED):
            if (prediction := response.prediction(level)) is not None:
                title = f"{name}: calibration for {levels[level]}"
                yield Panel(
                    title, partial(_draw_calibration, response.batches == level, prediction)
                )
        return
    if response.is_crowded and len(response.observed) >= FEWEST_FOR_TRENDS:
        draw = partial(_draw_normal_scores, response.ranks.randomised(rng))
        yield Panel(f"{name}: normal Q-Q plot of residuals", draw)
    else:
        yield _of_values(response)
    if (prediction := response.prediction()) is not None:
        label = "prediction" if response.drawn.predictions is None else "linear predictor"
        draw = partial(_draw_residuals, label, prediction[0], response.ranks.randomised(rng))
        yield Panel(f"{name}: residuals", draw)


def _of_values(response: Response) -> Panel:
    name = response.name
    if censoring := response.drawn.censoring:
        return Panel(f"{name}: Kaplan-Meier curves", partial(_draw_survival, response, censoring))
    if response.drawn.discrete:
        low, high = _window(response.observed, response.simulated)
        if high - low <= MOST_COUNTS:
            return Panel(f"{name}: rootogram", partial(_draw_rootogram, response, low, high))
    return Panel(f"{name}: distribution", partial(_draw_distribution, response))


def _window(observed: Floats, simulated: Floats) -> tuple[float, float]:
    """All the observed values, and the bulk of the simulated ones."""
    low, high = np.quantile(simulated, [0.002, 0.998], method="nearest")
    return min(low, observed.min()), max(high, observed.max())


def _has_long_tail(observed: Floats, low: float, high: float) -> bool:
    return bool(high - low > LONG_TAIL * np.ptp(np.quantile(observed, [0.25, 0.75])))


def _readable(response: Response) -> tuple[str, Floats, Floats]:
    """The name, data and replicates of the response, or of its logarithm if it has a long tail."""
    name, observed, simulated = response.name, response.observed, response.simulated
    shift = int(response.drawn.discrete)
    has_log = len(observed) >= FEWEST_CURVED and min(observed.min(), simulated.min()) + shift > 0
    if not (has_log and _has_long_tail(observed, *_window(observed, simulated))):
        return name, observed, simulated
    return f"log10({'1 + ' * shift}{name})", np.log10(observed + shift), np.log10(simulated + shift)


def _tree(observed: Floats, simulated: Floats) -> xr.DataTree:
    coords = {"chain": [0], "draw": np.arange(len(simulated))}
    drawn = xr.Dataset({"y": ((*DIMS, "row"), simulated[None])}, coords)
    return xr.DataTree.from_dict(
        {"posterior_predictive": drawn, "observed_data": xr.Dataset({"y": ("row", observed)})}
    )


def _draw_distribution(response: Response, axes: Axes) -> None:
    name, observed, simulated = _readable(response)
    low, high = _window(observed, simulated)
    if len(observed) < FEWEST_CURVED:
        axes.hist(simulated.ravel(), 40, range=(low, high), color=PALE)
        axes.vlines(observed, 0, 1, color=INK, transform=axes.get_xaxis_transform())
        canvas.hide_heights(axes)
        return
    simulated = np.clip(simulated[evenly(len(simulated), CURVES)], 2 * low - high, 2 * high - low)
    # A smooth curve would misdraw a heap of equal values, a handful of rows or a very long tail.
    heaped = np.unique(observed, return_counts=True)[1].max() > max(2, len(observed) / 10)
    stepped = response.drawn.discrete or heaped or len(observed) < 20
    smooth = not (stepped or _has_long_tail(observed, low, high))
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
    axes.set(xlabel=canvas.label(name), ylabel="share of rows at or below")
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


def _draw_survival(response: Response, censoring: Censoring, axes: Axes) -> None:
    observed = response.observed
    start = 0.0 if observed.min() >= 0 else observed.min()

    def curve(y: Floats, censored: Mask) -> tuple[Floats, Floats]:
        times, surviving = kaplan_meier(y, ~censored)
        kept = np.append(evenly(len(times), MOST_STEPS), -1)
        return np.append(min(start, times[0]), times[kept]), np.append(1.0, surviving[kept])

    for at in evenly(len(response.simulated), CURVES):
        steps = curve(response.simulated[at], censoring.simulated[at])
        axes.step(*steps, where="post", color=PALE, alpha=0.45, linewidth=0.8)
    axes.step(*curve(observed, censoring.observed), where="post", color=INK, linewidth=1.8)
    if margin := (observed.max() - start) / 30:
        axes.set_xlim(start - margin, observed.max() + margin)
    axes.set(xlabel=canvas.label(response.name), ylabel="share of rows beyond")


def _draw_calibration(has: Mask, prediction: Floats, axes: Axes) -> None:
    """The share of rows of like prediction that have a level: `has` is shaped as the batches."""
    count = min(BANDS, has.shape[2] // 5)
    order = prediction.argsort(axis=1, kind="stable")[:, None]
    bands = np.array_split(np.take_along_axis(has, order, axis=2), count, axis=2)
    shares = np.stack([band.mean(axis=2) for band in bands], axis=2)
    observed, simulated = shares[:, 0].mean(axis=0), shares[:, 1:].reshape(-1, count)
    expected = simulated.mean(axis=0)
    axes.vlines(expected, *np.quantile(simulated, CENTRAL, axis=0), color=PALE, alpha=0.8, lw=4)
    ends = [expected.min(), expected.max()]
    axes.plot(ends, ends, color=GREY, linewidth=0.8)
    axes.scatter(expected, observed, 12, INK, zorder=3)
    axes.set(xlabel="predicted probability", ylabel="observed share")


def _dots(x: Floats, residuals: Floats, axes: Axes) -> None:
    axes.scatter(x, residuals, dot_size(len(x)), INK, alpha=0.65, lw=0, rasterized=True)
    axes.set_ylabel("quantile residual")


def _draw_residuals(label: str, prediction: Floats, residuals: Floats, axes: Axes) -> None:
    axes.axhspan(*special.ndtri(CENTRAL), color=PALE, alpha=0.45, linewidth=0)
    axes.axhline(0, color=GREY, linewidth=0.8)
    _dots(prediction, residuals, axes)
    axes.set_xlabel(label)


def _draw_normal_scores(residuals: Floats, axes: Axes) -> None:
    count = len(residuals)
    places = np.arange(1, count + 1)
    expected = special.ndtri((places - 0.5) / count)
    band = special.ndtri(special.betaincinv(places, count + 1 - places, CENTRAL[:, None]))
    axes.fill_between(expected, *band, color=PALE, alpha=0.45, linewidth=0, rasterized=True)
    _dots(expected, np.sort(residuals), axes)
    axes.set_xlabel("normal quantile")
