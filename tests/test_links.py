"""Every family with every link that it takes, and the links whose maximum may lie on the boundary."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.special import xlogy
from support import quietly

import statreg as sr

pytestmark = pytest.mark.filterwarnings("ignore:The .* link function does not respect")
F, L = sm.families, sm.families.links
LINKS = {"logit": L.Logit, "probit": L.Probit, "cloglog": L.CLogLog, "log": L.Log, "identity": L.Identity}
LINKS |= {"sqrt": L.Sqrt, "inverse": L.InversePower}
BINARY, COUNTS, AMOUNTS = list(LINKS)[:5], ["log", "identity", "sqrt"], ["log", "inverse", "identity"]
FAMILIES = {
    "binomial": (F.Binomial, "event", BINARY),
    "quasibinomial": (F.Binomial, "share", BINARY),
    "poisson": (F.Poisson, "count", COUNTS),
    "quasipoisson": (F.Poisson, "cost", COUNTS),
    "negbin": (F.NegativeBinomial, "count", COUNTS),
    "gamma": (F.Gamma, "amount", AMOUNTS),
    "inverse_gaussian": (F.InverseGaussian, "amount", AMOUNTS),
    "tweedie": (F.Tweedie, "cost", ["log"]),
}
PAIRS = [(method, link) for method, (*_, links) in FAMILIES.items() for link in links]


def responses(seed=0, n=400, floor=0.3):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"x": rng.uniform(size=n), "z": rng.integers(2, size=n), "unit": rng.integers(8, size=n)})
    mean, noise = floor + (1 - 2 * floor) * (0.75 * d.x + 0.25 * d.z), rng.gamma(4, 1 / 4, n)
    return d.assign(
        event=(rng.random(n) < mean) * 1,
        share=rng.beta(3 * mean + 0.01, 3 * (1 - mean) + 0.01),
        count=rng.poisson(8 * mean * noise),
        cost=rng.gamma(2 * rng.poisson(3 * mean)),
        amount=5 * mean * noise,
    )


@pytest.mark.parametrize(("method", "link"), PAIRS)
def test_against_statsmodels(method, link):
    d, (family, response, _) = responses(), FAMILIES[method]
    options = {"power": 1.3} if method == "tweedie" else {}
    m = sr.fit(f"{response} ~ x + z", d, method, link=link, cov_type="nonrobust", **options)
    shape = {"alpha": 1 / m.theta} if method == "negbin" else {"var_power": 1.3} if options else {}
    is_free = method not in ("binomial", "poisson", "negbin")
    model = sm.GLM(d[response], sm.add_constant(d[["x", "z"]]), family(LINKS[link](), **shape))
    theirs = model.fit(tol=1e-12, tol_criterion="params", scale="X2" if is_free else None, use_t=is_free)
    for name in ("params", "bse", "pvalues", "deviance", "null_deviance", "fittedvalues"):
        assert_allclose(getattr(m, name), getattr(theirs, name), rtol=2e-5, err_msg=name)
    assert m.dispersion == pytest.approx(theirs.scale)
    absorbed, dummies = (m.update(f"~ . {terms}") for terms in ("| unit", "+ factor(unit)"))
    assert_allclose([absorbed.params, absorbed.bse], [dummies.params[1:3], dummies.bse[1:3]], rtol=1e-5)
    assert_allclose(m.update(penalty="lasso", lam=1e-10).params, m.params, rtol=1e-5)


def constrained(d, response, link):
    """The same maximum, by a general solver."""
    X, y = sm.add_constant(d[["x", "z"]]).to_numpy(), d[response].to_numpy()

    def loss(coef):
        mean = np.clip(np.exp(X @ coef) if link == "log" else X @ coef, 1e-14, 1 - 1e-14 if y.max() == 1 else None)
        return -(xlogy(y, mean) + (xlogy(1 - y, 1 - mean) if y.max() == 1 else -mean)).sum()

    limits = (-np.inf, 0) if link == "log" else (0, 1 if y.max() == 1 else np.inf)
    start = [-1.0 if link == "log" else 0.5, 0, 0]
    return optimize.minimize(loss, start, constraints=optimize.LinearConstraint(X, *limits), tol=1e-13).x


@pytest.mark.parametrize(
    ("method", "link", "response"),
    [("binomial", "log", "event"), ("binomial", "identity", "event"), ("poisson", "identity", "count")],
)
def test_a_maximum_on_the_boundary_is_found_and_reported(method, link, response):
    found = 0
    for seed in range(12):
        d = responses(seed, 120, floor=0)
        m = quietly(sr.fit, f"{response} ~ x + z", d, method, link=link)
        assert_allclose(m.params, constrained(d, response, link), atol=2e-4)
        assert 0 <= m.fittedvalues.min() < m.fittedvalues.max() <= (1 if response == "event" else np.inf)
        touches = m.fittedvalues.min() < 1e-6 or (response == "event" and m.fittedvalues.max() > 1 - 1e-6)
        assert any("on the boundary" in note for note in m.notes) == touches
        assert np.isfinite(m.bse).all()
        found += touches
    assert found >= 3


def test_a_risk_of_one_and_a_risk_of_zero():
    d = pd.DataFrame({"g": np.repeat(list("abc"), 20), "y": np.r_[np.arange(20) < 8, np.ones(20), np.zeros(20)]})
    m = quietly(sr.fit, "y ~ g", d, "binomial", link="log")
    assert_allclose(m.params, [np.log(0.4), np.log(2.5), -np.inf], rtol=1e-6)
    assert "Risk ratio" in str(m.summary(exponentiate=True))
    difference = quietly(m.update, link="identity")
    assert_allclose(difference.conf_int(), difference.conf_int(method="profile"))
    assert_allclose(difference.params, [0.4, 0.6, -0.4], atol=1e-7)
    with pytest.raises(sr.StatregError, match="identity link"):
        difference.tidy(exponentiate=True)


def test_a_lasso_keeps_to_the_boundary():
    d = responses(1, 120, floor=0)
    for lam in (1e-4, "cv"):
        assert (
            quietly(sr.fit, "event ~ x + z", d, "binomial", link="log", penalty="lasso", lam=lam).fittedvalues.max()
            <= 1
        )


def test_a_prediction_past_the_boundary_is_warned_of():
    m = sr.fit("event ~ x", responses(), "binomial", link="log")
    with pytest.warns(sr.StatregWarning, match="no possible mean for 1 row"):
        band = m.predict({"x": [1.3, 9]}, "confidence", 1e-6)
    assert band.upper[0] == 1 < band.fit[1] < band.upper[1]
    with pytest.warns(sr.StatregWarning, match="no possible mean"):
        m.means("x", at={"x": 9})
    with pytest.warns(sr.StatregWarning, match="past its link's boundary"):
        assert m.score({"x": [9, 0, 0.5, 1], "event": [0, 0, 1, 1]}).deviance.item() == np.inf


def test_a_profile_ends_where_the_link_allows_no_more():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.random(150)
        m = quietly(sr.fit, "y ~ x", {"x": x, "y": rng.random(150) < 0.02 + 0.96 * x}, "binomial", link="identity")
        low, high = m.conf_int(method="profile").loc["x"]
        assert 0.4 < low < m.params["x"] < high < 1 / np.ptp(x) + 1e-4


@pytest.mark.parametrize(("method", "link"), [pair for pair in PAIRS if FAMILIES[pair[0]][1] in ("cost", "amount")])
@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_units_of_the_response_do_not_matter(method, link, unit):
    d, response = responses(), FAMILIES[method][1]
    plain, scaled = (sr.fit(f"I({response} * {by}) ~ x + z", d, method, link=link) for by in (1, unit))
    assert_allclose(scaled.fittedvalues, plain.fittedvalues * unit, rtol=1e-6)
    assert_allclose(scaled.tvalues[1:], plain.tvalues[1:], rtol=1e-5)
    if response == "cost" and link == "log":
        assert quietly(scaled.update, data=d.assign(cost=d.cost * (1 - d.z))).params["z"] == -np.inf


def test_quasibinomial_takes_trials_and_labels():
    d = responses().assign(n=lambda d: d["count"] + 3, label=lambda d: np.where(d.event, "yes", "no"))
    counted = sr.fit("cbind(share * n, (1 - share) * n) ~ x", d, "quasibinomial")
    assert_allclose(counted.bse, sr.fit("share ~ x", d, "quasibinomial", weights="n").bse)
    assert_allclose(sr.fit("label ~ x", d, "quasibinomial").params, sr.fit("event ~ x", d, "logistic").params)


@pytest.mark.parametrize(
    ("response", "method", "named"),
    [
        ("share", "logistic", "quasibinomial"),
        ("unit", "logistic", "ordinal"),
        ("letter", "logistic", "multinomial"),
        ("letter", "ols", "multinomial"),
        ("letter", "ordinal", "multinomial"),
        ("cost", "gamma", "tweedie"),
        ("cost", "poisson", "quasipoisson"),
        ("cost", "quasibinomial", "quasipoisson"),
        ("I(x - 1)", "tweedie", "ols"),
        ("amount", "multinomial", "ols"),
    ],
)
def test_an_unsuitable_response_names_the_method_that_suits(response, method, named):
    d = responses().assign(letter=lambda d: np.array(list("abc"))[d.unit % 3])
    with pytest.raises(sr.StatregError, match=f'"{named}"'):
        sr.fit(f"{response} ~ z", d, method)
