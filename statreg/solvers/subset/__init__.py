"""Best-subset search by branch and bound. Importing it imports numba."""
