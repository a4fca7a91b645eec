"""What the schema needs to know of a shard's examples, so that it need not read them."""

from libc.stdint cimport UINT64_MAX, uint32_t, uint64_t
from libc.string cimport memcpy

from perceptron.core.kernels.buffers cimport NONE
from perceptron.core.kernels.hashing cimport xxh64
from perceptron.core.kernels.keytable cimport KeyTable
from perceptron.data.kernels.examples cimport Examples

from perceptron.core.kernels.buffers import zeros

cdef uint32_t ALL_BUT_SIGN = 0x7FFFFFFF
cdef double BITS_OF_1 = 0x3F800000
cdef double BITS_A_DOUBLING = 1 << 23


cdef inline uint64_t hash_with_value(uint64_t key, float value) noexcept nogil:
    """Mixes a value into a key. The key is a hash already, and an odd factor loses none of its bits."""
    cdef uint32_t bits
    memcpy(&bits, &value, sizeof(bits))
    return key * (2 * <uint64_t>bits + 1)


cdef inline uint64_t hash_of_features(Examples examples, const uint64_t* key_by_id, size_t example) noexcept nogil:
    """Returns a hash of an example's features. It is a sum, so that their order does not matter."""
    cdef uint64_t total = 0
    cdef size_t entry
    if examples.values:
        for entry in range(examples.offsets[example], examples.offsets[example + 1]):
            total += hash_with_value(key_by_id[examples.features[entry]], examples.values[entry])
    else:
        for entry in range(examples.offsets[example], examples.offsets[example + 1]):
            total += key_by_id[examples.features[entry]]
        total = hash_with_value(total, 1)
    if examples.pair_offsets:
        for entry in range(examples.pair_offsets[example], examples.pair_offsets[example + 1]):
            total += key_by_id[examples.pairs[entry]]
    return total


def summarise(shard, const uint64_t[::1] label_keys):
    """Returns the shard's (digest, label_weights, total_weight), and a hash of each record's features and labels.

    `label_keys` has the hash of each label's name.
    """
    cdef Examples examples = Examples(shard)
    cdef const uint64_t[::1] keys = shard.keys
    cdef uint64_t[::1] key_by_id = zeros("Q", examples.feature_count)
    cdef double[::1] label_weights = zeros("d", len(label_keys))
    cdef uint64_t[::1] identities = zeros("Q", examples.record_count)
    cdef double total_weight = 0
    cdef uint64_t digest = 0, record_hash, example_hash, label_key, content, identity
    cdef size_t i, record, example, first, end
    cdef uint32_t label
    cdef float weight
    with nogil:
        for i in range(examples.feature_count):
            key_by_id[examples.ids[i]] = keys[i]
        for record in range(examples.record_count):
            first = examples.bounds[record] if examples.bounds else record
            end = examples.bounds[record + 1] if examples.bounds else record + 1
            record_hash = identity = 0
            for example in range(first, end):
                label = examples.labels[example]
                weight = examples.weight(example)
                total_weight += weight
                label_key = 1
                if label != NONE:
                    label_weights[label] += weight
                    label_key = ~label_keys[label]  # unlike the key of a feature that has the same name
                for i in range(1, examples.label_count(example)):
                    label = examples.local_label(example, i)
                    label_weights[label] += weight
                    label_key += ~label_keys[label]
                content = hash_of_features(examples, &key_by_id[0], example)
                if examples.targets:
                    content += hash_with_value(label_key * label_key, examples.targets[example])
                example_hash = content + hash_with_value(label_key, weight)
                content += label_key
                identity = xxh64(<const char*>&content, sizeof(content), identity)
                if examples.base_score(example):
                    example_hash += hash_with_value(~label_key, examples.base_score(example))
                # The hashes are chained, since the order of tokens does matter.
                record_hash = xxh64(<const char*>&example_hash, sizeof(example_hash), record_hash)
            digest += record_hash
            identities[record] = identity
    return digest, [label_weights[i] for i in range(len(label_keys))], total_weight, identities.base


def size_fields(shard):
    """Returns the `entries` and `exponents` of the shard's `FieldSizes`."""
    cdef Examples examples = Examples(shard)
    cdef const uint32_t[::1] fields = shard.fields
    cdef const float[::1] counts = shard.counts
    cdef size_t i, field_count = len(shard.field_names)
    cdef double[::1] entries = zeros("d", field_count), exponents = zeros("d", field_count)
    cdef uint32_t[::1] field_by_id = zeros("I", examples.feature_count if examples.values else 0)
    cdef uint32_t field, bits
    with nogil:
        for i in range(examples.feature_count):
            entries[fields[i]] += counts[i]
            if examples.values:
                field_by_id[examples.ids[i]] = fields[i]
        for i in range(examples.offsets[examples.count] if examples.values else 0):
            field = field_by_id[examples.features[i]]
            memcpy(&bits, examples.values + i, sizeof(bits))
            bits &= ALL_BUT_SIGN
            if bits:  # read as a whole number, a float is nearly its logarithm
                exponents[field] += (bits - BITS_OF_1) / BITS_A_DOUBLING
            else:
                entries[field] -= 1
    return entries.base, exponents.base


def lowest_hashes(const uint64_t[::1] hashes, size_t most):
    """Returns the `most` lowest of the distinct hashes, ascending, and how often each occurs."""
    # Hashes are spread evenly, so few but the wanted ones lie under this bound. Repeats may call for a higher one.
    cdef uint64_t bound = UINT64_MAX // max(<size_t>1, len(hashes) // (2 * most))
    cdef KeyTable table
    cdef Py_ssize_t i
    while True:
        table = KeyTable()
        with nogil:
            for i in range(len(hashes)):
                if hashes[i] <= bound:
                    table.intern(hashes[i])
        if table.count >= most or bound == UINT64_MAX:
            keys, _, counts = table.in_order()
            return keys[:most], counts[:most]
        bound = bound * 8 if bound <= UINT64_MAX // 8 else UINT64_MAX
