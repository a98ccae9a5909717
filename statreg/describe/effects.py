"""The numbers of an effect plot: predictions along one variable with the others held, and partial residuals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from statreg.data.frames import Frame
from statreg.data.levels import places_among
from statreg.data.values import as_factor, as_number, like
from statreg.describe.variables import Rows, Variable
from statreg.design.matrix import Matrix
from statreg.errors import StatregError, listing
from statreg.inference.fixed_effects import require_not_absorbed
from statreg.inference.prediction import Prediction, spread_out
from statreg.inference.predictors import (
    column_of,
    input_names,
    predictor_names,
    settings_of,
    shown_values,
    used_rows,
)
from statreg.inference.reference_grid import spelt
from statreg.inference.regression import Regression
from statreg.inference.wald import critical_value
from statreg.linalg import Array
from statreg.reporting.description import Cloud, Curve, Effect
from statreg.reporting.labels import Labels
from statreg.reporting.plots.binary import equal_bins
from statreg.reporting.style import Names, as_list

MOST_CURVES, MOST_NAMED = 40, 20
MOST_BINS, LEAST_IN_BIN = 20, 15


def effect_of(
    fits: Mapping[str, Regression], variable: Names | None, by: str | None, at: Mapping[str, Any] | None, labels: Labels
) -> Effect:
    """A curve for each of several fits, or for each value of `by`."""
    sources = [Rows(fit, used_rows(fit, "This plot")) for fit in fits.values()]
    responses = dict.fromkeys(_response(fit, labels) for fit in fits.values())
    if len(responses) > 1:
        raise StatregError(f"The fits have different responses ({listing(responses)}), so their effects share no axis.")
    along, *grouping = (Variable.among(name, sources) for name in _names(list(fits.values()), variable, by))
    inputs = dict.fromkeys(name for fit in fits.values() for name in fit.data.encoder.without_effects.layout.inputs)
    given = settings_of(max(fits.values(), key=lambda fit: len(fit.layout.inputs)), at)
    for fit in fits.values():
        require_not_absorbed(fit, [along.name, *(one.name for one in grouping), *given])
    others = [name for name in inputs if name not in (one.name for one in (along, *grouping))]
    if along.name in given or any(len(given[name]) > 1 for name in others if name in given):
        raise StatregError("at= takes one value for each variable that is held, and a list only for by=.")
    held = {name: given[name][0] if name in given else Variable.among(name, sources).typical for name in others}

    if any(fit.data.design.equations for fit in fits.values()):
        if grouping or len(fits) > 1:
            raise StatregError("This plot has a curve for each outcome, so it takes one fit and no by=. Use at=.")
        curves, cloud = _by_outcome(sources[0], along, held, labels), Cloud(np.zeros(0), np.zeros(0), None)
        legend, is_ordered = labels.variable(sources[0].fit.data.encoder.response.label), False
    elif grouping:
        values = list(given[grouping[0].name]) if grouping[0].name in given else grouping[0].representatives
        curves, cloud = _by_group(sources[0], along, grouping[0], values, held, labels)
        legend, is_ordered = labels.variable(grouping[0].name), not grouping[0].levels
    else:
        curves, cloud = _by_fit(dict(zip(fits, sources)), along, held)
        taus = [fit.method.quantile for fit in fits.values()]
        legend, is_ordered = "", bool((np.diff(taus) > 0).all())
    levels = [labels.level(along.name, level) for level in along.levels]
    is_shared = len(fits) > 1 and cloud.curves is None
    note = _note(
        sources[0].fit,
        held,
        labels,
        f" ({list(fits)[len(fits) // 2]})" if is_shared else "",
        bool(grouping) and not grouping[0].levels,
    )
    [response] = responses
    return Effect(labels.variable(along.name), response, levels, along.scale, curves, legend, is_ordered, cloud, note)


def _names(fits: Sequence[Regression], variable: Names | None, by: str | None) -> list[str]:
    """The variable along the axis, and any whose values each get a curve."""
    if not all(map(predictor_names, fits)):
        raise StatregError("The model has no variable whose effect could be drawn.")
    wanted = [] if variable is None else as_list(variable)
    groups = [] if by is None else input_names(fits[0], "by=", by, offsets=False)
    free = [name for name in predictor_names(fits[0]) if name not in groups]
    for fit in reversed(fits):  # each must have it
        names = [*input_names(fit, "variable=", wanted or free[:1], offsets=False), *groups]
    if len(set(names)) < len(names) or len(names) == len(groups):
        raise StatregError(f"{names[-1]} cannot be both the variable and by=.")
    if len(names) > 2 or (len(names) > 1 and len(fits) > 1):
        raise StatregError(
            f"An effect plot has one variable, and a curve for each value of a second or for each of several fits; "
            f"not {listing(names)}. Hold the others with at=."
        )
    return names


def _by_fit(sources: Mapping[str, Rows], along: Variable, held: dict[str, Any]) -> tuple[list[Curve], Cloud]:
    """Fits to the same rows share one cloud, which is the middle fit's."""
    _check_count(len(sources))
    curves = [_curve(heading, rows, along, along.places(rows), held) for heading, rows in sources.items()]
    middle = list(sources.values())[len(sources) // 2]

    def points(rows: Rows) -> tuple[Array, Array]:
        return _points(rows, along, np.ones(rows.frame.length, bool), held)

    y = middle.fit.data.design.block.y
    if all(np.array_equal(rows.fit.data.design.block.y, y) for rows in sources.values()):
        return curves, Cloud(*points(middle), None)
    return curves, _joined(list(map(points, sources.values())))


def _by_group(
    rows: Rows, along: Variable, by: Variable, values: list[Any], held: dict[str, Any], labels: Labels
) -> tuple[list[Curve], Cloud]:
    """Each row goes with the curve of its level, or of the number nearest to its own."""
    _check_count(len(values))
    column = column_of(np.array(values, object), rows.frame, by.name)
    if by.levels:
        groups, are_exact = places_among(as_factor(rows.frame[by.name]), shown_values(column)), True
    else:
        distances = np.abs(by.places(rows)[:, None] - as_number(column))
        groups = distances.argmin(axis=1)
        are_exact = not (distances.min(axis=0).any() or distances.min(axis=1).any())  # as for a 0/1 column
    x, curves, clouds = along.places(rows), [], []
    for number, value in enumerate(values):
        setting, members = held | {by.name: value}, groups == number
        label, covered = labels.level(by.name, spelt(value)), x[members] if are_exact else x
        curves.append(_curve(label, rows, along, covered, setting))
        clouds.append(_points(rows, along, members, setting))
    return curves, _joined(clouds)


def _by_outcome(rows: Rows, along: Variable, held: Mapping[str, Any], labels: Labels) -> list[Curve]:
    fit, response, grid = rows.fit, rows.fit.data.encoder.response, along.grid(along.places(rows))
    _check_count(len(response.levels))
    prediction = Prediction.of(fit, None if fit.spec.penalty else "confidence")
    columns = np.array(prediction.for_frame(_frame_along(rows, along, grid, held)))
    return [
        Curve(labels.level(response.label, level), grid, values, band)
        for level, (values, *band) in zip(response.levels, np.split(columns, len(response.levels)))
    ]


def _frame_along(rows: Rows, along: Variable, grid: Array, held: Mapping[str, Any]) -> Frame:
    name = along.name
    values = (
        column_of(np.array(along.values(grid), object), rows.frame, name)
        if along.levels
        else like(rows.frame[name], grid)
    )
    return Frame(rows.frame.__getitem__, len(grid)).assign(rows.at(held, len(grid)) | {name: values})


def _check_count(count: int) -> None:
    if count > MOST_CURVES:
        raise StatregError(
            f"That would be {count:,} curves, and a plot takes up to {MOST_CURVES}. Choose some with at=."
        )


def _joined(clouds: Sequence[tuple[Array, Array]]) -> Cloud:
    x, y = map(np.concatenate, zip(*clouds))
    return Cloud(x, y, np.repeat(np.arange(len(clouds)), [len(own) for own, _ in clouds]))


def _curve(label: str, rows: Rows, along: Variable, covered: Array, held: Mapping[str, Any]) -> Curve:
    if not len(grid := along.grid(covered)):
        return Curve(label, grid, grid, ())
    fit, (eta, X, kept) = rows.fit, _at_average_effect(rows, _frame_along(rows, along, grid, held))
    fit.predictor.warn_of_aliasing(X)
    if fit.spec.penalty:
        return Curve(label, grid, spread_out(fit.predictor.link.inverse(eta), kept, len(grid)), ())
    variances, df = fit.model.variances(X, rows.average_effect.gradient)
    margins = np.where(np.isfinite(eta), critical_value(0.05, df) * np.sqrt(variances), np.nan)
    curve, *band = (
        spread_out(fit.predictor.link.inverse(eta + side * margins if side else eta), kept, len(grid))
        for side in (0, -1, 1)
    )
    return Curve(label, grid, curve, band)


def _at_average_effect(rows: Rows, frame: Frame) -> tuple[Array, Matrix, Array | None]:
    """The linear predictor and the columns of a frame's complete rows, and their indices."""
    X, offset, kept = rows.fit.data.encoder.without_effects.predictors(frame, warning=False)
    return rows.fit.coefficients.eta(X, offset) + rows.average_effect.value, X, kept


def _points(rows: Rows, along: Variable, members: Array, held: Mapping[str, Any]) -> tuple[Array, Array]:
    """Each row as it would lie with the others held: its residual, rescaled to the slope of the link there.

    These are the partial residuals of Landwehr, Pregibon and Shoemaker (1984), to first order on the response's scale.
    Binary outcomes are pooled in bins, since one alone says too little.
    """
    fit, link, block = rows.fit, rows.fit.predictor.link, rows.fit.data.design.block
    members = np.flatnonzero(members)
    x, y, eta = along.places(rows)[members], block.y[members], fit.coefficients.eta(block.X, block.offset)[members]
    moved = eta
    if len(members) and ((setting := rows.at(held, len(members))) or fit.coefficients.effects):
        moved, _, kept = _at_average_effect(rows, rows.frame.take(members).assign(setting))
        moved = spread_out(moved, kept, len(members))
    with np.errstate(all="ignore"):
        slopes = [np.broadcast_to(link.derivatives(one)[0], len(x)) for one in (moved, eta)]
        parts = np.array([x, link.inverse(moved), y - link.inverse(eta), *slopes])
        is_binary = fit.data.encoder.response.is_binary
        x, mean, residual, slope_there, slope = _binned(parts, rows.shares[members], along) if is_binary else parts
        y = mean + residual * np.where(slope_there == slope, 1, slope_there / slope)
    return x, np.clip(y, 0, 1) if is_binary else y


def _binned(parts: Array, weights: Array, along: Variable) -> Array:
    """Means over runs of about equal weight along the first of the parts. Equal values stay together."""
    known = ~np.isnan(parts[:2]).any(axis=0)
    parts, weights = parts[:, known], weights[known]
    distinct, bins = np.unique(parts[0], return_inverse=True)
    count = int(np.clip(len(weights) // LEAST_IN_BIN, 3, MOST_BINS))
    if not along.levels and len(distinct) > MOST_BINS:
        bins = equal_bins(np.bincount(bins, weights), count)[bins]
    return np.array([np.bincount(bins, weights * np.nan_to_num(part)) for part in parts]) / np.bincount(bins, weights)


def _response(fit: Regression, labels: Labels) -> str:
    response = fit.data.encoder.response
    name = labels.variable(response.label)
    if response.support.is_categorical:
        return "Probability"
    return f"P({name} = {labels.level(response.label, response.levels[1])})" if response.levels else name


def _note(fit: Regression, held: Mapping[str, Any], labels: Labels, whose: str, by_number: bool) -> str:
    """`whose` names the fit whose residuals serve for several. `by_number`, rows are moved to their curve's value."""
    settings = [f"{labels.variable(name)} = {labels.level(name, spelt(value))}" for name, value in held.items()]
    settings += [f"the mean effect of {labels.variable(name)}" for name in fit.layout.plan.absorbed_labels]
    lead, are_moved = f"At {listing(settings, MOST_NAMED)}. " if settings else "", bool(settings) or by_number
    if fit.data.design.equations:
        return lead.strip()
    if fit.data.encoder.response.is_binary:
        return f"{lead}Points: {'adjusted ' if are_moved else ''}shares of events{whose}."
    return f"{lead}Points: partial residuals{whose}." if are_moved else ""
