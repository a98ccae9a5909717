import datetime
import math
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import statreg as sr

POWER = 2


def powered(x):
    return x**POWER


@pytest.mark.parametrize(
    "terms",
    [
        "poly(x, 3) + scale(z) * g",
        "bs(x, df=5) + ns(z, 3) + cr(u, df=3, constraints='center')",
        "I(center(x) * center(x)) + cut(z, 3)",
        "I(x - x.mean()) + I(z / sd(z)) + I(u > median(u))",
        "C(g, np.array([[1, 0], [0, 1], [-1, -1]])) + factor(k) + offset(log(w))",
        "powered(x) + pd.cut(z, [-9, 0, 9]) + g.str.upper()",
    ],
)
@pytest.mark.parametrize("rows", [0, 1, 3])
def test_a_few_rows_get_their_fitted_values(d, terms, rows):
    m = sr.fit(f"y ~ {terms}", d)
    new = d.drop(columns="y").iloc[5 : 5 + rows]
    pd.testing.assert_series_equal(m.predict(new), m.fittedvalues[new.index])


def test_new_data_of_any_kind(d):
    m = sr.fit("y ~ x + k + g", d.astype({"k": "category"}))
    new = d.head(2)
    for other in (
        pl.from_pandas(new),
        new.astype(object),
        new.astype({"k": float, "g": "category"}),
        new.to_dict("records"),
    ):
        assert_allclose(m.predict(other), m.fittedvalues[:2])
    assert_allclose(m.predict(new.iloc[0]), m.fittedvalues[:1])
    assert m.predict({"x": [1, None, 1], "k": [1, 1, 1], "g": [None, "a", "a"]}).isna().tolist() == [True, True, False]
    assert m.predict({"x": 1, "k": 1, "g": None}).isna().all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"g": "d"}, "level 'd'"),
        ({"k": "1"}, "level '1'"),
        ({"x": "a"}, "was numeric"),
        ({"x": pd.Timestamp(0)}, "now holds dates"),
    ],
)
def test_incompatible_new_data(d, change, cause):
    with pytest.raises(sr.StatregError, match=cause):
        sr.fit("y ~ x + factor(k) + g", d).predict(d.assign(**change))


@pytest.mark.parametrize(
    "term", ["lag(x)", "I(x.rank())", "I(x.rank() > 140)", "pd.qcut(x, 3)", "winsorised(x)", "I(site %in% wave)"]
)
def test_terms_that_depend_on_other_rows_do_not_predict(d, term, recwarn):
    def winsorised(x):
        return x.clip(upper=x.mean() + 2 * x.std())

    m = sr.fit(f"y ~ {term}", d)
    with pytest.raises(sr.StatregError, match="other rows"):
        m.predict(d)


def test_the_callers_names_are_captured_at_the_fit(d, monkeypatch):
    knots, scale, log, x = [0.0], lambda values: 1 / 0, math.log, 3  # noqa: F841

    def shifted(values):
        return (values + len(knots)) ** 2

    m = sr.fit("y ~ ns(z, knots=knots) + powered(x) + scale(u) + log(w) + shifted(k)", d)
    knots.append(1.0)
    monkeypatch.setitem(globals(), "POWER", 3)
    assert_allclose(m.predict(d), m.fittedvalues)


def test_names_are_found_where_the_formula_is_written(d):
    def wrapper(formula, degree=9):
        return sr.fit(formula, d)

    def call(work, order=9):
        return work()

    order = 2  # noqa: F841
    assert len(wrapper("y ~ poly(x, order)").params) == 3
    assert len(call(lambda: sr.fit("y ~ poly(x, order)", d)).params) == 3


def test_row_wise_values_come_only_from_the_data(d):
    outside, table = d.x * 2, {"v": d.x}  # noqa: F841
    for term in ("outside", "I(outside + z)", "I(table['v'])", "I(table['v'] + z)"):
        with pytest.raises(sr.StatregError, match="column"):
            sr.fit(f"y ~ {term}", d)


def test_a_fit_with_the_callers_function_works_in_another_process(d):
    def bent(x):
        return np.sqrt(1 + x * x)

    m = sr.fit("y ~ bent(x) + ns(z, 3) * g", d, "huber")
    code = "import pickle, sys; m, d = pickle.load(sys.stdin.buffer); m.anova(); print(m.predict(d).sum())"
    done = subprocess.run([sys.executable, "-c", code], input=pickle.dumps((m, d)), capture_output=True, check=True)
    assert float(done.stdout) == pytest.approx(m.fittedvalues.sum())


def test_one_bad_new_row_does_not_stop_the_others(d):
    with pytest.warns(sr.StatregWarning, match=r"log\(w\) .* 2 new rows"):
        assert sr.fit("y ~ log(w)", d).predict({"w": [0, -1, 2]}).isna().tolist() == [True, True, False]


def test_dates_of_any_kind(d):
    d["t"] = pd.date_range("2021-01-01", periods=150)
    for data in (d, d.assign(t=d.t.dt.date)):
        m = sr.fit("y ~ t", data)
        for new in (
            {"t": [datetime.date(2021, 1, 3)]},
            {"t": "2021-01-03"},
            d.iloc[2],
            d[2:3],
            pl.DataFrame({"t": [datetime.date(2021, 1, 3)]}),
        ):
            assert m.predict(new).item() == pytest.approx(m.fittedvalues[2])


def test_a_series_named_after_the_variable_is_a_column(d):
    m = sr.fit("y ~ x", d)
    pd.testing.assert_series_equal(m.predict(d.x[5:9]), m.fittedvalues[5:9])
    for column in (pl.from_pandas(d.x), d.x.rename(None)):
        assert_allclose(m.predict(column), m.fittedvalues)
    with pytest.raises(sr.StatregError, match="no column 'x'.*columns are 'z'"):
        m.predict(d.z)
