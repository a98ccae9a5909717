"""Plots. Each kind draws on one matplotlib axes; matplotlib is imported only when a figure is made."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from statreg.errors import StatregError, optional

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PANEL_HEIGHT = 3.6  # inches


class Panel(NamedTuple):
    draw: Callable[["Axes"], None]
    height: float = PANEL_HEIGHT  # that its lines need


def figure_of(panels: Sequence[Panel], ax: "Axes | Sequence[Axes] | None" = None, managed: bool = True) -> "Figure":
    """`managed` figures belong to pyplot, so that they show in a notebook or a window."""
    axes = _new_axes(panels, managed) if ax is None else list(np.ravel(ax))
    if len(axes) != len(panels):
        raise StatregError(f"This plot has {len(panels)} panel(s), and ax= gives {len(axes)} axes.")
    for panel, target in zip(panels, axes):
        target.spines[["top", "right"]].set_visible(False)
        panel.draw(target)
    figure = axes[0].figure
    figure._repr_mimebundle_ = partial(_leave_pyplot, figure)
    return figure


def _leave_pyplot(figure: "Figure", **_: object) -> None:
    """A notebook is about to show the figure as a cell's value, so its backend must not show it again."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot and "inline" in pyplot.get_backend():
        pyplot.close(figure.figure)


def _new_axes(panels: Sequence[Panel], managed: bool) -> list["Axes"]:
    make = optional("matplotlib.pyplot", "plot").figure if managed else optional("matplotlib.figure", "plot").Figure
    rows, height = (len(panels) + 1) // 2, max(PANEL_HEIGHT, *(panel.height for panel in panels))
    size = (6.4, height + 0.4) if len(panels) == 1 else (9.6, height * rows)
    figure = make(figsize=size, layout="constrained")
    return [figure.add_subplot(rows, min(len(panels), 2), place + 1) for place in range(len(panels))]
