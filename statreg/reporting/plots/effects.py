"""The fitted effect of a variable, and coefficients with their intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statreg.data.frames import Frame
from statreg.data.values import Value, as_factor, as_number, like, take
from statreg.errors import StatregError
from statreg.inference.inference import Inference
from statreg.inference.prediction import Predictor
from statreg.inference.predictors import first_rows, levels_of, predictor_names, used_rows
from statreg.naming import find
from statreg.reporting.plots.canvas import GREY, ORANGE, PALETTE, aside, caption, literal, scatter
from statreg.reporting.style import Style, spellings

MOST_LINES = 30


def _typical(fit: Inference, frame: Frame, grid: Frame, name: str) -> Value:
    """The median, or the commonest level."""
    if levels_of(fit, frame, name) is None:
        return like(frame[name], np.full(grid.length, np.nanmedian(as_number(frame[name]))))
    labels = as_factor(frame[name])
    return take(
        frame[name],
        np.full(grid.length, np.argmax(labels.codes == np.bincount(labels.codes[labels.codes >= 0]).argmax())),
    )


def effect(fit: Inference, ax: Any, variable: str | None) -> None:
    frame, names = used_rows(fit, "This plot"), predictor_names(fit)
    if not names:
        raise StatregError("The model has no variable whose effect could be drawn.")
    name = names[0 if variable is None else find("variable=", variable, names)[0]]
    levels, observed = levels_of(fit, frame, name), fit.model.design.block.y
    values: Value
    if levels is None:
        x = as_number(frame[name])
        places = np.linspace(np.nanmin(x), np.nanmax(x), 200)
        values = like(frame[name], places)
    else:
        places, labels = np.arange(len(levels)) * 1.0, as_factor(frame[name])
        values = take(frame[name], first_rows(labels, levels))
        x = labels.spread([levels.index(v) if v in levels else np.nan for v in labels.levels], np.nan)
        x = x + np.random.default_rng(0).uniform(-0.15, 0.15, len(x))
    grid = Frame(frame.__getitem__, len(places))
    others = {other: _typical(fit, frame, grid, other) for other in fit.model.layout.inputs if other != name}
    curve, *band = Predictor(fit, None if fit.options.penalty else "confidence", 0.05, "response").for_frame(
        grid.assign(others | {name: values})
    )
    scatter(ax, x, observed, GREY)
    if levels is None:
        ax.plot(places, curve, color=ORANGE, linewidth=1.8)
        if band:
            ax.fill_between(places, *band, color=ORANGE, alpha=0.2, linewidth=0)
        if getattr(frame[name], "dtype", np.dtype(float)).kind == "M":
            ax.xaxis_date()
    else:
        ax.plot(places, curve, "o", color=ORANGE)
        if band:
            ax.vlines(places, *band, color=ORANGE, linewidth=2)
        step = -(-len(levels) // MOST_LINES)
        ax.set_xticks(places[::step], [literal(level, 14) for level in levels[::step]], rotation=90 * (len(levels) > 6))
    title = "Fitted effect" + ", with 95% confidence" * bool(band)
    held = " (other variables at their median or commonest level)" * bool(others)
    caption(ax, title, literal(name) + held, literal(fit.model.encoder.response.label))


def coefficients(fits: Mapping[str, Inference], ax: Any, terms: Any = None) -> None:
    names = Style(terms=terms).rows(list(fits.values()), MOST_LINES)[0]
    names = [name for name in names if name != "Intercept" or terms is not None] or names
    spelt = spellings(list(fits.values()), names)
    for number, (label, fit) in enumerate(fits.items()):
        frame, colour = fit.columns_for(spelt[number]), PALETTE[number % len(PALETTE)]
        places = np.arange(len(names)) + (number - (len(fits) - 1) / 2) * min(0.7 / len(fits), 0.2)
        ax.hlines(places, frame["conf_low"], frame["conf_high"], color=colour, linewidth=1.4)
        ax.plot(frame["estimate"], places, "o", color=colour, markersize=4.5, label=literal(label))
    ax.axvline(0, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    ax.set_yticks(range(len(names)), list(map(literal, names)))
    ax.set_ylim(len(names) - 0.4, -0.6)
    if len(fits) > 1:
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    total = len(set(Style(terms="all").rows(list(fits.values()))[0]) - {"Intercept"})
    if terms is None and len(names) < total:
        aside(ax, f"the clearest {len(names)} of {total:,}")
    tested = any(not fit.options.penalty for fit in fits.values())
    caption(ax, "Coefficients" + ", with 95% intervals" * tested, "Estimate", "")
