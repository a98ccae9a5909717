import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import linprog
from support import fit, quietly

import statreg as sr


def separable_rows(X, y):
    n, width = X.shape
    signed = (2 * y - 1)[:, None] * X
    bounds = [(None, None)] * width + [(0, 1)] * n
    return linprog([0] * width + [-1] * n, np.hstack([-signed, np.eye(n)]), np.zeros(n), bounds=bounds).x[width:] > 0.5


@settings(max_examples=150)
@given(st.integers(0, 9999), st.integers(10, 30), st.sampled_from(["logistic", "probit"]))
def test_the_separated_rows_are_those_that_a_linear_programme_finds(seed, n, method):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"x": rng.integers(0, 5, n), "g": np.arange(n) % 4, "h": rng.permutation(n) % 2})
    d["y"] = np.append([0, 1], rng.random(n - 2) < 0.1 + 0.2 * d.x[2:])
    X = np.column_stack([np.ones(n), d.x, d.h, *(d.g == level for level in (1, 2, 3))])
    separated = separable_rows(X, d.y.to_numpy())
    if separated.all():
        with pytest.raises(sr.SeparationError):
            sr.fit("y ~ x + h + factor(g)", d, method)
        return
    m = quietly(sr.fit, "y ~ x + h + factor(g)", d, method)
    assert np.isinf(m.predict(scale="link")).tolist() == separated.tolist()
    eta, sign = m.predict(scale="link")[~separated], 2 * d.y[~separated] - 1
    scores = sign * stats.norm.pdf(eta) / stats.norm.cdf(sign * eta) if method == "probit" else m.resid[~separated]
    assert np.abs(scores @ X[~separated]).max() < 1e-8


@pytest.mark.parametrize(("method", "response"), [("logistic", "event"), ("poisson", "count"), ("negbin", "count")])
def test_a_separated_reference_level(d, method, response):
    d.loc[d.g == "a", response] = 0
    with pytest.warns(sr.StatregWarning, match=r"Intercept, g\[T.b\], g\[T.c\].*firth=True"):
        m = fit(method, d)
    rest = fit(method, d[d.g != "a"])
    assert m.params[["Intercept", "g[T.b]", "g[T.c]"]].tolist() == [-np.inf, np.inf, np.inf]
    assert m.pvalues.isna().tolist() == [True, False, False, True, True]
    assert_allclose(m.bse[["x", "z"]], rest.bse[["x", "z"]], rtol=1e-6)
    assert_allclose(m.predict(d[d.g != "a"], "confidence"), rest.predict(interval="confidence"), rtol=1e-6)
    assert (m.predict(d[d.g == "a"]) == 0).all()
    for how in (None, "wald"):
        assert_allclose(m.test("g[T.b] = g[T.c]", how), rest.test("g[T.c]", how), rtol=1e-5)
    with pytest.warns(sr.StatregWarning, match=r"No standard error for g\[T.b\], g\[T.c\].*separation"):
        effects = m.margins()
    assert np.isfinite(effects.estimate).all()
    assert effects.std_error.isna().tolist() == [False, False, True, True]


def test_a_sign_that_could_go_either_way_is_nan(d):
    d.loc[d.g != "c", "event"] = 0
    assert_allclose(quietly(fit, "logistic", d, "g").params, [-np.inf, np.nan, np.inf])


def test_extreme_rows_are_not_separation(d):
    d.loc[0, ["x", "event"]] = 1e6, 1
    assert_allclose(fit("logistic", d).params, fit("logistic", d[1:]).params, rtol=1e-6)


def test_firth_is_finite_and_adds_a_half_to_a_two_by_two_table():
    table = {"x": [0, 0, 1], "y": [0, 1, 1], "n": [7, 3, 6]}
    m = sr.fit("y ~ x", table, "logistic", freq="n", firth=True)
    assert m.params["x"] == pytest.approx(np.log(6.5 / 0.5 * 7.5 / 3.5))
    assert np.isfinite(m.conf_int()).all(axis=None)


def test_counts_without_overdispersion_give_the_poisson_fit(d):
    with pytest.warns(sr.StatregWarning, match="theta is infinite"):
        m = sr.fit("k ~ x", d, "negbin")
    assert_allclose(m.params, sr.fit("k ~ x", d, "poisson").params)


def test_the_negative_binomial_passes_a_local_maximum_at_the_poisson():
    rng = np.random.default_rng(111)
    x = rng.normal(size=25)
    d = {"x": x, "y": rng.poisson(np.exp(1 + 2 * x) * rng.gamma(1, 1, 25))}
    assert sr.fit("y ~ x", d, "negbin").llf > sr.fit("y ~ x", d, "poisson").llf + 20


@pytest.mark.parametrize(("method", "response"), [("poisson", "count"), ("negbin", "count"), ("gamma", "amount")])
def test_one_enormous_response(d, method, response):
    d.loc[0, response] = 10**9
    assert_allclose(fit(method, d, "g").fittedvalues, d.groupby("g")[response].transform("mean"), rtol=1e-6)
