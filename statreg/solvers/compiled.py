"""numba's settings, and the loops that the compiled solvers share. Importing it imports numba."""

from numba import njit

from statreg.linalg import Array

_SETTINGS = {"cache": True, "nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
compiled = njit(**_SETTINGS)
# These allocate nothing, so their views need no reference counts. Only an `entry` can be called from Python, which
# saves compiling a wrapper for each of the others.
entry = njit(**_SETTINGS, _nrt=False, no_cfunc_wrapper=True)
kernel = njit(**_SETTINGS, _nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True)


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
