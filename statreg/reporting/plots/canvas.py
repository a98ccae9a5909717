"""What the plots share: colours, plain text, and thinning a large cloud of points."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statreg.linalg import Array
from statreg.reporting.cells import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "#8a8a8a"
PALETTE = [BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6b4c9a", "#333333"]
MOST_POINTS, MOST_LINES = 4000, 30


def literal(text: object, most: int = 34) -> str:
    """Text that matplotlib will not read as mathematics, or hide from a legend."""
    text = printable(text)
    text = text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"
    return (" " + text if text.startswith("_") else text).replace("$", r"\$")


def caption(ax: "Axes", title: str, x: str, y: str) -> None:
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.set(xlabel=x, ylabel=y)


def aside(ax: "Axes", text: str) -> None:
    ax.set_title(text, loc="right", fontsize="x-small", color=GREY)


def reference_line(ax: "Axes", *through: Any, **how: Any) -> None:
    ax.axline(*through, color=GREY, linewidth=0.8, linestyle="--", zorder=0, **how)


def scatter(ax: "Axes", x: Array, y: Array, colour: str = BLUE) -> None:
    """Of many points, a fixed sample and the extremes in each direction."""
    shown = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(shown) > MOST_POINTS:
        ends = [shown[np.argpartition(sign * values[shown], 25)[:25]] for values in (x, y) for sign in (1, -1)]
        sample = np.random.default_rng(0).choice(shown, MOST_POINTS, replace=False)
        aside(ax, f"extremes and {MOST_POINTS:,} of {len(shown):,} rows")
        shown = np.unique(np.concatenate([sample, *ends]))
    size, opacity = (18, 0.7) if len(shown) <= 300 else (6, 0.35)
    ax.scatter(x[shown], y[shown], s=size, alpha=opacity, color=colour, linewidths=0)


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
