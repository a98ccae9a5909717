"""Every convex pair of loss and penalty, against its optimality conditions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import linprog
from support import CATEGORICAL, RESPONSES, correlated, fit, make_data, matrix, quietly

import statreg as sr
from statreg.methods import METHODS

PAIRS = [(name, kind) for name, method in METHODS.items() for kind in method.penalties if kind != "subset"]
SMOOTH = [pair for pair in PAIRS if pair[0] not in ("lad", "quantile", *CATEGORICAL)]


def widened(seed, n, extra):
    noise = correlated(seed + 1000, n, extra).drop(columns="y")
    return make_data(n, seed).join(noise), ["x", "z", *noise]


def slopes(m, d):
    """Minus each row's derivative of the loss."""
    r, mean = m.resid.to_numpy(), m.fittedvalues.to_numpy()
    if m.method == "huber":
        return np.sqrt(d.w) * np.clip(np.sqrt(d.w) * r, -1.345 * m.sigma, 1.345 * m.sigma)
    if m.method == "probit":
        eta = m.predict(scale="link")
        return d.w * np.where(d.event, 1, -1) * stats.norm.pdf(eta) / stats.norm.cdf(np.where(d.event, eta, -eta))
    if m.method == "binomial":  # with the cloglog link
        hazard = np.exp(m.predict(scale="link"))
        return d.w * np.where(d.event, hazard * np.exp(-hazard) / mean, -hazard)
    if m.method == "negbin":
        return d.w * r / (1 + mean / m.theta)
    return d.w * r / mean ** {"gamma": 1, "inverse_gaussian": 2, "tweedie": 0.5}.get(m.method, 0)


@pytest.mark.parametrize(("method", "penalty"), SMOOTH)
@settings(max_examples=6)
@given(seed=st.integers(0, 999), extra=st.sampled_from([4, 90]), lam=st.sampled_from([0.3, 0.05, 0.01]))
def test_kkt_conditions(method, penalty, seed, extra, lam):
    d, numeric = widened(seed, 60, extra)
    m = quietly(fit, method, d, " + ".join(numeric) + " + g", penalty=penalty, lam=lam, weights="w", keep="z")
    X = matrix(d, numeric)[:, 1:]
    X = X - np.average(X, axis=0, weights=d.w)
    covariance, pull = X.T * d.w.to_numpy() @ X / d.w.sum(), np.asarray(slopes(m, d)) @ X / d.w.sum()
    assert abs(slopes(m, d).sum()) < 1e-6
    assert abs(pull[1]) < 1e-7
    groups = [[j] for j in range(X.shape[1]) if j != 1]
    groups = [*groups[:-2], [-2, -1]] if penalty == "grouplasso" else groups
    share = {"ridge": 0, "elasticnet": 0.5}.get(penalty, 1)
    for group in groups:
        root = np.linalg.cholesky(covariance[np.ix_(group, group)])
        w, limit = root.T @ m.params.to_numpy()[1:][group], lam * share * np.sqrt(len(group))
        left = np.linalg.solve(root, pull[group]) - lam * (1 - share) * w
        if w.any():
            assert_allclose(left, limit * w / np.linalg.norm(w), atol=1e-7)
        else:
            assert np.linalg.norm(left) <= limit + 1e-7


@pytest.mark.parametrize(("method", "response"), [("ols", "y"), ("logistic", "event")])
def test_an_elastic_net_with_far_more_active_columns_than_rows(method, response):
    d, numeric = widened(0, 30, 900)
    m = sr.fit(f"{response} ~ .", d[[*numeric, response]], method, penalty="elasticnet", l1_ratio=0.002, lam=0.5)
    X = stats.zscore(d[numeric].to_numpy())
    w = m.params.to_numpy()[1:] * d[numeric].to_numpy().std(axis=0)
    left = m.resid.to_numpy() @ X / 30 - 0.499 * w
    assert np.count_nonzero(w) > 600
    assert_allclose(left, np.where(w != 0, 0.001 * np.sign(w), np.clip(left, -0.001, 0.001)), atol=1e-9)
    if method == "ols":
        active = X[:, w != 0]
        hat = np.linalg.solve(active.T @ active + 30 * 0.499 * np.eye(active.shape[1]), active.T)
        assert m.edf == pytest.approx(1 + np.trace(active @ hat))
        assert_allclose((m.bse[1:] * d[numeric].std(ddof=0))[w != 0], m.sigma * np.linalg.norm(hat, axis=1))


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from([(60, 4), (40, 90), (5000, 4)]), st.sampled_from([0.2, 0.05, 0.005]))
def test_the_quantile_lasso_solves_its_linear_programme(seed, shape, lam):
    d, numeric = widened(seed, *shape)
    m = quietly(fit, "quantile", d, " + ".join(numeric) + " + g", penalty="lasso", lam=lam)
    X = matrix(d, numeric)
    limits = np.tile(len(d) * lam * X.std(axis=0), 2)
    dual = linprog(-d.y, np.vstack([X.T, -X.T]), limits, bounds=(0.3 - 1, 0.3))
    assert m.deviance / 2 + len(d) * lam * m.bound == pytest.approx(-dual.fun, rel=1e-8)
    assert not ((m.params != 0) & (m.params.abs() < 1e-12)).any()


