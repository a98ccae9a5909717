"""What holds for the result of every method."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import CATEGORICAL, METHODS, fit, numbers, quietly

import statreg as sr
from statreg.spec.types import PENALTIES

FITS = [{"method": method} for method in METHODS]
FITS += [{"method": "ols", "penalty": kind, "lam": 4 if kind == "subset" else 0.05} for kind in PENALTIES]
FITS += [{"method": name, "penalty": "lasso", "lam": 0.02} for name in ("lad", "huber", "logistic", "negbin")]
FITS += [{"method": "logistic", "firth": True}]
each = pytest.mark.parametrize("options", FITS, ids=lambda options: "-".join(map(str, options.values())))


@each
def test_frames_have_the_same_columns_and_never_warn(d, options):
    m, plain = fit(d=d, **options), fit("ols", d)
    for name in ("tidy", "glance", "augment", "margins"):
        assert [column for column in getattr(m, name)() if column != "outcome"] == list(getattr(plain, name)())
    assert_allclose(m.predict(d), m.fittedvalues)
    observed = pd.get_dummies(d.rating, dtype=float) if m.method in CATEGORICAL else d[m.endog_names]
    assert_allclose(m.fittedvalues + m.resid, observed, atol=1e-12)
    assert max(map(len, str(m.summary()).splitlines())) <= 80


@each
@pytest.mark.parametrize("errors", [{}, {"cov_type": "HC3"}, {"cluster": "site"}, {"cov_type": "HAC", "lags": 2}])
def test_counts_equal_repeated_rows(d, options, errors):
    terms = "x + poly(z, 2) + u"
    counted = fit(d=d, terms=terms, freq="k", weights="w", **options, **errors)
    repeated = fit(d=d.loc[d.index.repeat(d.k)], terms=terms, weights="w", **options, **errors)
    assert_allclose(numbers(counted.tidy()), numbers(repeated.tidy()), rtol=2e-6, atol=1e-10)
    assert_allclose(counted.glance().iloc[:, 2:], repeated.glance().iloc[:, 2:], rtol=2e-6, atol=1e-10)


@each
def test_units_and_origins_of_predictors_do_not_matter(d, options):
    plain = fit(d=d, terms="x + z + u", **options)
    moved = fit(d=d.assign(x=d.x * 1e9, z=d.z * 1e-9, u=d.u + 1e6), terms="x + z + u", **options)
    assert_allclose(moved.fittedvalues, plain.fittedvalues, atol=1e-6)
    units = plain.tidy().term.map({"x": 1e9, "z": 1e-9, "u": 1}).to_numpy()
    assert_allclose(moved.bse * units, plain.bse * (units / units), rtol=1e-5)


@each
def test_zero_weights_drop_rows(d, options):
    weighted = fit(d=d, terms="x + z", weights=(d.index >= 20) * 1.0, **options)
    assert_allclose(weighted.params, fit(d=d[20:], terms="x + z", **options).params, rtol=1e-6)
    assert weighted.nobs == 130


@each
@pytest.mark.parametrize("terms", ["1", "0 + x", "0 + g + x"])
def test_small_models(d, options, terms):
    if "0" in terms and options["method"] == "ordinal":
        with pytest.raises(sr.StatregError, match="intercept's place"):
            fit(d=d, terms=terms, **options)
        return
    m = fit(d=d, terms=terms, **options)
    assert np.isfinite(m.params).all()
    assert "Rows" in str(m.summary())


@each
def test_pickling_and_threads_change_nothing(d, options):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    with ThreadPoolExecutor(3) as pool:
        fits = list(pool.map(lambda shift: fit(d=d.assign(x=d.x + shift), terms="scale(x) + g", **options), [0, 5, 0]))
    assert_array_equal(fits[0].params, fits[2].params)
    assert str(pickle.loads(pickle.dumps(fits[0])).summary()) == str(fits[2].summary())
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize("method", METHODS)
def test_aliased_columns_are_named_and_left_out(d, method):
    with pytest.warns(sr.StatregWarning, match=r"Aliased, so NaN: (1:)?total, (1:)?one"):
        m = fit(method, d.assign(total=1e6 * d.x - d.z, one=3), "x + z + total + one + u")
    assert m.tidy().query("term in ['total', 'one']").estimate.isna().all()
    assert_allclose(numbers(m.tidy().dropna()), numbers(fit(method, d, "x + z + u").tidy()), rtol=1e-5)


def test_a_fit_and_its_data_do_not_reach_each_other(d):
    original = d.copy(deep=True)
    m = sr.fit("y ~ x + g", d, weights="w")
    pd.testing.assert_frame_equal(d, original)
    before, taken = m.augment(), m.bse
    taken.iloc[0], taken.index.name = 0, "changed"
    d.loc[:, ["x", "y", "w"]] = 1.0
    pd.testing.assert_frame_equal(m.augment(), before)
    assert m.bse.iloc[0] > 0
    assert m.params.index.name is None
    with pytest.raises(AttributeError, match="cannot be changed"):
        m.params = None


def test_other_packages_names_point_to_ours(d):
    for name, ours in {"coef": "params", "vcov": "cov_params", "logLik": "llf", "parms": "params"}.items():
        with pytest.raises(AttributeError, match=ours):
            getattr(fit("ols", d), name)


def test_undefined_statistics_say_why(d):
    with pytest.warns(sr.StatregWarning, match="bounded"):
        assert np.isnan(fit("mm", d).aic)
    with pytest.warns(sr.StatregWarning, match="infer"):
        assert fit("ols", d, penalty="lasso").pvalues.isna().all()
    with pytest.warns(sr.StatregWarning, match="degrees of freedom"):
        assert fit("ols", d[:2], "x").bse.isna().all()


def test_augment_keeps_every_row_and_column(d):
    d.loc[4, "x"] = np.nan
    rows = quietly(fit("ols", d.assign(weight=7)).augment)
    assert rows.fitted.isna().tolist() == (d.index == 4).tolist()
    assert (rows.weight_data == 7).all()


def test_a_pickle_holds_only_the_columns_used(d):
    table = d[["y", "x", "w"]].assign(secret="private").astype({"secret": object})
    table.attrs["secret"] = "private"
    for data in (table, pl.from_pandas(table), pa.Table.from_pandas(table)):
        payload = pickle.dumps(sr.fit("y ~ . - secret", data, weights="w"))
        assert b"private" not in payload
        m = pickle.loads(payload)
        assert_allclose(m.update(method="huber").params, sr.fit("y ~ x", d, "huber", weights="w").params)
    with pytest.raises(sr.StatregError, match="pickled fit keeps only"):
        pickle.loads(pickle.dumps(sr.fit("y ~ x", d))).update("~ . + z")


@pytest.mark.parametrize("make", [lambda columns: pd.DataFrame(columns, copy=False), pl.DataFrame, pa.table])
@pytest.mark.parametrize("gap", [False, True])
def test_a_fit_does_not_follow_arrays_that_the_table_shares(d, make, gap):
    d.loc[3, "z"] = np.nan if gap else 0
    columns = {name: d[name].to_numpy().copy() for name in ("y", "x", "z", "k", "w")}
    m, wanted = (sr.fit("y ~ x + I(x^2) + log(k) + z", data, weights="w") for data in (make(columns), d[list(columns)]))
    for values in columns.values():
        values += 10
    for call in (sr.Fit.margins, sr.Fit.augment, lambda one: one.update("~ . - z").tidy()):
        pd.testing.assert_frame_equal(call(m), call(wanted), check_dtype=False)


def test_a_factor_with_one_level_is_aliased(d):
    with pytest.warns(sr.StatregWarning, match=r"Aliased, so NaN: arm\[a\].*missing values \(x: "):
        m = fit("ols", d.assign(arm=d.g, x=d.x.where(d.g == "a")), "arm + x")
    assert_allclose(m.params.dropna(), np.polyfit(d.x[d.g == "a"], d.y[d.g == "a"], 1)[::-1])


@pytest.mark.parametrize("member", ["tidy", "augment"])
def test_writing_to_a_frame_does_not_reach_the_fit(d, member):
    m = sr.fit("y ~ x + g", d)
    frame, expected = getattr(m, member)(), getattr(m, member)().copy()
    for position in range(frame.shape[1]):
        frame.iloc[0, position] = frame.iloc[1, position]
    pd.testing.assert_frame_equal(getattr(m, member)(), expected)
