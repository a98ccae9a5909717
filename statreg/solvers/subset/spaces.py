"""How the models of a search are fitted and bounded: for least squares, and for a generalised linear model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import numpy as np

from statreg.design import Design
from statreg.design.block import times
from statreg.design.matrix import as_dense
from statreg.linalg import Array, independent_columns, invert_symmetric, qr_r
from statreg.losses import Loss
from statreg.solvers.conditioning import ALIASED_BY_QR
from statreg.solvers.generalised import condition_for
from statreg.solvers.newton import Newton, StalledError
from statreg.solvers.objective import Objective
from statreg.solvers.scale import settle_scale
from statreg.solvers.subset.downward import search_downward
from statreg.solvers.subset.goal import Clock, Goal, Subset
from statreg.tolerances import TINY, TINY_SQUARE

Branch = tuple[int, float]  # the term to decide next, and a lower bound on the values below this node
WORST_CONDITION = 1e10
DEPENDENT = 1e-22  # of a unit column's square left by the others
DOUBTFUL_PIVOT, DEPENDENT_NORM = 1e-10, 1e-11  # relative to a column's norm
TIED, RESPONSE_ROUNDING = 1e-18, 1e-26  # as shares of the null model's and the response's sums of squares
INVERSE_ROUNDING = 1e-15  # relative, for each unit of the Gram matrix's condition number
PAIR_ROUNDING, LEAST_PAIR_PIVOT = 1e-9, 1e-14  # in the formula for adding two columns at once
FIT_TOLERANCE, SCALE_TOLERANCE = 1e-9, 1e-6  # enough to rank models by
LEAST_WEIGHT = 1e-12


class Space(ABC):
    """Term t has the `widths[t]` columns after those of earlier terms. The first `base` columns are in every model."""

    models_per_second: float  # when they are enumerated
    rows_per_column: int  # that a model needs for its value to bound anything
    local_search_from: int  # terms; with fewer, the search soon finds good models of its own

    def __init__(self, design: Design, base: int, widths: Array) -> None:
        self.design, self.base, self.widths = design, base, widths
        self.starts = base + np.cumsum(widths) - widths

    def is_saturated(self, columns: int) -> bool:
        """Whether a model of so many columns would fit (nearly) perfectly, even after a few are dropped."""
        return self.rows_per_column * columns > self.design.totals.rows + 20

    def columns(self, terms: Subset | Array) -> Array:
        chosen = np.array(sorted(terms), int) if isinstance(terms, frozenset) else terms
        widths = self.widths[chosen]
        of_terms = np.repeat(self.starts[chosen] - np.cumsum(widths) + widths, widths) + np.arange(widths.sum())
        return np.append(np.arange(self.base), of_terms)

    @abstractmethod
    def value(self, terms: Subset) -> float:
        """The deviance, or what stands for it: positive, and never raised by adding a term."""

    @abstractmethod
    def linearised(self, terms: Subset) -> tuple[Array, Array]:
        """Rows and a response whose least squares approximates the loss near this model's fit."""

    @abstractmethod
    def explore(self, fixed: Subset, free: Array, room: int, goal: Goal, clock: Clock) -> Branch | None:
        """Settle all the models that add free terms to the fixed ones, or say where to branch."""


def orthonormal(columns: Array) -> tuple[Array, Array, Array]:
    """The Q and R of those columns that are independent, and their places."""
    q, r = np.linalg.qr(columns)
    kept, norms = np.arange(columns.shape[1]), np.linalg.norm(columns, axis=0)
    if len(r) < len(kept) or (np.abs(r.diagonal()) <= DOUBTFUL_PIVOT * norms).any():
        kept = independent_columns(columns, norms, 10 * ALIASED_BY_QR)
        q, r = np.linalg.qr(columns[:, kept])
    return q, r, kept


