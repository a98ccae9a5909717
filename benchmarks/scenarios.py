"""Simulated data with a known slope, for `intervals.py`."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, ndtr

import statreg as sr

SLOPE = 0.3
FAMILY_NAMES = ("logistic", "probit", "poisson", "negbin", "gamma")


class Scenario(NamedTuple):
    group: str
    name: str
    draw: Callable  # from a random generator to the data
    formula: str
    options: dict
    textbook: dict  # the change of options that gives the textbook's intervals
    truth: float = SLOPE  # the coefficient of x
    promised: bool = True  # whether it lies within the bounds for which 93 to 97.5% is the aim


def response(method, eta, e):
    """The method's own model, from standard normal errors, which may depend on one another."""
    u, mean = ndtr(e), np.exp(1 + eta)
    match method:
        case "logistic" | "probit":
            return 1 * (u < (expit if method == "logistic" else ndtr)(eta))
        case "poisson":
            return stats.poisson.ppf(u, mean)
        case "negbin":
            return stats.nbinom.ppf(u, 2, 2 / (2 + mean))
        case "gamma":
            return stats.gamma.ppf(u, 2, 0, mean / 2)
    return eta + e


def as_modelled():
    def draw(rng, method, n):
        x, z, u, e = rng.standard_normal((4, n))
        return {"x": x, "z": z, "u": u, "y": response(method, SLOPE * x - 0.25 * z, e)}

    for method, n in itertools.product(("ols", "lad", "huber", "mm", *FAMILY_NAMES), (60, 1000)):
        drawn, options = functools.partial(draw, method=method, n=n), {"method": method}
        yield Scenario("As modelled", f"{method}, n={n}", drawn, "y ~ x + z + u", options, {"cov_type": "nonrobust"})


def counts():
    def draw(rng, kind, dispersion, n, design):
        x, z = rng.standard_normal((2, n))
        x = {"normal": x, "skewed": np.exp(x / 1.5), "5 treated": 1.0 * (np.arange(n) < 5)}[design]
        eta, excess = SLOPE * x - 0.25 * z, dispersion - 1
        if kind == "proportions":
            trials, chance = rng.integers(10, 50, n), expit(eta - 0.5)
            if excess:
                size = (trials.mean() - 1) / excess - 1
                chance = rng.beta(size * chance, size * (1 - chance))
            successes = rng.binomial(trials, chance)
            return {"x": x, "z": z, "y": successes, "failures": trials - successes}
        mean = np.exp(1.5 + eta)
        if excess:  # the variance is in proportion to the mean, or grows with its square
            shape = (mean if kind == "linear" else mean.mean()) / excess
            mean = mean * rng.gamma(shape, 1 / shape, n)
        return {"x": x, "z": z, "y": rng.poisson(mean)}

    shapes = [(40, "normal"), (200, "normal"), (1000, "normal"), (100, "skewed"), (100, "5 treated")]
    for kind, dispersion, (n, design) in itertools.product(
        ("linear", "quadratic", "proportions"), (1, 1.5, 3, 10), shapes
    ):
        if (kind, dispersion) == ("quadratic", 1):
            continue
        left, method = ("cbind(y, failures)", "logistic") if kind == "proportions" else ("y", "poisson")
        yield Scenario(
            "Counts",
            f"{kind}, dispersion {dispersion}, n={n}, {design}",
            functools.partial(draw, kind=kind, dispersion=dispersion, n=n, design=design),
            f"{left} ~ x + z",
            {"method": method},
            {"cov_type": "nonrobust"},
        )


def clusters():
    def draw(rng, method, count, design):
        """Sizes run from 10 to 74 rows, and clusters share a third of the errors' variance."""
        g = np.repeat(np.arange(count), np.round(10 * np.exp(np.linspace(0, 2, count))).astype(int))

        def correlated():
            return (rng.standard_normal(count)[g] + math.sqrt(2) * rng.standard_normal(len(g))) / math.sqrt(3)

        x, z, e, unit = correlated(), rng.standard_normal(len(g)), correlated(), g
        if design.endswith("treated"):
            x = 1.0 * np.isin(g, rng.choice(count, int(design.split()[0]), replace=False))
        if design == "nested dummies":  # two units in each cluster; half of the clusters are treated from midway on
            unit, late = 2 * g + np.arange(len(g)) % 2, rng.random(len(g)) < 0.5
            x = 1.0 * (late & (g % 2 == 0))
            e = (e + late * rng.standard_normal(count)[g] / 2) / np.sqrt(1 + late / 4)
        return {"x": x, "z": z, "g": g, "unit": unit, "y": response(method, SLOPE * x - 0.25 * z, e)}

    methods = ("ols", "huber", "lad", "quantile", "mm", "logistic", "poisson")
    cases = [*itertools.product(methods, (6, 12, 20, 50), ("continuous", "3 treated"))]
    cases += itertools.product(("ols", "huber", "poisson"), (6, 12, 20, 50), ["nested dummies"])
    outside = [*itertools.product(("ols", "logistic"), (3, 4), ["continuous"]), ("ols", 20, "2 treated")]
    for method, count, design in cases + outside:
        yield Scenario(
            "Clusters",
            f"{method}, {count} clusters, {design}",
            functools.partial(draw, method=method, count=count, design=design),
            "y ~ x + z" + " + factor(unit)" * (design == "nested dummies"),
            {"method": method, "cluster": "g", "tau": 0.9 if method == "quantile" else None},
            {"cov_type": "CR1"},
            promised=(method, count, design) in cases,
        )


