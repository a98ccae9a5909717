"""Lists of formulas, methods and quantiles, and groups."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import correlated, fit, make_data, quietly

import statreg as sr


def same(first, second):
    pd.testing.assert_frame_equal(first.tidy(), second.tidy())


def test_each_combination_is_the_fit_that_it_names(d):
    formulas = ["y ~ x", "y ~ x + g"]
    fits = sr.fit(formulas, d.groupby("k"), ["ols", "quantile", "lasso"], tau=[0.4, 0.6], lam=0.1, weights="w")
    assert list(fits)[:4] == [
        (1, "y ~ x", *rest) for rest in (("ols", None), ("quantile", 0.4), ("quantile", 0.6), ("lasso", None))
    ]
    assert len(fits) == 24
    for (k, formula, method, tau), m in fits.items():
        same(m, sr.fit(formula, d[d.k == k], method, tau=tau, lam=0.1 if method == "lasso" else None, weights="w"))
    assert list(fits.tidy().columns[:5]) == ["k", "formula", "method", "tau", "term"]
    assert_allclose(fits.tidy().estimate, np.concatenate([m.params for m in fits.values()]))
    assert fits.glance().method.tolist()[:4] == ["ols", "quantile", "quantile", "lasso"]
    assert_allclose(fits.glance().deviance, [m.deviance for m in fits.values()])


def test_the_design_is_built_once(d):
    fits = sr.fit("y ~ x + g", d, ["ols", "lad", "huber", "lasso"])
    assert len({id(m._fit.data) for m in fits.values()}) == 1


@pytest.mark.parametrize(
    "grouping",
    [
        lambda d: d.groupby(["g", "k"]),
        lambda d: d.groupby("g", sort=False),
        lambda d: d.groupby(["g"], as_index=False),
        lambda d: d.groupby(d.u > 0),
        lambda d: d.set_index("g").groupby(level=0),
        lambda d: d.assign(g=d.g.where(d.k > 1)).groupby("g"),
        lambda d: d.assign(g=d.g.where(d.k > 1)).groupby("g", dropna=False),
        lambda d: d.assign(g=pd.Categorical(d.g, list("czba"))).groupby("g", observed=False),
        lambda d: d.assign(g=pd.Categorical(d.g, list("czba"))).groupby(["g", "k"], observed=False, sort=False),
    ],
)
def test_groups_are_those_of_pandas(d, grouping):
    fits, groups = sr.fit("y ~ x", grouping(d)), [(key, rows) for key, rows in grouping(d) if len(rows)]
    wanted = {str(key[0] if isinstance(key, tuple) and len(key) == 1 else key): rows for key, rows in groups}
    assert sorted(map(str, fits)) == sorted(wanted)
    for key, m in fits.items():
        pd.testing.assert_series_equal(m.resid, sr.fit("y ~ x", wanted[str(key)]).resid)


def test_a_group_is_a_table_like_any_other(d):
    original = d.copy()
    fits = sr.fit("y ~ .", d[["y", "x", "z", "g"]].groupby("g"), weights=d.w[::-1], cluster=d.site.to_numpy())
    rows = d[d.g == "b"]
    wanted = sr.fit("y ~ x + z", rows, weights="w", cluster="site")
    d.loc[:, "x"] = 0.0
    for m in (fits["b"], pickle.loads(pickle.dumps(fits))["b"]):
        same(m, wanted)
        same(m.update("~ . - z"), wanted.update("~ . - z"))
        assert_allclose(m.augment().x, original.x[original.g == "b"])
        assert_allclose(m.validate(), wanted.validate())
    assert_allclose(fits.validate().iloc[1, 1:].astype(float), wanted.validate().iloc[0])


def test_a_group_that_fails_costs_only_itself(d):
    d.loc[d.g == "b", "event"] = 1
    with pytest.warns(sr.StatregWarning, match="1 of 3 fits failed.*b: The response event is 1") as caught:
        fits = sr.fit("event ~ x", d.groupby("g"), "logistic")
    assert len(caught) == 1
    assert (list(fits), list(fits.errors), "b" in fits) == (["a", "c"], ["b"], False)
    with pytest.raises(KeyError, match="both outcomes"):
        fits["b"]
    with pytest.raises(sr.StatregError, match="no column 'xx'"):
        sr.fit("y ~ xx", d.groupby("g"))
    with pytest.warns(sr.StatregWarning, match="folds=50 needs"):
        assert 0 < sr.fit("y ~ x", d.groupby("g")).validate(50).rmse.isna().sum() < 3


def test_warnings_of_many_groups_are_said_once(d):
    with pytest.warns(sr.StatregWarning, match="0, 1, 2, 3, 4, 5 and 9 more: Aliased") as caught:
        sr.fit("y ~ x + wave", d.groupby("wave"))
    assert len(caught) == 1


def test_validation_shares_its_folds_and_rows(d):
    methods = ["ols", "lad", "lasso"]
    found = sr.fit("y ~ x + z + g", d, methods).validate()
    assert found.method.tolist() == methods
    assert_allclose(found.iloc[:, 1:], [sr.fit("y ~ x + z + g", d, method).validate().iloc[0] for method in methods])
    d.loc[:9, "z"] = np.nan
    assert sr.fit(["y ~ x", "y ~ x + z"], d).validate().nobs.tolist() == [140, 140]
    with pytest.warns(sr.StatregWarning, match="responses differ"):
        sr.fit(["amount ~ x", "log(amount) ~ x"], d).validate()


def test_tables_plots_and_reports_take_several_fits(d, tmp_path):
    fits = fit("quantile", d, tau=np.arange(0.2, 0.75, 0.1))
    assert fits[0.3].tau == pytest.approx(0.3)
    assert str(fits.summary()) == str(sr.compare(fits))
    assert "tau 0.3" in str(fits.summary())
    axes = sr.plot(fits).axes
    assert [ax.get_title("left") for ax in axes] == ["x", "z", "g[T.b]", "g[T.c]"]
    assert_allclose(axes[1].lines[0].get_ydata(), [m.params["z"] for m in fits.values()])
    assert len(fits.plot(terms=["Intercept", "g"]).axes) == 3
    groups = sr.fit("y ~ x", d.groupby("g"))
    assert groups.plot().axes[0].get_legend_handles_labels()[1] == ["a", "b", "c"]
    sr.report(groups, tmp_path / "groups.html")
    assert "Comparison" in (tmp_path / "groups.html").read_text()


def test_formulas_are_tested_as_nested_fits(d):
    fits = sr.fit(["y ~ x", "y ~ x + g"], d)
    pd.testing.assert_frame_equal(fits.anova(), sr.anova(*fits.values()))
    with pytest.raises(sr.StatregError, match="differ only in tau"):
        sr.fit("y ~ x", d, ["ols", "lad"]).anova()


@pytest.mark.parametrize("errors", [{}, {"cluster": "site"}, {"sampling_weights": "w"}, {"cov_type": "HC1"}])
def test_the_test_of_equal_slopes_keeps_its_level_and_has_power(errors):
    def p_value(seed, growth):
        d = make_data(400, seed).assign(e=np.random.default_rng(seed + 999).standard_normal(400))
        d["y"] = d.x + d.e * (1 + growth * (d.x > 0))
        return fit("quantile", d, "x + z", tau=[0.25, 0.5, 0.75], **errors).anova().p_value.item()

    assert np.mean([p_value(seed, 0) < 0.1 for seed in range(150)]) < 0.15
    assert np.mean([p_value(seed, 2) < 0.1 for seed in range(20)]) > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": []}, "at least one"),
        ({"method": ["ols", "ols"]}, "none twice"),
        ({"method": ["ols", "hubr"]}, "Did you mean 'huber'"),
        ({"method": ["ols", "huber"], "lam": 1}, "lam= does not apply"),
        ({"method": "quantile", "tau": [0.5, 1.5]}, "tau= must be"),
        ({"tau": [0.2, 0.8]}, "tau= does not apply"),
    ],
)
def test_a_mistaken_option_is_an_error_at_once(d, options, message):
    with pytest.raises(sr.StatregError, match=message):
        quietly(sr.fit, "y ~ x", d, **options)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x + z + g", {}),
        ("x + z + offset(u)", {"weights": "w", "freq": "k"}),
        ("x + factor(site + 25 * (k == 1))", {"sampling_weights": "w"}),
        ("x + I(wave + site == 0)", {}),
        ("g + k", {"response": "count"}),
    ],
)
def test_quantiles_that_start_from_one_another_are_those_fitted_alone(terms, options):
    d, taus = make_data(12_000).sort_values("x"), [0.9, 0.01, 0.3, 0.45, 0.5, 0.55, 0.6, 0.99]
    formula = f"{options.pop('response', 'I(y * (2 + (x > 0)))')} ~ {terms}"
    for tau, m in quietly(sr.fit, formula, d, "quantile", tau=taus, **options).items():
        assert_allclose(m.params, quietly(sr.fit, formula, d, "quantile", tau=tau, **options).params, 1e-8, 1e-10)


def test_awkward_groupings(d):
    d = d.assign(day=pd.Timestamp("2020") + pd.to_timedelta(d.site * 40, "D"), size=d.k, tau=d.g)
    years = d.groupby(pd.Grouper(key="day", freq="YE"))
    for year, m in sr.fit("y ~ x", years, weights=d.w).items():
        same(m, sr.fit("y ~ x", d[d.day.dt.year == year.year], weights="w"))
    with pytest.raises(sr.StatregError, match="may sort the rows"):
        sr.fit("y ~ x", years, weights=d.w.to_numpy())
    assert sr.fit("y ~ .", d.groupby("g")[["y", "z"]])["a"].params.index.tolist() == ["Intercept", "z"]
    twice = sr.fit("y ~ x", d.groupby([d.day.dt.year, d.day.dt.month > 6], as_index=False))
    assert list(twice.tidy().columns[:2]) == ["day_1", "day_2"]
    assert list(sr.fit("y ~ x", d.groupby("size", as_index=False))) == [1, 2, 3]
    assert list(sr.fit("y ~ x", d.groupby("tau")).summary().to_frame().columns) == ["a", "b", "c"]
    assert sr.fit("y ~ x", d.groupby(d.k.where(d.k > 1), dropna=False))[float("nan")].nobs == (d.k == 1).sum()


def test_lad_keeps_its_median_beside_other_quantiles(d):
    fits = sr.fit("y ~ x", d, ["lad", "quantile"], tau=(tenth / 10 for tenth in (2, 8)))
    assert [m.tau for m in fits.values()] == [0.5, 0.2, 0.8]
    assert fits.get(()) is None


def test_a_method_that_fails_in_every_fold_costs_only_itself():
    fits = quietly(sr.fit, "y ~ .", correlated(0, 20, 18), ["ols", "ridge", "lasso"], keep=iter(["x0"]))
    with pytest.warns(sr.StatregWarning, match="No scores for 1 fit.*more columns"):
        assert fits.validate(4).rmse.isna().tolist() == [True, False, False]
    assert "Always kept" in str(fits["lasso"].summary())
