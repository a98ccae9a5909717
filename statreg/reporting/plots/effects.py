"""The fitted effect of a variable, and coefficients with their intervals."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from statreg.reporting.description import CoefficientTable, EffectCurve
from statreg.reporting.plots.canvas import BLUE, GREY, MOST_LINES, ORANGE, PALETTE, aside, caption, literal, scatter
from statreg.reporting.style import Style, spellings

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def effect(fit: EffectCurve, ax: "Axes") -> None:
    if fit.levels is None:
        scatter(ax, fit.x, fit.y, GREY)
        ax.plot(fit.grid, fit.curve, color=ORANGE, linewidth=1.8)
        if fit.band:
            ax.fill_between(fit.grid, *fit.band, color=ORANGE, alpha=0.2, linewidth=0)
        if fit.is_date:
            ax.xaxis_date()
    else:
        scatter(ax, fit.x + np.random.default_rng(0).uniform(-0.15, 0.15, len(fit.x)), fit.y, GREY)
        ax.plot(fit.grid, fit.curve, "o", color=ORANGE)
        if fit.band:
            ax.vlines(fit.grid, *fit.band, color=ORANGE, linewidth=2)
        step, rotation = -(-len(fit.levels) // MOST_LINES), 90 if len(fit.levels) > 6 else 0
        ax.set_xticks(fit.grid[::step], [literal(level, 14) for level in fit.levels[::step]], rotation=rotation)
    title = "Fitted effect, with 95% confidence" if fit.band else "Fitted effect"
    held = " (other variables at their median or commonest level)" if fit.holds_others else ""
    caption(ax, title, literal(fit.variable) + held, literal(fit.response))


def coefficients_shown(
    fits: list[CoefficientTable], terms: str | Iterable[str] | None, most: int = MOST_LINES
) -> tuple[list[str], int]:
    """Their names, and the number left out for lack of room."""
    names = Style(terms=terms).rows(fits, most)[0]
    if terms is not None:
        return names, 0
    names = [name for name in names if name != "Intercept"] or names
    return names, max(len(set(Style(terms="all").rows(fits)[0]) - {"Intercept"}) - len(names), 0)


def coefficients(fits: Mapping[str, CoefficientTable], names: list[str], hidden: int, ax: "Axes") -> None:
    spelt = spellings(list(fits.values()), names)
    for number, (label, fit) in enumerate(fits.items()):
        frame, colour = fit.named(spelt[number]), PALETTE[number % len(PALETTE)]
        heights = np.arange(len(names)) + (number - (len(fits) - 1) / 2) * min(0.7 / len(fits), 0.2)
        ax.hlines(heights, frame["conf_low"], frame["conf_high"], color=colour, linewidth=1.4)
        ax.plot(frame["estimate"], heights, "o", color=colour, markersize=4.5, label=literal(label))
    ax.axvline(0, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    ax.set_yticks(range(len(names)), list(map(literal, names)))
    ax.set_ylim(len(names) - 0.4, -0.6)
    if len(fits) > 1:
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    if hidden:
        aside(ax, f"the clearest {len(names)} of {len(names) + hidden:,}")
    untested = all(fit.penalised for fit in fits.values())
    caption(ax, "Coefficients" if untested else "Coefficients, with 95% intervals", "Estimate", "")


def against_tau(taus: list[float], fits: list[CoefficientTable], name: str, hidden: int, ax: "Axes") -> None:
    rows = [fit.named([name]) for fit in fits]
    estimates, low, high = ([row[column][0] for row in rows] for column in ("estimate", "conf_low", "conf_high"))
    has_band = not np.isnan(low).all()
    ax.fill_between(taus, low, high, color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(taus, estimates, "o-", color=BLUE, markersize=3.5, linewidth=1.4)
    if ax.get_ylim()[0] < 0 < ax.get_ylim()[1]:
        ax.axhline(0, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    if hidden:
        aside(ax, f"{hidden:,} others not shown")
    caption(ax, literal(name), "tau", "Estimate, with 95% band" if has_band else "Estimate")
