"""A number that is missing or arbitrary comes with its reason."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from support import fit, make_data, matrix, quietly

import statreg as sr


def free_coefficients(X, y, tau, loss):
    """Those whose least and greatest values differ, among the fits with this loss."""
    n, width = X.shape
    costs = np.concatenate([np.zeros(width), np.full(n, tau), np.full(n, 1 - tau)])
    rules = {"A_ub": [costs], "b_ub": [loss + 1e-9], "A_eq": np.hstack([X, np.eye(n), -np.eye(n)]), "b_eq": y}
    bounds = [(None, None)] * width + [(0, None)] * (2 * n)
    ends = [[linprog(side * row, bounds=bounds, **rules).fun for side in (1, -1)] for row in np.eye(width, len(costs))]
    return -np.sum(ends, axis=1) > 1e-5


@settings(max_examples=60)
@given(st.integers(0, 999), st.sampled_from([24, 41]), st.sampled_from([0.25, 0.5]), st.booleans(), st.booleans())
def test_a_quantile_fit_names_the_coefficients_that_are_not_unique(seed, n, tau, ties, numeric):
    d = make_data(n, seed)
    if ties:
        d[["x", "y"]] = (2 * d[["x", "y"]]).round()
    m = quietly(fit, "quantile", d, "x + g" if numeric else "g", tau=tau)
    free = m.params.index[free_coefficients(matrix(d, ["x"] if numeric else []), d.y, tau, m.deviance / 2)]
    said = [note.partition(" give the same")[0] for note in m.notes if "not unique" in note]
    assert said == ([f"The fit is not unique: other values of {', '.join(free)}"] if len(free) else [])


def test_a_note_names_its_coefficients_once(d):
    d.loc[[0, 1], "g"] = ["only", "single"]
    m = quietly(fit, "ols", d, cov_type="HC1")
    assert [note for note in m.notes if "g[T.only], g[T.single]" in note] == m.notes
    assert len(m.notes) == 1
    with pytest.warns(sr.StatregWarning, match="Some limits are NaN: a single row"):
        assert m.predict(d, "confidence").lower.isna().sum() == 2
    with pytest.warns(sr.StatregWarning, match=r"No standard error for g\[T.only\], g\[T.single\]"):
        m.margins()


def test_errors_that_are_all_missing_say_why_wherever_they_show(d):
    m = fit("ols", d[:2], "x")
    assert m.notes == ["No standard errors: the fit has no residual degrees of freedom."]
    for call in (m.tidy, m.anova, lambda: m.predict(d, "confidence")):
        with pytest.warns(sr.StatregWarning, match="no residual degrees of freedom") as caught:
            call()
        assert len(caught) == 1


@pytest.mark.parametrize("how", ["debiased", "split"])
def test_inference_after_selection_says_why_an_error_is_missing(d, how):
    d.loc[d.g == "c", "count"] = 0
    with pytest.warns(sr.StatregWarning, match=r"Separation: g\[T.c\]"):
        found = fit("poisson", d, penalty="lasso", lam=0.01).infer(how)
    assert "Separation" in found.attrs["note"]


def test_a_comparison_carries_each_note_once(d):
    d.loc[:12, "x"] += 15
    table = sr.compare({"first": fit("huber", d), "second": fit("huber", d, c=2), "plain": fit("ols", d)})
    assert [note.partition(" in ")[0] for note in table.notes if "leverage" in note] == ["first, second: High leverage"]


def test_a_comparison_aligns_an_interaction_typed_in_either_order(d):
    frame = sr.compare([fit("ols", d, "x * g"), fit("ols", d, "g * x")]).to_frame()
    assert "g[T.b]:x" not in frame.index
    assert frame.loc["x:g[T.b]"].tolist() == pytest.approx([fit("ols", d, "x * g").params["x:g[T.b]"]] * 2)


@pytest.mark.parametrize(
    ("formula", "options", "rows", "cause"),
    [
        ("y ~ x + z + g", {}, lambda d: d.index > 2, "more columns"),
        ("event ~ x", {"method": "logistic"}, lambda d: d.event == 0, "both outcomes"),
        ("y ~ x", {"cluster": "site"}, lambda d: d.site > 0, "one group"),
    ],
)
def test_an_error_that_missing_values_cause_says_so(d, formula, options, rows, cause):
    with pytest.raises(sr.StatregError, match=rf"{cause}.*of the 150 rows .* missing values \(x: "):
        sr.fit(formula, d.assign(x=d.x.mask(rows(d))), **options)
