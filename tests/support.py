"""Data and small tools that the tests share."""

import warnings

import numpy as np
import pandas as pd

import statreg as sr

RESPONSES = {"logistic": "event", "probit": "event", "binomial": "event", "poisson": "count", "negbin": "count"}
RESPONSES |= {"gamma": "amount", "inverse_gaussian": "amount", "tweedie": "cost"}
RESPONSES |= {"quasibinomial": "share", "quasipoisson": "cost", "ordinal": "rating", "multinomial": "rating"}
CATEGORICAL = ["ordinal", "multinomial"]
OPTIONS = {"quantile": {"tau": 0.3}, "binomial": {"link": "cloglog"}}  # where the default would repeat another method
METHODS = ["ols", "lad", "quantile", "huber", "mm", *RESPONSES]
ONE_EQUATION = [method for method in METHODS if method not in CATEGORICAL]


def make_data(n=150, seed=1):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame(rng.standard_normal((n, 3)), columns=["x", "z", "u"])
    d["g"] = rng.choice(["a", "b", "c"], n)
    eta = 0.8 * d.x - 0.5 * d.z + 0.7 * (d.g == "b")
    d = d.assign(
        y=1 + eta + rng.standard_t(4, n),
        event=(eta + rng.logistic(size=n) > 0.3) * 1,
        count=rng.poisson(np.exp(1 + eta / 2) * rng.gamma(3, 1 / 3, n)),
        amount=np.exp(eta / 2) * rng.gamma(3, 1, n),
        w=rng.uniform(0.5, 2, n),
        k=rng.integers(1, 4, n),
        site=rng.integers(25, size=n),
        wave=rng.integers(15, size=n),
    )
    return with_other_responses(d)


def with_other_responses(d):
    return d.assign(
        cost=d.amount * (d["count"] > 1), share=d.amount / (d.amount + 3), rating=np.digitize(d.y, [0.5, 1.8])
    )


def correlated(seed, n, d, rho=0.7, signals=3):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d)) @ np.linalg.cholesky(rho ** np.abs(np.subtract.outer(range(d), range(d)))).T
    y = X[:, rng.choice(d, signals, replace=False)] @ rng.choice([-1, 1], signals) + rng.standard_normal(n)
    return pd.DataFrame(np.column_stack([X, y]), columns=[*(f"x{j}" for j in range(d)), "y"])


def fit(method, d, terms="x + z + g", **options):
    """Any method, on the response that suits it."""
    options = OPTIONS.get(method, {}) | options
    return sr.fit(f"{RESPONSES.get(method, 'y')} ~ {terms}", d, method, **options)


def numbers(frame):
    """A tidy frame without the columns that name its rows."""
    return frame.loc[:, "estimate":]


def quietly(work, *args, **options):
    with warnings.catch_warnings(action="ignore", category=sr.StatregWarning):
        return work(*args, **options)


def matrix(d, numeric=("x", "z"), factor="g"):
    """The columns of "x + z + g", built without statreg."""
    dummies = pd.get_dummies(d[factor], drop_first=True, dtype=float) if factor else np.zeros((len(d), 0))
    return np.column_stack([np.ones(len(d)), d[list(numeric)], dummies])
