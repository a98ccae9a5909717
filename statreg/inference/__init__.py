"""From a solution to standard errors, tests, intervals, predictions and diagnostics."""
