"""The `Spec` and its parts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypedDict

from statreg.covariance import CovarianceEstimator
from statreg.methods import Method
from statreg.model_frame import RowOptions
from statreg.tuning.rules import Rule, Tuning


class Keywords(TypedDict, total=False):
    """Those of `fit` that have no bearing on the type of its result, for type checkers."""

    penalty: str | None
    link: str | None
    power: float | None
    c: float | None
    delta: float | None
    event: object
    firth: bool
    lam: float | str | None
    bound: float | None
    size: int | str | None
    l1_ratio: float | None
    grid: Iterable[float] | None
    folds: object
    keep: str | Sequence[str] | None
    standardize: bool | None
    by: str | None
    time_limit: float | None
    weights: object
    freq: object
    sampling_weights: object
    strata: object
    cluster: object
    cov_type: str | None
    lags: int | None
    missing: str
    seed: int
    progress: bool | None
    env: Mapping[str, object] | None


@dataclass(frozen=True)
class PenaltyKind:
    name: str
    title: str
    options: tuple[str, ...]
    form: str = ""  # its formula, in which {l1} and {l2} stand for the elastic net's two shares
    l1_ratio: float = 1.0
    grouped: bool = False
    searches_subsets: bool = False
    rules: tuple[Rule, ...] = (Rule.CV, Rule.CV1SE, Rule.AIC, Rule.BIC)


_TUNING = ("lam", "grid", "folds", "keep")
_KINDS = (
    PenaltyKind("ridge", "ridge", (*_TUNING, "bound", "standardize"), "lam |w|^2 / 2", 0.0, rules=tuple(Rule)),
    PenaltyKind("lasso", "lasso", (*_TUNING, "bound", "standardize"), "lam |w|_1"),
    PenaltyKind(
        "elasticnet", "elastic net", (*_TUNING, "l1_ratio", "standardize"), "lam ({l1:g} |w|_1 + {l2:g} |w|^2 / 2)", 0.5
    ),
    PenaltyKind("grouplasso", "group lasso", _TUNING, "lam sum of sqrt(df) |w_term|", grouped=True),
    PenaltyKind("subset", "best subset", (*_TUNING, "size", "by", "time_limit"), searches_subsets=True),
)
PENALTIES = {kind.name: kind for kind in _KINDS}


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """Ridge, lasso, elastic net or group lasso."""

    kind: PenaltyKind
    tuning: Tuning
    keep: tuple[str, ...]
    l1_ratio: float
    standardize: bool

    by_column = False

    @property
    def selects(self) -> bool:
        return self.l1_ratio > 0


@dataclass(frozen=True, eq=False)
class BestSubset:
    kind: PenaltyKind
    tuning: Tuning
    keep: tuple[str, ...]
    by_column: bool  # rather than by term
    time_limit: float

    selects = True


PenaltySpec = Shrinkage | BestSubset


class WeightRole(Enum):
    """What `weights=` stands for."""

    PRECISIONS = auto()
    TRIALS = auto()
    SAMPLING = auto()


@dataclass(frozen=True, eq=False)
class Spec:
    method: Method
    penalty: PenaltySpec | None
    covariance: CovarianceEstimator
    rows: RowOptions
    seed: int
    progress: bool | None
    given: Mapping[str, Any]  # the keywords as they were passed, from which another `Spec` can be made
    weight_role: WeightRole = WeightRole.PRECISIONS

    @property
    def is_clustered(self) -> bool:
        return self.covariance.dependence.cluster_ways > 0
