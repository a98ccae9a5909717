import _thread
import itertools
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import CATEGORICAL, RESPONSES, correlated, fit, make_data, quietly

import statreg as sr


def models(terms):
    """Every subset that keeps each interaction's main effects."""
    for size in range(len(terms) + 1):
        for chosen in itertools.combinations(terms, size):
            if all(part in chosen for term in chosen for part in term.split(":")):
                yield chosen


def enumerate_fits(d, terms):
    """The size, columns and residual sum of squares of every model."""
    columns = {name: d[[name]].to_numpy() for name in d if name != "g"}
    columns["g"] = np.column_stack([d.g == "b", d.g == "c"]) * 1.0
    columns |= {term: columns[term.split(":")[0]] * columns[term.split(":")[1]] for term in terms if ":" in term}
    for chosen in models(terms):
        X = np.column_stack([np.ones(len(d)), *(columns[term] for term in chosen)])
        yield len(chosen), X.shape[1], np.sum((d.y - X @ np.linalg.lstsq(X, d.y, rcond=1e-11)[0]) ** 2)


@settings(max_examples=40)
@given(st.integers(0, 999), st.sampled_from([0.5, 0.95]), st.sampled_from([None, 0, 1e-4, 1e-7]), st.booleans())
def test_subsets_equal_enumeration(seed, rho, near, crossed):
    d = correlated(seed, 50, 7, rho).assign(g=list("abc" * 17)[:50])
    d["y"] += (d.g == "b") * (0.5 + d.x0)
    if near is not None:
        d["x6"] = d.x1 - d.x4 + near * d.x6
    terms = [name for name in d if name != "y"] + ["x0:g", "x1:x2"] * crossed
    size, width, rss = np.array(list(enumerate_fits(d, terms))).T
    m = quietly(sr.fit, "y ~ " + " + ".join(terms), d, "subset")
    assert m.optimal
    assert 50 * np.log(m.deviance) + np.log(50) * m.edf == pytest.approx(min(50 * np.log(rss) + np.log(50) * width))
    assert_allclose(m.path.deviance, [rss[size <= most].min() for most in range(len(terms) + 1)], rtol=1e-7)
    assert quietly(m.update, size=3).deviance == pytest.approx(rss[size <= 3].min())
    charged = quietly(m.update, lam=2.5)
    assert charged.deviance + 2.5 * charged.edf == pytest.approx(min(rss + 2.5 * width))


@pytest.mark.parametrize("method", [method for method in RESPONSES if method not in CATEGORICAL])
def test_generalised_subsets_equal_enumeration(method):
    d, terms = make_data(90, 4), ["x", "z", "u", "g", "w", "x:g"]
    fits = {chosen: quietly(fit, method, d, " + ".join(chosen) or "1") for chosen in models(terms)}
    m = fit(method, d, " + ".join(terms), penalty="subset", size=2)
    if method.startswith(("quasi", "tweedie")):
        assert m.deviance == pytest.approx(min(one.deviance for chosen, one in fits.items() if len(chosen) <= 2))
        return
    assert m.llf == pytest.approx(max(one.llf for chosen, one in fits.items() if len(chosen) <= 2))
    assert m.update(size="aic").aic == pytest.approx(min(one.aic for one in fits.values()))


def test_small_sizes_are_exact_with_more_columns_than_rows():
    d = correlated(2, 15, 40, 0.9)
    X, y = d.drop(columns="y").to_numpy(), d.y - d.y.mean()
    best = min(np.linalg.lstsq((X - X.mean(0))[:, s], y)[1][0] for s in itertools.combinations(range(40), 3))
    m = sr.fit("y ~ .", d, "subset", size=3)
    assert (m.optimal, m.gap) == (True, 0)
    assert m.deviance == pytest.approx(best)


def test_columns_move_singly_on_request_and_kept_terms_stay(d):
    d["y"] += 4 * (d.g == "c")
    assert fit("ols", d, penalty="subset", size=1).selected == ["g"]
    assert fit("ols", d, penalty="subset", size=1, by="column").selected == ["g[T.c]"]
    assert fit("ols", d, "x + g + z * u", penalty="subset", size=1, keep="u : z").selected == ["g", "z", "u", "z:u"]


def test_an_exact_fit_takes_no_needless_term():
    d = correlated(0, 60, 25)
    assert sr.fit("y ~ .", d.assign(y=d.x3 - 2 * d.x17), "subset").selected == ["x3", "x17"]


def test_a_search_that_is_cut_short_gives_a_true_gap():
    d = correlated(1, 200, 55, 0.9)
    with pytest.warns(sr.StatregWarning, match="could not be proven"):
        early = sr.fit("y ~ .", d, "subset", size=14, time_limit=1e-6)
    assert not early.optimal
    assert early.deviance * (1 - early.gap) <= early.update(time_limit=600).deviance <= early.deviance


def test_local_search_finds_the_signal_where_proof_is_out_of_reach():
    d = correlated(0, 80, 300, signals=6)
    with pytest.warns(sr.StatregWarning, match="could not be proven"):
        m = sr.fit("y ~ .", d.assign(y=d.iloc[:, 5:300:50].sum(axis=1) + 0.1 * d.y), "subset", size=6)
    assert m.selected == [f"x{j}" for j in range(5, 300, 50)]


def test_a_long_search_stops_on_ctrl_c():
    sr.fit("y ~ .", correlated(0, 50, 8), "subset")
    threading.Timer(1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        sr.fit("y ~ .", correlated(0, 300, 200), "subset", size=60, time_limit=30)
