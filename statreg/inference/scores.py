"""How well a fit predicts rows whose response is known."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit, xlogy

from statreg.data.frames import Source
from statreg.design import Block, Design
from statreg.design.block import times
from statreg.errors import StatregError, counted, listing, warn
from statreg.inference.outcomes import Outcomes
from statreg.inference.regression import Regression
from statreg.linalg import Array
from statreg.methods import LOGISTIC
from statreg.model_frame.rows import WEIGHTS

CERTAIN = 1e-15  # probabilities nearer than this to 0 or 1 are taken as this near, to have a logit


class Predicted(NamedTuple):
    """Each array has a value for each row. A categorical response's `y` is one, and `mean` its outcome's chance."""

    y: Array
    mean: Array
    deviances: Array
    copies: Array  # the observations that it stands for
    counts: Array  # the same, times any sampling weight
    mass: Array  # and times any precision or trials
    others: Array  # of the chances of a categorical response's other outcomes: the largest, and the sum of squares

    @staticmethod
    def of(fit: Regression, block: Block) -> "Predicted":
        """The mean is NaN where separation leaves it open."""
        loss, eta = fit.solution.loss, fit.coefficients.eta(block.X, block.offset)
        weights = block.observations, block.counts, times(block.counts, block.weights)
        if outcomes := Outcomes.of(fit.predictor):
            chances, observed = loss.link.inverse(eta), outcomes.observed(block.y)
            own, others = (chances * observed).sum(axis=0), chances * ~observed
            deviances = np.where(own > 0, loss.deviances(block, np.nan_to_num(eta)), np.inf)
            rivals = np.column_stack([others.max(axis=0), (others * others).sum(axis=0)])
            return Predicted(np.ones(len(block)), own, deviances, *weights, rivals)
        with np.errstate(all="ignore"):
            mean, deviances = loss.link.inverse(eta), loss.deviances(block, np.where(np.isfinite(eta), eta, 0))
        is_certain = np.isinf(eta)
        if loss.has_walls:
            mean, is_certain = np.clip(mean, *loss.means), is_certain | fit.predictor.are_impossible(eta)
        deviances = np.where(is_certain, np.where(mean == block.y, 0, np.inf), deviances)
        return Predicted(block.y, mean, deviances, *weights, np.zeros((len(block), 0)))

    def take(self, rows: Array) -> "Predicted":
        return Predicted(*(values[rows] for values in self))


def statistics(predicted: Predicted, is_binary: bool) -> tuple[dict[str, float], list[str]]:
    """And why any is not finite."""
    y, mean, deviances, copies, counts, mass, others = predicted
    shares, errors, notes = mass / mass.sum(), y - mean, []
    with np.errstate(all="ignore"):
        found = {
            "nobs": round(copies.sum()),
            "deviance": counts @ deviances / counts.sum(),
            "rmse": math.sqrt(shares @ (errors * errors)),
            "mae": shares @ np.abs(errors),
        }
    if np.isinf(deviances).any():
        notes.append(
            "The deviance is infinite: through separation, or a mean past its link's boundary, a fit gave no chance to "
            "an outcome that occurred."
        )
    if others.size:
        del found["rmse"], found["mae"]
        found["log_loss"], found["brier"] = counts @ deviances / (2 * mass.sum()), shares @ (errors**2 + others[:, 1])
        return found | {"accuracy": shares @ (mean > others[:, 0])}, notes
    if not is_binary:
        return found, notes
    found["log_loss"] = counts @ deviances / (2 * mass.sum()) - shares @ (xlogy(y, y) + xlogy(1 - y, 1 - y))
    found["brier"] = shares @ (y * (1 - mean) ** 2 + (1 - y) * mean**2)
    found["auc"], found["calibration_slope"] = area_under_curve(y, mean, shares), _calibration_slope(y, mean, shares)
    if undefined := [name for name in ("auc", "calibration_slope") if math.isnan(found[name])]:
        notes.append(f"No {listing(undefined)}: the outcomes or the predictions do not vary, or match perfectly.")
    return found, notes


def area_under_curve(y: Array, mean: Array, shares: Array) -> float:
    """The chance that an event has a higher prediction than a non-event, with ties as a half."""
    ranks = np.unique(mean, return_inverse=True)[1]
    events, others = np.bincount(ranks, shares * y), np.bincount(ranks, shares * (1 - y))
    pairs = events.sum() * others.sum()
    return float(events @ (np.cumsum(others) - others / 2) / pairs) if pairs else math.nan


def _calibration_slope(y: Array, mean: Array, shares: Array) -> float:
    """Of a logistic fit of the outcomes to the predictions' logits (Cox 1958). Below one, they are too extreme."""
    if not y.any() or (y == 1).all():
        return math.nan
    X = np.column_stack([np.ones(len(y)), logit(np.clip(mean, CERTAIN, 1 - CERTAIN))])
    try:
        solution = LOGISTIC.solve(Design.of(Block(X, y, shares * len(y)), intercept=True))
    except StatregError:
        return math.nan
    slope = solution.coefficients.params[1]
    return float(slope) if math.isfinite(slope) else math.nan


def score(fit: Regression, newdata: object) -> pd.DataFrame:
    encoder = fit.data.encoder
    source = Source.of_new_data(newdata, [*fit.layout.plan.response.inputs, *fit.layout.inputs])
    if source.partitioned:
        raise StatregError("score() is not supported on a Dask DataFrame. Use a sample that fits in memory.")
    weights = {option: name for option, name in encoder.options.items() if option in WEIGHTS}
    present = {option: name for option, name in weights.items() if name in source.names}
    if encoder.response.is_proportion and "weights" not in present:
        raise StatregError("To score proportions, the new data needs the column of trials that weights= named.")
    frame = source.frame()
    encoder.match_kinds(frame)
    block, _ = encoder.observations(frame, present)
    fit.predictor.warn_of_aliasing(block.X)
    predicted = Predicted.of(fit, block)
    predicted = predicted.take(~np.isnan(predicted.mean))
    if not len(predicted.y):
        raise StatregError("The new data has no complete row to score.")
    found, notes = statistics(predicted, encoder.response.is_binary)
    if absent := [f"{option}=" for option in weights if option not in present]:
        notes.append(f"The new data has no column for {listing(absent)}, so the scores do not use it.")
    for note in notes:
        warn(note)
    if lost := len(source) - len(predicted.y):
        notes.append(f"Left out: {counted(lost, 'row')} with no prediction, response or weight.")
    result = pd.DataFrame([found])
    result.attrs["note"] = " ".join(["Scores on new data.", *notes])
    return result
