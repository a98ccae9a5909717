"""How often nominal 95% intervals cover the truth. Prints the tables of docs/coverage.md."""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from datasets import frame, gaussian
from scipy import stats
from scipy.special import expit, ndtr
from threadpoolctl import threadpool_limits

import statreg as sr
from statreg.inference.coefficients import confidence_intervals
from statreg.inference.regression import Regression
from statreg.spec import resolve

ERRORS = ("normal", "heavy-tailed", "heteroskedastic", "clustered", "linear spread")
SLOPES = np.array([0.5, -0.25, 0.0])
COVARIANCES = {"default": {}, **{kind: {"cov_type": kind} for kind in ("HC0", "HC1", "HC2", "HC3")}}
COVARIANCES |= {"HAC": {"cov_type": "HAC", "lags": 2}, "cluster": {"cluster": "id"}}
QUANTILE_COVARIANCES = {"iid": {"cov_type": "iid"}, "nid": {"cov_type": "nid"}}
ESTIMATORS = {name: {"method": name} for name in ("ols", "lad", "huber", "mm")}
ESTIMATORS |= {"quantile 0.75": {"method": "quantile", "tau": 0.75}, "firth": {"method": "logistic", "firth": True}}
ESTIMATORS |= {name: {"method": name} for name in ("logistic", "probit", "poisson", "negbin", "gamma")}
SAME_SPREAD = {("ols", "default"), ("huber", "default"), ("lad", "iid"), ("quantile 0.75", "iid")}


def spread(errors, x):
    return {"heteroskedastic": np.sqrt(0.5 + 0.5 * x * x), "linear spread": np.abs(1 + 0.3 * x)}.get(errors, 1)


def simulate(rng, method, tau, errors, n):
    """Clusters are runs of 4 rows at n = 100, and of 20 at n = 1,000. They share part of x and of the error."""
    groups = np.arange(n) // (4 if n <= 100 else 20)

    def draw(*shape):
        own = rng.standard_normal((n, *shape))
        return (own + rng.standard_normal((n, *shape))[groups]) / np.sqrt(2) if errors == "clustered" else own

    X, e = draw(3), draw()
    eta, u = X @ SLOPES, ndtr(e)
    if method in ("logistic", "probit"):
        y = u < (expit if method == "logistic" else ndtr)(eta)
    elif method in ("poisson", "negbin", "gamma"):
        mean = np.exp(1 + eta)
        family = {"poisson": stats.poisson, "negbin": stats.nbinom, "gamma": stats.gamma}[method]
        y = family.ppf(u, *{"poisson": (mean,), "negbin": (2, 2 / (2 + mean)), "gamma": (2, 0, mean / 2)}[method])
    else:
        e = rng.standard_t(3, n) - stats.t.ppf(tau, 3) if errors == "heavy-tailed" else e - stats.norm.ppf(tau)
        y = eta + e * spread(errors, X[:, 0])
    return frame(X).assign(y=y, id=groups)


def cell(task):
    """The coverage of the three slopes together, for each covariance."""
    name, errors, n, repeats = task
    options, rng = ESTIMATORS[name], np.random.default_rng([n, ERRORS.index(errors), list(ESTIMATORS).index(name)])
    kinds = COVARIANCES | (QUANTILE_COVARIANCES if options["method"] in ("lad", "quantile") else {})
    covered = dict.fromkeys(kinds, 0.0)
    for _ in range(repeats):
        data = simulate(rng, options["method"], options.get("tau", 0.5), errors, n)
        once = sr.fit("y ~ x0 + x1 + x2", data, **options, cluster="id")._fit  # the covariances share one estimate
        for kind, extra in kinds.items():
            again = Regression(resolve(options | extra), once.data, once.solution)
            low, high = confidence_intervals(again, 0.05, None)[1:].T
            covered[kind] += np.mean((low <= SLOPES) & (high >= SLOPES)) / repeats
    return covered


def assumed(name, kind, errors):
    if errors == "clustered":
        return kind == "cluster"
    if errors == "heteroskedastic" and kind == "nid":  # it takes the neighbouring quantiles to be linear too
        return False
    return errors in ERRORS[:2] or (name, kind) not in SAME_SPREAD


