"""Calibration and discrimination of a binary fit, on the rows that it was fitted to."""

from typing import TYPE_CHECKING

import numpy as np

from statreg.linalg import Array
from statreg.reporting.description import Outcomes
from statreg.reporting.plots.canvas import BLUE, caption, reference_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Z = 1.96


def equal_bins(weights: Array, count: int) -> Array:
    """For values in order, the numbers of up to `count` runs of about equal weight."""
    shares = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.unique((shares * count).astype(int), return_inverse=True)[1]


def calibration(outcomes: Outcomes, ax: "Axes") -> None:
    probabilities, events, trials, _ = outcomes
    groups = equal_bins(trials, int(np.clip(trials.sum() // 15, 3, 10)))
    n = np.bincount(groups, trials)
    expected, observed = np.bincount(groups, probabilities * trials) / n, np.bincount(groups, events) / n
    centre = (observed * n + Z**2 / 2) / (n + Z**2)  # Wilson's interval
    half = Z * np.sqrt(np.abs(observed * (1 - observed)) * n + Z**2 / 4) / (n + Z**2)
    ax.vlines(expected, centre - half, centre + half, color=BLUE, linewidth=1)
    ax.plot(expected, observed, "o", color=BLUE, markersize=5)
    reference_line(ax, (expected.mean(), expected.mean()), slope=1)
    caption(ax, "Calibration, with 95% intervals", "Fitted probability", "Share of events")


def roc(outcomes: Outcomes, ax: "Axes") -> None:
    _, events, trials, area = outcomes
    hits, alarms = (np.append(0, np.cumsum(part[::-1])) / part.sum() for part in (events, trials - events))
    shown = np.unique(np.linspace(0, len(hits) - 1, 2000).astype(int))
    ax.plot(alarms[shown], hits[shown], color=BLUE)
    reference_line(ax, (0, 0), slope=1)
    caption(ax, f"ROC curve, area {area:.3f}", "False positive rate", "True positive rate")
