import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import fit, quietly

import statreg as sr


@pytest.mark.parametrize("method", ["ols", "huber", "probit", "poisson"])
def test_margins_are_changes_in_the_average_prediction(d, method):
    m = fit(method, d, "poly(x, 2) * g + log(w):x + factor(k)")

    def average(**values):
        return m.predict(d.assign(**{"w": 1.5} | values)).mean()

    found = m.margins(["x", "g", "k"], at={"w": 1.5}).set_index("term").estimate
    assert found["x"] == pytest.approx((average(x=d.x + 1e-5) - average(x=d.x - 1e-5)) / 2e-5)
    assert found["g[T.c]"] == pytest.approx(average(g="c") - average(g="a"))
    assert found["k[T.3]"] == pytest.approx(average(k=3) - average(k=1))


def test_margins_at_several_values(d):
    m = fit("ols", d, "x * z")
    found = m.margins("x", at={"z": [0, 2]})
    assert found.z.tolist() == [0, 2]
    assert_allclose(found.statistic**2, [m.test(f"x + {z} * x:z = 0").statistic.iloc[0] for z in (0, 2)])


def test_margins_beside_steps_and_zeros(d):
    m = fit("ols", d.assign(income=d.index * 2000.0), "k + ifelse(k >= 2, 1, 0) + log(income + 1)")
    slopes = [m.params["k"], np.mean(m.params.iloc[-1] / (1 + d.index * 2000.0))]
    assert_allclose(m.margins().estimate, slopes, rtol=1e-6)


def test_margins_follow_a_relabelled_reference(d):
    m = fit("ols", d, "factor(g, levels=c('b', 'a', 'c'), labels=c('B', 'A', 'C'))")
    assert_allclose(m.margins().estimate, m.params[1:])


def spiked(x):
    return (x == 0) * 1.0


@pytest.mark.parametrize(
    ("terms", "slopes"),
    [
        ("v + I(v == 0)", lambda v: [1, 0]),
        ("v + I(1 * (v == 0))", lambda v: [1, 0]),
        ("v + spiked(v)", lambda v: [1, 0]),
        ("v + floor(v / 2)", lambda v: [1, 0]),
        ("v + cut(v, c(0, 2, 9), include.lowest = TRUE)", lambda v: [1, 0]),
        ("I(v == 0) + ifelse(v == 0, 0, log(v))", lambda v: [0, np.sum(1 / v[v > 0]) / len(v)]),
        ("v + I((v > 2) * v)", lambda v: [1, np.mean(v > 2)]),
        ("v + pmax(v - 2, 0)", lambda v: [1, np.mean(v > 2) + np.mean(v == 2) / 2]),
        ("I(v^1.5) + I(v^2)", lambda v: [1.5 * np.mean(v**0.5), 2 * np.mean(v)]),
        ("log1p(1e9 * v) + v", lambda v: [np.mean(1e9 / (1 + 1e9 * v)), 1]),
    ],
)
def test_slopes_beside_steps_corners_and_zeros(d, terms, slopes):
    m = sr.fit(f"y ~ {terms}", d.assign(v=d.index % 6))
    assert m.margins().estimate.item() == pytest.approx(m.params[1:] @ slopes(d.index.to_numpy() % 6), rel=1e-5)


def test_a_root_at_zero_is_averaged_over_the_other_rows(d):
    v = d.index.to_numpy() % 6
    m = fit("ols", d.assign(v=v), "sqrt(v) + x")
    with pytest.warns(sr.StatregWarning, match="v has no finite slope in 25 rows"):
        found = m.margins()
    assert_allclose(found.estimate, m.params[1:] * [np.mean(0.5 / np.sqrt(v[v > 0])), 1])


def test_a_flat_place_chosen_with_at_has_a_slope_of_zero(d):
    assert fit("ols", d, "pmax(x, 0)").margins(at={"x": -1}).estimate.item() == 0
    assert fit("ols", d, "I(x^2)").margins(at={"x": 0}).estimate.item() == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("term", ["arm", "ifelse(arm == 20, 1, 0)", "I(v > 0)", "sign(v)", "I(v > 0 & w > 0)"])
def test_a_number_with_two_values_or_one_step_gets_a_contrast(d, term):
    d = d.assign(arm=np.where(d.x > 0, 20, 10), v=d.x)
    risks = d.groupby("arm").event.mean()
    found = fit("logistic", d, term).margins("arm" if "arm" in term else "v")
    assert found.estimate.item() == pytest.approx(risks[20] - risks[10])
    assert found.std_error.item() == pytest.approx(np.sqrt((risks * (1 - risks) / d.arm.value_counts()).sum()))


def test_classes_of_a_number_are_set_against_the_lowest(d):
    d["band"] = pd.cut(d.x, [-9, -1, 1, 9])
    means = d.groupby("band", observed=True).y.mean().to_numpy()
    for term in ("band", "cut(x, c(-9, -1, 1, 9))"):
        assert_allclose(fit("ols", d, term).margins().estimate, means[1:] - means[0])
    assert fit("ols", d, term).margins().term.tolist() == ["x[T.(-1,1]]", "x[T.(1,9]]"]
    m = fit("ols", d, "z * band")
    assert m.margins("z", at={"band": d.band.min()}).estimate.item() == pytest.approx(m.params["z"])


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_a_date_has_a_slope_for_each_day(d, zone):
    d["t"] = pd.date_range("2021-01-01", periods=150, tz=zone)
    m = fit("ols", d, "t + I(t >= '2021-02-05') + factor(t.dt.day_of_week)")
    for at in (None, {"t": "2021-03-01"}):
        assert m.margins(at=at).estimate.item() == pytest.approx(m.params["t"])


def test_one_variables_failure_does_not_cost_the_table(d):
    m = quietly(fit, "ols", d, "lag(u) + x")
    with pytest.warns(sr.StatregWarning, match="No margin for u: .*other rows"):
        found = m.margins()
    assert_allclose(found.estimate, [np.nan, m.params["x"]])
    assert "No margin for u" in found.attrs["note"]


def test_a_step_that_depends_on_another_variable(d):
    m = fit("ols", d, "I(k == 2 & g == 'a')")
    assert m.margins("k").estimate.item() == pytest.approx(m.params.iloc[1] * (d.g == "a").mean())
    with pytest.warns(sr.StatregWarning, match="No margin for v: None of its values"):
        assert fit("ols", d.assign(v=d.x.mask(d.u > 1)), "is.na(v)").margins().estimate.isna().all()


@pytest.mark.parametrize("term", ["as.Date(t)", "as.integer(v)", "floor(v + 0.5)"])
def test_many_small_steps_are_a_slope(d, term):
    m = fit("ols", d.assign(t=pd.date_range("2021-01-01", periods=150), v=d.index), term)
    assert m.margins().estimate.item() == pytest.approx(m.params.iloc[1])
