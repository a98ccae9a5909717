import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.regression.quantile_regression import hall_sheather
from support import RESPONSES, fit, make_data, matrix, quietly

import statreg as sr

SHARED = ["params", "bse", "tvalues", "pvalues", "llf", "aic", "nobs", "df_model", "df_resid", "fittedvalues"]
FAMILIES = {
    "logistic": sm.families.Binomial(),
    "probit": sm.families.Binomial(sm.families.links.Probit()),
    "binomial": sm.families.Binomial(sm.families.links.CLogLog()),
    "poisson": sm.families.Poisson(),
}


def agree(ours, theirs, names, rtol=1e-7):
    for name in names:
        got, want = getattr(ours, name), getattr(theirs, name)
        assert_allclose(*(v() if callable(v) else v for v in (got, want)), rtol=rtol, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares(d, weighted, intercept):
    X = matrix(d) if intercept else d[["x", "z"]]
    ours = fit("ols", d, "x + z + g" if intercept else "0 + x + z", weights="w" if weighted else None)
    theirs = sm.WLS(d.y, X, d.w if weighted else 1.0).fit()
    agree(ours, theirs, [*SHARED, "bic", "resid", "rsquared", "rsquared_adj", "fvalue", "f_pvalue", "conf_int"])
    assert_allclose(ours.cov_params(), theirs.cov_params())
    assert ours.sigma**2 == pytest.approx(theirs.scale)


def test_a_fully_coded_factor_counts_as_a_constant(d):
    theirs = sm.OLS(d.y, matrix(d)).fit()
    agree(fit("ols", d, "0 + g + x + z"), theirs, ["rsquared", "rsquared_adj", "fvalue", "df_model"])


@pytest.mark.parametrize("n", [150, 60_000])
@pytest.mark.parametrize("method", FAMILIES)
def test_generalised_linear_models(method, n):
    d = make_data(n)
    theirs = sm.GLM(d[RESPONSES[method]], matrix(d), FAMILIES[method], offset=0.2 * d.u).fit(
        tol=1e-12, tol_criterion="params"
    )
    ours = fit(method, d, "x + z + g + offset(0.2 * u)", cov_type="nonrobust")
    agree(
        ours, theirs, [name for name in SHARED if name != "pvalues"] + ["deviance", "null_deviance", "conf_int"], 1e-6
    )
    assert ours.bic == pytest.approx(theirs.bic_llf)
    assert_allclose(ours.resid, theirs.resid_response, atol=1e-7)


@pytest.mark.parametrize("n", [150, 60_000])
def test_huber(n):
    d = make_data(n)
    theirs = sm.RLM(d.y, matrix(d)).fit(conv="coefs", tol=1e-13, maxiter=500)
    ours = fit("huber", d)
    agree(ours, theirs, ["params", "bse", "tvalues", "fittedvalues", "df_resid"])
    assert ours.sigma == pytest.approx(theirs.scale)
    assert_allclose(ours.augment().weight, theirs.weights, rtol=1e-7)


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3", "HAC"])
def test_sandwiches(d, kind):
    lags = 4 if kind == "HAC" else None
    theirs = sm.WLS(d.y, matrix(d), d.w).fit(cov_type=kind, cov_kwds=lags and {"maxlags": lags}, use_t=True)
    agree(fit("ols", d, weights="w", cov_type=kind, lags=lags), theirs, ["bse", "pvalues", "fvalue", "f_pvalue"])


@pytest.mark.parametrize("ways", [["site"], ["site", "wave"]])
def test_clusters(d, ways):
    theirs = sm.OLS(d.y, matrix(d)).fit(cov_type="cluster", cov_kwds={"groups": d[ways].squeeze()}, use_t=True)
    agree(fit("ols", d, cluster=ways, cov_type="CR1"), theirs, ["bse", "pvalues", "conf_int"])


def test_hac_across_chunks():
    d = make_data(120_000)
    theirs = sm.OLS(d.y, matrix(d)).fit(cov_type="HAC", cov_kwds={"maxlags": 5})
    agree(fit("ols", d, cov_type="HAC", lags=5), theirs, ["bse"], 1e-10)


def test_diagnostics_and_prediction_intervals(d):
    ours, theirs = fit("ols", d), sm.OLS(d.y, matrix(d)).fit()
    rows, influence = ours.augment(), theirs.get_influence()
    assert_allclose(rows.leverage, influence.hat_matrix_diag)
    assert_allclose(rows.std_resid, influence.resid_studentized_internal)
    assert_allclose(rows.cooks_distance, influence.cooks_distance[0])
    for kind in ("confidence", "prediction"):
        limits = theirs.get_prediction(matrix(d)).conf_int(obs=kind == "prediction", alpha=0.1)
        assert_allclose(ours.predict(d, kind, 0.1)[["lower", "upper"]], limits)


def test_confidence_band_of_a_logistic_fit(d):
    theirs = sm.GLM(d.event, matrix(d), FAMILIES["logistic"]).fit(tol=1e-13).get_prediction(matrix(d))
    assert_allclose(fit("logistic", d).predict(d, "confidence")[["lower", "upper"]], theirs.conf_int(), rtol=1e-6)


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_anova(d, kind):
    d = d.assign(h=np.where(d.u > 0, "p", "q"))
    theirs = sm.stats.anova_lm(sm.formula.ols("y ~ g * h + g:x + x", d).fit(), typ=kind)
    ours = sr.fit("y ~ g * h + g:x + x", d).anova(kind)
    terms = ["g", "h", "g:x"] if kind == 1 else ours.index  # statsmodels puts x after g:h
    assert_allclose(ours.loc[terms].iloc[:, :4], theirs.loc[terms, ["df", "F", "PR(>F)", "sum_sq"]].astype(float))


def test_linear_hypotheses_and_nested_fits(d):
    theirs = sm.OLS(d.y, matrix(d)).fit()
    wanted = theirs.f_test(([[0, 1, 2, 0, 0], [0, 0, 0, 1, -1]], [0.1, 0]))
    assert_allclose(fit("ols", d).test("x + 2*z = 0.1, g[T.b] = g[ T.c ]").iloc[0], [2, wanted.fvalue, wanted.pvalue])
    small = sm.OLS(d.y, matrix(d)[:, :2]).fit()
    statistic, p_value, df = theirs.compare_f_test(small)
    assert_allclose(
        sr.anova(fit("ols", d, "x"), fit("ols", d)).iloc[0],
        [df, statistic, p_value, small.ssr - theirs.ssr, theirs.df_resid],
    )


def test_margins_of_a_logistic_fit(d):
    theirs = sm.Logit(d.event, matrix(d, ("x", "z", "u"), None)).fit(disp=0).get_margeff()
    ours = fit("logistic", d, "x + z + u").margins()
    assert_allclose(ours[["estimate", "std_error"]].T, [theirs.margeff, theirs.margeff_se], rtol=1e-6)


def test_gamma_likelihood_ratios_are_in_units_of_the_dispersion(d):
    family = sm.families.Gamma(sm.families.links.Log())
    large, small = (sm.GLM(d.amount, X, family).fit(tol=1e-13) for X in (matrix(d), matrix(d, factor=None)))
    statistic = (small.deviance - large.deviance) / large.scale
    wanted = [2, statistic, stats.f.sf(statistic / 2, 2, large.df_resid)]
    assert_allclose(fit("gamma", d).anova().loc["g"], wanted, rtol=1e-6)


def test_nested_negative_binomial_fits_each_have_their_own_theta(d):
    large, small = (
        sm.NegativeBinomial(d["count"], X).fit(method="newton", tol=1e-12, disp=0)
        for X in (matrix(d), matrix(d, factor=None))
    )
    statistic = 2 * (large.llf - small.llf)
    found = sr.anova(fit("negbin", d, "x + z"), fit("negbin", d)).iloc[0]
    assert_allclose(found, [2, statistic, stats.chi2.sf(statistic, 2)], rtol=1e-6)


def test_margins_of_a_probit_fit(d):
    X = matrix(d, ("x", "z", "u"), None)
    theirs = sm.GLM(d.event, X, FAMILIES["probit"]).fit(tol=1e-13).get_margeff()
    ours = fit("probit", d, "x + z + u").margins()
    assert_allclose(ours[["estimate", "std_error"]].T, [theirs.margeff, theirs.margeff_se], rtol=1e-6)


def test_margins_of_a_binary_exposure(d):
    d["exposed"] = (d.u > 0) * 1
    theirs = sm.Logit(d.event, matrix(d, ("x", "exposed"), None)).fit(disp=0).get_margeff(dummy=True)
    ours = fit("logistic", d, "x + exposed").margins()
    assert_allclose(ours[["estimate", "std_error"]].T, [theirs.margeff, theirs.margeff_se], rtol=1e-6)


@pytest.mark.parametrize(("kind", "spans"), [("iid", 1), ("nid", 2)])
def test_a_density_from_few_order_statistics_has_few_degrees_of_freedom(d, kind, spans):
    m = fit("quantile", d, cov_type=kind)
    df = np.ceil(spans * len(d) * hall_sheather(len(d), 0.3) / 2)
    assert df < 30
    assert_allclose(m.pvalues, 2 * stats.t.sf(m.tvalues.abs(), df))


def test_a_two_way_covariance_loses_its_negative_eigenvalues():
    d = make_data(60, 1).assign(a=np.arange(60) % 4, b=np.arange(60) // 15)
    X = matrix(d)
    raw = sm.OLS(d.y, X).fit(cov_type="cluster", cov_kwds={"groups": d[["a", "b"]].to_numpy()}).cov_params()
    assert (np.diag(raw) < 0).any()
    root = np.linalg.cholesky(X.T @ X).T
    values, vectors = np.linalg.eigh(root @ raw @ root.T)
    directions = np.linalg.solve(root, vectors)
    m = quietly(fit, "ols", d, cluster=["a", "b"], cov_type="CR1")
    assert_allclose(m.cov_params(), directions * np.maximum(values, 0) @ directions.T, atol=1e-12)
    assert any("negative eigenvalues" in note for note in m.notes)


@pytest.mark.parametrize("shares", [False, True])
def test_numeric_columns_that_add_up_to_a_constant_count_as_one(d, shares):
    d["a"] = d.w / 2 if shares else (d.u > 0) * 1.0
    d["b"] = 1 - d.a
    theirs = sm.OLS(d.y, d[["a", "b", "x"]]).fit()
    agree(fit("ols", d, "0 + a + b + x"), theirs, ["rsquared", "rsquared_adj", "fvalue", "df_model"])


def test_an_offset_alone(d):
    m = fit("poisson", d, "0 + offset(x / 3)")
    assert m.llf == pytest.approx(stats.poisson.logpmf(d["count"], np.exp(d.x / 3)).sum())
    assert m.bse.empty
    assert "Rows" in str(m.summary())
