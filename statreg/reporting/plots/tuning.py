"""The fits among which a penalty's strength was chosen."""

from typing import Any

import numpy as np

from statreg.design.matrix import as_dense
from statreg.errors import StatregError
from statreg.estimation.solution import Selection
from statreg.inference.inference import Inference
from statreg.linalg import Array
from statreg.reporting.plots.canvas import BLUE, GREY, ORANGE, PALETTE, aside, caption, literal
from statreg.reporting.plots.effects import MOST_LINES

MOST_CURVES = 200


def _selection(fit: Inference) -> Selection:
    selection = fit.solution.selection
    if selection is None or not (fit.options.rule or fit.options.penalty == "subset"):
        raise StatregError('This plot needs a path: fit with a penalty and a rule such as lam="cv", or a best subset.')
    return selection


def _axis(selection: Selection, ax: Any) -> tuple[Array, str]:
    """Mark the chosen fit, and put the simplest fits on the left."""
    table = selection.candidates.table
    if "size" in table:
        ax.axvline(selection.size, color=GREY, linewidth=1, linestyle="--")
        ax.xaxis.get_major_locator().set_params(integer=True)
        return table["size"], "Size (dashed: chosen)"
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    ax.axvline(selection.lam, color=GREY, linewidth=1, linestyle="--")
    return table["lam"], "lam (dashed: chosen)"


def coefficient_path(fit: Inference, ax: Any) -> None:
    selection, layout = _selection(fit), fit.model.layout
    x, name = _axis(selection, ax)
    coefs = selection.path_params(len(layout.names))[:, layout.term_of >= 0]
    spreads = as_dense(fit.model.design.sample(5000).X).std(axis=0)[layout.term_of >= 0]
    scaled, names = coefs * spreads, np.array(layout.names)[layout.term_of >= 0]
    chosen = np.abs(fit.solution.coef[layout.term_of >= 0] * spreads)
    ranked = np.lexsort((-np.abs(scaled).max(axis=0), -chosen))[:MOST_CURVES]
    ranked = ranked[scaled[:, ranked].any(axis=0)]
    ax.plot(x, scaled[:, ranked[len(PALETTE) :]], color=GREY, linewidth=0.6, alpha=0.5)
    for j, colour in zip(ranked, PALETTE):
        ax.plot(x, scaled[:, j], color=colour, linewidth=1.4, label=literal(names[j], 18))
    if 0 < 10 * chosen.max(initial=0) < np.abs(scaled).max(initial=0):  # overfitted models would flatten the rest
        ax.set_ylim(-4 * chosen.max(), 4 * chosen.max())
    if len(ranked):
        ax.legend(frameon=False, fontsize="x-small", loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
    caption(ax, "Coefficient path", name, "Coefficient × SD of its column")


def score_curve(fit: Inference, ax: Any) -> None:
    selection, rule = _selection(fit), fit.options.rule
    x, name = _axis(selection, ax)
    table = selection.candidates.table
    if rule in (None, "aic", "bic"):
        ax.plot(x, table[rule or "bic"], ".-" if len(x) < 40 else "-", color=BLUE)
        caption(ax, "Information criterion", name, (rule or "bic").upper())
        return
    error, spread = table["cv_error"], table["cv_se"]
    ax.plot(x, error, ".-" if len(x) < 40 else "-", color=BLUE)
    ax.fill_between(x, error - spread, error + spread, color=BLUE, alpha=0.18, linewidth=0)
    if np.nanmax(error + np.nan_to_num(spread)) > 3 * error[0]:  # overfitted models would flatten the part that matters
        ax.set_ylim(0, 2 * error[0])
    caption(ax, "Cross-validation" + ", ± one standard error" * (rule != "gcv"), name, "Held-out deviance per row")


def subset_map(fit: Inference, ax: Any) -> None:
    if fit.options.penalty != "subset":
        raise StatregError('kind="subsets" is for best-subset fits.')
    selection, layout = _selection(fit), fit.model.layout
    sizes, inside = selection.candidates.table["size"], selection.path_params(len(layout.names)) != 0
    groups = {layout.label(term): columns for term, columns in layout.terms.items()}
    if fit.options.by == "column":
        groups = {layout.names[j]: np.array([j]) for j in np.flatnonzero(layout.term_of >= 0)}
    members = np.array([inside[:, columns].any(axis=1) for columns in groups.values()]).reshape(-1, len(sizes))
    order = np.lexsort((-members.sum(axis=1), np.where(members.any(axis=1), members.argmax(axis=1), len(sizes))))
    order = order[members[order].any(axis=1)][:MOST_LINES]
    rows, steps = np.nonzero(members[order])
    colours = np.where(sizes[steps] == selection.size, ORANGE, BLUE)
    ax.bar(sizes[steps], 0.84, 0.88, rows - 0.42, color=colours if len(rows) else BLUE)
    ax.set_yticks(range(len(order)), [literal(list(groups)[k], 24) for k in order], fontsize="small")
    ax.set_ylim(max(len(order), 1) - 0.4, -0.6)
    ax.xaxis.get_major_locator().set_params(integer=True)
    if members.any(axis=1).sum() > len(order):
        aside(ax, f"the first {len(order)} to enter")
    caption(ax, "Best model of each size", "Size (orange: chosen)", "")
