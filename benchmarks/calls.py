"""Other estimators, other kinds of input and the calls on a fit. The target is to be no slower than the peer."""

import io
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from datasets import sparse, tall
from harness import R, Workload
from sklearn import linear_model
from targets import LM, RLM, check_loss, cv_glmnet, fitted, glum, in_our_order, rq, scikit, spelt_out

import statreg as sr
from statreg.inference.regression import Regression
from statreg.result import Fit

MEDIUM = partial(tall, n=10**5, d=20)


def both(method="ols"):
    """The same fit by statreg and statsmodels. `fresh()` forgets whatever statreg has cached since fitting."""

    def prepare(data):
        inner = sr.fit(spelt_out(data), data, method=method)._fit
        peer = smf.ols(spelt_out(data), data).fit() if method == "ols" else smf.logit(spelt_out(data), data).fit(disp=0)

        def fresh():
            return Fit(Regression(inner.spec, inner.data, replace(inner.solution)))

        return SimpleNamespace(data=data, row=data.head(1), fresh=fresh, peer=peer)

    return prepare


def call(name, data, ours, peers, method="ols", tolerance=1e-5):
    return Workload(name, data, ours, peers, 1, tolerance, both(method))


def saved(figure):
    import matplotlib.pyplot as plt

    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def with_gaps(seed):
    data = tall(seed, 10**6, 20)
    data.loc[np.random.default_rng(seed).random(len(data)) < 0.1, "x3"] = np.nan
    return data


def with_column(name, draw):
    return lambda seed: MEDIUM(seed).assign(**{name: draw(np.random.default_rng(seed))})


def clustered(seed, count):
    return tall(seed, 10**6, 30, levels=0).assign(id=np.random.default_rng(seed).integers(count, size=10**6))


def factorial(seed, n):
    """Two factors, of six and three levels, and two covariates."""
    data = tall(seed, n, 2, levels=6)
    return data.assign(h=pd.Categorical.from_codes(np.random.default_rng(seed + 1).integers(3, size=n), list("abc")))


def findings(name, data, ours, peers, target, method="ols", formula="y ~ ."):
    def prepare(data):
        inner = sr.fit(formula, data, method=method)._fit
        return lambda: Fit(Regression(inner.spec, inner.data, replace(inner.solution)))

    return Workload(name, data, lambda fresh: ours(fresh()), peers, target, 1e-4, prepare)


def quantile_process(data):
    return [m.params for m in sr.fit("y ~ .", data, "quantile", tau=np.arange(1, 20) / 20).values()]


def rq_process(method):
    """Its other methods take at least nine times as long as these two."""
    return R(f'coef(rq(y ~ ., 1:19 / 20, d, method = "{method}"))', "library(quantreg)")


def after_lm(code, setup=""):
    return R(code, f"m <- lm(y ~ ., d); {setup}")


