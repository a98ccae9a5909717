"""Threads over independent pieces of work, with BLAS kept from competing for the same cores."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from statreg import machine

T = TypeVar("T")
U = TypeVar("U")

CORES = min(16, machine.cores())
_lock = threading.Lock()
_holding: list[int] = []  # while a thread holds BLAS to one, the number of threads that it had
_thread = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _blas_threads() -> int:
    return min((library.num_threads or CORES for library in _blas().lib_controllers), default=CORES)


def thread_count() -> int:
    """As many as the process's cores, OMP_NUM_THREADS and any limit on BLAS, as by `threadpool_limits`, allow."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    with _lock:
        count = min(CORES, _holding[0] if _holding else _blas_threads())
    return min(count, int(asked) or count) if asked.isdigit() else count


def serial_blas(cells: float = math.inf) -> AbstractContextManager[None]:
    """Hold BLAS to one thread. Its idle threads spin, and numpy and scipy each bring a set of them."""
    return _serial_blas() if cells > 10_000 and not _holding else nullcontext()


@contextmanager
def _serial_blas() -> Iterator[None]:
    """The setting is process-wide, and threadpoolctl lets only the thread that changed it change it back."""
    with ExitStack() as held:
        with _lock:
            first = not _holding
            if first:
                threads = _blas_threads()
                held.enter_context(_blas().limit(limits=1))
                _holding.append(threads)
        try:
            yield
        finally:
            if first:
                with _lock:
                    held.close()
                    _holding.clear()


def parallel_map(work: Callable[[T], U], items: Sequence[T], cells: float = math.inf) -> list[U]:
    """`work` on each item, in order. Calls from inside a worker run on that worker.

    `cells` is the size of one item's data; on little, threads would only queue for the interpreter.
    """
    if len(items) < 2 or cells < 30_000 or getattr(_thread, "busy", False) or (threads := thread_count()) < 2:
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

    helpers = min(threads, len(items)) - 1
    with serial_blas(), ThreadPoolExecutor(helpers) as pool:
        running = [pool.submit(drain) for _ in range(helpers)]
        drain()
        for helper in running:
            helper.result()
    return results