def estimators_table(pool, repeats):
    located = [
        name for name, options in ESTIMATORS.items() if options["method"] in ("ols", "lad", "huber", "mm", "quantile")
    ]
    tasks = [
        (name, errors, n, repeats)
        for name in ESTIMATORS
        for errors in (
            ERRORS[: 5 if name.startswith(("lad", "quantile")) else 4] if name in located else ("normal", "clustered")
        )
        for n in (100, 1000)
    ]
    kinds = [*COVARIANCES, *QUANTILE_COVARIANCES]
    print(f"| Estimator | Errors | n | {' | '.join(kinds)} |\n|---|---|--:|{'--:|' * len(kinds)}")
    for (name, errors, n, _), covered in zip(tasks, pool.map(cell, tasks)):
        shown = {kind: f"{100 * share:.1f}" for kind, share in covered.items()}
        cells = [shown[k] if assumed(name, k, errors) else f"({shown[k]})" for k in shown] + [""] * (
            len(kinds) - len(shown)
        )
        label = errors if name in located or errors == "clustered" else "as modelled"
        print(f"| {name} | {label} | {n:,} | {' | '.join(cells)} |", flush=True)


def after_selection(task):
    """The coverage of the non-zero and of the zero coefficients. A split's target is the selected model's fit."""
    method, how, n, d, errors, repeats = task
    rng, covered = np.random.default_rng([n, d]), []
    truth = np.zeros(d)
    truth[np.linspace(0, d - 1, 5).astype(int)] = [1, -1, 0.75, -0.5, 0.5]
    options = {"cov_type": "HC3"} if errors == "heteroskedastic" else {"cluster": "id"} if errors == "clustered" else {}
    covariance = 0.5 ** np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
    for seed in range(repeats):
        X, e, groups = gaussian(rng, n, d, 0.5), rng.standard_normal(n), np.arange(n) // 4
        if errors == "clustered":
            X, e = (
                (X + gaussian(rng, n, d, 0.5)[groups]) / np.sqrt(2),
                (e + rng.standard_normal(n)[groups]) / np.sqrt(2),
            )
        e = e * spread(errors, X[:, 0])
        y = X @ truth + e if method == "ols" else rng.random(n) < expit(X @ truth)
        data = frame(X).assign(y=y, id=groups)
        found = sr.fit("y ~ . - id", data, method, penalty="lasso", seed=seed, **options).infer(how)
        found = found[found["term"] != "Intercept"]
        own, target = found["term"].str[1:].astype(int).to_numpy(), truth
        if how == "split":
            target, gram = np.zeros(d), X.T @ X if n > d and not options else covariance
            target[own] = np.linalg.solve(gram[np.ix_(own, own)], gram[own] @ truth)
        inside = (found["conf_low"] <= target[own]) & (found["conf_high"] >= target[own])
        covered.append(pd.DataFrame({"inside": inside, "real": truth[own] != 0}))
    shares = 100 * pd.concat(covered).groupby("real")["inside"].mean()
    return f"| {method} | {how} | {n} | {d} | {errors} | {shares[True]:.1f} | {shares[False]:.1f} |"


def on_noise(task):
    """How often a term selected from pure noise is called significant at 5%."""
    options, repeats = task
    rng, valid, naive = np.random.default_rng(0), [], []
    for seed in range(repeats):
        m = sr.fit("y ~ .", frame(gaussian(rng, 100, 20, 0.5)).assign(y=rng.standard_normal(100)), seed=seed, **options)
        valid += list(m.infer("split")["p_value"] < 0.05)
        naive += list(m.refit().pvalues[1:] < 0.05)
    label = ", ".join(f"{name}={value}" for name, value in options.items())
    return f"| {label} | {100 * np.mean(valid):.1f} | {100 * np.mean(naive):.1f} |"


def selection_tables(pool, repeats):
    cases = [
        ("ols", how, n, d, "normal") for how in ("debiased", "split") for n, d in ((100, 20), (100, 80), (100, 300))
    ]
    cases += [("ols", "debiased", n, d, errors) for errors in ERRORS[2:4] for n, d in ((200, 20), (200, 300))]
    cases += [("logistic", "debiased", n, d, "as modelled") for n, d in ((400, 20), (200, 80), (300, 400))]
    print("\n| Model | infer | n | d | Errors | Non-zero | Zero |\n|---|---|--:|--:|---|--:|--:|")
    print(*pool.map(after_selection, [(*case, repeats // 4) for case in cases]), sep="\n")
    print('\n| Selector | infer("split") | refit() |\n|---|--:|--:|')
    selectors = [{"method": "lasso"}, {"method": "subset", "size": 3}]
    print(*pool.map(on_noise, [(options, repeats) for options in selectors]), sep="\n")


def quiet():
    warnings.simplefilter("ignore", sr.StatregWarning)
    threadpool_limits(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["estimators", "selection"])
    parser.add_argument("--repeats", type=int, default=1000)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(initializer=quiet) as pool:
        for table in arguments.tables:
            {"estimators": estimators_table, "selection": selection_tables}[table](pool, arguments.repeats)
