"""The recipes of docs/architecture.md, followed for a link, a family and a method that statreg does not have."""

from dataclasses import dataclass

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from support import matrix, quietly

import statreg as sr
from statreg.losses import Support
from statreg.losses.families import Family
from statreg.losses.links import LINKS, POSITIVE, Link
from statreg.losses.location import LocationLoss
from statreg.methods import GLM, METHODS
from statreg.methods.base import Labels
from statreg.methods.location import LocationMethod

POWER, ASYMMETRY = 1.5, 0.8


class NegativeLog(Link):
    name, means = "negative_log", POSITIVE

    def __call__(self, mean):
        return -np.log(mean)

    def inverse(self, eta):
        return np.exp(-eta)

    def derivatives(self, eta):
        return -np.exp(-eta), np.exp(-eta)


class Compound(Family):
    name, label = "compound", "compound Poisson"
    support, means, estimates_dispersion, has_likelihood = Support.NON_NEGATIVE, POSITIVE, True, False

    def variance(self, mean):
        return mean**POWER

    def variance_slope(self, mean):
        return POWER * mean ** (POWER - 1)

    def half_deviance(self, y, mean):
        return 2 * (np.sqrt(y) - np.sqrt(mean)) ** 2 / np.sqrt(mean)

    def log_likelihood(self, rows, deviance):
        return np.nan


class AsymmetricSquares(LocationLoss):
    def rho(self, r, damping=None):
        weight = np.where(r > 0, ASYMMETRY, 1 - ASYMMETRY)
        return weight * r * r / 2, weight * r, None if damping is None else weight


@dataclass(frozen=True)
class Expectile(LocationMethod):
    name, loss = "expectile", AsymmetricSquares()
    labels = Labels("Expectile regression", "expectile", "asymmetric squares", ())

    def describe_objective(self, estimate):
        return "asymmetric squares"


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setattr("statreg.methods.glm.LINKS", (*LINKS, NegativeLog()))
    monkeypatch.setitem(METHODS, "compound", GLM.of(Compound()))
    monkeypatch.setitem(METHODS, "expectile", Expectile())


def test_a_decreasing_link(d):
    usual, m = sr.fit("amount ~ x + g", d, "gamma"), sr.fit("amount ~ x + g", d, "gamma", link="negative_log")
    assert_allclose([-m.params, m.bse], [usual.params, usual.bse], rtol=1e-6)
    assert_allclose(m.predict(d, interval="confidence"), usual.predict(d, interval="confidence"), rtol=1e-6)
    assert_allclose(m.margins().std_error, usual.margins().std_error, rtol=1e-6)
    with pytest.raises(sr.StatregError, match="exponentiate"):
        m.tidy(exponentiate=True)


def test_a_family_with_zeros_and_no_likelihood(d):
    d = d.assign(cost=d.amount * d.event)
    m = sr.fit("cost ~ x + z + g", d, "compound")
    theirs = sm.GLM(d.cost, matrix(d), sm.families.Tweedie(var_power=POWER)).fit(tol=1e-13, use_t=True)
    assert_allclose([m.params, m.bse, m.pvalues], [theirs.params, theirs.bse, theirs.pvalues], rtol=1e-5)
    assert "Compound Poisson regression" in str(m.summary())
    assert quietly(m.update, data=d.assign(cost=d.cost * (d.g != "c"))).params["g[T.c]"] == -np.inf
    with pytest.raises(sr.StatregError, match="likelihood"):
        m.update(penalty="lasso", lam="bic")


def test_a_loss_of_the_residual_gets_a_sandwich(d):
    m = sr.fit("y ~ x + z + g", d, "expectile")
    theirs = sm.WLS(d.y, matrix(d), np.where(m.resid > 0, ASYMMETRY, 1 - ASYMMETRY)).fit(cov_type="HC1")
    assert_allclose([m.params, m.bse], [theirs.params, theirs.bse], rtol=1e-7)
    assert "Expectile regression" in str(m.summary())
