"""The fitted response along one variable."""

from typing import TYPE_CHECKING, Any

import numpy as np

from statreg.reporting.description import Curve, Effect
from statreg.reporting.plots.canvas import (
    GREY,
    MARKERS,
    ORANGE,
    caption,
    colours,
    legend,
    literal,
    plain_log_ticks,
    remark,
    scatter,
    series_gap,
    series_offsets,
    tick_levels,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_BANDS = 5  # more would hide one another


def effect(plot: Effect, ax: "Axes") -> None:
    from matplotlib.colors import to_rgba_array

    count, cloud = len(plot.curves), plot.cloud
    palette = colours(count, plot.is_ordered) if count > 1 else [ORANGE]
    shifts, x = series_offsets(count) if plot.levels else np.zeros(count), cloud.x
    if plot.levels:
        spread = series_gap(count) * (0.3 if count > 1 else 0.75)
        x = (
            x
            + (0 if cloud.curves is None else shifts[cloud.curves])
            + np.random.default_rng(0).uniform(-spread, spread, len(x))
        )
    is_shared = cloud.curves is None or count == 1
    scatter(ax, x, cloud.y, GREY if is_shared else to_rgba_array(palette)[cloud.curves], faint=True)

    bands = [curve.band if plot.levels or count <= MOST_BANDS else () for curve in plot.curves]
    for number, (curve, band) in enumerate(zip(plot.curves, bands)):
        curve = curve._replace(grid=curve.grid + shifts[number], band=band)
        _draw(curve, MARKERS[number % len(MARKERS)] if plot.levels else "-", palette[number], ax)
    _set_scale(plot, ax)
    if count > 1 or plot.legend:
        legend(ax, plot.legend)
    has_band = any(np.isfinite(band).all(axis=0).any() for band in bands if len(band))
    title = "Fitted effect, with 95% confidence" if has_band else "Fitted effect"
    caption(ax, title, literal(plot.variable, 60), literal(plot.response, 44))
    if plot.note:
        remark(ax, plot.note)


def _draw(curve: Curve, line: str, colour: Any, ax: "Axes") -> None:
    ax.plot(curve.grid, curve.values, line, color=colour, linewidth=1.8, label=literal(curve.label))
    if len(curve.band) and line == "-":
        ax.fill_between(curve.grid, *curve.band, color=colour, alpha=0.18, linewidth=0)
    elif len(curve.band):
        ax.vlines(curve.grid, *curve.band, color=colour, linewidth=2)


def _set_scale(plot: Effect, ax: "Axes") -> None:
    if plot.levels:
        tick_levels(ax, np.arange(len(plot.levels)), plot.levels)
        ax.set_xlim(-0.6, len(plot.levels) - 0.4)
    elif plot.scale == "date":
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis_date()
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    elif plot.scale == "log":
        ax.set_xscale("log")
        plain_log_ticks(ax.xaxis)
    elif plot.scale == "symlog":
        least = min(curve.grid[curve.grid > 0].min(initial=np.inf) for curve in plot.curves)
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(least)))
        ax.xaxis.set_major_formatter("{x:,.7g}")
