"""Residual diagnostics, with the most notable rows named by their index."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from statreg.reporting.description import Residuals
from statreg.reporting.plots.canvas import GREY, caption, name_points, reference_line, scatter, trend

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def against_fitted(residuals: Residuals, ax: "Axes") -> None:
    rows = residuals.columns
    y, label = (rows["resid"], "Residual") if residuals.has_constant_variance else (rows["std_resid"], residuals.label)
    scatter(ax, rows["fitted"], y)
    trend(ax, rows["fitted"], y * rows["weight"])
    ax.axhline(0, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    name_points(ax, rows["fitted"], y, np.abs(y), residuals.names)
    caption(ax, "Residuals against fitted", "Fitted value", label)


def normal_quantiles(residuals: Residuals, ax: "Axes") -> None:
    r = residuals.columns["std_resid"]
    order = np.argsort(r)[: np.count_nonzero(~np.isnan(r))]
    expected = np.full(len(r), np.nan)
    expected[order] = ndtri((np.arange(len(order)) + 0.5) / max(len(order), 1))
    ranks = np.unique(np.searchsorted(expected[order], np.linspace(-6, 6, 2000)).clip(max=len(order) - 1))
    shown = order if len(order) <= 2000 else order[ranks]
    scatter(ax, expected[shown], r[shown])
    reference_line(ax, (0, 0), slope=1)
    name_points(ax, expected, r, np.abs(r), residuals.names)
    caption(ax, "Normal Q-Q", "Normal quantile", residuals.label)


def scale_location(residuals: Residuals, ax: "Axes") -> None:
    x, y = residuals.columns["fitted"], np.sqrt(np.abs(residuals.columns["std_resid"]))
    scatter(ax, x, y)
    trend(ax, x, y)
    name_points(ax, x, y, y, residuals.names)
    caption(ax, "Scale and location", "Fitted value", f"√|{residuals.label.lower()}|")


def against_leverage(residuals: Residuals, ax: "Axes") -> None:
    rows = residuals.columns
    x, y = rows["leverage"], rows["std_resid"]
    scatter(ax, x, y)
    ax.set_xlim(left=0)
    ax.ticklabel_format(axis="x", scilimits=(-2, 2))
    ax.set_ylim(ax.get_ylim())
    if residuals.downweighted:  # Cook's distance would hide the very rows that were downweighted
        name_points(ax, x, y, x * y * y, residuals.names)
        caption(ax, "Leverage", "Leverage", residuals.label)
        return
    h = np.linspace(1e-9, min(ax.get_xlim()[1], 1), 100)
    for distance, style in ((0.5, ":"), (1, "--")):
        contour = np.sqrt(distance * max(residuals.edf, 1) * (1 - h) / h)
        ax.plot(h, contour, style, h, -contour, style, color=GREY, linewidth=0.8)
    name_points(ax, x, y, rows["cooks_distance"], residuals.names)
    caption(ax, "Leverage", "Leverage (lines: Cook's distance 0.5 and 1)", residuals.label)


def robustness_weights(residuals: Residuals, ax: "Axes") -> None:
    weights = residuals.columns["weight"]
    positions = np.arange(len(weights)) * 1.0
    scatter(ax, positions, weights)
    ax.set_ylim(-0.05, 1.05)
    importance = np.where(weights < 0.9, np.abs(residuals.columns["resid"]) - weights, np.nan)
    name_points(ax, positions, weights, importance, residuals.names, 4)
    caption(ax, "Robustness weights", "Position among the rows used", "Weight")
