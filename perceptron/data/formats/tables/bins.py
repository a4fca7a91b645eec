"""Bins of equal weight, for `cut` and `s`. They are the same however the rows are ordered, or divided among shards.

Every table's survey imports this module, so NumPy is imported only where it is needed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core.records import Record, replace

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_MOST_BUCKETS = 2**14
_SLACK = 1e-11  # so that the order in which weights were summed decides no tie


class Histogram(Record):
    """Numbers share a bucket if they differ only in their lowest bits. As few bits are dropped as will do."""

    dropped_bits: int = 0
    largest: list[float] = []  # [buckets], ascending
    weights: list[float] = []  # [buckets]

    def with_numbers(self, numbers: memoryview, weights: memoryview) -> Histogram:
        import numpy as np

        return self._joined(np.asarray(numbers) + 0.0, weights, 0)  # -0.0 + 0.0 is 0.0

    def __add__(self, other: Histogram) -> Histogram:
        return self._joined(other.largest, other.weights, other.dropped_bits)

    def _joined(self, more_largest: ArrayLike, more_weights: ArrayLike, dropped_bits: int) -> Histogram:
        import numpy as np

        largest, weights = np.append(self.largest, more_largest), np.append(self.weights, more_weights)
        order = np.argsort(largest)
        largest, weights = largest[order], weights[order]
        bits = largest.view(np.uint64)
        differing = bits[1:] ^ bits[:-1]
        dropped_bits = max(dropped_bits, self.dropped_bits)
        while np.count_nonzero(differing >> dropped_bits) >= _MOST_BUCKETS:
            dropped_bits += 1
        lasts = np.flatnonzero(np.append(differing >> dropped_bits, 1))[: len(largest)]
        sums = np.add.reduceat(weights, np.append(0, lasts + 1)[:-1])
        return Histogram(dropped_bits=dropped_bits, largest=largest[lasts].tolist(), weights=sums.tolist())

    def edges(self, bin_count: int) -> list[float]:
        """The largest number of each bin but the last. Equal numbers share a bin, so there may be fewer bins."""
        import numpy as np

        so_far = np.cumsum(self.weights) * bin_count
        buckets = np.unique(np.searchsorted(so_far, np.arange(1, bin_count) * sum(self.weights) * (1 - _SLACK)))
        # A last number that fills several bins, as a cap does, gets a bin to itself.
        last = len(self.weights) - 1
        return [self.largest[bucket] for bucket in np.unique(buckets.clip(max=last - 1)).tolist() if bucket >= 0]

    def knots(self, piece_count: int, least: float) -> list[float]:
        """From the least number to the largest. A very common one counts for only one piece."""
        import numpy as np

        if len(self.largest) <= piece_count + 1:
            return sorted({least + 0.0, *self.largest}) if self.largest else []
        # Were the heaviest so many numbers each a piece, the others' pieces would have these weights.
        heaviest = np.sort(self.weights)[::-1]
        piece_weights = np.cumsum(heaviest[::-1])[::-1][:piece_count] / np.arange(piece_count, 0, -1)
        capped = replace(self, weights=np.minimum(self.weights, piece_weights.min()).tolist())
        return sorted({least + 0.0, *capped.edges(piece_count), self.largest[-1]})
