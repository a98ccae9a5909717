"""The ways of solving for several factors' effects that only large problems take."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog

import statreg as sr

pytestmark = pytest.mark.filterwarnings("ignore::statreg.StatregWarning")


def workers(reach, people=900, firms=300, seed=0):
    """Each moves among the `reach` firms next to their first, so a small reach makes a long chain."""
    rng, person = np.random.default_rng(seed), np.repeat(np.arange(people), 5)
    firm = (person * firms // people + rng.integers(reach, size=len(person))) % (firms + 2)
    effects = np.sin(firm / 20) + rng.normal(size=people)[person] / 2
    x = effects + rng.normal(size=len(person))
    d = pd.DataFrame({"person": person, "firm": firm, "year": np.arange(len(person)) % 5, "x": x})
    return d.assign(y=x / 2 + effects + rng.normal(size=len(d)), count=rng.poisson(np.exp(1 + x / 4 + effects / 2)))


@pytest.fixture
def iterative(monkeypatch):
    monkeypatch.setattr("statreg.design.levels.system.MOST_DENSE", 10)


@pytest.mark.parametrize("reach", [2, 300], ids=["a chain", "well connected"])
def test_conjugate_gradients_reach_the_dummies_answer(iterative, reach):
    d = workers(reach)
    X = np.column_stack([d.x, *(pd.get_dummies(d[name], dtype=float) for name in ("person", "firm"))])
    coef, _, rank, _ = np.linalg.lstsq(X, d.y, rcond=1e-10)
    m = sr.fit("y ~ x | person + firm", d)
    assert m.df_resid == len(d) - rank
    assert_allclose([m.params["x"], *m.fittedvalues], [coef[0], *X @ coef], atol=1e-8)


@pytest.mark.parametrize(("formula", "method"), [("count ~ x", "poisson"), ("y ~ x", "huber"), ("y ~ x", "ols")])
def test_iterating_equals_factorising(monkeypatch, formula, method):
    def fit():
        m = sr.fit(f"{formula} | person + firm + year", workers(3), method, cov_type="HC1")
        return [*m.params, *m.bse, m.deviance]

    factorised = fit()
    monkeypatch.setattr("statreg.design.levels.system.MOST_DENSE", 10)
    assert_allclose(fit(), factorised, rtol=1e-6)


def test_effects_that_do_not_settle_are_an_error(iterative, monkeypatch):
    for name, value in {"QUICK_STEPS": 3, "MOST_STEPS": 5, "MOST_PRODUCTS": 0}.items():
        monkeypatch.setattr(f"statreg.design.levels.remainder.{name}", value)
    with pytest.raises(sr.ConvergenceError, match="effects"):
        sr.fit("y ~ x | person + firm", workers(2))


def test_a_median_with_too_many_effects_for_a_vertex():
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(720), 11)
    x = rng.normal(size=len(unit))
    y = x + rng.normal(size=720)[unit] + rng.standard_t(3, len(unit))
    X = sparse.hstack([x[:, None], sparse.csr_array((np.ones(len(unit)), (np.arange(len(unit)), unit)))])
    dual = linprog(-y, A_eq=X.T, b_eq=np.zeros(721), bounds=(-1, 1))
    m = sr.fit("y ~ x | unit", {"y": y, "x": x, "unit": unit}, "lad")
    assert m.resid.abs().sum() == pytest.approx(-dual.fun, rel=1e-9)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"freq": "k"}], ids=str)
@pytest.mark.parametrize("reach", [2, 30])
def test_cr2_is_near_the_exact_one_where_a_large_factor_crosses_the_clusters(monkeypatch, reach, options):
    d = workers(reach, people=300, firms=30).eval("x = sin(firm)").eval("w = 1 + year / 2").eval("k = 1 + year % 2")
    exact = sr.fit("y ~ x + factor(person)", d, cluster="firm", **options)
    monkeypatch.setattr("statreg.covariance.nesting.AFFORDABLE_WORK", 0)
    m = sr.fit("y ~ x | person", d, cluster="firm", **options)
    assert m.bse["x"] != pytest.approx(exact.bse["x"], rel=1e-6)
    assert m.bse["x"] == pytest.approx(exact.bse["x"], rel=0.02)
