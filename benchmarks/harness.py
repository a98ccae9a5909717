"""Timing a workload beside its peers, in Python and in R."""

import gc
import shutil
import subprocess
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

RSCRIPT = shutil.which("Rscript")
SECONDS = 2.5  # spent repeating one measurement


@dataclass
class R:
    """R code on the data frame `d`. `setup` is not timed, and `code` gives the answer."""

    code: str
    setup: str = ""


@dataclass
class Workload:
    """`ours` and the Python peers take what `prepare`, which is not timed, makes of the data."""

    name: str
    data: Callable
    ours: Callable
    peers: dict
    target: float = 1.0
    tolerance: float | None = 1e-5  # None where the peer solves a different problem
    prepare: Callable = field(default=lambda data: data)
    timed_only: tuple = ()  # peers that solve a different problem, beside others that solve the same


def best_time(work):
    """The best of as many runs as fit in `SECONDS`, after a first that warms up unless it is itself that long."""
    times, started = [], time.perf_counter()
    while not times or time.perf_counter() - started < SECONDS or (len(times) < 3 and sum(times) < 2 * SECONDS):
        before = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - before)
    return min(times), answer


def peak_megabytes(work):
    gc.collect()
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def time_in_r(peer, data):
    with tempfile.TemporaryDirectory() as folder:
        folder = Path(folder)
        kinds = ["number" if kind.kind in "fi" else "factor" if kind == "category" else "text" for kind in data.dtypes]
        with open(folder / "values", "wb") as file:
            for (_, column), kind in zip(data.items(), kinds):
                np.asarray(column if kind == "number" else pd.factorize(column, sort=True)[0], float).tofile(file)
        pd.DataFrame({"name": data.columns, "kind": kinds}).to_csv(folder / "columns")
        (folder / "setup").write_text(peer.setup + "\n")
        (folder / "code").write_text(peer.code + "\n")
        command = [RSCRIPT, Path(__file__).with_name("peer.R"), folder, str(len(data)), str(SECONDS)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        seconds, *answer = np.fromfile(folder / "result")
    return seconds, answer


def disagreement(ours, theirs):
    """The largest difference, as a share of the largest value."""
    ours, theirs = np.ravel(ours).astype(float), np.ravel(theirs).astype(float)
    return np.nanmax(np.abs(ours - theirs)) / np.nanmax(np.abs(ours))


def measure(workload, seed, with_peers=True):
    data = workload.data(seed)
    with warnings.catch_warnings(action="ignore"):
        given = workload.prepare(data)
        workload.ours(given)
        seconds, answer = best_time(lambda: workload.ours(given))
        row = {"workload": workload.name, "seed": seed, "seconds": seconds, "target": workload.target}
        row["peak_mb"] = peak_megabytes(lambda: workload.ours(given))
        results = {}
        for name, peer in workload.peers.items() if with_peers else ():
            if not isinstance(peer, R):
                results[name] = best_time(lambda peer=peer: peer(given))
            elif RSCRIPT:
                results[name] = time_in_r(peer, data)
    if not results:
        return row
    fastest = min(results, key=lambda name: results[name][0])
    row |= {"peer": fastest, "peer_seconds": results[fastest][0], "ratio": results[fastest][0] / seconds}
    if workload.tolerance is not None and results.keys() - workload.timed_only:
        compared = [theirs for name, (_, theirs) in results.items() if name not in workload.timed_only]
        row["difference"] = max(disagreement(answer, theirs) for theirs in compared)
        row["agrees"] = row["difference"] <= workload.tolerance
    return row
