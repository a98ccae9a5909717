"""The conditional logit (Chamberlain 1980): each group's likelihood given its number of events, free of its effect.

The sum over a group's possible outcomes is built up row by row (Gail, Lubin and Rubinstein 1981), here as the
probabilities of each count so far, forwards and backwards. Groups of one size go together.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from statreg.linalg import Array
from statreg.parallel import parallel_map
from statreg.solvers.objective import Local, Objective

BATCH_CELLS = 2**20
BISECTIONS = 12  # for an effect that keeps the probabilities clear of underflow; the result does not depend on it


class _Sums(NamedTuple):
    value: float
    shares: Array  # each row's chance of being an event, given its group's count
    hessian: Array


@dataclass(eq=False)
class ConditionalObjective(Objective):
    """`design` holds single 0/1 outcomes in memory, and `groups` their groups."""

    groups: Array

    def __post_init__(self) -> None:
        sizes, order = np.bincount(self.groups), np.argsort(self.groups, kind="stable")
        starts = np.cumsum(sizes) - sizes
        self._batches: list[Array] = []  # the rows: their places in a group x groups
        for size in np.unique(sizes[sizes > 0]).tolist():
            rows = order[starts[sizes == size] + np.arange(size)[:, None]]
            most = max(BATCH_CELLS // (size * (size + self.design.width)), 1)
            self._batches += [rows[:, start : start + most] for start in range(0, rows.shape[1], most)]

    @property
    def cheap_hessian(self) -> bool:
        return True

    def __call__(self, coef: Array, damping: float | None = None) -> Local:
        value, shares, hessian = self.sums(coef, damping is not None)
        block = self.design.block
        return Local(value, (shares - block.y) @ block.X, None if damping is None else hessian)

    def sums(self, coef: Array, curved: bool) -> _Sums:
        block = self.design.block
        X, eta, shares = np.asarray(block.X), block.eta(coef), np.empty(len(block))
        columns = X if curved else X[:, :0]
        found = parallel_map(lambda rows: _of_batch(eta[rows], block.y[rows], columns[rows]), self._batches)
        for rows, one in zip(self._batches, found):
            shares[rows] = one.shares
        return _Sums(sum(one.value for one in found), shares, np.sum([one.hessian for one in found], axis=0))


def _of_batch(eta: Array, y: Array, X: Array) -> _Sums:
    """The arrays go by row and then by group."""
    (size, count, width), events = X.shape, y.sum(axis=0).round().astype(int)
    eta = eta + _balancing_effects(eta, events)
    p, q = expit(eta), expit(-eta)
    # later[t, j] is the chance of ending on the group's count, from j events in the rows before t.
    later = np.zeros((size + 1, events.max() + 2, count))
    later[size, events, np.arange(count)] = 1
    for t in reversed(range(size)):
        later[t, :-1] = q[t] * later[t + 1, :-1] + p[t] * later[t + 1, 1:]
    total, shares, pairs = later[0, 0], np.empty((size, count)), np.zeros((width, width))
    so_far = np.zeros((events.max() + 1, count))
    so_far[0], moments = 1, np.zeros((*so_far.shape, width))  # the latter of the events' summed x
    for t in range(size):
        onward = later[t + 1, 1:] * (p[t] / total)
        shares[t] = np.einsum("jg,jg->g", so_far, onward)
        pairs += X[t].T @ np.einsum("jg,jgc->gc", onward, moments)
        with_event = (moments[:-1] + so_far[:-1, :, None] * X[t]) * p[t, :, None]
        moments *= q[t, :, None]
        moments[1:] += with_event
        so_far = q[t] * so_far + p[t] * np.vstack([np.zeros(count), so_far[:-1]])
    rows, means = X.reshape(size * count, width), np.einsum("tg,tgc->gc", shares, X)
    hessian = (rows.T * shares.ravel()) @ rows + pairs + pairs.T - means.T @ means
    return _Sums(float(np.logaddexp(0, np.where(y > 0, -eta, eta)).sum() + np.log(total).sum()), shares, hessian)


def _balancing_effects(eta: Array, events: Array) -> Array:
    """Near those at which each group expects its own count."""
    reach = np.log(len(eta)) + 1
    low, high = -eta.max(axis=0) - reach, -eta.min(axis=0) + reach
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        is_low = expit(eta + middle).sum(axis=0) < events
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return (low + high) / 2
