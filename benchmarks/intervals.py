"""How often default 95% intervals hold the true slope. It gives docs/coverage.md its figure and table."""

import argparse
import re
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scenarios import all_scenarios
from threadpoolctl import threadpool_limits

import statreg as sr

LOW, HIGH = 93, 97.5
TEXTBOOK_EVERY = 4  # data sets, as its figures need less precision


def quiet():
    warnings.simplefilter("ignore", sr.StatregWarning)
    threadpool_limits(1)


def interval(scenario, data, changes):
    """The limits, and whether the fit said that they cannot be trusted."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", sr.StatregWarning)
        try:
            low, high = sr.fit(scenario.formula, data, **(scenario.options | changes)).conf_int().loc["x"]
        except sr.StatregError:
            return np.nan, np.nan, True
    return low, high, any("cannot be trusted" in str(warning.message) for warning in caught)


def simulate(task):
    """Percentages. Coverage is of the intervals that were given: a fit may give none, as under separation."""
    number, repeats, seed, with_textbook = task
    scenario = all_scenarios()[number]
    rng = np.random.default_rng([seed, zlib.crc32(scenario.name.encode())])
    kinds = {"default": {}, "textbook": scenario.textbook} if with_textbook else {"default": {}}
    found = {kind: [] for kind in kinds}
    for repeat in range(repeats):
        data = scenario.draw(rng)
        for kind, changes in kinds.items():
            if kind == "default" or repeat % TEXTBOOK_EVERY == 0:
                found[kind].append(interval(scenario, data, changes))
    row = {"group": scenario.group, "name": scenario.name, "promised": scenario.promised}
    for kind, results in found.items():
        low, high, distrusted = np.array(results).T
        row[kind] = 100 * np.mean(((low <= scenario.truth) & (scenario.truth <= high))[~np.isnan(low)])
        if kind == "default":
            row |= {"no interval": 100 * np.isnan(low).mean(), "distrusted": 100 * distrusted.mean()}
    return row


def span(values):
    return f"{values.median():.1f} ({values.min():.1f} to {values.max():.1f})"


def print_tables(cells):
    print("| Data | Cases | Within 93 to 97.5% | Default | The textbook's |\n|---|--:|--:|--:|--:|")
    for group, rows in cells[cells["promised"]].groupby("group", sort=False):
        textbook = span(rows["textbook"]) if "textbook" in rows else ""
        within = rows["default"].between(LOW, HIGH).sum()
        print(f"| {group} | {len(rows)} | {within} | {span(rows['default'])} | {textbook} |")
    missed = ~cells["default"].between(LOW, HIGH) & cells["promised"]
    print("\nOutside 93 to 97.5%:", cells[missed].drop(columns="promised").round(1).to_string(index=False), sep="\n")
    print(
        "\nBeyond the bounds:",
        cells[~cells["promised"]].drop(columns="promised").round(1).to_string(index=False),
        sep="\n",
    )


def draw(cells, path):
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots(figsize=(7.5, 4), layout="constrained")
    groups, rng = cells[cells["promised"]].groupby("group", sort=False), np.random.default_rng(0)
    ax.axvspan(LOW, HIGH, color="0.9", label="93 to 97.5%")
    for place, (_, rows) in enumerate(groups):
        for kind, shift, style in (("default", -0.18, "o"), ("textbook", 0.18, "x")):
            heights = place + shift + rng.uniform(-0.1, 0.1, len(rows))
            colour, label = ("#0072b2", "statreg's default") if kind == "default" else ("#d55e00", "the textbook's")
            ax.plot(
                rows[kind].clip(lower=70),
                heights,
                style,
                color=colour,
                ms=3.5,
                alpha=0.7,
                label=None if place else label,
            )
    ax.set_xticks(range(70, 101, 5), ["70 or less", *map(str, range(75, 101, 5))])
    ax.set_yticks(range(len(groups)), [group for group, _ in groups])
    ax.set(xlabel="Coverage of 95% intervals (%)", ylim=(len(groups) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help='a regular expression for "group: name"')
    parser.add_argument("--repeats", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--defaults-only", action="store_true", help="leave out the textbook's intervals")
    parser.add_argument("--figure", help="the file to draw to")
    parser.add_argument("--csv", help="the file to write every case to")
    arguments = parser.parse_args()
    tasks = [
        (number, arguments.repeats, arguments.seed, not arguments.defaults_only)
        for number, scenario in enumerate(all_scenarios())
        if re.search(arguments.pattern, f"{scenario.group}: {scenario.name}")
    ]
    with ProcessPoolExecutor(initializer=quiet) as pool:
        cells = pd.DataFrame(pool.map(simulate, tasks))
    print_tables(cells)
    if arguments.csv:
        cells.to_csv(arguments.csv, index=False)
    if arguments.figure:
        draw(cells, arguments.figure)
