"""Minus the log-probability of a categorical response's outcome. `y` is its number, and eta is equations x rows."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from statreg.design import Block, Design
from statreg.design.block import stack_blocks, times
from statreg.design.matrix import EquationMatrix
from statreg.linalg import Array
from statreg.losses.base import Loss, Support
from statreg.losses.curvatures import Curvatures, ExpectedCurvatures, IntervalCurvatures, SoftmaxCurvatures, at_cuts
from statreg.losses.glm import DAMPED_FROM
from statreg.losses.links import Link, Logit, OutcomeLoss, ProbabilityLink
from statreg.losses.outcome_links import BaselineLogit, Cumulative, OutcomesLink, with_reference
from statreg.tolerances import TINY_ROOT

LEAST_GAP = 1e-8  # between two cuts; any less is paid for by a steep parabola, so that every start has a loss
NO_SHARE = 700  # the logarithm of a ratio beyond which the smaller part is nothing


class CategoricalLoss(Loss):
    link: OutcomesLink

    can_separate = True
    likelihood = "multinomial"

    @abstractmethod
    def kernel(self, outcome: Array, eta: Array, damping: float | None) -> tuple[Array, Array, Curvatures | None]:
        """As `derivatives`, for rows of weight one."""

    @property
    @abstractmethod
    def binary_link(self) -> Link:
        """Of the `comparisons`."""

    @abstractmethod
    def comparisons(self, block: Block) -> Block:
        """Binary rows in the same coefficients, which are separated along the same directions."""

    def derivatives(self, block: Block, eta: Array, damping: float | None = None) -> Any:
        value, slope, curvature = self.kernel(block.y.astype(np.intp), eta, damping)
        if (w := block.weights) is None:
            return value, slope, curvature
        return value * w, slope * w, None if curvature is None else curvature * w

    def information(self, block: Block, eta: Array) -> Any:
        return self.derivatives(block, eta, 0.0)[2]

    def log_likelihood(self, fitted: Design, deviance: float) -> float:
        return -deviance / 2

    def unit(self, mean_loss: float, mean_weight: float) -> float:
        return mean_weight

    def is_on_its_side(self, block: Block, eta: Array) -> Array:
        return self.deviances(block.replace(weights=None), eta) < 2 * np.log(2)


def _compared(block: Block, weights: Array, y: float, rows: Array, offset: Array | None) -> Block:
    assert isinstance(block.X, EquationMatrix)
    return Block(block.X.rows(weights), np.full(len(block), y), offset=offset).take(rows)


@dataclass(frozen=True)
class MultinomialLoss(CategoricalLoss):
    link, binary_link, support = BaselineLogit(), Logit(), Support.UNORDERED

    def kernel(self, outcome: Array, eta: Array, damping: float | None) -> tuple[Array, Array, Curvatures | None]:
        p, own = with_reference(eta), outcome * len(outcome) + np.arange(len(outcome))
        p -= p.max(axis=0)
        value = -p.take(own)
        total = np.exp(p, out=p).sum(axis=0)
        p /= total
        slope = p.copy()
        slope.reshape(-1)[own] -= 1
        value += np.log(total)
        if damping is None:
            return value, slope[1:], None
        damped = damping * np.abs(slope) if damping > DAMPED_FROM else None
        return value, slope[1:], SoftmaxCurvatures(p, np.ones(len(outcome)), damped)

    def comparisons(self, block: Block) -> Block:
        """Of each row's outcome with every other."""
        assert isinstance(block.X, EquationMatrix)
        indicators = np.eye(block.X.equations.count + 1)[1:]
        own = indicators[:, block.y.astype(np.intp)]
        return stack_blocks(
            [_compared(block, own - other[:, None], 1, block.y != k, None) for k, other in enumerate(indicators.T)]
        )


