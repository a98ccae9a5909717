"""The bias of binary fits that have few rows for each absorbed effect (Neyman and Scott 1948), and its removal.

With T rows to an effect, slopes are too steep by about 1 / T of themselves, however many effects there are.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import logit

from statreg.design import Basis, Block, Design
from statreg.design.block import times
from statreg.design.levels.indicators import Indicators, largest_first, spans
from statreg.errors import StatregError
from statreg.linalg import Array, invert_symmetric
from statreg.losses.links import Logit
from statreg.methods.overdispersion import pearson_dispersion
from statreg.solvers.absorbed.conditional import ConditionalObjective
from statreg.solvers.absorbed.effects import Effects
from statreg.solvers.absorbed.within import completed, within
from statreg.solvers.newton import Newton
from statreg.solvers.solution import Absorption, Coefficients, Solution
from statreg.tolerances import TINY

FEW_ROWS, TOO_FEW_TO_CORRECT = 10, 6  # for each effect
NOTABLE_BIAS = 0.75  # standard errors
LARGE_CORRECTION = 0.14  # of the slopes, whose square is 2%
MOST_WORK, MOST_CELLS = 2e9, 1e8  # for the conditional likelihood: in one step, and in its design
CERTAIN = 1e-15


def rows_per_effect(design: Design, effects: int) -> float:
    return design.reduce(lambda block: times(block.observations, block.trials).sum()) / effects


def few_rows(rows: float) -> str:
    return f"With {rows:.1f} rows for each absorbed effect"


def unbiased(solution: Solution) -> Solution:
    """The solution itself, unless its bias matters."""
    absorption, effects = solution.absorption, solution.coefficients.effects
    if absorption is None or effects is None or not solution.design.width:
        return solution
    rows = rows_per_effect(absorption.design, effects.system.rank)
    inverse = invert_symmetric(solution.information)
    spread = 1.0 if solution.loss.likelihood else pearson_dispersion(solution)  # the bias goes with the variance
    back = solution.coefficients.back_transform
    errors = np.sqrt(spread * (back @ inverse @ back.T).diagonal()) + TINY

    def bias_from(forms: Callable[[Indicators], Array]) -> tuple[Array, float]:
        bias = spread * inverse @ _expected_score(solution, forms)
        return bias, np.max(np.abs(back @ bias) / errors)

    # Each factor taken alone gives the leverages roughly, which saves working them out where the bias is far too small.
    alone = 1 / np.where(effects.is_known, effects.system.diagonal, np.inf)
    if rows >= FEW_ROWS and bias_from(lambda levels: levels @ alone)[1] < NOTABLE_BIAS / 2:
        return solution
    bias, in_errors = bias_from(effects.system.forms)
    if rows >= FEW_ROWS and in_errors < NOTABLE_BIAS:
        return solution
    lead = f"{few_rows(rows)}, maximum likelihood would be biased, so"
    if conditional := _conditional(solution, absorption, effects, f"{lead} this is the conditional likelihood's fit."):
        return conditional
    # A correction by some share of the slopes can leave that share of itself behind.
    information, working = solution.information, solution.working
    share = np.sqrt(bias @ information @ bias / (working @ information @ working + TINY))
    if rows < TOO_FEW_TO_CORRECT or solution.is_shrunk or (share > LARGE_CORRECTION and share * in_errors > 1):
        raise StatregError(
            f"{few_rows(rows)}, these estimates would be badly biased (the incidental-parameter problem). Use "
            'method="logistic" on data in memory, without weights and with one large factor, or else least squares.'
        )
    return _at(solution, solution.working - bias, f"{lead} the slopes are corrected for that, to first order.")


def _expected_score(solution: Solution, forms: Callable[[Indicators], Array]) -> Array:
    """The slopes' score at the truth, as the effects' noise shifts it (Fernandez-Val and Weidner 2016)."""
    loss, working = solution.loss, solution.working

    def of_rows(block: Block) -> Array:
        assert block.levels is not None
        eta = block.eta(working)
        first, second = loss.link.derivatives(eta)
        bend = np.divide(second, first, out=np.zeros(len(eta)), where=first > 0)
        leverage = times(forms(block.levels) * loss.information(block, eta), block.sampling)
        return -times(leverage * bend, block.freq) @ block.X / 2

    return solution.design.reduce(of_rows)


def _at(solution: Solution, slopes: Array, note: str, shares: Array | None = None) -> Solution:
    """At other slopes, with the effects that suit them. Inference takes any `shares` for the fitted probabilities."""
    (absorption, before), old = solution.absorbed, solution.coefficients
    design = solution.with_effects[0].stored()
    coef = completed(design, solution.loss, slopes)
    change = coef[len(slopes) :] - before.projection @ (slopes - old.working)
    if shares is not None:
        offset = logit(np.clip(shares, CERTAIN, 1 - CERTAIN)) - design.block.X @ coef
        design = design.changed(lambda block: block.replace(offset=offset))
    moved = within(Solution(design, Coefficients(Basis(len(slopes)), coef, coef, old.aliased[:0]), solution.loss), None)
    _, new = moved.absorbed
    effects = Effects(before.finite + change, new.system, before.projection + new.projection, before.push)
    return replace(
        moved,
        coefficients=replace(old, working=slopes, finite=old.basis.expand(slopes), effects=effects),
        known_edf=solution.edf,
        absorption=absorption._replace(design=design, coef=coef, correction=note),
    )


def _conditional(solution: Solution, absorption: Absorption, effects: Effects, note: str) -> Solution | None:
    """Given the largest factor's counts, with the others as dummies. None where that cannot be done."""
    is_logistic = isinstance(solution.loss.link, Logit) and solution.loss.likelihood
    if not is_logistic or not absorption.design.in_memory or solution.is_shrunk:
        return None
    raw, block, width = absorption.design.block, solution.design.block, solution.design.width
    assert block.levels is not None
    is_weighted = block.weights is not None and (block.weights != times(np.ones(len(block)), block.trials)).any()
    largest, copies = largest_first(block.levels.sizes)[0], times(block.counts, block.trials).round().astype(int)
    is_other = effects.system.free.copy()
    is_other[spans(block.levels.sizes)[largest]] = False
    groups, columns = block.levels.codes[largest], width + int(is_other.sum())
    work = (np.bincount(groups, copies) ** 2).sum() * columns
    if is_weighted or block.sampling is not None or work > MOST_WORK or copies.sum() * columns > MOST_CELLS:
        return None

    rows = np.repeat(np.arange(len(block)), copies)
    y = 1.0 * (np.arange(len(rows)) - (np.cumsum(copies) - copies)[rows] < (block.y * copies).round()[rows])
    X = np.hstack([np.asarray(block.X), block.levels.as_sparse()[:, is_other].toarray()])[rows]
    # The slopes' columns have lost a part in the other factors' span, which their dummies make up for.
    single = Block(X, y, offset=None if raw.offset is None else raw.offset[rows])

    def minimum(part: Block) -> tuple[ConditionalObjective, Array]:
        objective = ConditionalObjective(Design.of(part), solution.loss, groups[rows])
        return objective, Newton(np.zeros(part.X.shape[1])).minimise(objective)

    objective, coef = minimum(single)
    value, shares, hessian = objective.sums(coef, curved=True)
    without_slopes, null = minimum(single.replace(X=X[:, width:]))
    fitted = _at(solution, coef[:width], note, np.bincount(rows, shares) / copies)
    return replace(
        fitted,
        known_information=invert_symmetric(invert_symmetric(hessian)[:width, :width]),
        known_deviance=2 * value,
        known_edf=columns,
        absorption=fitted.absorbed[0]._replace(rank=columns - width, conditional_null=2 * without_slopes(null).value),
    )
