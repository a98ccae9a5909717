"""Quantities for which statsmodels is no reference. reference/make.R computed them on reference/data.csv."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import fit

import statreg as sr

HERE = Path(__file__).with_name("reference")
EXPECTED = json.loads((HERE / "values.json").read_text())
d = pd.read_csv(HERE / "data.csv")


def validated():
    m = fit("ols", d, "x + z + u", penalty="lasso", grid=[0.3, 0.1, 0.01], folds=(d.index + 1) % 7 % 4)
    return m.path.cv_error, m.path.cv_se


def probit():
    return fit("probit", d).params, fit("probit", d).bse, fit("probit", d, cov_type="HC2").bse


def logistic():
    m = fit("logistic", d)
    errors = m.update(cov_type="HC1").bse, m.update(cov_type="HC3").bse, m.update(cluster="site", cov_type="CR1").bse
    rows = m.augment()
    return *errors, m.conf_int(method="profile").to_numpy().ravel(), rows.std_resid, rows.cooks_distance, m.vif().vif


def gamma():
    m = fit("gamma", d, weights="w")
    return m.params, m.bse, m.dispersion, m.null_deviance


def negbin():
    m = fit("negbin", d)
    return m.params, m.bse, m.theta, m.aic, m.null_deviance


def grouped():
    m = sr.fit("cbind(count, k) ~ x + z + g", d, "logistic", cov_type="nonrobust")
    return m.params, m.bse, m.aic, m.deviance


def mm():
    m = fit("mm", d)
    return m.params, m.bse, m.sigma, m.rsquared


def firth():
    m = fit("logistic", d, firth=True)
    return m.params, m.conf_int().to_numpy().ravel(), m.pvalues


def quantile():
    m = fit("quantile", d, "x + z + u")
    return m.params, *(m.update(cov_type=kind).bse for kind in ("ker", "iid", "nid"))


def weighted_quantile():
    m = fit("quantile", d, "x + z + u", weights="w")
    return m.params, *(m.update(cov_type=kind).bse for kind in ("ker", "iid", "nid"))


def bias_reduced():
    m = fit("ols", d, cluster="site")
    tests = m.test("g").iloc[0], m.test("x = 2 * z").iloc[0], m.anova().loc["g"]
    band = m.predict({"x": [2], "z": [-1], "g": ["b"]}, "confidence").iloc[0]
    overall = [m.fvalue, m.f_pvalue]
    return m.bse, m.pvalues, *(test[1:] for test in tests), overall, band[1:], m.update(cov_type="CR3").bse


def nested_dummies():
    with pytest.warns(sr.StatregWarning, match="a single cluster determines"):
        m = fit("ols", d, "x + z + factor(site) + factor(k)", cluster="site")
    return m.bse[["x", "z"]], m.pvalues[["x", "z"]], m.test("x = z = 0").iloc[0, 1:]


def surveyed():
    gaps = d.assign(x=d.x.where(d.index % 9 != 0), w=d.w * (d.wave != 2))
    designs = [{}, {"strata": "k"}, {"cluster": "site"}, {"strata": "k", "cluster": "site"}]
    fits = [fit(method, d, sampling_weights="w", **design) for method in ("ols", "logistic") for design in designs]
    fits += [fit("poisson", gaps, sampling_weights="w", **design) for design in designs]
    with pytest.warns(sr.StatregWarning, match="1 level with a single primary unit"):
        fits.append(fit("ols", d, sampling_weights="w", strata=d.k.where(d.index > 0, 9)))
    return [[*m.params, *m.bse] for m in fits]


def by_h():
    return d.assign(h=np.array(list("pqrs"))[d.wave % 4])


def factorial():
    return sr.fit("y ~ g * factor(k) + h + ns(x, 3) + z:g", by_h())


def rates():
    return fit("poisson", by_h(), "g + h + x + offset(log(w))", cov_type="nonrobust")


def flat(frame, columns=("estimate", "std_error", "conf_low", "conf_high", "p_value")):
    return frame[list(columns)].to_numpy().T.ravel()


def adjusted_means():
    m = factorial()
    found = (
        m.means("g", by="k"),
        m.means("g", weights="observed"),
        m.means(["g", "x"], at={"x": [-1, 2], "h": ["p", "s"]}),
    )
    return *map(flat, found), flat(rates().means("g"))


def compared_means():
    m = factorial()
    adjusted = (m.contrasts("g", by="k", adjust=adjust).p_value for adjust in ("holm", "fdr"))
    both = m.contrasts("g", by="k"), rates().contrasts("g", adjust="bonferroni")
    return *map(flat, both), *adjusted, m.contrasts("h", against="q").p_value


def grouped_margins():
    m = fit("logistic", d, "x * g + z")
    ratios = m.margins("g", compare="ratio"), m.margins("z", by="g", compare="ratio")
    logs = (frame.assign(estimate=np.log(frame.estimate)) for frame in ratios)
    found = m.margins("x", by="g"), m.margins("x", by="k"), *logs, m.estimate("exp(x) / (1 + z^2)")
    return [flat(frame, ["estimate", "std_error"]) for frame in found]


def equal_slopes():
    nid, ker = (fit("quantile", d, "x + z + u", tau=[0.25, 0.5, 0.8], cov_type=kind) for kind in ("nid", "ker"))
    return [flat(frame, ["statistic", "p_value"]) for frame in (nid.anova(), ker.anova(), nid.anova(by_term=True))]


def sums_of_squares():
    m = fit("ols", d)
    return m.anova().sum_sq, m.anova(1).sum_sq, m.anova().df_resid.iloc[0], fit("negbin", d).theta_se


def splines():
    m = sr.fit("y ~ ns(x, 4) + bs(z, df = 5) + poly(u, 3)", d)
    return m.params, m.predict({"x": [-9, 9], "z": [4, -4], "u": [0, 0]})


def net():
    return [fit("poisson", d, penalty="elasticnet", lam=0.1).params]


def crossed():
    return [fit("logistic", d, "x * g + z").anova(kind).statistic for kind in (1, 2, 3)]


# R interpolates its profile; logistf and lmrob stop iterating sooner than the others, as does MASS for theta's error.
TOLERANCES = {"logistic": [1e-6] * 3 + [1e-3] + [1e-6] * 3, "firth": [1e-6, 1e-5, 1e-5], "mm": [1e-5] * 4}
TOLERANCES["sums_of_squares"] = [1e-6] * 3 + [1e-5]


@pytest.mark.parametrize("name", EXPECTED)
def test_agrees_with_r(name):
    ours = globals()[name]()
    assert len(ours) == len(EXPECTED[name])
    for got, want, tolerance in zip(ours, EXPECTED[name], TOLERANCES.get(name, [1e-6] * len(ours))):
        assert_allclose(got, want, rtol=tolerance)
