"""The scores of every label at every token of a sentence, and the best path through them by first-order Viterbi."""

cimport cython
from libc.string cimport memcpy

from perceptron.data.kernels.examples cimport Examples
from perceptron.sequence.kernels.known_labels cimport FORBIDDEN, LEAST_ALLOWED_SCORE, keep_to_known_labels, start_of

from perceptron.core.kernels.buffers import zeros

cdef extern from "lattice.h" nogil:
    ViterbiStep viterbi_step_for(int instruction_set)


cdef class ScoredSentence:
    """What a Chain reads. Decoding and training each have a subclass."""

    cdef const float* transitions_into(self, size_t token) noexcept nogil:
        """Returns [previous labels, width]: the score of each step into the token. It is good until the next call."""
        return NULL


@cython.final
cdef class Lattice(ScoredSentence):
    """Holds one sentence of a table's shard at a time. A row is a sentence of one token.

    A kernel calls `score_sentence`, may then adjust `scores`, and calls `find_best_path`, which leaves them unchanged.
    """

    def __init__(self, WeightTable table not None):
        self.table = table
        self.label_count = table.label_count
        self.width = table.width
        self.instruction_set = table.instruction_set
        self.has_pair_features = table.examples.pair_offsets != NULL
        self.viterbi_step = viterbi_step_for(table.instruction_set)
        self.memory = Buffer()
        self.transition_sum = Buffer()
        if table.examples.pair_offsets:
            self.transition_sum.reserve(4 * table.pair_size())

    cdef int constrain(self, const unsigned char[:, ::1] allowed) except -1:
        """Forbids what `best_labels` describes. It copies the table's transitions, so it is not for training."""
        cdef size_t previous, label, count = self.label_count
        start_of(allowed, count)  # which checks its shape
        self.is_constrained = True
        self.allowed = allowed
        self.allowed_transitions = Buffer()
        self.allowed_transitions.append(self.table.transitions(), 4 * self.table.pair_size())
        cdef float* transitions = <float*>self.allowed_transitions.data
        for previous in range(count):
            for label in range(count):
                if not allowed[previous, label]:
                    transitions[previous * self.width + label] = FORBIDDEN
        return 0

    cdef int reserve(self, size_t length) except -1 nogil:
        """Makes room for a sentence of this many tokens."""
        cdef size_t size = length * self.width
        self.memory.reserve(3 * size * sizeof(float) + length * sizeof(uint32_t))
        self.scores = <float*>self.memory.data
        self.best = self.scores + size
        self.incoming = self.best + size
        self.path = <uint32_t*>(self.incoming + size)
        self.capacity = length
        return 0

    cdef void forbid_at_edges(self) noexcept nogil:
        """Forbids the labels that may not begin the sentence, and those that may not end it."""
        cdef float* last_scores = self.scores + (self.length - 1) * self.width
        cdef size_t label, edge = self.label_count
        for label in range(self.label_count):
            if not self.allowed[edge, label]:
                self.scores[label] = FORBIDDEN
            if not self.allowed[label, edge]:
                last_scores[label] = FORBIDDEN

    cdef void hold_known_labels(self) noexcept nogil:
        """Where the labels that are given break the scheme, they win, and the sentence is free of it."""
        cdef size_t last = self.length - 1
        keep_to_known_labels(self.scores, self.width, self.label_count, self.table.examples, self.first, self.length, NULL)
        if not self.is_constrained:
            return
        self.find_best_path()
        if self.best[last * self.width + self.path[last]] > LEAST_ALLOWED_SCORE:
            return
        self.transitions = self.table.transitions()
        self.table.score_examples(self.first, self.length, self.scores)
        keep_to_known_labels(self.scores, self.width, self.label_count, self.table.examples, self.first, self.length, NULL)

    cdef const float* transitions_into(self, size_t token) noexcept nogil:
        if not self.has_pair_features:
            return self.transitions
        cdef float* total = <float*>self.transition_sum.data
        memcpy(total, self.transitions, 4 * self.table.pair_size())
        self.table.add_pair_scores(self.first + token, total)
        return total

    cdef void find_best_path(self) noexcept nogil:
        """Fills in `best`, `incoming` and `path`. Ties go to the lower label."""
        cdef size_t token, at, width = self.width, last = self.length - 1
        memcpy(self.best, self.scores, 4 * width)
        for token in range(1, self.length):
            at = token * width
            self.viterbi_step(
                self.best + at, self.incoming + at, self.best + at - width, self.scores + at,
                self.transitions_into(token), self.label_count, width,
            )
        self.path[last] = first_largest(self.best + last * width, self.label_count)
        self.trace_back(self.path, last)

    cdef void trace_back(self, uint32_t* path, size_t token) noexcept nogil:
        """Fills in the best labels before this token, given its own."""
        while token:
            path[token - 1] = best_previous_label(self, token, path[token])
            token -= 1


cdef inline size_t first_largest(const float* scores, size_t count) noexcept nogil:
    cdef size_t label, largest = 0
    for label in range(1, count):
        if scores[label] > scores[largest]:
            largest = label
    return largest


cdef inline size_t best_previous_label(Lattice lattice, size_t token, size_t label) noexcept nogil:
    """Finds again where the best path to this label came from, which is cheaper than storing it for every label."""
    cdef size_t previous = 0, width = lattice.width
    cdef const float* best = lattice.best + (token - 1) * width
    cdef const float* transitions = lattice.transitions_into(token) + label
    cdef float wanted = lattice.incoming[token * width + label]
    while previous + 1 < lattice.label_count and best[previous] + transitions[previous * width] != wanted:
        previous += 1
    return previous


def best_labels(WeightTable table not None, const unsigned char[:, ::1] allowed=None):
    """Returns the label of every token on the best path through its sentence.

    `allowed[a, b]` lets the label b follow a. Its last row and column stand for the start and the end of the sentence.
    """
    cdef Examples examples = table.examples
    if examples.bounds == NULL:
        raise ValueError("the shard has rows, not sentences")
    cdef Lattice lattice = Lattice(table)
    if allowed is not None:
        lattice.constrain(allowed)
    result = zeros("I", examples.count)
    cdef uint32_t[::1] labels = result
    cdef size_t sentence, first, length
    with nogil:
        for sentence in range(examples.record_count):
            first = examples.bounds[sentence]
            length = examples.bounds[sentence + 1] - first
            lattice.score_sentence(first, length)
            lattice.find_best_path()
            memcpy(&labels[first], lattice.path, 4 * length)
    return result
