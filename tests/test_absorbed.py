"""A fit with absorbed effects is the fit with their dummies."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from panels import as_dummies, make_panel
from support import ONE_EQUATION, fit, quietly

import statreg as sr

pytestmark = pytest.mark.filterwarnings("ignore::statreg.StatregWarning")
ABSORBING = [method for method in ONE_EQUATION if method != "mm"]
SMOOTH = [method for method in ABSORBING if method not in ("lad", "quantile")]
FACTORS = [
    ["firm"],
    ["year", "firm"],
    ["firm", "industry", "year"],
    ["industry:year", "site"],
    ["firm", "year", "site"],
]


@pytest.fixture
def panel():
    return make_panel()


def both(method, d, factors=("firm", "year"), terms="x + z + g", **options):
    absorbed = fit(method, d, f"{terms} | {' + '.join(factors)}", **options)
    if options.get("penalty"):
        options["keep"] = [f"factor({name})" for name in factors]
    return absorbed, fit(method, d, f"{terms} + {as_dummies(factors)}", **options)


def agree(absorbed, dummies, names=("params", "bse", "pvalues"), rtol=2e-6):
    for name in names:
        ours, theirs = getattr(absorbed, name), getattr(dummies, name)
        theirs = theirs[ours.index] if isinstance(ours, pd.Series) else theirs
        assert_allclose(ours, theirs, rtol=rtol, atol=1e-9, err_msg=name)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 999),
    method=st.sampled_from(SMOOTH),
    factors=st.sampled_from(FACTORS),
    weights=st.sampled_from([None, "weights", "freq", "sampling_weights"]),
    lose=st.booleans(),
)
def test_absorbing_equals_dummies(seed, method, factors, weights, lose):
    d = make_panel(seed, 1200 if method in ("logistic", "probit", "binomial") else 300, firms=10)
    if lose:
        d = d.assign(x=d.x.where(d.index % 17 != 3), firm=d.firm.where(d.index % 23 != 5))
    options = {weights: "k" if weights == "freq" else "w"} if weights else {}
    absorbed, dummies = both(method, d, factors, **options)
    if any("biased" in note for note in absorbed.notes):
        return
    agree(absorbed, dummies, ["params", "bse", "llf", "df_resid", "deviance", "rsquared"], 1e-5)
    if method != "huber":  # whose effect is not unique at a level with no row inside delta
        agree(absorbed, dummies, ["fittedvalues"], 1e-5)


@pytest.mark.parametrize("method", ["lad", "quantile"])
@pytest.mark.parametrize(
    "options", [{}, {"weights": "w"}, {"cov_type": "ker"}, {"cov_type": "iid"}, {"cov_type": "nid"}]
)
def test_quantiles(method, options):
    d = make_panel(1, 900)[1:]
    agree(*both(method, d, **options), ["params", "bse", "llf", "df_resid", "fittedvalues"])


def test_against_statsmodels(panel):
    theirs = smf.ols("y ~ x + z + C(firm) + C(site)", panel).fit()
    m = sr.fit("y ~ x + z | firm + site", panel)
    agree(m, theirs, ["params", "bse", "llf", "aic", "df_resid", "rsquared", "rsquared_adj", "resid"])
    effects_only = smf.ols("y ~ C(firm) + C(site)", panel).fit()
    assert m.glance()["rsquared_within"].item() == pytest.approx(1 - theirs.ssr / effects_only.ssr)
    assert m.fvalue == pytest.approx(theirs.f_test("x = 0, z = 0").fvalue)


@pytest.mark.parametrize("method", ["ols", "huber", "poisson", "gamma", "logistic"])
@pytest.mark.parametrize(
    "options",
    [
        *({"cov_type": kind} for kind in ("HC0", "HC1", "HC2", "HC3")),
        {"cov_type": "HAC", "lags": 3},
        *({"cluster": name} for name in ("firm", "industry", "site", ["site", "year"])),
        {"cluster": "firm", "cov_type": "CR3"},
        {"cluster": "site", "cov_type": "CR1", "weights": "w"},
        {"cluster": "industry", "weights": "w"},
    ],
    ids=str,
)
def test_every_covariance(method, options, monkeypatch):
    # With two ways of clustering, negative variances among the dummies would have the whole matrix changed.
    monkeypatch.setattr("statreg.covariance.sandwich._has_negative_variance", lambda *_: False)
    d = make_panel(2, 900)
    d["year"] %= 10  # since CR1 counts the levels of unconnected groups as fixest does
    is_survey = method == "logistic" and "weights" in options  # whose df leave the effects out
    agree(*both(method, d, **options), ["params", "bse"] if is_survey else ["params", "bse", "pvalues"])


def test_cr1_does_not_count_nested_effects(panel):
    absorbed, dummies = both("ols", panel, ["firm", "site"], cluster="industry", cov_type="CR1")
    counted = len(panel) - 4 - panel.site.nunique()
    assert_allclose(absorbed.bse, dummies.bse[absorbed.bse.index] * np.sqrt(dummies.df_resid / counted))


@pytest.mark.parametrize("kind", ["CR1", "CR2"])
def test_one_treated_cluster_has_no_error(panel, kind):
    d = panel.assign(treated=(panel.firm == 5) & (panel.year > 2002))
    assert sr.fit("y ~ treated + x | firm + year", d, cluster="firm", cov_type=kind).bse.isna().tolist() == [
        True,
        False,
    ]


@pytest.mark.parametrize("method", ["ols", "poisson"])
def test_an_event_study_is_against_the_reference_level(panel, method):
    d = panel.query("firm >= 3").assign(treated=lambda d: d.firm % 2)
    short, full = (fit(method, d, f"x + treated{sign}relevel(factor(year), '2002') | firm + year") for sign in ":*")
    assert short.params.index[short.params.isna()].str.endswith("[2002]").tolist() == [True]
    assert_allclose(short.params.dropna(), full.params.dropna())


@pytest.mark.parametrize("method", ["ols", "huber", "gamma", "poisson", "logistic"])
@pytest.mark.parametrize("factors", [["firm"], ["firm", "site"]])
def test_findings_equal_the_dummies(method, factors):
    d = make_panel(3, 1500)[1:]
    absorbed, dummies = both(method, d, factors, cov_type="nonrobust")
    for call in (
        lambda m: m.predict(d[:9], interval="confidence"),
        lambda m: m.margins(["x", "g"]),
        lambda m: m.margins("x", by="site", at={"z": 1}),
        lambda m: m.means("g"),
        lambda m: m.means("g", weights="observed"),
        lambda m: m.contrasts("g", against="a"),
        lambda m: m.test("x = z, g[T.b] = 0"),
        lambda m: m.anova().loc[["x", "g"]],
        lambda m: m.vif().loc[["x", "z"], ["vif"]].iloc[1:].round(1),
        lambda m: sr.anova(m, m.update("~ . - g")),
        lambda m: m.augment(),
        lambda m: m.score(d[:50]),
        lambda m: m.validate(3),
        lambda m: m.bootstrap(5).query("term == 'x'"),
    ):
        assert_allclose(*(call(m).select_dtypes("number") for m in (absorbed, dummies)), rtol=2e-5, atol=1e-8)
    if method != "huber":
        assert_allclose(*(m.conf_int(method="profile").loc[["x", "z"]] for m in (absorbed, dummies)), rtol=1e-4)


@pytest.mark.parametrize(
    ("method", "options"), [("ols", {"cov_type": "HC3"}), ("huber", {"cov_type": "HC1"}), ("lad", {})]
)
def test_one_factor_s_effects_have_a_sandwich(panel, method, options):
    absorbed, dummies = both(method, panel[1:], ["firm"], **options)
    assert_allclose(*(m.predict(panel[1:9], interval="confidence") for m in (absorbed, dummies)), rtol=1e-6)


def test_clustered_predictions_have_no_interval(panel):
    m = fit("ols", panel, "x | firm", cluster="firm")
    with pytest.warns(sr.StatregWarning, match="absorbed effects have no errors"):
        assert m.predict(panel[:3], interval="confidence")["lower"].isna().all()


def test_the_effects_add_up_to_the_fit(panel):
    m = sr.fit("y ~ x | year + firm:g", panel)
    effects = {name: dict(zip(rows.level, rows.estimate)) for name, rows in m.fixed_effects().groupby("factor")}
    cells = [effects["firm:g"][cell] for cell in zip(panel.firm, panel.g)]
    assert_allclose(m.fittedvalues, m.params["x"] * panel.x + panel.year.map(effects["year"]) + cells)
    assert effects["year"][2000] == effects["year"][2010] == 0


def test_new_rows(panel):
    m = sr.fit("y ~ x | firm + year", panel)
    with pytest.raises(sr.StatregError, match="firm has the level 99"):
        m.predict({"x": [0], "firm": [99], "year": [2000]})
    new = {"x": [0, 0, 0], "firm": [99, 5.0, None], "year": [2000] * 3}
    assert m.predict(new, unseen="nan").isna().tolist() == [True, False, True]
    with pytest.warns(sr.StatregWarning, match="arbitrary"):
        m.predict({"x": [0], "firm": [0], "year": [2000]})


@pytest.mark.parametrize("method", ["ols", "huber", "lad", "poisson"])
def test_a_term_that_the_effects_explain_is_named(panel, method):
    d = panel.assign(far=1e6 + panel.z, sum=panel.x + panel["size"])
    with pytest.warns(sr.StatregWarning, match="Aliased, so NaN: size, year, sum.*absorbed effects"):
        m = fit(method, d, "size + x + year + far + sum | firm + year")
    clean = fit(method, d, "x + z | firm + year")
    assert_allclose([m.params[["x", "far"]], m.bse[["x", "far"]]], [clean.params, clean.bse], rtol=1e-5)
    assert_allclose(m.predict(d), clean.predict(d), atol=1e-5)
    assert m.margins(["x", "far"]).estimate.isna().tolist() == [True, False]


@pytest.mark.parametrize("method", ["poisson", "negbin", "logistic"])
def test_groups_that_are_fitted_perfectly_are_set_aside(method):
    d = make_panel(4, 1500)[1:]
    d.loc[d.firm.isin([4, 7]) | (d.year == 2003), ["count", "event"]] = 0
    absorbed, dummies = both(method, d)
    agree(absorbed, dummies, ["params", "bse", "llf", "df_resid", "fittedvalues"])
    rows = (d.firm.isin([4, 7]) | (d.year == 2003)).sum()
    assert f"Set aside: 2 levels of firm, 1 level of year ({rows} rows)" in " ".join(absorbed.notes)
    assert np.isneginf(absorbed.fixed_effects().estimate).sum() == 3
    assert np.isfinite(absorbed.margins("x").std_error).all()


@pytest.mark.parametrize("method", ["poisson", "logistic"])
def test_separation_by_a_term(method):
    d = make_panel(5, 1500)[1:]
    d.loc[d.g == "c", ["count", "event"]] = 0
    absorbed, dummies = both(method, d, cov_type="nonrobust")
    assert absorbed.params["g[T.c]"] == -np.inf
    agree(absorbed, dummies, ["params", "bse", "llf", "df_resid", "fittedvalues"])
    assert_allclose(*(m.anova().loc["g"] for m in (absorbed, dummies)), rtol=1e-5)


def test_separation_by_two_factors_together():
    """The only rows that link the two sets of firms are zeros, so the sets can drift apart."""
    d = make_panel(6, 900)[1:]
    links = d[d.firm == 0][:3].assign(year=2000, count=0)
    absorbed, dummies = both("poisson", pd.concat([d, links], ignore_index=True), cov_type="nonrobust")
    agree(absorbed, dummies, ["params", "bse", "llf", "df_resid", "fittedvalues"])


@pytest.mark.parametrize(
    ("method", "penalty"),
    [
        *((method, penalty) for method in ("ols", "huber", "poisson") for penalty in ("ridge", "lasso", "grouplasso")),
        ("logistic", "elasticnet"),
        ("lad", "lasso"),
    ],
)
def test_penalties_leave_the_effects_free(method, penalty):
    d = make_panel(7, 1200)[1:]
    absorbed, dummies = both(method, d, ["firm", "site"], penalty=penalty, lam=0.04)
    agree(absorbed, dummies, ["params", "edf", "deviance", "fittedvalues"], 1e-5)
    tuned = absorbed.update(lam="cv", grid=np.geomspace(1, 0.003, 8), folds=3)
    assert tuned.lam < 0.2
    assert tuned.path.deviance[tuned.path.lam == tuned.lam].item() == pytest.approx(tuned.deviance, rel=1e-4)


def test_tuning_short_panels_does_not_favour_noise():
    """With two rows to a unit, a held-out row mirrors the one that is kept, unless the folds keep units whole."""
    rng = np.random.default_rng(0)
    d = pd.DataFrame(rng.normal(size=(300, 41))).add_prefix("x").assign(unit=np.arange(300) // 2)
    assert len(sr.fit("x0 ~ . | unit", d, "lasso").selected) < 8


@pytest.mark.parametrize("rule", ["loo", "gcv", "bic"])
def test_ridge_s_rules(panel, rule):
    absorbed, dummies = both("ols", panel[1:], ["firm", "site"], penalty="ridge", lam=rule, grid=[1, 0.1, 0.01])
    assert_allclose(absorbed.path, dummies.path, rtol=1e-7)


@pytest.mark.parametrize(("method", "options"), [("ols", {"cluster": "firm"}), ("poisson", {}), ("huber", {})])
def test_dask(panel, method, options):
    d = panel.assign(firm=panel.firm.astype(str), count=panel["count"] * (panel.firm != 4))
    whole, parts = (fit(method, data, "x + g | firm + year", **options) for data in (d, dd.from_pandas(d, 3)))
    agree(parts, whole, ["params", "bse", "llf", "df_resid"])
    assert_allclose(parts.fittedvalues.compute(), whole.fittedvalues, rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x + (1 | firm)", {}, r"random effects.*\| g"),
        ("y ~ x | firm | z", {}, "Instruments"),
        ("y ~ x | firm[z]", {}, "Slopes"),
        ("y ~ | firm", {}, "y ~ 1"),
        ("y ~ x | frim", {}, "firm"),
        ("y ~ x | firm", {"method": "mm"}, "MM regression cannot absorb"),
        ("y ~ x | firm", {"method": "subset"}, "subset cannot absorb"),
        ("event ~ x | firm", {"method": "logistic", "firth": True}, "Firth"),
        ("y ~ lag(x) | firm", {}, "by="),
    ],
)
def test_refusals(panel, formula, options, cause):
    with pytest.raises(sr.StatregError, match=cause):
        sr.fit(formula, panel, **options)


@pytest.mark.parametrize("method", ["lad", "lasso"])
def test_refusals_on_dask(panel, method):
    with pytest.raises(sr.StatregError, match="absorbed effects is not supported on a Dask"):
        sr.fit("y ~ x | firm", dd.from_pandas(panel, 2), method)


@pytest.mark.parametrize(
    ("change", "formula"),
    [
        ("~ . + z", "y ~ x + z | firm"),
        ("~ . | . + year", "y ~ x | firm + year"),
        ("~ z | year", "y ~ z | year"),
        ("~ z", "y ~ z"),
        ("w ~ .", "w ~ x | firm"),
    ],
)
def test_update(panel, change, formula):
    assert sr.fit("y ~ x | firm", panel).update(change).formula == formula


def test_a_dot_leaves_out_the_factors_and_a_fit_pickles(panel):
    m = sr.fit("y ~ . | firm", panel[["y", "x", "firm"]])
    assert list(m.params.index) == ["x"]
    assert_allclose(pickle.loads(pickle.dumps(m)).predict(panel), m.fittedvalues)
    assert sr.fit("y ~ 1 | firm", panel).fixed_effects().estimate.tolist() == pytest.approx(
        panel.groupby("firm").y.mean()
    )


@pytest.mark.parametrize("method", ["ols", "poisson"])
def test_the_effects_can_be_tested(panel, method):
    small, (absorbed, dummies) = (
        fit(method, panel[1:], cov_type="nonrobust"),
        both(method, panel[1:], cov_type="nonrobust"),
    )
    assert_allclose(sr.anova(small, absorbed), sr.anova(small, dummies), rtol=1e-6)


@pytest.mark.parametrize("method", ["ols", "gamma"])
@pytest.mark.parametrize(
    ("small", "large"),
    [
        (("x", ["firm"]), ("poly(x, 2)", ["firm"])),
        (("x", ["industry"]), ("x + z", ["firm"])),
        (("x", ["industry", "year"]), ("x", ["industry:year"])),
        (("x", ["industry:site"]), ("x + z", ["site:industry"])),
    ],
)
def test_nesting_goes_by_what_the_models_span(panel, method, small, large):
    fits = [both(method, panel, factors, terms, cov_type="nonrobust") for terms, factors in (small, large)]
    absorbed, dummies = (sr.anova(*pair) for pair in zip(*fits))
    assert_allclose(absorbed, dummies, rtol=1e-6)


def test_other_factors_are_not_nested(panel):
    with pytest.raises(sr.StatregError, match="not nested"):
        sr.anova(sr.fit("y ~ x | site", panel), sr.fit("y ~ x | firm", panel))


def test_means_over_unconnected_or_infinite_effects(panel):
    absorbed, dummies = both("ols", panel)
    with pytest.warns(sr.StatregWarning, match='weights="observed"'):
        assert absorbed.means("g").estimate.isna().all()
    assert dummies.means("g").estimate.isna().all()
    assert_allclose(absorbed.means("g", weights="observed").estimate, dummies.means("g", weights="observed").estimate)
    m = sr.fit("I(count * (firm != 5)) ~ g | firm", panel, "poisson")
    with pytest.warns(sr.StatregWarning, match="effects are infinite"):
        assert m.means("g").estimate.isna().all()
    assert m.contrasts("g").std_error.notna().all()


def test_tables_and_plots(panel):
    fits = [fit("ols", panel, terms) for terms in ("x", "x | firm", "x + factor(firm) | year")]
    frame = sr.compare(fits, labels={"firm": "Firm"}, indicate={"Years": "year"}).to_frame()
    assert frame.loc[["Firm effects", "Years"]].to_numpy().tolist() == [["No", "Yes", "Yes"], ["No", "No", "Yes"]]
    assert "firm (15 levels)" in str(fits[1].summary())
    x, curve = quietly(fits[1].plot, "effect").axes[0].lines[0].get_data()
    assert curve[0] == pytest.approx(fits[1].predict(panel.assign(x=x[0])).mean())
