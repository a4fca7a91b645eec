"""Weighted values in order, of which AUC and the bins of calibration are made."""

import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float64]  # [examples], each above 0


def ranked(values: NDArray[np.floating], weights: Weights) -> tuple[NDArray[np.floating], Weights]:
    """The values in ascending order, and [values + 1]: the weight that comes before each, and the total."""
    if (weights == 1).all():  # sorting is several times as quick as finding the order
        return np.sort(values), np.arange(len(values) + 1.0)
    order = np.argsort(values)
    return values[order], np.append(0, weights[order].cumsum())


def area_under_curve(forecasts: NDArray[np.floating], outcomes: NDArray[np.bool_], weights: Weights) -> float:
    """The chance that a positive example scores above a negative one, with a tie as half."""
    positives, positives_before = ranked(forecasts[outcomes], weights[outcomes])
    negatives, negatives_before = ranked(forecasts[~outcomes], weights[~outcomes])
    below = negatives_before[np.searchsorted(negatives, positives, "left")]
    below_or_tied = negatives_before[np.searchsorted(negatives, positives, "right")]
    pairs_won_twice = (np.diff(positives_before) * (below + below_or_tied)).sum()
    return float(pairs_won_twice / (2 * negatives_before[-1] * positives_before[-1]))
