"""The keywords of `fit`, one at a time: which exist, which apply, and which values each takes."""

import numbers
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from statreg import checks
from statreg.covariance import CLUSTERED, HETEROSKEDASTIC
from statreg.errors import StatregError, UnknownOptionError, check_choice, listing, suggestion
from statreg.linalg import Array
from statreg.methods import METHODS, Method
from statreg.spec.types import PENALTIES, PenaltyKind

Check = Callable[[str, Any], Any]

ROW_OPTIONS = ("weights", "freq", "sampling_weights", "strata")
GENERAL = ("method", "penalty", *ROW_OPTIONS, "cluster", "cov_type", "lags", "missing", "seed", "progress", "env")
NAMES = frozenset(GENERAL).union(
    *(owner.options for owner in METHODS.values()), *(kind.options for kind in PENALTIES.values())
)
RIVALS = (("c", "delta"), ("lam", "bound"), ("lam", "size"))  # each decides the other
METHOD_COVARIANCES = tuple(dict.fromkeys(name for method in METHODS.values() for name in method.covariances))
COV_TYPES = ("nonrobust", *HETEROSKEDASTIC, "HAC", *CLUSTERED, "survey", *METHOD_COVARIANCES)

# What users of other packages call options and methods.
_OTHER_OPTIONS = {
    "alpha": "lam",
    "lambda_": "lam",
    "q": "tau",
    "family": "method",
    "vcov": "cov_type",
    "groups": "cluster",
    "random_state": "seed",
    "maxlags": "lags",
    "sample_weight": "weights",
    "pweights": "sampling_weights",
    "psu": "cluster",
    "cv": "folds",
    "k": "size",
    "var_power": "power",
}
_OTHER_METHODS = {
    **dict.fromkeys(["lm", "gaussian", "wls"], "ols"),
    **dict.fromkeys(["rlm", "robust"], "huber"),
    "logit": "logistic",
    "rq": "quantile",
    "median": "lad",
    "lmrob": "mm",
    "enet": "elasticnet",
    "nb": "negbin",
    **dict.fromkeys(["polr", "clm", "ologit", "ordered"], "ordinal"),
    **dict.fromkeys(["multinom", "mlogit", "mnlogit"], "multinomial"),
    "fractional": "quasibinomial",
}


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name in NAMES:
            continue
        if name in ("offset", "exposure"):
            hint = " Write offset(...) in the formula."
        elif name in _OTHER_OPTIONS:
            hint = f" Did you mean {_OTHER_OPTIONS[name]!r}?"
        else:
            hint = suggestion(name, NAMES)
        raise UnknownOptionError(f"There is no option {name!r}.{hint}")


def look_up(method: Any, penalty: Any) -> tuple[Method, PenaltyKind | None]:
    """What the two names stand for. A penalty's name as the method is least squares with that penalty."""
    if isinstance(method, str) and method in _OTHER_METHODS:
        raise StatregError(f"method={method!r} is not known. Did you mean {_OTHER_METHODS[method]!r}?")
    if isinstance(method, str) and method == "cloglog":
        raise StatregError('cloglog is a link. Write method="binomial", link="cloglog".')
    if not (isinstance(method, str) and method in METHODS):
        check_choice("method", method, [*METHODS, *PENALTIES])
        if penalty not in (None, method):
            raise StatregError(
                f"method={method!r} is least squares with that penalty, so penalty={penalty!r} conflicts."
            )
        method, penalty = "ols", method
    if penalty is None:
        return METHODS[method], None
    check_choice("penalty", penalty, PENALTIES)
    if penalty not in (supported := METHODS[method].penalties):
        takes = f"It takes {listing(map(repr, supported))}." if supported else "It takes no penalty."
        raise StatregError(f"penalty={penalty!r} is not available with method={method!r}. {takes}")
    return METHODS[method], PENALTIES[penalty]


def applicable(method: Method, kind: PenaltyKind | None) -> tuple[str, ...]:
    return GENERAL + method.options + (kind.options if kind else ())


def owners(option: str) -> list[str]:
    methods = [f"method={name!r}" for name, method in METHODS.items() if option in method.options]
    return methods + [f"penalty={name!r}" for name, kind in PENALTIES.items() if option in kind.options]


def pairs_table() -> str:
    """Which methods take which penalties, in Markdown, as the manual shows it."""
    rows = [["`method=`", *(f"`{name}`" for name in PENALTIES)], ["---"] * (len(PENALTIES) + 1)]
    for name, method in METHODS.items():
        rows.append([f"`{name}`", *("yes" if kind in method.penalties else "no" for kind in PENALTIES)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def private_copy(value: Any) -> Any:
    """A copy of anything that the caller could change, so that update() finds it as it was."""
    if isinstance(value, str | numbers.Real):
        return value
    if isinstance(value, Iterator | list | tuple):
        items = list(value)
        return list(map(private_copy, items)) if len(items) <= 2 else items  # two may be the ways of cluster=
    if isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
        return value.copy()
    # A polars or Arrow column may be a view of the caller's array, and its own copies share memory.
    shares_memory = type(value).__module__.startswith(("polars", "pyarrow"))
    return pickle.loads(pickle.dumps(value)) if shares_memory else value


def checked(name: str, value: Any) -> Any:
    return _CHECKS[name](name, value) if name in _CHECKS else value


def _or_rule(check: Check) -> Check:
    return lambda name, value: value if isinstance(value, str) else check(name, value)


def _one_of(*choices: str) -> Check:
    def check(name: str, value: Any) -> Any:
        check_choice(name, value, choices)
        return value

    return check


def _several(name: str, value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _grid(name: str, value: Any) -> Array:
    grid = np.asarray(list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [])
    if grid.ndim != 1 or grid.dtype.kind not in "fiu" or not len(grid) or not (np.isfinite(grid) & (grid >= 0)).all():
        raise StatregError("grid= must be a list of candidates, each a number that is zero or more.")
    return np.unique(grid.astype(float))[::-1]


def _clusters(name: str, value: Any) -> tuple[Any, ...]:
    """Each way of clustering, as a column's name or its values."""
    if isinstance(value, pd.DataFrame):
        ways = tuple(column for _, column in value.items())
    elif isinstance(value, np.ndarray) and value.ndim == 2:
        ways = tuple(value.T)
    elif isinstance(value, list | tuple) and len(value) <= 4 and all(isinstance(v, str) or np.ndim(v) for v in value):
        ways = tuple(value)
    else:
        ways = (value,)
    if not 1 <= len(ways) <= 2:
        raise StatregError(f"cluster= takes one or two columns, not {len(ways)}.")
    return ways


_CHECKS: dict[str, Check] = {
    "tau": checks.check_fraction,
    "power": checks.number("between 1 and 2", lambda x: 1 < x < 2, float),
    "c": checks.check_positive,
    "delta": checks.check_positive,
    "lam": _or_rule(checks.check_not_negative),
    "bound": checks.check_not_negative,
    "size": _or_rule(checks.check_whole),
    "l1_ratio": checks.number("from 0 to 1", lambda x: 0 <= x <= 1, float),
    "grid": _grid,
    "keep": _several,
    "folds": lambda name, value: checks.check_count(name, value) if isinstance(value, numbers.Real) else value,
    "by": _one_of("term", "column"),
    "time_limit": checks.number("a positive number of seconds", lambda x: x > 0, float),
    "cluster": _clusters,
    "cov_type": _one_of(*COV_TYPES),
    "missing": _one_of("drop", "raise"),
    **dict.fromkeys(["lags", "seed"], checks.check_whole),
    **dict.fromkeys(["firth", "standardize", "progress"], checks.check_truth),
}
