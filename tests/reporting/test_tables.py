import maketables
import numpy as np
import pytest
import statsmodels.api as sm
from support import METHODS, fit, make_data, matrix

import statreg as sr
from statreg.digits import significant


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1234.567, "1235"),
        (0.012345, "0.01235"),
        (9.99996, "10.00"),
        (-1e-12, "-1.000e-12"),
        (3.2e12, "3.200e+12"),
        (0, "0"),
    ],
)
def test_significant_digits(value, text):
    assert significant(value) == text


def test_a_summary_states_how_the_fit_was_made(d):
    d.loc[0, "x"] = np.nan
    text = " ".join(str(fit("logistic", d, cluster="site").summary()).split())
    for fact in (
        "binomial deviance",
        "149 used, 1 dropped",
        "event = 1",
        "g = a",
        "CR2, clustered by site (25), which allows for few or uneven clusters; t with Satterthwaite's df",
        "Likelihood binomial",
    ):
        assert fact in text
    assert "by 10-fold cross-validation" in str(fit("ols", d, penalty="lasso").summary())


def test_text_keeps_to_80_columns_with_its_decimals_aligned(d):
    wide = d.assign(x=d.x * 1e12, z=d.z * 1e-12, u=d.u / 1e4).rename(columns={"w": "a" * 100})
    m = fit("ols", wide, f"x + z + u + {'a' * 100} + g")
    for table in (m.summary(), m.summary(digits=12), sr.compare([m] * 9, show="both")):
        assert max(map(len, str(table).splitlines())) <= 80
    rows = str(fit("ols", d.assign(x=d.x / 500)).summary()).split("-" * 80)[1].splitlines()[2:]
    assert len({row.index(".") for row in rows[:3]}) == 1


def test_options(d):
    m = fit("logistic", d, "x * g")
    table = m.summary(
        labels={"x": "Dose", "g[T.c]": "Control"}, terms=["g:x", "x"], exponentiate=True, show="ci", alpha=0.1
    )
    frame = table.to_frame()
    assert list(frame.index) == ["Dose × g: b", "Dose × Control", "Dose"]
    assert list(frame) == ["Odds ratio", "z", "p", "5%", "95%"]
    assert frame.loc["Dose", "Odds ratio"] == pytest.approx(np.exp(m.params["x"]))
    assert "***" not in str(fit("ols", d).summary())
    assert "***" in str(fit("ols", d).summary(stars=True))


def test_compare_aligns_terms_and_withholds_an_aic_that_would_mislead(d):
    small = fit("ols", d, "x")
    frame = sr.compare({"small": small, "robust": fit("huber", d)}).to_frame()
    assert np.isnan(frame.loc["z", "small"])
    assert frame.loc["AIC", "small"] == small.aic
    for first, other, cause in [
        (small, fit("ols", d[1:]), "different rows"),
        (small, sr.fit("log(amount) ~ x", d), "different responses"),
        (sr.fit("count ~ x", d), fit("poisson", d), "different kinds"),
    ]:
        table = sr.compare([first, other])
        assert "AIC" not in table.to_frame().index
        assert cause in " ".join(table.notes)


def lines(table):
    return [" ".join(line.split()) for line in str(table).splitlines()]


def test_specifications_with_their_controls_marked(d):
    fits = [fit("ols", d, terms, cluster="site") for terms in ("x", "x + z", "x + z + u + factor(wave)")]
    table = sr.compare(
        fits,
        indicate={"Waves": "wave", "Controls": ["z", "u"]},
        stats={"nobs": "N", "clusters": "Sites", "rsquared_adj": "Fit"},
        decimals=2,
        title="Title",
        notes="Source.",
    )
    assert {"Waves No No Yes", "Controls No Some Yes", "N 150 150 150", "Sites 25 25 25"} <= set(lines(table))
    assert "x " + " ".join(f"{m.params['x']:.2f}" for m in fits) in lines(table)
    assert list(table.to_frame().loc["Fit"]) == [m.rsquared_adj for m in fits]
    assert (table.title, table.notes[-1]) == ("Title", "Source.")
    assert "wave" not in str(table)
    assert "Waves Yes" in lines(fits[2].summary(indicate={"Waves": "factor(wave)"}))
    assert sr.compare(fits, notes=False).notes == ("Standard errors in parentheses.",)


