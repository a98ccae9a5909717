"""Local search: good models to prune with, and the answer where proof is out of reach.

Terms are added and dropped one at a time, and at each size swapped for as long as that helps, as in Miller's (2002)
sequential replacement. Every move is first ranked by least-squares formulas, all at once. The restarts are our own.
"""

import numpy as np

from statreg.linalg import Array, invert_upper
from statreg.solvers.subset.goal import MARGIN, Clock, Goal, Subset
from statreg.solvers.subset.spaces import Space, orthonormal
from statreg.tolerances import TINY

TRIES = 3  # moves are ranked by an approximation, so the best few are fitted
RESTART_WORK = 3e9
LEAST_LEFT = 1e-12  # the share of a column's squares that the model is taken to leave, however well it explains it


class LocalSearch:
    def __init__(self, space: Space, goal: Goal, clock: Clock) -> None:
        self.space, self.goal, self.clock = space, goal, clock
        self.settled: dict[Subset, Subset] = {}

    def sweep(self, largest: int) -> None:
        """Add terms one at a time and then take them away, swapping at each size while that helps."""
        model: Subset = frozenset()
        while self.goal.size(model) < largest:
            grown = self._grow(model)
            if grown == model or self._far_past_best(model):
                break
            model = self._descend(grown)
        while model and not self.clock.expired():
            model = self._descend(self._shrink(model))

    def restart(self, seed: int) -> None:
        """Replace part of a good model at random and descend again, a number of times that the problem's size fixes."""
        rng, design = np.random.default_rng(seed), self.space.design
        current = self.goal.best()
        work = min(design.totals.rows, 20_000) * design.width * (len(current) + 5)
        for _ in range(int(np.clip(RESTART_WORK / work, 10, 400))):
            if not current or self.clock.expired():
                return
            removed = frozenset(rng.choice(sorted(current), rng.integers(len(current)) + 1, replace=False).tolist())
            model = frozenset(t for t in current - removed if not self.goal.parents[t] & removed)
            extra = rng.integers(3)
            for _ in range(len(current) - len(model) + extra):
                model = self._grow(model, removed, rng)
            model = self._descend(model)
            while len(model) > len(current):
                model = self._descend(self._shrink(model))
            # Moving to a slightly worse model lets the search leave a deep valley.
            near = len(model) == len(current) and self.space.value(model) < 1.1 * self.space.value(self.goal.best())
            current = model if near else self.goal.best()

    def _far_past_best(self, model: Subset) -> bool:
        best = len(self.goal.best())
        return not self.goal.incumbents.each and len(model) > 2 * best + 10

    def _changes(self, model: Subset) -> tuple[Array, Array, Array]:
        """The fall in the sum of squares from adding each term, the rise from dropping each, and each swap's fall."""
        space, inside = self.space, sorted(model)
        X, y = space.linearised(model)
        columns = space.columns(model)
        q, r, kept = orthonormal(X[:, columns])
        squares, shared = np.einsum("ij,ij->j", X, X), q.T @ X
        along = (y - q @ (y @ q)) @ X
        left = np.maximum(squares - np.einsum("ij,ij->j", shared, shared), LEAST_LEFT * squares) + TINY
        alone = np.zeros((len(columns), len(kept)))  # what each column alone adds to the span
        alone[kept] = invert_upper(r)
        alone = alone[space.base :] / (np.linalg.norm(alone[space.base :], axis=1, keepdims=True) + TINY)
        freed, lost = alone @ shared, alone @ (y @ q)
        swaps = (along + lost[:, None] * freed) ** 2 / (left + freed * freed)
        adds, drops = along * along / left, lost * lost
        if space.widths.max() == 1:
            return adds[space.base :], drops, swaps[:, space.base :] - drops[:, None]
        adds, swaps = np.add.reduceat(adds, space.starts), np.add.reduceat(swaps, space.starts, axis=1)
        if inside:
            firsts = np.cumsum(space.widths[inside]) - space.widths[inside]
            drops, swaps = np.add.reduceat(drops, firsts), np.maximum.reduceat(swaps, firsts, axis=0)
        return adds, drops, swaps - drops[:, None]

    def _value(self, model: Subset) -> float:
        value = self.space.value(model)
        self.goal.offer(model, value)
        self.clock.tick(1)
        return value

    def _addable(self, model: Subset, gains: Array) -> Array:
        gains[..., list(model)] = -np.inf
        gains[..., [term for term in self.goal.dependants if not self.goal.parents[term] <= model]] = -np.inf
        return gains

    def _grow(self, model: Subset, banned: Subset = frozenset(), rng: np.random.Generator | None = None) -> Subset:
        gains = self._addable(model, self._changes(model)[0]) / self.goal.costs
        gains[list(banned)] = -np.inf
        if rng is not None:
            gains *= rng.uniform(0.5, 1, len(gains))
        grown = model | {int(gains.argmax())} if gains.max() > -np.inf else model
        if rng is None:
            self._value(grown)
        return grown

    def _shrink(self, model: Subset) -> Subset:
        inside = sorted(model)
        smaller = (model - {inside[k]} for k in np.argsort(self._changes(model)[1] / self.goal.costs[inside]))
        return next(filter(self.goal.allows, smaller))

    def _descend(self, model: Subset) -> Subset:
        value, passed = self._value(model), []
        while model and model not in self.settled and not self.clock.expired():
            passed.append(model)
            inside, swaps = sorted(model), self._addable(model, self._changes(model)[2])
            ranked = np.argpartition(-swaps, min(TRIES, swaps.size - 1), axis=None)[:TRIES]
            for index in sorted(ranked[swaps.flat[ranked] > 0], key=lambda index: -swaps.flat[index]):
                out, term = divmod(int(index), swaps.shape[1])
                swapped = model - {inside[out]} | {term}
                if self.goal.allows(swapped) and (better := self._value(swapped)) < value * MARGIN:
                    model, value = swapped, better
                    break
            else:
                break
        model = self.settled.get(model, model)
        self.settled.update(dict.fromkeys(passed, model))
        return model
