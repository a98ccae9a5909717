"""CR2 and CR3 against their definitions in n x n matrices, along every route that the shapes of the data choose."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import brentq
from support import METHODS, fit, make_data, matrix, quietly

import statreg as sr
from statreg.covariance import decomposition, satterthwaite


class ByDefinition:
    def __init__(self, X, y, groups, power=0.5):
        self.inverse = np.linalg.pinv(X.T @ X)
        self.residual_maker = np.eye(len(y)) - X @ self.inverse @ X.T
        self.maps = []  # for each cluster, from the response to its term in the coefficients' error
        for group in np.unique(groups):
            rows = np.flatnonzero(groups == group)
            values, vectors = np.linalg.eigh(self.residual_maker[np.ix_(rows, rows)])
            adjustment = vectors * np.where(values > 1e-8, np.abs(values) + 1e-99, np.inf) ** -power @ vectors.T
            self.maps.append(self.inverse @ X[rows].T @ adjustment @ self.residual_maker[rows])
        terms = np.array(self.maps) @ np.asarray(y)
        self.covariance = terms.T @ terms

    def df(self, contrast):
        rows = contrast @ np.array(self.maps)
        products = rows @ rows.T
        return np.trace(products) ** 2 / np.sum(products**2)


def df_of(m, name):
    """As the interval implies it."""
    critical = (m.conf_int().loc[name].iloc[1] - m.params[name]) / m.bse[name]
    return brentq(lambda df: stats.t.ppf(0.975, df) - critical, 0.5, 1e7)


@settings(max_examples=40)
@given(st.integers(0, 999), st.sampled_from([5, 20, 90]), st.sampled_from(["g", "factor(unit)", "factor(other)"]))
def test_errors_and_df_on_uneven_clusters(seed, count, factor):
    rng, d = np.random.default_rng(seed), make_data(260, seed)
    d["site"] = (count * rng.random(len(d)) ** 2).astype(int)
    d["unit"], d["other"] = d.site * 8 + rng.integers(max(40 // count, 1), size=len(d)), rng.integers(40, size=len(d))
    m = quietly(fit, "ols", d, f"x + z + {factor}", cluster="site", weights="w")
    X, root = np.asarray(m.model_matrix()), np.sqrt(d.w.to_numpy())
    wanted = ByDefinition(X * root[:, None], d.y * root, d.site)
    assert_allclose(m.bse[1:3], np.sqrt(wanted.covariance.diagonal()[1:3]), rtol=1e-7)
    assert m.pvalues["x"] == pytest.approx(2 * stats.t.sf(abs(m.tvalues["x"]), wanted.df(np.eye(X.shape[1])[1])), 1e-6)


def test_cr3_is_the_jackknife(d):
    m = fit("ols", d, cluster="site", cov_type="CR3")
    moves = np.array([fit("ols", d[d.site != site]).params - m.params for site in d.site.unique()])
    assert_allclose(m.cov_params(), moves.T @ moves, rtol=1e-7)
    assert_allclose(m.pvalues, 2 * stats.t.sf(m.tvalues.abs(), 24))


def test_a_likelihood_uses_its_working_linear_model(d):
    m = fit("poisson", d, cluster="site")
    mean, X = m.fittedvalues.to_numpy(), matrix(d)
    wanted = ByDefinition(X * np.sqrt(mean)[:, None], (d["count"] - mean) / np.sqrt(mean), d.site)
    assert_allclose(m.cov_params(), wanted.covariance, rtol=1e-6)
    assert df_of(m, "z") == pytest.approx(wanted.df(np.eye(5)[2]), 1e-4)


@pytest.mark.parametrize("method", [method for method in METHODS if method not in ("lad", "quantile", "mm")])
def test_clusters_of_one_row_are_hc2_and_hc3(d, method):
    for kind in "23":
        by_row = fit(method, d, cluster=np.arange(150), cov_type=f"CR{kind}")
        assert_allclose(by_row.bse, fit(method, d, cov_type=f"HC{kind}").bse)


def test_two_ways_add_less_their_intersection(d):
    X, ways = matrix(d), [d.site, d.wave, d.site * 100 + d.wave]
    site, wave, both = (ByDefinition(X, d.y, way) for way in ways)
    m = fit("ols", d, cluster=["site", "wave"])
    assert_allclose(m.cov_params(), site.covariance + wave.covariance - both.covariance, rtol=1e-7)
    assert df_of(m, "x") == pytest.approx(min(way.df(np.eye(5)[1]) for way in (site, wave)), 1e-4)


@pytest.mark.parametrize("kind", ["CR2", "CR3"])
@pytest.mark.parametrize("factor", ["g", "factor(other)"])
def test_light_clusters_by_the_series_and_a_sample(monkeypatch, kind, factor):
    d = make_data(12_000).assign(site=np.arange(12_000) // 3, other=np.arange(12_000) % 37)
    d["few"] = 1.0 * (d.site < 4)
    monkeypatch.setattr(decomposition, "ALL_CELLS", 0)
    quick = fit("ols", d, f"x + few + {factor}", cluster="site", cov_type=kind)
    shuffled = quick.update(data=d.assign(site=d.site.astype(str)).sample(frac=1, random_state=0))
    monkeypatch.setattr(decomposition, "ALL_CLUSTERS", 10_000)
    exact = quick.update()
    assert_allclose(quick.bse, exact.bse, rtol=1e-7)
    assert_allclose(quick.conf_int().diff(axis=1).iloc[:, 1], exact.conf_int().diff(axis=1).iloc[:, 1], rtol=5e-3)
    assert_allclose(shuffled.conf_int(), quick.conf_int(), rtol=1e-8)


def test_the_bound_on_the_df_is_close_and_errs_on_the_safe_side(d, monkeypatch):
    exact = fit("ols", d, cluster="site")
    wanted = exact.pvalues, exact.test("g").p_value
    monkeypatch.setattr(satterthwaite, "MOST_PAIRS_WORK", 0)
    bounded = exact.update()
    assert (bounded.pvalues > wanted[0]).all()
    assert df_of(bounded, "x") == pytest.approx(df_of(exact, "x"), rel=0.1)
    assert_allclose(bounded.test("g").p_value, wanted[1], rtol=0.1)
    balanced = sr.fit("y ~ t", d.assign(t=np.arange(150) % 2), cluster=np.arange(150) // 10)
    assert df_of(balanced, "t") == pytest.approx(14, 1e-4)


@pytest.mark.parametrize("paired", [True, False])
def test_a_prediction_does_not_depend_on_how_many_are_made(monkeypatch, paired):
    if not paired:
        monkeypatch.setattr(satterthwaite, "MOST_PAIRS_WORK", 0)
    d = make_data(600)
    m = fit("ols", d, cluster="site")
    assert_allclose(m.predict(d, "confidence")[:3], m.predict(d[:3], "confidence"), rtol=1e-10)


def test_predictions_from_a_large_fit_get_a_bound_on_their_df(monkeypatch):
    d = make_data(3000)
    m = fit("ols", d, "x + factor(wave)", cluster="site")
    exact = m.predict(d[:50], "confidence").eval("upper - lower")
    monkeypatch.setattr(satterthwaite, "MOST_ROWS_WORK", 0)
    monkeypatch.setattr(satterthwaite, "CHEAP_ROW", 0)
    assert (m.predict(d[:50], "confidence").eval("upper - lower") / exact).between(1 + 1e-9, 1.02).all()


def test_margins_and_terms_get_the_df_of_their_contrasts(d):
    m = fit("ols", d, "x + z * g", cluster="site")
    assert_allclose(m.margins("x").p_value, m.pvalues["x"])
    assert_allclose(m.anova().loc["x", "p_value"], m.pvalues["x"])
    assert_allclose(m.anova().loc["z:g"], sr.anova(m.update("~ . - z:g"), m).iloc[0])
    adjusted = m.cov_params().loc["z", ["z:g[T.b]", "z:g[T.c]"]] @ np.linalg.inv(m.cov_params().iloc[-2:, -2:])
    main_effect = m.test(f"z = {adjusted[0]:.15f} * z:g[T.b] + {adjusted[1]:.15f} * z:g[T.c]")
    assert_allclose(m.anova().loc["z"], main_effect.iloc[0])
    assert "Denominator df" in str(m.anova())


def test_a_joint_test_needs_enough_clusters_to_bear_on_it(d):
    m = fit("ols", d, "I(site < 2) * (x + z + u)", cluster="site")
    with pytest.raises(sr.StatregError, match="in effect"):
        m.test("I(site < 2), I(site < 2):x, I(site < 2):z, I(site < 2):u")


def test_cells_of_columns_and_levels_of_the_index(d):
    wanted = fit("ols", d, cluster=d.site * 10 + d.k).bse
    assert_allclose(fit("ols", d, cluster="site:k").bse, wanted)
    assert_allclose(fit("ols", d.set_index(["site", "wave"]), cluster="site : k").bse, wanted)
    assert_allclose(fit("ols", d.assign(**{"site:k": d.wave}), cluster="site:k").bse, fit("ols", d, cluster="wave").bse)
    assert fit("ols", d.assign(k=d.k.where(d.index > 0)), cluster="site:k").nobs == 149
    indexed = fit("ols", d.set_index(pd.Index(d.site, name="id")), cluster="id")
    assert_allclose(indexed.update("~ . + u").bse, fit("ols", d, "x + z + g + u", cluster="site").bse)
    with pytest.raises(sr.StatregError, match="'kk'.*cluster="):
        fit("ols", d, cluster="site:kk")
