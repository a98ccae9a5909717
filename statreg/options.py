"""Checking the options of a fit, and filling in their defaults."""

import math
import numbers
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from statreg.errors import StatregError, UnknownOptionError, check_choice, listing, suggestion
from statreg.losses import Loss
from statreg.methods import METHODS, PENALTIES, SYNONYMS, Method
from statreg.model_frame import RowOptions
from statreg.model_frame.rows import CLUSTERS

GENERAL = ("method", "penalty", "weights", "freq", "cluster", "cov_type", "lags", "missing", "seed", "progress")
SANDWICHES = ("HC0", "HC1", "HC2", "HC3", "HAC")
QUANTILE_ERRORS = ("ker", "iid", "nid")
_FOREIGN = {"alpha": "lam", "lambda_": "lam", "q": "tau", "family": "method", "vcov": "cov_type", "groups": "cluster"}
_FOREIGN |= {"random_state": "seed", "maxlags": "lags", "sample_weight": "weights", "cv": "folds", "k": "size"}


@dataclass(eq=False)
class Options:
    """`method` names a loss, with any shorthand moved to `penalty`. `given` is what the user passed."""

    method: str = "ols"
    penalty: str | None = None
    tau: float = 0.5
    c: float = 1.345
    delta: float | None = None
    event: Any = None
    firth: bool = False
    lam: Any = None
    bound: float | None = None
    size: Any = None
    l1_ratio: float | None = None
    grid: Any = None
    folds: Any = None
    keep: tuple[str, ...] = ()
    standardize: bool = True
    by: str = "term"
    time_limit: float = 60.0
    weights: Any = None
    freq: Any = None
    cluster: Any = ()
    cov_type: str = "nonrobust"
    lags: int = 0
    missing: str = "drop"
    seed: int = 0
    progress: bool | None = None
    given: Mapping[str, Any] = field(default_factory=dict)

    @property
    def preset(self) -> Method:
        return METHODS[self.method]

    @property
    def loss(self) -> Loss:
        return self.preset.loss(self)

    @property
    def rule(self) -> str | None:
        """How the penalty is tuned, if it is."""
        return self.lam if isinstance(self.lam, str) else self.size if isinstance(self.size, str) else None

    @property
    def is_sandwich(self) -> bool:
        return self.cov_type in SANDWICHES or self.cov_type == "cluster"

    def row_options(self) -> RowOptions:
        columns = {name: value for name in ("weights", "freq") if (value := getattr(self, name)) is not None}
        columns.update(zip(CLUSTERS, self.cluster))
        if self.folds is not None and not isinstance(self.folds, int):
            columns["folds"] = self.folds
        kind = "non-negative" if self.method == "poisson" and self.is_sandwich else self.preset.response
        in_order = self.cov_type == "HAC" or (self.rule in ("cv", "cv1se") and "folds" not in columns)
        return RowOptions(columns, kind, self.event, self.missing == "raise", in_order)


NAMES = tuple(entry.name for entry in fields(Options))[:-1]


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in NAMES:
            hint = f" Did you mean {_FOREIGN[name]!r}?" if name in _FOREIGN else suggestion(name, NAMES)
            hint = " Write offset(...) in the formula." if name in ("offset", "exposure") else hint
            raise UnknownOptionError(f"There is no option {name!r}.{hint}")


def applicable(method: Any, penalty: Any) -> tuple[str, str | None, tuple[str, ...]]:
    """The loss and the penalty that the two names stand for, and every option that applies to them."""
    if isinstance(method, str) and method in SYNONYMS:
        raise StatregError(f"method={method!r} is not known. Did you mean {SYNONYMS[method]!r}?")
    if not (isinstance(method, str) and method in METHODS):
        check_choice("method", method, [*METHODS, *PENALTIES])
        if penalty not in (None, method):
            raise StatregError(
                f"method={method!r} is least squares with that penalty, so penalty={penalty!r} conflicts."
            )
        method, penalty = "ols", method
    if penalty is None:
        return method, None, GENERAL + METHODS[method].options
    check_choice("penalty", penalty, PENALTIES)
    if penalty not in (supported := METHODS[method].penalties):
        takes = f"It takes {listing(map(repr, supported))}." if supported else "It takes no penalty."
        raise StatregError(f"penalty={penalty!r} is not available with method={method!r}. {takes}")
    return method, penalty, GENERAL + METHODS[method].options + PENALTIES[penalty].options


def _private(value: Any) -> Any:
    """A copy of anything that the caller could change, so that update() finds it as it was."""
    if isinstance(value, str | numbers.Real):
        return value
    if isinstance(value, Iterator | list | tuple):
        items = list(value)
        return list(map(_private, items)) if len(items) <= 2 else items  # two may be the ways of cluster=
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
        return value.copy()
    # A polars or Arrow column may be a view of the caller's array, and its own copies share memory.
    shares_memory = type(value).__module__.startswith(("polars", "pyarrow"))
    return pickle.loads(pickle.dumps(value)) if shares_memory else value


