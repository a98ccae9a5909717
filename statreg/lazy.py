"""Values that are computed when first asked for, and then kept."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Owner = TypeVar("Owner")


class lazy(Generic[T]):
    """Like `functools.cached_property`, which in Python 3.11 makes all instances wait on one lock."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value


def remembered(compute: Callable[[Owner], T]) -> Callable[[Owner], T]:
    """For a plain function of one unchanging object: its result is kept on that object."""
    key = f"{compute.__module__}.{compute.__name__}"

    @wraps(compute)
    def remembering(owner: Owner) -> T:
        if key not in owner.__dict__:
            owner.__dict__[key] = compute(owner)
        return owner.__dict__[key]

    return remembering