@pytest.mark.parametrize(("method", "penalty"), [pair for pair in PAIRS if pair[1] in ("ridge", "lasso")])
@pytest.mark.parametrize("extra", [4, 90])
def test_a_bound_gives_back_its_lambdas_fit(method, penalty, extra):
    d, numeric = widened(3, 60, extra)
    by_lam = quietly(fit, method, d, " + ".join(numeric), penalty=penalty, lam=0.08)
    by_bound = quietly(by_lam.update, bound=by_lam.bound)
    assert_allclose(by_bound.params, by_lam.params, atol=1e-7)
    assert by_bound.lam == pytest.approx(0.08, rel=0.5 if method in ("lad", "quantile") else 1e-6)


def test_a_quantile_bound_between_vertices(d):
    m = fit("lad", d, penalty="lasso", bound=0.7)
    at_lam = m.update(lam=m.lam)
    assert np.abs(m.params) @ matrix(d).std(axis=0) == pytest.approx(0.7)
    assert m.deviance + 300 * m.lam * 0.7 == pytest.approx(at_lam.deviance + 300 * m.lam * at_lam.bound)


@pytest.mark.parametrize(("method", "penalty"), [pair for pair in PAIRS if pair[1] in ("ridge", "lasso")])
def test_no_penalty_and_a_slack_bound_give_the_plain_fit(d, method, penalty):
    plain = fit(method, d, "x + z")
    for options in ({"lam": 0}, {"bound": 100}):
        m = fit(method, d, "x + z", penalty=penalty, **options)
        assert m.lam == 0
        assert_allclose([m.params, m.bse], [plain.params, plain.bse], rtol=1e-7)


@pytest.mark.parametrize("width", [5, 80])
def test_ridge_in_closed_form(width):
    d = correlated(0, 40, width)
    X = np.column_stack([np.ones(40), d.drop(columns="y")])
    hat = np.linalg.solve(X.T @ X + 40 * 0.3 * np.diag([0] + [1] * width), X.T)
    m = sr.fit("y ~ .", d, "ridge", lam=0.3, standardize=False)
    assert_allclose(m.params, hat @ d.y)
    assert m.edf == pytest.approx(np.trace(X @ hat))
    assert_allclose(m.cov_params(), hat @ hat.T * (m.resid**2).sum() / (40 - m.edf), atol=1e-12)


def test_the_group_lasso_ignores_the_reference_level(d):
    first, second = (fit("ols", d, f"x + relevel(g, '{level}')", penalty="grouplasso", lam=0.1) for level in "ac")
    assert_allclose(first.fittedvalues, second.fittedvalues)


@pytest.mark.parametrize("method", ["ols", "lad", *RESPONSES])
def test_the_lasso_takes_repeated_and_constant_columns(d, method):
    m = fit(method, d.assign(again=d.x, flat=0.1), "x + again + flat + z", penalty="lasso", lam=0.02)
    assert not m.tidy().query("term == 'flat'").estimate.any()
    assert_allclose(m.fittedvalues, fit(method, d, "x + z", penalty="lasso", lam=0.02).fittedvalues, atol=1e-7)


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "grouplasso"])
@pytest.mark.parametrize("method", ["ols", "logistic"])
def test_coded_factors_give_the_dense_answer(method, penalty):
    d = make_data(1000).assign(many=np.arange(1000) % 40)
    counted = fit(method, d.assign(k=2), "x + factor(many)", penalty=penalty, lam=0.01, freq="k")
    coded = fit(method, pd.concat([d, d]), "x + factor(many)", penalty=penalty, lam=0.01)
    assert_allclose([coded.params, coded.bse], [counted.params, counted.bse], atol=1e-8)


def test_a_penalised_huber_covariance_by_hand(d):
    m, X = fit("huber", d, "x + z", delta=0.8, penalty="ridge", lam=0.4, standardize=False), matrix(d, factor=None)
    share = np.mean(m.resid.abs() <= 0.8)
    correction = 1 + m.edf / 150 * (1 - share) / share
    bread = np.linalg.inv(share * X.T @ X + 150 * 0.4 * np.diag([0, 1, 1]))
    variance = correction**2 * (m.resid.clip(-0.8, 0.8) ** 2).sum() / (150 - m.edf)
    assert_allclose(m.cov_params(), variance * bread @ X.T @ X @ bread)


def test_the_group_lassos_edf_is_how_far_the_fit_follows_the_response():
    d = make_data(40)
    m = fit("ols", d, "x + poly(z, 3) + g", penalty="grouplasso", lam=0.1)
    nudged = [m.update(data=d.assign(y=d.y + 1e-6 * (d.index == row))).fittedvalues[row] for row in d.index]
    assert m.edf % 1 > 0.01
    assert m.edf == pytest.approx((nudged - m.fittedvalues).sum() / 1e-6, rel=1e-4)
