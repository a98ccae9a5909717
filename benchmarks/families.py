"""How often the default intervals of each family and link hold the truth: python families.py [REGEX] [DATA SETS]"""

import re
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import stats
from scipy.special import expit, ndtr
from threadpoolctl import threadpool_limits

import statreg as sr

# For each link, its inverse and the coefficients of 1, x and z, which are uniform and binary.
PROBABILITIES = {
    "logit": (expit, (-1, 1.5, 0.5)),
    "probit": (ndtr, (-0.6, 1, 0.3)),
    "cloglog": (stats.gumbel_l.cdf, (-1.2, 1, 0.3)),
    "log": (np.exp, (-1.6, 1, 0.3)),
    "identity": (lambda eta: eta, (0.2, 0.4, 0.2)),
}
AMOUNTS = {
    "log": (np.exp, (0.3, 1, 0.3)),
    "identity": (lambda eta: eta, (1.5, 3, 1)),
    "sqrt": (np.square, (1.2, 1, 0.3)),
    "inverse": (np.reciprocal, (0.3, 0.4, 0.1)),
}
COUNTS, POSITIVE = ("log", "identity", "sqrt"), ("log", "inverse", "identity")
FAMILIES = {
    "binomial": (PROBABILITIES, PROBABILITIES, lambda rng, mean: rng.binomial(1, mean)),
    "quasibinomial": (PROBABILITIES, PROBABILITIES, lambda rng, mean: rng.beta(4 * mean, 4 * (1 - mean))),
    "poisson": (AMOUNTS, COUNTS, lambda rng, mean: rng.poisson(mean)),
    "quasipoisson": (AMOUNTS, COUNTS, lambda rng, mean: rng.poisson(rng.gamma(mean / 2, 2))),
    "negbin": (AMOUNTS, COUNTS, lambda rng, mean: rng.poisson(rng.gamma(2, mean / 2))),
    "gamma": (AMOUNTS, POSITIVE, lambda rng, mean: rng.gamma(2, mean / 2)),
    "inverse_gaussian": (AMOUNTS, POSITIVE, lambda rng, mean: rng.wald(mean, 10)),
    "tweedie": (AMOUNTS, ["log"], lambda rng, mean: rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean))),
}
ERRORS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
PAIRS = [(method, link) for method, (_, links, _) in FAMILIES.items() for link in links]
PAIRS += [*(("ordinal", link) for link in ERRORS), ("multinomial", "logit")]
CELLS = [(method, link, n, {}) for method, link in PAIRS for n in (100, 1000)]
CELLS += [(method, "logit", 300, {"cluster": "site"}) for method in ("ordinal", "multinomial")]


def draw(rng, method, link, X):
    """The response, and the true coefficient of x: for a multinomial, in each equation."""
    if method == "multinomial":
        table = np.array([[0, 0, 0], [-0.5, 1, 0.3], [0, -0.7, 0.5]])
        return (X @ table.T + rng.gumbel(size=(len(X), 3))).argmax(axis=1), table[1:, 1]
    if method == "ordinal":
        return np.digitize(X @ [0, 1, 0.3] + ERRORS[link].rvs(size=len(X), random_state=rng), [-0.4, 0.5, 1.3]), 1
    links, _, respond = FAMILIES[method]
    inverse, coef = links[link]
    return respond(rng, inverse(X @ coef)), coef[1]


def covers(seed, method, link, n, options):
    rng, site = np.random.default_rng(seed), np.arange(n) % 15
    X = np.column_stack(
        [np.ones(n), rng.uniform(size=15)[site] if options else rng.uniform(size=n), rng.integers(2, size=n)]
    )
    y, truth = draw(rng, method, link, X)
    m = sr.fit("y ~ x + z", {"y": y, "x": X[:, 1], "z": X[:, 2], "site": site}, method, link=link, **options)
    rows = m.tidy().query("term == 'x'")
    return np.mean((rows.conf_low < truth) & (truth < rows.conf_high))


def line(cell, count):
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        covered = np.mean([covers(seed, *cell) for seed in range(count)])
    return f"| {cell[0]} {cell[3] or ''} | {cell[1]} | {cell[2]:,} | {100 * covered:.1f} |"


if __name__ == "__main__":
    only, count = (sys.argv[1:] or [""])[0], int((sys.argv[2:] or [2000])[0])
    cells = [cell for cell in CELLS if re.search(only, str(cell))]
    print("| Method | Link | Rows | Coverage, % |\n|---|---|--:|--:|")
    with ProcessPoolExecutor() as pool:
        print(*pool.map(line, cells, [count] * len(cells)), sep="\n")
