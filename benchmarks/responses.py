"""Ratings, classes, costs and risk ratios, beside their fastest peers."""

from functools import partial

import numpy as np
import pandas as pd
from datasets import sparse, tall
from harness import R, Workload
from sklearn import linear_model
from targets import cv_glmnet, fitted, glum, scikit

CLM = R(
    "m <- clm(ordered(y) ~ ., data = d); s <- coef(summary(m)); c(m$beta, m$alpha)",
    "library(ordinal)",
)
MULTINOM = R("m <- multinom(factor(y) ~ ., d, trace = FALSE, Hess = TRUE); vcov(m); t(coef(m))", "library(nnet)")
LOG_BINOMIAL = R('coef(summary(glm(y ~ ., binomial("log"), d, start = c(log(mean(d$y)), rep(0, ncol(d) - 1)))))[, 1]')


def softmax_regression(data):
    X = pd.get_dummies(data.drop(columns="y"), drop_first=True, dtype=float)
    m = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky").fit(X, data["y"])
    table = np.column_stack([m.intercept_, m.coef_])
    return table[1:] - table[0]


def risks(seed, n, d):
    data, rng = tall(seed, n, d, levels=0), np.random.default_rng([seed, 1])
    return data.assign(y=1.0 * (rng.random(n) < np.exp(data["x0"] / 4 - 2)))


def ratings(n, d):
    return partial(tall, n=n, d=d, levels=0, kind="rating")


TWEEDIE = {
    "scikit-learn": scikit(linear_model.TweedieRegressor(power=1.5, alpha=0, solver="newton-cholesky")),
    "glum": partial(glum, family="tweedie(1.5)"),
}
WORKLOADS = [
    Workload("ordinal, n=1e5", ratings(10**5, 20), fitted(method="ordinal"), {"R clm": CLM}, 5),
    Workload("ordinal, n=200", ratings(200, 4), fitted(method="ordinal"), {"R clm": CLM}),
    Workload(
        "multinomial, n=1e5",
        ratings(10**5, 20),
        fitted(method="multinomial"),
        {"scikit-learn": softmax_regression},
        3,
        1e-2,
    ),
    Workload(
        "multinomial, n=200",
        ratings(200, 4),
        fitted(method="multinomial"),
        {"scikit-learn": softmax_regression, "R multinom": MULTINOM},
        tolerance=1e-2,
    ),
    Workload(
        "multinomial lasso CV, 2,000 x 50",
        partial(sparse, n=2000, d=50, kind="rating"),
        fitted(method="multinomial", penalty="lasso"),
        {"R cv.glmnet": cv_glmnet("multinomial")},
        tolerance=None,
    ),
    Workload(
        "Tweedie, n=5e5",
        partial(tall, n=5 * 10**5, d=20, levels=0, kind="cost"),
        fitted(method="tweedie"),
        TWEEDIE,
        3,
        1e-2,
    ),
    Workload(
        "log-binomial, n=1e5",
        partial(risks, n=10**5, d=10),
        fitted(method="binomial", link="log"),
        {"R glm": LOG_BINOMIAL},
        tolerance=1e-4,
    ),
]
