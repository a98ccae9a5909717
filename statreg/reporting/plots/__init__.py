"""Plots. Each kind draws on one matplotlib axes; matplotlib is imported only when a figure is made."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from statreg.errors import StatregError, check_choice, optional
from statreg.inference.inference import Inference
from statreg.losses import Bisquare, Huber
from statreg.reporting.plots import binary, effects, residuals, tuning
from statreg.reporting.plots.canvas import prepare

KINDS: dict[str, Callable[..., None]] = {
    "residuals": residuals.against_fitted,
    "qq": residuals.normal_quantiles,
    "scale_location": residuals.scale_location,
    "leverage": residuals.against_leverage,
    "weights": residuals.robustness_weights,
    "effect": effects.effect,
    "coefficients": lambda fit, ax: effects.coefficients({"": fit}, ax),
    "path": tuning.coefficient_path,
    "cv": tuning.score_curve,
    "subsets": tuning.subset_map,
    "calibration": binary.calibration,
    "roc": binary.roc,
}
DIAGNOSTICS = ["residuals", "qq", "scale_location", "leverage"]


def default_kinds(fit: Inference) -> list[str]:
    if fit.options.penalty == "subset":
        return ["subsets", "cv"]
    if fit.options.rule:
        return ["path", "cv"]
    if fit.options.penalty or not fit.model.design.in_memory:
        return ["coefficients"]
    if fit.options.preset.response == "binary":
        return ["calibration", "roc"]
    return ["residuals", "qq", "weights", "leverage"] if isinstance(fit.loss, Huber | Bisquare) else DIAGNOSTICS


def _axes(ax: Any, count: int, managed: bool, height: float = 3.6) -> tuple[Any, list[Any]]:
    """`managed` figures belong to pyplot, so that they show in a notebook or a window."""
    if ax is not None:
        axes = list(np.ravel(ax))
        if len(axes) != count:
            raise StatregError(f"This plot has {count} panel(s), and ax= gives {len(axes)} axes.")
        return axes[0].figure, axes
    make = optional("matplotlib.pyplot", "plot").figure if managed else optional("matplotlib.figure", "plot").Figure
    rows = (count + 1) // 2
    figure = make(figsize=(9.6 if count > 1 else 6.4, height * rows + 0.4 * (count == 1)), layout="constrained")
    return figure, list(np.ravel(figure.subplots(rows, min(count, 2))))


def draw(fit: Inference, kind: str | None, ax: Any = None, variable: str | None = None, managed: bool = True) -> Any:
    kind = "effect" if kind is None and variable is not None else kind
    if kind is not None:
        check_choice("kind", kind, [*KINDS, "diagnostics"])
    if variable is not None and kind != "effect":
        raise StatregError('variable= applies only to kind="effect".')
    kinds = default_kinds(fit) if kind is None else DIAGNOSTICS if kind == "diagnostics" else [kind]
    if kind is None and ax is not None and not np.ndim(ax):
        kinds = kinds[:1]
    lines = min(len(fit.model.layout.names), effects.MOST_LINES) if {"coefficients", "subsets"} & set(kinds) else 0
    figure, axes = _axes(ax, len(kinds), managed, max(3.6, 1 + 0.2 * lines))
    try:
        for name, own in zip(kinds, axes):
            KINDS[name](fit, prepare(own), *[variable] * (name == "effect"))
    except StatregError:
        if managed and ax is None:
            optional("matplotlib.pyplot", "plot").close(figure)
        raise
    return figure


def draw_across(fits: Mapping[str, Inference], ax: Any = None, terms: Any = None, managed: bool = True) -> Any:
    lines = min(len({name for fit in fits.values() for name in fit.model.layout.names}), effects.MOST_LINES)
    figure, (own,) = _axes(ax, 1, managed, max(3.6, 1 + lines * (0.12 + 0.08 * len(fits))))
    effects.coefficients(fits, prepare(own), terms)
    return figure
