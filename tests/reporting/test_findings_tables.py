"""sr.table, of each kind of frame."""

import sys

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import fit

import statreg as sr

FRAMES = {
    "means": lambda m: m.means("g", by="k"),
    "contrasts": lambda m: m.contrasts("g", exponentiate=True),
    "margins": lambda m: m.margins(at={"x": [0, 1]}),
    "estimate": lambda m: m.estimate({"Sum": "x + z"}),
    "anova": lambda m: m.anova(),
    "test": lambda m: m.test("x = z"),
    "nested": lambda m: sr.anova(m, m.update("~ x")),
    "vif": lambda m: m.vif(),
    "validate": lambda m: m.validate(3),
    "tidy": lambda m: m.tidy(),
    "glance": lambda m: m.glance().dropna(axis=1),
}


@pytest.mark.parametrize("name", FRAMES)
def test_every_number_of_a_frame_is_in_its_table(d, name):
    frame = FRAMES[name](fit("logistic", d, "x + z + g + factor(k)"))
    table = sr.table(frame)
    assert_array_equal(table.to_frame(), frame.select_dtypes("number").drop(columns=["k", "x"], errors="ignore"))
    assert frame.attrs.get("note", "").endswith("".join(table.notes))
    for render in (str, sr.Table.to_latex, sr.Table.to_html, sr.Table.to_markdown, sr.Table.to_docx):
        assert render(table)


def test_means_over_their_contrasts_with_one_dict_of_labels(d):
    m = fit("ols", d, "x + g * factor(k)")
    parts = {"Means": m.means("g", by="k", alpha=0.1), "Gaps": m.contrasts("g", by="k", alpha=0.1)}
    table = sr.table(parts, layout="wide", labels={"g[a]": "Control", "k": "Kind", "x": "Dose", "u": "Unused"})
    frame = table.to_frame()
    assert list(frame) == ["Estimate (90% CI)", "p"]
    assert frame.loc["Means: Kind: 2: Control"].iloc[0] == tuple(
        parts["Means"].loc[3, ["estimate", "conf_low", "conf_high"]]
    )
    assert frame.loc["Gaps: Kind: 3: b - Control", "p"] == parts["Gaps"].p_value[6]
    assert table.notes[0].count("At Dose = ") == 1


def test_terms_take_their_variables_labels(d):
    m = fit("ols", d, "x * factor(k)")
    labels = {"k": "Kind", "x": "Dose"}
    assert list(sr.table(m.anova(), labels=labels).to_frame().index) == ["Dose", "Kind", "Dose × Kind"]
    assert list(sr.table(m.margins(), labels=labels).to_frame().index) == ["Dose", "Kind: 2", "Kind: 3"]
    with pytest.raises(sr.StatregError, match="labels="):
        sr.table(m.margins(), labels={"knd": "Kind"})


def test_a_part_of_a_frame_keeps_its_headings(d):
    frame = fit("poisson", d, cov_type="HC1").contrasts("g", exponentiate=True)
    part = frame.loc[frame.estimate > 1, ["contrast", "estimate", "conf_low", "conf_high"]]
    assert sr.table(part).header == ("Rate ratio", "2.5%", "97.5%")
    assert sr.table(part[:0]).to_frame().empty
    assert len(sr.table(part[:0]).to_docx().tables[0].rows) == 1


def test_a_noted_frame_converts_without_further_packages(d, monkeypatch):
    for name in ("jinja2", "tabulate"):
        monkeypatch.setitem(sys.modules, name, None)
    frame = fit("ols", d).anova()
    assert frame.to_latex(caption="A", label="b") == sr.table(frame, title="A").to_latex(label="b")
    assert frame.to_markdown() == sr.table(frame).to_markdown()


@pytest.mark.parametrize("given", [None, {}, pd.DataFrame({"a": ["b"]}), pd.DataFrame([[1, 2]], columns=["a", "a"])])
def test_what_is_no_frame_of_numbers_is_refused(given):
    with pytest.raises(sr.StatregError, match="frame"):
        sr.table(given)


def test_a_tidy_frame_of_ratios_says_what_it_holds(d):
    table = sr.table(fit("logistic", d).tidy(exponentiate=True, alpha=0.1), labels={"event": "Unused"})
    assert (table.header[0], table.header[-1]) == ("Odds ratio", "95%")
    assert table.notes == ("The errors and tests are not exponentiated.",)
