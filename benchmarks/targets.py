"""The workloads that have a speed target. Each is timed from the DataFrame to coefficients and standard errors."""

from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from datasets import sparse, tall
from glum import GeneralizedLinearRegressor
from harness import R, Workload
from sklearn import linear_model

import statreg as sr

QUANTREG, GLMNET = "library(quantreg)", "library(glmnet)"
RIDGE_GRID = np.geomspace(1e2, 1e-5, 100)


def fitted(formula="y ~ .", **options):
    def work(data):
        m = sr.fit(formula, data, **options)
        return (m.params, m.bse)[0]

    return work


def spelt_out(data):
    return "y ~ " + " + ".join(name for name in data.columns if name != "y")


def in_our_order(values):
    """statsmodels puts the factor's columns before the numeric ones."""
    return values.iloc[np.argsort(values.index.str.contains("[", regex=False), kind="stable")]


def statsmodels_ols(data):
    m = smf.ols(spelt_out(data), data).fit()
    return (in_our_order(m.params), m.bse)[0]


def scikit(estimator):
    def work(data):
        X = pd.get_dummies(data.drop(columns="y"), drop_first=True, dtype=float) if "g" in data else data.iloc[:, :-1]
        estimator.fit(X, data["y"])
        return np.append(estimator.intercept_, estimator.coef_)

    return work


def glum(data, family="binomial"):
    m = GeneralizedLinearRegressor(family=family, alpha=0, drop_first=True).fit(data.drop(columns="y"), data["y"])
    return np.append(m.intercept_, m.coef_)


def check_loss(data, tau=0.5):
    """The minimiser need not be unique, so quantile fits are compared by their loss."""
    m = sr.fit("y ~ .", data, method="quantile", tau=tau)
    return m.params, m.bse, m.deviance / 2


def rq(tau=0.5, method="pfn"):
    fit = f'm <- rq(y ~ ., {tau}, d, method = "{method}")'
    errors = 'summary(m, se = "ker")' if method == "br" else "NULL"
    # Only the small fit includes its errors; "pfn" gives no residuals to compute them from.
    residuals = "resid(m)" if method != "pfn" else "d$y - X %*% coef(m)"
    setup = f"{QUANTREG}; X <- model.matrix(y ~ ., d)"
    return R(f"{fit}; {errors}; r <- {residuals}; sum(r * ({tau} - (r < 0)))", setup)


def cv_glmnet(family="gaussian", alpha=1):
    code = f'cv.glmnet(as.matrix(d[names(d) != "y"]), d$y, family = "{family}", alpha = {alpha})$lambda.min'
    return R(code, GLMNET)


def every_size(data):
    return sr.fit("y ~ .", data, method="subset", size=data.shape[1] - 1).path["deviance"].to_numpy()[1:]


def leaps(d):
    return R(f"summary(regsubsets(y ~ ., d, nvmax = {d}, really.big = TRUE))$rss", "library(leaps)")


def small(kind="real"):
    return partial(tall, n=200, d=4, kind=kind)


def million(kind="real"):
    return partial(tall, n=10**6, d=20, kind=kind)


LM = R("coef(summary(lm(y ~ ., d)))[, 1]")
RLM = R("coef(summary(rlm(y ~ ., d)))[, 1]", "library(MASS)")
GLM = R("coef(summary(glm(y ~ ., binomial, d)))[, 1]")
WORKLOADS = [
    Workload("OLS, n=200", small(), fitted(), {"R lm": LM, "statsmodels": statsmodels_ols}, 2),
    Workload("Huber, n=200", small(), fitted(method="huber"), {"R rlm": RLM}, 2, 1e-3),
    Workload("LAD, n=200", small(), lambda d: check_loss(d)[2], {"R rq": rq(method="br")}, 2, 1e-9),
    Workload("logistic, n=200", small("binary"), fitted(method="logistic"), {"R glm": GLM}, 2),
    Workload(
        "OLS, n=1e6", million(), fitted(), {"scikit-learn": scikit(linear_model.LinearRegression()), "R lm": LM}, 4
    ),
    Workload(
        "Huber, n=1e6",
        million(),
        fitted(method="huber"),
        {"scikit-learn": scikit(linear_model.HuberRegressor(alpha=0)), "R rlm": RLM},
        15,
        1e-4,
        timed_only=("scikit-learn",),  # it estimates the scale by another rule
    ),
    Workload("LAD, n=1e6", million(), lambda d: check_loss(d)[2], {"R rq pfn": rq()}, 10, 1e-9),
    Workload(
        "logistic, n=1e6",
        million("binary"),
        fitted(method="logistic"),
        {"scikit-learn": scikit(linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky")), "glum": glum},
        3,
        1e-3,
    ),
    Workload(
        "logistic, n=1e6, 1,000 levels",
        partial(tall, n=10**6, d=10, levels=1000, kind="binary"),
        fitted(method="logistic"),
        {"glum": glum},
        2,
        1e-3,
    ),
    Workload(
        "MM, n=1e5",
        partial(tall, n=10**5, d=20),
        fitted(method="mm"),
        {"R lmrob": R("coef(lmrob(y ~ ., d))", "library(robustbase)")},
        3,
        1e-3,
    ),
    Workload(
        "ridge LOO, n=1e5, d=200",
        partial(sparse, n=10**5, d=200),
        fitted(method="ridge", grid=RIDGE_GRID, standardize=False),
        {"scikit-learn": scikit(linear_model.RidgeCV(alphas=RIDGE_GRID * 10**5))},
        20,
    ),
    Workload(
        "lasso CV, n=1e5, d=200",
        partial(sparse, n=10**5, d=200),
        fitted(method="lasso"),
        {"scikit-learn": scikit(linear_model.LassoCV(cv=10))},
        10,
        1e-2,
    ),
    *(
        Workload(
            f"lasso CV, {n} x {d:,}",
            partial(sparse, n=n, d=d),
            fitted(method="lasso"),
            {"R cv.glmnet": cv_glmnet()},
            3,
            None,
        )
        for n, d in ((500, 5000), (200, 20000))
    ),
    Workload(
        "logistic lasso CV, n=20,000, d=200",
        partial(sparse, n=20000, d=200, kind="binary"),
        fitted(method="logistic", penalty="lasso"),
        {"R cv.glmnet": cv_glmnet("binomial")},
        3,
        None,
    ),
    Workload(
        "subsets of every size, d=40", partial(sparse, n=1000, d=40), every_size, {"R leaps": leaps(40)}, 135, 1e-9
    ),
    Workload("subsets of every size, d=60", partial(sparse, n=1000, d=60), every_size, {}, np.nan),
    Workload("BIC subset, d=80", partial(sparse, n=1000, d=80), fitted(method="subset"), {}, np.nan),
]
