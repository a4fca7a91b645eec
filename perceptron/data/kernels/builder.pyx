"""Collects what the parsers find into the arrays of a prepared shard."""

cimport cython
from libc.math cimport fabs

from perceptron.core.kernels.buffers cimport NONE
from perceptron.core.kernels.hashing cimport xxh64

from perceptron.core.errors import BadRecord
from perceptron.core.kernels.names import split_names, take_names

BIAS_NAME = "(bias)"
TRANSITIONS_NAME = "B"

cdef enum:
    MOST_LABELS = 4096

MAX_LABELS = MOST_LABELS
# Squares and their sums must stay finite in single precision.
cdef double LARGEST_VALUE = 1e15
cdef size_t MOST_VALUES = 4000000000


@cython.final
cdef class Builder:
    """`training` keeps names and drops unlabelled examples. Without `supervised`, labels are passed over."""

    def __init__(self, bint training, bint supervised=True):
        self.training, self.supervised = training, supervised
        self.table, self.label_table = KeyTable(), KeyTable()
        self.names, self.name_ends, self.label_names, self.label_name_ends = Buffer(), Buffer(), Buffer(), Buffer()
        self.features, self.values, self.offsets = Buffer(), Buffer(), Buffer()
        self.pairs, self.pair_offsets, self.labels, self.weights = Buffer(), Buffer(), Buffer(), Buffer()
        self.bounds, self.spans, self.waiting = Buffer(), Buffer(), Buffer()
        self.offsets.append32(0)
        self.bounds.append32(0)
        for name in BIAS_NAME.encode(), TRANSITIONS_NAME.encode():
            self.intern(xxh64(name, len(name), 0), name, len(name))

    cdef Py_ssize_t intern(self, uint64_t key, const char* name, size_t size) except -1 nogil:
        cdef size_t known = self.table.count
        cdef Py_ssize_t feature = self.table.intern(key)
        if self.table.count > known and self.training:
            self.names.append(name, size)
            self.name_ends.append64(self.names.size)
        return feature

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
                    self.refuse(
                        f"more than {MAX_LABELS:,} different labels; a label is a class, "
                        "so check that it is not a quantity, an id or the wrong column"
                    )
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
        raise BadRecord(self.position - self.base, cause)

    def finish(self, bint sequences):
        """(meta, arrays), as `dataset.py` describes them. Nothing may be added after this."""
        with nogil:
            self.flush()
        keys, ids, counts = self.table.in_order()
        self.table = None
        arrays = {"keys": keys, "ids": ids, "counts": counts, "features": self.features.view("I")}
        arrays |= {"offsets": self.offsets.view("I"), "labels": self.labels.view("I")}
        if self.training:
            arrays["names"], arrays["name_ends"] = take_names(self.names.view("B"), self.name_ends.view("Q"), ids)
        else:
            arrays["spans"] = self.spans.view("I")
        if self.valued:
            arrays["values"] = self.values.view("f")
        if self.weighted:
            arrays["weights"] = self.weights.view("f")
        if sequences:
            arrays["bounds"] = self.bounds.view("I")
        if self.pairs.size:
            while self.pair_offsets.size <= 4 * self.example_count:
                self.pair_offsets.append32(self.pairs.size // 4)
            arrays |= {"pairs": self.pairs.view("I"), "pair_offsets": self.pair_offsets.view("I")}
        _, label_ids, label_counts = self.label_table.in_order()
        meta = {
            "examples": self.example_count,
            "unlabelled": self.unlabelled,
            "labels": split_names(self.label_names.view("B"), self.label_name_ends.view("Q")),
            "label_counts": [int(count) for _, count in sorted(zip(label_ids, label_counts))],
        }
        return meta, arrays
