"""A `Shard` as kernels see it: its arrays as plain pointers."""

cimport cython

from perceptron.core.kernels.buffers import array_of, zeros


def doubles(array):
    return array if array is None or array.format == "d" else array_of("d", array.tolist())


@cython.final
cdef class Examples:
    """An Examples object holds a shard's arrays as C pointers, so that kernels can read them without the GIL."""

    def __init__(self, shard):
        self.arrays = []
        self.count = shard.example_count
        self.record_count = shard.record_count
        self.feature_count = len(shard.ids)
        self.has_gaps = shard.gap_count > 0
        self.holds_labels = shard.holds_labels
        self.offsets = <const uint32_t*>self.address_of(shard.offsets)
        self.features = <const uint32_t*>self.address_of(shard.features)
        self.values = <const float*>self.address_of(shard.values)
        self.pair_offsets = <const uint32_t*>self.address_of(shard.pair_offsets)
        self.pairs = <const uint32_t*>self.address_of(shard.pairs)
        self.labels = <const uint32_t*>self.address_of(shard.labels)
        self.further_offsets = <const uint32_t*>self.address_of(shard.further_offsets)
        self.further_labels = <const uint32_t*>self.address_of(shard.further_labels)
        self.targets = <const double*>self.address_of(doubles(shard.targets))
        self.weights = <const float*>self.address_of(shard.weights)
        if shard.class_weights:
            self.class_weights = <const double*>self.address_of(array_of("d", shard.class_weights))
        self.base_scores = <const double*>self.address_of(shard.base_scores)
        self.bounds = <const uint32_t*>self.address_of(shard.bounds)
        self.ids = <const uint32_t*>self.address_of(shard.ids)
        if shard.index is not None:
            self.rows = <const uint32_t*>self.address_of(shard.index.rows)
            self.label_map = <const uint32_t*>self.address_of(shard.index.label_map)

    cdef rows_by_id(self):
        """Returns each feature's row in the model, or NONE."""
        cdef uint32_t[::1] rows = zeros("I", self.feature_count)
        cdef size_t i
        with nogil:
            for i in range(self.feature_count):
                rows[self.ids[i]] = self.rows[i]
        return rows.base

    cdef const void* address_of(self, array) except? NULL:
        """Returns the address of an array, or NULL for None. The array is kept alive as long as this object."""
        if array is None:
            return NULL
        as_bytes = memoryview(array).cast("B")
        self.arrays.append(as_bytes)
        cdef const unsigned char[::1] data = as_bytes
        return &data[0]
