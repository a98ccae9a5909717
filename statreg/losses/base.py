"""What every loss answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from enum import Enum
from typing import Self

import numpy as np

from statreg.design import Block, Design
from statreg.linalg import Array
from statreg.losses.links import Link

Derivatives = tuple[Array, Array, Array | None]  # a value, its slope and, if asked for, its curvature


class Support(Enum):
    """The values that a response may take."""

    REAL = "real"
    BINARY = "binary"
    FRACTION = "fraction"
    COUNT = "count"
    NON_NEGATIVE = "non-negative"
    POSITIVE = "positive"
    ORDERED = "ordered"
    UNORDERED = "unordered"

    @property
    def has_trials(self) -> bool:
        """Whether it may be given as two labels, or as successes and failures."""
        return self in (Support.BINARY, Support.FRACTION)

    @property
    def is_categorical(self) -> bool:
        """Whether it has several outcomes, each with a probability of its own."""
        return self in (Support.ORDERED, Support.UNORDERED)

    @property
    def is_continuous(self) -> bool:
        """Whether a likelihood on it is a density, and so compares with any other density."""
        return self in (Support.REAL, Support.POSITIVE)


class Loss(ABC):
    """Half the deviance, up to a constant. Methods take a block for its response and weights and never read X.

    Arguments named `fitted` are designs made by `Design.at`.
    """

    link: Link
    is_quadratic = False  # so that a triangular factor can stand in for the rows
    piecewise_quadratic = False  # so that `line_minimum` is exact
    can_separate = False  # whether the minimum may lie at infinity
    has_walls = False  # whether eta is confined, and the minimum may lie on the boundary

    @property
    def is_convex(self) -> bool:
        return True

    @property
    def support(self) -> Support:
        return Support.REAL

    @property
    def likelihood(self) -> str | None:
        """The name of the distribution that it is the log-density of, if any."""
        return None

    @property
    def extra_parameters(self) -> int:
        """Counted by AIC beside the coefficients."""
        return 0

    @property
    def means(self) -> tuple[float, float]:
        """The range of those that make sense."""
        return self.link.means

    def for_rows(self, design: Design) -> Self:
        """With whatever it must know of these rows' responses, such as their units."""
        return self

    def softened(self) -> Iterator[tuple[float, Self]]:
        """If it `has_walls`: the same with ever stiffer ones, ending with its own, and how far each may give way."""
        raise NotImplementedError

    def first_wall(self, block: Block, eta: Array, move: Array) -> float:
        """The multiple of `move` at which another row comes up against one."""
        raise NotImplementedError

    def is_at_a_wall(self, block: Block, eta: Array) -> Array:
        raise NotImplementedError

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

    def working_weights(self, block: Block, eta: Array) -> Array | None:
        """Each row's weight in the hat matrix. A row that a robust loss downweights still shows its leverage."""
        return block.weights

    def deviances(self, block: Block, eta: Array) -> Array:
        return 2 * self.derivatives(block, eta)[0]

    def deviance(self, fitted: Design) -> float:
        return max(float(fitted.total(self.deviances)), 0.0)

    def pearson_residuals(self, block: Block, eta: Array) -> Array:
        """Residuals whose variance is the dispersion."""
        return block.residuals(eta)

    def diagnostic_residuals(self, block: Block, eta: Array) -> Array:
        """The residuals to standardise and plot."""
        return block.residuals(eta)

    def linearised(self, coef: Array) -> "Loss":
        """The quadratic that has its slope and expected information at these coefficients, for a score test."""
        raise NotImplementedError

    def is_on_its_side(self, block: Block, eta: Array) -> Array:
        """Whether each row's own outcome is likelier than not."""
        return np.zeros(len(block), bool)

    def separates(self, fitted: Design) -> bool:
        """Whether every row is on its own side, which proves complete separation."""
        return not fitted.total(lambda block, eta: 1.0 - self.is_on_its_side(block, eta))

    def start(self, block: Block) -> Array:
        """A guess at each row's linear predictor."""
        return block.y

    @property
    def free_scale(self) -> float | None:
        """The value of a scale that shapes the loss and is estimated beside the coefficients, if there is one."""
        return None

    @property
    def scale_follows_residuals(self) -> bool:
        """Whether `free_scale` is the residuals' spread, so that the loss vanishes with it."""
        return False

    def estimate_scale(self, fitted: Design) -> float:
        """A new value for `free_scale`, equal to the present one at the solution."""
        raise NotImplementedError

    def at_scale(self, scale: float) -> Self:
        raise NotImplementedError

    def with_fixed_scale(self) -> Self:
        """Where `scale_follows_residuals`: the same loss, with its scale no longer estimated."""
        raise NotImplementedError
