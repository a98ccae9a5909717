"""A plain factor of many levels is solved for by absorbing it, and its effects are then given back as coefficients."""

from dataclasses import replace

import numpy as np

from statreg.covariance.nesting import straddling_levels
from statreg.design import Basis, Design
from statreg.errors import SeparationError
from statreg.linalg import Array
from statreg.model_frame import TrainingData
from statreg.solvers.absorbed.large_factor import LargeFactor
from statreg.solvers.absorbed.perfect import levels_of
from statreg.solvers.separation import Separation
from statreg.solvers.solution import Coefficients, Eliminated, Solution
from statreg.spec import Spec

FROM_COLUMNS = 200
DENSE_UP_TO = 1000  # levels; up to so many, a design that is badly conditioned is left to the dense algebra
MOST_OTHER_COLUMNS, EVEN_SO = 100, 3000  # beside more, it takes that many levels for the elimination to pay


def large_factor(data: TrainingData, spec: Spec) -> LargeFactor | None:
    """The one to eliminate, if the model has one and the errors of its levels can be had that way."""
    design, layout, (cluster_ways, lags) = data.design, data.layout, spec.covariance.dependence
    if design.is_coded is None or not design.intercept or not design.in_memory or layout.chosen is not None:
        return None
    if not spec.method.absorbs or spec.penalty or cluster_ways > 1 or lags is not None or spec.rows.counts_units:
        return None
    factors = [piece for piece in layout.pieces if piece.coded and len(piece.codings) == 1 and piece.codings[0].reduced]
    largest = max(factors, key=lambda piece: piece.width, default=None)
    if largest is None or largest.width < FROM_COLUMNS:
        return None
    if design.width - largest.width > MOST_OTHER_COLUMNS and largest.width < EVEN_SO:
        return None
    return LargeFactor(design.width, layout.terms[largest.term])


def by_elimination(data: TrainingData, spec: Spec) -> Solution | None:
    """None where the fit is left to the dense algebra."""
    if (factor := large_factor(data, spec)) is None:
        return None
    precedence = None if data.design.precedence is None else data.design.precedence[factor.others]
    design = replace(Design.of(factor.absorbed(data.design.block)), totals=data.design.totals, precedence=precedence)
    if spec.is_clustered and straddling_levels(design, 0)[0].any():
        return None
    try:
        solution = spec.method.solve(design)
    except SeparationError:
        return None
    coefficients, (absorption, _) = solution.coefficients, solution.absorbed
    if coefficients.separation or (not coefficients.basis.is_identity and len(factor.dummies) <= DENSE_UP_TO):
        return None
    solution = replace(solution, absorption=absorption._replace(are_reported=True))
    return _unfolded(data.design, Eliminated(factor, design, solution))


def _unfolded(design: Design, eliminated: Eliminated) -> Solution:
    factor, absorbed, solution = eliminated
    slopes, effects = solution.coefficients, solution.absorbed[1]
    base, aliased, separation = int(effects.is_known.argmax()), factor.others[slopes.aliased], None
    finite = factor.coefficients(
        np.append(slopes.finite, np.where(effects.is_known, effects.finite, effects.finite[base])), base
    )
    left_out = aliased
    if effects.push is not None:
        is_finite = effects.is_known[levels_of(absorbed.block).codes[0]]
        separation = _separation(factor, effects.push, int(np.count_nonzero(~is_finite)))
        design = design.on(design.block.take(is_finite))
        left_out = np.append(aliased, factor.dummies[~effects.is_known[1:] | (np.arange(1, len(effects.push)) == base)])
    basis = Basis(factor.width, np.delete(np.arange(factor.width), left_out) if len(left_out) else None)
    coefficients = Coefficients(basis, finite[basis.kept], finite, aliased, separation)
    return Solution(
        design.in_basis(basis),
        coefficients,
        solution.loss,
        known_deviance=solution.known_deviance,
        known_edf=solution.edf,
        eliminated=eliminated,
    )


def _separation(factor: LargeFactor, push: Array, rows: int) -> Separation:
    """One direction, with a random share of each separated level, moves whatever any of them does."""
    shares = np.random.default_rng(0).uniform(1, 2, len(push)) * (push != 0)
    direction, null = factor.coding() @ push, factor.coding() @ shares
    limits = np.where(direction == 0, np.nan, np.copysign(np.inf, direction))
    return Separation(direction, null[:, None], np.where(null == 0, 0, limits), rows)
