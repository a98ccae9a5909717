import subprocess
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import METHODS, fit, make_data, quietly

import statreg as sr


def exact_solution(X, y):
    rows = np.array([[Fraction(value) for value in row] for row in np.column_stack([X, y])])
    system = rows[:, :-1].T @ rows
    for j in range(len(system)):
        system[j] /= system[j, j]
        system -= np.outer(system[:, j] * (np.arange(len(system)) != j), system[j])
    return system[:, -1].astype(float)


@pytest.mark.parametrize(("start", "degree"), [(0, 9), (100, 5), (1990, 4)])
def test_raw_polynomials_match_exact_arithmetic(start, degree):
    x = np.arange(start, start + 31.0)
    y = np.random.default_rng(0).standard_normal(31) + np.sin(x / 4)
    m = sr.fit(f"y ~ poly(x, {degree}, raw=TRUE)", {"x": x, "y": y})
    assert_allclose(m.params, exact_solution(np.vander(x, degree + 1, increasing=True), y), rtol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits_raw_polynomials_of_years(d, method):
    d["year"] = 2000 + 8 * d.x
    raw, orthogonal = (fit(method, d, f"poly(year, 3, raw={raw})").predict(d, "confidence") for raw in (True, False))
    assert_allclose(raw, orthogonal, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("options", [{"method": m} for m in METHODS] + [{"method": "ols", "cov_type": "HC3"}])
def test_coded_factors_give_the_dense_answer(options):
    d = make_data(2400).assign(many=np.arange(2400) % 34, year=lambda d: 2000 + d.u, nested=lambda d: d.many < 9)
    dummies = pd.get_dummies(d.many, prefix="m", drop_first=True, dtype=float)
    coded = quietly(fit, d=d, terms="x + factor(many) + year + I(year^2) + nested", **options)
    dense = quietly(fit, d=d.join(dummies), terms=f"x + {' + '.join(dummies)} + year + I(year^2) + nested", **options)
    assert coded._fit.data.design.without_effects().is_coded.sum() == 33
    assert coded.tidy().query("term == 'nested[T.True]'").estimate.isna().all()
    assert coded.deviance == pytest.approx(dense.deviance, rel=1e-7)
    if options["method"] not in ("lad", "quantile"):
        assert_allclose([coded.params, coded.bse], [dense.params, dense.bse], rtol=1e-5, atol=1e-7)


def test_more_columns_than_rows_points_to_the_penalties(d):
    with pytest.raises(sr.StatregError, match="ridge.*lasso.*subset"):
        sr.fit("y ~ x + z + u", d[:3])


def test_first_fits_import_no_heavy_library():
    code = (
        "import sys, statreg as sr; d = sr.datasets.load('engel');"
        "[sr.fit('foodexp > 600 ~ income', d, m).summary() for m in ('ols', 'huber', 'lad', 'logistic')];"
        "print([name for name in ('numba', 'statsmodels', 'matplotlib', 'dask', 'tqdm') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "[]"
