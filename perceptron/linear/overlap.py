"""How many effective weights dense features have, given that they overlap with each other and with the intercept.

Counted one by one, a thousand columns that say much the same would pass for a thousand small weights, and ask for a
penalty that leaves nothing of them. The true count is the sum of e / (e + 1) over the eigenvalues e of the loss's
Hessian, in units of the penalty. A sketch of that Hessian, in a few dimensions, is enough to estimate it.
"""

from math import sqrt
from typing import NamedTuple

from perceptron.linear.kernels.losses import exponential, logarithm

_BISECTIONS = 30
_LEAST_PENALTY, _MOST_PENALTY = 0.25, 1e40


class _Reading(NamedTuple):
    effective_weights: float
    penalty: float  # as a multiple of the present one


def effective_weights(eigenvalues: list[float], most: float) -> float:
    """Takes the sketch's eigenvalues, and the count that the data would reach with no penalty."""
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
