"""Examples from Python's own objects, such as matrices, token lists and feature dicts."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint32_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.builder cimport LONGEST_SENTENCE, Builder
from perceptron.data.kernels.templates cimport Expander
from perceptron.data.kernels.text cimport Span

from collections.abc import Mapping
from numbers import Real

cdef enum:
    MOST_DIGITS = 20


cdef inline Span utf8(str text) except *:
    """Returns the string's UTF-8 bytes, which live as long as the string does."""
    cdef Py_ssize_t size
    cdef const char* start = PyUnicode_AsUTF8AndSize(text, &size)
    return Span(start, start + size)


cdef inline str as_text(value):
    return value if type(value) is str else value.decode() if isinstance(value, bytes) else str(value)


def add_rows(Builder builder, const int64_t[::1] offsets, const int64_t[::1] columns, const double[::1] values):
    """Adds the rows of a CSR matrix, without labels. A column's feature is named by its number, as in LIBSVM."""
    cdef char digits[MOST_DIGITS]
    cdef char* end = &digits[0] + MOST_DIGITS
    cdef char* start
    cdef uint64_t column
    cdef Py_ssize_t row, at
    with nogil:
        for row in range(len(offsets) - 1):
            for at in range(offsets[row], offsets[row + 1]):
                if values[at] != 0:
                    # Writes the column's number, from its last digit backwards.
                    start = end
                    column = columns[at]
                    while column or start == end:
                        start -= 1
                        start[0] = c"0" + column % 10
                        column //= 10
                    builder.extend_name(Span(start, end))
                    builder.add(values[at])
            builder.end_example(Span(end, end), 1)


cdef class TokenFeatures:
    """Makes the features of sentences as a spec says. Several threads may use one at once.

    Under templates, a token is a string or a sequence of them. Otherwise it is a dict or a list of features.
    """

    cdef object spec
    cdef size_t columns       # 0 if there are no templates
    cdef list idle_expanders  # making one takes far longer than a sentence does

    def __init__(self, spec):
        self.spec = spec
        self.columns = getattr(spec, "template_columns", 0)
        self.idle_expanders = []

    def add(self, Builder builder not None, list sentences not None, list labels=None, list positions=None):
        """A sentence's position is what the builder reports for it, and in prediction the span of each of its tokens."""
        if labels is None:
            labels = [[""] * len(sentence) for sentence in sentences]
        if positions is None:
            positions = [0] * len(sentences)
        if not len(sentences) == len(labels) == len(positions):
            raise ValueError("the sentences, their labels and their positions differ in number")
        for sentence, position in zip(sentences, positions):
            if len(sentence) > LONGEST_SENTENCE:
                builder.position = position
                builder.refuse(f"a sentence of over {LONGEST_SENTENCE:,} tokens; cut it into shorter ones")
        if not self.columns:
            add_items(builder, sentences, labels, positions)
            return
        expander = self.idle_expanders.pop() if self.idle_expanders else Expander(self.spec)
        add_tokens(builder, expander, self.columns, sentences, labels, positions)
        (<Expander>expander).report_matches(builder)
        self.idle_expanders.append(expander)


cdef add_tokens(Builder builder, Expander expander, size_t columns, list sentences, list labels, list positions):
    cdef Buffer cells = Buffer()        # [tokens, columns] Span
    cdef Buffer label_spans = Buffer()  # [tokens] Span
    cdef Buffer lengths = Buffer()      # [sentences] uint64
    cdef Buffer starts = Buffer()       # [sentences] uint32: their positions
    cdef list texts = []  # keeps the spans' memory alive
    cdef Span span
    cdef size_t i, _, length, first = 0
    for i in range(len(sentences)):
        for token, tag in zip(sentences[i], labels[i], strict=True):
            if isinstance(token, (str, bytes)):
                token = (token,)
            elif type(token) is not tuple and not hasattr(token, "__len__"):  # such as the NaN of pandas for "null"
                raise ValueError(f"a token must be a string or a tuple of strings, not {token!r}")
            if isinstance(token, dict) or <size_t>len(token) != columns:
                raise ValueError(f"every token must have {columns} column{'s' if columns > 1 else ''}, not {token!r}")
            for cell in token:
                text = as_text(cell)
                texts.append(text)
                span = utf8(text)
                cells.append(&span, sizeof(Span))
            texts.append(tag)
            span = utf8(tag)
            label_spans.append(&span, sizeof(Span))
        lengths.append64(len(labels[i]))
        starts.append32(positions[i])
    cdef const uint32_t* position_of = <uint32_t*>starts.data
    with nogil:
        for i in range(lengths.size // sizeof(uint64_t)):
            length = (<uint64_t*>lengths.data)[i]
            builder.position = position_of[i]
            if not builder.training:
                for _ in range(length):
                    builder.prediction_spans.append32(position_of[i])
                    builder.prediction_spans.append32(position_of[i])
                    builder.prediction_spans.append32(0)
            expander.add_sentence(
                builder, <Span*>cells.data + first * columns, columns, <Span*>label_spans.data + first, length
            )
            first += length


cdef add_items(Builder builder, list sentences, list labels, list positions):
    """Adds sentences whose tokens are dicts or lists of features, named as python-crfsuite names them."""
    for sentence, tags, position in zip(sentences, labels, positions, strict=True):
        builder.position = position
        if not builder.accepts_sentence(len(sentence), any(tags)):
            continue
        for token, tag in zip(sentence, tags, strict=True):
            if isinstance(token, (str, bytes)):
                raise ValueError(f"every token must be a dict or a list of features, not {token!r}")
            add_features(builder, "", token)
            builder.end_example(utf8(tag), 1)
        builder.end_sentence()


cdef int add_features(Builder builder, str prefix, features) except -1:
    """Adds a token's features, with `prefix` before each name. A nested collection adds its key to the prefix.

    In a list or an array, a number is the value of a feature that is named by its place. Training keeps a value of 0,
    since in CRFsuite it still gives the feature a weight for the token's label.
    """
    # Here and below, the built-in types are tested first because a test for Mapping is slow.
    if not isinstance(features, dict) and not isinstance(features, Mapping):
        if isinstance(features, (set, frozenset)):
            features = sorted([as_text(name) for name in features])  # a set's order differs from run to run
        elif hasattr(features, "tolist"):
            features = features.tolist()
        for place, item in enumerate(features):
            if type(item) is str or not isinstance(item, (float, Real, list, tuple)):
                add_to_name(builder, prefix, item)
                builder.add(1)
            elif isinstance(item, (list, tuple)):
                add_features(builder, f"{prefix}{place}:", item)
            elif item or builder.training:
                add_to_name(builder, prefix, place)
                builder.add(item)
        return 0
    for name, value in features.items():
        if isinstance(value, (str, bytes)):
            add_to_name(builder, prefix, name)
            add_to_name(builder, ":", value)
            builder.add(1)
        elif isinstance(value, (bool, int, float)) or not is_collection(value):
            if value is None:
                raise ValueError(f"the feature {prefix}{name} is None; leave it out, or give a string or a number")
            if value or builder.training:
                add_to_name(builder, prefix, name)
                builder.add(value)
        else:
            add_features(builder, f"{prefix}{as_text(name)}:", value)
    return 0


cdef inline bint is_collection(value) except -1:
    return isinstance(value, (Mapping, list, tuple, set, frozenset)) or getattr(value, "ndim", 0) > 0


cdef inline int add_to_name(Builder builder, str prefix, name) except -1:
    cdef str text = as_text(name)
    builder.extend_name(utf8(prefix))
    return builder.extend_name(utf8(text))
