"""Ridge regression (Hoerl and Kennard 1970): QR for one lambda, and one singular value decomposition for many.

Along each singular direction the penalty takes away the share lambda / (curvature + lambda) of the least-squares fit.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from statreg.design.matrix import as_dense
from statreg.lazy import lazy
from statreg.linalg import Array, qr_r
from statreg.losses import Loss
from statreg.solvers.paths.base import Path, Point

RANK_TOLERANCE = 1e-14  # on the singular values, relative to the largest entry
FLAT = 1e-12  # a curvature this small, relative to the largest, is rounding
GRID_MARGIN = 1e3  # how far the grid reaches past the curvatures


class Spectrum(NamedTuple):
    directions: Array  # coefficients whose fits are orthonormal, one in each column, the free ones first
    curvatures: Array  # of each direction, for each unit of weight; infinite if it is free
    response: Array  # its coordinates


def ridge_span(curvatures: Array) -> tuple[float, float]:
    largest = curvatures.max(initial=0) or 1.0
    return GRID_MARGIN * largest, curvatures[curvatures > FLAT * largest].min(initial=largest) / GRID_MARGIN


class RidgePath(Path):
    @lazy
    def root(self) -> Array:
        """The triangular factor of the free columns, the penalised ones and the response, in that order."""
        block = self.design.block
        return qr_r(np.column_stack([as_dense(block.X)[:, self.order], block.y]))

    @lazy
    def order(self) -> Array:
        return np.argsort(self.penalty.penalised, kind="stable")

    @lazy
    def spectrum(self) -> Spectrum:
        free, root = int(np.count_nonzero(~self.penalty.penalised)), self.root
        left, values, right = np.linalg.svd(root[free:, free:-1], full_matrices=False)
        rank = np.count_nonzero(values > RANK_TOLERANCE * np.abs(root[:, free:-1]).max(initial=0))
        penalised = right[:rank].T / values[:rank]
        top = np.linalg.solve(root[:free, :free], np.hstack([np.eye(free), -root[:free, free:-1] @ penalised]))
        directions = np.vstack([top, np.hstack([np.zeros((len(penalised), free)), penalised])])[np.argsort(self.order)]
        response = np.append(root[:free, -1], root[free:, -1] @ left[:, :rank])
        return Spectrum(directions, np.append(np.full(free, np.inf), values[:rank] ** 2 / self.n), response)

    def shrinkage(self, lams: Array) -> Array:
        """The share of each direction (rows) that each lambda (columns) takes away."""
        return lams / (self.spectrum.curvatures[:, None] + lams)

    def trace(self, lams: Array, exact: bool = True, losses: Mapping[float, Loss] | None = None) -> list[Point]:
        if len(lams) == 1 and lams[0] > 0:
            ridge = np.diag(np.sqrt(self.n * lams[0]) * np.append(self.penalty.penalised[self.order], 0))
            width = self.design.width
            root = qr_r(np.vstack([self.root, ridge]))[:width]
            coef = solve_triangular(root[:, :-1], root[:, -1]) if width else np.zeros(0)
            return [Point(coef[np.argsort(self.order)], self.loss)]
        directions, _, response = self.spectrum
        return [Point(coef, self.loss) for coef in ((1 - self.shrinkage(lams)).T * response) @ directions.T]

    def span(self) -> tuple[float, float]:
        curvatures = self.spectrum.curvatures
        return ridge_span(curvatures[np.isfinite(curvatures)])

    def edf(self, points: list[Point], lams: Array) -> Array:
        return (1 - self.shrinkage(lams)).sum(axis=0)
