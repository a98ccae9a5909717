"""Sampling weights and strata, and what weights= means for each method."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from support import METHODS, fit, make_data, matrix, numbers, quietly

import statreg as sr


def same(first, second, rtol=1e-6):
    assert_allclose(numbers(first.tidy()), numbers(second.tidy()), rtol=rtol)


@pytest.mark.parametrize("design", [{}, {"strata": "k", "cluster": "site"}])
@pytest.mark.parametrize("method", METHODS)
def test_the_units_of_sampling_weights_do_not_matter(d, method, design):
    one, other = (fit(method, d, sampling_weights=d.w * unit, **design) for unit in (1e-6, 1e4))
    same(one, other)
    assert one.nobs == 150
    with pytest.warns(sr.StatregWarning, match="bounded" if method == "mm" else "sampling weights has no likelihood"):
        assert np.isnan(one.aic)


@pytest.mark.parametrize("method", [method for method in METHODS if method not in ("huber", "mm")])
def test_sampling_weights_multiply_the_loss_and_the_margins(d, method):
    weighted, repeated = fit(method, d, sampling_weights=d.k / 7), fit(method, d.loc[d.index.repeat(d.k)])
    assert_allclose(weighted.params, repeated.params, rtol=1e-6)
    assert_allclose(weighted.margins().estimate, repeated.margins().estimate, rtol=1e-6)


def test_hubers_scale_is_the_weighted_median():
    d = make_data(3000).assign(y=lambda t: t.y + 3 * t.u * (t.k == 3))
    assert fit("huber", d, sampling_weights=d.k**2).sigma == pytest.approx(fit("huber", d, freq=d.k**2).sigma, 2e-3)


@pytest.mark.parametrize("design", [{}, {"strata": "wave"}, {"cluster": "site"}, {"cov_type": "HC3"}])
@pytest.mark.parametrize("method", ["ols", "lad", "mm", "poisson"])
def test_frequencies_beside_sampling_weights_repeat_rows(d, method, design):
    repeated = d.loc[d.index.repeat(d.k)].reset_index(drop=True)
    same(
        fit(method, d, sampling_weights="w", freq="k", **design), fit(method, repeated, sampling_weights="w", **design)
    )


def test_leverage_and_hc3_carry_the_sampling_weight(d):
    theirs = sm.WLS(d.y, matrix(d), d.w).fit(cov_type="HC3")
    assert_allclose(fit("ols", d, sampling_weights="w", cov_type="HC3").bse, theirs.bse)


def test_the_df_are_at_most_the_designs_and_fall_with_uneven_weights(d):
    d["area"], d["region"] = np.arange(150) % 30, np.arange(150) % 15
    even = sr.fit("y ~ 1", d, strata="region", cluster="area")
    assert_allclose(even.pvalues, 2 * stats.t.sf(even.tvalues.abs(), 30 - 15))
    uneven = even.update(sampling_weights=np.where(d.region == 0, 1e6, 1))
    assert_allclose(uneven.pvalues, 2 * stats.t.sf(uneven.tvalues.abs(), 1), rtol=1e-4)


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "subset"])
def test_tuning_weighs_rows_as_precisions_would(d, penalty):
    sampled = fit("ols", d, "x + z + u + g", penalty=penalty, sampling_weights=d.w * 50)
    rule = {"size": "cv"} if penalty == "subset" else {}
    weighted = fit("ols", d, "x + z + u + g", penalty=penalty, weights="w", **rule)
    assert_allclose(sampled.params, weighted.params, rtol=1e-6)
    assert_allclose(sampled.path.cv_error, weighted.path.cv_error, rtol=1e-6)
    assert sampled.infer().std_error.notna().all()


@pytest.mark.parametrize("design", [{}, {"strata": "k"}, {"strata": "pair", "cluster": "site"}])
def test_the_bootstrap_follows_the_design(design):
    d = make_data(400).assign(site=np.arange(400) % 40, pair=np.arange(400) % 20)
    m = sr.fit("I(y + 3 * k + pair) ~ 1", d, sampling_weights=d.w**3, **design)
    assert_allclose(m.bootstrap(1500).std_error, m.bse, rtol=0.06)


def test_the_bootstrap_draws_the_units_of_a_subpopulation_and_of_lonely_strata():
    d = make_data(400).assign(site=np.arange(400) % 20, pair=np.arange(400) % 10)
    part = sr.fit("y ~ 1", d, sampling_weights=d.w * (d.site <= 10), strata="pair", cluster="site")
    with pytest.warns(sr.StatregWarning, match="single primary unit"):
        lonely = sr.fit("y ~ 1", d, strata=np.minimum(d.site, 17), cluster="site")
    for m in (part, lonely):
        assert_allclose(quietly(m.bootstrap, 500).std_error, m.bse, rtol=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampling_weights": "w", "cov_type": "nonrobust"}, "does not allow for sampling weights"),
        ({"strata": "k", "cov_type": "HC1"}, "would ignore strata="),
        ({"strata": "k", "cluster": ["site", "wave"]}, "primary units"),
        ({"sampling_weights": "x"}, r"sampling_weights= \(x\) has negative"),
        ({"sampling_weights": "w", "penalty": "lasso", "lam": "bic"}, "sampling weights has none"),
    ],
)
def test_what_a_survey_cannot_take_is_refused(d, options, message):
    with pytest.raises(sr.StatregError, match=message):
        fit("ols", d, **options)


def test_weights_give_the_weighted_quantile(d):
    wanted = np.quantile(d.y, 0.3, weights=d.w**4, method="inverted_cdf")
    assert fit("quantile", d, "1", weights=d.w**4).params.item() == pytest.approx(wanted)


@pytest.mark.parametrize(("n", "options"), [(150, {}), (150, {"penalty": "lasso"}), (30_000, {})])
def test_a_quantile_fit_ignores_the_units_of_its_weights(n, options):
    d = make_data(n)
    one, other = (fit("quantile", d, weights=d.w * unit, **options) for unit in (1, 1e5))
    assert_allclose([*one.params, *one.bse, one.llf], [*other.params, *other.bse, other.llf], rtol=1e-6)


def test_a_proportion_with_its_trials_is_cbind(d):
    d["n"] = d["count"] + d.k
    wanted = sr.fit("cbind(count, k) ~ x + g", d, "logistic")
    for share in (d["count"] / d.n, (d["count"] / d.n).round(2)):
        m = sr.fit("share ~ x + g", d.assign(share=share), "logistic", weights="n")
        same(m, wanted)
        assert m.aic == pytest.approx(wanted.aic)
        assert_allclose(m.margins().estimate, wanted.margins().estimate)
    with pytest.raises(sr.StatregError, match="numbers of trials"):
        m.update(weights="w")
    with pytest.raises(sr.StatregError, match="their trials as weights="):
        m.update(weights=None)


def test_weights_on_a_binary_response_are_sampling_weights(d):
    for options in ({}, {"cluster": "site"}, {"penalty": "lasso"}):
        same(fit("logistic", d, weights=d.w * 300, **options), fit("logistic", d, sampling_weights="w", **options))
    lasso = fit("logistic", d, weights=d.w * 300, penalty="lasso")
    pd.testing.assert_frame_equal(lasso.infer(), fit("logistic", d, sampling_weights="w", penalty="lasso").infer())
    assert "taken as sampling weights" in " ".join(lasso.refit().notes)
    same(lasso.update("y ~ .", method="ols", penalty=None), fit("ols", d, weights="w"))


@pytest.mark.parametrize("method", ["poisson", "negbin"])
def test_the_size_of_weights_does_not_set_the_errors_of_counts(d, method):
    same(fit(method, d, weights="w"), fit(method, d, weights=d.w * 1000.5))
    assert_allclose(*(fit(method, d, weights=d.w * unit).conf_int(method="profile") for unit in (1, 1e6)), rtol=1e-4)
    assert "as the rows are weighted" in str(fit(method, d, weights="w").summary())


@pytest.mark.parametrize("formula", ["event ~ x", "cbind(count, k) ~ x", "count ~ x"])
def test_whole_weights_on_a_whole_response_must_be_explained(d, formula):
    method = "poisson" if formula.startswith("count") else "logistic"
    with pytest.raises(sr.StatregError, match="freq=.*sampling_weights="):
        sr.fit(formula, d, method, weights="k")
    counted = sr.fit(formula, d, method, freq="k", cov_type="nonrobust")
    same(sr.fit(formula, d, method, weights="k", cov_type="nonrobust"), counted)
    same(sr.fit(formula, d, method, weights=1 * (d.k > 1)), sr.fit(formula, d[d.k > 1], method))
