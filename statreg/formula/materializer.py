"""formulaic's materializer, fed from statreg's model frame.

formulaic is never handed the user's table. Each variable, such as `log(x)` or `factor(g)`, is evaluated first, and
is then looked up under its own label. So formulaic's column names are the coefficients' names.
"""

import copy
from collections import UserString
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.materializers import FactorValues, PandasMaterializer
from formulaic.transforms.contrasts import Contrasts, ContrastsState, CustomContrasts, TreatmentContrasts
from formulaic.utils.variables import Variable

from statreg.linalg import Array


@dataclass(frozen=True)
class Categorical:
    """A factor's levels and contrasts. Two are equal if they give the same columns, so that layouts can be cached."""

    fields: tuple[str, ...]  # the levels as text
    levels: list[Any] = field(compare=False)
    contrasts: Contrasts | None = field(compare=False)
    contrasts_key: object

    @staticmethod
    def of(levels: list[Any], contrasts: Contrasts | None) -> "Categorical":
        fields = tuple(map(str, levels))
        if contrasts is None:
            return Categorical(fields, levels, None, None)
        return Categorical(fields, levels, copy.deepcopy(contrasts), (_contrasts_key(contrasts), tuple(levels)))

    def coding(self, reduced: bool) -> tuple[Contrasts, bool]:
        """The contrasts to use, and whether to reduce their rank.

        One level is a constant, and is aliased as any other is. As in R, a matrix serves only as a reduced coding.
        """
        if len(self.levels) == 1:
            return TreatmentContrasts(), False
        if self.contrasts is None or (isinstance(self.contrasts, CustomContrasts) and not reduced):
            return TreatmentContrasts(), reduced
        return self.contrasts, reduced

    def for_formulaic(self, codes: Array) -> FactorValues:
        def encode(
            values: FactorValues,
            reduced_rank: bool,
            drop_rows: Sequence[int],
            encoder_state: dict[str, Any],
            model_spec: ModelSpec,
        ) -> FactorValues:
            contrasts, reduced = self.coding(reduced_rank)
            levels = list(self.levels)  # the state reaches the user, and this object is cached
            encoder_state.update(categories=levels, contrasts=ContrastsState(copy.copy(contrasts), levels))
            # Each level that occurs is coded once, and the rows look their level up.
            which, present = pd.factorize(np.delete(codes, drop_rows))
            dummies = 1.0 * (present[:, None] == np.arange(len(self.levels)))
            table = dummies if isinstance(contrasts, TreatmentContrasts) else pd.DataFrame(dummies)
            coded = contrasts.apply(table, self.levels, reduced, output="numpy")
            metadata = coded.__formulaic_metadata__
            columns = dict(zip(_unhidden(metadata.column_names), np.asarray(coded).T.take(which, axis=1)))
            return FactorValues(columns, metadata, spans_intercept=False, drop_field=None)

        return FactorValues(codes, kind="categorical", spans_intercept=True, encoder=encode)


@dataclass(frozen=True)
class Multicolumn:
    """A numeric variable of several columns, such as a spline's basis."""

    fields: tuple[str, ...]

    def for_formulaic(self, columns: Array) -> FactorValues:
        return FactorValues(dict(zip(_unhidden(self.fields), columns)), kind="numerical")


Kind = Categorical | Multicolumn


def _contrasts_key(contrasts: Contrasts) -> object:
    """Equal for the same built-in contrasts. Those that hold arrays are never taken for equal."""
    if not is_dataclass(contrasts) or not all(isinstance(value, Hashable) for value in vars(contrasts).values()):
        return object()
    return type(contrasts), tuple(vars(contrasts).items())


def _unhidden(fields: Sequence[object]) -> tuple[UserString, ...]:
    """formulaic drops a column whose field is a `str` that starts with two underscores, such as "__other__"."""
    return tuple(UserString(name) for name in fields)


class Evaluated(NamedTuple):
    """The complete rows of a model frame, with each variable under its name in the formula."""

    rows: pd.Index
    variables: Mapping[str, FactorValues]


class ModelFrameMaterializer(PandasMaterializer):
    """Takes `Evaluated` rows, or any table that its `evaluate` parameter turns into them."""

    REGISTER_NAME = "statreg"
    REGISTER_INPUTS = ()
    REGISTER_OUTPUTS = ("pandas", "numpy")
    REGISTER_PRECEDENCE = 0

    data: Any

    @PandasMaterializer.override
    def _init(self) -> None:
        evaluated = self.data if isinstance(self.data, Evaluated) else self.params["evaluate"](self.data)
        self.data, self.context = pd.DataFrame(index=evaluated.rows), evaluated.variables

    @PandasMaterializer.override
    def _evaluate(self, expr: str, metadata: Any, spec: ModelSpec) -> tuple[Any, set[Variable]]:
        """A spec's `subset` parses its terms anew, as code, but they have been evaluated already."""
        return self._lookup(expr)

    @PandasMaterializer.override
    def _get_columns_for_term(self, factors: list[dict[str, Any]], spec: ModelSpec, scale: float = 1) -> dict[str, Any]:
        """A selection may have kept only some of a term's columns."""
        columns = super()._get_columns_for_term(factors, spec, scale)
        if spec.structure is None:
            return columns
        return {name: values for name, values in columns.items() if name in spec.column_indices}

    @PandasMaterializer.override
    def _combine_columns(self, cols: Sequence[tuple[str, Any]], spec: ModelSpec, drop_rows: Sequence[int]) -> Any:
        if spec.output == "numpy" and cols:  # stored by column, as the design is, which saves a slow transposing copy
            return np.array([values for _, values in cols]).T
        return super()._combine_columns(cols, spec, drop_rows)
