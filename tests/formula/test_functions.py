"""Every formula function against R. reference/functions.R computed the stored values."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import make_data, quietly

import statreg as sr
from statreg.data.frames import Source
from statreg.data.levels import Tally
from statreg.data.values import as_number
from statreg.design import Whole
from statreg.formula.evaluate import evaluate, learn
from statreg.formula.expression import parse_expression
from statreg.formula.functions import FUNCTIONS
from statreg.formula.interpreter import TransformState
from statreg.formula.scope import capture
from statreg.formula.tokens import tokenise
from statreg.formula.transforms import LEARNERS

HERE = Path(__file__).parent.with_name("reference")
FROM_R = json.loads((HERE / "functions.json").read_text())
NOT_IN_R = {"exp2", "exp10", "ceil", "center", "standardize", "cr", "cs", "cc", "C"}

table = pd.read_csv(HERE / "functions.csv", dtype={"text": str}, parse_dates=["day", "moment"])
table["moment"] = table.moment.dt.tz_localize("America/New_York")
table["grade"] = pd.Categorical(table.grade, ["low", "unused", "mid", "high"], ordered=True)


def value_of(text):
    frame, state = Source(table).frame(), TransformState(partitioned=False)
    expression = parse_expression(text, tokenise(text), list(table))
    state.captured.update(capture(expression, len(table), {}))
    learn(expression, Whole(frame), lambda frame: None, state)
    return evaluate(expression, frame, state, fitting=True)


@pytest.mark.parametrize("text", FROM_R)
def test_agrees_with_r(text):
    value, expected = value_of(text), FROM_R[text]
    if "levels" not in expected:
        numbers = np.array(expected["values"], float)
        assert_allclose(
            as_number(value).reshape(len(table), -1), numbers, rtol=1e-13, atol=1e-13 * (numbers.shape[1] > 1)
        )
        return
    levels = Tally.of(value, value.codes[value.codes >= 0]).learn(text)
    names = dict(zip(levels, map(str, value.shown or levels)))
    assert list(names.values()) == expected["levels"]
    assert [names[value.levels[code]] if code >= 0 else None for code in value.codes] == expected["values"]


def test_every_function_that_r_has_is_compared():
    called = set(re.findall(r"([\w.]+)\(", " ".join(FROM_R)))
    assert {*FUNCTIONS, *LEARNERS} - called == NOT_IN_R


def test_a_contrast_matrix_without_an_intercept_gives_every_level(d):
    m = sr.fit("y ~ 0 + C(g, cbind(c(1, 0, -1), c(0, 1, -1)))", d)
    assert_allclose(m.params, d.groupby("g").y.mean())


@pytest.mark.parametrize("term", ["as.numeric(g)", "I(g >= 'c')", "as.numeric(factor(h))"])
def test_a_factors_order_is_that_of_the_fit(d, term):
    d = d.assign(h=d.g, g=pd.Categorical(d.g, ["b", "c", "a"], ordered=True))
    m = sr.fit(f"y ~ {term}", d)
    for level, rows in d.groupby("h"):
        assert m.predict({"g": level, "h": level}).item() == pytest.approx(m.fittedvalues[rows.index[0]])


def test_lag_keeps_to_its_unit(d):
    d.loc[7, "x"] = np.nan
    by_hand = sr.fit("y ~ before", d.assign(before=d.groupby("site").x.shift(2)))
    assert_allclose(quietly(sr.fit, "y ~ lag(x, 2, by=site)", d).params, by_hand.params)
    with pytest.raises(sr.StatregError, match="by="):
        sr.fit("y ~ lag(x)", d, cluster="site")
    series = quietly(sr.fit, "y ~ lag(x, by=NULL)", d, cluster="site")
    assert_allclose(series.params, sr.fit("y ~ before", d.assign(before=d.x.shift())).params)
    with pytest.raises(sr.StatregError, match="without quotes"):
        sr.fit("y ~ lag(x, by='site')", d)


def test_a_spline_on_a_column_that_is_nearly_all_zeros():
    d = make_data(200).assign(gift=np.maximum(np.arange(200) - 179, 0))
    knots = np.quantile(np.arange(1, 20), [1 / 3, 2 / 3]).tolist()  # noqa: F841
    assert_allclose(sr.fit("y ~ ns(gift, 3)", d).params, sr.fit("y ~ ns(gift, knots=knots)", d).params)


def test_arithmetic_on_dates(d):
    d = d.assign(start=pd.Timestamp("2021-01-01"), end=pd.date_range("2021-01-01", periods=150, freq="36h"))
    m = sr.fit("y ~ I((end - start).dt.days)", d)
    assert_allclose(m.params, np.polyfit(np.floor(1.5 * d.index), d.y, 1)[::-1])


def test_a_failure_on_missing_values_says_so(d):
    d.loc[0, "x"] = np.nan
    with pytest.raises(sr.StatregError, match="missing values in x"):
        sr.fit("y ~ I(x.astype(int))", d)


def test_a_basis_is_refused_before_it_is_built(d, monkeypatch):
    monkeypatch.setattr(sr.limits, "ARRAY_BYTES", 8 * 150 * 100)
    monkeypatch.setattr(sr.formula.bases, "TRANSFORMS", None)
    for terms in ("poly(x, 40)", "bs(x, 20) + ns(z, 20)"):
        with pytest.raises(sr.StatregError, match="The bases.*past the limit"):
            sr.fit(f"y ~ {terms}", d)


def test_as_date_takes_the_day_where_the_moment_is():
    assert value_of("as.Date(moment)").tolist() == value_of("as.Date(moment, tz='America/New_York')").tolist()
