# # A tour of the seven estimators
#
# One call and one kind of result serve least squares and the cures for its four weaknesses. The data come with
# statreg; `statreg/datasets/CREDITS.md` gives their sources.

import statreg as sr

crime = sr.datasets.load("statecrime")
formula = "violent ~ poverty + single + urban + hs_grad + white"

# ## Least squares
#
# Violent crime in the US states and the District of Columbia, 2009.

ols = sr.fit(formula, crime)
print(ols.summary())

# A few rows have much of the say in that fit.

print(ols.augment()[["leverage", "cooks_distance"]].nlargest(3, "cooks_distance").round(2))

# ## Outliers: LAD and Huber
#
# Both give a large residual less say. Their likelihoods are normalised, so AIC compares them with least squares.

print(sr.fit(formula, crime, method=["ols", "lad", "huber"]).summary())

# ## Overfitting: ridge
#
# Longley's six series move almost as one, and there are only 16 years of them. Ridge steadies the coefficients, and
# picks its penalty by exact leave-one-out error.

longley = sr.datasets.load("longley")
print(sr.fit("totemp ~ .", longley, method=["ols", "ridge"]).summary())

# ## Too many predictors: best subset and the lasso
#
# The first proves which terms fit best; the second shrinks some coefficients to exactly zero. Either needs a few
# seconds to compile, on its first use after installing.

subset = sr.fit(formula, crime, method="subset")
lasso = sr.fit(formula, crime, method="lasso", lam="cv1se")
print("subset:", subset.selected, "proven optimal:", subset.optimal)
print("lasso: ", lasso.selected)

# Ordinary p-values are wrong after selection, so these fits have none. `infer()` gives valid ones.

print(lasso.infer()[["term", "estimate", "conf_low", "conf_high", "p_value"]].round(3))

# ## Binary responses: logistic regression
#
# Whether a person in the RAND Health Insurance Experiment saw a doctor at all.

visits = sr.fit("mdvis > 0 ~ lncoins + idp + physlm + disea", sr.datasets.load("randhie"), method="logistic")
print(visits.summary(exponentiate=True, show="ci"))

# ## Which predicts best here?
#
# A list of methods gives a fit for each. `validate()` scores them on the same held-out states, and repeats any tuning
# and selection inside each fold.

print(sr.fit(formula, crime, method=["ols", "lad", "huber", "ridge", "lasso", "subset"]).validate())
