import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from support import correlated, fit, matrix, quietly

import statreg as sr
from statreg.inference.split import _halves


def test_with_rows_to_spare_debiasing_is_the_full_fit(d):
    found = fit("ols", d, penalty="lasso", cluster="site").infer()
    assert_allclose(found.iloc[:, 1:], fit("ols", d, cluster="site").tidy().iloc[:, 1:])
    assert "Valid for" in str(found)


@pytest.mark.parametrize("errors", [{}, {"cov_type": "HC3"}])
def test_debiased_intervals_cover_with_more_columns_than_rows(errors):
    truth, covered = np.append([0, 1, 0, 0, -1], np.zeros(116)), []
    for seed in range(60):
        d = correlated(seed, 80, 120, 0.5)
        d["y"] = d.x0 - d.x3 + np.random.default_rng([seed, 1]).standard_normal(80)
        found = sr.fit("y ~ .", d, "lasso", lam=0.2, **errors).infer()
        covered.append((found.conf_low < truth) & (truth < found.conf_high))
    assert 0.92 < np.mean(covered) < 0.98
    assert np.mean(covered, axis=0)[:6].mean() > 0.9


@pytest.mark.parametrize("errors", [{}, {"cov_type": "HC3"}])
def test_on_noise_a_split_rejects_as_often_as_it_should(errors):
    valid, naive = [], []
    for seed in range(150):
        m = sr.fit("y ~ .", correlated(seed, 60, 12, signals=0), "subset", size=2, seed=seed, **errors)
        valid += list(m.infer().p_value < 0.05)
        naive += list(m.refit().pvalues[1:] < 0.05)
    assert np.mean(valid) < 0.09
    assert np.mean(naive) > 0.25


@pytest.mark.parametrize("method", ["lad", "huber", "logistic", "poisson"])
def test_any_selector_can_be_split(d, method):
    found = quietly(fit(method, d, penalty="lasso", lam=0.05).infer, "split")
    assert "x" in found.term.tolist()
    assert (found.conf_low < found.conf_high).all()


def test_a_refit_keeps_the_rows_and_says_what_it_ignores(d):
    d.loc[0, "u"] = np.nan
    m = fit("ols", d, "x + u + g", penalty="subset", size=2).refit()
    assert_allclose(m.bse, fit("ols", d[1:], "x + g").bse)
    assert_allclose(m.predict(d[["x", "g"]])[1:], m.fittedvalues)
    assert "ignores the selection" in str(m.summary())


def test_the_bootstrap_counts_selections(d):
    found = fit("ols", d, "x + u + g", penalty="lasso", lam=0.15).bootstrap(60).set_index("term")
    assert found.selected["x"] == 1 > found.selected["u"]
    assert found.selected["g[T.b]"] == found.selected["g[T.c]"]
    assert found.p_value.isna().all()


def test_a_split_keeps_no_more_terms_than_it_can_estimate():
    found = sr.fit("y ~ .", correlated(0, 40, 100), "elasticnet", lam=1e-3).infer("split")
    assert len(found) == 9
    assert found.p_value.notna().all()


def test_a_split_of_a_time_series_keeps_its_halves_apart(d):
    m = fit("ols", d, "x + z + u", penalty="subset", size=1, cov_type="HAC", lags=10)
    later = sm.OLS(d.y[80:], matrix(d[80:], ["x"], None)).fit(cov_type="HAC", cov_kwds={"maxlags": 10})
    found = m.infer("split").iloc[0]
    assert_allclose([found.estimate, found.std_error], [later.params.iloc[1], later.bse.iloc[1]])
    assert found.p_value == pytest.approx(2 * stats.t.sf(abs(found.statistic), 1.5 * 70 / 11))


def test_the_halves_of_two_way_clusters_share_neither_kind(d):
    first, second = _halves(fit("ols", d, penalty="lasso", cluster=["site", "wave"])._fit)
    assert len(first) > 20 < len(second)
    assert not any(set(first.clusters[:, way]) & set(second.clusters[:, way]) for way in (0, 1))
