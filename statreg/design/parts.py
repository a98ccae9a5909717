"""Data in one piece or in Dask partitions, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from statreg.progress import Tick, silent

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")

FAN_IN = 8


def add(results: list[Any]) -> Any:
    """Sum numbers, arrays or lists, or tuples of them place by place."""
    first = results[0]
    if isinstance(first, tuple):
        return tuple(add(list(summands)) for summands in zip(*results))
    return None if first is None else sum(results[1:], first)


class Parts(ABC, Generic[T_co]):
    __slots__ = ()

    @abstractmethod
    def map(self, change: Callable[[T_co], U]) -> "Parts[U]": ...

    @abstractmethod
    def reduce(self, summarise: Callable[[T_co], U], combine: Callable[[list[U]], U] = add) -> U:
        """Summarise each part and combine the summaries, in order. `combine` must be associative."""


@dataclass(slots=True)
class Whole(Parts[T]):
    """One part, in memory."""

    value: T

    def map(self, change: Callable[[T], U]) -> "Whole[U]":
        return Whole(change(self.value))

    def reduce(self, summarise: Callable[[T], U], combine: Callable[[list[U]], U] = add) -> U:
        return summarise(self.value)


@dataclass
class PassCounter:
    """Counts the reads of a partitioned data set, and reports each to a progress bar."""

    passes: int = 0
    tick: Tick = silent


@dataclass(frozen=True)
class Partitions(Parts[T]):
    """Dask's delayed partitions. Nothing is kept between passes, so memory does not grow with the rows."""

    delayed: list[Any]
    load: Callable[[Any, int], T]
    counter: PassCounter

    def map(self, change: Callable[[T], U]) -> "Partitions[U]":
        load = self.load
        return Partitions(self.delayed, lambda data, number: change(load(data, number)), self.counter)

    def reduce(self, summarise: Callable[[T], U], combine: Callable[[list[U]], U] = add) -> U:
        from dask import delayed

        work, merge = delayed(self.map(summarise).load, pure=False), delayed(combine, pure=False)
        level = [work(part, number) for number, part in enumerate(self.delayed)]
        while len(level) > 1:
            level = [merge(level[start : start + FAN_IN]) for start in range(0, len(level), FAN_IN)]
        result = level[0].compute()
        self.counter.passes += 1
        self.counter.tick(1)
        return result