@dataclass(frozen=True)
class OrdinalLoss(CategoricalLoss):
    link: Cumulative

    support = Support.ORDERED

    @property
    def binary_link(self) -> ProbabilityLink:
        return self.link.binary

    def kernel(self, outcome: Array, eta: Array, damping: float | None) -> tuple[Array, Array, Curvatures | None]:
        """An outcome's probability is that of a tail out to its near cut, less a share that lies beyond its far cut."""
        count, rows = len(eta), np.arange(len(outcome))
        lower, upper = -eta[np.maximum(outcome - 1, 0), rows], -eta[np.minimum(outcome, count - 1), rows]
        is_inner = (outcome > 0) & (outcome < count)
        short = np.maximum(LEAST_GAP - (upper - lower), 0) * is_inner
        lower -= short
        from_above = (outcome == count) | (is_inner & (lower + upper > 0))
        near = self._tail(np.where(from_above, lower, upper), from_above)
        far = self._tail(np.where(from_above, upper, lower), from_above)
        beyond = is_inner / np.expm1(np.clip(far.value - near.value, TINY_ROOT**0.5, NO_SHARE))
        whole = 1 + beyond
        near_slope, far_slope = whole * near.slope, -beyond * far.slope
        value, steep = near.value + np.log(whole), short / LEAST_GAP**2
        value += short * (1 / LEAST_GAP + steep / 2)
        on_lower = np.where(from_above, near_slope, far_slope) + steep
        on_upper = np.where(from_above, far_slope, near_slope) - steep
        slope = at_cuts(count, outcome, -on_lower, -on_upper)
        if damping is None:
            return value, slope, None
        near_bend = whole * near.curvature + beyond * near_slope * near.slope
        far_bend = -beyond * far.curvature - whole * far_slope * far.slope
        if damping > DAMPED_FROM:
            near_bend, far_bend = near_bend + damping * np.abs(near_slope), far_bend + damping * np.abs(far_slope)
        bends = np.where(from_above, near_bend, far_bend), np.where(from_above, far_bend, near_bend)
        return value, slope, IntervalCurvatures(count, outcome, *bends, near_slope * far_slope)

    def _tail(self, cut: Array, from_above: Array) -> OutcomeLoss:
        if self.binary_link.is_symmetric:
            signs = 1 - 2.0 * from_above
            tail = self.binary_link.outcome_losses(signs * cut)[0]
            return tail._replace(slope=signs * tail.slope)
        below, above = self.binary_link.outcome_losses(cut)
        return OutcomeLoss(*(np.where(from_above, one, other) for one, other in zip(above, below)))

    def linearised(self, coef: Array) -> Loss:
        return _Linearised(self.link, coef)

    def comparisons(self, block: Block) -> Block:
        """A row lies below its upper cut, and not below its lower one."""
        assert isinstance(block.X, EquationMatrix)
        count, outcome, ones = block.X.equations.count, block.y.astype(np.intp), np.ones(len(block))
        offset = None if block.offset is None else -block.offset
        return stack_blocks(
            [
                _compared(block, at_cuts(count, outcome, 0 * ones, -ones), 1, outcome < count, offset),
                _compared(block, at_cuts(count, outcome, -ones, 0 * ones), 0, outcome > 0, offset),
            ]
        )


@dataclass(frozen=True, eq=False)
class _Linearised(OrdinalLoss):
    around: Array

    def information(self, block: Block, eta: Array) -> Any:
        eta = block.eta(self.around)
        reciprocals = times(1 / (self.link.inverse(eta) + TINY_ROOT), block.weights)
        return ExpectedCurvatures(self.binary_link.derivatives(-eta)[0], reciprocals)

    def derivatives(self, block: Block, eta: Array, damping: float | None = None) -> Any:
        centre, curvatures = block.eta(self.around), self.information(block, eta)
        (value, slope, _), move = super().derivatives(block, centre), eta - centre
        change = sum(root * (root * move).sum(axis=0) for root in curvatures.roots())
        value += ((slope + change / 2) * move).sum(axis=0)
        return value, slope + change, None if damping is None else curvatures


def outcome_totals(design: Design) -> Array:
    """The weight of the rows with each outcome."""
    assert design.equations is not None
    count = design.equations.count + 1
    return design.reduce(lambda block: np.bincount(block.y.astype(np.intp), times(block.counts, block.weights), count))
