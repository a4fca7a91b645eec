"""How many effective weights dense features have, given that they overlap with each other and with the intercept.

Counted one by one, a thousand columns that say much the same would pass for a thousand small weights, and ask for a
penalty that leaves nothing of them. The true count is the sum of e / (e + 1) over the eigenvalues e of the loss's
Hessian, in units of the penalty. A sketch of that Hessian, in a few dimensions, is enough to estimate it.
"""

from math import sqrt
from typing import NamedTuple, Self

from perceptron.core.records import Record
from perceptron.data.keys import BIAS_NAME, key_of
from perceptron.data.schema import Totals
from perceptron.linear.kernels.losses import exponential, logarithm
from perceptron.linear.kernels.sketch import SLOT_COUNT

_DENSE_SHARE = 0.25  # of the rows, which a dense feature is in
_SAMPLED_ROWS = 20_000  # at least, if there are so many
_BISECTIONS = 30
_LEAST_PENALTY, _MOST_PENALTY = 0.25, 1e40


class _Reading(NamedTuple):
    effective_weights: float
    penalty: float  # as a multiple of the present one


class SketchPlan(Record):
    row_count: int
    column: int  # of weights, which stands for the rest
    own_slots: list[int]  # the keys of the dense features, if each can have a slot. The sketch is then exact

    @classmethod
    def of(cls, totals: Totals, has_penalised_bias: bool) -> Self:
        counts, common = totals.label_counts, totals.common.commonest_first() if totals.common else []
        dense = {key for key, count in common if count >= _DENSE_SHARE * totals.example_count}
        dense |= {key_of(BIAS_NAME)} if has_penalised_bias else set()
        return cls(
            row_count=totals.example_count,
            column=max(range(len(counts)), key=counts.__getitem__) if len(counts) > 2 else 0,
            own_slots=sorted(dense) if len(dense) <= SLOT_COUNT else [],
        )

    @property
    def least_dense_count(self) -> float:
        return _DENSE_SHARE * self.row_count

    @property
    def stride(self) -> int:
        """The sample has every so many rows."""
        return max(self.row_count // _SAMPLED_ROWS, 1)

    def effective_weights(self, eigenvalues: list[float], weight_count: float) -> float:
        """Takes the sketch's eigenvalues, and how many weights it is of."""
        if self.own_slots:
            return _read(eigenvalues, 1).effective_weights
        return _estimated(eigenvalues, min(weight_count, self.row_count))


def _estimated(eigenvalues: list[float], most: float) -> float:
    """`most` is the count that the data would reach with no penalty."""
    # A sketch can tell a count of up to half its size. A larger one is extrapolated from a stronger penalty.
    low, high = _LEAST_PENALTY, _MOST_PENALTY
    for _ in range(_BISECTIONS):
        middle = sqrt(low * high)
        reading = _read(eigenvalues, middle)
        is_told = reading.effective_weights <= len(eigenvalues) / 2 and reading.penalty >= 1
        low, high = (low, middle) if is_told else (middle, high)
    near, far = _read(eigenvalues, high), _read(eigenvalues, 2 * high)
    if not 0 < far.effective_weights < near.effective_weights < most:
        return near.effective_weights
    near_odds, far_odds = (logarithm(each / (most - each)) for each, _ in (near, far))
    slope = min((near_odds - far_odds) / logarithm(far.penalty / near.penalty), 1)
    return most / (1 + exponential(-near_odds - slope * logarithm(near.penalty)))


def _read(eigenvalues: list[float], penalty: float) -> _Reading:
    """The sketch under a penalty stands for the data under a stronger one (LeJeune and others 2024)."""
    count = sum(each / (each + penalty) for each in eigenvalues)
    room = 1 - count / len(eigenvalues)
    return _Reading(count, penalty / room if room > 0 else _MOST_PENALTY)
