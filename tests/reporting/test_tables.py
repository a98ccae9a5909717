import html
import re

import docx
import maketables
import numpy as np
import pytest
from support import fit, quietly

import statreg as sr
from statreg.reporting.cells import significant

HOSTILE = "<b>*x*</b> | 5% & $y_1$ \\input{f} [a](b)\nnext"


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


def test_labels_stay_text_in_every_format(d, tmp_path):
    m = fit("ols", d.replace({"g": {"a": "! " + HOSTILE, "c": HOSTILE}}))
    shown = HOSTILE.replace("\n", "\\n")
    for table in (m.summary(), sr.compare({HOSTILE: m})):
        assert "<b>" not in table.to_html()
        assert html.escape(shown) in table.to_html()
        assert r"\input" not in table.to_latex()
        assert r"5\% \& \$y\_1\$" in table.to_latex()
        assert shown in re.sub(r"\\(.)", r"\1", table.to_markdown())
        assert not re.search(r"[<$\[]", re.sub(r"\\.", "", table.to_markdown()))
        table.to_docx(tmp_path / "table.docx")
        assert f"g[T.{shown}]" in [
            cell.text for cell in docx.Document(tmp_path / "table.docx").tables[0].column_cells(0)
        ]


def test_maketables(d):
    fits = [fit("ols", d), fit("huber", d), fit("logistic", d), fit("ols", d, penalty="lasso", lam=0.1)]
    page = quietly(lambda: maketables.ETable(fits, model_stats=["N", "aic"]).make("gt").as_raw_html())
    for expected in (*(f"{m.params['x']:.3f}" for m in fits), "event", "150"):
        assert expected in page
