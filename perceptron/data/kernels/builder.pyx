"""Collects what the parsers find into the arrays of a prepared shard."""

cimport cython
from libc.math cimport NAN, fabs, isnan

from perceptron.core.kernels.buffers cimport NONE
from perceptron.core.kernels.hashing cimport xxh64
from perceptron.data.kernels.examples cimport BIAS_ID
from perceptron.data.kernels.functions cimport applied, domain_of
from perceptron.data.kernels.text cimport find, parse_number, quote_text

from perceptron.core.errors import BadRecord
from perceptron.core.kernels.names import split_names, take_names
from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.sorted_keys import take_rows
from perceptron.data import keys as reserved, labels, specs
from perceptron.data.shard import Shard

cdef size_t MOST_LABELS = labels.MOST_LABELS
cdef double LARGEST_VALUE = specs.LARGEST_VALUE
cdef bytes renamed_bias = reserved.RENAMED_BIAS.encode()
cdef const char* RENAMED_BIAS = renamed_bias
cdef size_t RENAMED_BIAS_SIZE = len(renamed_bias)
cdef bytes quantity_label = labels.QUANTITY.encode()
cdef Span QUANTITY = Span(quantity_label, <const char*>quantity_label + len(quantity_label))
cdef size_t MOST_VALUES = 4000000000
cdef size_t MOST_NAMED_FIELDS = 1000  # in a shard; any more share the first field


