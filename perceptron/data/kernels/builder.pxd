cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport SLACK, Buffer
from perceptron.core.kernels.keytable cimport KeyTable
from perceptron.data.kernels.text cimport Span

cdef enum:
    BATCH = 256
    LONGEST_SENTENCE = 100000
    # Our own features, which no example lists. Only a shard of sequences has the second.
    BIAS_ID = 0
    TRANSITIONS_ID = 1


@cython.final
cdef class Builder:
    cdef readonly bint training
    cdef bint sequences, supervised, renames_bias
    cdef size_t own_feature_count
    cdef KeyTable table, label_table
    cdef Buffer names, name_ends, label_names, label_name_ends
    cdef Buffer features, values, offsets, pairs, pair_offsets, labels, weights, bounds, spans
    cdef size_t value_count, example_count, unlabelled
    cdef bint valued, weighted
    # Names wait here, so that the table slots of a whole batch can be fetched from memory at once.
    cdef Buffer waiting
    cdef uint32_t waiting_ends[BATCH + 1]
    cdef size_t waiting_count
    cdef const char* base  # the start of the text that is being parsed
    cdef size_t position   # what BadRecord reports for a fault found now, such as an offset in that text

    cdef int flush(self) except -1 nogil
    cdef Py_ssize_t intern(self, uint64_t key, const char* name, size_t size) except -1 nogil
    cdef Py_ssize_t intern_renamed_bias(self) except -1 nogil
    cdef int store_value(self, double value) except -1 nogil
    cdef int add_pair(self) except -1 nogil
    cdef bint wants(self, Span label) noexcept nogil
    cdef int end_example(self, Span label, double weight) except -1 nogil
    cdef int end_sentence(self) except -1 nogil
    cdef int mark(self, const char* start, const char* end, char separator) except -1 nogil
    cdef int refuse(self, str cause) except -1

    cdef inline int spell(self, Span part) except -1 nogil:
        """Adds to the name of the next feature."""
        return self.waiting.append(part.start, part.end - part.start)

    cdef inline int spell_quickly(self, const char* part, size_t size) except -1 nogil:
        """The same, when at least SLACK bytes can be read from `part`, as in a Buffer."""
        cdef char* target = self.waiting.extend(size)
        memcpy(target, part, SLACK)
        if size > SLACK:
            memcpy(target + SLACK, part + SLACK, size - SLACK)
        return 0

    cdef inline int add(self, double value) except -1 nogil:
        """Gives the current example the feature that was spelled."""
        if self.valued or value != 1:
            self.store_value(value)
        self.value_count += 1
        self.waiting_count += 1
        self.waiting_ends[self.waiting_count] = self.waiting.size
        if self.waiting_count == BATCH:
            self.flush()
        return 0
