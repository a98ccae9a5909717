"""Residual diagnostics, with the most notable rows named by their index."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from statreg.errors import StatregError
from statreg.inference.inference import Inference
from statreg.losses import Bisquare, GeneralisedLoss, Huber
from statreg.reporting.plots.canvas import GREY, caption, name_points, reference_line, scatter, trend


def _standardised(fit: Inference) -> str:
    return "Std. deviance residual" if isinstance(fit.loss, GeneralisedLoss) else "Standardised residual"


def against_fitted(fit: Inference, ax: Any) -> None:
    rows, likelihood = fit.diagnostics, isinstance(fit.loss, GeneralisedLoss)
    y = rows["std_resid" if likelihood else "resid"]
    scatter(ax, rows["fitted"], y)
    trend(ax, rows["fitted"], y * rows["weight"])
    ax.axhline(0, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    name_points(ax, rows["fitted"], y, np.abs(y), fit.model.index)
    caption(ax, "Residuals against fitted", "Fitted value", _standardised(fit) if likelihood else "Residual")


def normal_quantiles(fit: Inference, ax: Any) -> None:
    r = fit.diagnostics["std_resid"]
    order = np.argsort(r)[: np.count_nonzero(~np.isnan(r))]
    expected = np.full(len(r), np.nan)
    expected[order] = ndtri((np.arange(len(order)) + 0.5) / max(len(order), 1))
    ranks = np.unique(np.searchsorted(expected[order], np.linspace(-6, 6, 2000)).clip(max=len(order) - 1))
    shown = order if len(order) <= 2000 else order[ranks]
    scatter(ax, expected[shown], r[shown])
    reference_line(ax, (0, 0), slope=1)
    name_points(ax, expected, r, np.abs(r), fit.model.index)
    caption(ax, "Normal Q-Q", "Normal quantile", _standardised(fit))


def scale_location(fit: Inference, ax: Any) -> None:
    x, y = fit.diagnostics["fitted"], np.sqrt(np.abs(fit.diagnostics["std_resid"]))
    scatter(ax, x, y)
    trend(ax, x, y)
    name_points(ax, x, y, y, fit.model.index)
    caption(ax, "Scale and location", "Fitted value", f"√|{_standardised(fit).lower()}|")


def against_leverage(fit: Inference, ax: Any) -> None:
    rows = fit.diagnostics
    x, y, robust = rows["leverage"], rows["std_resid"], isinstance(fit.loss, Huber | Bisquare)
    scatter(ax, x, y)
    ax.set_xlim(left=0)
    ax.ticklabel_format(axis="x", scilimits=(-2, 2))
    ax.set_ylim(ax.get_ylim())
    h = np.linspace(1e-9, min(ax.get_xlim()[1], 1), 100)
    for distance, style in () if robust else ((0.5, ":"), (1, "--")):
        contour = np.sqrt(distance * max(fit.edf, 1) * (1 - h) / h)
        ax.plot(h, contour, style, h, -contour, style, color=GREY, linewidth=0.8)
    name_points(ax, x, y, x * y * y if robust else rows["cooks_distance"], fit.model.index)
    caption(ax, "Leverage", "Leverage" if robust else "Leverage (lines: Cook's distance 0.5 and 1)", _standardised(fit))


def robustness_weights(fit: Inference, ax: Any) -> None:
    if not isinstance(fit.loss, Huber | Bisquare):
        raise StatregError('kind="weights" is for method="huber" and "mm", which downweight rows.')
    weights = fit.diagnostics["weight"]
    places = np.arange(len(weights)) * 1.0
    scatter(ax, places, weights)
    ax.set_ylim(-0.05, 1.05)
    name_points(
        ax,
        places,
        weights,
        np.where(weights < 0.9, np.abs(fit.diagnostics["resid"]) - weights, np.nan),
        fit.model.index,
        4,
    )
    caption(ax, "Robustness weights", "Position among the rows used", "Weight")
