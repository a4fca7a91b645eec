import random

import numpy as np
import pytest

from perceptron.core.kernels.names import collect_names, split_names, take_names
from perceptron.core.kernels.sorted_keys import (
    MISSING,
    add_rows,
    add_tables,
    find_keys,
    frequent_keys,
    sort_keys,
    united_rows,
)
from perceptron.data.shard import NamedFeatures


def keys_of(numbers):
    return np.array(list(numbers), np.uint64)


def names_of(words):
    return "".join(words).encode(), keys_of(np.cumsum([len(word.encode()) for word in words]))


@pytest.mark.parametrize("count", [0, 1, 2, 3, 100, 5000])
def test_sorting_keys_however_they_are_spread(count):
    rng = random.Random(count)
    draws = [
        lambda: rng.getrandbits(64),
        lambda: rng.getrandbits(8),
        lambda: rng.getrandbits(rng.randint(1, 64)),
        lambda: 2**64 - 1 - rng.getrandbits(16),
    ]
    for draw in draws:
        keys = list(dict.fromkeys(draw() for _ in range(count)))
        ascending, origins = sort_keys(keys_of(keys))
        assert list(ascending) == [keys[origin] for origin in origins] == sorted(keys)


@pytest.mark.parametrize("have", [0, 1, 10, 3000])
@pytest.mark.parametrize("want", [0, 1, 10, 3000])
def test_finding_keys(have, want):
    rng = random.Random(have + 7 * want)
    keys, wanted = (sorted(key << 52 for key in rng.sample(range(4096), count)) for count in (have, want))
    position = {key: at for at, key in enumerate(keys)}
    assert list(find_keys(keys_of(keys), keys_of(wanted))) == [position.get(key, MISSING) for key in wanted]


@pytest.mark.parametrize(("width", "height"), [(3, 5000), (9, 1000), (6000, 5)])
@pytest.mark.parametrize("count", [1, 2, 7])
def test_adding_rows_across_windows(width, height, count):
    rng = np.random.default_rng(count)
    for _ in range(10):
        tables, total = [], np.zeros((height, width), "f")
        for share in rng.choice([0, 0.01, 0.5, 1], count):
            rows = np.flatnonzero(rng.random(height) < share).astype("I")
            values = rng.normal(size=(len(rows), width)).astype("f")
            total[rows] += values
            tables.append((rows, values.ravel()))
        rows, values = add_rows(tables)
        assert np.array_equal(rows, np.unique(np.concatenate([rows for rows, _ in tables])))
        assert np.array_equal(values, total[np.asarray(rows)].ravel())


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("count", [1, 2, 7])
def test_adding_tables(width, count):
    rng = np.random.default_rng(count)
    for _ in range(20):
        tables, total = [], {}
        for size in rng.choice([0, 1, 20], count):
            keys = keys_of(sorted(rng.permutation(30)[:size])) << 59  # spread out, as hashes are
            values = rng.integers(-9, 9, (size, width))
            tables.append((keys, values.astype(np.float32).ravel()))
            for key, row in zip(keys.tolist(), values, strict=True):
                total[key] = total.get(key, 0) + row
        keys, values = add_tables(tables, width)
        assert list(keys) == sorted(total)
        assert list(values) == [value for key in sorted(total) for value in total[key]]


def test_frequent_keys_keep_a_count_equal_to_the_least():
    keys, counts = frequent_keys(keys_of([1, 5, 9]), np.array([2, 1, 3], np.float32), 2)
    assert (list(keys), list(counts)) == ([1, 9], [2, 3])


def test_taking_names():
    rng = random.Random(0)
    words = ["".join(rng.choices("aé語", k=rng.randrange(4))) for _ in range(50)]
    for count in 0, 1, 80:
        order = rng.choices(range(50), k=count)
        assert split_names(*take_names(*names_of(words), np.array(order, np.uint32))) == [words[at] for at in order]


def test_collecting_names_from_several_sources():
    def source(keys):
        names, name_ends = names_of([f"é{key}" for key in keys])
        return NamedFeatures(keys=keys_of(keys), names=names, name_ends=name_ends)

    sources = [source([1, 2, 7]), source([]), source([2, 3, 9])]
    assert split_names(*collect_names(keys_of([2, 4, 7, 9]), sources)) == ["é2", "", "é7", "é9"]


def test_united_rows_are_those_of_any_list_and_lead_back_to_each():
    rng = np.random.default_rng(0)
    for size in 0, 1, 50:
        lists = [np.where(rng.random(size) < 0.1, MISSING, np.arange(size))[rng.random(size) < 0.3] for _ in range(3)]
        united, positions = united_rows([each.astype(np.uint32).data for each in lists], size)
        assert list(united) == sorted(set(np.concatenate(lists)) - {MISSING})
        for rows, own in zip(lists, positions, strict=True):
            assert [at if at == MISSING else united[at] for at in own] == list(rows)
