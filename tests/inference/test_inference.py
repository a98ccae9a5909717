import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from support import METHODS, fit, make_data, matrix, quietly

import statreg as sr


@pytest.mark.parametrize("method", METHODS)
def test_clusters_of_one_row_are_hc1_and_no_lags_is_hc0(d, method):
    assert_allclose(fit(method, d, cluster=np.arange(150), cov_type="CR1").bse, fit(method, d, cov_type="HC1").bse)
    assert_allclose(fit(method, d, cov_type="HAC", lags=0).bse, fit(method, d, cov_type="HC0").bse)


def test_the_huber_sandwich_by_hand(d):
    m, X = fit("huber", d, delta=1.0, cov_type="HC0"), matrix(d)
    inside, scores = X[m.resid.abs() <= 1], X * m.resid.clip(-1, 1).to_numpy()[:, None]
    bread = np.linalg.inv(inside.T @ inside)
    assert_allclose(m.cov_params(), bread @ scores.T @ scores @ bread, rtol=1e-6)


@pytest.mark.parametrize("errors", [{"cov_type": "HC0"}, {"cov_type": "HC3"}, {"cluster": "site"}])
def test_a_leverage_of_one_gives_no_p_value(d, errors):
    d.loc[0, "g"] = "single"
    with pytest.warns(sr.StatregWarning, match="Leverage is one"):
        m = fit("ols", d, **errors)
    assert m.pvalues.isna().tolist() == [False] * 5 + [True]
    with pytest.raises(sr.StatregError, match="leverage"):
        m.test("g")


def test_too_few_clusters(d):
    with pytest.warns(sr.StatregWarning, match="only 3 clusters"):
        m = fit("ols", d, "x + z + u", cluster="g", cov_type="CR1")
    with pytest.raises(sr.StatregError, match="more than 3 clusters"):
        m.test("x = z = u = 0")
    with pytest.warns(sr.StatregWarning, match="more than 3 clusters"):
        assert np.isnan(m.f_pvalue)
    with pytest.warns(sr.StatregWarning, match="a single cluster determines"):
        assert fit("ols", d, "x + I(wave == 3) + z", cluster="wave").pvalues.isna().tolist() == [
            False,
            False,
            True,
            False,
        ]
    with pytest.raises(sr.StatregError, match="only one group"):
        fit("ols", d, cluster=np.zeros(150))


@pytest.mark.parametrize("method", [method for method in METHODS if method != "negbin"])
def test_the_three_ways_to_test_a_term_agree(d, method):
    m = fit(method, d)
    assert_allclose(m.anova().loc["g"][:3], m.test("g[T.b] = g[T.c] = 0").iloc[0], rtol=1e-6)
    assert_allclose(m.anova().loc["g"], sr.anova(m.update("~ . - g"), m).iloc[0], rtol=1e-6)


@pytest.mark.parametrize("method", ["ols", "poisson"])
def test_fits_are_nested_by_their_columns_not_their_names(d, method):
    large = fit(method, d, "x + z")
    assert_allclose(sr.anova(fit(method, d, "I(x + z)"), large).iloc[:, :3], large.test("x = z"), rtol=1e-6)
    assert_allclose(
        sr.anova(fit(method, d, "z + offset(0.5 * x)"), large).iloc[:, :3], large.test("x = 0.5"), rtol=1e-6
    )


def test_fits_that_cannot_be_compared_are_refused(d):
    small = fit("ols", d, "x")
    for other, cause in [
        (fit("ols", d[1:]), "different rows"),
        (fit("ols", d, "z + u"), "not nested"),
        (fit("huber", d), "differ in method"),
        (sr.fit("amount ~ x + z", d), "different responses"),
        (fit("ols", d.assign(y=d.y[::-1].to_numpy())), "different responses"),
        (fit("ols", d, penalty="lasso"), "infer"),
    ]:
        with pytest.raises(sr.StatregError, match=cause):
            sr.anova(small, other)


@pytest.mark.parametrize(
    ("hypothesis", "cause"),
    [("x * z = 0", "linear"), ("v = 0", "'v'"), ("x = 0, x = 1", "contradicts"), ("x = x", "no coef")],
)
def test_bad_hypotheses(d, hypothesis, cause):
    with pytest.raises(sr.StatregError, match=cause):
        fit("ols", d).test(hypothesis)


