"""Absorbed effects. The solvers treat them as further coefficients, and eliminate them in each step.

Afterwards the effects are taken out of the columns, so that inference sees a problem in the slopes alone.
"""
