from perceptron.core.kernels.buffers cimport Buffer
from perceptron.data.kernels.text cimport Span


cdef inline int append_field(Buffer line, Span text) except -1 nogil:
    """Appends the text and a tab. It escapes what would break the columns or lines, as `one_field` does."""
    cdef const char* escape
    while text.start < text.end:
        if text.start[0] == c"\t" or text.start[0] == c"\n":
            escape = "\\t" if text.start[0] == c"\t" else "\\n"
            line.append(escape, 2)
        else:
            line.append(text.start, 1)
        text.start += 1
    line.extend(1)[0] = c"\t"
    return 0
