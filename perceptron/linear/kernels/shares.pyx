"""No job sees all the weights. So a sum over them is made by the steps, each of which adds its share of each term."""

cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.core.kernels.search cimport seek
from perceptron.data.kernels.examples cimport BIAS_ID, TRANSITIONS_ID
from perceptron.linear.kernels.addresses cimport make_cell, row_of

from perceptron.core.kernels.buffers import zeros


@cython.final
cdef class Shares:
    """For each feature that a shard trains, its share of the feature's uses, which `counts` has for all the data.

    Without a shard, all of every feature that the data has. With `cells`, it lists those of the features.
    """

    def __init__(self, shard, const float[::1] counts, const uint64_t[::1] cells=None):
        cdef bint is_whole = shard is None, has_cells = cells is not None
        cdef const uint32_t[::1] rows, ids
        cdef const float[::1] own_counts
        cdef double example_count = 0, amount
        cdef uint32_t last_own_id = BIAS_ID  # every example has our own features, although none lists them
        if not is_whole:
            last_own_id = BIAS_ID if shard.bounds is None else TRANSITIONS_ID
            rows, ids, own_counts, example_count = shard.index.rows, shard.ids, shard.counts, shard.example_count
        cdef size_t i, row, at = 0, feature_count = len(counts), listed = feature_count if is_whole else len(rows)
        self.memory, self.row_count = Buffer(listed * sizeof(Share)), len(cells) if has_cells else feature_count
        with nogil:
            for i in range(listed):
                row = i if is_whole else rows[i]
                if not (row < feature_count and counts[row]):
                    continue
                amount = 1 if is_whole else (example_count if ids[i] <= last_own_id else own_counts[i]) / counts[row]
                if not amount:
                    continue
                if not has_cells:
                    (<Share*>self.memory.extend(sizeof(Share)))[0] = Share(row, amount)
                    continue
                at = seek(&cells[0], at, self.row_count, make_cell(row, 0))
                while at < self.row_count and row_of(cells[at]) == row:
                    (<Share*>self.memory.extend(sizeof(Share)))[0] = Share(at, amount)
                    at += 1
        self.items, self.count = <Share*>self.memory.data, self.memory.size // sizeof(Share)

    def scaled_up(self, const double[::1] own):
        """Returns what sums over all the data would be, if that were like the shard, whose sums these are."""
        if <size_t>len(own) != self.row_count:
            raise ValueError("the sums and the shares differ in length")
        cdef float[::1] whole = zeros("f", self.row_count)
        cdef Share share
        for share in self.items[: self.count]:
            whole[share.row] = own[share.row] / share.amount
        return whole.base
