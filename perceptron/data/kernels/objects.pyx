"""Examples from Python's own objects, for the estimators: sparse matrices, token lists and feature dicts."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport int64_t, uint64_t

from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.builder cimport Builder
from perceptron.data.kernels.templates cimport Expander
from perceptron.data.kernels.text cimport Span

from collections.abc import Mapping

cdef enum:
    MOST_DIGITS = 20


cdef inline Span utf8(str text) except *:
    """It lives as long as the string."""
    cdef Py_ssize_t size
    cdef const char* start = PyUnicode_AsUTF8AndSize(text, &size)
    return Span(start, start + size)


cdef inline str as_text(value):
    return value if type(value) is str else str(value)


def add_rows(Builder builder, const int64_t[::1] offsets, const int64_t[::1] columns, const double[::1] values):
    """A matrix by rows, without labels. A column's feature is named by its number, as in LIBSVM text."""
    cdef char digits[MOST_DIGITS]
    cdef char* end = &digits[0] + MOST_DIGITS
    cdef char* start
    cdef uint64_t column
    cdef Py_ssize_t row, at
    with nogil:
        for row in range(len(offsets) - 1):
            for at in range(offsets[row], offsets[row + 1]):
                if values[at] != 0:
                    start, column = end, columns[at]
                    while column or start == end:
                        start -= 1
                        start[0] = c"0" + column % 10
                        column //= 10
                    builder.spell(Span(start, end))
                    builder.add(values[at])
            builder.end_example(Span(end, end), 1)


def add_tokens(Builder builder, templates, size_t columns, list sentences, list labels):
    """A token is a string, or a sequence of `columns` strings."""
    cdef Expander expander = Expander(templates)
    cdef Buffer cells = Buffer(), names = Buffer(), lengths = Buffer()
    cdef list texts = []  # keeps the spans' memory alive
    cdef Span span
    for sentence, tags in zip(sentences, labels, strict=True):
        for token, tag in zip(sentence, tags, strict=True):
            if isinstance(token, str):
                token = (token,)
            elif not hasattr(token, "__len__"):  # such as the NaN that pandas makes of the word "null"
                raise ValueError(f"a token must be a string or a tuple of strings, not {token!r}")
            if isinstance(token, dict) or <size_t>len(token) != columns:
                raise ValueError(f"every token must have {columns} column{'s' if columns > 1 else ''}, not {token!r}")
            for cell in token:
                texts.append(text := as_text(cell))
                span = utf8(text)
                cells.append(&span, sizeof(Span))
            texts.append(tag)
            span = utf8(tag)
            names.append(&span, sizeof(Span))
        lengths.append64(len(tags))
    cdef size_t i, length, first = 0
    with nogil:
        for i in range(lengths.size // 8):
            length = (<uint64_t*>lengths.data)[i]
            expander.add_sentence(builder, <Span*>cells.data + first * columns, columns, <Span*>names.data + first, length)
            first += length


def add_items(Builder builder, list sentences, list labels):
    """A token is a dict or a list of features, named as python-crfsuite names them."""
    for sentence, tags in zip(sentences, labels, strict=True):
        for token, tag in zip(sentence, tags, strict=True):
            if isinstance(token, (str, bytes)):
                raise ValueError(f"every token must be a dict or a list of features, not {token!r}")
            add_features(builder, "", token)
            builder.end_example(utf8(tag), 1)
        builder.end_sentence()


cdef int add_features(Builder builder, str prefix, features) except -1:
    if not isinstance(features, dict) and not isinstance(features, Mapping):
        for name in sorted(features) if isinstance(features, (set, frozenset)) else features:
            spell(builder, prefix, name)
            builder.add(1)
        return 0
    for name, value in features.items():
        if isinstance(value, str):
            spell(builder, prefix, name)
            spell(builder, ":", value)
            builder.add(1)
        elif isinstance(value, (bool, int, float)) or not isinstance(value, (Mapping, list, tuple, set, frozenset)):
            if value is None:
                raise ValueError(f"the feature {prefix}{name} is None; leave it out, or give a string or a number")
            if value:
                spell(builder, prefix, name)
                builder.add(value)
        else:
            add_features(builder, f"{prefix}{name}:", value)
    return 0


cdef inline int spell(Builder builder, str prefix, name) except -1:
    cdef str text = as_text(name)
    builder.spell(utf8(prefix))
    return builder.spell(utf8(text))
