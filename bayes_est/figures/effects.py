"""The fitted curves or means, with their bands, over the data."""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, cast

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_est.arrays import evenly
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.figures import canvas
from bayes_est.figures.canvas import BLUE, CHAIN_COLOURS, GREY, Chart, Panel
from bayes_est.figures.densities import drawable
from bayes_est.figures.evidence import Evidence, require_finite
from bayes_est.figures.selection import MOST_PANELS
from bayes_est.formulas.encoding import Encoding
from bayes_est.prediction.curves import (
    HELD,
    MOST_LEVELS,
    Curves,
    Effort,
    curves,
    effect_columns,
    is_wide,
)
from bayes_est.text.numbers import percent

FIGURE = Effort(points=60, evaluations=5e8)
MOST_DOTS = 3000
BINS = 10
"""Rows that only have a level or not are shown as shares, in at most so many runs along x."""


def effects(
    evidence: Evidence, *, x: str | None = None, by: Any = None, points: bool = True, **options: Any
) -> Chart:
    """Without `x`, each column in turn."""
    encoding = evidence.fit.problem.formula("A plot of effects").design.encoding
    asked = [(x, by)]
    if x is None:
        own = by if isinstance(by, list | tuple) else [by]
        asked = [(name, by or other) for name, other in effect_columns(encoding) if name not in own]
        asked = drawable_columns(encoding, asked)
    if not asked:
        raise BayesEstError("A plot of effects needs a formula with a predictor, as in 'y ~ x'.")
    found = alike(
        [partial(curves_of, evidence, *each, options) for each in asked[:MOST_PANELS]], FIGURE
    )
    level = percent(options.get("interval") or evidence.fit.settings.interval)
    return effects_chart(found, level, points)


def drawable_columns(encoding: Encoding, asked: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """Those whose levels an axis can hold; or else the first, whose error says what to do."""
    few = [(x, by) for x, by in asked if len(encoding.column_levels[x] or ()) <= MOST_LEVELS]
    return few or asked[:1]


def alike(makers: Sequence[Callable[[Effort], Curves]], effort: Effort) -> list[Curves]:
    """Curves that all average over the rows, or else all hold the other columns still."""
    found: list[Curves] = []
    for make in makers:
        found.append(make(effort))
        if found[-1].others == HELD and effort.evaluations and len(makers) > 1:
            return alike(makers, replace(effort, evaluations=0))
    return found


def curves_of(
    evidence: Evidence, x: Any, by: Any, options: Mapping[str, Any], effort: Effort
) -> Curves:
    """With the defaults of `Fit.means` for the options that are not given."""
    fit = evidence.fit
    taken = inspect.signature(cast(Any, fit).means).parameters
    defaults = {name: each.default for name, each in taken.items()}
    for name in (name for name in options if name not in defaults):
        raise unknown_name("option of the effects plot", name, ["x", "points", *defaults])
    require_finite(fit.run.draws.values)
    return curves(fit, x, by, defaults | dict(options), effort)


def effects_chart(found: Sequence[Curves], level: str, points: bool = True) -> Chart:
    panels = [panel for each in found for panel in _panels(each, points, len(found) > 1)]
    lacking = any(each.fitted["lms"].isna().any() for each in found)
    centre = "posterior mean (or median, if dashed or a cross)" if lacking else "posterior mean"
    others = dict.fromkeys(each.others for each in found if each.others)
    keyed = any(_colour_key(each) is not None for each in found)
    legend = {"; ".join([f"{centre}, {level} interval", *others]): GREY if keyed else BLUE}
    if points and any(each.observed is not None for each in found):
        first = found[0]
        censored = first.observed is not None and first.observed["censored"].any()
        data = "data (triangles are censored)" if censored else "data"
        legend["observed shares" if first.are_shares else data] = canvas.DOTS
    count = len(panels)
    columns = count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 5
    inches = (5.2, 3.4) if count == 1 else (3.4, 2.6) if columns <= 3 else (1.9, 1.5)
    return Chart("large", panels, legend, inches=inches, columns=columns, shared=True)


def _colour_key(found: Curves) -> int | None:
    """The position of the first key that colours can tell apart. Responses have unlike units."""
    keys = enumerate(found.keys)
    return next((k for k, key in keys if key.name and len(key.values) <= len(CHAIN_COLOURS)), None)


def _panels(found: Curves, points: bool, among_others: bool) -> list[Panel]:
    """One for each combination of the keys that colour does not show."""
    facets = {k: key.values for k, key in enumerate(found.keys) if k != _colour_key(found)}
    cells, panels = list(product(*facets.values())), []
    for cell in cells:
        where = dict(zip(facets, cell, strict=True))
        title = ", ".join(
            f"{found.keys[k].name} = {x}".removeprefix(" = ") for k, x in where.items()
        )
        draw = partial(_draw, found, where, points, cell == cells[-1], len(cells) > 9)
        panels.append(Panel(", ".join(filter(None, [found.x * among_others, title])), draw))
    return panels


def _part(frame: pd.DataFrame, where: Mapping[int, str]) -> pd.DataFrame:
    for key, value in where.items():
        frame = frame[frame[key] == value]
    return frame


def _draw(
    found: Curves, where: Mapping[int, str], points: bool, last: bool, small: bool, axes: Axes
) -> None:
    key = _colour_key(found)
    name, values = found.keys[key] if key is not None else ("", [""])
    observed = _part(found.observed, where) if points and found.observed is not None else None
    step = min(0.7 / len(values), 0.3) if found.levels else 0.0
    for number, (value, colour) in enumerate(zip(values, _colours(values), strict=False)):
        own = {} if key is None else {key: value}
        shift = step * (number - (len(values) - 1) / 2)
        if observed is not None:
            rows = _placed(_part(observed, own), found.levels, shift)
            tint = canvas.DOTS if key is None else colour
            if found.are_shares:
                _draw_shares(rows, bool(found.levels), step, tint, axes)
            else:
                _draw_rows(rows, len(observed), step, tint, axes)
        fitted = _placed(_part(found.fitted, {**where, **own}), found.levels, shift)
        _draw_fitted(fitted, bool(found.levels), colour, axes)
    _label_axes(found, where, observed is not None, small, axes)
    if key is not None and last:
        axes.legend(
            axes.lines[: 2 * len(values) : 2],
            [canvas.label(value, 20) for value in values],
            title=canvas.label(name, 20),
            alignment="left",
            frameon=False,
            handlelength=1.2,
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )


def _colours(values: Sequence[str]) -> Sequence[Any]:
    """From dark to light for numbers, whose order means something."""
    if len(values) > 2 and not pd.to_numeric(pd.Series(values), errors="coerce").isna().any():
        return list(matplotlib.colormaps["viridis"](np.linspace(0.05, 0.8, len(values))))
    return CHAIN_COLOURS


def _placed(frame: pd.DataFrame, levels: Sequence[str], shift: float) -> pd.DataFrame:
    if levels:
        frame = frame.assign(x=frame["x"].map({x: at + shift for at, x in enumerate(levels)}))
    return frame.dropna(subset="x").sort_values("x", kind="stable")


def _draw_fitted(rows: pd.DataFrame, apart: bool, colour: Any, axes: Axes) -> None:
    x, lms, lower, upper, median = drawable(
        rows[["x", "lms", "lower", "upper", "median"]].to_numpy(float)
    ).T
    median = np.where(np.isnan(lms), median, np.nan)
    if apart:
        axes.plot(x, lms, "o", color=colour, markersize=4.5, zorder=4)
        axes.plot(x, median, "x", color=colour, zorder=4)
        axes.vlines(x, lower, upper, color=colour, linewidth=1.6, zorder=3)
        axes.scatter([x, x], [lower, upper], 60, [colour], marker="_", lw=1.2, zorder=3)
    else:
        axes.plot(x, lms, color=colour, linewidth=1.7, zorder=4)
        axes.plot(x, median, "--", color=colour, zorder=4)
        axes.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0, zorder=3)


