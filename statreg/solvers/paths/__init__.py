"""Penalised fits along a sequence of lambdas, each starting from the last.

They minimise loss / n + lambda * penalty, on a standardised design.
"""

from statreg.design import Design
from statreg.losses import Loss
from statreg.losses.location import Quantile
from statreg.penalties import Penalty
from statreg.solvers.paths.base import Path, Point
from statreg.solvers.paths.equations import EquationsPath
from statreg.solvers.paths.quantile import QuantilePath
from statreg.solvers.paths.ridge import RidgePath
from statreg.solvers.paths.smooth import SmoothPath
from statreg.solvers.paths.squares import SparseSquaresPath

__all__ = ["Path", "Point", "RidgePath", "open_path"]


def open_path(design: Design, loss: Loss, penalty: Penalty) -> Path:
    """For least squares the design must be compressed."""
    if design.equations:
        return EquationsPath(design, loss, penalty)
    if loss.is_quadratic:
        return SparseSquaresPath(design, loss, penalty) if penalty.l1_ratio else RidgePath(design, loss, penalty)
    if isinstance(loss, Quantile):
        return QuantilePath(design, loss, penalty)
    return SmoothPath(design, loss.for_rows(design), penalty)
