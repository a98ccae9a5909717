"""Penalised fits of a categorical response, whose coefficients are those of all its equations."""

from dataclasses import replace

import numpy as np

from statreg.design import Basis, Block, Design, EquationsBasis
from statreg.design.block import stack_blocks, times
from statreg.design.equations import Equations
from statreg.linalg import Array
from statreg.losses.categorical import CategoricalLoss, outcome_totals
from statreg.losses.outcome_links import with_reference
from statreg.penalties import ElasticNet, Penalty
from statreg.solvers.equations import marginal_start
from statreg.solvers.paths.base import Point
from statreg.solvers.paths.smooth import SmoothPath
from statreg.solvers.standardise import column_squares, standardise

TOKEN_WEIGHT = 1e-3  # as a share of a row's


def standardise_equations(design: Design, penalty: Penalty, chosen: Array, scaled: bool) -> tuple[Basis, Penalty]:
    """As `standardise`. A multinomial's reference is penalised like the rest (Friedman, Hastie and Tibshirani 2010)."""
    raw = design.equations
    assert raw is not None
    columns = np.unique(raw.column_of[chosen])
    by_column = ElasticNet(penalty.l1_ratio, ~np.isin(columns, raw.column_of[chosen[~penalty.penalised]]))
    centred = np.ones(raw.width, bool) if raw.is_coded is None else ~raw.is_coded
    basis, on_columns = standardise(design.without_effects(), by_column, columns, scaled, centred)
    working, column_of = raw.on(len(on_columns.penalised)).symmetric(~on_columns.penalised)
    return EquationsBasis.of(raw, basis, working), ElasticNet(penalty.l1_ratio, on_columns.penalised[column_of])


def with_every_outcome(design: Design) -> Design:
    """A fold may lack a rare one. It then gets a token row, so that the intercepts stay finite."""
    if not len(absent := np.flatnonzero(outcome_totals(design) == 0)):
        return design
    block = design.block.replace(freq=design.block.counts)
    first = block.take(np.zeros(len(absent), int))
    tokens = first.replace(y=absent * 1.0, freq=first.counts * TOKEN_WEIGHT)
    return replace(
        design.on(stack_blocks([block, tokens])), totals=design.totals._replace(rows=len(block) + len(absent))
    )


class EquationsPath(SmoothPath):
    loss: CategoricalLoss

    crowded = False

    @property
    def equations(self) -> Equations:
        assert self.design.equations is not None
        return self.design.equations

    @property
    def determined(self) -> Design:
        return self.design.in_equations(replace(self.equations, coding=None))

    def least_penalised(self, coef: Array) -> Array:
        if self.equations.coding is None:
            return coef
        table, is_penalised = coef.reshape(self.equations.count, -1), self.penalty.penalised[: self.equations.width]
        with np.errstate(invalid="ignore"):  # separation makes some infinite
            centres = (np.median if self.penalty.l1_ratio else np.mean)(with_reference(table), axis=0) * is_penalised
            return np.append(table - centres, -centres[is_penalised])

    def first_guess(self) -> Array:
        return marginal_start(self.working, self.loss)

    def gradient(self, points: list[Point], exact: bool) -> Array:
        def summarise(block: Block) -> Array:
            slopes = (self.loss.derivatives(block, block.eta(point.coef))[1] for point in points)
            return np.array([times(one, block.freq) @ block.X for one in slopes])

        return self.design.reduce(summarise)

    def spreads(self) -> Array:
        equations = self.equations
        squares = self.design.reduce(column_squares)[equations.column_of]
        if equations.coding is not None:
            uses = abs(equations.coding)
            squares = squares @ uses / uses.sum(axis=0)
        return np.sqrt(squares / self.n)