def resolve(given: Mapping[str, Any]) -> Options:
    """None stands for an option that was not given."""
    given = {name: _private(value) for name, value in given.items() if value is not None}
    method, penalty, allowed = applicable(given.get("method", "ols"), given.get("penalty"))
    values: dict[str, Any] = {}
    for name, value in given.items():
        true_anyway = (
            (name, value) == ("firth", False)
            if name == "firth"
            else name == "standardize" and penalty and value is True
        )
        if name not in allowed and not true_anyway:
            owners = [f"method={m!r}" for m in METHODS if name in METHODS[m].options]
            owners += [f"penalty={p!r}" for p in PENALTIES if name in PENALTIES[p].options]
            subject = f"method={given.get('method', 'ols')!r}" + (
                f" with penalty={penalty!r}" if "penalty" in given else ""
            )
            raise StatregError(f"{name}= does not apply to {subject}. It belongs to {listing(owners)}.")
        values[name] = _CHECKS[name](name, value) if name in _CHECKS else value
    values.update(method=method, penalty=penalty, given=given)
    options = Options(**values)
    _check_together(options, given)
    if penalty:
        _settle_tuning(options, given)
    return options


def inherit(old: Options, changes: Mapping[str, Any]) -> Options:
    """`changes`, with those earlier options that they leave applicable."""
    check_names(changes)
    method = changes.get("method") or ("ols" if "method" in changes else old.method)
    replaced = "method" in changes and (str(method) in PENALTIES or old.given.get("method") in PENALTIES)
    penalty = changes.get("penalty", None if replaced else old.penalty)
    method, penalty, allowed = applicable(method, penalty)
    stale = {name for name in old.given if name not in allowed}
    for group in RIVALS:
        stale.update(group if any(changes.get(name) is not None for name in group) else ())
    if changes.get("cluster") is not None:
        stale.add("cov_type")
    if (
        old.cluster
        and "cluster" not in changes
        and changes.get("cov_type") in ("nonrobust", *SANDWICHES, *QUANTILE_ERRORS)
    ):
        raise StatregError(
            f"cov_type={changes['cov_type']!r} would ignore this fit's clusters. To drop them, give cluster=None too."
        )
    if changes.get("cov_type", None if "cov_type" in stale else old.cov_type) != "HAC":
        stale.add("lags")
    if old.cov_type == "cluster" and "cluster" in changes or (old.cov_type in QUANTILE_ERRORS and "tau" not in allowed):
        stale.add("cov_type")
    exact_rule_lapses = old.rule in ("loo", "gcv") and ((method, penalty) != ("ols", "ridge") or "cluster" in changes)
    if exact_rule_lapses or (penalty != old.penalty and "subset" in (penalty, old.penalty)):
        stale.update(("lam", "grid"))
    if method == "lad":
        stale.add("tau")
    strength = next((changes[name] for name in ("lam", "size", "bound") if changes.get(name) is not None), "cv")
    if not isinstance(strength, str):
        stale.update(("folds", "grid"))
    elif strength not in ("cv", "cv1se"):
        stale.add("folds")
    kept = {name: value for name, value in old.given.items() if name not in stale}
    return resolve(kept | dict(changes) | {"method": method, "penalty": penalty})


def without_penalty(options: Options) -> Options:
    """The same loss, rows and covariance."""
    return inherit(options, {"penalty": None})


def _number(wording: str, valid: Callable[[float], bool], kind: type = float) -> Callable[[str, Any], Any]:
    def check(name: str, value: Any) -> Any:
        real = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not real or not valid(value) or (kind is int and value % 1 != 0):
            raise StatregError(f"{name}= must be {wording}, not {value!r}.")
        return kind(value)

    return check


