"""A convex penalised problem on some rows: its standardisation and its path."""

from dataclasses import dataclass, field

import numpy as np

from statreg.design import Basis, Design
from statreg.linalg import Array
from statreg.losses import Loss
from statreg.penalties import Penalty
from statreg.solvers.paths import Path, Point, open_path
from statreg.solvers.paths.equations import standardise_equations, with_every_outcome
from statreg.solvers.standardise import standardise
from statreg.tuning.validation import Trace, ready


@dataclass(eq=False)
class Standardised:
    design: Design  # before standardising
    basis: Basis
    path: Path
    _solved: dict[float, Point] = field(default_factory=dict)

    def in_data_units(self, points: list[Point]) -> Trace:
        working = np.array([point.coef for point in points]).T
        used = np.union1d(np.flatnonzero(working.any(axis=1)), np.arange(min(1, len(working))))
        basis = self.basis.restrict(used)
        return Trace(basis.kept, basis.local().expand(working[used]), [point.loss for point in points])

    def solve(self, lam: float) -> Point:
        if lam not in self._solved:
            self._solved[lam] = self.path.at(lam)
        return self._solved[lam]


@dataclass(eq=False)
class Problem:
    """`penalty` is on `columns` of designs whose column 0 is the constant."""

    loss: Loss
    penalty: Penalty
    columns: Array
    scaled: bool
    centred: Array

    def on(self, design: Design) -> Standardised:
        if design.equations:
            design = with_every_outcome(design)
            basis, penalty = standardise_equations(design, self.penalty, self.columns, self.scaled)
        else:
            columns, has_effects = design.without_effects(), bool(design.levels)
            basis, penalty = standardise(columns, self.penalty, self.columns, self.scaled, self.centred, has_effects)
        return Standardised(design, basis, open_path(ready(design.in_basis(basis), self.loss), self.loss, penalty))
