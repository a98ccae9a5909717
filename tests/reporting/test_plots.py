import io

import matplotlib.pyplot as plt
import pytest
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


def test_an_effect_is_the_prediction_at_typical_values(d):
    m = fit("poisson", d, "poly(x, 2) + z + g")
    x, curve = m.plot("effect", "x").axes[0].lines[0].get_data()
    assert_allclose(curve, m.predict({"x": x, "z": d.z.median(), "g": d.g.mode()[0]}))


def test_the_area_under_the_curve(d):
    m = fit("logistic", d)
    p = m.fittedvalues.to_numpy()
    assert f"{(p[d.event == 1, None] > p[d.event == 0]).mean():.3f}" in m.plot("roc").axes[0].get_title("left")


def test_labels_are_not_read_as_mathematics(d):
    m = fit("ols", d.replace({"g": {"c": r"x$\nosuchcommand$"}}))
    for figure in (m.plot("effect", "g"), sr.plot({"_$\\bad$": m, "other": m})):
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
