"""Which plots a fit has, and the numbers that each draws."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from statreg.data.frames import Frame
from statreg.data.values import Value, as_factor, as_number, like, take
from statreg.describe.tables import estimates
from statreg.design.block import times
from statreg.design.matrix import as_dense
from statreg.errors import StatregError, check_choice
from statreg.estimation import Selection
from statreg.inference.diagnostics import row_diagnostics
from statreg.inference.prediction import Prediction
from statreg.inference.predictors import first_rows, input_names, levels_of, predictor_names, used_rows
from statreg.inference.regression import Regression
from statreg.methods import METHODS
from statreg.methods.base import DIAGNOSTIC_PLOTS
from statreg.parameters import INTERCEPT
from statreg.reporting.description import CoefficientPath, EffectCurve, Memberships, Outcomes, PathTable, Residuals
from statreg.reporting.plots import Panel, binary, effects, figure_of, residuals, tuning
from statreg.reporting.plots.canvas import MOST_LINES
from statreg.spec import BestSubset
from statreg.tuning.rules import Rule

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CURVE_POINTS = 200
MOST_PANELS = 9


def default_kinds(fit: Regression) -> Sequence[str]:
    penalty = fit.spec.penalty
    if isinstance(penalty, BestSubset):
        return ["subsets", "cv"]
    if penalty and penalty.tuning.rule and fit.selection and fit.selection.candidates:
        return ["path", "cv"]
    if penalty or not fit.data.design.in_memory:
        return ["coefficients"]
    return fit.method.default_plots


def draw(
    fit: Regression,
    kind: str | None = None,
    variable: str | None = None,
    ax: "Axes | Sequence[Axes] | None" = None,
    managed: bool = True,
) -> "Figure":
    if kind is not None:
        check_choice("kind", kind, [*_PANELS, "diagnostics"])
    if variable is not None:
        if kind not in (None, "effect"):
            raise StatregError('variable= applies only to kind="effect".')
        return figure_of([_effect_panel(fit, variable)], ax, managed)
    if kind is None:
        one_axes = ax is not None and not np.ndim(ax)
        kinds = default_kinds(fit)[:1] if one_axes else default_kinds(fit)
    else:
        kinds = DIAGNOSTIC_PLOTS if kind == "diagnostics" else [kind]
    return figure_of([_PANELS[name](fit) for name in kinds], ax, managed)


def draw_across(
    fits: Mapping[str, Regression],
    terms: str | Iterable[str] | None = None,
    ax: "Axes | Sequence[Axes] | None" = None,
    managed: bool = True,
) -> "Figure":
    return figure_of([_coefficients_panel(fits, terms)], ax, managed)


def draw_by_tau(
    fits: Mapping[float, Regression], terms: str | Iterable[str] | None, ax: "Axes | Sequence[Axes] | None"
) -> "Figure":
    taus = sorted(fits)
    described = [estimates(fits[tau]) for tau in taus]
    names, hidden = effects.coefficients_shown(described, terms, MOST_PANELS)
    return figure_of([Panel(partial(effects.against_tau, taus, described, name, hidden)) for name in names], ax)


def _coefficients_panel(fits: Mapping[str, Regression], terms: str | Iterable[str] | None = None) -> Panel:
    described = {heading: estimates(fit) for heading, fit in fits.items()}
    names, hidden = effects.coefficients_shown(list(described.values()), terms)
    return Panel(partial(effects.coefficients, described, names, hidden), _height(list(fits.values())))


def _height(fits: list[Regression]) -> float:
    """Of a panel with a line for each coefficient."""
    lines = min(len({name for fit in fits for name in fit.layout.names}), MOST_LINES)
    return 1 + lines * (0.12 + 0.08 * len(fits))


def _residuals(fit: Regression) -> Residuals:
    return Residuals(
        row_diagnostics(fit),
        fit.data.index,
        fit.method.labels.residual,
        has_constant_variance=fit.method.labels.plots_raw_residuals,
        downweighted=fit.method.downweights,
        edf=fit.estimate.edf,
    )


def _robustness(fit: Regression) -> Residuals:
    if not fit.method.downweights:
        robust = " and ".join(f'"{name}"' for name, method in METHODS.items() if method.downweights)
        raise StatregError(f'kind="weights" is for method={robust}, which downweight rows.')
    return _residuals(fit)


def _outcomes(fit: Regression) -> Outcomes:
    if not fit.data.encoder.response.is_binary:
        raise StatregError('This plot is for fits of a binary response, as by method="logistic".')
    block = fit.data.design.whole("This plot")
    fitted = fit.solution.loss.link.inverse(fit.coefficients.eta(block.X, block.offset))
    distinct, which = np.unique(fitted, return_inverse=True)
    return Outcomes(distinct, np.bincount(which, times(block.y, block.mass)), np.bincount(which, block.mass) * 1.0)


def _effect_panel(fit: Regression, variable: str | None = None) -> Panel:
    frame, names = used_rows(fit, "This plot"), predictor_names(fit)
    if not names:
        raise StatregError("The model has no variable whose effect could be drawn.")
    name = names[0] if variable is None else input_names(fit, "variable=", variable, offsets=False)[0]
    column, levels = frame[name], levels_of(fit, frame, name)
    values: Value
    if levels is None:
        x = as_number(column)
        grid = np.linspace(np.nanmin(x), np.nanmax(x), CURVE_POINTS)
        values = like(column, grid)
    else:
        grid, factor = np.arange(len(levels)) * 1.0, as_factor(column)
        x = factor.spread([levels.index(level) if level in levels else np.nan for level in factor.levels], np.nan)
        values = take(column, first_rows(factor, levels))
    others = {other: _typical(fit, frame, other, len(grid)) for other in fit.layout.inputs if other != name}
    prediction = Prediction.of(fit, None if fit.spec.penalty else "confidence")
    curve, *band = prediction.for_frame(Frame(frame.__getitem__, len(grid)).assign(others | {name: values}))
    is_date = isinstance(column, np.ndarray) and column.dtype.kind == "M"
    response, y = fit.data.encoder.response.label, fit.data.design.block.y
    return Panel(
        partial(effects.effect, EffectCurve(name, response, x, y, grid, curve, band, levels, is_date, bool(others)))
    )


def _typical(fit: Regression, frame: Frame, name: str, length: int) -> Value:
    """The median, or the commonest level."""
    if levels_of(fit, frame, name) is None:
        return like(frame[name], np.full(length, np.nanmedian(as_number(frame[name]))))
    codes = as_factor(frame[name]).codes
    commonest = np.bincount(codes[codes >= 0]).argmax()
    return take(frame[name], np.full(length, np.argmax(codes == commonest)))


def _candidates(fit: Regression) -> tuple[PathTable, Selection]:
    penalty, selection = fit.spec.penalty, fit.selection
    if not (penalty and selection and (penalty.tuning.rule or penalty.kind.searches_subsets)):
        raise StatregError('This plot needs a path: fit with a penalty and a rule such as lam="cv", or a best subset.')
    if selection.candidates is None:
        raise StatregError("This fit has no path: at a scale of zero, every penalty gives the same fit.")
    rule, chosen = penalty.tuning.rule or Rule.BIC, selection.lam if selection.size is None else selection.size
    criterion = rule.value if rule.is_criterion else None
    return PathTable(selection.table, chosen, criterion, rule is not Rule.GCV), selection


def _coefficient_path(fit: Regression) -> CoefficientPath:
    (candidates, selection), layout = _candidates(fit), fit.layout
    slopes = np.flatnonzero(layout.term_of != INTERCEPT)
    spreads = as_dense(fit.data.design.sample(5000).X).std(axis=0)[slopes]
    scaled = selection.path_params(len(layout.names))[:, slopes] * spreads
    chosen = fit.coefficients.finite[slopes] * spreads
    return CoefficientPath(candidates, [layout.names[j] for j in slopes], scaled, chosen)


def _memberships(fit: Regression) -> Memberships:
    penalty, layout = fit.spec.penalty, fit.layout
    if not isinstance(penalty, BestSubset):
        raise StatregError('kind="subsets" is for best-subset fits.')
    candidates, selection = _candidates(fit)
    inside = selection.path_params(len(layout.names)) != 0
    if penalty.by_column:
        units = {layout.names[j]: np.array([j]) for j in np.flatnonzero(layout.term_of != INTERCEPT)}
    else:
        units = {layout.label(term): columns for term, columns in layout.terms.items()}
    members = np.array([inside[:, columns].any(axis=1) for columns in units.values()]).reshape(-1, len(inside))
    return Memberships(candidates, list(units), members)


_PANELS: dict[str, Callable[[Regression], Panel]] = {
    "residuals": lambda fit: Panel(partial(residuals.against_fitted, _residuals(fit))),
    "qq": lambda fit: Panel(partial(residuals.normal_quantiles, _residuals(fit))),
    "scale_location": lambda fit: Panel(partial(residuals.scale_location, _residuals(fit))),
    "leverage": lambda fit: Panel(partial(residuals.against_leverage, _residuals(fit))),
    "weights": lambda fit: Panel(partial(residuals.robustness_weights, _robustness(fit))),
    "effect": _effect_panel,
    "coefficients": lambda fit: _coefficients_panel({"": fit}),
    "path": lambda fit: Panel(partial(tuning.coefficient_path, _coefficient_path(fit))),
    "cv": lambda fit: Panel(partial(tuning.score_curve, _candidates(fit)[0])),
    "subsets": lambda fit: Panel(partial(tuning.subset_map, _memberships(fit)), _height([fit])),
    "calibration": lambda fit: Panel(partial(binary.calibration, _outcomes(fit))),
    "roc": lambda fit: Panel(partial(binary.roc, _outcomes(fit))),
}
