"""What generalised linear models of a binary response share."""

from statreg.design import Design
from statreg.design.block import times
from statreg.methods.base import DIAGNOSTIC_PLOTS
from statreg.methods.glm import GLM
from statreg.methods.short_panels import unbiased
from statreg.solvers.solution import Solution


class BinaryGLM(GLM):
    default_plots: tuple[str, ...] = ("calibration", "roc")
    may_be_overdispersed = True

    @property
    def options(self) -> tuple[str, ...]:
        return ("link", "event")

    def unbiased(self, solution: Solution) -> Solution:
        return unbiased(solution)

    def _informative_rows(self, design: Design) -> float:
        """It is the rarer outcome that counts."""
        events = design.reduce(lambda block: times(block.y, block.mass).sum())
        return 2 * min(events, design.totals.weight - events)


class FractionalRegression(BinaryGLM):
    """Papke and Wooldridge's (1996) model, whose response may lie anywhere from 0 to 1."""

    default_plots = DIAGNOSTIC_PLOTS
