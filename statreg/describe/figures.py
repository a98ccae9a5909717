"""Which plots a fit has, and the numbers that each draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from statreg.describe.effects import effect_of
from statreg.describe.levels import level_effects
from statreg.describe.tables import estimates, headed_estimates, labels_for
from statreg.design.block import times
from statreg.errors import StatregError, check_choice, listing
from statreg.estimation import Selection
from statreg.inference.diagnostics import row_diagnostics
from statreg.inference.regression import Regression
from statreg.inference.scores import area_under_curve
from statreg.methods import METHODS
from statreg.methods.base import DIAGNOSTIC_PLOTS
from statreg.parameters import INTERCEPT
from statreg.reporting.description import CoefficientPath, Memberships, Outcomes, PathTable, Residuals
from statreg.reporting.labels import Labels
from statreg.reporting.plots import Panel, binary, coefficients, effects, figure_of, residuals, tuning
from statreg.reporting.plots.canvas import MOST_LINES
from statreg.reporting.style import Names, as_list
from statreg.spec import BestSubset
from statreg.tuning.rules import Rule

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 9
TALLEST = 60  # inches
# The kinds that can draw several fits, with their options. Options without a kind mean the first that takes them.
OPTIONS = {
    "effect": {"variable", "by", "at"},
    "coefficients": {"terms", "exponentiate"},
    "forest": {"terms", "exponentiate"},
    "event_study": {"variable", "exponentiate"},
}


@dataclass(frozen=True)
class Request:
    """The arguments of a call of `plot`."""

    kind: str | None = None
    variable: Names | None = None
    by: str | None = None
    at: Mapping[str, Any] | None = None
    labels: Mapping[str, str] | None = None
    terms: Names | None = None
    exponentiate: bool = False
    ax: "Axes | Sequence[Axes] | None" = None

    def settled(self, kinds: Sequence[str]) -> "Request":
        """With the kind that its options imply, if they imply one."""
        options = {"variable": self.variable, "by": self.by, "at": self.at, "terms": self.terms}
        given = {name for name, value in options.items() if value is not None} | (
            {"exponentiate"} if self.exponentiate else set()
        )
        suited = [kind for kind, taken in OPTIONS.items() if given <= taken]
        if self.kind is not None:
            check_choice("kind", self.kind, kinds)
        if not given or self.kind in suited:
            return self
        if self.kind is None and suited:
            return replace(self, kind=suited[0])
        names = listing(f"{name}=" for name in sorted(given))
        raise StatregError(
            f"{names} can only go with kind={' or '.join(map(repr, suited))}."
            if suited
            else f"No plot takes all of {names}."
        )


def default_kinds(fit: Regression) -> Sequence[str]:
    penalty = fit.spec.penalty
    if isinstance(penalty, BestSubset):
        return ["subsets", "cv"]
    if penalty and penalty.tuning.rule and fit.selection and fit.selection.candidates:
        return ["path", "cv"]
    if penalty or not fit.data.design.in_memory:
        return ["coefficients"]
    return fit.method.default_plots


def draw(fit: Regression, request: Request) -> "Figure":
    request = request.settled([*_PANELS, *OPTIONS, "diagnostics"])
    if request.kind is None:
        one_axes = request.ax is not None and not np.ndim(request.ax)
        kinds = default_kinds(fit)[:1] if one_axes else default_kinds(fit)
    else:
        kinds = DIAGNOSTIC_PLOTS if request.kind == "diagnostics" else [request.kind]
    return figure_of(panels_of(fit, kinds, request, labels_for([fit], request.labels)), request.ax)


def panels_of(fit: Regression, kinds: Sequence[str], request: Request, labels: Labels) -> list[Panel]:
    return [
        _PANELS[kind](fit, labels) if kind in _PANELS else shared_panel({"": fit}, replace(request, kind=kind), labels)
        for kind in kinds
    ]


def draw_across(fits: Mapping[str, Regression], request: Request, by_tau: bool = False) -> "Figure":
    """By default their coefficients, which for fits `by_tau` are each drawn against it."""
    if request.terms is not None and not as_list(request.terms):
        raise StatregError("terms= names nothing to draw.")
    request, labels = request.settled(list(OPTIONS)), labels_for(fits.values(), request.labels)
    if not by_tau or request.kind not in (None, "coefficients") or request.exponentiate:
        return figure_of([shared_panel(fits, request, labels)], request.ax)
    rising = sorted(fits.values(), key=lambda fit: fit.method.quantile)
    taus = [fit.method.quantile for fit in rising]
    shown = coefficients.Listing.of([estimates(fit)[""] for fit in rising], request.terms, labels, MOST_PANELS)
    panels = [Panel(partial(coefficients.against_tau, taus, shown, place)) for place in range(len(shown.lines))]
    return figure_of(panels, request.ax)


def shared_panel(fits: Mapping[str, Regression], request: Request, labels: Labels) -> Panel:
    """Of a kind that can draw several fits."""
    if request.kind == "effect":
        return Panel(partial(effects.effect, effect_of(fits, request.variable, request.by, request.at, labels)), 4.0)
    has_ratios = request.kind == "forest" and all(fit.method.labels.ratio for fit in fits.values())
    headed = headed_estimates(fits, labels, request.exponentiate or has_ratios)
    tables = {heading: table for heading, (_, table) in headed.items()}
    if request.kind == "event_study":
        owners = {heading: fit for heading, (fit, _) in headed.items()}
        return Panel(
            partial(coefficients.event_study, level_effects(owners, list(tables.values()), request.variable, labels))
        )
    shown = coefficients.Listing.of(list(tables.values()), request.terms, labels)
    return Panel(partial(coefficients.forest, tables, shown), _height(len(shown.lines), len(tables)))


def _height(lines: int, series: int = 1) -> float:
    return min(1 + lines * (0.14 + 0.08 * series), TALLEST)


def _residuals(fit: Regression) -> Residuals:
    if fit.data.design.equations:
        raise StatregError('A categorical response has no residuals to plot. Try kind="effect", or see augment().')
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
    events, trials = np.bincount(which, times(block.y, block.mass)), np.bincount(which, block.mass) * 1.0
    return Outcomes(distinct, events, trials, area_under_curve(events / trials, distinct, trials))


def _candidates(fit: Regression) -> tuple[PathTable, Selection]:
    penalty, selection = fit.spec.penalty, fit.selection
    if not (penalty and selection and (penalty.tuning.rule or penalty.kind.searches_subsets)):
        raise StatregError('This plot needs a path: fit with a penalty and a rule such as lam="cv", or a best subset.')
    if selection.candidates is None:
        raise StatregError("This fit has no path: at a scale of zero, every penalty gives the same fit.")
    rule, chosen = penalty.tuning.rule or Rule.BIC, selection.lam if selection.size is None else selection.size
    criterion = rule.value if rule.is_criterion else None
    return PathTable(selection.table, chosen, criterion, rule is not Rule.GCV), selection


def _coefficient_path(fit: Regression, labels: Labels) -> CoefficientPath:
    (candidates, selection), layout = _candidates(fit), fit.layout
    slopes = np.flatnonzero(layout.term_of != INTERCEPT)
    spreads = fit.data.design.spreads(slopes)
    scaled = selection.path_params(len(layout.names))[:, slopes] * spreads
    chosen = fit.coefficients.finite[slopes] * spreads
    return CoefficientPath(candidates, [labels.term(layout.names[j]) for j in slopes], scaled, chosen)


def _subsets_panel(fit: Regression, labels: Labels) -> Panel:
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
    memberships = Memberships(candidates, list(map(labels.term, units)), members)
    return Panel(partial(tuning.subset_map, memberships), _height(min(len(units), MOST_LINES)))


_PANELS: dict[str, Callable[[Regression, Labels], Panel]] = {
    "residuals": lambda fit, _: Panel(partial(residuals.against_fitted, _residuals(fit))),
    "qq": lambda fit, _: Panel(partial(residuals.normal_quantiles, _residuals(fit))),
    "scale_location": lambda fit, _: Panel(partial(residuals.scale_location, _residuals(fit))),
    "leverage": lambda fit, _: Panel(partial(residuals.against_leverage, _residuals(fit))),
    "weights": lambda fit, _: Panel(partial(residuals.robustness_weights, _robustness(fit))),
    "path": lambda fit, labels: Panel(partial(tuning.coefficient_path, _coefficient_path(fit, labels))),
    "cv": lambda fit, _: Panel(partial(tuning.score_curve, _candidates(fit)[0])),
    "subsets": _subsets_panel,
    "calibration": lambda fit, _: Panel(partial(binary.calibration, _outcomes(fit))),
    "roc": lambda fit, _: Panel(partial(binary.roc, _outcomes(fit))),
}
