"""Sizes past which input is refused. docs/formulas.md lists them."""

from statreg import machine
from statreg.errors import StatregError

TERMS = 500_000
COLUMNS = 1_000_000
NESTING = 50
INTERACTION_ORDER = 12
BASIS_SIZE = 1_000
OUTCOMES = 100
SEQUENCE = 10_000
MISSING_MARGINS = 128
ARRAY_BYTES = machine.memory_bytes() // 2


def check_memory(rows: float, columns: float, what: str, cure: str) -> None:
    if 8 * rows * columns > ARRAY_BYTES:
        raise StatregError(
            f"{what} would hold {rows:,.0f} x {columns:,.0f} numbers ({8 * rows * columns / 1e9:,.1f} GB), past the "
            f"limit of half the memory available ({ARRAY_BYTES / 1e9:.1f} GB). {cure}"
        )
