"""Seeded data for the benchmarks. Numeric columns are Gaussian with AR(1) correlation."""

import numpy as np
import pandas as pd
from scipy.special import expit


def gaussian(rng, n, d, rho):
    X = rng.standard_normal((d, n))
    for j in range(1, d):
        X[j] = rho * X[j - 1] + np.sqrt(1 - rho**2) * X[j]
    return X.T


def frame(X):
    return pd.DataFrame({f"x{j}": X[:, j] for j in range(X.shape[1])})


def respond(rng, eta, kind):
    if kind == "binary":
        return (rng.random(len(eta)) < expit(eta)) * 1.0
    if kind == "rating":
        return np.digitize(eta + rng.logistic(size=len(eta)), [-1.5, -0.5, 0.5, 1.5]) * 1.0
    if kind == "cost":
        return rng.gamma(rng.poisson(np.exp(eta / 4)), np.exp(eta / 4))
    return rng.poisson(np.exp(eta / 2)) * 1.0 if kind == "count" else eta + rng.standard_t(3, len(eta))


def tall(seed, n, d, levels=10, kind="real", rho=0.5):
    """Numeric columns and a factor g, with t(3) errors, or another `kind` of response."""
    rng = np.random.default_rng(seed)
    X, codes = gaussian(rng, n, d, rho), rng.integers(max(levels, 1), size=n)
    eta = X @ rng.normal(0, 1 / np.sqrt(d), d) + rng.normal(0, 0.3, max(levels, 1))[codes]
    factor = {"g": pd.Categorical.from_codes(codes, [f"g{k:04}" for k in range(levels)])} if levels else {}
    return frame(X).assign(**factor, y=respond(rng, eta, kind))


def sparse(seed, n, d, kind="real", rho=0.5):
    """Ten evenly spaced unit coefficients, at a signal-to-noise ratio of 3."""
    rng = np.random.default_rng(seed)
    X = gaussian(rng, n, d, rho)
    eta = X[:, np.linspace(0, d - 1, 10).astype(int)].sum(axis=1)
    y = eta + rng.normal(0, eta.std() / np.sqrt(3), n) if kind == "real" else respond(rng, eta, kind)
    return pd.concat([frame(X), pd.Series(y, name="y")], axis=1)


def panel(seed, n, levels, d=5, kind="real"):
    """Numeric columns that go with the effects of some factors, whose levels are numbers."""
    rng = np.random.default_rng(seed)
    return with_effects(rng, [rng.integers(count, size=n) for count in levels], d, kind)


def workers(seed, n, people, firms, d=5):
    """Each worker moves among a few neighbouring firms, so that the firms form one long chain."""
    rng = np.random.default_rng(seed)
    worker = rng.integers(people, size=n)
    return with_effects(
        rng, [worker, np.minimum(worker * firms // people + rng.integers(3, size=n), firms - 1)], d, "real"
    )


def with_effects(rng, codes, d, kind):
    effects = sum(rng.normal(0, 0.5, each.max() + 1)[each] for each in codes)
    X = gaussian(rng, len(effects), d, 0.5) + effects[:, None] / 2
    y = respond(rng, X @ rng.normal(0, 1 / np.sqrt(d), d) + effects, kind)
    return frame(X).assign(**dict(zip("gh", codes)), y=y)
