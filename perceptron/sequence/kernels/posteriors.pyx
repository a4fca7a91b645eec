"""How sure a tagger is: the probabilities of its labels, and its several best paths with theirs."""

cimport cython
from libc.math cimport exp
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memmove

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.examples cimport Examples
from perceptron.linear.kernels.table cimport WeightTable
from perceptron.sequence.kernels.chain cimport Chain
from perceptron.sequence.kernels.known_labels cimport LEAST_ALLOWED_SCORE
from perceptron.sequence.kernels.lattice cimport Lattice

from perceptron.core.kernels.buffers import zeros

# A path that has the labels of an earlier one after `token`, `label` there, and the best labels for that before it.
cdef struct Deviation:
    double score
    size_t earlier
    size_t token
    uint32_t label


@cython.final
cdef class Posteriors:
    """The probabilities of the labels of a table's sentences. `allowed` is as for `best_labels`.

    A path's probability is in proportion to exp(scale * its score). `scales` is [sentences], or None for 1.
    """

    cdef Lattice lattice
    cdef Chain chain
    cdef Examples examples
    cdef const float[::1] scales
    cdef const float* loaded_transitions  # those that the chain has
    # For `best_paths`.
    cdef Buffer waiting  # Deviation: the best that have not been taken yet, the very best last
    cdef Buffer paths    # uint32 [paths so far, length] for each sentence

    def __init__(self, WeightTable table not None, const unsigned char[:, ::1] allowed, const float[::1] scales):
        self.examples = table.examples
        if self.examples.bounds == NULL:
            raise ValueError("the shard has rows, not sentences")
        if scales is not None and <size_t>len(scales) != self.examples.record_count:
            raise ValueError("there must be a scale for each sentence")
        self.lattice = Lattice(table)
        if allowed is not None:
            self.lattice.constrain(allowed)
        self.chain = Chain(self.lattice)
        self.scales = scales

    cdef int take_sentence(self, size_t sentence) except -1 nogil:
        cdef size_t first = self.examples.bounds[sentence]
        cdef float scale = 1 if self.scales is None else self.scales[sentence]
        self.lattice.score_sentence(first, self.examples.bounds[sentence + 1] - first)
        if self.lattice.transitions != self.loaded_transitions or scale != self.chain.scale:
            self.loaded_transitions = self.lattice.transitions
            self.chain.scale = scale
            self.chain.load_transitions(0)
        return self.chain.run()

    def marginals(self):
        """Returns [examples, labels]."""
        cdef size_t sentence, token, count = self.lattice.label_count
        cdef Buffer result = Buffer(self.examples.count * count * sizeof(float))
        with nogil:
            for sentence in range(self.examples.record_count):
                self.take_sentence(sentence)
                for token in range(self.lattice.length):
                    result.append(self.chain.marginals + token * self.lattice.width, count * sizeof(float))
        return result.view("f")

    def chunk_probabilities(
        self, const uint32_t[::1] labels, const uint32_t[::1] firsts, const uint32_t[::1] lasts,
        const unsigned char[:, ::1] joins,
    ):
        """Returns [chunks]: the probability that a chunk's tokens have their `labels`, and that no neighbour joins it.

        The chunks are in order, each from its first token to its last. `joins[a, b]` says that b goes on a's chunk.
        """
        cdef double[::1] result = zeros("d", len(firsts))
        cdef float[::1] pairs = zeros("f", self.lattice.label_count * self.lattice.width)
        cdef size_t chunk, first, end = 0, sentence = 0
        with nogil:
            for chunk in range(<size_t>len(firsts)):
                if firsts[chunk] >= end:
                    while self.examples.bounds[sentence + 1] <= firsts[chunk]:
                        sentence += 1
                    self.take_sentence(sentence)
                    first, end = self.examples.bounds[sentence], self.examples.bounds[sentence + 1]
                result[chunk] = self.chunk_probability(
                    &labels[first], firsts[chunk] - first, lasts[chunk] - first, &joins[0, 0], &pairs[0]
                )
        return result.base

    cdef double chunk_probability(
        self, const uint32_t* labels, size_t first, size_t last, const unsigned char* joins, float* pairs
    ) noexcept nogil:
        """Given a token's label, those before it and those after it are independent. So this is a product of steps."""
        cdef size_t token, label, other, count = self.lattice.label_count, width = self.lattice.width
        cdef double step, result = self.chain.marginals[first * width + labels[first]]
        if first:
            self.chain.pair_marginals(first, pairs)
            for other in range(count):
                result -= joins[other * count + labels[first]] * pairs[other * width + labels[first]]
        for token in range(first, min(last + 1, self.lattice.length - 1)):
            label, step = labels[token], 0
            self.chain.pair_marginals(token + 1, pairs)
            if token < last:
                step = pairs[label * width + labels[token + 1]]
            else:
                for other in range(count):
                    step += (not joins[label * count + other]) * pairs[label * width + other]
            result *= step / max(self.chain.marginals[token * width + label], <float>1e-30)
        return result

    def best_paths(self, size_t most):
        """Returns (how many paths each sentence has, their probabilities, their labels), a sentence's best first."""
        cdef uint32_t[::1] counts = zeros("I", self.examples.record_count)
        cdef Buffer probabilities = Buffer()
        cdef size_t sentence
        self.waiting = Buffer((most + 1) * sizeof(Deviation))
        self.paths = Buffer()
        with nogil:
            for sentence in range(self.examples.record_count):
                self.take_sentence(sentence)
                counts[sentence] = self.add_best_paths(most, probabilities)
        return counts.base, probabilities.view("d"), self.paths.view("I")

    cdef Py_ssize_t add_best_paths(self, size_t most, Buffer probabilities) except -1 nogil:
        """Each path is the best deviation from an earlier one, which Viterbi's scores give exactly."""
        cdef size_t count = 0, length = self.lattice.length, start = self.paths.size
        cdef size_t path_bytes = length * sizeof(uint32_t)
        cdef uint32_t* path
        cdef double score, probability
        self.lattice.find_best_path()
        cdef Deviation taken = Deviation(score=0, earlier=0, token=length, label=0)
        self.waiting.size = 0
        while True:
            path = <uint32_t*>self.paths.extend(path_bytes)
            if count:
                memcpy(path, self.paths.data + start + taken.earlier * path_bytes, path_bytes)
                path[taken.token] = taken.label
                self.lattice.trace_back(path, taken.token)
            else:
                memcpy(path, self.lattice.path, path_bytes)
            score = self.score_of(path)
            probability = exp(min(self.chain.scale * score - self.chain.log_total, 0))
            probabilities.append(&probability, sizeof(double))
            count += 1
            if count == most:
                return count
            self.offer_deviations(path, score, count - 1, taken.token, most - count)
            if not self.waiting.size:
                return count
            self.waiting.size -= sizeof(Deviation)
            taken = (<Deviation*>(self.waiting.data + self.waiting.size))[0]

    cdef double score_of(self, const uint32_t* path) noexcept nogil:
        cdef size_t token, width = self.lattice.width
        cdef double score = self.lattice.scores[path[0]]
        for token in range(1, self.lattice.length):
            score += self.lattice.scores[token * width + path[token]]
            score += self.lattice.transitions_into(token)[path[token - 1] * width + path[token]]
        return score

    cdef void offer_deviations(
        self, const uint32_t* path, double score, size_t number, size_t before, size_t room
    ) noexcept nogil:
        """Offers those at the tokens before `before`. The later ones were offered for the path that this came from."""
        cdef size_t token, label, width = self.lattice.width
        cdef const float* best
        cdef const float* steps
        cdef double change
        for token in range(before):
            best = self.lattice.best + token * width
            steps = NULL
            if token + 1 < self.lattice.length:
                steps = self.lattice.transitions_into(token + 1) + path[token + 1]
            for label in range(self.lattice.label_count):
                change = <double>best[label] - best[path[token]]
                if steps:
                    change += <double>steps[label * width] - steps[path[token] * width]
                if label != path[token] and score + change > LEAST_ALLOWED_SCORE:
                    self.offer(Deviation(score=score + change, earlier=number, token=token, label=label), room)

    cdef inline void offer(self, Deviation deviation, size_t room) noexcept nogil:
        cdef Deviation* waiting = <Deviation*>self.waiting.data
        cdef size_t place = 0, count = self.waiting.size // sizeof(Deviation)
        while place < count and waiting[place].score < deviation.score:
            place += 1
        if count < room:
            memmove(waiting + place + 1, waiting + place, (count - place) * sizeof(Deviation))
            waiting[place] = deviation
            self.waiting.size += sizeof(Deviation)
        elif place:  # the worst makes way
            memmove(waiting, waiting + 1, (place - 1) * sizeof(Deviation))
            waiting[place - 1] = deviation
