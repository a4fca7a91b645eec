# Sentences in which only some tokens have a label. A token without one is a gap.

from libc.stdint cimport uint32_t

from perceptron.core.kernels.buffers cimport NONE
from perceptron.data.kernels.examples cimport Examples

cdef extern from * nogil:
    # The score of what a constraint forbids. It is finite, so that some path is best even if all are forbidden.
    const float FORBIDDEN "-1e30f"
    const float LEAST_ALLOWED_SCORE "-1e29f"  # below this, a path has a step that a constraint forbids

cdef struct Neighbours:  # of a gap
    uint32_t before  # the label of the token before it, or NONE
    uint32_t after
    const unsigned char* allowed
    size_t label_count


cdef inline bint has_gap(Examples examples, size_t first, size_t length) noexcept nogil:
    cdef size_t example
    for example in range(first, first + length if examples.has_gaps else first):
        if examples.labels[example] == NONE:
            return True
    return False


cdef inline void keep_to_known_labels(
    float* scores, size_t width, size_t label_count, Examples examples, size_t first, size_t length,
    const unsigned char* allowed,
) noexcept nogil:
    """Forbids all but its own label to each token that has one. `scores` is [length, width].

    With `allowed`, as for `best_labels`, a gap keeps only the labels that fit its neighbours' labels, if any do.
    """
    cdef size_t token, label
    cdef uint32_t own
    cdef Neighbours around
    for token in range(length):
        own = examples.known_label(first + token)
        if own != NONE:
            for label in range(label_count):
                if label != own:
                    scores[token * width + label] = FORBIDDEN
        elif allowed:
            around = neighbours_of(examples, first, length, token, allowed, label_count)
            for label in range(label_count if count_fitting(around) else 0):
                if not fits(around, label):
                    scores[token * width + label] = FORBIDDEN


cdef inline uint32_t certain_label(
    Examples examples, size_t first, size_t length, size_t token, const unsigned char* allowed, size_t label_count
) noexcept nogil:
    """Returns the token's own label, or the only one that fits its neighbours' labels, or else NONE."""
    cdef uint32_t label = examples.known_label(first + token)
    if label != NONE or not allowed:
        return label
    cdef Neighbours around = neighbours_of(examples, first, length, token, allowed, label_count)
    for label in range(label_count if count_fitting(around) == 1 else 0):
        if fits(around, label):
            return label
    return NONE


cdef inline Neighbours neighbours_of(
    Examples examples, size_t first, size_t length, size_t token, const unsigned char* allowed, size_t label_count
) noexcept nogil:
    return Neighbours(
        before=examples.known_label(first + token - 1) if token else NONE,
        after=examples.known_label(first + token + 1) if token + 1 < length else NONE,
        allowed=allowed,
        label_count=label_count,
    )


cdef inline bint fits(Neighbours around, size_t label) noexcept nogil:
    cdef size_t side = around.label_count + 1
    return (around.before == NONE or around.allowed[around.before * side + label]) and (
        around.after == NONE or around.allowed[label * side + around.after]
    )


cdef inline size_t count_fitting(Neighbours around) noexcept nogil:
    cdef size_t label, count = 0
    for label in range(around.label_count):
        count += fits(around, label)
    return count


cdef inline const unsigned char* start_of(const unsigned char[:, ::1] allowed, size_t label_count) except? NULL:
    """Returns NULL for None."""
    if allowed is None:
        return NULL
    if not <size_t>allowed.shape[0] == <size_t>allowed.shape[1] == label_count + 1:
        raise ValueError("the allowed transitions do not have the shape [labels + 1, labels + 1]")
    return &allowed[0, 0]
