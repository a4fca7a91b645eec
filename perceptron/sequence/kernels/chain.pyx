"""The forward-backward algorithm: the probability of each label, and of each pair of labels, in a sentence.

A path's probability is in proportion to exp(its score). Alpha is the sum of that over the paths up to a token's label,
and beta the sum over the paths after it. Both are divided at each token by the sum of its alphas, so they stay in the
range of single precision however long the sentence is, and need just one exp for each token and label.

Tiny factors are raised to a floor. The error from that is at most the floor times beta, so beta is watched, and the
rare sentence in which it grows too large is done again in logarithms.
"""

cimport cython
from libc.math cimport INFINITY, log
from libc.string cimport memset

from perceptron.core.kernels.portable_math cimport portable_exp, portable_log

from perceptron.core.kernels.buffers import zeros

cdef extern from "chain.h" nogil:
    enum: LANES
    ctypedef struct ChainSteps:
        float (*exponentiate)(float*, const float*, const float*, float, size_t) noexcept nogil
        void (*multiply)(float*, const float*, size_t, const float*, size_t, size_t) noexcept nogil
        float (*forward)(float*, const float*, const float*, const float*, size_t, size_t) noexcept nogil
        void (*backward)(
            float*, float*, float*, float*, const float*, float, const float*, size_t, size_t
        ) noexcept nogil
    ChainSteps chain_steps_for(int instruction_set)

cdef float LARGEST_SAFE_BETA = 1e11  # the floor of 1e-18 then costs no more than rounding does
cdef double LARGEST_PRODUCT = 1e200


