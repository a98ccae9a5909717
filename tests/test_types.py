"""What a user's type checker sees."""

import subprocess
import sys
from pathlib import Path

# An ignore that is not needed is an error.
USAGE = """
from typing import assert_type

import statreg as sr

m = sr.fit("foodexp ~ income", sr.datasets.load("engel"), method="huber")
assert_type(m, sr.Fit)
assert_type(m.aic, float)
assert_type(m.nobs, int)
assert_type(m.notes, list[str])
assert_type(m.penalty, str | None)
assert_type(m.update(method="ols").summary().to_latex(), str)
assert_type(sr.fit("y ~ x", {}, "quantile", tau=[0.1, 0.9], seed=1), sr.Fits)
assert_type(sr.fit("y ~ x", {}, ["ols", "lad"])["lad"], sr.Fit)
print(m.parms)  # type: ignore[attr-defined]
m.aic = 0.0  # type: ignore[misc]
sr.fit("y ~ x", {}, wieghts="w")  # type: ignore[call-overload]
"""


def test_members_have_their_types_and_misspelt_ones_are_errors(tmp_path):
    (script := tmp_path / "usage.py").write_text(USAGE)
    command = [sys.executable, "-m", "mypy", "--cache-dir", tmp_path, "--follow-imports=silent", script]
    result = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
