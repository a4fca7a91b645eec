"""What the pairs of a row's features add to its score."""

from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport NONE
from perceptron.data.kernels.examples cimport BIAS_ID, Examples

from perceptron.core.kernels.buffers import zeros


cdef centred_values(Examples examples, const float[::1] means):
    """Returns the value of each entry, less the mean that the model has for its feature."""
    cdef const uint32_t[::1] rows = examples.rows_by_id()
    cdef float[::1] values = zeros("f", examples.offsets[examples.count])
    cdef size_t at, row
    with nogil:
        for at in range(<size_t>len(values)):
            row = rows[examples.features[at]]
            values[at] = examples.value(at) - (0 if row == NONE else means[row])
    return values.base


def pair_scores(shard, const float[::1] factors, const float[::1] means, size_t width):
    """Takes an indexed shard, and [features, width]. Returns each row's score, and each entry's share of it.

    That is half of each pair with another entry, and all of the pair with the constant.
    """
    cdef Examples examples = Examples(shard)
    cdef const uint32_t[::1] rows = examples.rows_by_id()
    cdef double[::1] scores = zeros("d", examples.count), shares = zeros("d", len(shard.features)), sums = zeros("d", width)
    cdef const float[::1] values = centred_values(examples, means)
    cdef size_t example, at, k, row
    cdef double term
    with nogil:
        for example in range(examples.count):
            for k in range(width):
                sums[k] = 0 if rows[BIAS_ID] == NONE else 2 * factors[rows[BIAS_ID] * width + k]
            for at in range(examples.offsets[example], examples.offsets[example + 1]):
                row = rows[examples.features[at]]
                for k in range(0 if row == NONE else width):
                    sums[k] += <double>values[at] * factors[row * width + k]
            for at in range(examples.offsets[example], examples.offsets[example + 1]):
                row = rows[examples.features[at]]
                for k in range(0 if row == NONE else width):
                    term = <double>values[at] * factors[row * width + k]
                    shares[at] += term * (sums[k] - term) / 2
                scores[example] += shares[at]
    return scores.base, shares.base
