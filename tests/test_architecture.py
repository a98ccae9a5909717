"""What docs/architecture.md promises, beyond the imports that `lint-imports` checks."""

import ast
import pickle
from pathlib import Path

import pytest
from support import METHODS, fit, make_data

import statreg as sr

PACKAGE = Path(sr.__file__).parent
SERVING_EVERY_METHOD = ["inference", "covariance", "tuning", "estimation", "describe", "reporting"]


@pytest.mark.parametrize("package", SERVING_EVERY_METHOD)
def test_no_method_is_told_by_its_name(package):
    for path in (PACKAGE / package).rglob("*.py"):
        constants = (node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.Constant))
        assert [node.lineno for node in constants if node.value in [*METHODS, "firth"]] == [], path.name


@pytest.mark.parametrize("method", METHODS)
def test_the_fitted_model_holds_no_rows(method):
    def size(n):
        m = fit(method, make_data(n), "bs(x, df=4) + scale(z) * g + cut(u, 2)", cluster="site")
        return len(pickle.dumps(m._fit.model))  # which, unlike cloudpickle, takes no closure

    assert size(30_000) == pytest.approx(size(3000), rel=0.01)
