"""Progress bars for long work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Tick = Callable[[float], object]


def silent(amount: float) -> None:
    """The tick of a bar that is not shown."""


def _is_watched() -> bool:
    """A logger that stands in for stderr may have no `isatty`."""
    return "ipykernel" in sys.modules or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


@contextmanager
def progress_bar(wanted: bool | None, label: str, total: float | None, unit: str = "fit") -> Iterator[Tick]:
    """A function that advances a bar. With `wanted=None` it shows after two seconds, in a terminal or notebook."""
    if not (_is_watched() if wanted is None else wanted):
        yield silent
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, unit=f" {unit}", delay=0 if wanted else 2, leave=False) as bar:
        yield bar.update
