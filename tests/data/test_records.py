import random
from collections import Counter

import numpy as np
import pytest

from perceptron.data.formats.blocks import whole_records
from perceptron.data.kernels.records import Framing, assign_shards, deal, splice


def words(numbers):
    return np.array(numbers, np.uint32)


def twin_records(text, paragraphs, ignored):
    """[(line, text)]."""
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
        text, size = bytes(rng.choices(b'aab# \t"\n\n\n', k=rng.randrange(50))), rng.choice([1, 2, 7, 99])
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
def test_dealing_equals_its_twin(shards, count):
    rng = random.Random(shards)
    records = [b"x" * rng.randrange(9) + b"%d" % number for number in range(count)]
    text, chosen = b"\n".join(records), rng.choices(range(shards), k=count)
    starts, ends, lines, *_ = Framing().scan(text, True)
    hands = deal(text, starts, ends, lines, words(chosen), shards, b"\n\n")
    own = [[at for at in range(count) if chosen[at] == shard] for shard in range(shards)]
    assert [list(lines) for _, lines in hands] == own
    assert [bytes(text) for text, _ in hands] == [b"".join(records[at] + b"\n\n" for at in each) for each in own]


def test_a_shard_follows_from_the_seed_and_the_record_number_alone():
    whole = list(assign_shards(1000, 0, 7, 1))
    assert [*assign_shards(333, 0, 7, 1), *assign_shards(667, 333, 7, 1)] == whole != list(assign_shards(1000, 0, 7, 2))


def test_shards_are_even_and_break_up_a_repeating_order():
    chosen = list(assign_shards(10_003, 0, 10, 1))
    assert set(Counter(chosen).values()) == {1000, 1001}
    assert all(60 < Counter(chosen[::10])[shard] < 140 for shard in range(10))


def test_splicing_inserts_and_replaces():
    spans = words([1, 1, ord(" "), 4, 7, 0])
    assert bytes(splice(b"a\nb\told\n", spans, words([1, 0]), [b"X", b"YY"])) == b"a YY\nb\tX\n"
