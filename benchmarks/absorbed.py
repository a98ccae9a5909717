"""Absorbed effects and large factors, beside fixest on all the cores. Run alone, it shows how they grow."""

import time
import tracemalloc
from functools import partial

import numpy as np
from datasets import panel, tall, workers
from harness import R, Workload
from targets import QUANTREG, check_loss

import statreg as sr

SLOPES = [f"x{j}" for j in range(5)]
TERMS = " + ".join(SLOPES)


def slopes(rest, **options):
    def work(data):
        m = sr.fit(f"y ~ {TERMS} {rest}", data, **options)
        return np.append(m.params[SLOPES], m.bse[SLOPES])

    return work


def fixest(factors, call="feols", vcov='"iid"'):
    """It keeps singletons, as the dummies' fit does, and makes no small-sample change to a likelihood's errors."""
    adjustment = ", ssc = ssc(K.adj = FALSE)" * (call != "feols")
    fit = f'{call}(y ~ {TERMS} | {factors}, d, vcov = {vcov}, fixef.rm = "none", lean = TRUE{adjustment})'
    setup = (
        "library(fixest); setFixest_nthreads(0); setFixest_notes(FALSE); for (f in intersect(names(d), c('g', 'h')))"
    )
    return {"R fixest": R(f"m <- {fit}; c(coef(m), se(m))", f"{setup} d[[f]] <- as.integer(d[[f]])")}


SFN = 'm <- rq(y ~ ., 0.5, d, method = "sfn"); sum(abs(resid(m))) / 2'
WORKLOADS = [
    Workload("absorbed: n=1e6, 1e4 levels", partial(panel, n=10**6, levels=[10**4]), slopes("| g"), fixest("g"), 2),
    Workload(
        "absorbed: the same as factor(g)",
        partial(panel, n=10**6, levels=[10**4]),
        slopes("+ factor(g)"),
        fixest("g"),
        1,
    ),
    Workload(
        "absorbed: n=1e6, 1e5 and 500 levels",
        partial(panel, n=10**6, levels=[10**5, 500]),
        slopes("| g + h"),
        fixest("g + h"),
        2,
    ),
    Workload(
        "absorbed: n=5e5, 50,000 workers in 2,000 firms",
        partial(workers, n=500_000, people=50_000, firms=2000),
        slopes("| g + h"),
        fixest("g + h"),
        2,
        1e-4,
    ),
    Workload(
        "absorbed: n=2e5, 2,000 and 20 levels, CR1",
        partial(panel, n=200_000, levels=[2000, 20]),
        slopes("| g + h", cluster="g", cov_type="CR1"),
        fixest("g + h", vcov="~g"),
        2,
    ),
    Workload(
        "absorbed: Poisson, n=5e5, 2,000 and 100 levels",
        partial(panel, n=500_000, levels=[2000, 100], kind="count"),
        slopes("| g + h", method="poisson"),
        fixest("g + h", "fepois"),
        2,
        1e-3,
    ),
    Workload(
        "absorbed: LAD, n=50,000, a factor of 300 levels",
        partial(tall, n=50_000, d=5, levels=300),
        lambda data: check_loss(data)[2],
        {"R rq sfn": R(SFN, QUANTREG)},
        2,
        1e-6,
    ),
]


def growth():
    print("| Rows | Levels | Seconds | Peak GB above the input |\n|--:|--:|--:|--:|")
    for n in (10**5, 10**6, 10**7):
        for levels, factors in (([n // 10], "| g"), ([n // 10, 500], "| g + h"), ([n // 10, n // 100], "| g + h")):
            data, work = panel(1, n, levels), slopes(factors)
            tracemalloc.start()
            work(data)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            before = time.perf_counter()
            work(data)
            seconds = time.perf_counter() - before
            print(f"| {n:,} | {' and '.join(f'{count:,}' for count in levels)} | {seconds:.3g} | {peak / 1e9:.3g} |")


if __name__ == "__main__":
    growth()
