"""Thresholds that several modules share. Those of one module are named at its top."""

TINY = 1e-300  # added to a divisor that may be zero, and too small to change any other
TINY_SQUARE = 1e-200  # the same, where its reciprocal is multiplied further
TINY_ROOT = 1e-150  # the same, where its square must not underflow
LEVERAGE_ONE = 1 - 1e-8  # a leverage above this is one, up to rounding
LEAST_DF = 1e-6  # effective degrees of freedom below this are rounding
