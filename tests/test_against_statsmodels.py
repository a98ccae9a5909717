import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from support import RESPONSES, fit, make_data, matrix

import statreg as sr

SHARED = ["params", "bse", "tvalues", "pvalues", "llf", "aic", "nobs", "df_model", "df_resid", "fittedvalues"]
FAMILIES = {
    "logistic": sm.families.Binomial(),
    "probit": sm.families.Binomial(sm.families.links.Probit()),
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
    ours = fit(method, d, "x + z + g + offset(0.2 * u)")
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
    agree(fit("ols", d, cluster=ways), theirs, ["bse", "pvalues", "conf_int"])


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
    assert_allclose(ours.loc[terms], theirs.loc[terms, ["df", "F", "PR(>F)"]].astype(float))


def test_linear_hypotheses_and_nested_fits(d):
    theirs = sm.OLS(d.y, matrix(d)).fit()
    wanted = theirs.f_test(([[0, 1, 2, 0, 0], [0, 0, 0, 1, -1]], [0.1, 0]))
    assert_allclose(fit("ols", d).test("x + 2*z = 0.1, g[T.b] = g[ T.c ]").iloc[0], [2, wanted.fvalue, wanted.pvalue])
    statistic, p_value, df = theirs.compare_f_test(sm.OLS(d.y, matrix(d)[:, :2]).fit())
    assert_allclose(sr.anova(fit("ols", d, "x"), fit("ols", d)).iloc[0], [df, statistic, p_value])


def test_margins_of_a_logistic_fit(d):
    theirs = sm.Logit(d.event, matrix(d, ("x", "z", "u"), None)).fit(disp=0).get_margeff()
    ours = fit("logistic", d, "x + z + u").margins()
    assert_allclose(ours[["estimate", "std_error"]].T, [theirs.margeff, theirs.margeff_se], rtol=1e-6)
