import random
from collections import Counter

import numpy as np
import pytest

from perceptron.data.io.blocks import whole_records
from perceptron.data.kernels.records import Framing, assign_shards, partition, splice


def uint32s(numbers):
    return np.array(numbers, np.uint32)


def twin_records(text, paragraphs, ignored):
    """[(line number, text)] of each record, found in plain Python."""
    records, is_open = [], False
    for number, line in enumerate(text.split(b"\n"), 1):
        if not line.strip(b" \t") or (ignored and line.lstrip(b" \t").startswith(ignored)):
            is_open = False
        elif is_open:
            records[-1] = records[-1][0], records[-1][1] + b"\n" + line
        else:
            records.append((number, line))
            is_open = paragraphs
    return records


@pytest.mark.parametrize("paragraphs", [False, True])
@pytest.mark.parametrize("ignored", [b"", b"#", b"#a"])
def test_framing_equals_its_twin_wherever_the_chunks_end(paragraphs, ignored):
    rng = random.Random(0)
    for _ in range(300):
        text = bytes(rng.choices(b'aab# \t"\n\n\n', k=rng.randrange(50)))
        size = rng.choice([1, 2, 7, 99])
        chunks = [text[at : at + size] for at in range(0, len(text), size)]
        blocks = list(whole_records("input", None, chunks, Framing(paragraphs, ignored)))
        found = [
            (block.first_line + line, bytes(block.text[start:end]))
            for block in blocks
            for start, end, line in zip(block.starts, block.ends, block.lines, strict=True)
        ]
        assert found == twin_records(text, paragraphs, ignored)
        assert b"".join(block.text for block in blocks) == text


@pytest.mark.parametrize("shards", [1, 3, 40])
@pytest.mark.parametrize("count", [0, 1, 30])
def test_each_shard_is_dealt_its_own_records_in_order(shards, count):
    rng = random.Random(shards)
    records = [b"x" * rng.randrange(9) + b"%d" % number for number in range(count)]
    text = b"\n".join(records)
    chosen = rng.choices(range(shards), k=count)
    starts, ends, lines, *_ = Framing().scan(text, True)
    dealt = partition(text, starts, ends, lines, uint32s(chosen), shards, b"\n\n")
    assert len(dealt) == shards
    for shard, (its_text, its_lines) in enumerate(dealt):
        expected_lines = [line for line in range(count) if chosen[line] == shard]
        assert list(its_lines) == expected_lines
        assert bytes(its_text) == b"".join(records[line] + b"\n\n" for line in expected_lines)


def test_a_shard_follows_from_the_seed_and_the_record_number_alone():
    whole = list(assign_shards(1000, 0, 7, 1))
    assert [*assign_shards(333, 0, 7, 1), *assign_shards(667, 333, 7, 1)] == whole
    assert whole != list(assign_shards(1000, 0, 7, 2))


def test_shards_are_even_and_break_up_a_repeating_order():
    chosen = list(assign_shards(10_003, 0, 10, 1))
    assert set(Counter(chosen).values()) == {1000, 1001}
    assert all(60 < Counter(chosen[::10])[shard] < 140 for shard in range(10))


def test_splicing_inserts_and_replaces():
    insert_after_a = [1, 1, ord(" ")]  # start, end and separator
    replace_old = [4, 7, 0]
    spans = uint32s(insert_after_a + replace_old)
    assert bytes(splice(b"a\nb\told\n", spans, uint32s([1, 0]), [b"X", b"YY"])) == b"a YY\nb\tX\n"