def _draw_rows(rows: pd.DataFrame, among: int, width: float, colour: Any, axes: Axes) -> None:
    """A dot's area follows its weight. At a level, the dots are spread sideways."""
    rows = rows.iloc[evenly(len(rows), -(-len(rows) * MOST_DOTS // max(among, 1)))]
    x = rows["x"] + 0.75 * width * np.random.default_rng(0).uniform(-0.5, 0.5, len(rows))
    size = canvas.dot_size(max(among, 1)) * np.clip(rows["weight"] / rows["weight"].mean(), 0.4, 8)
    for side, marker in ((0, "o"), (1, "^"), (-1, "v")):
        if (own := rows["censored"] == side).any():
            style: dict[str, Any] = {"alpha": 0.45, "lw": 0, "rasterized": among > 500}
            axes.scatter(
                x[own],
                rows["y"][own],
                size[own] * (1 + abs(side)),
                [colour],
                marker=marker,
                **style,
            )


def _draw_shares(rows: pd.DataFrame, apart: bool, width: float, colour: Any, axes: Axes) -> None:
    runs = rows["x"]
    bins = int(np.clip(rows["weight"].sum() // 15, 3, BINS))
    if not apart and runs.nunique() > bins:
        # Equal values stay together.
        before = (rows["weight"].cumsum() - rows["weight"]).groupby(runs).transform("first")
        runs = bins * before // rows["weight"].sum()
    sums = (
        rows[["x", "y"]]
        .mul(rows["weight"], axis=0)
        .assign(n=rows["weight"])
        .groupby(runs.to_numpy())
        .sum()
    )
    x, y = sums["x"] / sums["n"] + 0.3 * width, sums["y"] / sums["n"]
    axes.scatter(x, y, 16, facecolors="none", edgecolors=[colour], linewidths=0.9, zorder=3)


def _label_axes(
    found: Curves, where: Mapping[int, str], dotted: bool, small: bool, axes: Axes
) -> None:
    scale = found.scale
    # Panels of one response have one scale.
    own = {k: value for k, value in where.items() if not found.keys[k].name}
    if own:
        scale = scale.replace(", ".join(found.keys[-1].values), next(iter(own.values())))
    shown = [_part(found.fitted, own)[["lower", "upper"]].to_numpy().ravel()]
    if dotted and found.observed is not None:
        shown.append(_part(found.observed, own)["y"].to_numpy())
    values = drawable(np.concatenate(shown))
    if np.nanmax(values) > 1 and is_wide(values):
        canvas.log_axis(axes, "y", np.nanmin(values), np.nanmax(values))
        scale += " (log scale)"
    if found.is_wide:
        canvas.log_axis(axes, "x", found.fitted["x"].min(), found.fitted["x"].max(), most=6)
    axes.set_xlabel(canvas.label(found.x) + " (log scale)" * found.is_wide)
    axes.set_ylabel(textwrap.fill(canvas.label(scale, 110), 26 if small else 34), labelpad=7)
    if found.levels:
        names = [canvas.label(level, 18) for level in found.levels]
        slanted = len(names) * max(map(len, names)) > (20 if small else 42)
        style: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axes.set_xticks(range(len(names)), names, **style)
        axes.set_xlim(-0.5, len(names) - 0.5)
