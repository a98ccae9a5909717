"""What every loss answers."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from statreg.design import Block, Design
from statreg.linalg import Array

Derivatives = tuple[Array, Array, Array | None]


class Loss(ABC):
    """Half the deviance, up to a constant. Methods take a block for its response and weights and never read X.

    Arguments named `fitted` are designs made by `Design.at`.
    """

    likelihood: str | None = None
    extra_parameters = 0  # counted by AIC beside the coefficients
    piecewise_quadratic = False

    @abstractmethod
    def derivatives(self, block: Block, eta: Array, damping: float | None = None) -> Derivatives:
        """Each row's loss, its slope in eta and, unless `damping` is None, its curvature.

        Damping from 0 to 1 raises the curvature towards a step weight, for a robust loss psi(r)/r, whose steps are
        short enough to descend.
        """

    @abstractmethod
    def log_likelihood(self, fitted: Design, deviance: float) -> float:
        """With any scale maximised out."""

    @abstractmethod
    def unit(self, mean_loss: float, mean_weight: float) -> float:
        """About the change in the loss that moving by one standard error makes."""

    def line_minimum(self, block: Block, eta: Array, move: Array, slope: float, curvature: float) -> float:
        """For a `piecewise_quadratic` loss: the t in [0, 1] that minimises it at eta + t * move, plus a parabola.

        `slope` is that of their sum at t = 0, and `curvature` the parabola's.
        """
        raise NotImplementedError

    def information(self, block: Block, eta: Array) -> Array:
        """Each row's weight in the bread of the covariance."""
        return np.asarray(self.derivatives(block, eta, 0.0)[2])

    def deviances(self, block: Block, eta: Array) -> Array:
        return 2 * self.derivatives(block, eta)[0]

    def deviance(self, fitted: Design) -> float:
        return max(float(fitted.total(self.deviances)), 0.0)

    def start(self, block: Block) -> Array:
        """A guess at each row's linear predictor."""
        return block.y

    def mean(self, eta: Array) -> Array:
        """The fitted value on the response's scale."""
        return eta

    def mean_derivatives(self, eta: Array) -> tuple[Array, Array]:
        return np.ones_like(eta), np.zeros_like(eta)

    @property
    def free_scale(self) -> float | None:
        """The value of a scale that shapes the loss and is estimated beside the coefficients, if there is one."""
        return None

    def estimate_scale(self, fitted: Design) -> float:
        """A new value for `free_scale`, equal to the present one at the solution."""
        raise NotImplementedError

    def at_scale(self, scale: float) -> Self:
        raise NotImplementedError
