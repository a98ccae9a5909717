import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats
from support import fit

from statreg import losses
from statreg.design import Block

rng = np.random.default_rng(0)
REAL, SHARE, COUNT = 2 * rng.standard_normal(40), rng.integers(0, 4, 40) / 3, rng.poisson(3, 40) * 1.0
CASES = [
    (loss, REAL) for loss in (losses.Squared(), losses.Huber(1.1), losses.Bisquare(1, 3), losses.SmoothQuantile(0.2, 1))
]
CASES += [(losses.Logistic(), SHARE), (losses.Probit(), SHARE), (losses.Poisson(), COUNT)]
CASES += [(losses.NegativeBinomial(0.4), COUNT), (losses.Gamma(), COUNT + 0.5)]


@pytest.mark.parametrize(("loss", "y"), CASES, ids=[type(loss).__name__ for loss, _ in CASES])
def test_derivatives(loss, y):
    block, eta, h = Block(np.zeros((40, 0)), y, np.linspace(0.5, 2, 40)), np.linspace(-3, 3, 40), 1e-6
    above, below = loss.derivatives(block, eta + h), loss.derivatives(block, eta - h)
    _, slope, curvature = loss.derivatives(block, eta, 0.0)
    assert_allclose(slope, (above[0] - below[0]) / (2 * h), atol=1e-6)
    assert_allclose(curvature, (above[1] - below[1]) / (2 * h), atol=1e-6)
    assert_allclose(loss.mean_derivatives(eta)[0], (loss.mean(eta + h) - loss.mean(eta - h)) / (2 * h), atol=1e-6)
    slopes = [loss.mean_derivatives(eta + side)[0] for side in (h, -h)]
    assert_allclose(loss.mean_derivatives(eta)[1], (slopes[0] - slopes[1]) / (2 * h), atol=1e-6)
    assert np.isfinite(loss.derivatives(block, 200 * eta, 0.0)).all()


def best(log_likelihood):
    return -optimize.minimize_scalar(lambda t: -log_likelihood(np.exp(t)), (-1, 1)).fun


@pytest.mark.parametrize("options", [{"c": 1.1}, {"delta": 0.7}])
def test_huber_likelihood_is_a_normalised_density_at_its_best_scale(d, options):
    m = fit("huber", d, weights="w", **options)

    def log_likelihood(s):
        c = options.get("c") or options["delta"] / s

        def rho(u):
            return np.where(abs(u) <= c, u * u / 2, c * abs(u) - c * c / 2)

        area = 2 * sum(integrate.quad(lambda u: np.exp(-rho(u)), *span)[0] for span in ((0, c), (c, np.inf)))
        return np.sum(-rho(np.sqrt(d.w) * m.resid / s) - np.log(s * area / np.sqrt(d.w)))

    assert m.llf == pytest.approx(best(log_likelihood))


def test_quantile_and_gamma_likelihoods(d):
    m = fit("quantile", d, tau=0.3)
    assert m.llf == pytest.approx(best(lambda s: stats.laplace_asymmetric.logpdf(m.resid, np.sqrt(3 / 7), 0, s).sum()))
    m = fit("gamma", d, weights="w")
    assert m.llf == pytest.approx(
        best(lambda nu: stats.gamma.logpdf(d.amount, nu * d.w, 0, m.fittedvalues / nu / d.w).sum())
    )
