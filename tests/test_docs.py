"""The README, the manual, the docstrings and the vignettes run, and say what is true."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import statreg as sr
from statreg.spec.keywords import pairs_table

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(path, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", path.read_text(encoding="utf-8"))


def printed(path):
    """The words and the numbers of a page's output."""
    pieces = re.split(r"(-?\d+\.\d+(?:e[-+]?\d+)?)", " ".join(blocks(path, "text")))
    return re.findall(r"\w+", " ".join(pieces[::2])), list(map(float, pieces[1::2]))


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})
    printed = capsys.readouterr().out
    assert all(shown in printed for shown in blocks(page, "text"))
    links = re.findall(r"\]\(([^)#:]+)[#)]", page.read_text(encoding="utf-8"))
    assert all((page.parent / link).exists() for link in links)


@pytest.mark.parametrize("module", [sr.api, sr.result, sr.reporting.table, sr.datasets])
def test_docstrings(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(module)
    assert result.attempted
    assert not result.failed


def test_every_public_call_and_member_has_an_example_and_describes_its_parameters():
    members = [getattr(owner, name) for owner in (sr.Fit, sr.Table) for name in vars(owner) if name[0] != "_"]
    functions = [value for name in sr.__all__ if inspect.isfunction(value := getattr(sr, name))]
    for member in (sr.Fit, sr.Table, sr.datasets.load, *functions, *members):
        assert ">>>" in member.__doc__, member
        if inspect.isfunction(member):
            described = re.findall(r"\w+", member.__doc__.partition("Parameters")[2])
            assert set(inspect.signature(member).parameters) - {"self", *described} == set(), member


def test_the_manual_has_the_table_of_pairs_and_every_member():
    assert pairs_table() in (ROOT / "docs/penalties.md").read_text(encoding="utf-8")
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in dir(sr.Fit) if not name.startswith("_") and f"`{name}" not in page] == []


def test_the_vignettes_run_and_their_pages_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "vignettes/render.py", tmp_path], check=True)
    pages = sorted(tmp_path.glob("*.md"))
    assert len(pages) == 8
    for page in pages:
        assert blocks(page, "python") == blocks(ROOT / "vignettes" / page.name, "python")
        (words, numbers), (shown_words, shown_numbers) = map(printed, (page, ROOT / "vignettes" / page.name))
        assert words == shown_words
        assert numbers == pytest.approx(shown_numbers, rel=2e-3, abs=1e-9)  # the last digit may vary with the machine
