"""Partitions give the in-memory answer."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from support import METHODS, fit, make_data, numbers, quietly

import statreg as sr
from statreg.spec.types import PENALTIES

d = make_data(400).sort_values("g", ignore_index=True)
d.loc[[3, 399], "x"] = np.nan


def partitioned(frame, cuts=(0, 0, 1, 90, 90, 250)):
    """With empty and one-row partitions. The frame is sorted, so most partitions lack most levels."""
    return dd.from_delayed([dask.delayed(frame[a:b]) for a, b in zip(cuts, [*cuts[1:], len(frame)])], meta=frame[:0])


def agree(frame=d, data=None, **options):
    parts, whole = (quietly(fit, d=one, **options) for one in (partitioned(frame) if data is None else data, frame))
    assert_allclose(numbers(parts.tidy()), numbers(whole.tidy()), rtol=1e-6, atol=1e-9)
    assert_allclose(parts.glance().iloc[:, 2:], whole.glance().iloc[:, 2:], rtol=1e-6)
    return parts, whole


@pytest.fixture(autouse=True)
def quick_scheduler():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("method", [method for method in METHODS if method != "mm"])
def test_every_method(method):
    terms = "x + z + g" if method == "multinomial" else "x + z + g + offset(u / 9)"
    parts, whole = agree(method=method, terms=terms, weights="w", freq="k")
    assert str(parts.summary(digits=3)) == str(whole.summary(digits=3))


@pytest.mark.parametrize(
    "errors",
    [
        {},
        {"cov_type": "HC3"},
        {"cov_type": "HAC", "lags": 5},
        {"cluster": ["site", "wave"]},
        {"cluster": "site:k", "cov_type": "CR3"},
        {"sampling_weights": "w", "strata": "k"},
        {"sampling_weights": "w", "strata": "k", "cluster": "site"},
    ],
)
@pytest.mark.parametrize("method", ["ols", "logistic", "poisson", "quantile"])
def test_covariances_span_partitions(method, errors):
    agree(method=method, **errors)


def test_clusters_with_sparse_dummies_very_many_clusters_and_an_index():
    agree(d.assign(unit=d.site * 3 + d.k), method="ols", terms="x + z + factor(unit)", cluster="site")
    frame = make_data(40_000).assign(site=np.arange(40_000) % 13_001).set_index("site")
    agree(frame, dd.from_pandas(frame, npartitions=5, sort=False), method="ols", cluster="site")


def test_transforms_are_learnt_over_all_partitions():
    agree(
        method="ols", terms="poly(x, 3) + bs(z, df=5) + ns(scale(u), 3) + cut(w, 3) + I(k > median(k)) + factor(wave)"
    )


@pytest.mark.parametrize("penalty", PENALTIES)
def test_tuned_least_squares_takes_a_few_passes(penalty):
    options = {"method": "ols", "penalty": penalty, "size" if penalty == "subset" else "lam": "cv"}
    agree(**options)
    agree(**options, cluster="site")
    assert fit(d=partitioned(d), **options)._fit.data.source.counter.passes == (6 if penalty == "subset" else 4)


def test_penalised_likelihoods_and_separation():
    agree(method="logistic", penalty="lasso", lam=0.02)
    agree(d.assign(event=d.event * (d.g != "c")), method="logistic")


def test_many_rows_use_the_band_and_the_sketch():
    frame = make_data(60_000)
    for method in ("quantile", "huber"):
        agree(frame, dd.from_pandas(frame, npartitions=7), method=method, terms="x + z")


def test_results_by_row_stay_lazy():
    parts, whole = agree(method="ols")
    for lazy, eager in [
        (parts.resid, whole.resid),
        (parts.fittedvalues, whole.fittedvalues),
        (parts.augment().cooks_distance, whole.augment().cooks_distance),
        (parts.predict(partitioned(d), "confidence").upper, whole.predict(d, "confidence").upper),
    ]:
        assert dask.is_dask_collection(lazy)
        pd.testing.assert_series_equal(lazy.compute(), eager, check_index_type=False)


@pytest.mark.parametrize(
    ("terms", "options", "cause"),
    [
        ("x", {"method": "mm"}, '"mm"'),
        ("x", {"method": "huber", "penalty": "lasso"}, "Tuning"),
        ("x", {"method": "ols", "weights": np.ones(400)}, "name a column"),
        ("I(x - x.mean())", {"method": "ols"}, r"x.mean\(\)"),
        ("I(x.rank())", {"method": "ols"}, "other rows"),
        ("cr(x, df=3)", {"method": "ols"}, r"cr\(\)"),
    ],
)
def test_what_partitions_cannot_do_is_refused_by_name(terms, options, cause):
    with pytest.raises(sr.StatregError, match=cause):
        fit(d=partitioned(d), terms=terms, **options)


def test_a_local_cluster(tmp_path):
    def bent(x):
        return np.sqrt(1 + x * x)

    dd.from_pandas(d, npartitions=3).to_parquet(tmp_path)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, dask.config.set(scheduler=client):
        m = sr.fit("y ~ bent(x) + poly(z, 2) + g", dd.read_parquet(tmp_path), "huber", cluster="site")
        assert_allclose(m.bse, m.update(data=d).bse)
        assert len(m.resid.compute()) == 398


@pytest.mark.parametrize("order", [["a", "b", "c"], ["c", "b", "a"]])
def test_partitions_that_each_know_only_some_categories(order):
    frame = d.assign(g=pd.Categorical(d.g, order))
    pieces = [frame[a:b] for a, b in ((0, 50), (50, 200), (200, 400))]
    pieces = [dask.delayed(piece.assign(g=piece.g.cat.remove_unused_categories())) for piece in pieces]
    data = dd.from_delayed(pieces, meta=dd.utils.clear_known_categories(frame[:0]))
    for terms in ("g", "as.numeric(g)", "interaction(g, k)"):
        parts, whole = agree(frame, data, method="ols", terms=terms)
        assert list(parts.params.index) == list(whole.params.index)


def test_cross_validation_on_a_shuffled_frame_repeats():
    data = dd.from_pandas(make_data(3000), npartitions=12).shuffle("site")
    with dask.config.set(scheduler="threads"):
        errors = [fit("ols", data, penalty="lasso", grid=[0.1]).path.cv_error.item() for _ in range(3)]
        with dask.config.set({"dataframe.shuffle.method": "tasks"}):
            whole = fit("ols", data.compute(), penalty="lasso", grid=[0.1])
    assert_allclose(errors, whole.path.cv_error.item(), rtol=1e-10)


@pytest.mark.parametrize("errors", [{}, {"cluster": "site"}])
def test_several_fits_and_their_findings(errors):
    parts, whole = (fit("quantile", one, tau=[0.3, 0.5, 0.7], **errors) for one in (partitioned(d), d))
    assert_allclose(parts.anova(), whole.anova(), rtol=1e-6)
    assert_allclose(parts[0.3].estimate("x / z").iloc[:, 1:], whole[0.3].estimate("x / z").iloc[:, 1:], rtol=1e-6)
    for call in (parts.validate, lambda: parts[0.3].means("g"), lambda: whole[0.3].score(partitioned(d))):
        with pytest.raises(sr.StatregError, match="not supported on a Dask"):
            call()
