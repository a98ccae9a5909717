"""formulaic builds the design, and the fast path fills the same numbers."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import make_data, quietly

import statreg as sr
from statreg.design.matrix import as_dense


def table(n):
    d = make_data(n)
    return d.assign(h=np.where(d.u > 0, "p", "q"), many=(d.site + 25 * (d.wave % 2)).astype("category"))


SMALL, TALL = table(120), table(2100)  # on the tall one, a factor of many levels is kept sparse
VARIABLES = ["x", "z", "g", "h", "many", "I(w ** 2)", "poly(u, 2)", "bs(w, df=4)", "C(k, Sum)", "C(wave % 3, Helmert)"]
TERMS = st.lists(st.lists(st.sampled_from(VARIABLES), min_size=1, max_size=3, unique=True), min_size=1, max_size=5)


def ridge(formula, d):
    return quietly(sr.fit, formula, d, "ridge", lam=1)


@settings(max_examples=120)
@given(TERMS, st.booleans(), st.sampled_from([SMALL, SMALL, TALL]))
def test_the_fast_path_equals_formulaic(terms, intercept, d):
    right = " + ".join([str(int(intercept)), *map(":".join, terms)])
    m, theirs = ridge(f"y ~ {right}", d), formulaic.model_matrix(right, d, context={})
    assert list(m.params.index) == list(theirs.columns)
    assert_allclose(as_dense(m._fit.data.design.block.X), theirs, atol=1e-12)
    pd.testing.assert_frame_equal(pd.DataFrame(m.model_matrix()), theirs.astype(float), atol=1e-12)


def test_only_complete_rows_are_given_and_keep_their_index():
    d = SMALL.assign(x=SMALL.x.mask(SMALL.index == 1), y=SMALL.y.mask(SMALL.index == 2)).rename(lambda row: f"r{row}")
    m = quietly(sr.fit, "y ~ x * g + lag(z) + offset(u)", d)
    X = m.model_matrix()
    assert list(X.index) == list(d.index[3:])
    assert_allclose(X @ m.params + d.u[3:], m.fittedvalues)
    assert list(sr.fit("y ~ x * g", d).model_matrix(d.head(4)).index) == ["r0", "r2", "r3"]


def test_its_model_spec_applies_the_fitted_state_to_other_tables():
    m = sr.fit("y ~ scale(x) * relevel(g, 'b') + ns(z, 3) + C(h, Sum)", SMALL)
    X = pickle.loads(pickle.dumps(m)).model_matrix()
    for new in (SMALL.head(2), pl.from_pandas(SMALL.head(2))):
        assert_allclose(X.model_spec.get_model_matrix(new), np.asarray(X)[:2])
    assert X.model_spec.factor_contrasts["C(h, Sum)"].levels == ["p", "q"]


def test_a_refit_has_only_its_own_columns():
    m = sr.fit("y ~ x + g + C(k, Sum):z", SMALL, "subset", size=3, by="column").refit()
    X = m.model_matrix()
    assert list(X.model_spec.column_names) == list(X.columns) == list(m.params.index)
    assert_allclose(X @ m.params, m.fittedvalues)


def test_names_that_formulaic_would_lose():
    d = SMALL.rename(columns={"x": "Intercept", "z": 1, "u": "log(w)"}).replace({"g": {"b": "__other__"}})
    m = sr.fit("y ~ Intercept + `1` + `log(w)` + log(w) + C(g, Treatment('a'))", d)
    assert list(m.params.index[:5]) == ["Intercept", "`Intercept`", "1", "`log(w)`", "log(w)"]
    expected = [np.ones(120), SMALL.x, SMALL.z, SMALL.u, np.log(SMALL.w), SMALL.g == "b", SMALL.g == "c"]
    assert_allclose(m.model_matrix(), np.column_stack(expected))


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x * g",
        "log(w) ~ 0 + g + I(x**2)",
        "y ~ 1",
        "y ~ {x * z} + {log(w) + log(k)} + `a b` + log(`a b`):C(g, Sum)",
    ],
)
def test_a_formula_object_is_read_as_its_text(formula):
    d = SMALL.assign(**{"a b": SMALL.amount})
    pd.testing.assert_series_equal(sr.fit(formulaic.Formula(formula), d).params, sr.fit(formula, d).params)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [("y ~ I(k^(2 + x))", "exclusive or"), ("y + z ~ x", "one variable"), ("y | k ~ x", "parts"), ("x", "no response")],
)
def test_a_formula_object_that_could_mislead_is_refused(formula, cause):
    with pytest.raises(sr.StatregError, match=cause):
        sr.fit(formulaic.Formula(formula), SMALL)


def test_a_formula_object_is_refused_where_its_text_would_mean_something_else():
    with pytest.raises(sr.StatregError, match="differ on what & and"):
        sr.fit(formulaic.Formula("y ~ I((k | wave) == 0)"), SMALL)
    with pytest.raises(sr.StatregError, match="several parts"):
        sr.fit(formulaic.Formula(lhs="y", rhs="x", weights="w"), SMALL)


def test_a_model_spec_can_be_cut_down_and_says_what_it_needs():
    X = sr.fit("y ~ log(w) + C(g, Treatment('b')) + x", SMALL).model_matrix()
    assert set(X.model_spec.required_variables) == {"w", "g", "x"}
    assert_allclose(X.model_spec.subset("0 + x").get_model_matrix(SMALL), SMALL[["x"]])


def test_env_replaces_the_callers_names_and_lasts_through_update():
    power, outside = 5, np.sin  # noqa: F841
    env = {"power": 2, "half": lambda v: v / 2, "unpicklable": (n for n in range(3))}
    m = sr.fit("y ~ I(x**power)", SMALL, env=env)
    env["power"] = 3
    assert_allclose(m.model_matrix(SMALL).iloc[:, 1], SMALL.x**2)
    assert_allclose(m.update("~ . + half(z)").model_matrix().iloc[:, 1:], np.column_stack([SMALL.x**2, SMALL.z / 2]))
    assert_allclose(m.update(env=env).model_matrix().iloc[:, 1], SMALL.x**3)
    assert_allclose(pickle.loads(pickle.dumps(m)).update(method="huber").model_matrix().iloc[:, 1], SMALL.x**2)
    with pytest.raises(sr.StatregError, match="no function 'outside'.*env="):
        sr.fit("y ~ outside(x)", SMALL, env={})
