"""`update()` changes what it is told to, and nothing else."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from support import fit

import statreg as sr


def same(first, second):
    pd.testing.assert_frame_equal(first.tidy(), second.tidy())
    assert (first.method, first.penalty, first.cov_type) == (second.method, second.penalty, second.cov_type)


def test_update(d):
    m = fit("huber", d, "x + z", c=2, cluster="site")
    assert m.update("~ . - z + g").formula == "y ~ x + z - z + g"
    assert list(m.update("log(abs(.)) ~ .^2").params.index) == ["Intercept", "x", "z", "x:z"]
    assert_allclose(m.update(method="lad").bse, fit("lad", d, "x + z", cluster="site").bse)
    assert_allclose(m.update(data=d[:90], cluster=None, delta=1).bse, fit("huber", d[:90], "x + z", delta=1).bse)
    assert sr.fit("y ~ x", d, "lasso", lam=0.1).update(method="lad").penalty is None
    with pytest.raises(sr.StatregError, match="tau"):
        m.update(tau=0.2)


@pytest.mark.parametrize(
    ("options", "change", "result"),
    [
        ({"cov_type": "HAC", "lags": 2}, {"cluster": None}, {"cov_type": "HAC", "lags": 2}),
        ({"cov_type": "HAC", "lags": 2}, {"cluster": "site"}, {"cluster": "site"}),
        ({"cov_type": "cluster", "cluster": "site"}, {"cluster": None}, {}),
        ({"cluster": "site"}, {"cov_type": "cluster"}, {"cluster": "site", "cov_type": "CR1"}),
        ({"cluster": "site", "cov_type": "CR3"}, {"cluster": "wave"}, {"cluster": "wave", "cov_type": "CR3"}),
        ({"cov_type": "nonrobust"}, {"sampling_weights": "w"}, {"sampling_weights": "w"}),
        ({"cluster": "site"}, {"cluster": None, "cov_type": "HC2"}, {"cov_type": "HC2"}),
        ({"method": "ridge", "lam": "gcv"}, {"method": "lasso"}, {"method": "lasso"}),
        ({"method": "lad", "cov_type": "iid"}, {"method": "ols"}, {}),
        (
            {"method": "lasso", "grid": iter([0.1, 0.2]), "keep": iter(["x"])},
            {"seed": 1},
            {"method": "lasso", "grid": [0.1, 0.2], "keep": "x", "seed": 1},
        ),
    ],
)
def test_update_drops_only_what_no_longer_applies(d, options, change, result):
    same(sr.fit("y ~ x + z", d, **options).update(**change), sr.fit("y ~ x + z", d, **result))


def test_clusters_are_never_dropped_unasked(d):
    with pytest.raises(sr.StatregError, match="cluster=None"):
        fit("ols", d, cluster="site").update(cov_type="HC2")


def test_a_dot_keeps_its_columns(d):
    few = d[["y", "x", "z", "site"]]
    m = sr.fit("y ~ .", few, cluster="site")
    same(m.update(cluster=None), sr.fit("y ~ x + z", d))
    same(m.update(data=d), m)
    same(m.update("z ~ .").update(method="huber"), sr.fit("z ~ x", d, "huber", cluster="site"))
    same(sr.fit("y ~ .", few, "lasso", folds="site").update(lam=0.1), sr.fit("y ~ x + z", d, "lasso", lam=0.1))
    with pytest.raises(sr.StatregError, match="no column 'z'"):
        m.update(data=few.drop(columns="z"))


def test_a_refit_stays_the_selected_model(d):
    d.loc[0, "u"] = None
    m = sr.fit("y ~ I(x^1) + u + offset(w)", d, "subset", size=1).refit()
    assert m.formula == "y ~ I(x^1) + offset(w)"
    same(m.update(cov_type="HC3").update(method="huber"), sr.fit(m.formula, d[1:], "huber", cov_type="HC3"))
    same(m.update(data=d[["y", "x", "w"]]), sr.fit(m.formula, d))
    same(m.update("~ . + u"), sr.fit("y ~ I(x^1) + u + offset(w)", d))
    assert "ignores the selection" in m.update("~ . + z").notes[0]
    assert not m.update("y ~ z").notes


def test_a_refit_of_single_columns_keeps_just_those(d):
    m = fit("ols", d.assign(y=d.y + 3 * (d.g == "b")), penalty="subset", size=2, by="column").refit()
    assert list(m.update(cov_type="HC1").params.index) == ["Intercept", "x", "g[T.b]"]
    assert list(m.update("~ . + u").params.index) == ["Intercept", "x", "g[T.b]", "u"]
    assert "g[T.c]" in m.update("~ . + g").params


@pytest.mark.parametrize("wrap", [pl.Series, pa.array, lambda values: values])
def test_options_are_kept_as_they_were_given(d, wrap):
    weights, sites = d.w.to_numpy().copy(), d.site.to_numpy().copy()
    m = fit("ols", d, weights=wrap(weights), cluster=[sites, "wave"])
    weights[:], sites[:50] = 1, 0
    same(m.update(), m)
