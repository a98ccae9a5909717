"""estimate, means, contrasts and margins by group. test_against_r.py has emmeans' and marginaleffects' answers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import expit, logit, ndtr, ndtri
from statsmodels.stats.multitest import multipletests
from support import ONE_EQUATION, fit, make_data, quietly

import statreg as sr
from statreg.inference import reference_grid
from statreg.inference.largest_t import against_one, all_pairs

NUMBERS = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]


@pytest.mark.parametrize("errors", [{}, {"cluster": "site"}, {"sampling_weights": "w"}])
@pytest.mark.parametrize("method", ONE_EQUATION)
def test_all_four_agree_with_the_coefficients(d, method, errors):
    m = fit(method, d, **errors)
    wanted = m.tidy(alpha=0.1).set_index("term").loc[["g[T.b]", "g[T.c]"], NUMBERS]
    assert_allclose(m.estimate(["g[T.b]", "g[c]"], alpha=0.1)[NUMBERS], wanted)
    assert_allclose(m.contrasts("g", against="a", adjust=None, alpha=0.1)[NUMBERS], wanted, rtol=1e-6)
    band = m.predict({"x": [1] * 3, "z": [2] * 3, "g": list("abc")}, "confidence", 0.1)
    assert_allclose(m.means("g", at={"x": 1, "z": 2}, alpha=0.1)[["estimate", "conf_low", "conf_high"]], band)
    whole = m.update(data=d.assign(one=1)).margins(by="one", alpha=0.1)
    assert_allclose(whole[NUMBERS], m.margins(alpha=0.1)[NUMBERS])


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("x^z + 2^-x - z**2", lambda x, z: x**z + 2**-x - z**2),
        ("exp(x) * log(x) / sqrt(abs(z))", lambda x, z: np.exp(x) * np.log(x) / np.sqrt(abs(z))),
        (
            "np.log1p(x) + expm1(z) * log2(x) - log10(x)",
            lambda x, z: np.log1p(x) + np.expm1(z) * np.log2(x) - np.log10(x),
        ),
        ("sin(x) * cos(z) + atan(x / z) + tanh(z)", lambda x, z: np.sin(x) * np.cos(z) + np.arctan(x / z) + np.tanh(z)),
        ("qnorm(plogis(x)) + qlogis(pnorm(z))", lambda x, z: ndtri(expit(x)) + logit(ndtr(z))),
    ],
)
def test_the_delta_method(d, text, function):
    m = fit("ols", d, "x + z")
    gradient = approx_fprime(m.params.to_numpy(), lambda b: function(b[1], b[2]), 1e-8)
    row = m.estimate({"mine": text}).iloc[0]
    assert row.term == "mine"
    assert [row.estimate, row.std_error**2] == pytest.approx(
        [function(*m.params[1:]), gradient @ m.cov_params() @ gradient], rel=1e-5
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').getcwd()", "not a coefficient"),
        ("x.real", "not a coefficient"),
        ("exp(zz)", "'zz'.*Did you mean 'z'"),
        ("x = z", "use test"),
        ("[x, z][0]", "not an expression"),
        ("exp", "not a coefficient"),
        ("coefficient_0", "not a coefficient"),
        ("g", r"several coefficients.*g\[T.b\]"),
        ("1 + 2", "names no coefficient"),
        ("x" + "+x" * 5000, "not an expression"),
        (3, "takes text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_expression_is_only_arithmetic(d, text, message):
    with pytest.raises(sr.StatregError, match=message):
        fit("ols", d).estimate(text)


def test_what_is_not_estimable_is_nan_with_the_reason(d):
    m = quietly(fit, "ols", d[(d.g != "c") | (d.k != 3)], "g * factor(k) + z")
    with pytest.warns(sr.StatregWarning, match="No mean for 3, c: .*levels that no row has"):
        assert m.means("g", by="k").estimate.isna().tolist() == [False] * 8 + [True]
    with pytest.warns(sr.StatregWarning, match="No contrast for c - a, c - b"):
        found = m.contrasts("g")
    assert found.p_value.iloc[0] == pytest.approx(quietly(m.contrasts, "g", adjust=None).p_value.iloc[0])
    with pytest.warns(sr.StatregWarning, match=r"No estimate for log\(z\): it has no finite value"):
        assert m.estimate(["log(z)", "z"]).estimate.isna().tolist() == [True, False]


def test_a_penalised_fit_gets_estimates_but_no_tests(d):
    m = fit("ols", d, penalty="ridge", lam=0.1)
    for frame in (m.estimate("x + z"), m.means("g"), m.contrasts("g")):
        assert frame.std_error.notna().all()
        assert frame[["p_value", "conf_low"]].isna().all(axis=None)
        assert "infer()" in str(frame)


def test_ratios(d):
    m = fit("logistic", d)
    odds = m.contrasts("g", adjust=None, exponentiate=True)
    assert odds.contrast.tolist() == ["b / a", "c / a", "c / b"]
    assert_allclose(odds[NUMBERS][:2], m.tidy(exponentiate=True)[NUMBERS][3:])
    assert_allclose(m.estimate("g[T.c] - g[T.b]", exponentiate=True)[NUMBERS], odds[NUMBERS][2:])
    counts = fit("negbin", d)
    assert_allclose(counts.margins(compare="ratio")[NUMBERS], counts.tidy(exponentiate=True)[NUMBERS][1:])
    with pytest.raises(sr.StatregError, match="no meaning"):
        fit("probit", d).contrasts("g", exponentiate=True)
    with pytest.warns(sr.StatregWarning, match="differ in sign"):
        assert fit("ols", d.assign(y=d.y - 1.4)).margins("x", compare="ratio").estimate.isna().all()


@pytest.mark.parametrize(("adjust", "theirs"), [("holm", "holm"), ("bonferroni", "bonferroni"), ("fdr", "fdr_bh")])
def test_general_adjustments(d, adjust, theirs):
    m = fit("ols", d, "x + z + u + g + w")
    names = list(m.params.index)
    assert_allclose(m.estimate(names, adjust=adjust).p_value, multipletests(m.pvalues, method=theirs)[1])


@pytest.mark.parametrize("count", [2, 3, 12, 100])
@pytest.mark.parametrize("df", [1, 2.5, 30, 5000, np.inf])
def test_the_studentised_range(count, df):
    t = np.array([0.3, 2, 4.5])
    wanted = stats.studentized_range.sf(t * np.sqrt(2), count, df)
    assert_allclose(all_pairs(count).tail(t, np.full(3, df)), wanted, rtol=1e-5)
    critical = all_pairs(count).critical_values(0.05, np.array([df]))
    assert stats.studentized_range.sf(critical * np.sqrt(2), count, df) == pytest.approx(0.05, rel=1e-5)


def test_tiny_p_values_keep_their_digits():
    t, df = np.array([0, 8, 30, 30, 1e6]), np.array([5, 1e4, 1e4, 7, 3])
    assert_allclose(all_pairs(2).tail(t, df), 2 * stats.t.sf(t, df), rtol=1e-6)
    assert_allclose(against_one(np.eye(4)).tail(t[1:2], np.array([np.inf])), 8 * ndtr(-8), rtol=1e-6)


def test_dunnett_in_a_one_way_layout():
    d = make_data(90).assign(h=lambda t: t.wave % 5 * (t.wave < 12))
    theirs = stats.dunnett(*(d.y[d.h == h] for h in range(1, 5)), control=d.y[d.h == 0], random_state=0)
    ours = sr.fit("y ~ factor(h)", d).contrasts("h", against=0)
    assert_allclose(ours.p_value, theirs.pvalue, atol=1e-3)  # theirs is by simulation
    assert_allclose(ours.conf_low, theirs.confidence_interval().low, atol=1e-2)
    assert "Dunnett" in str(ours)


@pytest.mark.parametrize("weights", ["equal", "observed"])
def test_averaging_term_by_term_equals_the_whole_grid(d, monkeypatch, weights):
    m = fit("poisson", d, "g * factor(k) + factor(wave) + C(site %% 3 == 0, Sum):x + offset(k / 9 + u / 9)", freq="k")
    whole = m.means("g", weights=weights)
    monkeypatch.setattr(reference_grid, "ONE_GRID", 0)
    pd.testing.assert_frame_equal(m.means("g", weights=weights), whole)
    repeated = m.update(data=d.loc[d.index.repeat(d.k)], freq=None)
    assert_allclose(repeated.means("g", weights=weights)[NUMBERS], whole[NUMBERS], rtol=1e-6)


def test_a_grid_that_could_never_be_built():
    rng = np.random.default_rng(0)
    d = pd.DataFrame({f"f{j}": pd.Categorical(rng.integers(50, size=4000)) for j in range(8)}).assign(
        y=rng.random(4000)
    )
    m = sr.fit("y ~ .", d)
    assert m.means("f0", weights="observed").estimate @ (
        d.f0.value_counts(sort=False) / 4000
    ).to_numpy() == pytest.approx(d.y.mean())


def test_labels_and_order(d):
    d = d.assign(smoker=1 * (d.u > 0), estimate=d.k.map({1: "low", 2: "mid-way", 3: "top"}))
    m = fit("ols", d, 'relevel(g, "b") + smoker + estimate + x')
    found = m.means(["g", "smoker"], by="estimate")
    assert list(found.columns) == ["by_estimate", "g", "smoker", *NUMBERS]
    assert found.iloc[:3, :3].to_numpy().tolist() == [["low", "b", 0], ["low", "b", 1], ["low", "a", 0]]
    assert m.contrasts("estimate").contrast.tolist() == ["(mid-way) - low", "top - low", "top - (mid-way)"]
    assert m.contrasts(["g", "smoker"], against=("a", 1)).contrast.iloc[0] == "(b, 0) - (a, 1)"
    assert m.contrasts("x", at={"x": [0, 2.5]}).estimate.item() == pytest.approx(2.5 * m.params["x"])
    assert f"x = {d.x.mean():.4g}" in " ".join(str(m.means("g")).split())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.means("gg"), "Did you mean 'g'"),
        (lambda m: m.means("g", by="g"), "both"),
        (lambda m: m.means("g", at={"x": []}), "at= must give x"),
        (lambda m: m.means("g", at={"g": "d"}), "has not seen"),
        (lambda m: m.contrasts("x"), "only one value of x"),
        (lambda m: m.contrasts("g", against="A"), "Did you mean 'a'"),
        (lambda m: m.contrasts("g", adjust="dunnett"), "against="),
        (lambda m: m.estimate("x", adjust="tukey"), "adjust="),
        (lambda m: m.margins(by="sight"), "for by=.*'site'"),
        (lambda m: m.margins(compare="odds"), "compare="),
    ],
)
def test_mistakes_are_named(d, call, message):
    with pytest.raises(sr.StatregError, match=message):
        call(fit("ols", d))


def test_margins_by_several_columns_with_gaps_and_weights(d):
    d["half"] = pd.Series(np.where(d.u > 0, "top", "bottom")).where(d.index > 4)
    m = fit("logistic", d, sampling_weights="w")
    with pytest.warns(sr.StatregWarning, match="missing in 5 rows"):
        found = m.margins(["x", "g"], by=["half", "k"], at={"z": [0, 1]})
    assert list(found.columns) == ["half", "k", "term", *NUMBERS, "z"]
    rows = d.query("half == 'top' and k == 2").assign(z=1)
    wanted = np.average(m.predict(rows.assign(g="c")) - m.predict(rows.assign(g="a")), weights=rows.w)
    assert found.query("half == 'top' and k == 2 and z == 1 and term == 'g[T.c]'").estimate.item() == pytest.approx(
        wanted
    )


def test_a_column_names_the_terms_that_are_made_of_it(d):
    m = fit("ols", d, "ns(x, 3) + factor(k) * z * g + np.log(w)")
    assert_allclose(m.test("x"), m.test("ns(x, 3)"))
    assert_allclose(m.test("g:k:z"), m.test("factor(k):z:g"))
    assert m.estimate("z:k[2] + log(w)").estimate.item() == m.params["factor(k)[T.2]:z"] + m.params["np.log(w)"]
    assert m.estimate("C(k)[T.3]").estimate.item() == m.params["factor(k)[T.3]"]
    assert len(m.summary(terms=["x", "k"]).to_frame()) == 5
    assert_allclose(m.margins("factor(k)").estimate, m.margins("k").estimate)
    assert m.update(penalty="lasso", lam=9, keep=["x", "k"]).selected == ["ns(x, 3)", "factor(k)"]


def test_a_transformed_variable_is_not_taken_for_its_column(d):
    m = fit("ols", d, "x * scale(z) + I(u > 0)")
    for call in (
        lambda: m.margins("x", at={"scale(z)": 1}),
        lambda: m.margins("scale(z)"),
        lambda: m.margins("x", by="I(u > 0)"),
        lambda: m.means("I(u > 0)"),
    ):
        with pytest.raises(sr.StatregError, match="It has x, z, u"):
            call()


def test_levels_that_differ_by_a_t_stay_apart(d):
    m = sr.fit("y ~ 0 + g", d.assign(g=d.g.replace({"b": "T.a"})))
    assert m.estimate("g[T.a] - g[a]").estimate.item() == m.params["g[T.a]"] - m.params["g[a]"]


def test_a_group_that_separation_decides_has_no_error(d):
    m = quietly(fit, "logistic", d.assign(event=d.event.where(d.g != "c", 1)))
    with pytest.warns(sr.StatregWarning, match="separation decides every row"):
        assert m.margins("x", by="g").std_error.isna().tolist() == [False, False, True]


def test_a_huge_estimate_keeps_its_error_and_df(d):
    m = fit("ols", d.assign(y=d.y * 500), cluster="site")
    row = m.estimate("exp(x)").iloc[0]
    assert row.std_error == pytest.approx(row.estimate * m.bse["x"])
    assert row.estimate > 1e160
