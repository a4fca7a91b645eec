# The part of attributes.pyx that crosses vw namespaces. A module of its own would slow the set-up.

from libc.stdint cimport uint32_t

from perceptron.data.kernels.builder cimport Builder
from perceptron.data.kernels.characters cimport next_character

from perceptron.data import specs

cdef uint32_t ANY_NAMESPACE = ord(specs.ANY_NAMESPACE)
cdef size_t MOST_CROSSED_FEATURES = 3000  # in a row, which then has up to 4.5 million crosses

cdef struct Noted:  # a feature of the current row
    uint32_t letter  # the first of its namespace
    size_t start     # of its name in `Crosses.names`
    size_t end
    size_t namespace_size  # its name starts with that
    double value


@cython.final
cdef class Crosses:
    """Crosses namespaces, as Vowpal Wabbit's -q does. A cross is `a^x*b^y`, its names in order, and is made once."""

    cdef list crosses
    cdef Buffer letters   # uint32 [crosses, 2]
    cdef Buffer matched   # char [crosses]: whether the builder has been told that it made a feature
    cdef Buffer names
    cdef Buffer features  # Noted
    cdef Buffer field     # the name of a cross's field, such as a*b

    def __init__(self, crosses):
        self.letters, self.names, self.features, self.field = Buffer(), Buffer(), Buffer(), Buffer()
        self.crosses, self.matched = list(crosses), Buffer()
        self.matched.append_zeros(len(crosses))
        for letter in "".join(crosses):
            self.letters.append32(ord(letter))

    cdef int note(self, Span namespace, Span name, double value) except -1 nogil:
        cdef size_t size = namespace.end - namespace.start
        cdef uint32_t letter = next_character(&namespace.start, namespace.end) if size else 0
        cdef Noted noted = Noted(letter, self.names.size, self.names.size + (name.end - name.start), size, value)
        cdef size_t i
        for i in range(self.letters.size // sizeof(uint32_t)):
            if matches((<uint32_t*>self.letters.data)[i], letter):
                self.names.append(name.start, name.end - name.start)
                return self.features.append(&noted, sizeof(Noted))
        return 0

    cdef int end_row(self, Builder builder) except -1 nogil:
        """Adds the crosses of the features that were noted, each of which may be crossed with itself."""
        cdef const Noted* features = <Noted*>self.features.data
        cdef size_t i, j, count = self.features.size // sizeof(Noted)
        if count > MOST_CROSSED_FEATURES:
            with gil:
                builder.refuse(f"--cross takes at most {MOST_CROSSED_FEATURES:,} features of a row, not {count:,}")
        for i in range(count):
            for j in range(i, count):
                if self.are_crossed(builder, features[i].letter, features[j].letter):
                    self.add(builder, features[i], features[j])
        self.names.size = self.features.size = 0
        return 0

    cdef inline int are_crossed(self, Builder builder, uint32_t first, uint32_t second) except -1 nogil:
        cdef const uint32_t* pair
        cdef size_t i
        cdef bint found = False
        for i in range(self.matched.size):
            pair = <uint32_t*>self.letters.data + 2 * i
            if (matches(pair[0], first) and matches(pair[1], second)) or (
                matches(pair[0], second) and matches(pair[1], first)
            ):
                found = True
                if not self.matched.data[i]:
                    self.matched.data[i] = True
                    with gil:
                        builder.matched.add(self.crosses[i])
        return found

    cdef inline int add(self, Builder builder, Noted first, Noted second) except -1 nogil:
        cdef const char* names = self.names.data
        cdef const char* star = "*"
        cdef size_t first_size = first.end - first.start, second_size = second.end - second.start
        cdef int order = memcmp(names + first.start, names + second.start, min(first_size, second_size))
        if order > 0 or (order == 0 and first_size > second_size):
            first, second = second, first
        if builder.training:
            self.field.size = 0
            self.field.append(names + first.start, first.namespace_size)
            self.field.append(star, 1)
            self.field.append(names + second.start, second.namespace_size)
            builder.enter_field(Span(self.field.data, self.field.data + self.field.size))
        builder.extend_name(Span(names + first.start, names + first.end))
        builder.extend_name(Span(star, star + 1))
        builder.extend_name(Span(names + second.start, names + second.end))
        return builder.add(first.value * second.value)


cdef inline bint matches(uint32_t wanted, uint32_t letter) noexcept nogil:
    return wanted == letter or wanted == ANY_NAMESPACE
