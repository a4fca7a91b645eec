"""Passes over the rows of a dense matrix, each of which would take NumPy several."""

from cython cimport floating
from libc.stdint cimport uint64_t

from perceptron.core.kernels.hashing cimport xxh64

cdef extern from "rows.h" nogil:
    void centre(const void* rows, size_t count, size_t width, const void* shift, void* centred, void* norms)
    void nearest(const void* products, size_t count, size_t clusters, const void* offsets, void* labels, void* least)
    void scatter(const void* rows, size_t count, size_t width, const void* labels, const void* weights, double* sums,
                 double* masses)


cdef int check(bint shapes_agree) except -1:
    if not shapes_agree:
        raise ValueError("the arrays' shapes do not agree")
    return 0


def centre_rows(const floating[:, ::1] rows, const floating[::1] shift, floating[:, ::1] centred, floating[::1] norms):
    """Fills in `rows - shift`, and the squared length of each."""
    check(rows.shape[0] == centred.shape[0] == len(norms) and rows.shape[1] == centred.shape[1] == len(shift))
    with nogil:
        centre(&rows[0, 0], rows.shape[0], rows.shape[1], &shift[0], &centred[0, 0], &norms[0])


def add_to_nearest(const floating[:, ::1] rows, const floating[::1] weights, const floating[:, ::1] products,
                   const floating[::1] offsets, double[:, ::1] sums, double[::1] masses, floating[:, ::1] found):
    """Adds each row to the first cluster with its least `products[cluster, row] + offsets[cluster]`.

    Fills `found`, which is [2, rows], with those clusters and those least values.
    """
    check(rows.shape[0] == len(weights) == products.shape[1] == found.shape[1] and found.shape[0] == 2)
    check(products.shape[0] == len(offsets) == sums.shape[0] == len(masses) > 0 and rows.shape[1] == sums.shape[1])
    with nogil:
        nearest(&products[0, 0], rows.shape[0], len(offsets), &offsets[0], &found[0, 0], &found[1, 0])
        scatter(&rows[0, 0], rows.shape[0], rows.shape[1], &found[0, 0], &weights[0], &sums[0, 0], &masses[0])


def hash_rows(const floating[:, ::1] rows, uint64_t seed, uint64_t[::1] hashes):
    check(len(hashes) == rows.shape[0])
    cdef Py_ssize_t i
    with nogil:
        for i in range(rows.shape[0]):
            hashes[i] = xxh64(<const char*>&rows[i, 0], rows.shape[1] * sizeof(floating), seed)
