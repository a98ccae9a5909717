"""Checking the response against what the method can model, and coding it as numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statreg.data.levels import Tally, recode
from statreg.data.values import Columns, Factor, as_number, plain
from statreg.errors import SeparationError, StatregError, listing
from statreg.linalg import Array
from statreg.losses import Support
from statreg.model_frame.outcomes import learn_outcomes
from statreg.model_frame.rows import Rows

WHOLE = 1e-7  # how far from a whole number a count may be
ROUNDED_SHARE = 0.005 + WHOLE  # how far off a proportion that was saved with two decimals may be
ANY_NUMBER = 'For any number, use method="ols".'
FOR_FRACTIONS = 'For fractions, use method="quasibinomial".'
FOR_LABELS = 'For two labels, use method="logistic"; for more, "multinomial", or "ordinal" if they have an order.'


@dataclass(frozen=True)
class Response:
    label: str
    support: Support
    levels: tuple[Any, ...] = ()  # of a binary response, ending with the event; or the outcomes of a categorical one
    is_proportion: bool = False  # of as many trials as weights= gives
    warnings: tuple[str, ...] = ()

    @property
    def is_binary(self) -> bool:
        return self.support is Support.BINARY

    def encode(self, rows: Rows) -> tuple[Array, Array | None]:
        """The response in the rows used, and the trials if it is grouped."""
        value = rows.response
        if isinstance(value, Columns) and self.support.has_trials:
            return self._grouped(rows.used(value.matrix))
        if self.is_proportion:
            return self._of_trials(rows.used(as_number(value)), rows.used(as_number(rows.options["weights"])))
        if isinstance(value, Factor) and self.levels:
            return recode(value, rows.used(value.codes), list(self.levels), self.label).astype(float), None
        if isinstance(value, Columns) and len(value.names) > 1:
            raise StatregError(
                f'The response {self.label} has several columns, which only suits a method such as "logistic".'
            )
        try:
            y = np.array(rows.used(as_number(value)).ravel())
        except StatregError as error:
            raise StatregError(f"The response is not numeric. {error} {FOR_LABELS}") from None
        if self.support is not Support.REAL:
            self._check_range(y)
        return y, None

    def _check_range(self, y: Array) -> None:
        if self.support is Support.FRACTION and len(wrong := y[(y < 0) | (y > 1)]):
            cure = 'Divide percentages by 100; for amounts without a ceiling, use method="quasipoisson".'
            raise self._unsuited("be from 0 to 1", wrong[0], cure if y.min() >= 0 else ANY_NUMBER)
        needed = f"be {'positive' if self.support is Support.POSITIVE else 'zero or more'} for this method"
        if len(wrong := y[y < 0]):
            raise self._unsuited(needed, wrong[0], ANY_NUMBER)
        if self.support is Support.POSITIVE and not y.all():
            raise self._unsuited(needed, 0, 'For amounts with zeros, use method="tweedie".')
        if self.support is Support.COUNT and len(wrong := y[np.abs(y - y.round()) > WHOLE]):
            cure = (
                'For a rate, model the count with offset(log(exposure)); for other amounts, use method="quasipoisson".'
            )
            raise self._unsuited("hold counts", wrong[0], cure)

    def _unsuited(self, needed: str, value: float, cure: str) -> StatregError:
        return StatregError(f"The response {self.label} must {needed}, but has {value:g}. {cure}")

    def _grouped(self, counts: Array) -> tuple[Array, Array]:
        if counts.shape[1] != 2 or (counts < 0).any():
            raise StatregError(f"The response {self.label} must be cbind(successes, failures), whole and not negative.")
        if self.is_binary and len(wrong := counts[np.abs(counts - counts.round()) > WHOLE]):
            raise self._unsuited("be cbind(successes, failures), whole and not negative", wrong[0], FOR_FRACTIONS)
        trials = counts.sum(axis=1)
        return counts[:, 0] / trials, trials

    def _of_trials(self, shares: Array, trials: Array) -> tuple[Array, Array]:
        successes, whole = (shares * trials).round(), trials.round()
        wrong = (np.abs(trials - whole) > WHOLE) | (np.abs(shares - successes / trials) > ROUNDED_SHARE) | (whole == 0)
        if wrong.any():
            raise StatregError(
                f"The response {self.label} holds proportions, so weights= must give their numbers of trials, but "
                f"{shares[wrong][0]:g} is no whole number of successes in {trials[wrong][0]:g}. {FOR_FRACTIONS}"
            )
        return successes / whole, whole


def learn_response(label: str, support: Support, tally: Tally | None, event: Any, weighted: bool) -> Response:
    if support.is_categorical:
        levels, warnings = learn_outcomes(label, tally, support is Support.ORDERED)
        return Response(label, support, tuple(levels), warnings=warnings)
    if not support.has_trials or tally is None:
        if event is not None:
            raise StatregError(
                "event= does not apply to cbind(successes, failures), whose first column is the event, or to fractions."
            )
        return Response(label, support)
    support = Support.BINARY
    seen = [level for level, count in zip(tally.factor.levels, tally.counts) if count]
    numeric = not tally.factor.meant and not isinstance(seen[0], str)
    if weighted and numeric and event is None and 0 <= min(seen) <= max(seen) <= 1 and set(seen) - {0, 1}:
        return Response(label, support, is_proportion=True)
    if len(seen) == 1:
        raise SeparationError(
            f"The response {label} is {seen[0]!r} in every row used; a binary fit needs both outcomes."
        )
    levels = seen[:7] if numeric and len(seen) > 2 else tally.learn(label)
    if len(levels) > 2:
        raise StatregError(
            f"The response {label} must be binary, but has {len(seen):,} values, as {listing(map(repr, levels[:5]))}."
            " Use 0 and 1, True and False, two labels, a test such as I(y > 0), cbind(successes, failures), or"
            f" proportions with their trials as weights=. {_suggested(seen, numeric)}"
        )
    if event is None and numeric and levels[0] == 1:
        raise StatregError(
            f"The response {label} is coded {levels[0]} and {levels[1]}. Say which is modelled with event=."
        )
    if event is not None and plain(event) not in levels:
        raise StatregError(f"event={event!r} is not a value of {label}, which has {levels[0]!r} and {levels[1]!r}.")
    event_first = event is not None and plain(event) == levels[0]
    return Response(label, support, tuple(levels[::-1] if event_first else levels))


def _suggested(values: list[Any], numeric: bool) -> str:
    """The method for a response that is not binary."""
    if not numeric or not all(isinstance(value, int | float) for value in values):
        return FOR_LABELS
    if min(values) >= 0 and max(values) <= 1:
        return FOR_FRACTIONS
    if all(isinstance(value, int) for value in values):
        return 'For ratings, use method="ordinal"; for classes, "multinomial"; for counts, "poisson".'
    return ANY_NUMBER
