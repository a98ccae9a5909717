"""Threads over independent pieces of work, with BLAS kept from competing for the same cores."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")

CORES = min(16, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
_lock = threading.Lock()
_limiters: list[Any] = []
_thread = threading.local()
_controller = cache(ThreadpoolController)


def serial_blas(cells: float = math.inf) -> AbstractContextManager[None]:
    """Hold BLAS to one thread. Its idle threads spin, and numpy and scipy each bring a set of them."""
    return _serial_blas() if cells > 10_000 else nullcontext()


@contextmanager
def _serial_blas() -> Iterator[None]:
    """The setting is process-wide, so the last holder to leave restores it."""
    with _lock:
        _limiters.append(None if _limiters else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            if limiter := _limiters.pop():
                limiter.restore_original_limits()


def parallel_map(work: Callable[[T], U], items: Sequence[T], cells: float = math.inf) -> list[U]:
    """`work` on each item, in order. Calls from inside a worker run on that worker.

    `cells` is the size of one item's data; on little, threads would only queue for the interpreter.
    """
    if len(items) < 2 or cells < 30_000 or CORES < 2 or getattr(_thread, "busy", False):
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(reversed(range(len(items))))

    def drain() -> None:
        _thread.busy = True
        try:
            while True:
                with _lock:
                    if not waiting:
                        return
                    position = waiting.pop()
                results[position] = work(items[position])
        finally:
            with _lock:
                waiting.clear()  # an error or Ctrl-C stops the other workers too
            _thread.busy = False

    helpers = min(CORES, len(items)) - 1
    with serial_blas(), ThreadPoolExecutor(helpers) as pool:
        running = [pool.submit(drain) for _ in range(helpers)]
        drain()
        for helper in running:
            helper.result()
    return results
