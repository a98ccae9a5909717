import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose
from support import fit, make_data, quietly

import statreg as sr


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize(
    ("method", "penalty", "titles"),
    [
        ("ols", None, ["Residuals", "Normal Q-Q", "Scale", "Leverage"]),
        ("poisson", None, ["Residuals", "Normal Q-Q", "Scale", "Leverage"]),
        ("mm", None, ["Residuals", "Normal Q-Q", "Robustness", "Leverage"]),
        ("logistic", None, ["Calibration", "ROC"]),
        ("ols", "ridge", ["Coefficient path", "Cross-validation"]),
        ("logistic", "subset", ["Best model", "Information"]),
    ],
)
def test_the_default_suits_the_method(d, method, penalty, titles):
    figure = fit(method, d, penalty=penalty).plot()
    figure.savefig(io.BytesIO(), dpi=30)
    assert [ax.get_title("left")[: len(title)] for ax, title in zip(figure.axes, titles, strict=True)] == titles


def test_a_plot_draws_on_the_axes_given_and_names_the_outlier(d):
    d.loc[7, "y"] = 30
    figure, ax = plt.subplots()
    assert fit("ols", d.set_axis(d.index + 100)).plot("residuals", ax=ax) is figure
    assert "107" in [text.get_text() for text in ax.texts]


def test_an_effect_is_the_prediction_at_typical_values_which_it_names(d):
    m = fit("poisson", d, "poly(x, 2) + z + g")
    ax = m.plot("effect", "x").axes[0]
    x, curve = ax.lines[0].get_data()
    assert_allclose(curve, m.predict({"x": x, "z": d.z.median(), "g": d.g.mode()[0]}))
    assert f"At z = {d.z.median():.4g}, g = {d.g.mode()[0]}." in ax.texts[0].get_text()


def test_frequencies_decide_the_typical_values_as_repeated_rows_do(d):
    fits = fit("ols", d, freq="k"), fit("ols", d.loc[d.index.repeat(d.k)])
    assert_allclose(*(m.plot("effect", "x").axes[0].lines[0].get_ydata() for m in fits))


def test_points_are_partial_residuals(d):
    m = fit("ols", d)
    points = m.plot("effect", "x", at={"z": 1, "g": "b"}).axes[0].collections[0].get_offsets()
    assert_allclose(points, np.column_stack([d.x, m.predict(d.assign(z=1, g="b")) + m.resid]))
    m = fit("poisson", d, "x + offset(log(w))")
    assert_allclose(
        m.plot("effect", "x", at={"w": 10}).axes[0].collections[0].get_offsets()[:, 1], 10 * d["count"] / d.w
    )
    shares = fit("logistic", d, "k").plot("effect").axes[0].collections[0].get_offsets()
    assert_allclose(shares, d.groupby("k").event.mean().reset_index())


def test_a_curve_for_each_group_over_its_own_range(d):
    m = fit("gamma", d, "x * g + z")
    for figure in (m.plot("effect", "x", by="g"), m.plot("effect", ["x", "g"])):
        assert figure.axes[0].get_legend_handles_labels()[1] == ["a", "b", "c"]
        for line, (level, rows) in zip(figure.axes[0].lines, d.groupby("g")):
            x, curve = line.get_data()
            assert (x[0], x[-1]) == (rows.x.min(), rows.x.max())
            assert_allclose(curve, m.predict({"x": x, "z": d.z.median(), "g": level}))
    x, curve = m.plot("effect", "x", by="z", at={"z": [0, 2], "g": "c"}).axes[0].lines[1].get_data()
    assert_allclose(curve, m.predict({"x": x, "z": 2, "g": "c"}))


@pytest.mark.parametrize(
    ("terms", "scale"), [("log(w)", "log"), ("np.log10(w / 2) + w", "log"), ("log(9 - w)", "linear"), ("w", "linear")]
)
def test_a_logged_variable_has_a_log_axis(d, terms, scale):
    assert fit("ols", d, terms).plot("effect").axes[0].get_xscale() == scale


