"""With few rows for each absorbed effect, a fit removes its bias or is refused."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.discrete.conditional_models import ConditionalLogit

import statreg as sr

pytestmark = pytest.mark.filterwarnings("ignore::statreg.StatregWarning", "ignore:Dropped .* groups")


def short_panel(units, periods, seed=0):
    rng, (unit, period) = np.random.default_rng(seed), np.divmod(np.arange(units * periods), periods)
    effects = rng.normal(0, 0.6, units)[unit]
    x, z = effects / 2 + rng.normal(size=len(unit)), rng.normal(size=len(unit))
    eta = x - z / 2 + effects
    return pd.DataFrame({"unit": unit, "period": period, "x": x, "z": z}).assign(
        y=eta + rng.normal(size=len(unit)),
        event=(eta + rng.logistic(size=len(unit)) > 0) * 1,
        count=rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, len(unit))),
        k=rng.integers(1, 3, len(unit)),
    )


def conditional(d, columns):
    return ConditionalLogit(d.event, columns, groups=d.unit).fit(method="newton", disp=False)


@pytest.mark.parametrize("factors", ["unit", "period + unit"])
def test_logistic_is_conditional(factors):
    d = short_panel(120, 4)
    dummies = [pd.get_dummies(d.period, drop_first=True, dtype=float)] * ("period" in factors)
    m = sr.fit(f"event ~ x + z | {factors}", d, "logistic")
    theirs = conditional(d, pd.concat([d[["x", "z"]], *dummies], axis=1))
    assert_allclose([*m.params, *m.bse, m.llf], [*theirs.params[:2], *theirs.bse[:2], theirs.llf], rtol=1e-5)
    assert any("conditional likelihood" in note for note in m.notes)


def test_frequencies_and_trials_are_repeated_rows():
    d = short_panel(100, 3)
    repeated = d.loc[d.index.repeat(d.k)].reset_index()
    theirs = conditional(repeated, repeated[["x", "z"]])
    for m in (
        sr.fit("event ~ x + z | unit", d, "logistic", freq="k"),
        sr.fit("cbind(event * k, (1 - event) * k) ~ x + z | unit", d, "logistic", cov_type="nonrobust"),
    ):
        assert_allclose([*m.params, *m.bse], [*theirs.params, *theirs.bse], rtol=1e-5)


def test_probit_is_corrected():
    d = short_panel(3000, 12)
    assert sr.fit("I(y > 0) ~ x + z + factor(unit)", d, "probit").params["x"] > 1.08
    m = sr.fit("I(y > 0) ~ x + z | unit", d, "probit")
    assert m.params["x"] == pytest.approx(1, abs=0.03)
    assert any("corrected" in note for note in m.notes)


@pytest.mark.parametrize(
    ("response", "method", "options"),
    [("event", "probit", {}), ("event", "logistic", {"penalty": "ridge", "lam": 0.1}), ("y", "lad", {})],
)
def test_a_bias_that_cannot_be_removed_is_refused(response, method, options):
    with pytest.raises(sr.StatregError, match="rows for each absorbed effect"):
        sr.fit(f"{response} ~ x + z | unit", short_panel(200, 3), method, **options)


def test_a_correction_that_would_overshoot_is_refused():
    with pytest.raises(sr.StatregError, match="badly biased"):
        sr.fit("I(y + x > 0) ~ x + z | unit", short_panel(1500, 7), "probit")


@pytest.mark.parametrize("terms", ["x + z | unit", "x + z + factor(unit)"])
def test_negative_binomial_errors_do_not_trust_theta(terms):
    fits = [sr.fit(f"count ~ {terms}", short_panel(80, 2, seed), "negbin") for seed in range(60)]
    assert np.std([(m.params["x"] - 1) / m.bse["x"] for m in fits]) == pytest.approx(1, abs=0.2)
    assert fits[0].cov_type == "robust"
    assert sr.fit(f"count ~ {terms}", short_panel(40, 30), "negbin").cov_type == "nonrobust"


@pytest.mark.parametrize("terms", ["x + z | unit", "x + z + factor(unit)"])
@pytest.mark.parametrize("options", [{}, {"delta": 1.0}])
def test_levels_of_one_row_do_not_shrink_huber_s_scale(terms, options):
    long, single = short_panel(30, 10), short_panel(400, 1, seed=1)
    m = sr.fit(f"y ~ {terms}", pd.concat([long, single.assign(unit=single.unit + 30)]), "huber", **options)
    without = sr.fit("y ~ x + z + factor(unit)", long, "huber", **options)
    assert_allclose([m.params["x"], m.bse["x"], m.sigma], [without.params["x"], without.bse["x"], without.sigma], 1e-6)
    if not options:
        theirs = smf.rlm("y ~ x + z + C(unit)", long).fit(tol=1e-12, maxiter=500)
        assert_allclose([m.params["x"], m.bse["x"]], [theirs.params["x"], theirs.bse["x"]], rtol=1e-4)
        shrunk = sr.fit(
            "y ~ x + z | unit",
            pd.concat([long, single.assign(unit=single.unit + 30)]),
            "huber",
            penalty="ridge",
            lam=1e-9,
        )
        assert shrunk.sigma == pytest.approx(without.sigma, rel=1e-5)


def test_a_few_large_units_do_not_hide_the_bias_of_many_pairs():
    pairs, large = short_panel(3000, 2), short_panel(5, 4000, seed=1)
    m = sr.fit("I(y > 0) ~ x + z | unit", pd.concat([pairs, large.assign(unit=large.unit + 3000)]), "probit")
    assert any("corrected" in note for note in m.notes)


def test_weights_of_one_leave_the_conditional_likelihood():
    d = short_panel(100, 3).assign(w=1.0)
    assert_allclose(
        sr.fit("event ~ x + z | unit", d, "logistic", weights="w").params, conditional(d, d[["x", "z"]]).params, 1e-5
    )


def amounts(method, seed, units=60, periods=2):
    d, rng = short_panel(units, periods, seed), np.random.default_rng([seed, 1])
    mean = np.exp(d.x / 2 + np.sin(d.unit) / 2)
    return d.assign(amount=mean * rng.gamma(1, size=len(d)) if method == "gamma" else rng.wald(mean, 2))


@pytest.mark.parametrize("method", ["gamma", "inverse_gaussian"])
@pytest.mark.parametrize("options", [{}, {"cluster": "unit"}])
def test_errors_of_amounts_hold_on_pairs(method, options):
    fits = [sr.fit("amount ~ x | unit", amounts(method, seed, 200), method, **options) for seed in range(80)]
    assert np.std([(m.params["x"] - 0.5) / m.bse["x"] for m in fits]) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("terms", ["x | unit", "x + factor(unit)"])
def test_errors_of_amounts_are_hc2_on_the_observed_information(terms):
    d = amounts("gamma", 0, periods=3)
    theirs = smf.glm("amount ~ x + C(unit)", d, family=sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-13)
    X, ratio = theirs.model.exog, (d.amount / theirs.mu).to_numpy()
    pulls = np.linalg.solve((X.T * ratio) @ X, X.T)
    leverage = ratio * np.einsum("ij,ji->i", X, pulls)
    m = sr.fit(f"amount ~ {terms}", d, "gamma")
    assert m.cov_type == "robust"
    assert m.bse["x"] == pytest.approx(np.sqrt(pulls[-1] ** 2 @ ((ratio - 1) ** 2 / (1 - leverage))), rel=1e-5)
    assert m.update(cov_type="nonrobust").bse["x"] == pytest.approx(theirs.bse["x"], rel=1e-5)


def test_a_conditional_fit_cannot_test_its_effects():
    fits = [sr.fit(f"event ~ {terms}", short_panel(100, 3), "logistic") for terms in ("x", "x | unit")]
    with pytest.raises(sr.StatregError, match="conditional likelihood"):
        sr.anova(*fits)
