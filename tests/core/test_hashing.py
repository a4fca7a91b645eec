import random
from collections import Counter

import xxhash

from perceptron.core.kernels.hashing import derive_seed, hash64, permutation


def test_the_hash_is_xxh64_at_every_length_and_alignment():
    rng = random.Random(0)
    for size in [*range(200), 100_003]:
        misalignment = size % 8
        data = memoryview(rng.randbytes(misalignment + size))[misalignment:]
        seed = rng.getrandbits(64)
        assert hash64(data) == xxhash.xxh64_intdigest(data)
        assert hash64(data, seed) == xxhash.xxh64_intdigest(data, seed)


def test_a_permutation_has_each_number_once():
    for count in 0, 1, 2, 1000:
        assert sorted(permutation(count, 7)) == list(range(count))


def test_all_orders_are_about_as_likely():
    orders = Counter(tuple(permutation(4, derive_seed("round", number))) for number in range(4800))
    assert len(orders) == 24
    assert all(140 < count < 260 for count in orders.values())