def test_a_band_is_promised_only_if_it_is_drawn(d):
    exact = quietly(sr.fit, "y ~ x", d.assign(y=d.y.where(d.u > 1, 1.0)), "huber")
    for m, has_band in ((fit("ols", d), True), (fit("ols", d, penalty="ridge", lam=1), False), (exact, False)):
        assert ("95%" in quietly(m.plot, "effect").axes[0].get_title("left")) == has_band


def test_quantile_curves_have_a_legend_and_colours_of_their_own(d):
    fits = quietly(sr.fit, "y ~ x", d, "quantile", tau=np.arange(1, 20) / 20)
    ax = fits.plot("effect", "x").axes[0]
    assert ax.get_legend_handles_labels()[1] == [f"tau {tau}" for tau in fits]
    assert_allclose(ax.lines[-1].get_ydata(), fits[0.95].predict({"x": ax.lines[-1].get_xdata()}))
    for lines in (ax.lines, sr.plot(list(fits.values())).axes[0].get_legend_handles_labels()[0]):
        assert len({to_hex(line.get_color()) for line in lines}) == 19


def test_a_forest_of_ratios(d):
    m = fit("logistic", d)
    for figure in (m.plot("forest", labels={"g": "Group"}), sr.plot(m, exponentiate=True, labels={"g": "Group"})):
        ax = figure.axes[0]
        assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "Odds ratio")
        assert [text.get_text() for text in ax.get_yticklabels()] == ["x", "z", "Group", "a", "b", "c"]
        assert_allclose(ax.lines[0].get_xdata()[[0, 1, 4, 5]], np.exp(m.params[1:]))
        assert_allclose(ax.lines[1].get_xydata(), [[1, 3]])
        assert_allclose(ax.collections[0].get_segments()[0][:, 0], np.exp(m.conf_int().loc["x"]))


@pytest.mark.parametrize("kind", [int, str])
def test_an_event_study_goes_by_time_with_its_reference_at_zero(d, kind):
    d["t"] = (d.wave % 6 * 2 - 5).astype(kind)
    m = fit("ols", d, "event * relevel(factor(t), '-1')")
    ax, times = m.plot("event_study", "t").axes[0], [-5, -3, -1, 1, 3, 5]
    wanted = [m.params.get(f"event:relevel(factor(t), '-1')[T.{time}]", np.nan) for time in times]
    assert_allclose(ax.lines[0].get_xydata(), np.column_stack([times, wanted]))
    assert_allclose(ax.lines[1].get_xydata(), [[-1, 0]])
    assert [text.get_text() for text in m.plot("effect", "t").axes[0].get_xticklabels()] == list(map(str, times))


def test_an_event_study_keeps_a_declared_order(d):
    d["g"] = pd.Categorical(d.g, ["c", "a", "b"])
    ax = fit("ols", d, "relevel(g, 'a')").plot("event_study").axes[0]
    assert [text.get_text() for text in ax.get_xticklabels()] == ["c", "a", "b"]
    assert_allclose(ax.lines[1].get_xydata(), [[1, 0]])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "qq", "by": "g"}, "by= can only go with kind='effect'"),
        ({"variable": "x", "by": "x"}, "both"),
        ({"variable": ["x", "z"], "by": "g"}, "at="),
        ({"variable": "x", "at": {"z": [1, 2]}}, "one value"),
        ({"variable": "x", "by": "u"}, "not in the model"),
        ({"kind": "event_study", "variable": "x"}, "one of g"),
        ({"kind": "coefficients", "labels": {"xx": "X"}}, "labels="),
    ],
)
def test_bad_options_are_named(d, options, cause):
    with pytest.raises(sr.StatregError, match=cause):
        fit("ols", d).plot(**options)


