"""Formulas as people write them. Each is set against the same model with its columns computed beforehand."""

import itertools

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import make_data, quietly

import statreg as sr

d = make_data(60).assign(a=np.arange(60) % 7, h=list("pq") * 30, t=pd.date_range("2020-01-01", periods=60))


def design(m):
    return m._fit.data.design.block.X


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("I(a^2)", d.a**2),
        ("I(w^(2+a))", d.w ** (2 + d.a)),
        ("I(-a^2)", -(d.a**2)),
        ("exp10(x)", 10**d.x),
        ("log(w, 2)", np.log2(d.w)),
        ("log(w, base = k + 1)", np.log(d.w) / np.log(d.k + 1)),
        ("log (w)", np.log(d.w)),
        ("np.log1p(w)", np.log1p(d.w)),
        ("{x * z}", d.x * d.z),
        ("I((a > 3) + (x > 0))", (d.a > 3) * 1 + (d.x > 0)),
        ("I(a > 3 & x < 0 | !(z < 1))", (d.a > 3) & (d.x < 0) | (d.z >= 1)),
        ("I(3 * a %% 2 + 10 * a %/% 3)", 3 * (d.a % 2) + 10 * (d.a // 3)),
        ("I(x * a %in% 2:4)", d.x * d.a.between(2, 4)),
        ("I(g %in% c('a', 'c'))", d.g != "b"),
        ("ifelse(g == “a”, x, 2L)", d.x.where(d.g == "a", 2)),
        ("np.where(x > 0, 'up', 'down')", d.x > 0),
        ("pmax(x, 0)", d.x.clip(0)),
        ("I(x - mean(x[g == 'a']))", d.x - d.x[d.g == "a"].mean()),
        ("I(x / x.abs().max())", d.x / d.x.abs().max()),
        ("scale(x)", (d.x - d.x.mean()) / d.x.std()),
        ("center(Q('x'))", d.x - d.x.mean()),
        ("as.numeric(factor(a + 10))", d.a + 10),
        ("cut(x, c(-9, 0, 9), labels = FALSE)", 1 + (d.x > 0)),
        ("I(factor(k) == '2')", d.k == 2),
        ("I(t > median(t))", d.index >= 30),
        ("I(t >= '2020-02-01')", d.index >= 31),
        ("I(t.dt.day)", d.t.dt.day),
        ("I(" + " + ".join(["x"] * 600) + ")", 600 * d.x),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_expressions(term, values):
    assert_allclose(design(sr.fit(f"y ~ {term}", d))[:, 1], np.asarray(values, float), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(("left", "values"), [("y - z", d.y - d.z), ("y^2", d.y**2), ("1/y", 1 / d.y), ("-y", -d.y)])
def test_the_left_side_is_arithmetic(left, values):
    assert_allclose(sr.fit(f"{left} ~ x", d).params, sr.fit("v ~ x", d.assign(v=values)).params)


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("x %in% h", "Intercept x:h[p] x:h[q]"),
        ("z * x %in% h", "Intercept z x:h[p] x:h[q] z:x:h[p] z:x:h[q]"),
        ("h / x", "Intercept h[T.q] h[p]:x h[q]:x"),
        ("(x + z + u)^2 - x:u", "Intercept x z u x:z z:u"),
        ("x:z + u − 1", "u x:z"),
        ("0 + I(x > 0)", "I(x>0)[False] I(x>0)[True]"),
        ("C(k, sum)", "Intercept C(k,sum)[S.1] C(k,sum)[S.2]"),
        (
            "C(k, contr.treatment(base=2))",
            "Intercept C(k,contr.treatment(base=2))[T.1] C(k,contr.treatment(base=2))[T.3]",
        ),
        ("relevel(h, 'q')", "Intercept relevel(h,'q')[T.p]"),
        ("factor(h, labels=c('u', 'v'))", "Intercept factor(h,labels=c('u','v'))[T.v]"),
        ("factor(k + 0.0)", "Intercept factor(k+0.0)[T.2] factor(k+0.0)[T.3]"),
        ("(x + offset(z)) * u", "Intercept x u x:u"),
    ],
)
def test_terms_and_their_names(right, names):
    assert [name.replace(" ", "") for name in sr.fit(f"y ~ {right}", d).params.index] == names.split()


@pytest.mark.parametrize(
    "right", ["g * x", "g:h", "0 + g:x + h", "x:g + g + I(x**2)", "bs(x, df=4):h + poly(z, 2)", "C(g, Helmert) * h"]
)
def test_columns_are_formulaics(right):
    m, theirs = sr.fit(f"y ~ {right}", d), model_matrix(right, d)
    assert list(m.params.index) == list(theirs)
    assert_allclose(design(m), theirs, atol=1e-12)


@pytest.mark.parametrize(
    "name", ["Sepal.Length", "class", "lambda", "größe", "µg", "m²", "C", "I", "log", "np", "`a b`", "`a-b`", "`1`"]
)
def test_awkward_names(name):
    frame = d.rename(columns={"w": name.strip("`")}).assign(a_b=1.0)
    m = sr.fit(f"y ~ {name} + center({name}):x + I(np.log({name}) + log({name})) + C(h)", frame)
    assert_allclose(m.params, sr.fit("y ~ w + center(w):x + I(2 * log(w)) + h", d).params)


def test_columns_named_like_coefficients_stay_apart():
    frame = pd.DataFrame({"y": d.y, "Intercept": d.x, "log(w)": d.z, "w": d.w, 0: d.u, "x`; 1/0": d.a})
    assert list(sr.fit("y ~ . + log(w)", frame).params.index) == [
        "Intercept",
        "`Intercept`",
        "`log(w)`",
        "w",
        "0",
        "x`; 1/0",
        "log(w)",
    ]


def test_the_dot_leaves_out_the_response_and_the_options():
    frame = d[["y", "x", "w", "z"]].rename(columns={"y": "my.y"})
    m = sr.fit("scale(`my.y`) ~ . - z", frame, weights="w")
    assert list(m.params.index) == ["Intercept", "x"]
    assert list(sr.fit("x ~ .", frame).update("z ~ .").params.index) == ["Intercept", "my.y", "w"]


def test_harmless_slips_warn():
    for right, cause in [("x + y", "response"), ("x - z", "removes nothing"), ("log(x)", "has no value in")]:
        with pytest.warns(sr.StatregWarning, match=cause):
            assert len(sr.fit(f"y ~ {right}", d).params) == 2


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ x + x^2", r"write I\(x\*\*2\)"),
        ("y ~ x * x", r"write I\(x\*\*2\)"),
        ("y ~ 2:x", r"write I\(2 \* x\)"),
        ("y ~ x / 100", r"write I\(x / 100\)"),
        ("y ~ . - Z", "no column 'Z'.*Did you mean 'z'"),
        ("y ~ log(W)", "no column 'W'"),
        ("y ~ x + (1 | g)", "random effects"),
        ("y ~ x z", "operator is missing"),
        ("y ~ x +", "must follow"),
        ("y ~ log(x", "never closed"),
        ("y = x", "tilde"),
        ("~ x", "no response"),
        ("y ~ 0", "no terms"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ splines::ns(x, 3)", "alone"),
        ("y ~ np.log(w, x)", "takes 1"),
        ("y ~ log(a)", r"log\(a\) is infinite in 9 rows"),
        ("y ~ poly(a, 7)", "8 different values"),
        ("y ~ poly(x, z, degree=2)", "one variable"),
        ("y ~ scale(x * 0)", "2 different values"),
        ("y ~ log(g)", "labels"),
        ("g ~ x", 'method="logistic"'),
        ("y ~ relevel(factor(a), 3)", "level or its place"),
        ("y ~ offset(x):z", "offset"),
        ("y ~ mean(x)", "one value for each row"),
        ("y ~ I((lambda v: v)(x))", "Define it outside"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "nest"),
        ("y ~ " + " * ".join(f"I(x + {k})" for k in range(40)), "expand"),
        ("y ~ (" + " + ".join(f"I(x + {k})" for k in range(14)) + ")^14", "at most 12"),
        ("y ~ " + ":".join(f"factor(x + {k})" for k in range(5)), "columns, past the limit"),
        ("y ~ " + ":".join(f"I(x > 0.{k})" for k in range(10)), "margins"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named(formula, cause):
    with pytest.raises(sr.StatregError, match=cause) as caught:
        sr.fit(formula, d)
    assert "\x1b" not in str(caught.value)


def test_errors_point_at_the_place():
    with pytest.raises(sr.StatregError) as caught:
        sr.fit("y ~ x + log(nope) + z", d)
    text, caret = str(caught.value).splitlines()[-2:]
    assert text[caret.index("^") :].startswith("nope")


def test_twenty_thousand_columns():
    wide = pd.DataFrame(np.random.default_rng(0).standard_normal((20, 20_001))).add_prefix("x")
    typed = sr.fit("x0 ~ " + " + ".join(wide.columns[1:]), wide, "lasso", lam=0.5)
    pd.testing.assert_series_equal(typed.params, sr.fit("x0 ~ .", wide, "lasso", lam=0.5).params)
    assert len(str(typed.summary()).splitlines()) < 60


VARIABLES = {
    "x": lambda f: f[["x"]],
    "I(a^2)": lambda f: f[["a"]].astype(float) ** 2,
    "log(w)": lambda f: np.log(f[["w"]].astype(float)),
    "poly(z, 2, raw=TRUE)": lambda f: np.column_stack([f.z, f.z**2]),
    "g": lambda f: pd.get_dummies(f.g),
    "h": lambda f: pd.get_dummies(f.h),
    "factor(k)": lambda f: pd.get_dummies(f.k),
}
DTYPES = {
    "a": ["int8", "Int64", "float32", "int64[pyarrow]"],
    "g": ["object", "string", "category"],
    "w": ["float64", "object"],
}


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(list(VARIABLES)), min_size=1, max_size=3, unique=True), min_size=1, max_size=4),
    st.booleans(),
    st.fixed_dictionaries({name: st.sampled_from(kinds) for name, kinds in DTYPES.items()}),
    st.integers(0, 99),
)
def test_a_design_spans_the_products_of_its_variables(terms, intercept, dtypes, seed):
    frame = make_data(150, seed).assign(a=np.arange(150) % 100, h=list("pq") * 75).astype(dtypes).set_axis([0, 1] * 75)
    frame["y"] = frame.y.mask(np.arange(150) % 9 == 0)
    ours = design(quietly(sr.fit, f"y ~ {int(intercept)} + " + " + ".join(map(":".join, terms)), frame))
    used, columns = frame.dropna(), [np.ones(133)] * intercept
    for term in terms:
        columns += [
            np.prod(parts, axis=0)
            for parts in itertools.product(*(np.asarray(VARIABLES[v](used), float).T for v in term))
        ]
    spans = [part / (np.abs(part).max(axis=0) + 1e-300) for part in (ours, np.column_stack(columns))]
    assert len({np.linalg.matrix_rank(part) for part in (*spans, np.hstack(spans))}) == 1


PIECES = "x g a t k . ( ( ) ) + + - * : / ^ 2 0 1 , ~ | > %in% %% ! = [ ] { ` '  'a'"
PIECES += " log( I( poly( factor( offset( C( ns( cut( scale("


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=7))
def test_any_text_gives_a_fit_or_our_error(pieces):
    text = " ".join(pieces)
    try:
        m = quietly(
            sr.fit, f"y ~ {text}" + ")" * max(text.count("(") - text.count(")"), 0), d[["y", "x", "g", "a", "t", "k"]]
        )
    except sr.StatregError:
        return
    assert np.isfinite(m.fittedvalues).all()