@pytest.mark.parametrize("limits", [(0.1, 0.05, 0.01), [0.01, 0.5], 0.2])
def test_stars_count_the_limits_that_p_is_under(d, limits):
    m = fit("ols", d, "x + u + w + g")
    table = sr.compare([m], stars=limits)
    stars = [row.cells[0].text.count("*") for row in table.groups[0] if not row.detail]
    assert stars == [np.sum(p < np.array(limits)) for p in m.pvalues]
    assert f" * p < {np.max(limits)}" in table.notes[0]


def test_p_values_beneath_and_intervals_beneath_ratios(d):
    m = fit("logistic", d)
    assert sr.compare([m], show="p").to_frame().loc["z (p)"].item() == m.pvalues["z"]
    frame = sr.compare([m], exponentiate=True).to_frame()
    assert frame.loc["z (interval)"].item() == pytest.approx(np.exp(m.conf_int().loc["z"]).tolist())
    assert "z (std. error)" not in frame.index


def test_the_wide_layout_has_every_level_in_its_place(d):
    m = fit("logistic", d, "x + C(g, Treatment('b'))")
    table = m.summary(exponentiate=True, layout="wide", decimals=2, labels={"g": "Group", "g[b]": "Control"})
    ratios = np.exp(np.column_stack([m.params, m.conf_int()]))
    x, a, c = (f"{one:.2f} ({low:.2f}, {high:.2f})" for one, low, high in ratios[1:])
    p = m.pvalues.tolist()
    wanted = ["Odds ratio (95% CI) p", f"x {x} <0.001", "Group", f"a {a} {p[2]:.3f}", "Control 1.00 (reference)"]
    assert lines(table)[2:8] == [*wanted, f"c {c} {p[3]:.3f}"]
    assert table.to_frame().loc["Group: a"].iloc[0] == pytest.approx(ratios[2].tolist())


def test_each_fit_keeps_its_own_reference(d):
    fits = {"all": fit("ols", d), "no a": fit("ols", d[d.g != "a"]), "full": fit("ols", d, "x")}
    frame = sr.compare(fits, layout="wide", show="p").to_frame()
    assert list(frame) == ["all", "all p", "no a", "no a p", "full", "full p"]
    assert (frame.loc["g: a", "all"], frame.loc["g: b", "no a"]) == (0, 0)
    assert np.isnan([frame.loc["g: a", "no a"], frame.loc["g: a", "full"]]).all()
    assert frame.loc["g: c", "no a p"] == fits["no a"].pvalues["g[T.c]"]


@pytest.mark.parametrize(
    ("terms", "labels", "last"),
    [
        ("factor(k)", {"k": "Kind"}, "Kind: 3"),
        ("x * factor(k)", {"k[3]": "Third", "x": "Dose"}, "Dose × Third"),
        ("x * g", {"g:x": "Slope"}, "Slope: c"),
        ("log(w)", {"w": "Weight"}, "log(Weight)"),
        ("log(w)", {"w": "Weight", "np.log(w)": "Log weight"}, "Log weight"),
        ("x + I(x^2)", {"x": "Dose"}, "Dose²"),
        ("I(x > 0)", {"x": "Dose"}, "Dose > 0: True"),
        ("x", {"z": "Unused", "log(w)": "Unused", "g[b]": "Unused"}, "x"),
    ],
)
def test_labels(d, terms, labels, last):
    assert fit("ols", d, terms).summary(labels=labels).to_frame().index[-1] == last


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": {"amuont": "A"}}, "Did you mean 'amount'"),
        ({"labels": {"g[T.d]": "A"}}, "labels="),
        ({"labels": {"lg(x)": "A"}}, "labels="),
        ({"labels": ["x"]}, "dict"),
        ({"indicate": {"Waves": "wave"}}, "indicate="),
        ({"indicate": "g"}, "dict"),
        ({"stats": ["rsquare"]}, "'rsquared'"),
        ({"stars": (5, 1)}, "stars="),
        ({"stars": (0.1, 0.1)}, "different"),
        ({"decimals": -1}, "decimals="),
        ({"layout": "broad"}, "layout="),
        ({"show": "t"}, "show="),
    ],
)
def test_bad_options_are_named(d, options, cause):
    m = fit("ols", d, "x + amount + g")
    for call in (m.summary, lambda **options: sr.compare([m], **options)):
        with pytest.raises(sr.StatregError, match=cause):
            call(**options)


