"""Bins of equal count, for `cut`. They are the same however the rows are ordered, or divided among shards.

Every table's survey imports this module, so NumPy is imported only where it is needed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core.records import Record

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_MOST_BUCKETS = 2**14


class Histogram(Record):
    """Numbers share a bucket if they differ only in their lowest bits. As few bits are dropped as will do."""

    dropped_bits: int = 0
    largest: list[float] = []  # [buckets], ascending
    counts: list[int] = []  # [buckets]

    def with_numbers(self, numbers: memoryview) -> Histogram:
        import numpy as np

        return self._joined(*np.unique(np.asarray(numbers) + 0.0, return_counts=True), 0)  # -0.0 + 0.0 is 0.0

    def __add__(self, other: Histogram) -> Histogram:
        return self._joined(other.largest, other.counts, other.dropped_bits)

    def _joined(self, more_largest: ArrayLike, more_counts: ArrayLike, dropped_bits: int) -> Histogram:
        import numpy as np

        largest, counts = np.append(self.largest, more_largest), np.append(self.counts, more_counts).astype(np.int64)
        order = np.argsort(largest)
        largest, counts = largest[order], counts[order]
        bits = largest.view(np.uint64)
        differing = bits[1:] ^ bits[:-1]
        dropped_bits = max(dropped_bits, self.dropped_bits)
        while np.count_nonzero(differing >> dropped_bits) >= _MOST_BUCKETS:
            dropped_bits += 1
        lasts = np.flatnonzero(np.append(differing >> dropped_bits, 1))[: len(largest)]
        bucket_counts = np.diff(np.cumsum(counts)[lasts], prepend=0)
        return Histogram(dropped_bits=dropped_bits, largest=largest[lasts].tolist(), counts=bucket_counts.tolist())

    def edges(self, bin_count: int) -> list[float]:
        """The largest number of each bin but the last. Equal numbers share a bin, so there may be fewer bins."""
        import numpy as np

        so_far = np.cumsum(self.counts) * bin_count
        buckets = np.unique(np.searchsorted(so_far, np.arange(1, bin_count) * sum(self.counts)))
        # A last number that fills several bins, as a cap does, gets a bin to itself.
        last = len(self.counts) - 1
        return [self.largest[bucket] for bucket in np.unique(buckets.clip(max=last - 1)).tolist() if bucket >= 0]
