"""numba's settings, and the loops that the compiled solvers share. Importing it imports numba."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import config, njit

from statreg.linalg import Array

_SETTINGS = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def _fingerprint() -> str:
    """Of all that compiled code depends on: this module, those that import it, and whether bounds are checked."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    kernels = b"".join(source for source in sources if b"statreg.solvers.compiled" in source)
    return hashlib.sha256(kernels + str(config.BOUNDSCHECK).encode()).hexdigest()[:10]


_FINGERPRINT = _fingerprint()


def _compiler(**settings: bool) -> Callable[[Callable[..., Any]], Any]:
    def compile_lazily(function: Callable[..., Any]) -> Any:
        # numba files a function under its name, and notices a change only in the function's own module.
        function.__qualname__ += f"_{_FINGERPRINT}"
        try:
            return njit(function, cache=True, **_SETTINGS, **settings)
        except RuntimeError:  # no folder can be written to, so each process compiles anew
            return njit(function, **_SETTINGS, **settings)

    return compile_lazily


compiled = _compiler()
# These allocate nothing, so their views need no reference counts. Only an `entry` can be called from Python, which
# saves compiling a wrapper for each of the others. Without these settings a subset search takes 13% longer, and a
# third longer to compile. They are private to numba, so pyproject.toml bounds its version.
entry = _compiler(_nrt=False, no_cfunc_wrapper=True)
kernel = _compiler(_nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True)


@kernel
def subtract_multiple(target: Array, source: Array, factor: float) -> None:
    for i in range(len(target)):
        target[i] -= factor * source[i]


@kernel
def dot(left: Array, right: Array) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total
