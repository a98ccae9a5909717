"""Every method with every option: the pair changes the fit, or is refused by name."""

import inspect
import itertools

import numpy as np
import pandas as pd
import pytest
from support import METHODS, fit, make_data, quietly

import statreg as sr
from statreg.spec.keywords import NAMES
from statreg.spec.types import PENALTIES, Keywords

d = make_data(80)
d.loc[3, "z"] = np.nan
CHANGES = {
    "link": {"link": "probit"},
    "power": {"power": 1.2},
    "tau": {"tau": 0.7},
    "c": {"c": 0.8},
    "delta": {"delta": 0.5},
    "event": {"event": 0},
    "firth": {"firth": True},
    "lam": {"lam": 1e3},
    "bound": {"bound": 0.05, "lam": None},
    "size": {"size": 1, "lam": None},
    "l1_ratio": {"l1_ratio": 0.9},
    "grid": {"grid": [1], "lam": None},
    "folds": {"folds": 3, "lam": None},
    "keep": {"keep": ["u"]},
    "standardize": {"standardize": False},
    "by": {"by": "column"},
    "time_limit": {"time_limit": 30},
    "weights": {"weights": "w"},
    "freq": {"freq": "k"},
    "sampling_weights": {"sampling_weights": "w"},
    "strata": {"strata": "g"},
    "cluster": {"cluster": "site"},
    "cov_type": {"cov_type": "HC3"},
    "lags": {"lags": 3, "cov_type": "HAC"},
    "missing": {"missing": "raise"},
}
# This acts only on long searches, and has a test of its own.
QUIET = {"time_limit"}


def state(m):
    """Only numbers, since a summary echoes the options whether or not they were used."""
    path = m.path if m.penalty else pd.DataFrame()
    return np.concatenate([m.params, m.bse, path.to_numpy().ravel()]).round(9).tobytes()


def test_the_table_covers_every_option():
    keywords = set(inspect.signature(sr.fit).parameters) - {"formula", "data"}
    assert keywords == set(NAMES) == {*CHANGES, "method", "penalty", "seed", "progress", "env"}
    assert keywords == {*Keywords.__annotations__, "method", "tau"}


@pytest.mark.parametrize(("method", "penalty"), list(itertools.product(METHODS, [None, *PENALTIES])))
def test_no_option_is_ignored(method, penalty):
    charge = {"inverse_gaussian": 1.0, "quasibinomial": 0.5}.get(
        method, 4.0
    )  # in the deviance's units; it must leave some term in
    base = {"penalty": penalty, "lam": penalty and (charge if penalty == "subset" else 0.03)}

    def attempt(**options):
        try:
            return state(quietly(fit, method, d, "x + z + u + g", **base | options))
        except sr.StatregError as error:
            return error

    before = attempt()
    if isinstance(before, Exception):
        assert f"penalty={penalty!r} is not available with method={method!r}" in str(before)
        return
    for name, change in CHANGES.items():
        after = attempt(**change)
        if isinstance(after, Exception):
            assert name in str(after), (name, after)
        else:
            assert after != before or name in QUIET, name


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "hubber"}, "Did you mean 'huber'"),
        ({"method": "logit"}, "Did you mean 'logistic'"),
        ({"wieghts": "w"}, "Did you mean 'weights'"),
        ({"method": "ridge", "alpha": 1}, "Did you mean 'lam'"),
        ({"cov_type": "hc3"}, "Did you mean 'HC3'"),
        ({"method": "ridge", "lam": -1}, "lam= must be"),
        ({"method": "ridge", "lam": np.nan}, "lam= must be"),
        ({"method": "lasso", "lam": 1, "bound": 1}, "not both"),
        ({"method": "lasso", "lam": "loo"}, "lam='loo'"),
        ({"method": "ridge", "lam": "loo", "cluster": "site"}, "without clusters"),
        ({"method": "lasso", "keep": "v"}, "keep= names 'v'"),
        ({"method": "lasso", "folds": 500}, "folds=500"),
        ({"method": "quantile", "tau": 1}, "tau= must be"),
        ({"method": "huber", "c": 1, "delta": 1}, "not both"),
        ({"method": "logistic"}, "must be binary"),
        ({"method": "poisson"}, "zero or more"),
        ({"method": "gamma"}, "positive"),
        ({"method": "binomial", "link": "sqrt"}, "'logit', 'probit', 'cloglog'"),
        ({"method": "logistic", "link": "cloglog"}, "link= does not apply.*'binomial'"),
        ({"env": [1]}, "env= must be a dict"),
        ({"cov_type": "HAC"}, "lags"),
        ({"cov_type": "iid"}, "only to"),
        ({"weights": "x"}, "negative"),
        ({"freq": "w"}, "whole numbers"),
        ({"weights": [1, 2]}, "one value for each"),
        ({"cluster": ["site", "wave", "g"]}, "one or two"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(sr.StatregError, match=cause):
        sr.fit("y ~ x", d, **options)


def test_progress_is_shown_only_when_wanted(capsys):
    fit("ols", d, penalty="lasso")
    assert not capsys.readouterr().err
    fit("ols", d, penalty="lasso", progress=True).bootstrap(5)
    shown = capsys.readouterr().err
    assert "Cross-validation" in shown
    assert "Bootstrap" in shown
