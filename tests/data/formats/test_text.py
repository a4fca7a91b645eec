"""What holds for every text format."""

import os
import threading

import pytest

from perceptron.core.errors import UserError
from perceptron.data.description import Description, LearnerNeeds
from perceptron.data.formats.training_input import read_as_one_shard, training_spec
from perceptron.data.io import blocks
from perceptron.data.io.finding import find_sources
from perceptron.data.io.sources import Source
from perceptron.data.specs import STANDARDISED
from tests.data.formats.samples import SAMPLES, arrays_of, conllu_row, prepared, sentence_lengths
from tests.support import examples_of, indexed, read_shard, write

each_format = pytest.mark.parametrize("name", SAMPLES)
HABITS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "crlf converted twice": lambda text: text.replace("\n", "\r\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "byte-order marks of joined files": lambda text: "\ufeff" + text.replace("\n", "\n\ufeff", 2),
    "no final newline": lambda text: text.rstrip("\n"),
    "trailing blanks": lambda text: text.replace("\n", " \t \n"),
    "extra blank lines": lambda text: "\n" * 40 + text.replace("\n\n", "\n\n \n\n") + "\n\n",
}


def shard_of_files(pattern):
    sources = find_sources(pattern)
    spec = training_spec(sources, Description(), LearnerNeeds(supervised=True, numbers=STANDARDISED))
    return read_as_one_shard(spec, sources)[1]


@each_format
@pytest.mark.parametrize("habit", HABITS)
def test_habits_of_saving_change_nothing(name, habit):
    assert prepared(HABITS[habit](SAMPLES[name])) == prepared(SAMPLES[name], format=name)


@each_format
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_size_of_chunks_changes_nothing(name, encoding):
    reader, whole = read_shard(SAMPLES[name])
    source = Source(write("crlf", SAMPLES[name].replace("\n", "\r\n").encode(encoding)), encoding)
    for size in 1, 7, 50:
        shard = reader.prepare(reader.blocks(source, reader.dialect(source, True), size))
        assert arrays_of(shard) == arrays_of(whole)


@each_format
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "gb18030"])
def test_an_encoding_changes_nothing(name, encoding):
    assert prepared(SAMPLES[name].encode(encoding), encoding=encoding) == prepared(SAMPLES[name])


@each_format
@pytest.mark.parametrize(("encoding", "bad"), [("utf-8", b"\xe9"), ("cp1252", b"\x81"), ("utf-8", b"\0\0")])
def test_bytes_that_are_not_text_are_refused_with_their_line(name, encoding, bad):
    good = SAMPLES[name].encode(encoding) + b"\n"
    for before in good, good * (200_000 // len(good)):
        with pytest.raises(UserError, match=f"^input:{before.count(10) + 1}: .*ENCODING"):
            read_shard(before + bad + good, encoding=encoding)


@pytest.mark.parametrize(("saved", "given"), [("utf-16", "utf-8"), ("utf-16-le", "utf-16"), ("utf-8", "utf-16")])
def test_a_mistake_about_utf_16_names_the_setting(saved, given):
    with pytest.raises(UserError, match="^input:1: .*ENCODING"):
        read_shard(SAMPLES["conll"].encode(saved), encoding=given)


@pytest.mark.parametrize("space", "\u00a0\u3000\u2028\u0085\x0b\x0c\x1c\u200b")
def test_only_ascii_space_and_tab_separate(space):
    word, template = f"{space}a{space}b{space}", write("template", "U%x[0,0]")
    for text in (
        f"{word} X\n{space} X\n",
        f"{word}\tX\n{space}\tX\n",
        conllu_row(1, word, "X") + conllu_row(2, space, "X"),
    ):
        assert examples_of(read_shard(text, template=template)[1]) == [("X", {f"U{word}": 1}), ("X", {f"U{space}": 1})]
    assert examples_of(read_shard(f"1 | {word}\n")[1]) == [("1", {word: 1})]
    assert examples_of(read_shard(f"X\t{word}\n", format="crfsuite")[1]) == [("X", {word: 1})]


@pytest.mark.parametrize("name", ["conll", "conllu", "crfsuite"])
def test_several_files_never_fuse_two_sentences(name):
    os.mkdir("folder")
    for file, text in {"a": "", "b": SAMPLES[name].rstrip(), "c": SAMPLES[name], ".hidden": "\0"}.items():
        write(f"folder/{file}", text)
    for pattern in "folder", "fol*/?":
        shard = shard_of_files(pattern)
        assert arrays_of(shard) == arrays_of(read_shard(SAMPLES[name] + "\n" + SAMPLES[name])[1])


def test_a_pipe_is_read_once_and_whole():
    text = SAMPLES["libsvm"] * 400
    os.mkfifo("pipe")
    threading.Thread(target=write, args=("pipe", text), daemon=True).start()
    shard = shard_of_files("pipe")
    assert arrays_of(shard) == arrays_of(read_shard(text)[1])


@pytest.mark.parametrize("text", ["", "\n \n", "\ufeff"])
def test_an_empty_file_is_refused(text):
    with pytest.raises(UserError, match="is empty"):
        read_shard(text)


@pytest.mark.parametrize(
    ("name", "token"), [("conll", "a X\n"), ("conllu", conllu_row(2, "a", "X")), ("crfsuite", "X\ta\n")]
)
def test_the_limit_on_a_sentence(name, token):
    settings = {"format": name} | ({} if name == "crfsuite" else {"template": write("template", "U")})
    assert sentence_lengths(token * 100_000, **settings) == [100_000]
    with pytest.raises(UserError, match="over 100,000 tokens"):
        read_shard(token * 100_001, **settings)


def test_the_limit_on_a_cell():
    assert sentence_lengths("a" * 65_535 + " X\n", format="conll") == [1]
    with pytest.raises(UserError, match="^input:2: .*65,535 bytes"):
        read_shard("a X\n" + "a" * 65_536 + " X\n")


@pytest.mark.parametrize(("name", "chunk"), [("libsvm", b" 1:1" * 100), ("conll", b"a X\n" * 100)])
def test_an_endless_record_is_refused_without_reading_on(name, chunk, monkeypatch):
    monkeypatch.setattr(blocks, "LONGEST_RECORD", 1000)
    chunks = iter([chunk] * 10)
    reader, _ = read_shard(SAMPLES[name])
    framing = reader.framing(reader.dialect(Source("input"), need_labels=True))
    with pytest.raises(UserError, match="^input:1: over .* MiB"):
        list(blocks.whole_records("input", None, chunks, framing))
    assert len(list(chunks)) == 7


@pytest.mark.parametrize("rows", [500, 100_000])
def test_a_regression_target_is_not_taken_for_classes(rows):
    with pytest.raises(UserError, match="different (numbers|labels).*TYPE=regression"):
        reader, shard = read_shard("".join(f"{row / 7:.3f} 1:1\n" for row in range(rows)))
        indexed(reader.spec, [shard])
