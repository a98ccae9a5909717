"""Scores on new data, and cross-validation of the whole fit."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logit
from support import CATEGORICAL, METHODS, RESPONSES, fit, make_data, quietly

import statreg as sr


def test_the_scores_of_a_binary_fit(d):
    m, new = fit("probit", d), make_data(300, 2)
    p, y = m.predict(new), new.event
    log_loss = -stats.bernoulli.logpmf(y, p).mean()
    auc = stats.mannwhitneyu(p[y == 1], p[y == 0]).statistic / (y.sum() * (1 - y).sum())
    slope = sm.Logit(y, sm.add_constant(logit(p))).fit(disp=0).params.iloc[1]
    brier = ((y - p) ** 2).mean()
    assert_allclose(
        m.score(new).iloc[0], [300, 2 * log_loss, brier**0.5, (y - p).abs().mean(), log_loss, brier, auc, slope], 1e-6
    )


def test_grouped_counts_score_as_their_trials_do(d):
    grouped = d.groupby(["g", "k"]).event.agg(hits="sum", n="size").reset_index()
    single, together = (
        sr.fit("event ~ g + k", d, "logistic"),
        sr.fit("cbind(hits, n - hits) ~ g + k", grouped, "logistic"),
    )
    columns = ["log_loss", "brier", "auc", "calibration_slope"]
    assert_allclose(together.score(grouped)[columns], single.score(d)[columns], 1e-6)


@pytest.mark.parametrize("weights", [{}, {"freq": "k"}, {"sampling_weights": "w"}, {"weights": "w"}])
@pytest.mark.parametrize("method", METHODS)
def test_on_its_own_rows_a_fit_scores_its_deviance(d, method, weights):
    d.loc[0, "x"] = d.loc[1, RESPONSES.get(method, "y")] = np.nan
    m = fit(method, d, **weights)
    row, w = m.score(d).iloc[0], d[[*weights.values()]].prod(axis=1)[2:]
    assert [row.nobs, row.deviance] == pytest.approx([m.nobs, m.deviance / m.nobs])
    if method in CATEGORICAL:
        assert row.brier == pytest.approx(np.average((m.resid**2).sum(axis=1), weights=w))
        assert row.accuracy == pytest.approx(np.average(m.fittedvalues.idxmax(axis=1) == d.rating[2:], weights=w))
    else:
        assert row.mae == pytest.approx(np.average(m.resid.abs(), weights=w))


def test_score_says_what_it_lacks(d):
    m = fit("logistic", d, sampling_weights="w")
    with pytest.raises(sr.StatregError, match="'event'"):
        m.score(d.drop(columns="event"))
    with pytest.warns(sr.StatregWarning, match="no column for sampling_weights="):
        m.score(d.drop(columns="w"))
    with pytest.warns(sr.StatregWarning, match="No auc, calibration_slope"):
        assert m.score(d[d.event == 1]).brier.notna().all()


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("ols", {"penalty": "lasso"}),
        ("huber", {"weights": "w"}),
        ("negbin", {}),
        ("logistic", {"penalty": "subset"}),
        ("mm", {}),
    ],
)
def test_each_fold_repeats_the_whole_fit(d, method, options):
    d.loc[3, "z"] = np.nan
    terms = "ns(x, 3) + scale(z) + I(u > u.median()) + g"
    rows = [fit(method, d[d.k != k], terms, **options).score(d[d.k == k]).iloc[0] for k in (1, 2, 3)]
    wanted = np.average([row.deviance for row in rows], weights=[row.nobs for row in rows])
    m = fit(method, d, terms, **options)
    for folds in ("k", d.k.to_numpy(), d.k[::-1]):
        assert m.validate(folds).iloc[0][["nobs", "deviance"]].tolist() == pytest.approx([149, wanted], rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}, {"freq": "k"}, {"sampling_weights": "w"}, {"seed": 4}])
@pytest.mark.parametrize("method", ["ols", "logistic"])
def test_the_folds_are_those_of_tuning(d, method, options):
    tuned = fit(method, d, penalty="lasso", grid=[0.03], folds=6, **options)
    assert tuned.update(lam=0.03).validate(6).deviance.item() == pytest.approx(tuned.path.cv_error.item(), rel=1e-5)


def test_leaving_out_each_row_gives_the_press_statistic(d):
    m = quietly(fit, "ols", d[:40], "lag(x) + z")
    rows = m.augment().dropna(subset="resid")
    assert m.validate(39).rmse.item() ** 2 == pytest.approx(((rows.resid / (1 - rows.leverage)) ** 2).mean())


def test_a_level_that_the_other_folds_lack_costs_only_its_rows(d):
    d.loc[7, "g"] = "rare"
    with pytest.warns(sr.StatregWarning, match="Left out: 1 row with no prediction"):
        assert fit("ols", d).validate().nobs.item() == 149


def test_a_fold_that_cannot_be_fitted_costs_only_itself(d):
    d["event"] *= d.k == 1
    m = fit("logistic", d, "x")
    with pytest.warns(sr.StatregWarning) as caught:
        assert m.validate("k").nobs.item() == (d.k != 1).sum()
    assert "1 of the 3 folds" in str(caught[0].message)


def test_a_refit_is_known_to_flatter_itself(d):
    with pytest.warns(sr.StatregWarning, match="too good"):
        fit("ols", d, penalty="subset").refit().validate()


def test_progress_is_shown(d, capsys):
    fit("ols", d, progress=True).validate()
    assert "Validation" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("folds", "message"), [(1, "2 or more"), (151, "at least as many"), ("kk", "folds="), ([1] * 150, "two")]
)
def test_folds_that_cannot_be(d, folds, message):
    with pytest.raises(sr.StatregError, match=message):
        fit("ols", d).validate(folds)


def test_unseen_levels_can_be_nan(d):
    m, new = fit("ols", d, "x + g + factor(k)"), pd.DataFrame({"x": 1, "g": ["a", "new", "b"], "k": [1, 1, 9]})
    found = m.predict(new, "confidence", unseen="nan")
    assert found.notna().all(axis=1).tolist() == [True, False, False]
    assert_allclose(found[:1], m.predict(new[:1], "confidence"))
    with pytest.raises(sr.StatregError, match="has not seen"):
        quietly(m.predict, new)


def test_a_confident_mistake_counts_in_full(d):
    m = fit("logistic", d, "x")
    wrong = d.assign(x=d.x.where(d.index != d.event.idxmin(), 100))
    eta, row = m.predict(wrong, scale="link"), m.score(wrong).iloc[0]
    assert row.log_loss == pytest.approx(np.logaddexp(0, eta * (1 - 2 * d.event)).mean())
    assert row.calibration_slope < 0.5