def test_a_row_has_one_notation(d):
    m = fit("ols", d.assign(x=d.x * 5e3, z=d.z * 1e9), "x + z")
    rows = [row.cells[0].text for row in sr.compare([m]).groups[0]]
    assert ["e" in text for text in rows] == [False, False, False, False, True, True]
    assert float(rows[3].strip("()")) == pytest.approx(m.bse["x"], rel=1e-3)
    assert m.bse["x"] < 1e-4 < m.params["x"]


def test_a_long_table_drops_dummies_before_the_terms_of_interest():
    d = make_data(3000).assign(unit=np.arange(3000) % 100)
    table = fit("ols", d.assign(y=d.y + d.unit), "factor(unit) + u + w * factor(wave)").summary()
    index = table.to_frame().index
    assert {"u", "w", "w:factor(wave)[T.14]"} <= set(index)
    assert not index.str.contains("unit").any()
    assert "99 coefficients of factor(unit)" in " ".join(table.notes)


@pytest.mark.parametrize("method", METHODS)
def test_the_summary_and_glance_have_one_overall_test(d, method):
    m = fit(method, d)
    *_, (name, statistic), (_, p) = m.summary().measures
    assert p.value == m.glance()["f_pvalue"].item()
    assert statistic.value == pytest.approx(m.fvalue * (m.df_model if "chi2" in name else 1))
    if method == "logistic":
        assert m.f_pvalue == pytest.approx(sm.Logit(d.event, matrix(d)).fit(disp=0).llr_pvalue)


def test_mm_counts_the_rows_that_it_rejects(d):
    d.loc[:6, "y"] += 50
    m = fit("mm", d, freq="k")
    assert f"zero: {d.k[m.augment().weight == 0].sum()} rows" in " ".join(m.summary().notes)


def test_maketables_gets_a_pseudo_rsquared_under_that_name(d):
    fits = [fit("ols", d), fit("logistic", d), fit("ols", d, penalty="lasso", lam=0.1)]
    frame = maketables.ETable(fits).df.droplevel(0)
    assert frame.loc["R²"].tolist()[:2] == [f"{fits[0].rsquared:.3f}", "-"]
    assert frame.loc["Pseudo R²"].tolist()[:2] == ["-", f"{fits[1].rsquared:.3f}"]
    assert all(f"{m.params['x']:.3f}" in text for m, text in zip(fits, frame.loc["x"]))
    assert frame.loc["Observations"].tolist() == ["150"] * 3


def test_a_term_that_a_penalty_removed_is_not_indicated(d):
    assert "G No Yes" in lines(
        sr.compare([fit("ols", d, penalty="subset", size=1), fit("ols", d)], indicate={"G": "g"})
    )


def test_a_label_leaves_other_columns_alone(d):
    m = fit("ols", d.rename(columns={"z": "x again"}), "x + `x again`")
    assert list(m.summary(labels={"x": "Dose"}).to_frame().index) == ["Intercept", "Dose", "x again"]


def test_columns_that_differ_in_reference_or_event_are_named(d):
    table = sr.compare({"A": fit("logistic", d), "B": fit("logistic", d[d.g != "a"], event=0)})
    assert {"Reference: g = a in A, g = b in B.", "Event: event = 1 in A, event = 0 in B."} <= set(table.notes)
