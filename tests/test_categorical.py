"""Ordinal and multinomial regression."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, softmax
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime, approx_hess
from support import CATEGORICAL, fit, make_data, matrix, numbers, quietly

import statreg as sr

LEVELS = ["none", "low", "mid", "high"]
DISTRIBUTIONS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
each = pytest.mark.parametrize("method", CATEGORICAL)


@pytest.fixture
def d():
    frame = make_data(300)
    return frame.assign(rating=pd.cut(frame.y, [-99, 0, 1, 2.2, 99], labels=LEVELS))


def probabilities(method, coef, X, link="logit"):
    """By the definitions, for a matrix with an intercept."""
    if method == "multinomial":
        return softmax(np.column_stack([0 * X[:, 0], X @ coef.reshape(-1, X.shape[1]).T]), axis=1)
    slopes, cuts = np.split(coef, [X.shape[1] - 1])
    return np.diff(DISTRIBUTIONS[link].cdf(cuts - (X[:, 1:] @ slopes)[:, None]), prepend=0, append=1)


def log_likelihoods(method, d, X, link="logit"):
    return lambda coef: np.log(probabilities(method, coef, X, link)[np.arange(len(d)), d.rating.cat.codes])


@pytest.mark.parametrize("link", DISTRIBUTIONS)
def test_ordinal_against_statsmodels(d, link):
    m = fit("ordinal", d, "x + z + g + offset(u / 5)", link=link)
    model = OrderedModel(d.rating, matrix(d)[:, 1:], offset=d.u / 5, distr=DISTRIBUTIONS[link])
    theirs = model.fit(method="newton", disp=False)
    cuts = model.transform_threshold_params(theirs.params)[1:-1]
    assert list(m.params.index) == ["x", "z", "g[T.b]", "g[T.c]", "none|low", "low|mid", "mid|high"]
    assert_allclose(m.params, [*theirs.params[:4], *cuts], rtol=1e-5)
    assert_allclose([*m.bse[:5], m.llf, m.aic, m.bic], [*theirs.bse[:5], theirs.llf, theirs.aic, theirs.bic], rtol=1e-4)
    assert_allclose(m.fittedvalues, theirs.predict(), atol=1e-6)
    assert list(m.fittedvalues) == LEVELS


def test_multinomial_against_statsmodels(d):
    m, theirs = fit("multinomial", d), sm.MNLogit(d.rating.cat.codes.to_numpy(), matrix(d)).fit(disp=False)
    assert m.params.index.names == ["outcome", "term"]
    assert m.tidy().outcome.tolist() == np.repeat(LEVELS[1:], 5).tolist()
    assert_allclose([m.params, m.bse], [theirs.params.T.ravel(), theirs.bse.T.ravel()], rtol=1e-6)
    assert_allclose(
        [m.llf, m.aic, m.rsquared, m.f_pvalue], [theirs.llf, theirs.aic, theirs.prsquared, theirs.llr_pvalue], 1e-4
    )
    assert_allclose(m.predict(d), theirs.predict(), rtol=1e-6)
    margins, wanted = m.margins(["x", "z"]), theirs.get_margeff()
    assert_allclose(
        [margins.estimate, margins.std_error], [wanted.margeff[:2].ravel(), wanted.margeff_se[:2].ravel()], 1e-5
    )


@each
def test_errors_by_their_definitions(d, method):
    m, rows = fit(method, d), log_likelihoods(method, d, matrix(d))
    bread, scores = (
        np.linalg.inv(-approx_hess(m.params.to_numpy(), lambda coef: rows(coef).sum(), 5e-4)),
        approx_fprime(m.params.to_numpy(), rows, centered=True),
    )
    sums = pd.DataFrame(scores).groupby(d.site).sum().to_numpy()
    assert_allclose(m.cov_params(), bread, atol=1e-6)
    assert_allclose(m.update(cov_type="HC0").cov_params(), bread @ scores.T @ scores @ bread, atol=1e-6)
    factor = 25 / 24 * 299 / m.df_resid
    assert_allclose(
        m.update(cluster="site", cov_type="CR1").cov_params(), factor * bread @ sums.T @ sums @ bread, atol=1e-6
    )


@each
@pytest.mark.parametrize(
    "options", [{"cluster": "site"}, {"cov_type": "HC3"}, {"sampling_weights": "w", "cluster": "site"}]
)
def test_two_outcomes_give_the_logistic_fit(d, method, options):
    m, logistic = (sr.fit("event ~ x + z + g", d, name, **options) for name in (method, "logistic"))
    assert_allclose(numbers(m.tidy().query("term == 'x'")), numbers(logistic.tidy().query("term == 'x'")), rtol=1e-5)
    assert_allclose(
        m.augment()[["leverage", "cooks_distance"]], logistic.augment()[["leverage", "cooks_distance"]], 1e-5
    )
    assert_allclose(m.predict(d[:5], "confidence")[1], logistic.predict(d[:5], "confidence"), rtol=1e-5)


@each
def test_margins_and_means_by_their_definitions(d, method):
    m, X = fit(method, d, "x + I(x**2) + g"), matrix(d.assign(z=d.x**2))

    def slopes(coef):
        step = 1e-5 * np.column_stack([0 * d.x, 1 + 0 * d.x, 2 * d.x, 0 * d.x, 0 * d.x])
        return (probabilities(method, coef, X + step) - probabilities(method, coef, X - step)).mean(axis=0) / 2e-5

    def differences(coef):
        at = [np.column_stack([X[:, :3], np.tile(level, (len(d), 1))]) for level in ([0, 0], [1, 0], [0, 1])]
        base, *others = (probabilities(method, coef, one).mean(axis=0) for one in at)
        return np.concatenate(others - base)

    def means(coef):
        return probabilities(method, coef, np.column_stack([np.tile([1, 2, 4], (3, 1)), np.eye(3)[:, 1:]])).ravel()

    for frame, function in [
        (m.margins("x"), slopes),
        (m.margins("g"), differences),
        (m.means("g", at={"x": 2}), means),
    ]:
        gradients = approx_fprime(m.params.to_numpy(), function, 1e-4, centered=True)
        assert_allclose(frame.estimate, function(m.params.to_numpy()), atol=1e-8)
        assert_allclose(frame.std_error, np.sqrt(np.diag(gradients @ m.cov_params() @ gradients.T)), rtol=1e-4)
        assert frame.outcome.tolist()[:4] == LEVELS
    wanted = m.tidy().query("term in ['g[T.b]', 'g[T.c]']")
    assert_allclose(numbers(m.contrasts("g", against="a", adjust=None)), numbers(wanted), rtol=1e-6)


@each
def test_a_term_is_tested_across_the_equations(d, method):
    m, small = fit(method, d, "poly(x, 2) + g"), fit(method, d, "x + I(x**2)")
    wanted = [m.edf - small.edf, statistic := small.deviance - m.deviance, stats.chi2.sf(statistic, m.edf - small.edf)]
    for row in (m.anova().loc["g"], m.test("g").iloc[0], sr.anova(small, m).iloc[0]):
        assert_allclose(row, wanted, rtol=1e-6)


def test_one_equation_s_coefficient_can_be_named(d):
    m = fit("multinomial", d)
    assert m.estimate("high:x - low:x").estimate.item() == pytest.approx(m.params["high", "x"] - m.params["low", "x"])
    assert m.test("x").df.item() == 3
    assert fit("ordinal", d).test("low|mid = 0", "wald").statistic.item() == pytest.approx(
        fit("ordinal", d).tvalues["low|mid"] ** 2
    )


def test_parallel_slopes_by_the_score_test(d):
    m = fit("ordinal", d, "x + z")

    def chances(coef):
        below = expit(coef[2:5] - (d[["x", "z"]].to_numpy() @ coef[:2])[:, None] - np.outer(d.z, [0, *coef[5:]]))
        return np.diff(below, prepend=0, append=1).ravel()

    at, observed = np.append(m.params, [0, 0]), pd.get_dummies(d.rating).to_numpy().ravel()
    gradients = approx_fprime(at, chances, centered=True)
    score, information = observed / chances(at) @ gradients, gradients.T / chances(at) @ gradients
    assert_allclose(m.anova("parallel").loc["z"][:2], [2, score @ np.linalg.solve(information, score)], rtol=1e-5)
    large = make_data(3000)
    spread = large.assign(rating=np.digitize(large.x + np.exp(large.z) * large.u, [-1, 0, 1]), few=large.site % 10)
    assert fit("ordinal", spread, "x + z", cluster="few").anova("parallel").p_value["z"] < 1e-4
    with pytest.raises(sr.StatregError, match="ordinal"):
        fit("multinomial", d).anova("parallel")


@pytest.mark.parametrize(
    ("method", "extra"), [("ordinal", 3), ("ordinal", 90), ("multinomial", 3), ("multinomial", 90)]
)
@pytest.mark.parametrize(("penalty", "share"), [("ridge", 0), ("lasso", 1), ("elasticnet", 0.5)])
def test_penalised_fits_meet_their_optimality_conditions(d, method, extra, penalty, share):
    d, lam = d[:70].join(pd.DataFrame(np.random.default_rng(0).normal(size=(70, extra))).add_prefix("n")), 0.04
    names = ["x", "z", *(f"n{j}" for j in range(extra))]
    d[names] = stats.zscore(d[names])
    m, X = fit(method, d, " + ".join(names), penalty=penalty, lam=lam), matrix(d, names, None)
    if method == "ordinal":
        pull = approx_fprime(
            m.params.to_numpy(), lambda coef: log_likelihoods(method, d, X)(coef).mean(), centered=True
        )
        w, pull, free = m.params.to_numpy()[:-3], pull[:-3], pull[-3:]
    else:  # the penalised coefficients are those reported, less whatever shift is the least penalised
        pull, table = (
            X.T @ m.resid.to_numpy() / 70,
            np.column_stack([0 * X[0], m.params.to_numpy().reshape(3, -1).T])[1:],
        )
        free, pull = pull[0], pull[1:]
        shifts = np.dstack([table, table - (pull - lam * share * np.sign(pull)) / (lam * (1 - share) or np.inf)])
        shifts = shifts.reshape(len(table), -1)
        sizes = [
            (share * abs(table - s[:, None]) + (1 - share) * (table - s[:, None]) ** 2 / 2).sum(1) for s in shifts.T
        ]
        w = table - shifts[np.arange(len(table)), np.argmin(sizes, axis=0), None]
    left = pull - lam * (1 - share) * w
    assert_allclose(free, 0, atol=1e-7)
    assert_allclose(
        left, np.where(abs(w) > 1e-6, lam * share * np.sign(w), left.clip(-lam * share, lam * share)), atol=1e-6
    )


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_penalised_predictions_do_not_depend_on_the_reference(d, penalty):
    first, second = (
        sr.fit(f"relevel(rating, '{level}') ~ x + z + u + g", d, "multinomial", penalty=penalty)
        for level in ("none", "mid")
    )
    assert second.params.index[0] == ("none", "Intercept")
    assert_allclose(first.fittedvalues, second.fittedvalues[LEVELS], atol=1e-6)


@each
def test_separation_by_a_level_with_one_outcome(d, method):
    with pytest.warns(sr.StatregWarning, match="Separation"):
        m = fit(method, d.assign(rating=d.rating.where(d.g != "c", "none")))
    rest, tidy = quietly(fit, method, d[d.g != "c"]), m.tidy()
    assert (tidy.query("term == 'g[T.c]'").estimate == -np.inf).all()
    assert_allclose(numbers(tidy.query("term != 'g[T.c]'")), numbers(rest.tidy()), rtol=1e-5)
    assert (m.fittedvalues["none"][d.g == "c"] == 1).all()
    assert m.anova().statistic["g"] == pytest.approx(m.update("~ . - g").deviance - m.deviance)


def test_separation_of_one_outcome_from_one_level(d):
    d = d.assign(rating=d.rating.where((d.g != "c") | (d.rating != "high"), "mid"))
    m, nearly = quietly(fit, "multinomial", d), fit("multinomial", d, penalty="ridge", lam=1e-10)
    assert m.params.index[~np.isfinite(m.params)].tolist() == [("high", "g[T.c]")]
    assert_allclose(m.params[:-1], nearly.params[:-1], atol=1e-4)
    assert np.isfinite(fit("ordinal", d).params).all()


@each
def test_complete_separation(d, method):
    with pytest.raises(sr.SeparationError, match="ridge"):
        fit(method, d, "y + x")
    with pytest.warns(sr.StatregWarning, match="Complete separation"):
        fit(method, d[:80], "y + x", penalty="ridge", folds=3)


@each
def test_an_outcome_with_no_row_or_one(d, method):
    without = d[d.rating != "mid"]
    with pytest.warns(sr.StatregWarning, match="No row used has rating = 'mid'"):
        assert list(fit(method, without).fittedvalues) == ["none", "low", "high"]
    once = pd.concat([without, d[d.rating == "mid"][:1]])
    with pytest.warns(sr.StatregWarning, match="Only one row has rating = 'mid'"):
        m = fit(method, once, "x", penalty="lasso")
    assert list(m.fittedvalues) == LEVELS
    assert m.fittedvalues["mid"].between(1e-4, 0.02).all()
    assert np.isfinite(quietly(m.validate, 3).deviance).all()


def test_a_level_s_only_row_has_no_robust_error(d):
    d.loc[(d.rating == "low").idxmax(), "g"] = "d"
    with pytest.warns(sr.StatregWarning, match=r"determines g\[T.d\]"):
        assert fit("ordinal", d, cov_type="HC1").bse.isna().sum() == 1


@pytest.mark.parametrize(
    "labels",
    [
        [-1, 2, 10, 11.5],
        ["1 none", "2 low", "3 mid", "4 high"],
        ["1 - under 5", "2 - 5 to 9", "10 - many", "11 - all"],
        ["1 star", "2 stars", "10 stars", "11 stars"],
        ["5-9", "10-24", "25-99", "100+"],
        ["1", "2", "10", "11"],
        ["1_a", "2_b", "10_c", "11_d"],
    ],
)
@pytest.mark.parametrize("kind", [None, "category"])
def test_numbers_and_numbered_labels_are_in_order(d, labels, kind):
    rating = pd.Series(np.array(labels)[d.rating.cat.codes], dtype=kind)
    assert_allclose(fit("ordinal", d.assign(rating=rating)).params, fit("ordinal", d).params)


def test_an_order_is_never_guessed(d):
    for labels in (
        LEVELS,
        ["18-24", "25-34", "under 18", "35+"],
        ["30 minutes", "1 hour", "2 hours", "3 hours"],
        ["500k", "1M", "2M", "5M"],
        ["900", "1,000", "2,000", "3,000"],
    ):
        with pytest.raises(sr.StatregError, match="order is unknown"):
            fit("ordinal", d.assign(rating=np.array(labels)[d.rating.cat.codes]))
    with pytest.warns(sr.StatregWarning, match="alphabetical order, high < low < mid < none"):
        fit("ordinal", d.assign(rating=d.rating.astype(str).astype("category")))
    text = d.assign(rating=d.rating.astype(str))
    m = sr.fit("ordered(rating, levels=c('none', 'low', 'mid', 'high')) ~ x + z + g", text, "ordinal")
    assert_allclose(m.params, fit("ordinal", d).params)


@pytest.mark.parametrize(
    ("formula", "method", "cause"),
    [
        ("rating ~ x | site", "ordinal", "absorb"),
        ("rating ~ x + offset(z)", "multinomial", "offset"),
        ("cbind(k, count) ~ x", "multinomial", "freq="),
    ],
)
def test_refusals(d, formula, method, cause):
    with pytest.raises(sr.StatregError, match=cause):
        sr.fit(formula, d, method)


def test_tables_and_plots(d):
    m, ordinal = fit("multinomial", d), fit("ordinal", d)
    assert "low, mid, high, each against none" in str(m.summary())
    table = sr.compare({"M": m, "O": ordinal}, labels={"rating[high]": "<High>"}).to_frame()
    assert list(table) == ["M: low", "M: mid", "M: <High>", "O"]
    assert "none|low" not in str(ordinal.summary(layout="wide", exponentiate=True))
    curves = ordinal.plot("effect", "x").axes[0].lines
    assert_allclose(np.sum([curve.get_ydata() for curve in curves], axis=0), 1)


@each
@pytest.mark.parametrize("rare", [0, 12])
def test_a_large_fit_that_starts_from_a_sample(method, rare):
    d = make_data(45_000).assign(g=lambda d: d.g.where(d.index >= rare, "rare"))
    m = fit(method, d)
    rows = log_likelihoods(method, d.assign(rating=d.rating.astype("category")), matrix(d))
    assert_allclose(
        approx_fprime(m.params.to_numpy(), lambda coef: rows(coef).sum(), centered=True) * m.bse, 0, atol=1e-5
    )