class SquaresSpace(Space):
    """On a compressed design."""

    models_per_second, rows_per_column, local_search_from = 3e7, 1, 100

    def __init__(self, design: Design, base: int, widths: Array) -> None:
        super().__init__(design, base, widths)
        block = design.block
        X = as_dense(block.X)
        norms = np.linalg.norm(X, axis=0)
        self.X, self.y, self.floor = X / np.where(norms > 0, norms, 1), block.y, 0.0
        # Exact fits then tie, instead of being ranked by their rounding errors.
        self.floor = TIED * self.value(frozenset()) + RESPONSE_ROUNDING * (self.y @ self.y) + TINY_SQUARE

    def value(self, terms: Subset) -> float:
        q = orthonormal(self.X[:, self.columns(terms)])[0]
        r = self.y - q @ (self.y @ q)
        return float(r @ r) + self.floor

    def linearised(self, terms: Subset) -> tuple[Array, Array]:
        return self.X, self.y

    def explore(self, fixed: Subset, free: Array, room: int, goal: Goal, clock: Clock) -> Branch | None:
        q = orthonormal(self.X[:, self.columns(fixed)])[0]
        rows = np.column_stack([self.X[:, self.columns(free)[self.base :]], self.y])
        rows -= q @ (q.T @ rows)
        widths = self.widths[free]
        goal.offer(fixed, rows[:, -1] @ rows[:, -1] + self.floor)
        if room <= 2 and len(free) == widths.sum():
            self._add_pairs(fixed, free, rows, room, goal, clock)
            return None
        owner = np.repeat(np.arange(len(free)), widths)
        squares = np.einsum("ij,ij->j", rows, rows)[:-1]
        useful = squares > DEPENDENT
        gains = np.bincount(owner, useful * (rows[:, -1] @ rows[:, :-1]) ** 2 / (squares + DEPENDENT))
        strongest = free[np.argmax(np.where((widths > 1) | (widths.max() == 1), gains, -1))]
        if not useful.any():
            return None
        if np.count_nonzero(useful) > len(rows) - q.shape[1]:
            return strongest, self.floor
        root = qr_r(rows)
        for index in np.flatnonzero(widths > 1):  # a term needs only the columns that the fixed ones leave independent
            term = np.flatnonzero(owner == index)
            independent = independent_columns(root[:, term], np.ones(len(term)), DEPENDENT_NORM)
            useful[term] = np.isin(np.arange(len(term)), independent)
        owner = owner[useful]
        root = qr_r(root[:, np.append(useful, True)] / np.append(np.sqrt(squares[useful]), 1))
        width = len(owner)
        base = float(root[width:, -1] @ root[width:, -1]) + self.floor
        widths = np.bincount(owner, minlength=len(free))
        if not widths.all():
            return free[widths.argmin()], base
        if room == 3 and len(free) > 50:  # few models, and each is far from the full one
            return strongest, base
        values = np.linalg.svd(root[:width, :-1], compute_uv=False)
        if values[0] ** 2 > WORST_CONDITION * values[-1] ** 2:
            return free[owner[np.abs(np.linalg.svd(root[:width, :-1])[2][-1]).argmax()]], base
        members = np.isin(np.arange(len(self.widths)), list(fixed))
        slack = INVERSE_ROUNDING * (values[0] / values[-1]) ** 2
        search_downward(root[:width], base, slack, widths, free, members, goal, clock)
        return None

    def _add_pairs(self, fixed: Subset, free: Array, rows: Array, room: int, goal: Goal, clock: Clock) -> None:
        """Every addition of one or two single columns, all at once."""
        X, y = rows[:, :-1], rows[:, -1]
        squares = np.einsum("ij,ij->j", X, X)
        X = X * ((squares > DEPENDENT) / np.sqrt(squares + TINY))
        along, rss, size = y @ X, y @ y + self.floor, goal.size(fixed)

        def offer_best(values: Array, added: int, terms: Callable[[int], Array]) -> None:
            promising = np.flatnonzero(values < goal.incumbents.limit[size + added] + PAIR_ROUNDING * rss)
            while len(promising):
                index = promising[values.flat[promising].argmin()]
                model = fixed | frozenset(terms(index).tolist())
                if goal.allows(model):
                    goal.offer(model, self.value(model))
                limit = goal.incumbents.limit[size + added]
                alive = (values.flat[promising] < limit + PAIR_ROUNDING * rss) & (promising != index)
                promising = promising[alive & (limit > 2 * self.floor)]

        offer_best(rss - along**2, 1, lambda index: free[[index]])
        step = max(16, 2**16 // len(free))
        for start in range(0, len(free) if room == 2 else 0, step):
            if clock.expired():
                goal.leave_open(size + 2, self.floor)
                break
            first, second = along[start : start + step, None], along[start:]
            overlap = X[:, start : start + step].T @ X[:, start:]
            pivots = np.maximum(1 - overlap * overlap, LEAST_PAIR_PIVOT)
            values = rss - first**2 - (second - first * overlap) ** 2 / pivots
            values[np.tril_indices(len(first))] = np.inf
            offer_best(values, 2, lambda index, s=start: free[s + np.array(divmod(index, len(free) - s))])  # type: ignore[misc]
            clock.tick(values.size)


class LikelihoodSpace(Space):
    """`value_of` turns a fit, as its loss and `Design.at`, into its value."""

    models_per_second, rows_per_column, local_search_from = 2e3, 2, 0

    def __init__(
        self, design: Design, base: int, widths: Array, loss: Loss, value_of: Callable[[Loss, Design], float]
    ) -> None:
        super().__init__(design.stored(), base, widths)
        self.loss, self.value_of = loss.for_rows(design), value_of
        self.fit = lru_cache(4096)(self._fit)

    def _fit(self, terms: Subset) -> tuple[float, Array, Array, Loss]:
        """The value, coefficients, squared Wald statistics and loss. Under separation the value is the infimum."""
        problem = condition_for(self.design.columns(self.columns(terms)).stored(), self.loss)
        design, newton, loss = problem.design.stored(), Newton(problem.start), self.loss

        def solve(scaled: Loss) -> Array:
            return newton.minimise(Objective(design, scaled), tolerance=FIT_TOLERANCE)

        with suppress(StalledError):
            _, loss = settle_scale(design, loss, newton, solve, SCALE_TOLERANCE)
        coef, back = problem.basis.expand(newton.coef), problem.basis.expand(np.eye(design.width))
        variances = np.einsum("jk,jk->j", back @ invert_symmetric(np.asarray(newton.hessian)), back)
        wald = coef * coef / (np.abs(variances) + TINY_SQUARE)
        return self.value_of(loss, design.at(newton.coef)), coef, wald, loss

    def value(self, terms: Subset) -> float:
        return self.fit(terms)[0]

    def linearised(self, terms: Subset) -> tuple[Array, Array]:
        _, coef, _, loss = self.fit(terms)
        block = self.design.sample(max(20_000, 4 * self.design.width))
        X = as_dense(block.X)
        fitted = X[:, self.columns(terms)] @ coef
        eta = fitted if block.offset is None else fitted + block.offset
        root = np.sqrt(times(loss.information(block, eta), block.freq) + LEAST_WEIGHT)
        return X * root[:, None], fitted * root - times(loss.derivatives(block, eta)[1], block.freq) / root

    def explore(self, fixed: Subset, free: Array, room: int, goal: Goal, clock: Clock) -> Branch | None:
        if room == 1 and len(free) > 2:
            for term in free.tolist():
                if clock.expired():
                    goal.leave_open(goal.size(fixed), 0.0)
                    break
                goal.offer(fixed | {term}, self.value(fixed | {term}))
            goal.offer(fixed, self.value(fixed))
            return None
        everything = fixed | frozenset(free.tolist())
        if self.is_saturated(len(self.columns(everything))):
            return free[0], 0.0
        value, _, wald, _ = self.fit(everything)
        goal.offer(everything, value)
        ordered = sorted(everything)
        evidence = np.bincount(np.repeat(ordered, self.widths[ordered]), wald[self.base :])
        return free[evidence[free].argmax()], value
