import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats
from support import fit

from statreg.design import Block
from statreg.losses import Support
from statreg.losses.families import FAMILIES, NegativeBinomial
from statreg.losses.glm import GLMLoss
from statreg.losses.kernels import glm_loss
from statreg.losses.links import LINKS
from statreg.losses.links import REAL as ANY
from statreg.losses.location import Bisquare, Huber, SmoothQuantile, Squared

rng = np.random.default_rng(0)
REAL, SHARE, COUNT = 2 * rng.standard_normal(40), rng.integers(0, 4, 40) / 3, rng.poisson(3, 40) * 1.0
RESPONSES = {Support.REAL: REAL, Support.BINARY: SHARE, Support.COUNT: COUNT, Support.POSITIVE: COUNT + 0.5}
RESPONSES |= {Support.FRACTION: SHARE, Support.NON_NEGATIVE: COUNT / 3}
ETA = np.linspace(-3, 3, 40)

# Every family with every link that suits it, so that a new one is tested without being listed.
EVERY_FAMILY = (*FAMILIES, NegativeBinomial(0.4))
PAIRS = [
    (family, link) for family in EVERY_FAMILY for link in LINKS if (link.means, link.domain) == (family.means, ANY)
]
CONFINED = [glm_loss(family, link) for family in EVERY_FAMILY for link in LINKS if link.name in family.confining_links]
GENERALISED = [glm_loss(*pair) for pair in PAIRS]
LOCATION = [Squared(), Huber(1.1), Bisquare(1, 3), SmoothQuantile(0.2, 1)]


def rows_for(loss):
    return Block(np.zeros((40, 0)), RESPONSES[loss.support], np.linspace(0.5, 2, 40))


@pytest.mark.parametrize("loss", LOCATION + GENERALISED, ids=repr)
def test_derivatives(loss):
    block, link, h = rows_for(loss), loss.link, 1e-6
    above, below = loss.derivatives(block, ETA + h), loss.derivatives(block, ETA - h)
    _, slope, curvature = loss.derivatives(block, ETA, 0.0)
    assert_allclose(slope, (above[0] - below[0]) / (2 * h), atol=1e-6)
    bend = (above[1] - below[1]) / (2 * h)
    assert_allclose(curvature, np.maximum(bend, 0) if loss in GENERALISED else bend, atol=1e-6)
    assert_allclose(link.derivatives(ETA)[0], (link.inverse(ETA + h) - link.inverse(ETA - h)) / (2 * h), atol=1e-6)
    slopes = [link.derivatives(ETA + side)[0] for side in (h, -h)]
    assert_allclose(link.derivatives(ETA)[1], (slopes[0] - slopes[1]) / (2 * h), atol=1e-6)
    assert_allclose(link(link.inverse(ETA)), ETA)
    assert np.isfinite(loss.derivatives(block, 200 * ETA, 0.0)).all()


@pytest.mark.parametrize("loss", GENERALISED, ids=repr)
def test_a_fused_kernel_agrees_with_its_family_and_link(loss):
    block, generic, eta = rows_for(loss), GLMLoss(loss.family, loss.link), ETA / 1.5
    assert_allclose(loss.deviances(block, eta), generic.deviances(block, eta), atol=1e-12)
    assert_allclose(loss.derivatives(block, eta, 0.0)[1:], generic.derivatives(block, eta, 0.0)[1:], atol=1e-10)
    assert_allclose(loss.information(block, eta), generic.information(block, eta))


@pytest.mark.parametrize("loss", CONFINED, ids=repr)
def test_a_confined_loss_is_smooth_across_a_soft_wall(loss):
    soft, block, h = next(loss.softened())[1], rows_for(loss), 1e-6
    above, below = soft.derivatives(block, ETA / 2 + h), soft.derivatives(block, ETA / 2 - h)
    assert_allclose(soft.derivatives(block, ETA / 2)[1], (above[0] - below[0]) / (2 * h), rtol=1e-5, atol=1e-5)
    inside = loss.link(np.linspace(0.2, 0.8, 40))
    assert_allclose(loss.deviances(block, inside), GLMLoss(loss.family, loss.link).deviances(block, inside))
    assert np.isfinite(loss.derivatives(block, 200 * ETA, 0.0)).all()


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