def test_names_in_hypotheses_take_any_spacing(d):
    m = fit("ols", d, "x * g + I(z**2)")
    assert m.test("I( z^2 ) = 0").statistic.iloc[0] == pytest.approx(m.tvalues["I(z ** 2)"] ** 2)
    assert m.test("g[T.b] : x").statistic.iloc[0] == pytest.approx(m.tvalues["x:g[T.b]"] ** 2)


def test_intervals_only_where_they_mean_something(d):
    with pytest.raises(sr.StatregError, match="least squares"):
        fit("logistic", d).predict(d, "prediction")
    with pytest.raises(sr.StatregError, match="likelihood"):
        fit("huber", d).conf_int(method="profile")
    with pytest.raises(sr.StatregError, match="infer"):
        fit("ols", d, penalty="ridge").predict(d, "confidence")


@pytest.mark.parametrize("method", ["ols", "huber", "logistic"])
def test_the_bootstrap_is_seeded_and_near_the_sandwich(method):
    d = make_data(400)
    m = fit(method, d, cov_type="HC1")
    found = m.bootstrap(300)
    assert_allclose(found.std_error, m.bse, rtol=0.2)
    pd.testing.assert_frame_equal(m.bootstrap(20), m.bootstrap(20))
    assert not m.bootstrap(20).equals(m.bootstrap(20, seed=1))


def test_the_bootstrap_resamples_clusters(d):
    copies = d.loc[d.index.repeat(9)]
    assert_allclose(fit("ols", copies, cluster=copies.index).bootstrap(300).std_error, fit("ols", d).bse, rtol=0.25)


def test_a_resample_without_the_reference_level_is_left_out(d):
    d.loc[:1, ["g", "y"]] = "A first", 100.0
    with pytest.warns(sr.StatregWarning, match="resamples"):
        assert fit("ols", d).bootstrap(50).conf_low[0] > 95


def test_vif_is_one_over_the_unexplained_share(d):
    d["v"] = d.x + d.z + d.u
    assert fit("ols", d, "x + z + v").vif().vif["v"] == pytest.approx(1 / (1 - sr.fit("v ~ x + z", d).rsquared))


@pytest.mark.parametrize(
    ("method", "errors"),
    [
        ("ols", {"cov_type": "HC3"}),
        ("huber", {"cluster": "site"}),
        ("lad", {"cov_type": "nid"}),
        ("negbin", {}),
        ("gamma", {}),
    ],
)
def test_intervals_cover(method, errors):
    limits = np.array(
        [quietly(fit, method, make_data(120, s), "x + z + g + u", **errors).conf_int() for s in range(200)]
    )
    covered = np.mean((limits[:, -1, 0] < 0) & (limits[:, -1, 1] > 0))
    assert 0.91 <= covered <= 0.99


def test_a_term_that_others_span_has_nothing_to_test(d):
    m = quietly(fit, "ols", d.assign(total=d.x + d.z), "x + total + z + u")
    assert m.anova().df.tolist() == [0, 0, 0, 1]
    assert m.anova(1).df.tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize("seed", [17, 54])
def test_firths_profile_on_few_rows(seed):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame(rng.normal(size=(30, 3)), columns=list("abc"))
    m = sr.fit("y ~ .", d.assign(y=3 * d.a + 2 * d.b + rng.logistic(size=30) > 0), "logistic", firth=True)
    limits = m.conf_int()
    assert np.isfinite(limits).all(axis=None)
    assert ((limits[0] > 0) | (limits[1] < 0)).tolist() == (m.pvalues < 0.05).tolist()


def test_names_that_differ_only_in_spacing(d):
    m = fit("ols", d.assign(**{"x z": d.x, "xz": d.u}), "`x z` + xz")
    assert m.test("`x z` = 0").p_value.iloc[0] == pytest.approx(m.pvalues["x z"])


def test_the_bootstrap_does_not_hide_separation_or_a_lone_row(d):
    with pytest.warns(sr.StatregWarning, match="resamples"):
        found = sr.fit("y ~ x", {"x": range(12), "y": [0] * 5 + [1, 0] + [1] * 5}, "logistic").bootstrap(99)
    assert np.isinf(found.conf_high).all()
    d.loc[0, "g"] = "single"
    assert quietly(fit("ols", d).bootstrap, 30).p_value.isna().tolist() == [False] * 5 + [True]


