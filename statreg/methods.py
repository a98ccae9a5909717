"""The methods and penalties, and which go together. The errors and the manual's table both come from here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from statreg import losses
from statreg.solvers.mm import EFFICIENT_C


@dataclass(frozen=True)
class Method:
    title: str
    objective: str
    loss: Callable[[Any], losses.Loss]  # from the options
    rsquared: str
    response: str = "real"
    options: tuple[str, ...] = ()
    penalties: tuple[str, ...] = ()
    estimates_scale: bool = True  # so that tests refer to t rather than the normal


@dataclass(frozen=True)
class PenaltyKind:
    title: str
    objective: str
    options: tuple[str, ...]
    rules: tuple[str, ...] = ("cv", "cv1se", "aic", "bic")
    l1_ratio: float = 1.0


_TUNING = ("lam", "grid", "folds", "keep")
PENALTIES = {
    "ridge": PenaltyKind(
        "ridge", "lam |w|^2 / 2", (*_TUNING, "bound", "standardize"), ("cv", "cv1se", "aic", "bic", "loo", "gcv"), 0.0
    ),
    "lasso": PenaltyKind("lasso", "lam |w|_1", (*_TUNING, "bound", "standardize")),
    "elasticnet": PenaltyKind(
        "elastic net", "lam (a |w|_1 + (1 - a) |w|^2 / 2)", (*_TUNING, "l1_ratio", "standardize"), l1_ratio=0.5
    ),
    "grouplasso": PenaltyKind("group lasso", "lam sum of sqrt(df) |w_term|", _TUNING),
    "subset": PenaltyKind("best subset", "lam |w|_0", (*_TUNING, "size", "by", "time_limit")),
}
_CONVEX = ("ridge", "lasso", "elasticnet", "grouplasso")
_ALL = (*_CONVEX, "subset")


def _likelihood(title: str, objective: str, loss: losses.Loss, response: str, *options: str) -> Method:
    return Method(title, objective, lambda _: loss, "Deviance R2", response, options, _ALL, response == "positive")


def _quantile(title: str, objective: str) -> Method:
    return Method(
        title, objective, lambda o: losses.Quantile(o.tau), "Koenker-Machado R1", "real", ("tau",), ("lasso",)
    )


def _huber(options: Any) -> losses.Huber:
    return losses.Huber(options.delta) if options.delta else losses.Huber(1.0, options.c)


METHODS = {
    "ols": Method("Least squares", "sum of squared residuals", lambda _: losses.Squared(), "R2", penalties=_ALL),
    "lad": _quantile("Least absolute deviations", "sum of absolute residuals"),
    "quantile": _quantile("Quantile regression", "check loss"),
    "huber": Method("Huber regression", "Huber loss", _huber, "Huber-loss R2", "real", ("c", "delta"), _CONVEX),
    "mm": Method("MM regression", "bisquare loss", lambda _: losses.Bisquare(1.0, EFFICIENT_C), "Robust R2"),
    "logistic": _likelihood("Logistic regression", "binomial deviance", losses.Logistic(), "binary", "event", "firth"),
    "probit": _likelihood("Probit regression", "binomial deviance", losses.Probit(), "binary", "event"),
    "poisson": _likelihood("Poisson regression", "Poisson deviance", losses.Poisson(), "count"),
    "negbin": _likelihood(
        "Negative binomial regression", "negative binomial deviance", losses.NegativeBinomial(), "count"
    ),
    "gamma": _likelihood("Gamma regression", "gamma deviance", losses.Gamma(), "positive"),
}
# What users of other packages call these.
SYNONYMS = {
    "lm": "ols",
    "logit": "logistic",
    "binomial": "logistic",
    "gaussian": "ols",
    "rlm": "huber",
    "rq": "quantile",
}
SYNONYMS |= {"median": "lad", "lmrob": "mm", "robust": "huber", "enet": "elasticnet", "nb": "negbin", "wls": "ols"}


def pairs_table() -> str:
    """The supported pairs, in Markdown."""
    rows = [["`method=`", *(f"`{name}`" for name in PENALTIES)], ["---"] * (len(PENALTIES) + 1)]
    rows += [
        [f"`{name}`", *("yes" if kind in m.penalties else "no" for kind in PENALTIES)] for name, m in METHODS.items()
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