def _or_rule(check: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
    return lambda name, value: value if isinstance(value, str) else check(name, value)


def _one_of(*choices: str) -> Callable[[str, Any], Any]:
    def check(name: str, value: Any) -> Any:
        check_choice(name, value, choices)
        return value

    return check


def _truth(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise StatregError(f"{name}= must be True or False, not {value!r}.")
    return bool(value)


def _grid(name: str, value: Any) -> Any:
    grid = np.asarray(list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [])
    if grid.ndim != 1 or grid.dtype.kind not in "fiu" or not len(grid) or not (np.isfinite(grid) & (grid >= 0)).all():
        raise StatregError("grid= must be a list of candidates, each a number that is zero or more.")
    return np.unique(grid.astype(float))[::-1]


def _clusters(name: str, value: Any) -> tuple[Any, ...]:
    if isinstance(value, pd.DataFrame):
        ways = tuple(column for _, column in value.items())
    elif isinstance(value, np.ndarray) and value.ndim == 2:
        ways = tuple(value.T)
    else:
        several = (
            isinstance(value, list | tuple) and len(value) <= 4 and all(isinstance(v, str) or np.ndim(v) for v in value)
        )
        ways = tuple(value) if several else (value,)
    if not 1 <= len(ways) <= 2:
        raise StatregError(f"cluster= takes one or two columns, not {len(ways)}.")
    return ways


check_fraction = _number("between 0 and 1", lambda x: 0 < x < 1)
check_count = _number("a whole number, 2 or more", lambda x: x >= 2, int)
_positive = _number("a positive number", lambda x: 0 < x < math.inf)
_not_negative = _number("a number, zero or more", lambda x: 0 <= x < math.inf)
check_whole = _number("a whole number, zero or more", lambda x: x >= 0, int)
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "tau": check_fraction,
    "c": _positive,
    "delta": _positive,
    "lam": _or_rule(_not_negative),
    "bound": _not_negative,
    "size": _or_rule(check_whole),
    "l1_ratio": _number("from 0 to 1", lambda x: 0 <= x <= 1),
    "grid": _grid,
    "keep": lambda _, value: tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,),
    "folds": lambda name, value: check_count(name, value) if isinstance(value, numbers.Real) else value,
    "by": _one_of("term", "column"),
    "time_limit": _number("a positive number of seconds", lambda x: x > 0),
    "cluster": _clusters,
    "cov_type": _one_of("nonrobust", *SANDWICHES, "cluster", *QUANTILE_ERRORS),
    "missing": _one_of("drop", "raise"),
    **dict.fromkeys(["lags", "seed"], check_whole),
    **dict.fromkeys(["firth", "standardize", "progress"], _truth),
}
RIVALS = (("c", "delta"), ("lam", "bound"), ("lam", "size"))


def _check_together(options: Options, given: Mapping[str, Any]) -> None:
    for first, second in RIVALS:
        if first in given and second in given:
            raise StatregError(f"Give {first}= or {second}=, not both: each decides the other.")
    if options.method == "lad" and options.tau != 0.5:
        raise StatregError(f'method="lad" fits the median. For tau={options.tau}, use method="quantile".')
    if options.firth and options.penalty:
        raise StatregError(f"firth=True cannot be combined with penalty={options.penalty!r}.")
    kind = options.cov_type
    if options.cluster and "cov_type" in given and kind != "cluster":
        raise StatregError(f"cluster= sets the covariance itself, so cov_type={kind!r} conflicts with it.")
    if kind == "cluster" and not options.cluster:
        raise StatregError('cov_type="cluster" needs cluster=, naming the column of groups.')
    if (kind == "HAC") != ("lags" in given):
        raise StatregError('cov_type="HAC" and lags= go together: lags is how far apart rows may be correlated.')
    if kind in QUANTILE_ERRORS and "tau" not in options.preset.options:
        raise StatregError(f'cov_type={kind!r} applies only to method="lad" and "quantile".')
    if kind == "nid" and options.penalty:
        raise StatregError(f'cov_type="nid" is not available with penalty={options.penalty!r}.')
    options.cov_type = (
        "cluster" if options.cluster else "ker" if kind == "nonrobust" and "tau" in options.preset.options else kind
    )


def _settle_tuning(options: Options, given: Mapping[str, Any]) -> None:
    kind = PENALTIES[str(options.penalty)]
    options.l1_ratio = kind.l1_ratio if options.l1_ratio is None else options.l1_ratio
    exact_loo = options.penalty == "ridge" and options.method == "ols" and not options.cluster
    if options.lam is None and options.bound is None and options.size is None:
        if options.penalty == "subset":
            options.size = "cv" if "folds" in given else "bic"
        else:
            options.lam = "loo" if exact_loo and "folds" not in given else "cv"
    rule, name = options.rule, "lam" if options.lam is not None else "size"
    if rule is not None:
        check_choice(name, rule, kind.rules)
    if rule in ("loo", "gcv") and not exact_loo:
        raise StatregError(f'lam={rule!r} is exact only for least squares without clusters. Use lam="cv".')
    if "grid" in given and rule is None:
        raise StatregError(
            'grid= lists the candidates for a rule such as "cv", so it does not apply to a fixed penalty.'
        )
    if "folds" in given and rule not in ("cv", "cv1se"):
        raise StatregError('folds= applies only when the penalty is chosen by "cv" or "cv1se".')
    if options.penalty == "subset" and "grid" in given and (name == "lam" or (options.grid % 1).any()):
        raise StatregError("For subsets, grid= lists whole numbers of terms, and goes with a rule for size=.")
    if options.penalty == "ridge" and options.bound == 0:
        raise StatregError("bound= must be positive for ridge, which reaches zero only as lam goes to infinity.")
