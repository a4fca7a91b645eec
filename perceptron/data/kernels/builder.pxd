cimport cython
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport SLACK, Buffer
from perceptron.core.kernels.keytable cimport KeyTable
from perceptron.data.kernels.label_steps cimport StepTally
from perceptron.data.kernels.text cimport Span

cdef enum:
    BATCH = 256  # how many names are hashed and looked up together
    LONGEST_SENTENCE = 100000


@cython.final
cdef class Builder:
    cdef readonly bint training
    cdef bint sequences, supervised, renames_bias
    cdef size_t own_feature_count
    cdef size_t value_count, example_count
    cdef size_t unlabelled        # how many examples were left out for lack of a label
    cdef bint has_values, has_weights
    cdef bint has_targets, takes_negative_targets, takes_zero_targets
    cdef object quantity
    cdef Buffer further_offsets, further_labels  # as in the Shard
    # How a label becomes a target. A table may have a decimal comma, and a function in its formula.
    cdef char point
    cdef int target_function

    cdef KeyTable table           # gives each distinct feature its id
    cdef Buffer names             # the features' names, joined in order of id; only in training
    cdef Buffer name_ends         # [distinct features] uint64
    cdef KeyTable label_table
    cdef Buffer label_names
    cdef Buffer label_name_ends   # [distinct labels] uint64
    cdef dict named_labels        # LABEL_NAMES, by their numbers as text
    cdef StepTally label_steps    # None unless it is training on sequences
    cdef list field_names
    cdef uint32_t field           # of the features that are being added: a position in `field_names`
    cdef Buffer fields            # [distinct features] uint32; only in training
    cdef KeyTable field_table     # for fields that the input itself names
    cdef set matched              # as in the Shard

    # These become the fields of the Shard.
    cdef Buffer offsets           # [example_count + 1] uint32: where each example starts in `features`
    cdef Buffer features          # [value_count] uint32
    cdef Buffer values            # [value_count] float; empty unless has_values
    cdef Buffer pair_offsets      # [example_count + 1] uint32: where each example starts in `pairs`
    cdef Buffer pairs             # uint32: the ids of label-pair features
    cdef Buffer labels            # [example_count] uint32
    cdef Buffer targets           # [example_count] double; empty unless has_targets
    cdef Buffer weights           # [example_count] float; empty unless has_weights
    cdef Buffer base_scores       # double: for each example up to the last that has one
    cdef Buffer bounds            # [sentences + 1] uint32: the first example of each sentence
    cdef Buffer prediction_spans  # [tokens, 3] uint32: start, end and separator; empty in training

    # Names that have no id yet. They are looked up in batches, so that their table slots can be prefetched.
    cdef Buffer pending_names
    cdef uint32_t pending_ends[BATCH + 1]
    cdef uint32_t pending_fields[BATCH]
    cdef size_t pending_count
    cdef const char* base  # the start of the text that is being parsed
    cdef size_t position   # what BadRecord reports for a fault found now, such as an offset in that text

    cdef int flush(self) except -1 nogil
    cdef Py_ssize_t intern(self, uint64_t key, const char* name, size_t size, uint32_t field) except -1 nogil
    cdef int enter_field(self, Span name) except -1 nogil
    cdef int store_value(self, double value) except -1 nogil
    cdef int add_pair(self) except -1 nogil
    cdef int fill_pair_offsets(self) except -1 nogil
    cdef bint accepts_label(self, Span label) noexcept nogil
    cdef bint accepts_sentence(self, size_t length, bint has_label) noexcept nogil
    cdef int end_example(self, Span label, double weight) except -1 nogil
    cdef int add_further_label(self, Span label) except -1 nogil
    cdef int end_example_with_labels(self, Span labels, double weight) except -1 nogil
    cdef uint32_t id_of_label(self, Span label) except 0xFFFFFFFFU nogil
    cdef int fill_further_offsets(self, size_t count) except -1 nogil
    cdef int add_label(self, str name) except -1
    cdef int store_target(self, Span label) except -1 nogil
    cdef int set_base_score(self, double score) except -1 nogil
    cdef int weigh_from(self, size_t first, double weight) except -1 nogil
    cdef int end_sentence(self) except -1 nogil
    cdef int add_prediction_span(self, const char* start, const char* end, char separator) except -1 nogil
    cdef int refuse(self, str cause) except -1

    cdef inline bint accepts_weight(self, double weight) noexcept nogil:
        """Tells whether to add a record with this weight. In training, one of weight 0 is no record at all."""
        return weight != 0 or not self.training

    cdef inline size_t sentence_start(self) noexcept nogil:
        """Returns the first example of the sentence that has not ended yet."""
        return (<uint32_t*>(self.bounds.data + self.bounds.size) - 1)[0]

    cdef inline Span pending_name(self) noexcept nogil:
        """Returns what `extend_name` has built so far."""
        cdef const char* names = self.pending_names.data
        return Span(names + self.pending_ends[self.pending_count], names + self.pending_names.size)

    cdef inline int extend_name(self, Span part) except -1 nogil:
        """Appends text to the name of the next feature."""
        return self.pending_names.append(part.start, part.end - part.start)

    cdef inline int extend_name_padded(self, const char* part, size_t size) except -1 nogil:
        """Does what `extend_name` does, but faster. At least SLACK bytes must be readable from `part`."""
        cdef char* target = self.pending_names.extend(size)
        memcpy(target, part, SLACK)
        if size > SLACK:
            memcpy(target + SLACK, part + SLACK, size - SLACK)
        return 0

    cdef inline int add(self, double value) except -1 nogil:
        """Ends the name that `extend_name` built, and adds that feature to the current example."""
        if self.has_values or value != 1:
            self.store_value(value)
        self.value_count += 1
        self.pending_fields[self.pending_count] = self.field
        self.pending_count += 1
        self.pending_ends[self.pending_count] = self.pending_names.size
        if self.pending_count == BATCH:
            self.flush()
        return 0
