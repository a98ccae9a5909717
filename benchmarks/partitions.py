"""Fits on Parquet files several times the workers' memory: time, passes, peak memory, and the loss of a worker."""

import argparse
import logging
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import psutil
from datasets import frame, gaussian, respond
from distributed import Client, LocalCluster

import statreg as sr

ROWS, COLUMNS, WORKERS, LIMIT = 125_000, 20, 2, 600e6
TERMS = " + ".join([*(f"x{j}" for j in range(COLUMNS)), "g"])


def write(folder, count):
    for number in range(count):
        rng = np.random.default_rng(number)
        X, g = gaussian(rng, ROWS, COLUMNS, 0.5), rng.integers(10, size=ROWS)
        eta = X @ np.linspace(-0.3, 0.3, COLUMNS) + 0.05 * g
        part = frame(X).assign(g=np.array(list("abcdefghij"))[g], y=respond(rng, eta, "real"))
        part.assign(event=respond(rng, eta, "binary")).to_parquet(folder / f"{number:04}.parquet")
    return sorted(folder.iterdir())


def measured_fit(cluster, files, method):
    """The fit, its seconds, and the most memory that any worker and that this process held."""
    peaks, done = np.zeros(2), threading.Event()

    def watch():
        while not done.wait(0.05):
            with suppress(psutil.Error, TypeError, ValueError):  # a worker is being replaced
                workers = max(
                    psutil.Process(nanny.pid).memory_info().rss for nanny in cluster.workers.values() if nanny.pid
                )
                np.maximum(peaks, [workers, psutil.Process().memory_info().rss], out=peaks)

    threading.Thread(target=watch).start()
    started = time.perf_counter()
    try:
        m = sr.fit(f"{'event' if method == 'logistic' else 'y'} ~ {TERMS}", dd.read_parquet(files), method)
        answer = np.array([m.params, m.bse])
    finally:
        done.set()
    return answer, m._fit.data.source.counter.passes, time.perf_counter() - started, peaks / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=160)
    count = parser.parse_args().files
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, memory_limit=LIMIT, **settings) as cluster,
        Client(cluster),
    ):
        files = write(Path(folder), count)
        print("| Method | Rows | Files / memory limit | Passes | Seconds | Worker peak MB | Client peak MB |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        answers = {}
        for method in ("ols", "logistic", "huber"):
            for some in (files[: count // 4], files):
                answers[method, len(some)], passes, seconds, peaks = measured_fit(cluster, some, method)
                size = sum(file.stat().st_size for file in some) / (WORKERS * LIMIT)
                cells = (
                    f"{len(some) * ROWS:,} | {size:.1f} | {passes} | {seconds:.0f} | {peaks[0]:.0f} | {peaks[1]:.0f}"
                )
                print(f"| {method} | {cells} |", flush=True)
        victim = psutil.Process(next(iter(cluster.workers.values())).pid)
        threading.Timer(5, victim.kill).start()
        again = measured_fit(cluster, files[: count // 4], "logistic")[0]
        same = np.array_equal(again, answers["logistic", count // 4])
        print(f"\nWorker killed: {not victim.is_running()}. Same answer: {same}.")


if __name__ == "__main__":
    main()