@cython.final
cdef class Chain:
    """Call `load_transitions` whenever they have changed, and `run` for each sentence."""

    def __init__(self, ScoredSentence sentence not None):
        self.sentence = sentence
        self.label_count = sentence.label_count
        self.width = sentence.width
        self.scale = 1
        self.memory = Buffer()
        self.logarithms = Buffer()
        cdef size_t i, size = self.label_count * self.width
        self.beta = zeros("f", self.width)
        self.padding = zeros("f", size)
        self.steps = zeros("f", size)
        self.transposed = zeros("f", size)
        for i in range(size):
            if i % self.width >= self.label_count:
                self.padding[i] = -INFINITY

    cdef void exponentiate_transitions(self, size_t token) noexcept nogil:
        self.step_shift = chain_steps_for(self.sentence.instruction_set).exponentiate(
            &self.steps[0], self.sentence.transitions_into(token), &self.padding[0], self.scale, len(self.steps)
        )

    cdef void load_transitions(self, size_t token) noexcept nogil:
        """Without pair features, any token will do."""
        cdef size_t before, after, width = self.width, count = self.label_count
        cdef const float* steps = &self.steps[0]
        cdef float* transposed = &self.transposed[0]
        self.exponentiate_transitions(token)
        for before in range(count):
            for after in range(count):
                transposed[after * width + before] = steps[before * width + after]

    cdef int run(self) except -1 nogil:
        """Sets `marginals` and `log_total`."""
        cdef size_t length = self.sentence.length, size = length * self.width
        self.memory.reserve((3 * size + length) * sizeof(float))
        self.marginals = <float*>self.memory.data
        self.alphas = self.marginals + size
        self.factors = self.alphas + size
        self.inverses = self.factors + size
        self.run_forward()
        self.is_in_logarithms = not self.run_backward()
        return self.run_in_logarithms() if self.is_in_logarithms else 0

    cdef void run_forward(self) noexcept nogil:
        cdef ChainSteps steps = chain_steps_for(self.sentence.instruction_set)
        cdef size_t token, at, width = self.width, length = self.sentence.length
        cdef double shifts = 0, log_inverses = 0, product = 1
        for token in range(length):
            at = token * width
            shifts += steps.exponentiate(
                self.factors + at, self.sentence.scores + at, &self.padding[0], self.scale, width
            )
        for token in range(length):
            at = token * width
            if token:
                if self.sentence.has_pair_features:
                    self.exponentiate_transitions(token)
                shifts += self.step_shift
            self.inverses[token] = steps.forward(
                self.alphas + at, self.alphas + at - width if token else NULL, self.factors + at, &self.steps[0],
                self.label_count, width,
            )
            product *= self.inverses[token]  # one logarithm serves many tokens
            if not 1 / LARGEST_PRODUCT < product < LARGEST_PRODUCT:
                log_inverses += log(product)
                product = 1
        self.log_total = self.scale * shifts - log_inverses - log(product)

    cdef bint run_backward(self) noexcept nogil:
        """Tells whether the result is sound."""
        cdef ChainSteps steps = chain_steps_for(self.sentence.instruction_set)
        cdef size_t k, at, width = self.width, token = self.sentence.length
        cdef float most[LANES]
        memset(most, 0, sizeof(most))
        for k in range(width):
            self.beta[k] = 1
        while token:
            token -= 1
            at = token * width
            if token and self.sentence.has_pair_features:
                self.load_transitions(token)
            steps.backward(
                &self.beta[0], self.marginals + at, self.factors + at, most, self.alphas + at, self.inverses[token],
                &self.transposed[0] if token else NULL, self.label_count, width,
            )
        for k in range(LANES):
            if not most[k] < LARGEST_SAFE_BETA:
                return False
        return True

    cdef int run_in_logarithms(self) except -1 nogil:
        cdef size_t token, label, count = self.label_count, width = self.width, length = self.sentence.length
        self.logarithms.reserve(2 * length * count * sizeof(double))
        cdef double* alphas = <double*>self.logarithms.data
        cdef double* betas = alphas + length * count  # with the token's own score
        cdef const float* scores = self.sentence.scores
        cdef const float* transitions
        cdef double scale = self.scale
        for token in range(length):
            transitions = self.sentence.transitions_into(token) if token else NULL
            for label in range(count):
                alphas[token * count + label] = scale * scores[token * width + label]
                if token:
                    alphas[token * count + label] += log_sum(
                        alphas + (token - 1) * count, transitions + label, width, scale, count
                    )
        self.log_total = log_sum(alphas + (length - 1) * count, scores, 0, 0, count)
        memset(self.marginals, 0, length * width * sizeof(float))
        cdef double beta
        for token in reversed(range(length)):
            transitions = self.sentence.transitions_into(token + 1) if token + 1 < length else NULL
            for label in range(count):
                beta = 0
                if transitions:
                    beta = log_sum(betas + (token + 1) * count, transitions + label * width, 1, scale, count)
                self.marginals[token * width + label] = probability(
                    alphas[token * count + label] + beta - self.log_total
                )
                betas[token * count + label] = beta + scale * scores[token * width + label]
        return 0

    cdef void pair_marginals(self, size_t token, float* marginals) noexcept nogil:
        """Fills [labels, width] with the probability of each step into the token. Its padding means nothing."""
        cdef size_t before, after, count = self.label_count, width = self.width
        cdef const float* transitions
        cdef const double* alphas
        cdef const double* betas
        if self.is_in_logarithms:
            transitions = self.sentence.transitions_into(token)
            alphas = <double*>self.logarithms.data + (token - 1) * count
            betas = <double*>self.logarithms.data + (self.sentence.length + token) * count
            memset(marginals, 0, count * width * sizeof(float))
            for before in range(count):
                for after in range(count):
                    marginals[before * width + after] = probability(
                        alphas[before] + self.scale * transitions[before * width + after] + betas[after]
                        - self.log_total
                    )
            return
        if self.sentence.has_pair_features:
            self.exponentiate_transitions(token)
        cdef const float* factors = self.factors + token * width
        cdef const float* steps = &self.steps[0]
        cdef float alpha
        for before in range(count):
            alpha = self.alphas[(token - 1) * width + before]
            for after in range(width):
                marginals[before * width + after] = times_step(alpha * factors[after], steps[before * width + after])

    cdef void summed_pair_marginals(self, float* total, float* scratch) noexcept nogil:
        """Sums the marginals of pairs of labels over the tokens. `scratch` is as large as `total`."""
        cdef size_t i, token, width = self.width, length = self.sentence.length, size = len(self.steps)
        cdef const float* steps = &self.steps[0]
        if self.is_in_logarithms or self.sentence.has_pair_features:
            memset(total, 0, size * sizeof(float))
            for token in range(1, length):
                self.pair_marginals(token, scratch)
                for i in range(size):
                    total[i] += scratch[i]
            return
        for i in range(self.label_count):
            chain_steps_for(self.sentence.instruction_set).multiply(
                total + i * width, self.alphas + i, width, self.factors + width, length - 1, width
            )
        for i in range(size):
            total[i] = times_step(total[i], steps[i])


cdef inline float times_step(float ends, float step) noexcept nogil:
    """The floor keeps the product from being a slow subnormal number."""
    return max(ends, <float>1e-18) * step


cdef inline double log_sum(
    const double* terms, const float* added, size_t stride, double scale, size_t count
) noexcept nogil:
    """Returns the logarithm of the sum over i of exp(terms[i] + scale * added[i * stride])."""
    cdef double largest = -INFINITY, total = 0
    cdef size_t i
    for i in range(count):
        largest = max(largest, terms[i] + scale * added[i * stride])
    for i in range(count):
        total += probability(terms[i] + scale * added[i * stride] - largest)
    return largest + portable_log(max(total, 1))


cdef inline double probability(double logarithm) noexcept nogil:
    return portable_exp(logarithm) if logarithm < 0 else 1