@cython.final
cdef class Builder:
    """A Builder collects examples, one feature at a time, into a `Shard`.

    A parser calls `extend_name` and then `add` for each feature, `end_example` after each row or token, and
    `end_sentence` after each sentence. With `training`, names are kept and unlabelled records are dropped.
    Without `supervised`, labels are ignored. With `renames_bias`, a feature of the input named `(bias)` is
    renamed, to keep it apart from the built-in one. The last three are those of the `InputSpec`.
    """

    def __init__(
        self, bint training, bint sequences, bint supervised, bint renames_bias, quantity=None, field_names=None,
        label_names=None,
    ):
        self.named_labels = {str(number): name for number, name in enumerate(label_names or [])}
        self.field_names = list(field_names or [specs.ONLY_FIELD])
        self.fields = Buffer()
        self.field_table = KeyTable()
        self.has_targets = supervised and quantity is not None
        self.takes_negative_targets = quantity == specs.NUMBER or not training
        self.takes_zero_targets = quantity != specs.POSITIVE_AMOUNT or not training
        self.quantity = quantity
        self.point = c"."
        self.training = training
        self.sequences = sequences
        self.supervised = supervised
        self.renames_bias = renames_bias
        self.table = KeyTable()
        self.names = Buffer()
        self.name_ends = Buffer()
        self.label_table = KeyTable()
        self.label_names = Buffer()
        self.label_name_ends = Buffer()
        self.label_steps = StepTally() if training and sequences else None
        self.matched = set()
        self.offsets = Buffer()
        self.features = Buffer()
        self.values = Buffer()
        self.pair_offsets = Buffer()
        self.pairs = Buffer()
        self.labels = Buffer()
        self.further_offsets = Buffer()
        self.further_labels = Buffer()
        self.targets = Buffer()
        self.weights = Buffer()
        self.base_scores = Buffer()
        self.bounds = Buffer()
        self.prediction_spans = Buffer()
        self.pending_names = Buffer()
        self.offsets.append32(0)
        self.bounds.append32(0)
        own_names = [reserved.BIAS_NAME, reserved.TRANSITIONS_NAME] if sequences else [reserved.BIAS_NAME]
        self.own_feature_count = len(own_names)
        for name in map(str.encode, own_names):
            self.intern(xxh64(name, len(name), 0), name, len(name), 0)

    cdef Py_ssize_t intern(self, uint64_t key, const char* name, size_t size, uint32_t field) except -1 nogil:
        """Counts a feature and returns its id. In training, the name and field of a new feature are stored."""
        cdef size_t known = self.table.count
        cdef Py_ssize_t feature = self.table.intern(key)
        if self.table.count > known and self.training:
            self.names.append(name, size)
            self.name_ends.append64(self.names.size)
            self.fields.append32(field)
        return feature

    cdef int enter_field(self, Span name) except -1 nogil:
        """Makes it the field of the next features, in a format whose spec has one field, for those without a name."""
        self.field = 0
        if name.start == name.end or not self.training:
            return 0
        cdef uint64_t key = xxh64(name.start, name.end - name.start, 0)
        cdef size_t known = self.field_table.count
        if known == MOST_NAMED_FIELDS and not self.field_table.slot_for(key).count:
            return 0
        self.field = 1 + self.field_table.intern(key)
        if self.field_table.count > known:
            with gil:
                self.field_names.append(name.start[: name.end - name.start].decode())
        return 0

    cdef int flush(self) except -1 nogil:
        """Gives the pending names their ids, and appends those to `features`."""
        cdef uint64_t keys[BATCH]
        cdef const uint32_t* ends = self.pending_ends
        cdef uint32_t* features = <uint32_t*>self.features.extend(sizeof(uint32_t) * self.pending_count)
        cdef size_t i
        cdef uint32_t field
        for i in range(self.pending_count):
            keys[i] = xxh64(self.pending_names.data + ends[i], ends[i + 1] - ends[i], 0)
            self.table.prefetch_slot(keys[i])
        for i in range(self.pending_count):
            field = self.pending_fields[i]
            features[i] = self.intern(keys[i], self.pending_names.data + ends[i], ends[i + 1] - ends[i], field)
            if features[i] == BIAS_ID and self.renames_bias:
                features[i] = self.intern(xxh64(RENAMED_BIAS, RENAMED_BIAS_SIZE, 0), RENAMED_BIAS, RENAMED_BIAS_SIZE, field)
        self.pending_count = self.pending_names.size = 0
        return 0

    cdef int store_value(self, double value) except -1 nogil:
        """Stores the current feature's value, after a 1 for each earlier value that was not stored."""
        if not fabs(value) <= LARGEST_VALUE:
            with gil:
                self.refuse(f"the value {value:g} is out of range; the limit is {LARGEST_VALUE:g} either side of 0")
        # Text and click data is all ones, which need no array.
        while self.values.size < sizeof(float) * self.value_count:
            self.values.append_float(1)
        self.has_values = True
        return self.values.append_float(value)

    cdef int add_pair(self) except -1 nogil:
        """Is like `add`, for a feature of the current token that has a weight for each pair of labels."""
        cdef size_t start = self.pending_ends[self.pending_count]
        cdef size_t size = self.pending_names.size - start
        cdef const char* name = self.pending_names.data + start
        self.fill_pair_offsets()
        self.pairs.append32(self.intern(xxh64(name, size, 0), name, size, self.field))
        self.pending_names.size = start
        return 0

    cdef int fill_pair_offsets(self) except -1 nogil:
        """Extends `pair_offsets` to the current example. It is filled late, since most shards have no pairs."""
        while self.pair_offsets.size <= sizeof(uint32_t) * self.example_count:
            self.pair_offsets.append32(self.pairs.size // sizeof(uint32_t))
        return 0

    cdef bint accepts_label(self, Span label) noexcept nogil:
        """Tells whether to add an example with this label, which may be empty. It counts those that are left out."""
        if self.training and self.supervised and label.start == label.end:
            self.unlabelled += 1
            return False
        return True

    cdef bint accepts_sentence(self, size_t length, bint has_label) noexcept nogil:
        """Does the same for a sentence. One label is enough, since its other tokens may have any that fit."""
        if self.training and self.supervised and not has_label:
            self.unlabelled += length
            return False
        return True

    cdef int end_example(self, Span label, double weight) except -1 nogil:
        """Ends the current row or token. An empty label means that it has none."""
        if self.has_targets:
            self.store_target(label)
            if label.start < label.end:
                label = QUANTITY
        cdef uint32_t label_id = self.id_of_label(label) if label.start < label.end and self.supervised else NONE
        self.labels.append32(label_id)
        if self.label_steps is not None:
            if label_id == NONE:
                self.label_steps.skip_token()
            else:
                self.label_steps.count_label(label_id, self.position)
        if max(self.value_count, self.example_count, self.pairs.size // sizeof(uint32_t)) > MOST_VALUES:
            with gil:
                self.refuse(f"more than {MOST_VALUES:,} values in one shard; raise SHARD")
        self.example_count += 1
        if self.has_weights or weight != 1:
            self.weigh_from(self.example_count - 1, weight)
        return self.offsets.append32(self.value_count)

    cdef int end_example_with_labels(self, Span labels, double weight) except -1 nogil:
        """Ends a row that has any number of labels, between commas, spaces, bars or semicolons; or in a list of Python's."""
        cdef bint is_list = labels.start < labels.end and labels.start[0] == c"[" and labels.end[-1] == c"]"
        cdef Span label = next_label(labels.start + is_list, labels.end - is_list, is_list)
        self.end_example(label, weight)
        while label.start < label.end:
            label = next_label(label.end + (is_list and label.end[0] in b"'\""), labels.end - is_list, is_list)
            self.add_further_label(label)
        return 0

    cdef int add_further_label(self, Span label) except -1 nogil:
        """Gives it to the row that has just ended with another, unless the row has it already."""
        if label.start == label.end or not self.supervised:
            return 0
        cdef size_t at, row = self.example_count - 1
        cdef uint64_t key = xxh64(label.start, label.end - label.start, 0)
        cdef uint32_t known = self.label_table.slot_for(key).id if self.label_table.slot_for(key).count else NONE
        if known == (<uint32_t*>self.labels.data)[row]:
            return 0
        if self.has_targets:
            with gil:
                self.refuse("the row has several labels, and a regression needs one number")
        self.fill_further_offsets(self.example_count)
        for at in range((<uint32_t*>self.further_offsets.data)[row], self.further_labels.size // sizeof(uint32_t)):
            if (<uint32_t*>self.further_labels.data)[at] == known:
                return 0
        if self.further_labels.size // sizeof(uint32_t) - (<uint32_t*>self.further_offsets.data)[row] >= MOST_LABELS:
            with gil:
                self.refuse(f"more than {MOST_LABELS:,} labels in one row")
        return self.further_labels.append32(self.id_of_label(label))

    cdef int fill_further_offsets(self, size_t count) except -1 nogil:
        """They are filled late, since most shards have none."""
        while self.further_offsets.size < sizeof(uint32_t) * count:
            self.further_offsets.append32(self.further_labels.size // sizeof(uint32_t))
        return 0

    cdef uint32_t id_of_label(self, Span label) except 0xFFFFFFFFU nogil:
        """Counts it too."""
        cdef size_t size = label.end - label.start, known = self.label_table.count
        cdef uint32_t label_id = self.label_table.intern(xxh64(label.start, size, 0))
        if self.label_table.count > known:
            with gil:
                self.add_label(label.start[:size].decode())
        return label_id

    cdef int add_label(self, str name) except -1:
        if self.label_table.count > MOST_LABELS and self.training:
            self.refuse(f"more than {MOST_LABELS:,} different labels; {labels.NOT_CLASSES}")
        if self.named_labels and name not in self.named_labels and name.isdecimal() and self.training:
            self.refuse(f"has the label {name}, and LABEL_NAMES (--label-names) names 0 to {len(self.named_labels) - 1}")
        name = self.named_labels.get(name, name)
        cdef bytes text = name.encode()
        self.label_names.append(<const char*>text, len(text))
        self.label_name_ends.append64(self.label_names.size)
        return 0 if self.label_steps is None else self.label_steps.add_label(name)

    cdef int store_target(self, Span label) except -1 nogil:
        cdef double target = NAN
        if label.start == label.end:
            return self.targets.append(&target, sizeof(target))
        target = applied(self.target_function, parse_number(label, self.point))
        if not fabs(target) <= LARGEST_VALUE:
            with gil:
                expected = domain_of(self.target_function) if isnan(target) else f"within {LARGEST_VALUE:g} of 0"
                self.refuse(f"in this regression the label must be {expected}, and here it is {quote_text(label)}")
        if target < 0 and not self.takes_negative_targets or target == 0 and not self.takes_zero_targets:
            with gil:
                allowed = "of 0 or more" if self.takes_zero_targets else "above 0"
                remedy = "" if target else "; --loss tweedie takes zeros"
                loss = specs.LOSS_BY_QUANTITY[self.quantity]
                self.refuse(f"--loss {loss} needs labels {allowed}, and here it is {target:g}{remedy}")
        return self.targets.append(&target, sizeof(target))

    cdef int weigh_from(self, size_t first, double weight) except -1 nogil:
        """Gives this weight to the examples from `first` on, after a 1 for each earlier weight that was not stored."""
        if not 0 <= weight <= LARGEST_VALUE:
            with gil:
                record = "sentence" if self.sequences else "row"
                self.refuse(f"a {record}'s weight must be a number from 0 to {LARGEST_VALUE:g}")
        self.has_weights = True
        self.weights.size = min(self.weights.size, sizeof(float) * first)
        while self.weights.size < sizeof(float) * self.example_count:
            self.weights.append_float(1 if self.weights.size < sizeof(float) * first else weight)
        return 0

    cdef int set_base_score(self, double score) except -1 nogil:
        """Gives the current example a base score."""
        if not fabs(score) <= LARGEST_VALUE:
            with gil:
                self.refuse(f"the base prediction is out of range; the limit is {LARGEST_VALUE:g} either side of 0")
        self.base_scores.append_zeros(sizeof(double) * self.example_count - self.base_scores.size)
        return self.base_scores.append(&score, sizeof(score))

    cdef int end_sentence(self) except -1 nogil:
        cdef size_t length = self.example_count - self.sentence_start()
        if length > LONGEST_SENTENCE:
            with gil:
                self.refuse(f"a sentence of over {LONGEST_SENTENCE:,} tokens; a blank line must end each sentence")
        if length:
            self.bounds.append32(self.example_count)
            if self.label_steps is not None:
                self.label_steps.end_sentence()
        return 0

    cdef int add_prediction_span(self, const char* start, const char* end, char separator) except -1 nogil:
        """Records the text that a token's prediction will replace, and the separator to write first, or 0."""
        if not self.training:
            self.prediction_spans.append32(start - self.base)
            self.prediction_spans.append32(end - self.base)
            self.prediction_spans.append32(separator)
        return 0

    cdef int refuse(self, str cause) except -1:
        """Raises BadRecord for the current position."""
        raise BadRecord(self.position, cause)

    def locate(self, place_at):
        """Call this after each text that is parsed. `place_at` gives the file and line of a position in it."""
        if self.label_steps is not None:
            self.label_steps.locate(place_at)

    def finish(self):
        """Returns the `Shard`, without its summary. Nothing may be added after this."""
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
        if has_pairs:
            self.fill_pair_offsets()
        has_further = self.further_labels.size > 0
        if has_further:
            self.fill_further_offsets(self.example_count + 1)
        if self.base_scores.size:
            self.base_scores.append_zeros(sizeof(double) * self.example_count - self.base_scores.size)
        _, label_ids, label_counts = self.label_table.in_order()
        return Shard(
            keys=keys,
            names=names,
            name_ends=name_ends,
            ids=ids,
            counts=counts,
            fields=take_rows(self.fields.view("I"), ids) if self.training else zeros("I", 0),
            field_names=self.field_names,
            example_count=self.example_count,
            feature_count=len(keys),
            unlabelled=self.unlabelled,
            label_names=split_names(self.label_names.view("B"), self.label_name_ends.view("Q")),
            label_counts=[int(count) for _, count in sorted(zip(label_ids, label_counts))],
            offsets=self.offsets.view("I"),
            features=self.features.view("I"),
            values=self.values.view("f") if self.has_values else None,
            pair_offsets=self.pair_offsets.view("I") if has_pairs else None,
            pairs=self.pairs.view("I") if has_pairs else None,
            labels=self.labels.view("I"),
            further_offsets=self.further_offsets.view("I") if has_further else None,
            further_labels=self.further_labels.view("I") if has_further else None,
            further_label_count=self.further_labels.size // sizeof(uint32_t),
            targets=self.targets.view("d") if self.has_targets else None,
            weights=self.weights.view("f") if self.has_weights else None,
            base_scores=self.base_scores.view("d") if self.base_scores.size else None,
            has_base_scores=self.base_scores.size > 0,
            label_steps=[] if self.label_steps is None else self.label_steps.located_steps(),
            matched=sorted(self.matched),
            bounds=self.bounds.view("I") if self.sequences else None,
            spans=None if self.training else self.prediction_spans.view("I"),
        )


cdef inline size_t separator_size(const char* at, const char* end, bint is_list) noexcept nogil:
    """Returns 0 unless something that stands between labels starts here."""
    if end - at > 1 and <unsigned char>at[0] == 0xC2 and <unsigned char>at[1] == 0xA0:  # a space that does not break
        return 2
    return at[0] in b",;| \t\r\n" or (is_list and at[0] in b"'\"")


cdef inline Span next_label(const char* at, const char* end, bint is_list) noexcept nogil:
    """It is empty if there is none."""
    while at < end and separator_size(at, end, is_list):
        at += separator_size(at, end, is_list)
    cdef Span label = Span(at, at)
    if is_list and at < end and at[-1] in b"'\"":  # all that is in quotes is one label
        return Span(at, find(at, end, at[-1]))
    while label.end < end and not separator_size(label.end, end, is_list):
        label.end += 1
    return label


cdef uncount_own_features(const uint32_t[::1] ids, float[::1] counts, size_t own_feature_count):
    """Corrects the counts of the built-in features, which were counted once when they were given their ids."""
    cdef Py_ssize_t i
    for i in range(len(ids)):
        if ids[i] == BIAS_ID:
            counts[i] = 0
        elif ids[i] < own_feature_count:
            counts[i] -= 1
