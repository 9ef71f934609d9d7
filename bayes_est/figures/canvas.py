"""Figures that leave matplotlib's global state alone, and that ArviZ can draw into."""

from __future__ import annotations

import base64
import io
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from itertools import batched
from typing import Any, Literal

import matplotlib.style
import numpy as np
import xarray as xr
from arviz_plots import PlotCollection
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from bayes_est.text.characters import visible
from bayes_est.text.numbers import at_place, beside, place_of

BLUE, ORANGE, RED = "#1f5fa8", "#d9730d", "#c02b2b"
INK, MUTED, GREY, PALE = "#1c2430", "#4b5565", "#8a94a3", "#8db4e2"
DOTS = "#6b7686"
"""The colour of the data, whose key is a dot."""
CHAIN_COLOURS = (BLUE, ORANGE, "#1b9e77", "#a05fb4", "#56b4e9", "#b8a200", "#8c564b", "#e377c2")
LONGEST_LABEL = 36
ROW_INCHES = 0.13, 0.3
"""The least and the most height of a labelled row."""
DIMS = ("chain", "draw")

type Shape = Literal["row", "small", "large"]

INCHES: Mapping[Shape, tuple[float, float]] = {
    "row": (4.6, 0.56),
    "small": (2.9, 1.75),
    "large": (4.2, 2.7),
}
_COLUMNS = {"row": 1, "small": 3, "large": 2}
_STYLE = {
    "font.size": 8.5,
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-4, 6),
    "axes.labelcolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "lines.linewidth": 1.3,
    "path.simplify_threshold": 0.3,
    "svg.fonttype": "none",
    "svg.hashsalt": "bayes_est",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.color": GREY,
    "ytick.labelcolor": MUTED,
}


@dataclass(frozen=True)
class Panel:
    """One pair of axes. A page sets its title as text, so that it wraps and takes any script."""

    title: str
    draw: Callable[[Axes], object]
    note: str = ""
    rows: int = 0
    """If it lists so many labelled rows, its height follows."""


@dataclass(frozen=True)
class Chart:
    """Panels of one shape, with the meaning of each colour."""

    shape: Shape
    panels: Sequence[Panel]
    legend: Mapping[str, str]
    _: KW_ONLY
    inches: tuple[float, float] | None = None
    """A panel's size in a figure of its own, if that is not its shape's."""
    columns: int | None = None
    shared: bool = False
    """Whether panels may have one vertical scale."""


