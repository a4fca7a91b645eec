"""Whether predictions are right on average, and at each level."""

import numpy as np
from numpy.typing import NDArray

from perceptron.evaluation.metrics import Figure
from perceptron.evaluation.scores import Bin, Calibration

_BINS = 10


def calibration_of(
    predicted: NDArray[np.floating], observed: NDArray[np.floating], constant: Figure, subject: str
) -> Calibration:
    """The bins have about equally many rows, but equal predictions are never parted."""
    edges = np.unique(np.quantile(predicted, np.arange(1, _BINS) / _BINS, method="lower"))
    bin_of = np.searchsorted(edges, predicted)
    counts, predicted_sums, observed_sums = (np.bincount(bin_of, weights) for weights in (None, predicted, observed))

    def mean_of(bins: slice) -> Bin:
        rows = int(counts[bins].sum())
        return Bin(
            rows=rows,
            predicted=float(predicted_sums[bins].sum()) / rows,
            observed=float(observed_sums[bins].sum()) / rows,
        )

    bins = [mean_of(slice(number, number + 1)) for number in np.flatnonzero(counts).tolist()]
    return Calibration(constant=constant, subject=subject, overall=mean_of(slice(None)), bins=bins)
