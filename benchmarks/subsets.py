"""With more columns than rows, is the subset found at least as good as abess's?"""

import time
import warnings

import numpy as np
from abess import LinearRegression
from datasets import sparse

import statreg as sr

SHAPES = [(50, 200, 5), (100, 500, 10), (60, 120, 8), (100, 1000, 6), (150, 300, 15)]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    ratios, seconds = [], []
    for seed in range(50):
        n, d, size = SHAPES[seed % 5]
        data = sparse(seed, n, d, rho=(0.5, 0.9)[seed % 2])
        chosen = LinearRegression(support_size=size).fit(data.iloc[:, :-1].to_numpy(), data["y"].to_numpy()).coef_ != 0
        started = time.perf_counter()
        ours = sr.fit("y ~ .", data, method="subset", size=size).deviance
        seconds.append(time.perf_counter() - started)
        ratios.append(ours / sr.fit("y ~ .", data.loc[:, np.append(chosen, True)]).deviance)
    better, worse = (np.count_nonzero(sign * (np.array(ratios) - 1) > 1e-9) for sign in (-1, 1))
    print(f"better on {better}, equal on {50 - better - worse}, worse on {worse}")
    print(f"median ratio of residual sums of squares {np.median(ratios):.2f}; median time {np.median(seconds):.1f} s")
