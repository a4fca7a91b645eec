"""A table of weights in which a feature's hash says where its row starts, and the record of how training moves them."""

cimport cython
from libc.stdint cimport uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport NONE
from perceptron.data.kernels.examples cimport Examples
from perceptron.learners.perceptron.kernels.changes cimport Change, record_move

from perceptron.core.kernels.buffers import zeros

WIDEST_ROW = 4096
FEWEST_BITS, MOST_BITS = 16, 28


@cython.final
cdef class HashedTable:
    """It has 2 ** `bits` weights, and room for a row after the last. All are 0 but those in `cells`."""

    def __init__(self, int bits, const uint64_t[::1] cells, const float[::1] values, float rate=0):
        if not FEWEST_BITS <= bits <= MOST_BITS or len(cells) != len(values):
            raise ValueError("the weights do not fit their table")
        cdef size_t i, size = (1 << bits) + WIDEST_ROW
        self.memory, self.moved_cells, self.changes = Buffer(), KeyTable(), Buffer()
        self.shift, self.rate = 66 - bits, rate
        with nogil:
            self.weights = <float*>self.memory.append_zeros(size * sizeof(float))
            for i in range(<size_t>len(cells)):
                if cells[i] >= size:
                    raise ValueError("a weight lies outside its table")
                self.weights[cells[i]] = values[i]

    cdef int move(self, const float* weight, float amount) except -1 nogil:
        cdef size_t cell = weight - self.weights
        amount *= self.rate
        self.weights[cell] += amount
        return record_move(self.moved_cells, self.changes, cell, amount, self.remaining_share)

    def moves(self):
        """Returns the cells that have moved, ascending, and their changes."""
        cells, ids, _ = self.moved_cells.in_order()
        cdef const uint64_t[::1] all_cells = cells
        cdef const uint32_t[::1] order = ids
        cdef Buffer kept = Buffer(), changes = Buffer()
        cdef const Change* change
        cdef Py_ssize_t i
        with nogil:
            for i in range(len(order)):
                change = <Change*>self.changes.data + order[i]
                if change.final or change.mean:  # one update may raise a weight and lower it again
                    kept.append64(all_cells[i])
                    changes.append(change, sizeof(Change))
        return kept.view("Q"), changes.view("f")


def entry_keys(shard):
    """Returns the key of each of an indexed shard's entries, or 0 if the model lacks that feature."""
    cdef Examples examples = Examples(shard)
    cdef const uint64_t[::1] keys = shard.keys
    cdef uint64_t[::1] by_id = zeros("Q", examples.feature_count), entries = zeros("Q", len(shard.features))
    cdef size_t i
    with nogil:
        for i in range(examples.feature_count):
            by_id[examples.ids[i]] = 0 if examples.rows[i] == NONE else keys[i]
        for i in range(<size_t>len(entries)):
            entries[i] = by_id[examples.features[i]]
    return entries.base
