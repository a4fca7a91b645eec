import pickle
import random
from collections import Counter

import xxhash

from perceptron.core.kernels.hashing import RunningHash, derive_seed, hash64, permutation


def test_the_hash_is_xxh64_at_every_length_and_alignment():
    rng = random.Random(0)
    for size in [*range(200), 100_003]:
        misalignment = size % 8
        data = memoryview(rng.randbytes(misalignment + size))[misalignment:]
        seed = rng.getrandbits(64)
        assert hash64(data) == xxhash.xxh64_intdigest(data)
        assert hash64(data, seed) == xxhash.xxh64_intdigest(data, seed)


def test_a_running_hash_is_that_of_its_pieces_together_and_survives_pickling():
    rng = random.Random(0)
    for _ in range(300):
        pieces = [rng.randbytes(rng.choice([0, 1, 5, 31, 32, 33, 100])) for _ in range(rng.randrange(6))]
        running = RunningHash()
        for piece in pieces:
            running.add(memoryview(piece))
            running = pickle.loads(pickle.dumps(running))
        assert running.value() == xxhash.xxh64_intdigest(b"".join(pieces))


def test_a_permutation_has_each_number_once():
    for count in 0, 1, 2, 1000:
        assert sorted(permutation(count, 7)) == list(range(count))


def test_all_orders_are_about_as_likely():
    orders = Counter(tuple(permutation(4, derive_seed("round", number))) for number in range(4800))
    assert len(orders) == 24
    assert all(140 < count < 260 for count in orders.values())
