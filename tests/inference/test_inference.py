import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import METHODS, fit, make_data, matrix, quietly

import statreg as sr


@pytest.mark.parametrize("method", METHODS)
def test_clusters_of_one_row_are_hc1_and_no_lags_is_hc0(d, method):
    assert_allclose(fit(method, d, cluster=np.arange(150)).bse, fit(method, d, cov_type="HC1").bse)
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
        m = fit("ols", d, "x + z + u", cluster="g")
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
    assert_allclose(m.anova().loc["g"], m.test("g[T.b] = g[T.c] = 0").iloc[0], rtol=1e-6)
    assert_allclose(m.anova().loc["g"], sr.anova(m.update("~ . - g"), m).iloc[0], rtol=1e-6)


@pytest.mark.parametrize("method", ["ols", "poisson"])
def test_fits_are_nested_by_their_columns_not_their_names(d, method):
    large = fit(method, d, "x + z")
    assert_allclose(sr.anova(fit(method, d, "I(x + z)"), large), large.test("x = z"), rtol=1e-6)
    assert_allclose(sr.anova(fit(method, d, "z + offset(0.5 * x)"), large), large.test("x = 0.5"), rtol=1e-6)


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


@pytest.mark.parametrize("method", ["ols", "huber", "probit", "poisson"])
def test_margins_are_changes_in_the_average_prediction(d, method):
    m = fit(method, d, "poly(x, 2) * g + log(w):x + factor(k)")

    def average(**values):
        return m.predict(d.assign(**{"w": 1.5} | values)).mean()

    found = m.margins(["x", "g", "k"], at={"w": 1.5}).set_index("term").estimate
    assert found["x"] == pytest.approx((average(x=d.x + 1e-5) - average(x=d.x - 1e-5)) / 2e-5)
    assert found["g[T.c]"] == pytest.approx(average(g="c") - average(g="a"))
    assert found["k[T.3]"] == pytest.approx(average(k=3) - average(k=1))


def test_margins_at_several_values(d):
    m = fit("ols", d, "x * z")
    found = m.margins("x", at={"z": [0, 2]})
    assert found.z.tolist() == [0, 2]
    assert_allclose(found.statistic**2, [m.test(f"x + {z} * x:z = 0").statistic.iloc[0] for z in (0, 2)])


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
    [("ols", {"cov_type": "HC3"}), ("huber", {"cluster": "site"}), ("lad", {}), ("negbin", {}), ("gamma", {})],
)
def test_intervals_cover(method, errors):
    limits = np.array(
        [quietly(fit, method, make_data(120, s), "x + z + g + u", **errors).conf_int() for s in range(200)]
    )
    covered = np.mean((limits[:, -1, 0] < 0) & (limits[:, -1, 1] > 0))
    assert covered >= 0.91
    assert covered <= 0.99 or method == "lad"  # the kernel estimate is known to be wide on few rows


def test_margins_beside_steps_and_zeros(d):
    m = fit("ols", d.assign(income=d.index * 2000.0), "k + ifelse(k >= 2, 1, 0) + log(income + 1)")
    slopes = [m.params["k"], np.mean(m.params.iloc[-1] / (1 + d.index * 2000.0))]
    assert_allclose(m.margins().estimate, slopes, rtol=1e-6)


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


def test_margins_follow_a_relabelled_reference(d):
    m = fit("ols", d, "factor(g, levels=c('b', 'a', 'c'), labels=c('B', 'A', 'C'))")
    assert_allclose(m.margins().estimate, m.params[1:])


def test_the_bootstrap_does_not_hide_separation_or_a_lone_row(d):
    with pytest.warns(sr.StatregWarning, match="resamples"):
        found = sr.fit("y ~ x", {"x": range(12), "y": [0] * 5 + [1, 0] + [1] * 5}, "logistic").bootstrap(99)
    assert np.isinf(found.conf_high).all()
    d.loc[0, "g"] = "single"
    assert quietly(fit("ols", d).bootstrap, 30).p_value.isna().tolist() == [False] * 5 + [True]
