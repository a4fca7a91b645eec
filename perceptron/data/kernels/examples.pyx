"""A `Shard` as kernels see it: its arrays as plain pointers."""

cimport cython


@cython.final
cdef class Examples:
    def __init__(self, shard):
        self.arrays = []
        self.count = shard.example_count
        self.record_count = shard.record_count
        self.feature_count = len(shard.ids)
        self.offsets = <const uint32_t*>self.hold(shard.offsets)
        self.features = <const uint32_t*>self.hold(shard.features)
        self.values = <const float*>self.hold(shard.values)
        self.pair_offsets = <const uint32_t*>self.hold(shard.pair_offsets)
        self.pairs = <const uint32_t*>self.hold(shard.pairs)
        self.labels = <const uint32_t*>self.hold(shard.labels)
        self.weights = <const float*>self.hold(shard.weights)
        self.bounds = <const uint32_t*>self.hold(shard.bounds)
        self.keys = <const uint64_t*>self.hold(shard.keys)
        self.counts = <const float*>self.hold(shard.counts)
        self.ids = <const uint32_t*>self.hold(shard.ids)
        if shard.index is not None:
            self.rows = <const uint32_t*>self.hold(shard.index.rows)
            self.label_map = <const uint32_t*>self.hold(shard.index.label_map)

    cdef const void* hold(self, array) except? NULL:
        """The address of an array, which is then kept alive; NULL for None."""
        if array is None:
            return NULL
        as_bytes = memoryview(array).cast("B")
        self.arrays.append(as_bytes)
        cdef const unsigned char[::1] data = as_bytes
        return &data[0]
