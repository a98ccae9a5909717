"""Tables as LaTeX, Word, HTML and Markdown. The tests that compile them run where pdflatex and pandoc are installed."""

import html
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import correlated, fit

import statreg as sr
from statreg.reporting.latex_text import escape_latex
from statreg.reporting.markdown import escape_markdown

HOSTILE = "<b>*x*</b> | 5% & $y_1$ \\input{f} [a](b)\nnext"
WORDS = ["Θεσσαλονίκη", "Świętokrzyskie", "CO₂ m³", "Hà Nội", "Þórður", "a:x:z", "I(x^2)+I(z^2)", "(1) -- 'a'", "[a]"]


def tables_saying(d, text):
    """With the text in every place that a user's can reach."""
    m = fit("ols", d.replace({"g": {"a": "! " + text, "c": text}}))
    words = {"title": text, "notes": text, "labels": {"x": text}}
    return [
        m.summary(stats={"nobs": text}, **words),
        m.summary(layout="wide", indicate={text: "z"}, **words),
        sr.compare({text: m}, stats={"nobs": text}, **words),
        sr.table({text: m.means("g"), "Gaps": m.contrasts("g").assign(remark=text)}, **words),
        sr.table(m.means("g").rename(columns={"g": text}), title=text),
    ]


def test_labels_stay_text_in_every_format(d):
    shown = HOSTILE.replace("\n", "\\n")
    for table in tables_saying(d, HOSTILE):
        count = table.to_html().count(html.escape(shown))
        assert count >= 4
        assert "<b>" not in table.to_html()
        assert r"\input" not in table.to_latex()
        assert table.to_latex().count(r"5\% \& \$y\_1\$") == count
        assert re.sub(r"\\(.)", r"\1", table.to_markdown()).count(shown) == count
        assert not re.search(r"[<$\[]", re.sub(r"\\.", "", table.to_markdown()))
        assert "".join(table.to_docx().element.xpath("//w:t/text()")).count(shown) == count


@given(st.text(st.characters(max_codepoint=0x3FF, exclude_categories=["C"])))
def test_escaped_text_has_no_markup_left(text):
    assert re.sub(r"\\(.)", r"\1", escape_markdown(text)) == text
    bare = re.sub(r"\\(?:[a-zA-Z]+|.)", "", escape_latex(text))
    assert not set(bare) & set("%&#_~")
    assert bare.count("{") == bare.count("}")
    assert bare.count("$") % 2 == 0


def test_latex_spells_out_what_pdftex_cannot_read():
    assert escape_latex("CO₂") == r"CO\textsubscript{2}"
    assert escape_latex("άς") == r"$\acute{\alpha}$$\varsigma$"
    assert escape_latex("ż") == r"\.{z}"


def large_tables():
    d = correlated(0, 300, 50).rename(columns=lambda name: name.replace("x", "a_rather_long_name_"))
    m = sr.fit("y ~ .", d)
    few = m.update("~ a_rather_long_name_1 * a_rather_long_name_2 * a_rather_long_name_3")
    return [sr.compare([few] * 5, stars=True), sr.compare([m] * 5, show="ci"), m.summary(), sr.compare([few] * 14)]


def test_a_large_table_is_cut_to_the_page_and_loses_nothing():
    five, long, _, wide = large_tables()
    assert five.to_latex().count(r"\begin{tabular}") == len(five.to_docx().tables) == 1
    assert long.to_latex().count("(continued)") >= 2
    assert len(re.findall(r"& \[", long.to_latex())) == 5 * 51
    grids = wide.to_docx().tables
    assert [cell.text for grid in grids for cell in grid.rows[0].cells[1:]] == list(wide.header)
    assert all(sum(column.width.inches for column in grid.columns) <= 6.5 for grid in grids)


@pytest.mark.parametrize("options", [{"label": r"a}\input{f"}, {"label": 1}, {"width": 0}])
def test_bad_options_of_latex(d, options):
    with pytest.raises(sr.StatregError, match=next(iter(options))):
        fit("ols", d).summary().to_latex(**options)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("width", [6.5, 4.8])
def test_latex_compiles_within_the_page(d, tmp_path, width):
    tables = [*large_tables(), *tables_saying(d, " ".join([HOSTILE, *WORDS]))]
    preamble = rf"\documentclass{{article}}\usepackage{{booktabs}}\setlength{{\textwidth}}{{{width}in}}"
    body = "".join(table.to_latex(width=width) + r"\clearpage" for table in tables)
    (tmp_path / "t.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}", encoding="utf-8")
    log = subprocess.run(["pdflatex", "-halt-on-error", "t"], cwd=tmp_path, capture_output=True, check=True).stdout
    assert not re.findall(b"Overfull.*|Float too large.*", log)


@pytest.mark.skipif(not shutil.which("pandoc"), reason="needs pandoc")
@pytest.mark.parametrize("dialect", ["markdown", "gfm"])
def test_pandoc_reads_the_words_back(d, dialect):
    source = sr.compare(dict.fromkeys(WORDS, fit("ols", d)), notes=WORDS).to_markdown()
    command = ["pandoc", "--from", dialect, "--wrap", "none"]
    page = html.unescape(subprocess.run(command, input=source, capture_output=True, encoding="utf-8").stdout)
    assert [word for word in WORDS if f">{word}</th>" not in page or f"<li>{word}</li>" not in page] == []
