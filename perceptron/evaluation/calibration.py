"""Whether predictions are right on average, and at each level."""

import numpy as np
from numpy.typing import NDArray

from perceptron.evaluation.metrics import Figure
from perceptron.evaluation.ranking import Weights, ranked
from perceptron.evaluation.scores import Bin, Calibration, as_count

_BINS = 10


def calibration_of(
    predicted: NDArray[np.floating], observed: NDArray[np.floating], weights: Weights, constant: Figure, subject: str
) -> Calibration:
    """The bins have about equal weights, but equal predictions are never parted."""
    in_order, weight_before = ranked(predicted, weights)
    edges = np.unique(in_order[np.searchsorted(weight_before[1:], weight_before[-1] * np.arange(1, _BINS) / _BINS)])
    bin_of = np.searchsorted(edges, predicted)
    sizes, predicted_sums, observed_sums = (np.bincount(bin_of, weights * each) for each in (1, predicted, observed))

    def mean_of(bins: slice) -> Bin:
        size = float(sizes[bins].sum())
        return Bin(
            rows=as_count(size),
            predicted=float(predicted_sums[bins].sum()) / size,
            observed=float(observed_sums[bins].sum()) / size,
        )

    bins = [mean_of(slice(number, number + 1)) for number in np.flatnonzero(sizes).tolist()]
    return Calibration(constant=constant, subject=subject, overall=mean_of(slice(None)), bins=bins)
