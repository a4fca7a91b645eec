"""Collects what the parsers find into the arrays of a prepared shard."""

cimport cython
from libc.math cimport fabs

from perceptron.core.kernels.buffers cimport NONE
from perceptron.core.kernels.hashing cimport xxh64

from perceptron.core.errors import BadRecord
from perceptron.core.kernels.names import split_names, take_names
from perceptron.core.kernels.buffers import zeros
from perceptron.data import keys as reserved, labels, specs
from perceptron.data.shard import Shard

cdef size_t MOST_LABELS = labels.MOST_LABELS
cdef double LARGEST_VALUE = specs.LARGEST_VALUE
cdef bytes renamed_bias = reserved.RENAMED_BIAS.encode()
cdef const char* RENAMED_BIAS = renamed_bias
cdef size_t RENAMED_BIAS_SIZE = len(renamed_bias)
cdef size_t MOST_VALUES = 4000000000


@cython.final
cdef class Builder:
    """`training` keeps names and drops unlabelled examples. Without `supervised`, labels are passed over.

    With `renames_bias`, a feature of the input named `(bias)` is kept apart from our own.
    """

    def __init__(self, bint training, bint sequences, bint supervised, bint renames_bias):
        self.training = training
        self.sequences = sequences
        self.supervised = supervised
        self.renames_bias = renames_bias
        self.table, self.label_table = KeyTable(), KeyTable()
        self.names, self.name_ends, self.label_names, self.label_name_ends = Buffer(), Buffer(), Buffer(), Buffer()
        self.features, self.values, self.offsets = Buffer(), Buffer(), Buffer()
        self.pairs, self.pair_offsets, self.labels, self.weights = Buffer(), Buffer(), Buffer(), Buffer()
        self.bounds, self.spans, self.waiting = Buffer(), Buffer(), Buffer()
        self.offsets.append32(0)
        self.bounds.append32(0)
        own_names = [reserved.BIAS_NAME, reserved.TRANSITIONS_NAME] if sequences else [reserved.BIAS_NAME]
        self.own_feature_count = len(own_names)
        for name in map(str.encode, own_names):
            self.intern(xxh64(name, len(name), 0), name, len(name))

    cdef Py_ssize_t intern(self, uint64_t key, const char* name, size_t size) except -1 nogil:
        cdef size_t known = self.table.count
        cdef Py_ssize_t feature = self.table.intern(key)
        if self.table.count > known and self.training:
            self.names.append(name, size)
            self.name_ends.append64(self.names.size)
        return feature

    cdef Py_ssize_t intern_renamed_bias(self) except -1 nogil:
        return self.intern(xxh64(RENAMED_BIAS, RENAMED_BIAS_SIZE, 0), RENAMED_BIAS, RENAMED_BIAS_SIZE)

    cdef int flush(self) except -1 nogil:
        cdef uint64_t keys[BATCH]
        cdef const uint32_t* ends = self.waiting_ends
        cdef uint32_t* features = <uint32_t*>self.features.extend(4 * self.waiting_count)
        cdef size_t i
        for i in range(self.waiting_count):
            keys[i] = xxh64(self.waiting.data + ends[i], ends[i + 1] - ends[i], 0)
            self.table.expect(keys[i])
        for i in range(self.waiting_count):
            features[i] = self.intern(keys[i], self.waiting.data + ends[i], ends[i + 1] - ends[i])
            if features[i] == BIAS_ID and self.renames_bias:
                features[i] = self.intern_renamed_bias()
        self.waiting_count = self.waiting.size = 0
        return 0

    cdef int store_value(self, double value) except -1 nogil:
        if not fabs(value) <= LARGEST_VALUE:
            with gil:
                self.refuse(f"the value {value:g} is out of range; the limit is {LARGEST_VALUE:g} either side of 0")
        # Text and click data is all ones, which need no array.
        while self.values.size < 4 * self.value_count:
            self.values.append_float(1)
        self.valued = True
        return self.values.append_float(value)

    cdef int add_pair(self) except -1 nogil:
        """Gives the current token the spelled feature, with a weight for each pair of labels."""
        cdef size_t start = self.waiting_ends[self.waiting_count], size = self.waiting.size - start
        while self.pair_offsets.size <= 4 * self.example_count:
            self.pair_offsets.append32(self.pairs.size // 4)
        self.pairs.append32(self.intern(xxh64(self.waiting.data + start, size, 0), self.waiting.data + start, size))
        self.waiting.size = start
        return 0

    cdef bint wants(self, Span label) noexcept nogil:
        """Whether to add a row with this label, which may be empty. Counts those left out."""
        if self.training and self.supervised and label.start == label.end:
            self.unlabelled += 1
            return False
        return True

    cdef int end_example(self, Span label, double weight) except -1 nogil:
        cdef size_t size = label.end - label.start, known = self.label_table.count
        if size == 0 or not self.supervised:
            self.labels.append32(NONE)
        else:
            self.labels.append32(self.label_table.intern(xxh64(label.start, size, 0)))
        if self.label_table.count > known:
            self.label_names.append(label.start, size)
            self.label_name_ends.append64(self.label_names.size)
            if known == MOST_LABELS and self.training:
                with gil:
                    self.refuse(f"more than {MOST_LABELS:,} different labels; {labels.NOT_CLASSES}")
        if self.weighted or weight != 1:
            if not 0 <= weight <= LARGEST_VALUE:
                with gil:
                    self.refuse(f"a row's weight must be a number from 0 to {LARGEST_VALUE:g}")
            while self.weights.size < 4 * self.example_count:
                self.weights.append_float(1)
            self.weighted = True
            self.weights.append_float(weight)
        if max(self.value_count, self.example_count, self.pairs.size // 4) > MOST_VALUES:
            with gil:
                self.refuse(f"more than {MOST_VALUES:,} values in one shard; raise SHARD")
        self.example_count += 1
        return self.offsets.append32(self.value_count)

    cdef int end_sentence(self) except -1 nogil:
        cdef size_t length = self.example_count - (<uint32_t*>(self.bounds.data + self.bounds.size - 4))[0]
        if length > LONGEST_SENTENCE:
            with gil:
                self.refuse(f"a sentence of over {LONGEST_SENTENCE:,} tokens; a blank line must end each sentence")
        if length:
            self.bounds.append32(self.example_count)
        return 0

    cdef int mark(self, const char* start, const char* end, char separator) except -1 nogil:
        """Notes the place in the text that a token's prediction is to take."""
        if not self.training:
            self.spans.append32(start - self.base)
            self.spans.append32(end - self.base)
            self.spans.append32(separator)
        return 0

    cdef int refuse(self, str cause) except -1:
        raise BadRecord(self.position, cause)

    def finish(self):
        """The `Shard`, without its summary. Nothing may be added after this."""
        with nogil:
            self.flush()
        keys, ids, counts = self.table.in_order()
        self.table = None
        uncount_own_features(ids, counts, self.own_feature_count)
        if self.training:
            names, name_ends = take_names(self.names.view("B"), self.name_ends.view("Q"), ids)
        else:
            names, name_ends = zeros("B", 0), zeros("Q", 0)
        has_pairs = self.pairs.size > 0
        while has_pairs and self.pair_offsets.size <= 4 * self.example_count:
            self.pair_offsets.append32(self.pairs.size // 4)
        _, label_ids, label_counts = self.label_table.in_order()
        return Shard(
            keys=keys,
            names=names,
            name_ends=name_ends,
            ids=ids,
            counts=counts,
            example_count=self.example_count,
            unlabelled=self.unlabelled,
            label_names=split_names(self.label_names.view("B"), self.label_name_ends.view("Q")),
            label_counts=[int(count) for _, count in sorted(zip(label_ids, label_counts))],
            offsets=self.offsets.view("I"),
            features=self.features.view("I"),
            values=self.values.view("f") if self.valued else None,
            pair_offsets=self.pair_offsets.view("I") if has_pairs else None,
            pairs=self.pairs.view("I") if has_pairs else None,
            labels=self.labels.view("I"),
            weights=self.weights.view("f") if self.weighted else None,
            bounds=self.bounds.view("I") if self.sequences else None,
            spans=None if self.training else self.spans.view("I"),
        )


cdef uncount_own_features(const uint32_t[::1] ids, float[::1] counts, size_t own_feature_count):
    """Giving our own features their ids counted them, but a count is of the examples that list the feature."""
    cdef Py_ssize_t i
    for i in range(len(ids)):
        if ids[i] == BIAS_ID:
            counts[i] = 0
        elif ids[i] < own_feature_count:
            counts[i] -= 1
