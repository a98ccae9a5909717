# # A designed experiment, from frame to conclusion
#
# Two kinds of wool were woven at three tensions, on nine looms each, and the breaks in the warp were counted (Tippett,
# *Technological Applications of Statistics*, 1950). Which tension should the mill use, and does that depend on
# the wool?

import pandas as pd

import statreg as sr

counts = {
    ("A", "low"): [26, 30, 54, 25, 70, 52, 51, 26, 67],
    ("A", "medium"): [18, 21, 29, 17, 12, 18, 35, 30, 36],
    ("A", "high"): [36, 21, 24, 18, 10, 43, 28, 15, 26],
    ("B", "low"): [27, 14, 29, 19, 29, 31, 41, 20, 44],
    ("B", "medium"): [42, 26, 19, 16, 39, 28, 21, 39, 29],
    ("B", "high"): [20, 21, 24, 17, 13, 15, 15, 16, 28],
}
rows = [(wool, tension, breaks) for (wool, tension), cell in counts.items() for breaks in cell]
looms = pd.DataFrame(rows, columns=["wool", "tension", "breaks"])
looms["tension"] = pd.Categorical(looms["tension"], ["low", "medium", "high"])

# ## Which model?
#
# The response is a count. Poisson's likelihood is far behind the negative binomial's, because looms differ by more than
# chance.

fits = sr.fit("breaks ~ wool * tension", looms, method=["poisson", "negbin"])
print(fits.glance()[["method", "aic", "theta"]].round(1))

# ## Does the best tension depend on the wool?

m = fits["negbin"]
print(m.anova().round(4))

# It seems to, by the interaction. So the tensions are compared within each wool. These are the breaks to expect:

shown = ["estimate", "conf_low", "conf_high"]
print(m.means("tension", by="wool")[["wool", "tension", *shown]].round(1))

# ## Which differences are real?
#
# Each row is a ratio of two rates of breaking. Tukey's method allows for there being three in each wool.

ratios = m.contrasts("tension", by="wool", exponentiate=True)
print(ratios[["wool", "contrast", *shown, "p_value"]].round(3))

# Any other question is a function of the coefficients. At high tension, what share of wool A's breaks does B save?

saving = m.estimate({"saved by B": "1 - exp(wool[B] + wool[B]:tension[high])"})
print(saving[["term", *shown]].round(2))

# ## Conclusion
#
# Wool A breaks about half as often at medium or high tension as at low, and nothing shows those two to differ. Wool B
# gains nothing from medium tension, but about a third from high. So high tension serves both. Whether B is then the
# better wool stays open: the interval for its saving includes zero.
