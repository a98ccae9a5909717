from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import comb, xlogy
from support import correlated, fit, make_data, quietly

import statreg as sr
from statreg.tuning.folds import assign_folds

GRID = [0.3, 0.1, 0.01]


@pytest.mark.parametrize("penalty", ["ridge", "lasso", "elasticnet", "grouplasso", "subset"])
@pytest.mark.parametrize(("method", "n"), [("ols", 150), ("ols", 30_000), ("logistic", 150)])
def test_cross_validation_equals_refitting_by_hand(method, n, penalty):
    d = make_data(n).assign(fold=np.arange(n) % 7 % 4)
    name, grid = ("size", [0, 1, 3]) if penalty == "subset" else ("lam", GRID)
    m = fit(method, d, penalty=penalty, weights="w", folds="fold", grid=grid, **{name: "cv1se"})
    errors = np.zeros((3, n))
    for (row, value), (fold, held) in ((a, b) for a in enumerate(grid) for b in d.groupby("fold")):
        mean, y = m.update(data=d[d.fold != fold], **{name: value}).predict(held), held[m.endog_names]
        errors[row, held.index] = (y - mean) ** 2 if method == "ols" else -2 * (xlogy(y, mean) + xlogy(1 - y, 1 - mean))
    assert_allclose(m.path.cv_error, errors @ d.w / d.w.sum(), rtol=1e-9 if method == "ols" else 1e-4)
    best = m.path.loc[m.path.cv_error.idxmin()]
    chosen = m.path[m.path.cv_error <= best.cv_error + best.cv_se].index[0]
    assert_allclose(m.params, m.path_params.loc[chosen], atol=1e-7)


@pytest.mark.parametrize("width", [4, 50])
def test_leave_one_out_and_gcv_are_exact(width):
    d = correlated(0, 25, width).assign(w=np.linspace(0.5, 2, 25))
    m = sr.fit("y ~ .", d, "ridge", grid=[0.2], weights="w", standardize=False)
    refits = (m.update(data=d.drop(i), lam=0.2 * d.w.sum() / d.w.drop(i).sum()).predict(d)[i] for i in d.index)
    assert m.path.cv_error[0] == pytest.approx(np.average((d.y - list(refits)) ** 2, weights=d.w))
    assert m.update(lam="gcv").path.cv_error[0] == pytest.approx(m.deviance / d.w.sum() / (1 - m.edf / 25) ** 2)


@pytest.mark.parametrize(("method", "rule"), [("ridge", "loo"), ("ridge", "cv"), ("lasso", "cv")])
def test_the_default_grid_reaches_a_tiny_optimum(method, rule):
    x = np.linspace(0, 1, 34)
    d = pd.DataFrame({"x": x, "y": np.sin(9 * x) + np.random.default_rng(0).normal(0, 0.02, 34)})
    m = sr.fit("y ~ poly(x, 20, raw=TRUE)", d, method, lam=rule)
    assert m.lam < 3e-4  # where glmnet's grids have long ended
    assert m.path.cv_error.min() <= 1.05 * m.update(grid=np.geomspace(1, 1e-10, 150)).path.cv_error.min()


@pytest.mark.parametrize("rule", ["aic", "bic"])
@pytest.mark.parametrize(("method", "penalty"), [("ols", "ridge"), ("huber", "lasso"), ("negbin", "elasticnet")])
def test_criteria_choose_the_least_on_the_path(d, method, penalty, rule):
    m = fit(method, d, "x + z + u + g", penalty=penalty, lam=rule)
    assert getattr(m, rule) == pytest.approx(m.path[rule].min())
    assert m.path.lam.is_monotonic_decreasing


def test_criteria_stay_away_from_the_saturated_model():
    d = correlated(0, 60, 200)
    m = sr.fit("y ~ .", d, "lasso", lam="bic")
    assert m.update(lam="aic").edf <= 60 / np.log(60)
    chosen = m.path.set_index("lam").bic[m.lam]
    assert chosen == pytest.approx(m.bic + 2 * np.log(comb(200, m.edf - 1)))
    assert "extended BIC" in str(m.summary())


def test_folds_are_balanced_stratified_and_keep_clusters_whole(d):
    design = fit("logistic", d, cluster="site")._fit.data.design
    folds = assign_folds(design, 10, 0, stratify=True, clustered=False)[0].block.folds
    assert np.ptp(np.bincount(folds)) <= 1
    assert np.ptp(np.bincount(folds, d.event)) <= 2
    folds = assign_folds(design, 10, 0, stratify=True, clustered=True)[0].block.folds
    assert (d.assign(fold=folds).groupby("site").fold.nunique() == 1).all()


def test_the_seed_sets_the_folds(d):
    errors = [fit("ols", d, penalty="lasso", seed=seed).path.cv_error[:100].tolist() for seed in (0, 0, 1)]
    assert errors[0] == errors[1] != errors[2]


@pytest.mark.parametrize("method", ["lad", "huber", "poisson", "negbin", "gamma", "probit"])
def test_a_tuned_fit_is_the_fit_at_its_lambda(d, method):
    m = quietly(fit, method, d, "x + z + u", penalty="lasso", folds=3)
    assert {"x", "z"} <= set(m.selected)
    assert_allclose(m.params, m.update(lam=m.lam).params, atol=1e-8)


def test_the_default_grid_crosses_a_plateau(d):
    assert fit("ols", d.assign(y=d.y * 1e8), penalty="elasticnet").rsquared > 0.25
    assert fit("ols", d.assign(z=d.z * 1e6), penalty="lasso", standardize=False).params["x"] > 0.5


@pytest.mark.parametrize("method", ["ols", "logistic"])
def test_counts_are_shared_out_among_the_folds(d, method):
    counted = fit(method, d, penalty="lasso", freq="k")
    repeated = fit(method, d.loc[d.index.repeat(d.k)], penalty="lasso")
    assert_allclose(counted.path, repeated.path, rtol=1e-5)


def test_threads_may_read_one_path():
    d = correlated(0, 300, 30)
    alone, shared = (sr.fit("y ~ .", d, "huber", penalty="lasso") for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        for path in pool.map(lambda _: shared.path_params, range(4)):
            assert_allclose(path, alone.path_params, atol=1e-6)
