import bz2
import gzip
from pathlib import Path

import pytest

from tests.cli.tools import call, refusal
from tests.support import libsvm_text, tagged_text, write


def split(path, count, *words):
    call("split-train", "--input", path, "--shard", count, "--prefix", "shards/s", *words)
    packed = "--compress" in words
    suffix = ".bz2" if packed else ""
    paths = [Path(f"shards/s.{number}{suffix}") for number in range(1, count + 1)]
    assert set(Path("shards").iterdir()) == set(paths)
    contents = [path.read_bytes() for path in paths]
    return [(bz2.decompress(content) if packed else content).decode() for content in contents]


def records(text, end):
    return sorted(filter(None, text.split(end)))


@pytest.mark.parametrize("words", [(), ("--compress", "--compressed")])
@pytest.mark.parametrize(("text", "end"), [(tagged_text(50), "\n\n"), (libsvm_text(50), "\n")], ids=["conll", "libsvm"])
def test_each_record_goes_whole_to_one_shard(text, end, words):
    shards = [records(shard, end) for shard in split(write("in.gz", gzip.compress(text.encode())), 7, *words)]
    assert sorted(sum(shards, [])) == records(text, end)
    assert {len(shard) for shard in shards} == {7, 8}


def test_no_sentence_is_cut_where_blocks_meet():
    sentences = [f"{'long' * 200}{number} X\nb Y\nc Z" for number in range(12_000)]
    shards = split(write("in", "\n\n".join(sentences)), 3)
    assert records("".join(shards), "\n\n") == sorted(sentences)


def test_files_with_no_final_newline_do_not_fuse():
    write("a.txt", "a X\nb Y")
    write("b.txt", "c X\r\nd Y")
    assert split("*.txt", 1) == ["a X\nb Y\n\nc X\nd Y\n\n"]


def test_files_with_different_separators_are_refused():
    write("a.txt", "a X\n")
    write("b.txt", "Da Nang\tX\n")
    assert "b.txt: its columns" in refusal("split-train", "--input", "*.txt", "--prefix", "s")


def test_shards_are_utf_8():
    assert split(write("in", "café X\n".encode("latin-1")), 1, "--encoding", "latin-1") == ["café X\n\n"]


def test_sorted_labels_spread_over_the_shards_by_seed():
    write("in", "".join(f"{number // 500} {number}:1\n" for number in range(1000)))
    shards = split("in", 10)
    assert all(sum(row.startswith("1 ") for row in shard.splitlines()) == 50 for shard in shards)
    assert shards == split("in", 10, "--seed", 0) != split("in", 10, "--seed", 1)


def test_spare_shards_are_empty_files_and_a_warning():
    write("in", "1 1:1\n0 2:1\n")
    assert sorted(split("in", 4, "--compress")) == ["", "", "0 2:1\n", "1 1:1\n"]
    assert "2 records for 4 shards" in call("split-train", "--input=in", "--shard=4", "--prefix=s").stderr
