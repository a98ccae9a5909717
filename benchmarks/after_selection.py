"""How often intervals cover after a penalised fit. docs/coverage.md sums up what it prints."""

import argparse
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from datasets import frame, gaussian
from intervals import quiet
from scipy.special import expit

import statreg as sr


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
        if errors == "heteroskedastic":
            e = e * np.sqrt(0.5 + 0.5 * X[:, 0] ** 2)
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
    cases += [
        ("ols", "debiased", n, d, errors)
        for errors in ("heteroskedastic", "clustered")
        for n, d in ((200, 20), (200, 300))
    ]
    cases += [("logistic", "debiased", n, d, "as modelled") for n, d in ((400, 20), (200, 80), (300, 400))]
    print("\n| Model | infer | n | d | Errors | Non-zero | Zero |\n|---|---|--:|--:|---|--:|--:|")
    print(*pool.map(after_selection, [(*case, repeats // 4) for case in cases]), sep="\n")
    print('\n| Selector | infer("split") | refit() |\n|---|--:|--:|')
    selectors = [{"method": "lasso"}, {"method": "subset", "size": 3}]
    print(*pool.map(on_noise, [(options, repeats) for options in selectors]), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    with ProcessPoolExecutor(initializer=quiet) as pool:
        selection_tables(pool, parser.parse_args().repeats)