def test_bootstrap_intervals_and_p_values_of_a_mean(d):
    y = (d.u - d.u.mean() + 1.5 * d.u.sem()).to_numpy()
    found = sr.fit("y ~ 1", {"y": y}).bootstrap(3000).iloc[0]
    theirs = stats.bootstrap((y,), np.mean, method="percentile", random_state=0)
    assert_allclose(found[["conf_low", "conf_high"]].astype(float), theirs.confidence_interval, atol=0.15 * d.u.sem())
    assert found.p_value == pytest.approx(2 * np.mean(theirs.bootstrap_distribution <= 0), abs=0.03)


def test_firths_sandwich_by_hand(d):
    d = d[:40]
    m, X = fit("logistic", d, firth=True, cov_type="HC0"), matrix(d)
    p = m.fittedvalues.to_numpy()
    bread = np.linalg.inv(X.T * (p * (1 - p)) @ X)
    scores = X * (d.event - p + p * (1 - p) * np.diag(X @ bread @ X.T) * (0.5 - p)).to_numpy()[:, None]
    assert_allclose(scores.sum(axis=0), 0, atol=1e-7)
    assert_allclose(m.cov_params(), bread @ scores.T @ scores @ bread, rtol=1e-6)


@pytest.mark.parametrize(("n", "levels"), [(40, 3), (240, 48)])
def test_firths_limits_are_where_the_penalised_likelihood_has_fallen_enough(n, levels):
    d = make_data(n).assign(g=np.arange(n) % levels)
    m, X = fit("logistic", d, "x + factor(g)", firth=True), matrix(d, ["x"])

    def loss(coef):
        p = special.expit(X @ coef)
        information = X.T * (p * (1 - p)) @ X
        leverage = p * (1 - p) * np.einsum("ij,ji->i", X, np.linalg.solve(information, X.T))
        value = -stats.bernoulli.logpmf(d.event, p).sum() - np.linalg.slogdet(information)[1] / 2
        return value, (p - d.event + leverage * (p - 0.5)) @ X

    for limit in m.conf_int().iloc[-1]:
        bounds = [(None, None)] * (X.shape[1] - 1) + [(limit, limit)]
        least = optimize.minimize(loss, m.params, jac=True, bounds=bounds, tol=1e-13).fun
        assert 2 * (least - loss(m.params)[0]) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)


@pytest.mark.parametrize("terms", ["coastal + x + factor(site)", "side + x + factor(site)", "third + factor(site) + x"])
@pytest.mark.parametrize("n", [150, 4000])
@pytest.mark.parametrize("method", ["ols", "logistic"])
def test_a_term_that_a_factor_explains_has_no_estimate(method, n, terms):
    d = make_data(n).assign(site=np.arange(n) % (9 if n == 150 else 40))
    d = d.assign(coastal=(d.site < 4) * 1.0, side=d.site < 4, third=np.array(list("pqr"))[d.site % 3])
    with pytest.warns(sr.StatregWarning, match=f"Aliased, so NaN: {terms.split()[0]}"):
        found = fit(method, d, terms).tidy().set_index("term").dropna()
    wanted = fit(method, d, "x + factor(site)").tidy().set_index("term")
    pd.testing.assert_frame_equal(found.sort_index(), wanted.sort_index(), rtol=1e-6)


def test_a_sequential_test_still_sees_a_term_before_the_factor_that_explains_it(d):
    linear, by_level = fit("ols", d, "k"), fit("ols", d, "factor(k)")
    wanted = -np.diff([linear.null_deviance, linear.deviance, by_level.deviance]) / by_level.sigma**2
    assert_allclose(quietly(fit, "ols", d, "k + factor(k)").anova(1).statistic, wanted)


def test_a_term_inside_an_interaction_says_where_it_is_tested(d):
    m = fit("ols", d, "x * g")
    with pytest.warns(sr.StatregWarning, match="tests x only at the reference level g = a"):
        m.test("x")
    assert "only at x = 0" in m.test("g = 0").attrs["note"]
    assert "only" not in m.test("x, x:g").attrs["note"]


def test_a_slope_that_a_factors_slopes_explain_has_no_estimate(d):
    m = quietly(fit, "ols", d.assign(v=d.g.map({"a": 0.1, "b": 0.7, "c": 0.3})), "v * x + g * x")
    assert list(m.params.index[m.params.isna()]) == ["v", "v:x"]
