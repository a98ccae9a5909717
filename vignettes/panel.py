# # A difference in differences, from frame to figure
#
# Some of 400 towns got a railway station in 2016. Did their rents rise? The data is simulated, so that the answer is
# known: the station adds 2% in its first year and 2% more in each of the next two. Towns that were already dear were
# likelier to get one, and rents rose everywhere.

import numpy as np
import pandas as pd

import statreg as sr

rng = np.random.default_rng(1)
towns = pd.DataFrame({"town": range(400), "dearness": rng.normal(0, 0.3, 400)})
towns["chosen"] = (towns["dearness"] + rng.normal(0, 0.4, 400) > 0.2).astype(int)
d = towns.merge(pd.DataFrame({"year": range(2011, 2022)}), how="cross")
d["since"] = d["year"] - 2016
d["station"] = d["chosen"] * (d["since"] >= 0)
drift = pd.Series(rng.normal(0, 0.02, len(d))).groupby(d["town"]).cumsum()
effect = 0.02 * d["chosen"] * (d["since"] + 1).clip(0, 3)
d["rent"] = 700 * np.exp(d["dearness"] + 0.03 * d["since"] + effect + drift + rng.normal(0, 0.03, len(d)))

# ## The table
#
# Factors after the bar are absorbed. A town's shocks last for years, so the errors are clustered by town.

effects = {"Pooled": "", "Within towns": "| town", "Two-way": "| town + year"}
fits = {name: sr.fit(f"log(rent) ~ station {bar}", d, cluster="town") for name, bar in effects.items()}
labels = {"station": "Has a station", "town": "Town", "year": "Year"}
print(sr.compare(fits, labels=labels, terms=["station"], stats=["nobs", "rsquared_within"], decimals=3))

# The first column credits the station with the towns' dearness, and the second with the general rise. The third
# compares changes with changes. The truth, averaged over the six years, is 0.05.
#
# ## The event study
#
# That comparison presumes that the chosen towns would otherwise have kept in step. So each year gets a coefficient of
# its own, against the year before the opening. That year is the one left out, as the warning says.

d["since"] = pd.Categorical(d["since"], [-1, *range(-5, -1), *range(6)])
events = sr.fit("log(rent) ~ chosen:since | town + year", d, cluster="town")
events.plot("event_study", "since", labels={"since": "Years since the opening", "chosen": "Chosen"})

# One early year strays a little, as one of four may by chance. Their joint test finds no drift; this is its p-value:

print(events.test([f"chosen:since[{year}]" for year in range(-5, -1)])["p_value"].round(2).item())

# All these towns got their station in the same year. Where the dates differ and the effect grows, this regression
# also compares late towns with early ones, which biases it. Then give each cohort coefficients of its own.
