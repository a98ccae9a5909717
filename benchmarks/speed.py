"""Time statreg beside its peers, and check that the answers agree. R's peers run if Rscript is on the PATH."""

import argparse
import re
import subprocess
import sys
import time

import absorbed
import calls
import pandas as pd
import responses
import targets
from datasets import tall
from harness import best_time, measure

COLD_FIT = "import pandas as pd; d = pd.DataFrame({'x': range(9), 'y': [0, 1, 0, 0, 1, 0, 1, 1, 1]}); "


def duration(seconds):
    return "" if pd.isna(seconds) else f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def line(rows):
    """One workload: the median times over the seeds, and the range of the ratios."""
    rows = rows.reindex(
        columns=["workload", "seconds", "peer", "peer_seconds", "ratio", "target", "peak_mb", "difference", "agrees"]
    )
    first, ratios = rows.iloc[0], rows["ratio"].dropna()
    cells = [first["workload"], duration(rows["seconds"].median()), "", "", "", f"{rows['peak_mb'].max():.3g}", ""]
    if len(ratios):
        cells[2] = f"{rows['peer'].mode()[0]} {duration(rows['peer_seconds'].median())}"
        cells[3] = " to ".join(dict.fromkeys(f"{ratio:.3g}" for ratio in (ratios.min(), ratios.max())))
        cells[4] = f"{first['target']:g}" + " (missed)" * bool(ratios.min() < first["target"])
    if rows["difference"].notna().any():
        cells[6] = f"{rows['difference'].max():.0e}" + " (too large)" * (not rows["agrees"].all())
    return f"| {' | '.join(cells)} |"


def cold_start(code):
    times = []
    for _ in range(5):
        before = time.perf_counter()
        subprocess.run([sys.executable, "-c", COLD_FIT + code], check=True)
        times.append(time.perf_counter() - before)
    return duration(min(times))


def start_and_growth():
    ours = "import statreg as sr; [sr.fit('y ~ x', d, m).bse for m in ('ols', 'huber', 'lad', 'logistic')]"
    theirs = "import statsmodels.formula.api as smf; smf.ols('y ~ x', d).fit().bse"
    print(f"\nNew process, import and four first fits: {cold_start(ours)}; statsmodels, one: {cold_start(theirs)}")
    for method in ("ols", "huber", "lad", "logistic"):
        frames = [tall(0, n, 20, kind="binary" if method == "logistic" else "real") for n in (300_000, 3_000_000)]
        few, many = (best_time(lambda d=d, method=method: targets.fitted(method=method)(d))[0] for d in frames)
        print(f"{method}: ten times the rows take {many / few:.1f} times as long")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a regular expression for the workloads' names")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--alone", action="store_true", help="skip the peers")
    arguments = parser.parse_args()
    print(
        "| Workload | statreg | Fastest peer | Ratio | Target | Peak MB | Difference |\n|---|--:|---|--:|--:|--:|--:|"
    )
    agreed = True
    for workload in targets.WORKLOADS + absorbed.WORKLOADS + responses.WORKLOADS + calls.WORKLOADS:
        if re.search(arguments.only, workload.name):
            rows = pd.DataFrame([measure(workload, seed, not arguments.alone) for seed in arguments.seeds])
            agreed &= "agrees" not in rows or rows["agrees"].all()
            print(line(rows), flush=True)
    if re.search(arguments.only, "start and growth"):
        start_and_growth()
    sys.exit(not agreed)


if __name__ == "__main__":
    main()