class Canvas(Figure):
    """A figure that pyplot does not track, so nothing shows it unasked and nobody must close it."""

    def draw(self, renderer: Any) -> None:
        with _no_glyph_warnings():
            super().draw(renderer)

    def get_tightbbox(self, *arguments: Any, **options: Any) -> Any:
        with _no_glyph_warnings():
            return super().get_tightbbox(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """A notebook knows how to show figures only once pyplot has made one."""
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


@contextmanager
def _no_glyph_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


@contextmanager
def quiet() -> Iterator[None]:
    """Silence overflow, and ArviZ's remarks on poor draws and on its own calls to xarray.

    A broken fit gives plenty of both, and the verdict already says what is wrong with it.
    """
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", module="arviz")
        yield


@contextmanager
def _house_style(fonts: Mapping[Any, Any]) -> Iterator[None]:
    """The report's look, whatever the user's settings, and for the length of the block only."""
    with matplotlib.style.context(["default", _STYLE | dict(fonts)]), quiet():
        yield


def _round_ticks(intervals: int) -> MaxNLocator:
    return MaxNLocator(intervals, steps=[1, 2, 5, 10])


def _fill(axes: Axes, panel: Panel) -> None:
    axes.xaxis.set_major_locator(_round_ticks(5))
    axes.yaxis.set_major_locator(_round_ticks(5))
    panel.draw(axes)


def picture(panel: Panel, shape: Shape) -> str:
    """A panel as a data address of an SVG image, whose text the browser sets in its own fonts."""
    with _house_style({}):
        figure = Canvas(figsize=INCHES[shape], layout=None if shape == "row" else "constrained")
        # The rows of a forest plot must line up, whatever their tick labels.
        axes = figure.add_axes((0.06, 0.42, 0.88, 0.56)) if shape == "row" else figure.subplots()
        _fill(axes, panel)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    compact = re.sub(rb'<path d="[^"]*"', _shortened_path, svg.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(compact).decode()


def _shortened_path(path: re.Match[bytes]) -> bytes:
    """matplotlib writes millionths of a point. Hundredths look the same and save a third."""
    return re.sub(rb"(\.\d\d)\d+|\n", rb"\1", path[0])


def figure_of(chart: Chart, warning: str = "") -> Figure:
    """All of a chart's panels, and its legend, in one figure under any warning."""
    # The user's fonts are kept, since only they may have the script of the user's names.
    # By name, since a search of the settings would choose the user's backend.
    fonts: Any = ("font.family", "font.serif", "font.sans-serif")
    with _house_style({key: matplotlib.rcParams[key] for key in fonts}):
        figure = _assemble(chart)
        if warning:
            figure.suptitle(warning, color=RED, fontweight="bold")
        return figure


def _assemble(chart: Chart) -> Figure:
    columns = min(chart.columns or _COLUMNS[chart.shape], len(chart.panels))
    width, height = chart.inches or INCHES[chart.shape]
    for_labels, for_title = (2.4, 0.1) if chart.shape == "row" else (0.3, 0.3)
    lines = [max(x.rows for x in line) for line in batched(chart.panels, columns)]
    heights = [0.3 + n * np.clip(4 / n, *ROW_INCHES) if n else height for n in lines]
    size = max(columns * (width + for_labels), 5.5), sum(heights) + len(lines) * for_title + 0.4
    figure = Canvas(figsize=size, layout="constrained")
    grid = figure.add_gridspec(len(lines), columns, height_ratios=heights)
    for number, panel in enumerate(chart.panels):
        axes = figure.add_subplot(grid[number])
        _fill(axes, panel)
        if chart.shape == "row":
            axes.set_ylabel(label(panel.title), rotation=0, ha="right", va="center")
        elif panel.title:
            axes.set_title(label(panel.title, round(12 * width)))
    if chart.shared and len(figure.axes) > 1:
        _share_heights(figure, columns)
    keys = [
        Line2D([], [], color=c, lw=3 * (c != DOTS), marker="." * (c == DOTS), label=text)
        for text, c in chart.legend.items()
    ]
    # A key and its gaps take as much room as 9 letters, and an inch holds 15.
    longest = max(map(len, chart.legend), default=0) + 9
    fits = sum(len(text) + 9 for text in chart.legend) <= 15 * size[0]
    across = max(1, len(keys) if fits else int(15 * size[0] // longest))
    figure.set_figheight(size[1] + 0.18 * (math.ceil(len(keys) / across) - 1))
    if keys:
        figure.legend(handles=keys, loc="outside lower center", ncols=across, frameon=False)
    return figure


def _share_heights(figure: Figure, columns: int) -> None:
    """Panels whose vertical axes have one name get one range, and the name once."""
    if len(names := {axes.get_ylabel() for axes in figure.axes}) > 1:
        return
    limits = np.array([axes.get_ylim() for axes in figure.axes])
    for number, axes in enumerate(figure.axes):
        if axes.get_yscale() == "log":
            log_axis(axes, "y", limits.min(), limits.max())
        else:
            axes.set_ylim(limits.min(), limits.max())
        axes.set_ylabel("")
        axes.tick_params(labelleft=number % columns == 0)
    name = names.pop()
    tall = len(figure.axes) > columns
    figure.supylabel(name.replace("\n", " ") if tall else name, color=MUTED, fontsize="medium")


def collection(
    axes: Axes, data: xr.Dataset, place: Mapping[str, list[str]] | None = None, **aesthetics: Any
) -> PlotCollection:
    """Our axes as the one place where an ArviZ plot draws."""
    targets = {"figure": xr.DataArray(np.array(axes.figure, dtype=object))}
    targets["plot"] = xr.DataArray(np.array(axes, dtype=object)).expand_dims(place or {})
    tree = xr.DataTree(xr.Dataset(targets))
    return PlotCollection(data, tree, backend="matplotlib", **aesthetics)


def label(text: str, longest: int = LONGEST_LABEL) -> str:
    """A name on one line and of bounded length. Its end stays, since that holds the level."""
    text, half = visible(text), longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"


def dot_size(rows: int) -> float:
    return float(np.clip(150 / np.sqrt(rows), 1.5, 16))


def hide_heights(axes: Axes) -> None:
    """For a vertical axis whose numbers mean nothing to a reader."""
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def say(axes: Axes, words: str) -> None:
    """Words in place of a plot that has nothing to show."""
    axes.text(0.5, 0.5, words, ha="center", va="center", color=RED, transform=axes.transAxes)
    axes.set_axis_off()


def spell_out_ticks(axes: Axes) -> None:
    """Write each tick in full, where there is no room for an offset or a power of ten."""
    low, high = axes.get_xlim()
    digits = len(beside(max(abs(low), abs(high)), high - low))
    intervals = 6 if digits < 6 else 4 if digits < 10 else 2
    ticks = _round_ticks(intervals).tick_values(low, high)
    place = place_of(ticks[1] - ticks[0])
    ticks = [tick for tick in ticks if low <= tick <= high]
    texts = [at_place(tick, place) for tick in ticks]
    if any("e" in text for text in texts):
        texts = [f"{Decimal(text):e}" if float(text) else "0" for text in texts]
    axes.set_xticks(ticks, [text.replace("-", "−") for text in texts])


def log_axis(axes: Axes, which: Literal["x", "y"], low: float, high: float, most: int = 8) -> None:
    """A logarithmic axis about a range, with its ticks in plain numbers."""
    margin = max(high / low, 1.001) ** 0.04
    low, high, decades = low / margin, high * margin, math.log10(high / low)
    subs = (1, 2, 5) if 3 * decades < most else (1,)
    locator = _round_ticks(most - 2) if decades < 1 else LogLocator(subs=subs, numticks=most + 1)
    ticks = [tick for tick in locator.tick_values(low, high) if low <= tick <= high]
    axes.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_ticks(ticks, [f"{tick:.7g}" for tick in ticks])
    axis.set_minor_locator(NullLocator())