def quantiles():
    def draw(rng, tau, spread, n):
        x, z, u = rng.uniform(0, 20, n), rng.standard_normal(n), 1 * (rng.permutation(n) < 0.3 * n)
        e = (
            rng.standard_t(3, n) - stats.t.ppf(tau, 3)
            if spread == "heavy"
            else rng.standard_normal(n) - stats.norm.ppf(tau)
        )
        return {"x": x, "z": z, "u": u, "y": SLOPE * x + z + e * (1 + x / 2 if spread == "growing" else 1)}

    shapes = [
        ("y ~ x", 2, 5),
        ("y ~ x + z + u", 4, 5),
        ("y ~ x + z + u", 4, 25),
        ("y ~ x + z + u", 4, 2),
        ("y ~ x", 2, 1),
    ]
    for tau, spread, (formula, width, rows) in itertools.product(
        (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97), ("even", "growing", "heavy"), shapes
    ):
        n = math.ceil(round(rows * width / min(tau, 1 - tau), 6))
        yield Scenario(
            "Quantiles",
            f"tau={tau}, {spread}, {rows} tail rows for each of {width} coefficients",
            functools.partial(draw, tau=tau, spread=spread, n=n),
            formula.replace("y ~ x", "I(y - z) ~ x") if width == 2 else formula,
            {"method": "quantile", "tau": tau},
            {"cov_type": "ker"},
            promised=rows >= 5,
        )


@functools.cache
def population(method):
    """Five regions of 400 to 6,400 areas of 12 people. The slope differs by region, so the weights matter."""
    rng, region = np.random.default_rng(0), np.repeat(np.arange(5), 12 * 400 * 2 ** np.arange(5))
    area = np.arange(len(region)) // 12
    x, e = ((rng.standard_normal(area[-1] + 1)[area] + 2 * rng.standard_normal(len(area))) / math.sqrt(5) for _ in "xe")
    z = rng.standard_normal(len(area))
    y = response(method, (0.7 - 0.15 * region) * x - 0.25 * z + 0.2 * (2 - region), e)
    return pd.DataFrame({"x": x, "z": z, "y": y, "region": region, "area": area})


def surveys():
    def draw(rng, method, unit, count, strata):
        """As many units from each region as from the next, so that the weights differ sixteenfold."""
        people, size = population(method), 12 if unit == "areas" else 1
        units = np.bincount(people["region"]) // size
        stratum = np.arange(count) % strata
        regions = stratum % 5 if strata > 1 else rng.integers(5, size=count)
        drawn = (np.cumsum(units) - units)[regions] + rng.integers(units[regions])
        rows = (size * drawn[:, None] + np.arange(size)).ravel()
        return people.iloc[rows].assign(w=np.repeat(units[regions], size), stratum=np.repeat(stratum, size))

    designs = [("people", 100, 5), ("people", 500, 5), ("people", 200, 1), ("areas", 15, 1), ("areas", 50, 1)]
    designs += [("areas", 10, 5), ("areas", 30, 5), ("areas", 100, 5), ("areas", 30, 15), ("areas", 60, 30)]
    for method, (unit, count, strata) in itertools.product(("ols", "lad", "huber", "logistic", "poisson"), designs):
        design = {"strata": "stratum" if strata > 1 else None, "cluster": "area" if unit == "areas" else None}
        yield Scenario(
            "Surveys",
            f"{method}, {count} {unit}" + f" in {strata} strata" * (strata > 1),
            functools.partial(draw, method=method, unit=unit, count=count, strata=strata),
            "y ~ x + z",
            {"method": method, "sampling_weights": "w", **design},
            {"sampling_weights": None, "strata": None, "cluster": None, "weights": "w", "cov_type": "nonrobust"},
            census_slope(method),
        )


@functools.cache
def census_slope(method):
    return sr.fit("y ~ x + z", population(method), method).params["x"]


@functools.cache
def all_scenarios():
    return [*as_modelled(), *counts(), *clusters(), *quantiles(), *surveys()]
