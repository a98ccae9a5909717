"""What `weights=` means where the family fixes the dispersion, which only the response can tell."""

import numpy as np

from statreg.design import Block
from statreg.errors import StatregError
from statreg.model_frame import TrainingData
from statreg.spec.resolve import resolve
from statreg.spec.types import Spec, WeightRole


def with_weights_settled(spec: Spec, data: TrainingData) -> Spec:
    """`spec` itself, unless the weights turn out to be trials or sampling weights."""
    if "weights" not in spec.rows.columns or spec.method.estimates_scale:
        return spec
    response = data.encoder.response
    if response.is_proportion:
        return resolve(spec.given, WeightRole.TRIALS)
    if not (spec.penalty or spec.given.keys() & {"cov_type", "cluster"}):
        fractions, not_ones = data.design.reduce(_count_weights)
        if not fractions and not not_ones:  # weights of zero and one only choose rows
            return resolve(spec.given, WeightRole.TRIALS)
        if not fractions:
            raise StatregError(
                f"weights= and the response {response.label} are both whole numbers, which can mean two things. If "
                "each row stands for that many observations, use freq=. If they are survey weights, use "
                "sampling_weights=."
            )
    if not response.levels or spec.given.get("cov_type") == "nonrobust":
        return spec
    if "sampling_weights" in spec.given:
        raise StatregError("On a 0/1 response weights= are sampling weights, so give sampling_weights= alone.")
    return resolve(spec.given, WeightRole.SAMPLING)


def _count_weights(block: Block) -> tuple[int, int]:
    """The weights and responses that are not whole, and the weights that are not one."""
    weights, y = np.asarray(block.weights), block.y
    if block.trials is not None:
        weights, y = weights / block.trials, block.trials
    return int(np.count_nonzero(weights % 1) + np.count_nonzero(y % 1)), int(np.count_nonzero(weights != 1))
