"""How an epoch records the moves of its weights."""

from libc.stdint cimport uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.core.kernels.keytable cimport KeyTable

# What an epoch reports of one weight. The mix gets the sum of these over the shards.
cdef struct Change:
    float final   # how far the weight moved in the epoch
    float mean    # how far it had moved, on average over the epoch's steps
    float shards  # 1, so that a sum of changes says how many shards moved the weight


cdef inline int record_move(KeyTable cells, Buffer changes, uint64_t cell, float amount, float remaining_share) except -1 nogil:
    """`cells` numbers the cells in the order of `changes`. The move counts in the mean by the epoch's remaining share."""
    cdef size_t at = cells.intern(cell)
    if at * sizeof(Change) == changes.size:  # This is the weight's first move.
        (<Change*>changes.extend(sizeof(Change)))[0] = Change(final=0, mean=0, shards=1)
    cdef Change* change = <Change*>changes.data + at
    change.final += amount
    change.mean += amount * remaining_share
    return 0
