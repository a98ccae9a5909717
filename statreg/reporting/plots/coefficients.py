"""Coefficients with their intervals: a line for each, along a factor's levels, or against tau."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from statreg.reporting.cells import with_minus
from statreg.reporting.description import CoefficientTable, LevelEffects
from statreg.reporting.estimates import Estimate, Writer
from statreg.reporting.labels import Labels, Line
from statreg.reporting.plots.canvas import (
    BLUE,
    MARKERS,
    MOST_LINES,
    REFERENCE,
    aside,
    caption,
    colours,
    legend,
    literal,
    plain_log_ticks,
    remark,
    series_offsets,
    tick_levels,
)
from statreg.reporting.selection import Coefficients
from statreg.reporting.style import Names, Style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FARTHEST_RATIO = 1e30  # a log axis overflows in drawing limits much beyond


class Listing(NamedTuple):
    """The coefficients that a plot shows."""

    coefficients: Coefficients
    lines: list[Line]
    hidden: int  # for lack of room

    @staticmethod
    def of(fits: Sequence[CoefficientTable], terms: Names | None, labels: Labels, most: int = MOST_LINES) -> "Listing":
        """A forest of ratios has its factors' levels, the reference included, under their names."""
        coefficients = Coefficients(fits)
        without = (
            coefficients.intercepts if terms is None and set(coefficients.names) - coefficients.intercepts else set()
        )
        names, _, hidden = coefficients.choose(terms, labels, without, most)
        if fits[0].exponentiated:
            lines = labels.lines(names, [part for fit in fits for part in fit.parameters.baselines.values()])
        else:
            lines = [Line(labels.term(name), name) for name in names]
        return Listing(coefficients, lines, hidden)

    def columns(self, fit: CoefficientTable) -> dict[str, list[float]]:
        return fit.named(self.coefficients.spelt(fit, [line.name or "" for line in self.lines]))


def _points(number: int, colour: Any, hollow: bool = False) -> dict[str, Any]:
    marker, face = MARKERS[number % len(MARKERS)], "white" if hollow else colour
    return {"linestyle": "", "marker": marker, "markersize": 4.5, "color": colour, "markerfacecolor": face}


def forest(fits: Mapping[str, CoefficientTable], listing: Listing, ax: "Axes") -> None:
    first, places = next(iter(fits.values())), np.arange(len(listing.lines))
    count, null = len(fits), float(first.exponentiated)
    for number, ((label, fit), colour, offset) in enumerate(zip(fits.items(), colours(count), series_offsets(count))):
        columns = listing.columns(fit)
        values = np.array([columns[name] for name in ("estimate", "conf_low", "conf_high")])
        if fit.exponentiated:
            values[(values < 1 / FARTHEST_RATIO) | (values > FARTHEST_RATIO)] = np.nan
        ax.hlines(places + offset, *values[1:], color=colour, linewidth=1.4)
        ax.plot(values[0], places + offset, label=literal(label), **_points(number, colour))
        if references := [k for k, line in enumerate(listing.lines) if line.name in fit.parameters.baselines]:
            ax.plot([null] * len(references), places[references] + offset, **_points(number, colour, hollow=True))
    ax.axvline(null, **REFERENCE)
    _name_lines(listing.lines, ax)
    if first.exponentiated:
        ax.set_xscale("log")
        plain_log_ticks(ax.xaxis)
    if len(fits) > 1:
        legend(ax)
    elif first.exponentiated:
        _write_ratios(first, listing, ax)
    if listing.hidden:
        aside(ax, f"{listing.hidden:,} not shown")
    headings = {fit.heading for fit in fits.values()}
    heading = headings.pop() if len(headings) == 1 else "exp(Estimate)"
    title = (f"{heading}s" if heading.endswith("ratio") else "Ratios") if first.exponentiated else "Coefficients"
    untested = all(fit.penalised for fit in fits.values())
    caption(ax, title if untested else f"{title}, with 95% intervals", heading, "")


def _name_lines(lines: Sequence[Line], ax: "Axes") -> None:
    ax.set_yticks(range(len(lines)), [literal(line.label) for line in lines])
    ax.set_ylim(len(lines) - 0.4, -0.6)
    if any(line.depth for line in lines):
        ax.tick_params(axis="y", length=0)
        for text, line in zip(ax.get_yticklabels(), lines):
            text.set_fontweight("normal" if line.depth else "bold")


def _write_ratios(fit: CoefficientTable, listing: Listing, ax: "Axes") -> None:
    style, texts = Style(decimals=2, exponentiate=True, layout="wide"), []
    for line, one in zip(listing.lines, Estimate.rows(listing.columns(fit))):
        is_reference = line.name in fit.parameters.baselines
        writer = Writer([one], Style(digits=3, layout="wide") if 0 < one.estimate < 0.05 else style)
        cell = writer.reference() if is_reference else writer.in_one_cell(one, {"ci"})
        texts.append(with_minus(cell) if line.name else "")
    right = ax.secondary_yaxis("right")
    right.set_yticks(range(len(texts)), texts, fontsize="small")
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)


def event_study(plot: LevelEffects, ax: "Axes") -> None:
    count, null = len(plot.fits), float(plot.exponentiated)
    step = np.diff(plot.places).min(initial=np.ptp(plot.places) or 1)
    offsets = series_offsets(count) * step
    for number, ((label, fit), colour, offset) in enumerate(zip(plot.fits.items(), colours(count), offsets)):
        x = plot.places + offset
        ax.vlines(x, fit.low, fit.high, color=colour, linewidth=1.4)
        ax.plot(x, np.where(fit.is_reference, np.nan, fit.estimates), label=literal(label), **_points(number, colour))
        ax.plot(x[fit.is_reference], fit.estimates[fit.is_reference], **_points(number, colour, hollow=True))
    ax.axhline(null, **REFERENCE)
    tick_levels(ax, plot.places, plot.levels)
    if plot.exponentiated:
        ax.set_yscale("log")
        plain_log_ticks(ax.yaxis)
    if count > 1:
        legend(ax)
    has_limits = any(np.isfinite(fit.low).any() for fit in plot.fits.values())
    caption(ax, literal(plot.term, 60), literal(plot.factor, 60), plot.heading + ", with 95% interval" * has_limits)
    if plot.note:
        remark(ax, plot.note)


def against_tau(taus: list[float], listing: Listing, place: int, ax: "Axes") -> None:
    rows = [listing.columns(fit) for fit in listing.coefficients.fits]
    estimates, low, high = ([row[column][place] for row in rows] for column in ("estimate", "conf_low", "conf_high"))
    has_band = not np.isnan(low).all()
    ax.fill_between(taus, low, high, color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(taus, estimates, "o-", color=BLUE, markersize=3.5, linewidth=1.4)
    if ax.get_ylim()[0] < 0 < ax.get_ylim()[1]:
        ax.axhline(0, **REFERENCE)
    if listing.hidden:
        aside(ax, f"{listing.hidden:,} others not shown")
    caption(ax, literal(listing.lines[place].label), "tau", "Estimate, with 95% band" if has_band else "Estimate")
