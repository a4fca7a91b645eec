"""A prepared and indexed shard, as the learners' kernels see it."""

cimport cython


@cython.final
cdef class Examples:
    def __init__(self, shard):
        self.arrays = []
        self.count = len(shard["labels"])
        self.record_count = len(shard["bounds"]) - 1 if "bounds" in shard else self.count
        self.feature_count = len(shard["ids"])
        self.offsets = <const uint32_t*>self.hold(shard, "offsets")
        self.features = <const uint32_t*>self.hold(shard, "features")
        self.values = <const float*>self.hold(shard, "values")
        self.pair_offsets = <const uint32_t*>self.hold(shard, "pair_offsets")
        self.pairs = <const uint32_t*>self.hold(shard, "pairs")
        self.labels = <const uint32_t*>self.hold(shard, "labels")
        self.weights = <const float*>self.hold(shard, "weights")
        self.bounds = <const uint32_t*>self.hold(shard, "bounds")
        self.keys = <const uint64_t*>self.hold(shard, "keys")
        self.counts = <const float*>self.hold(shard, "counts")
        self.ids = <const uint32_t*>self.hold(shard, "ids")
        self.rows = <const uint32_t*>self.hold(shard, "rows")
        self.label_map = <const uint32_t*>self.hold(shard, "label_map")

    cdef const void* hold(self, shard, str name) except? NULL:
        if name not in shard:
            return NULL
        self.arrays.append(memoryview(shard[name]).cast("B"))
        cdef const unsigned char[::1] data = self.arrays[len(self.arrays) - 1]
        return &data[0]
