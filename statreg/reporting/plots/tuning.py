"""The fits among which a penalty's strength was chosen."""

from typing import TYPE_CHECKING

import numpy as np

from statreg.linalg import Array
from statreg.reporting.description import CoefficientPath, Memberships, PathTable
from statreg.reporting.plots.canvas import BLUE, GREY, MOST_LINES, ORANGE, PALETTE, aside, caption, legend, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES = 200


def _axis(candidates: PathTable, ax: "Axes") -> tuple[Array, str]:
    """Mark the chosen fit, and put the simplest fits on the left."""
    table = candidates.table
    if "size" in table:
        ax.axvline(candidates.chosen, color=GREY, linewidth=1, linestyle="--")
        ax.xaxis.get_major_locator().set_params(integer=True)
        return table["size"], "Size (dashed: chosen)"
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    ax.axvline(candidates.chosen, color=GREY, linewidth=1, linestyle="--")
    return table["lam"], "lam (dashed: chosen)"


def coefficient_path(path: CoefficientPath, ax: "Axes") -> None:
    x, name = _axis(path.candidates, ax)
    scaled, names, chosen = path.scaled, path.names, np.abs(path.chosen)
    ranked = np.lexsort((-np.abs(scaled).max(axis=0), -chosen))[:MOST_CURVES]
    ranked = ranked[scaled[:, ranked].any(axis=0)]
    ax.plot(x, scaled[:, ranked[len(PALETTE) :]], color=GREY, linewidth=0.6, alpha=0.5)
    for j, colour in zip(ranked, PALETTE):
        ax.plot(x, scaled[:, j], color=colour, linewidth=1.4, label=literal(names[j], 18))
    if 0 < 10 * chosen.max(initial=0) < np.abs(scaled).max(initial=0):  # overfitted models would flatten the rest
        ax.set_ylim(-4 * chosen.max(), 4 * chosen.max())
    if len(ranked):
        legend(ax)
    caption(ax, "Coefficient path", name, "Coefficient × SD of its column")


def score_curve(candidates: PathTable, ax: "Axes") -> None:
    (x, name), table = _axis(candidates, ax), candidates.table
    line = ".-" if len(x) < 40 else "-"
    if candidates.criterion:
        ax.plot(x, table[candidates.criterion], line, color=BLUE)
        caption(ax, "Information criterion", name, candidates.criterion.upper())
        return
    error, spread = table["cv_error"], table["cv_se"]
    ax.plot(x, error, line, color=BLUE)
    ax.fill_between(x, error - spread, error + spread, color=BLUE, alpha=0.18, linewidth=0)
    if np.nanmax(error + np.nan_to_num(spread)) > 3 * error[0]:  # overfitted models would flatten the part that matters
        ax.set_ylim(0, 2 * error[0])
    title = "Cross-validation, ± one standard error" if candidates.has_spread else "Cross-validation"
    caption(ax, title, name, "Held-out deviance per row")


def subset_map(memberships: Memberships, ax: "Axes") -> None:
    candidates, names, members = memberships
    sizes = candidates.table["size"]
    order = np.lexsort((-members.sum(axis=1), np.where(members.any(axis=1), members.argmax(axis=1), len(sizes))))
    order = order[members[order].any(axis=1)][:MOST_LINES]
    rows, steps = np.nonzero(members[order])
    colours = np.where(sizes[steps] == candidates.chosen, ORANGE, BLUE)
    ax.bar(sizes[steps], 0.84, 0.88, rows - 0.42, color=colours if len(rows) else BLUE)
    ax.set_yticks(range(len(order)), [literal(names[k], 24) for k in order], fontsize="small")
    ax.set_ylim(max(len(order), 1) - 0.4, -0.6)
    ax.xaxis.get_major_locator().set_params(integer=True)
    if members.any(axis=1).sum() > len(order):
        aside(ax, f"the first {len(order)} to enter")
    caption(ax, "Best model of each size", "Size (orange: chosen)", "")
