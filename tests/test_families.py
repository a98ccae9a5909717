"""A family or a link that is written in one place gets the right errors, tests and labels everywhere."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats
from support import METHODS, RESPONSES, fit, make_data, matrix

import statreg as sr
from statreg import methods

FAMILIES = {
    "inverse_gaussian": sm.families.InverseGaussian(sm.families.links.Log()),
    "binomial": sm.families.Binomial(sm.families.links.CLogLog()),
}


def reference(method, d, X=None, **options):
    model = sm.GLM(d[RESPONSES[method]], matrix(d) if X is None else X, FAMILIES[method], var_weights=d.w)
    return model.fit(tol=1e-13, tol_criterion="params", maxiter=500, use_t=method == "inverse_gaussian", **options)


def test_the_shared_contracts_run_over_every_method():
    assert set(METHODS) == set(methods.METHODS)


@pytest.mark.parametrize("method", FAMILIES)
def test_estimates_and_errors(d, method):
    ours, theirs = fit(method, d, weights="w", cov_type="nonrobust"), reference(method, d)
    for name in ("params", "bse", "tvalues", "pvalues", "deviance", "null_deviance", "fittedvalues", "df_resid"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-6, err_msg=name)
    assert ours.dispersion == pytest.approx(theirs.scale)
    assert_allclose(ours.conf_int(), theirs.conf_int(), rtol=1e-5)
    influence, rows = theirs.get_influence(observed=False), ours.augment()
    assert_allclose(rows.leverage, influence.hat_matrix_diag, rtol=1e-6)
    assert_allclose(rows.cooks_distance, influence.cooks_distance[0], rtol=1e-5)


@pytest.mark.parametrize("method", FAMILIES)
def test_sandwich_on_the_expected_information(d, method):
    theirs = reference(method, d)
    scores = theirs.model.score_obs(theirs.params, scale=1)
    bread = np.linalg.inv(-theirs.model.hessian(theirs.params, scale=1, observed=False))
    assert_allclose(fit(method, d, weights="w", cov_type="HC0").cov_params(), bread @ scores.T @ scores @ bread, 1e-6)


@pytest.mark.parametrize("method", FAMILIES)
def test_likelihood_ratio(d, method):
    large, small = reference(method, d), reference(method, d, matrix(d, factor=None))
    statistic = (small.deviance - large.deviance) / large.scale
    p_value = stats.chi2.sf(statistic, 2) if method == "binomial" else stats.f.sf(statistic / 2, 2, large.df_resid)
    ours = fit(method, d, weights="w", cov_type="nonrobust")
    for row in (ours.anova().loc["g"], ours.test("g").iloc[0], sr.anova(ours.update("~ . - g"), ours).iloc[0]):
        assert_allclose(row, [2, statistic, p_value], rtol=1e-5)


def test_inverse_gaussian_likelihood_is_at_its_best_dispersion(d):
    m = fit("inverse_gaussian", d, weights="w")

    def log_likelihood(dispersion):
        shape = d.w / dispersion
        return stats.invgauss.logpdf(d.amount, m.fittedvalues / shape, scale=shape).sum()

    best = m.deviance / m.nobs
    assert m.llf == pytest.approx(log_likelihood(best))
    assert m.llf > max(log_likelihood(0.99 * best), log_likelihood(1.01 * best))


@pytest.mark.parametrize("unit", [1e-12, 1e15])
def test_inverse_gaussian_ignores_the_units_of_the_response(d, unit):
    plain, scaled = fit("inverse_gaussian", d), fit("inverse_gaussian", d.assign(amount=d.amount * unit))
    assert_allclose(scaled.params[1:], plain.params[1:], rtol=1e-6)
    assert_allclose(scaled.bse, plain.bse, rtol=1e-6)
    assert scaled.rsquared == pytest.approx(plain.rsquared)


@pytest.mark.parametrize(
    ("method", "phrases"),
    [
        ("inverse_gaussian", ["Inverse Gaussian regression", "log link", "Mean ratio", "Dispersion", "t with 145 df"]),
        ("binomial", ["Binomial regression (cloglog link)", "deviance, cloglog link", "Hazard ratio", "; normal"]),
    ],
)
def test_labels(d, method, phrases):
    text = str(fit(method, d).summary(exponentiate=True))
    assert [phrase for phrase in phrases if phrase not in text] == []


@pytest.mark.parametrize(("link", "method"), [(None, "logistic"), ("probit", "probit")])
def test_binomial_with_a_link_is_the_method_of_that_name(link, method):
    d = make_data(200)
    general, named = fit("binomial", d, link=link, penalty="lasso", lam=0.02), fit(method, d, penalty="lasso", lam=0.02)
    assert_allclose(general.infer().iloc[:, 1:], named.infer().iloc[:, 1:])


def test_update_keeps_a_link_only_with_its_family(d):
    m = fit("binomial", d)
    assert "cloglog" in str(m.update("~ . - z").summary())
    assert_allclose(m.update(method="poisson").params, sr.fit("event ~ x + z + g", d, "poisson").params)


def test_inverse_gaussian_takes_the_lower_of_two_minima():
    rng = np.random.default_rng(22)
    d = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    d["y"] = rng.wald(np.exp(d.a - d.b / 2), 1 / 50)

    def deviance(coef):
        return ((d.y / np.exp(coef[0] + d[["a", "b"]] @ coef[1:]) - 1) ** 2 / d.y).sum()

    X, log = matrix(d, ("a", "b"), None), sm.families.links.Log()
    starts = [
        sm.GLM(d.y.to_numpy(), X, family(log)).fit().params
        for family in (sm.families.InverseGaussian, sm.families.Gamma)
    ]
    minima = [optimize.minimize(deviance, start).fun for start in starts]
    assert minima[0] > minima[1] + 1
    assert sr.fit("y ~ a + b", d, "inverse_gaussian").deviance == pytest.approx(minima[1])


@pytest.mark.parametrize("seed", range(4))
def test_an_inverse_gaussian_path_does_not_hop_between_minima(seed):
    g = np.repeat(list("abcd"), [5, 8, 5, 13])
    y = np.repeat([22, 10, 0.45, 0.8], [5, 8, 5, 13]) * np.random.default_rng(seed).gamma(4, 1 / 4, len(g))
    m = sr.fit("y ~ g", {"y": y, "g": g}, "inverse_gaussian", penalty="lasso")
    means = np.exp(m.path_params.to_numpy() @ m.model_matrix().to_numpy().T)
    deviances = ((y / means - 1) ** 2 / y).sum(axis=1)
    assert np.diff(deviances).max() < 1e-3 * deviances[0]


def test_an_exact_inverse_gaussian_fit_has_an_unbounded_likelihood(d):
    assert fit("inverse_gaussian", d.assign(amount=np.exp(d.x))).llf == np.inf


def test_gamma_dispersion_survives_a_response_whose_square_overflows(d):
    assert_allclose(fit("gamma", d.assign(amount=d.amount * 1e160)).bse, fit("gamma", d).bse, rtol=1e-6)


def test_cloglog_influence_where_the_probability_rounds_to_one():
    rng = np.random.default_rng(0)
    x = np.append(rng.standard_normal(100_000), 4.5)
    y = np.append(rng.random(100_000) < -np.expm1(-np.exp(x[:-1])), False)
    m = sr.fit("y ~ x", {"x": x, "y": y}, "binomial", link="cloglog")
    row, odds = m.augment().iloc[-1], np.expm1(np.exp(m.predict(scale="link").iloc[-1]))
    assert row.fitted == 1
    assert row.cooks_distance == pytest.approx(odds * row.leverage / 2)
