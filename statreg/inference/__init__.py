"""Standard errors, tests, intervals, predictions and diagnostics, as plain functions of a `Regression`."""
