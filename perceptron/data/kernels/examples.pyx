"""A `Shard` as kernels see it: its arrays as plain pointers."""

cimport cython

from perceptron.core.kernels.buffers import array_of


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
        self.offsets = <const uint32_t*>self.address_of(shard.offsets)
        self.features = <const uint32_t*>self.address_of(shard.features)
        self.values = <const float*>self.address_of(shard.values)
        self.pair_offsets = <const uint32_t*>self.address_of(shard.pair_offsets)
        self.pairs = <const uint32_t*>self.address_of(shard.pairs)
        self.labels = <const uint32_t*>self.address_of(shard.labels)
        self.targets = <const double*>self.address_of(doubles(shard.targets))
        self.weights = <const float*>self.address_of(shard.weights)
        self.base_scores = <const double*>self.address_of(shard.base_scores)
        self.bounds = <const uint32_t*>self.address_of(shard.bounds)
        self.ids = <const uint32_t*>self.address_of(shard.ids)
        if shard.index is not None:
            self.rows = <const uint32_t*>self.address_of(shard.index.rows)
            self.label_map = <const uint32_t*>self.address_of(shard.index.label_map)

    cdef const void* address_of(self, array) except? NULL:
        """Returns the address of an array, or NULL for None. The array is kept alive as long as this object."""
        if array is None:
            return NULL
        as_bytes = memoryview(array).cast("B")
        self.arrays.append(as_bytes)
        cdef const unsigned char[::1] data = as_bytes
        return &data[0]
