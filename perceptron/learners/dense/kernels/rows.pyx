"""Passes over the rows of a dense matrix, each of which would take NumPy several passes."""

from cython cimport floating
from libc.stdint cimport uint64_t

from perceptron.core.kernels.hashing cimport xxh64

# Each void pointer is to floats or to doubles, all alike.
cdef extern from "rows.h" nogil:
    void centre(const void* rows, size_t count, size_t width, const void* shift, void* centred, void* norms)
    void find_nearest(
        const void* products, size_t count, size_t clusters, const void* offsets, void* nearest, void* least
    )
    void add_to_clusters(
        const void* rows, size_t count, size_t width, const void* nearest, const void* weights, double* sums,
        double* masses,
    )


cdef int check_shapes(bint agree) except -1:
    if not agree:
        raise ValueError("the arrays' shapes do not agree")
    return 0


def centre_rows(const floating[:, ::1] rows, const floating[::1] shift, floating[:, ::1] centred, floating[::1] norms):
    """Fills `centred` with `rows - shift`, and `norms` with the squared length of each centred row."""
    cdef Py_ssize_t count = rows.shape[0], width = rows.shape[1]
    check_shapes(count == centred.shape[0] == len(norms))
    check_shapes(width == centred.shape[1] == len(shift))
    with nogil:
        centre(&rows[0, 0], count, width, &shift[0], &centred[0, 0], &norms[0])


def add_to_nearest(
    const floating[:, ::1] rows,      # [rows, width]
    const floating[::1] weights,      # [rows]
    const floating[:, ::1] products,  # [clusters, rows]
    const floating[::1] offsets,      # [clusters]
    double[:, ::1] sums,              # [clusters, width]
    double[::1] masses,               # [clusters]
    floating[:, ::1] nearest,         # [2, rows]
):
    """Adds each row to the first cluster with its least `products[cluster, row] + offsets[cluster]`.

    Fills `nearest[0]` with those clusters, and `nearest[1]` with those least values.
    """
    cdef Py_ssize_t count = rows.shape[0], width = rows.shape[1], clusters = len(offsets)
    check_shapes(count == len(weights) == products.shape[1] == nearest.shape[1])
    check_shapes(clusters == products.shape[0] == sums.shape[0] == len(masses))
    check_shapes(clusters > 0 and width == sums.shape[1] and nearest.shape[0] == 2)
    with nogil:
        find_nearest(&products[0, 0], count, clusters, &offsets[0], &nearest[0, 0], &nearest[1, 0])
        add_to_clusters(&rows[0, 0], count, width, &nearest[0, 0], &weights[0], &sums[0, 0], &masses[0])


def hash_rows(const floating[:, ::1] rows, uint64_t seed, uint64_t[::1] hashes):
    """Fills `hashes` with a hash of the bytes of each row."""
    check_shapes(len(hashes) == rows.shape[0])
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            hashes[i] = xxh64(<const char*>&rows[i, 0], rows.shape[1] * sizeof(floating), seed)
