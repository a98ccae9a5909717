"""The bias and the coverage of default intervals with absorbed effects: python short_panels.py [REGEX] [DATA SETS]"""

import re
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import statreg as sr

SLOPE = 0.7
RESPONSES = {
    "ols": lambda rng, eta: eta + rng.normal(size=len(eta)),
    "huber": lambda rng, eta: eta + rng.standard_t(3, len(eta)),
    "quantile": lambda rng, eta: eta + rng.standard_t(5, len(eta)),
    "logistic": lambda rng, eta: eta + rng.logistic(size=len(eta)) > 0,
    "probit": lambda rng, eta: eta + rng.normal(size=len(eta)) > 0,
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
    "negbin": lambda rng, eta: rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, len(eta))),
    "gamma": lambda rng, eta: np.exp(eta) * rng.gamma(3, size=len(eta)),
    "inverse_gaussian": lambda rng, eta: rng.wald(np.exp(eta), 4),
}
SHORT, LONG = [(300, 2), (200, 5), (60, 12), (200, 30)], [(100, 12), (200, 30), (20, 60)]
CELLS = [
    *((method, {}, shape) for method in RESPONSES if method not in ("quantile", "probit") for shape in SHORT),
    *(("probit", {}, shape) for shape in [(200, 8), *LONG]),
    *(("quantile", {"tau": tau}, shape) for tau in (0.5, 0.8) for shape in LONG),
    *((method, {"cluster": "unit"}, (60, 12)) for method in ("ols", "huber", "quantile", "logistic", "poisson")),
    *(("ols", {"cluster": "across"}, shape) for shape in [(3000, 2), (1500, 5)]),
    ("ols", {"cluster": "employer"}, (1000, 8)),
]


def outcome(seed, method, options, units, periods):
    """Both factors are absorbed, and x goes with both. The clusters `across` take no account of the units."""
    rng, (unit, period) = np.random.default_rng(seed), np.divmod(np.arange(units * periods), periods)
    effects = rng.normal(0, 0.6, units)[unit] + rng.normal(0, 0.3, periods)[period]
    employer = rng.integers(100, size=(units, 2))[unit, 2 * period // periods]  # each unit moves once
    noise = rng.normal(size=len(unit))
    x = effects / 2 + (noise[employer] if options.get("cluster") == "employer" else noise)
    y, across = RESPONSES[method](rng, SLOPE * x + effects), rng.integers(40, size=len(unit))
    m = sr.fit(
        "y ~ x | unit + period",
        pd.DataFrame({"y": y, "x": x, "unit": unit, "period": period, "across": across, "employer": employer}),
        method,
        **options,
    )
    low, high = m.conf_int().loc["x"]
    return m.params["x"] / SLOPE - 1, low < SLOPE < high


def line(cell, count):
    method, options, shape = cell
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        bias, covered = np.mean([outcome(seed, method, options, *shape) for seed in range(count)], axis=0)
    return f"| {method} {options or ''} | {shape[0]:,} x {shape[1]} | {100 * bias:.1f} | {100 * covered:.1f} |"


if __name__ == "__main__":
    only, count = (sys.argv[1:] or [""])[0], int((sys.argv[2:] or [1000])[0])
    cells = [cell for cell in CELLS if re.search(only, str(cell))]
    print("| Method | Units x periods | Bias, % | Coverage, % |\n|---|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        print(*pool.map(line, cells, [count] * len(cells)), sep="\n")