SMALL, BINARY = partial(tall, n=200, d=4), partial(tall, n=10**5, d=20, kind="binary")
SPLINES = "y ~ bs(x0, df = 6) + poly(x1, 3) + g * x2 + x3:x4"
WORKLOADS = [
    call(
        "predict, 1 row",
        SMALL,
        lambda f: f.fresh().predict(f.row),
        {"statsmodels": lambda f: f.peer.predict(f.row), "R": after_lm("predict(m, row)", "row <- d[1, ]")},
    ),
    call(
        "predict, 1e6 rows",
        partial(tall, n=10**6, d=20),
        lambda f: f.fresh().predict(f.data),
        {"statsmodels": lambda f: f.peer.predict(f.data), "R": after_lm("predict(m, d)")},
    ),
    call(
        "summary, n=200",
        SMALL,
        lambda f: str(f.fresh().summary()),
        {"statsmodels": lambda f: str(f.peer.summary()), "R": after_lm("capture.output(summary(m)); 0")},
        tolerance=None,
    ),
    call(
        "summary, n=1e5",
        MEDIUM,
        lambda f: str(f.fresh().summary()),
        {"statsmodels": lambda f: str(f.peer.summary()), "R": after_lm("capture.output(summary(m)); 0")},
        tolerance=None,
    ),
    call(
        "tidy",
        SMALL,
        lambda f: f.fresh().tidy(),
        {"R": after_lm("data.frame(coef(summary(m)), confint(m))")},
        tolerance=None,
    ),
    call(
        "augment, n=1e5",
        MEDIUM,
        lambda f: f.fresh().augment()["cooks_distance"],
        {"R": after_lm("i <- lm.influence(m, FALSE); rstandard(m, i); cooks.distance(m, i)")},
    ),
    call(
        "margins, logistic, n=1e5",
        BINARY,
        lambda f: f.fresh().margins(),
        {"statsmodels": lambda f: f.peer.get_margeff(dummy=True).margeff_se},
        "logistic",
        None,
    ),
    call(
        "anova, n=1e5",
        MEDIUM,
        lambda f: f.fresh().anova()["statistic"],
        {
            "statsmodels": lambda f: np.roll(sm.stats.anova_lm(f.peer, typ=2)["F"].dropna(), -1),
            "R car": after_lm("Anova(m)$F[1:21]", "library(car)"),
        },
    ),
    call(
        "anova, logistic, n=1e5",
        BINARY,
        lambda f: f.fresh().anova()["statistic"],
        {"R drop1": R('drop1(m, test = "LRT")$LRT[-1]', "m <- glm(y ~ ., binomial, d)")},
        "logistic",
    ),
    call(
        "bootstrap, n=200",
        SMALL,
        lambda f: f.fresh().bootstrap(),
        {"R car::Boot": after_lm("Boot(m, R = 999)$t0", "library(car)")},
        tolerance=None,
    ),
    call(
        "profile intervals, n=5,000",
        partial(tall, n=5000, d=10, kind="binary"),
        lambda f: f.fresh().conf_int(method="profile").T,
        {"R confint": R("suppressMessages(confint(m))", "m <- glm(y ~ ., binomial, d)")},
        "logistic",
        1e-4,
    ),
    call(
        "diagnostic plots, n=1e5",
        MEDIUM,
        lambda f: saved(f.fresh().plot()),
        {"R plot.lm": after_lm("png(tempfile(), 960, 720); par(mfrow = c(2, 2)); plot(m); dev.off()")},
        tolerance=None,
    ),
    Workload(
        "infer, debiased, 100 x 300",
        partial(sparse, n=100, d=300),
        lambda m: m.infer(),
        {
            "R glmnet, nodewise": R(
                "for (j in 1:300) glmnet(X[, -j], X[, j], lambda = 0.2); 0", "library(glmnet); X <- as.matrix(d[1:300])"
            )
        },
        tolerance=None,
        prepare=lambda data: sr.fit("y ~ .", data, method="lasso"),
    ),
    Workload(
        "HC3, n=1e5",
        MEDIUM,
        lambda d: sr.fit("y ~ .", d, cov_type="HC3").bse.sort_values(),
        {"statsmodels": lambda d: smf.ols(spelt_out(d), d).fit(cov_type="HC3").bse.sort_values()},
    ),
    Workload(
        "CR1 errors, n=1e5",
        with_column("id", lambda rng: rng.integers(5000, size=10**5)),
        lambda d: sr.fit("y ~ .", d, cluster="id", cov_type="CR1").bse,
        {
            "statsmodels": lambda d: in_our_order(
                smf.ols(spelt_out(d) + " - id", d).fit(cov_type="cluster", cov_kwds={"groups": d["id"]}).bse
            ),
            "R sandwich": R("sqrt(diag(vcovCL(lm(y ~ . - id, d), d$id)))", "library(sandwich)"),
        },
    ),
    *(
        Workload(
            f"CR2 and its df, n=1e6, {count:,} clusters",
            partial(clustered, count=count),
            lambda d: sr.fit("y ~ .", d, cluster="id").conf_int(),
            {"statreg's CR1": lambda d: sr.fit("y ~ .", d, cluster="id", cov_type="CR1").conf_int()},
            target=0.5,
            tolerance=None,
        )
        for count in (50, 50_000)
    ),
    Workload("quantile 0.05, n=1e5", MEDIUM, lambda d: check_loss(d, 0.05)[2], {"R rq pfn": rq(0.05)}, 1, 1e-9),
    Workload(
        "Poisson, n=1e6",
        partial(tall, n=10**6, d=20, kind="count"),
        fitted(method="poisson"),
        {"glum": partial(glum, family="poisson")},
        tolerance=1e-3,
    ),
    Workload(
        "Firth, n=2,000",
        partial(tall, n=2000, d=10, kind="binary"),
        fitted(method="logistic", firth=True),
        {"R logistf": R("coef(logistf(y ~ ., d, pl = FALSE))", "library(logistf)")},
    ),
    Workload(
        "elastic net CV, 500 x 5,000",
        partial(sparse, n=500, d=5000),
        fitted(method="elasticnet"),
        {"R cv.glmnet": cv_glmnet(alpha=0.5)},
        tolerance=None,
    ),
    Workload(
        "logistic lasso CV, 200 x 2,000",
        partial(sparse, n=200, d=2000, kind="binary"),
        fitted(method="logistic", penalty="lasso"),
        {"R cv.glmnet": cv_glmnet("binomial")},
        tolerance=None,
    ),
    Workload(
        "group lasso CV, n=1e5",
        MEDIUM,
        fitted(method="grouplasso"),
        {"scikit-learn (plain lasso)": scikit(linear_model.LassoCV(cv=10))},
        tolerance=None,
    ),
    Workload(
        "Huber ridge, n=1e5",
        MEDIUM,
        fitted(method="huber", penalty="ridge", lam=0.01),
        {"scikit-learn": scikit(linear_model.HuberRegressor(alpha=1000))},
        tolerance=None,
    ),
    Workload("OLS, text column, n=1e6", lambda s: tall(s, 10**6, 20).astype({"g": str}), fitted(), {"R lm": LM}),
    Workload("OLS, 10% missing, n=1e6", with_gaps, fitted(), {"R lm": LM}),
    Workload("OLS, polars, n=1e6", partial(tall, n=10**6, d=20), fitted(), {"R lm": LM}, prepare=pl.from_pandas),
    Workload(
        "OLS, weights, n=1e5",
        with_column("w", lambda rng: rng.uniform(0.5, 2, 10**5)),
        fitted(weights="w"),
        {"R lm": R("coef(summary(lm(y ~ . - w, d, weights = w)))[, 1]")},
    ),
    Workload(
        "OLS, splines, n=1e5",
        MEDIUM,
        fitted(SPLINES),
        {"R lm": R(f"coef(summary(lm({SPLINES}, d)))[, 1]", "library(splines)")},
    ),
    Workload(
        "OLS, 5,000 x 500",
        partial(tall, n=5000, d=500),
        fitted(),
        {"R lm": LM, "scikit-learn": scikit(linear_model.LinearRegression())},
    ),
    Workload(
        "LAD, 5,000 x 500",
        partial(tall, n=5000, d=500),
        lambda d: check_loss(d)[2],
        {"R rq fn": rq(method="fn")},
        1,
        1e-9,
    ),
    Workload(
        "Huber, correlation 0.9, n=1e5", partial(MEDIUM, rho=0.9), fitted(method="huber"), {"R rlm": RLM}, 1, 1e-4
    ),
    Workload(
        "lasso CV, correlation 0.9, 5,000 x 500",
        partial(sparse, n=5000, d=500, rho=0.9),
        fitted(method="lasso"),
        {"R cv.glmnet": cv_glmnet(), "scikit-learn": scikit(linear_model.LassoCV(cv=10))},
        tolerance=None,
    ),
    Workload(
        "1,000 fits in a groupby",
        partial(tall, n=10**5, d=4, levels=1000),
        lambda d: sr.fit("y ~ x0 + x1 + x2 + x3", d.groupby("g")).tidy()["estimate"],
        {"R lm": R("lapply(split(d, d$g), function(p) coef(summary(lm(y ~ x0 + x1 + x2 + x3, p)))[, 1])")},
        target=3,
    ),
    Workload(
        "19 quantiles, n=30,000",
        partial(tall, n=30_000, d=10, levels=0),
        quantile_process,
        {f"R rq {method}": rq_process(method) for method in ("pfnb", "ppro")},
        target=5,
        tolerance=1e-4,
    ),
    *(
        findings(
            f"{name}, n={n:,}",
            partial(factorial, n=n),
            ours,
            {"R emmeans": R(code, "library(emmeans); m <- lm(y ~ g * h + x0 + x1, d)")},
            5,
            formula="y ~ g * h + x0 + x1",
        )
        for n in (200, 100_000)
        for name, ours, code in (
            ("means", lambda m: m.means("g", by="h")["conf_low"], 'summary(emmeans(m, "g", by = "h"))$lower.CL'),
            (
                "Tukey's contrasts",
                lambda m: m.contrasts("g", by="h")["conf_low"],
                'summary(contrast(emmeans(m, "g", by = "h"), "revpairwise"), infer = TRUE)$lower.CL |> matrix(15) |> '
                "(\\(x) x[order(sequence(1:5)), ])()",
            ),
        )
    ),
    findings(
        "margins by group, logistic, n=1e5",
        partial(tall, n=10**5, d=5, kind="binary"),
        lambda m: m.margins("x0", by="g")["std_error"],
        {
            "R marginaleffects": R(
                'avg_slopes(m, variables = "x0", by = "g")$std.error',
                "library(marginaleffects); m <- glm(y ~ ., binomial, d)",
            )
        },
        5,
        "logistic",
    ),
]
