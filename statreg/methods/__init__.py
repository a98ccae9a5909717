"""The methods. Each owns its solver, scale, default covariance, likelihood, labels, notes and plots."""

from statreg.losses import Support
from statreg.losses.families import FAMILIES, Binomial, NegativeBinomial, Poisson, QuasiBinomial, Tweedie
from statreg.methods.base import Method
from statreg.methods.binomial import BinaryGLM, FractionalRegression
from statreg.methods.categorical import Multinomial, Ordinal
from statreg.methods.counts import NegativeBinomialRegression, PoissonRegression
from statreg.methods.estimate import Estimate
from statreg.methods.glm import GLM
from statreg.methods.huber import HuberRegression
from statreg.methods.least_squares import LeastSquares
from statreg.methods.logistic import BinomialRegression, Logistic, Probit
from statreg.methods.mm import MMRegression
from statreg.methods.quantile import LeastAbsoluteDeviations, QuantileRegression
from statreg.methods.tweedie import TweedieRegression

__all__ = ["LOGISTIC", "METHODS", "Estimate", "Method"]

LOGISTIC = Logistic()  # it also measures how well any binary fit is calibrated
_LISTED: tuple[Method, ...] = (
    LeastSquares(),
    LeastAbsoluteDeviations(),
    QuantileRegression(),
    HuberRegression(),
    MMRegression(),
    LOGISTIC,
    Probit(),
    BinomialRegression.of(Binomial()),
    FractionalRegression.of(QuasiBinomial()),
    PoissonRegression.of(Poisson()),
    NegativeBinomialRegression.of(NegativeBinomial()),
    TweedieRegression.of(Tweedie()),
    Ordinal(),
    Multinomial(),
)

# Each with its default options. A family that has nothing to add to `GLM` needs no class of its own.
METHODS = {method.name: method for method in _LISTED}
for _family in FAMILIES:
    METHODS.setdefault(_family.name, (BinaryGLM if _family.support is Support.BINARY else GLM).of(_family))
