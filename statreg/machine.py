"""The cores and memory that this process may use, which in a container or a batch job are less than the machine's."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _read(path: Path) -> str:
    return path.read_text() if os.access(path, os.R_OK) else ""


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the process's control groups, of version 1 or 2, and of all those above them."""
    for line in _read(OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (CGROUPS / (controller if controllers else "") / folder for folder in (group, *group.parents))


def cores() -> int:
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _groups("cpu"):
        words = " ".join(_read(group / name) for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")).split()
        if len(words) == 2 and words[0].isdigit():  # a quota and its period; "max" and -1 mean that there is none
            counts.append(math.ceil(int(words[0]) / int(words[1])))
    return min(counts)


def memory_bytes() -> int:
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 2**35]
    for group in _groups("memory"):
        limits = (_read(group / name).strip() for name in ("memory.max", "memory.limit_in_bytes"))
        sizes += [int(limit) for limit in limits if limit.isdigit()]
    return min(sizes)
