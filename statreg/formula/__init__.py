"""From a formula and a frame to a `Design`. The only package that imports formulaic.

statreg owns the model frame: variables, dtypes, missing rows and learnt state. formulaic supplies the term algebra,
the choice of full or reduced coding, the contrasts and the polynomial and B-spline bases.
"""

from statreg.formula.model import Model, RowOptions, build_model

__all__ = ["Model", "RowOptions", "build_model"]
