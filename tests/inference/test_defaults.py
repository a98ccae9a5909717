"""The default errors of counts and of quantile fits. benchmarks/intervals.py measures their coverage in full."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from support import fit, make_data, matrix, quietly

import statreg as sr


def coverage(draw, truth, formula="y ~ x", **options):
    fits = (sr.fit(formula, draw(np.random.default_rng(seed)), **options) for seed in range(400))
    low, high = np.array([m.conf_int().loc["x"] for m in fits]).T
    return np.mean((low < truth) & (truth < high))


def test_overdispersed_counts_get_the_pooled_sandwich(d):
    theirs = sm.GLM(d["count"], matrix(d), sm.families.Poisson()).fit(tol=1e-13)
    dispersion, h = theirs.pearson_chi2 / theirs.df_resid, theirs.get_influence().hat_matrix_diag
    influence = matrix(d) @ theirs.cov_params().to_numpy() * np.sqrt(theirs.mu)[:, None]
    variances = (theirs.resid_pearson**2 * (1 + h) + h * dispersion).to_numpy()
    m = fit("poisson", d)
    assert_allclose(m.bse**2, variances @ influence**2, rtol=1e-6)
    own = (1 - h * h) / (1 + h - h * h)
    df = (influence**2).sum(axis=0) ** 2 / ((h > 0.01) / (1 - h) * own**2 @ influence**4)
    assert_allclose(m.pvalues, 2 * stats.t.sf(m.tvalues.abs(), df), rtol=1e-5)
    assert m.cov_type == "robust"
    assert_allclose(m.update(cov_type=m.cov_type).conf_int(), m.conf_int())
    assert f"dispersion is {dispersion:.3g}" in " ".join(m.notes)
    for table in (m.summary(), sr.compare([m, fit("negbin", d)]), m.anova()):
        assert "as the counts are overdispersed" in " ".join(str(table).split())


def test_tests_and_profiles_follow_the_overdispersion(d):
    m = fit("poisson", d)
    assert m.anova().loc["z", "p_value"] == pytest.approx(m.pvalues["z"])
    assert_allclose(sr.anova(fit("poisson", d, "x + z"), m).iloc[0], m.test("g").iloc[0])
    wald, profile = m.conf_int(), m.conf_int(method="profile")
    assert_allclose(profile.diff(axis=1).iloc[:, 1], wald.diff(axis=1).iloc[:, 1], rtol=0.01)
    textbook = m.update(cov_type="nonrobust")
    root = (wald.iloc[1, 1] - m.params["x"]) / textbook.bse["x"]
    assert textbook.test(f"x = {profile.iloc[1, 1]:.12f}").statistic.item() == pytest.approx(root**2, 1e-4)


def test_a_level_with_one_row_borrows_the_dispersion(d):
    m = fit("poisson", d.assign(g=d.g.where(d.index != d["count"].idxmax(), "z")))
    assert m.bse["g[T.z]"] > 1.2 * m.update(cov_type="nonrobust").bse["g[T.z]"]


@pytest.mark.parametrize(("method", "level"), [("poisson", -1.5), ("poisson", 3), ("logistic", -2), ("logistic", 0)])
def test_counts_without_excess_mostly_keep_the_textbooks_errors(method, level):
    kept = []
    for seed in range(400):
        rng = np.random.default_rng(seed)
        x, trials = rng.standard_normal(80), rng.integers(1, 30, 80)
        mean = np.exp(level + 0.3 * x)
        y = rng.poisson(mean) if method == "poisson" else rng.binomial(trials, mean / (1 + mean))
        left = "y" if method == "poisson" else "cbind(y, n - y)"
        kept.append(sr.fit(f"{left} ~ x", {"x": x, "y": y, "n": trials}, method).cov_type == "nonrobust")
    assert 0.89 < np.mean(kept) < 0.97


def test_overdispersed_proportions_are_covered():
    def draw(rng):
        x = rng.standard_normal(50)
        chance = 1 / (1 + np.exp(-0.4 * x))
        return {"x": x, "y": rng.binomial(25, rng.beta(4 * chance, 4 * (1 - chance)))}

    assert 0.92 < coverage(draw, 0.4, "cbind(y, 25 - y) ~ x", method="logistic") < 0.98


@pytest.mark.parametrize(("tau", "n"), [(0.5, 40), (0.05, 300)])
@pytest.mark.parametrize("growth", [0, 2])
def test_quantile_intervals_cover(tau, n, growth):
    def draw(rng):
        x = rng.uniform(0, 3, n)
        return {"x": x, "y": (1 + growth * x) * rng.standard_normal(n)}

    assert 0.92 < coverage(draw, growth * stats.norm.ppf(tau), method="quantile", tau=tau) < 0.98


@pytest.mark.parametrize("weighted", [None, "weights", "sampling_weights"])
def test_quantile_errors_tend_to_those_of_the_true_density(weighted):
    d, tau = make_data(200_000), 0.8
    spread, w = 0.5 + d.x**2 / 2, d.w.to_numpy() ** 2 if weighted else np.ones(len(d))
    d["y"] = spread * (np.random.default_rng(5).standard_t(3, len(d)) - stats.t.ppf(tau, 3))
    X, density = matrix(d), stats.t.pdf(stats.t.ppf(tau, 3), 3) / spread.to_numpy()
    influence = X * w[:, None] @ np.linalg.inv(X.T * w * density @ X)
    m = fit("quantile", d, tau=tau, **({weighted: w} if weighted else {}))
    # The window holds some 3,000 rows, which leaves each error a standard deviation of about 3%.
    assert_allclose(m.bse, np.sqrt(tau * (1 - tau) * (influence**2).sum(axis=0)), rtol=0.09)


def test_quantile_errors_ignore_units_and_the_order_of_rows(d):
    m = fit("quantile", d)
    other = fit("quantile", d.assign(y=1e6 * d.y + 3e6 * d.z, x=d.x * 1e-3 + 7)[::-1])
    assert_allclose(other.bse[1:] / m.bse[1:], [1e9, 1e6, 1e6, 1e6], rtol=1e-6)


def test_tied_responses_fall_back_on_the_kernel():
    d = make_data(2000)
    m = sr.fit("count ~ g", d, "lad")
    assert_allclose(m.bse, m.update(cov_type="ker").bse)
    assert "kernel sandwich, as responses are tied" in str(m.summary())
    with pytest.warns(sr.StatregWarning, match="tied at this quantile.*cannot be trusted"):
        m.tidy()


def test_a_quantile_with_too_few_rows_beyond_it_is_distrusted(d):
    with pytest.warns(sr.StatregWarning, match="about 4.5 rows .* 5 coefficients.* cannot be trusted"):
        m = fit("quantile", d, tau=0.97)
    assert pd.notna(m.bse).all()


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}, {"sampling_weights": "w"}])
def test_the_errors_of_a_mirrored_response_are_the_same(d, options):
    upper, lower = fit("quantile", d, tau=0.85, **options), fit("quantile", d.assign(y=-d.y), tau=0.15, **options)
    assert_allclose(upper.conf_int(), -lower.conf_int().iloc[:, ::-1], rtol=1e-6)


def test_separated_overdispersed_counts_get_the_quasi_likelihood_test(d):
    d["count"] *= d.g != "c"
    m = quietly(fit, "poisson", d)
    rest = d[d.g != "c"]
    large = sm.GLM(rest["count"], matrix(rest), sm.families.Poisson()).fit(tol=1e-13)
    small = sm.GLM(d["count"], matrix(d, factor=None), sm.families.Poisson()).fit(tol=1e-13)
    statistic = (small.deviance - large.deviance) / (large.pearson_chi2 / large.df_resid)
    wanted = [2, statistic, stats.f.sf(statistic / 2, 2, large.df_resid)]
    for row in (m.anova().loc["g"], sr.anova(fit("poisson", d, "x + z"), m).iloc[0]):
        assert_allclose(row, wanted, rtol=1e-5)
    with pytest.raises(sr.StatregError, match="through separation"):
        sr.anova(fit("poisson", d, "x + z", cov_type="HC1"), quietly(m.update, cov_type="HC1"))
