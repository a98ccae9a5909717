"""A plain factor of many levels is eliminated, which must not show in the results."""

import pickle

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from panels import make_panel
from support import fit

import statreg as sr

pytestmark = pytest.mark.filterwarnings("ignore::statreg.StatregWarning")
TERMS = "x + factor(firm) + z + g"


@pytest.fixture(scope="module")
def panel():
    return make_panel(4, 4000, firms=210)[1:]


@pytest.fixture
def both(monkeypatch):
    def fits(method, d, terms=TERMS, **options):
        eliminated = fit(method, d, terms, **options)
        with monkeypatch.context() as patch:
            patch.setattr("statreg.estimation.large_factor.FROM_COLUMNS", np.inf)
            dense = fit(method, d, terms, **options)
        assert eliminated._fit.solution.eliminated is not None
        assert dense._fit.solution.eliminated is None
        return eliminated, dense

    return fits


def agree(fits, *calls):
    for call in calls:
        ours, dense = (getattr(m, call) if isinstance(call, str) else call(m) for m in fits)
        if hasattr(ours, "select_dtypes"):
            ours, dense = ours.select_dtypes("number"), dense.select_dtypes("number")
        assert_allclose(np.asarray(ours, float), np.asarray(dense, float), rtol=2e-5, atol=1e-7, err_msg=str(call))


def test_against_statsmodels(panel):
    m, theirs = sr.fit("y ~ x + C(firm)", panel, cov_type="HC1"), smf.ols("y ~ x + C(firm)", panel).fit(cov_type="HC1")
    assert_allclose(np.sort(m.params), np.sort(theirs.params), atol=1e-10)
    assert_allclose(np.sort(m.bse), np.sort(theirs.bse))


@pytest.mark.parametrize("method", ["ols", "huber", "logistic", "probit", "poisson", "negbin", "gamma"])
def test_every_method(both, panel, method):
    agree(both(method, panel), "params", "bse", "llf", "aic", "df_resid", "df_model", "rsquared", "fittedvalues")


def test_quantiles(both, panel):
    agree(both("quantile", panel), "llf", "df_resid", lambda m: m.params[["x", "z"]], lambda m: m.bse[["x", "z"]])


@pytest.mark.parametrize("method", ["ols", "poisson"])
@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "HC1"},
        {"cov_type": "HC3"},
        {"cov_type": "nonrobust", "weights": "w"},
        {"cov_type": "HC1", "freq": "k"},
        {"cov_type": "CR1", "cluster": "industry"},
        {"cluster": "industry"},
    ],
    ids=str,
)
def test_every_covariance(both, panel, method, options):
    agree(both(method, panel, **options), "params", "bse", lambda m: m.pvalues[["x", "z"]])


@pytest.mark.parametrize("method", ["ols", "gamma"])
def test_what_follows_a_fit(both, panel, method):
    agree(
        both(method, panel),
        "fvalue",
        "f_pvalue",
        lambda m: m.cov_params(),
        lambda m: m.predict(panel[:9], interval="confidence"),
        lambda m: m.augment(),
        lambda m: m.anova(),
        lambda m: m.vif(),
        lambda m: m.test(["factor(firm)[3] = factor(firm)[7]", "x = 0.4"]),
        lambda m: m.margins("x"),
        lambda m: m.means("g"),
        lambda m: pickle.loads(pickle.dumps(m)).bse,
    )


@pytest.mark.parametrize("empty", [[5, 9], [0, 9]], ids=["others", "the reference"])
def test_levels_without_events(both, panel, empty):
    d = panel.assign(count=panel["count"].where(~panel.firm.isin(empty), 0))
    fits = both("poisson", d, cov_type="nonrobust")
    assert np.isinf(fits[0].params).any()
    agree(fits, "params", "bse", "llf", "fittedvalues", lambda m: m.predict(d[:50]), lambda m: m.margins(["x", "g"]))


def test_a_term_that_the_factor_explains(both, panel, monkeypatch):
    monkeypatch.setattr("statreg.estimation.large_factor.DENSE_UP_TO", 0)
    fits = both("ols", panel, "size + x + factor(firm)")
    assert fits[0].params.index[fits[0].params.isna()].tolist() == ["size"]
    agree(fits, "params", "bse", "df_resid")


def test_noisy_variances_of_levels_cannot_test_the_whole_factor(panel):
    m = fit("poisson", panel, TERMS, cov_type="robust")
    with pytest.warns(sr.StatregWarning, match="cannot test 209 restrictions"):
        assert m.anova().p_value.isna().tolist() == [False, True, False, False]
