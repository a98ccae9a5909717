"""statreg as a guest: of a process's threads and streams, a container's limits and a read-only install."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import fit

import statreg as sr
from statreg import machine

PRELUDE = """
import threading, numpy as np, pandas as pd, threadpoolctl, statreg as sr
def data(rows): return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 7))).add_prefix("v")
"""


def run(code, folder=None, **variables):
    env = {name: value for name, value in os.environ.items() if not name.endswith(("_NUM_THREADS", "_CACHE_DIR"))}
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + code], cwd=folder, env=env | variables, capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    return done.stdout.strip()


def test_fits_on_threads_leave_blas_as_it_was():
    code = """
from concurrent.futures import ThreadPoolExecutor
def counts(): return [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
before = counts()
with ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda rows: sr.fit("v0 ~ .", data(rows), "huber").bse, [6000, 90_000, 30_000, 9000] * 3))
after = counts()
with threadpoolctl.threadpool_limits(1):
    print(after == before, set(counts()))
"""
    assert run(code) == "True {1}"


@pytest.mark.parametrize(("limit", "variables"), [(None, {"OMP_NUM_THREADS": "1"}), (1, {})])
def test_a_limit_of_one_thread_is_kept(limit, variables):
    code = f"""
started, start = [], threading.Thread.start
threading.Thread.start = lambda thread: (started.append(thread), start(thread))
with threadpoolctl.threadpool_limits({limit}):
    sr.fit("v0 ~ .", data(300_000), "huber").bse
print(len(started))
"""
    assert run(code, **variables) == "0"


@pytest.mark.parametrize(
    "files",
    [
        {"own": "0::/job/step", "job/cpu.max": "50000 100000", "job/memory.max": "4096", "job/step/memory.max": "max"},
        {
            "own": "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1",
            "cpu/cpu.cfs_quota_us": "100000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "4096",
        },
    ],
    ids=["version 2", "version 1"],
)
def test_a_containers_limits_are_read(tmp_path, monkeypatch, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    assert (machine.cores(), machine.memory_bytes()) == (1, 4096)


def test_a_plain_object_as_stderr(d, monkeypatch):
    wanted = fit("ols", d, penalty="lasso").lam
    monkeypatch.setattr(sys, "stderr", type("Log", (), {"write": len, "flush": lambda self: None})())
    assert fit("ols", d, penalty="lasso").lam == wanted


@pytest.fixture
def install(tmp_path):
    shutil.copytree(Path(sr.__file__).parent, tmp_path / "statreg", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def test_the_lasso_needs_no_folder_to_write_to(install):
    (install / "statreg/solvers/__pycache__").touch()  # a file in the way stops even the superuser
    (install / "home").touch()
    code = "print(sr.__file__, sr.fit('v0 ~ .', data(50), 'lasso', lam=9).selected)"
    home = str(install / "home")
    assert (
        run(code, install, HOME=home, XDG_CACHE_HOME=home, LOCALAPPDATA=home)
        == f"{install / 'statreg' / '__init__.py'} []"
    )


def test_compiled_code_follows_a_change_to_the_loops_that_it_shares(install):
    code = """
from statreg.solvers.active_set import sweep_groups
slope = np.ones(1)
sweep_groups(np.eye(1), slope, np.zeros(1), np.zeros(1, int), np.zeros(1), 1)
print(slope[0])
"""
    assert run(code, install) == "0.0"
    shared = install / "statreg/solvers/compiled.py"
    shared.write_text(shared.read_text().replace("target[i] -=", "target[i] +="))
    assert run(code, install) == "2.0"


def test_polars_needs_no_pyarrow():
    code = """
import sys; sys.modules["pyarrow"] = None
import datetime, polars as pl, statreg as sr
d = pl.DataFrame({"y": [1, 3, 2, 5], "g": list("aabb"), "day": datetime.date(2021, 1, 1), "tags": [[1], [], [2], [3]]})
rows = sr.fit("y ~ g", d.cast({"g": pl.Categorical})).augment()
print(rows.fitted.round(6).tolist(), rows.g.tolist(), sr.fit("y ~ g", d.to_dict()).nobs)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "[2.0, 2.0, 3.5, 3.5] ['a', 'a', 'b', 'b'] 4", done.stderr
