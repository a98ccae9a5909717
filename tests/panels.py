"""Panels for the tests of absorbed effects."""

import numpy as np
import pandas as pd
from support import with_other_responses


def make_panel(seed=0, n=600, firms=14, years=5):
    """Unbalanced, with a singleton, two sets of firms that share no year, and firms nested in industries."""
    rng = np.random.default_rng(seed)
    firm = rng.choice(firms, n, p=(shares := rng.uniform(0.3, 2, firms)) / shares.sum())
    firm[0] = firms
    year = 2000 + rng.integers(years, size=n) + 10 * (firm < 3)
    d = pd.DataFrame({"firm": firm, "year": year, "industry": firm // 4, "site": rng.integers(12, size=n)})
    effects = rng.normal(size=firms + 1)[firm] / 2 + np.sin(year) / 3
    d = d.assign(x=rng.normal(size=n) + effects, z=rng.normal(size=n), g=rng.choice(list("abc"), n), size=firm**2 / 9)
    eta = 0.4 * d.x - 0.3 * d.z + 0.3 * (d.g == "b") + effects
    d = d.assign(
        y=eta + rng.standard_t(4, n),
        event=(eta + rng.logistic(size=n) > 0) * 1,
        count=rng.poisson(np.exp(eta + 0.5) * rng.gamma(4, 1 / 4, n)),
        amount=np.exp(eta / 2) * rng.gamma(6, 1, n),
        w=rng.uniform(0.5, 2, n),
        k=rng.integers(1, 4, n),
    )
    return with_other_responses(d)


def as_dummies(factors):
    return " + ".join(f"interaction({one.replace(':', ', ')})" if ":" in one else f"factor({one})" for one in factors)