def test_a_figure_that_a_notebook_shows_as_a_value_is_not_shown_again(d, monkeypatch):
    figure = fit("ols", d).plot("qq")
    figure._repr_mimebundle_()
    assert plt.get_fignums() == [figure.number]
    monkeypatch.setattr(plt, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure._repr_mimebundle_()
    assert not plt.get_fignums()


def test_a_report_takes_labels_terms_and_ratios(d, tmp_path):
    fits = [fit("logistic", d, "x"), fit("logistic", d)]
    sr.report(fits, tmp_path / "page", labels={"x": "Dose", "g": "Group"}, terms=["g", "x"], exponentiate=True)
    page = (tmp_path / "page").read_text(encoding="utf-8")
    assert [page.count(f">{label}</th>") for label in ("Dose", "Group: b", "z", "Odds ratio")] == [3, 2, 2, 2]


def test_the_area_under_the_curve(d):
    m = fit("logistic", d)
    p = m.fittedvalues.to_numpy()
    assert f"{(p[d.event == 1, None] > p[d.event == 0]).mean():.3f}" in m.plot("roc").axes[0].get_title("left")


def test_labels_are_not_read_as_mathematics(d):
    m = fit("ols", d.replace({"g": {"c": r"x$\nosuchcommand$"}}))
    bad = {"labels": dict.fromkeys(["x", "y", "g"], r"$\bad$")}
    others = [m.plot("effect", "x", by="g", **bad), m.plot("event_study", **bad), m.plot(exponentiate=True, **bad)]
    for figure in (*others, m.plot("effect", "g", **bad), sr.plot({"_$\\bad$": m, "other": m})):
        figure.savefig(io.BytesIO(), dpi=30)
    assert len(figure.axes[0].get_legend().get_texts()) == 2


def test_large_fits_draw_a_sample_that_keeps_the_extremes():
    m = fit("ols", make_data(50_000))
    points = m.plot("residuals").axes[0].collections[0].get_offsets()
    assert len(points) < 4200
    assert points[:, 1].max() == pytest.approx(m.resid.max())


@pytest.mark.parametrize(
    ("kind", "cause"), [("roc", "logistic"), ("path", "penalty"), ("weights", "huber"), ("q-q", "'qq'")]
)
def test_plots_that_do_not_apply(d, kind, cause):
    with pytest.raises(sr.StatregError, match=cause):
        fit("ols", d).plot(kind)


def test_a_report_is_self_contained_and_repeatable(d, tmp_path):
    for name in "ab":
        sr.report({"<i>": fit("ols", d), "lasso": fit("ols", d, penalty="lasso")}, tmp_path / name, title="A & B")
    page = (tmp_path / "a").read_text(encoding="utf-8")
    assert page == (tmp_path / "b").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == 3
    assert "<i>" not in page
    assert not plt.get_fignums()


def test_a_tuned_fit_with_a_scale_of_zero_has_no_path_to_draw(d):
    m = quietly(sr.fit, "y ~ x + z", d.assign(y=d.y.where(d.u > 1, 1.0)), "huber", penalty="lasso")
    assert m.plot().axes[0].get_title("left") == "Coefficients"
    with pytest.raises(sr.StatregError, match="no path"):
        m.plot("path")


def test_a_period_without_treated_rows_is_a_gap_and_no_reference(d):
    d = d[(d.k != 3) | (d.event == 0)]
    ax = quietly(fit, "ols", d, "event * factor(k)").plot("event_study").axes[0]
    assert ax.texts[0].get_text() == "Reference (hollow): 1. No estimate: 3."
    ax = quietly(fit, "ols", d, "factor(k) + k:g").plot("event_study", "g").axes[0]
    assert ax.texts[0].get_text() == "Reference (hollow): c."


def test_one_group_is_named_and_opposite_events_are_refused(d):
    assert fit("ols", d).plot("effect", "x", by="g", at={"g": "b"}).axes[0].get_legend_handles_labels()[1] == ["b"]
    with pytest.raises(sr.StatregError, match="different responses"):
        sr.plot([fit("logistic", d), fit("logistic", d, event=0)], "effect", "x")
