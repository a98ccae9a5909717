"""What the plots share: colours, plain text, and thinning a large cloud of points."""

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statreg.linalg import Array
from statreg.reporting.cells import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREY, DARK_GREY = "#0072B2", "#D55E00", "#8a8a8a", "#555555"
PALETTE = [BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6b4c9a", "#333333"]
MARKERS = "osD^vP"  # so that series stay apart in grey print too
MOST_POINTS, MOST_LINES = 4000, 30
LEGEND_ROWS = 16
REFERENCE = {"color": GREY, "linewidth": 0.8, "linestyle": "--", "zorder": 0}


def colours(count: int, ordered: bool = False) -> list[Any]:
    """All different. Those of an `ordered` series run from dark to light."""
    from matplotlib import colormaps
    from matplotlib.colors import LinearSegmentedColormap

    if count <= (2 if ordered else len(PALETTE)):
        return list(PALETTE[:count])
    stops = colormaps["viridis"](np.linspace(0, 0.85, 9)) if ordered else colormaps["turbo"](np.linspace(0.05, 0.95, 9))
    return list(map(tuple, LinearSegmentedColormap.from_list("", stops, count)(range(count))))


def series_gap(count: int) -> float:
    """Between several series that share a place on an axis, whose places are one apart."""
    return min(0.7 / count, 0.2)


def series_offsets(count: int) -> Array:
    return (np.arange(count) - (count - 1) / 2) * series_gap(count)


def literal(text: object, most: int = 34) -> str:
    """Text that matplotlib will not read as mathematics, or hide from a legend."""
    text = printable(text)
    text = text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
    return (" " + text if text.startswith("_") else text).replace("$", r"\$")


def caption(ax: "Axes", title: str, x: str, y: str) -> None:
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.set(xlabel=x, ylabel=y)


def remark(ax: "Axes", text: str) -> None:
    """Small print under the axis's label, in lines that keep to the panel's width."""
    width = int(ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi * 17)
    lines = textwrap.fill(printable(text), max(width, 30)).replace("$", r"\$")
    where = {"xycoords": ("axes fraction", ax.xaxis.label), "textcoords": "offset points"}
    ax.annotate(lines, (0, 0), (0, -5), va="top", fontsize="x-small", color=DARK_GREY, **where)


def legend(ax: "Axes", title: str = "") -> None:
    """Beside the panel, where it hides nothing."""
    columns = min(-(-len(ax.get_legend_handles_labels()[0]) // LEGEND_ROWS), 3)
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left", "ncols": max(columns, 1)}
    ax.legend(title=literal(title), frameon=False, fontsize="small", handlelength=1.2, **place)


def plain_log_ticks(axis: Any) -> None:
    """Such as 0.5, 1 and 2, rather than powers of ten."""
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

    low, high = sorted(axis.get_view_interval())
    decades = math.log10(high) - math.log10(low)
    if decades < 0.8:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.8 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.7g}"))
    axis.set_minor_locator(NullLocator())


def tick_levels(ax: "Axes", places: Array, levels: Sequence[str]) -> None:
    step = -(-len(levels) // MOST_LINES)
    texts = [literal(level, 24) for level in levels[::step]]
    is_crowded = max(map(len, texts)) * len(texts) > 56
    ax.set_xticks(places[::step], texts, **({"rotation": 45, "ha": "right"} if is_crowded else {}))


def aside(ax: "Axes", text: str) -> None:
    ax.set_title(text, loc="right", fontsize="x-small", color=GREY)


def reference_line(ax: "Axes", *through: Any, **how: Any) -> None:
    ax.axline(*through, **REFERENCE, **how)


def scatter(ax: "Axes", x: Array, y: Array, colour: str | Array = BLUE, faint: bool = False) -> None:
    """Of many points, a fixed sample and the extremes in each direction. `colour` may have a row for each."""
    shown = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(shown) > MOST_POINTS:
        ends = [shown[np.argpartition(sign * values[shown], 25)[:25]] for values in (x, y) for sign in (1, -1)]
        sample = np.random.default_rng(0).choice(shown, MOST_POINTS, replace=False)
        aside(ax, f"extremes and {MOST_POINTS:,} of {len(shown):,} rows")
        shown = np.unique(np.concatenate([sample, *ends]))
    size, opacity = (18, 0.7) if len(shown) <= 300 else (6, 0.35)
    colour = colour if isinstance(colour, str) else colour[shown]
    ax.scatter(x[shown], y[shown], s=size, alpha=opacity * (0.65 if faint else 1), color=colour, linewidths=0)


def trend(ax: "Axes", x: Array, y: Array) -> None:
    """Local means, over windows that hold equal numbers of points."""
    shown = np.flatnonzero(np.isfinite(x) & np.isfinite(y))[:: max(1, len(x) // 100_000)]
    if len(shown) < 12:
        return
    order = shown[np.argsort(x[shown], kind="stable")]
    ranks = np.linspace(0, 1, len(order))
    weights = np.exp(-0.5 * ((ranks - np.linspace(0, 1, 25)[:, None]) / np.clip(10 / len(order), 0.04, 0.15)) ** 2)
    weights /= weights.sum(axis=1, keepdims=True)
    ax.plot(weights @ x[order], weights @ y[order], color=ORANGE, linewidth=1.4)


def name_points(ax: "Axes", x: Array, y: Array, importance: Array, names: pd.Index, count: int = 3) -> None:
    ranked = np.where(np.isfinite(x) & np.isfinite(y) & ~np.isnan(importance), importance, -np.inf)
    top = np.argpartition(-ranked, min(count, len(ranked) - 1))[:count]
    (left, right), (low, high) = ax.get_xlim(), ax.get_ylim()
    placed: list[tuple[float, float]] = []
    for row in sorted(top[ranked[top] > -np.inf], key=lambda row: -abs(2 * y[row] - low - high)):
        across, up = (x[row] - left) / (right - left), (y[row] - low) / (high - low)
        level = up
        while any(abs(a - across) < 0.22 and abs(b - level) < 0.05 for a, b in placed):
            level += 0.01 if up < 0.5 else -0.01
        placed.append((across, level))
        side = -1 if across > 0.6 else 1
        where = (across + 0.015 * side, level)
        ax.annotate(
            literal(names[row], 20),
            where,
            xycoords="axes fraction",
            fontsize="small",
            va="center",
            ha="left" if side > 0 else "right",
        )
