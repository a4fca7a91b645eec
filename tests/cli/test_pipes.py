"""predict-mp answers a program that waits for each answer before it writes more."""

import gzip
import os
import re
import select
import subprocess
from contextlib import contextmanager

import pytest

from perceptron.data.io import pipes
from tests.cli.tools import call, predict
from tests.models.release import RELEASED
from tests.support import ENVIRONMENT, ROOT, tagged_text

FOLDER = RELEASED / "2"
SECONDS_OF_PATIENCE = 60


@contextmanager
def started(name, *flags):
    command = [ROOT / "bin" / "predict-mp", "--model", FOLDER / f"{name}.model", "--input", "-", *flags]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, env=ENVIRONMENT, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def answer(process, size):
    received = b""
    while len(received) < size:
        assert select.select([process.stdout], [], [], SECONDS_OF_PATIENCE)[0], "it gave no answer"
        received += (more := os.read(process.stdout.fileno(), size - len(received)))
        assert more, process.stderr.read()
    return received


def records_of(name):
    format = name.partition(".")[2]
    text = (FOLDER / f"input.{format}").read_text()
    if format in ("conll", "conllu", "crfsuite"):
        return [f"{sentence}\n\n" for sentence in text.strip("\n").split("\n\n")]
    lines = text.splitlines(keepends=True)
    return [lines[0] + lines[1], *lines[2:4]] if format == "csv" else (lines * 2)[:3]


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        *((name, []) for name in ["mp.conll", "mp.conllu", "mp.crfsuite", "mp.jsonl", "mp.libsvm", "mp.vw"]),
        ("logistic.fasttext", ["--confidence"]),
        ("tron.csv", ["--scores", "--keep", "miles"]),
        ("mp.conllu", ["--format", "text"]),
    ],
)
def test_each_record_is_answered_at_once(name, flags):
    records = ["One line.\n", "\n", "And another\n"] if "text" in flags else records_of(name)
    with started(name, *flags) as process:
        done = b""
        for count, record in enumerate(records, 1):
            expected = predict(FOLDER / f"{name}.model", "".join(records[:count]), *flags).encode()
            process.stdin.write(record.encode())
            assert len(expected) > len(done)
            done += answer(process, len(expected) - len(done))
            assert done == expected
        process.stdin.close()
        assert (process.stdout.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_half_of_the_next_record_holds_no_answer_back(encoding):
    first, second, *_ = records_of("mp.conll")
    expected = [predict(FOLDER / "mp.conll.model", text).encode() for text in (first, second)]
    sent = (first + second).replace("\n", "\r\n").encode(encoding)
    with started("mp.conll", "--encoding", encoding) as process:
        process.stdin.write(sent[:-9])
        assert answer(process, len(expected[0])) == expected[0]
        process.stdin.write(sent[-9:])
        assert answer(process, len(expected[1])) == expected[1]


def test_a_bad_record_is_told_while_the_pipe_is_open():
    with started("mp.libsvm") as process:
        process.stdin.write(b"1:1\n")
        answer(process, 2)
        process.stdin.write(b"1:x\n")
        assert process.wait(SECONDS_OF_PATIENCE) == 2
        assert re.match(rb"predict-mp: standard input:2: ", process.stderr.read())


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_a_flood_gives_what_a_file_gives(packed):
    text = (tagged_text(3000) * 12).rstrip().encode()
    with started("mp.conll") as process:
        output, errors = process.communicate(packed(text))
    expected = call("predict-mp", "--model", FOLDER / "mp.conll.model", "--input", "-", stdin=text).raw
    assert (errors, output == expected) == (b"", True)


@pytest.mark.parametrize(
    ("name", "good", "bad", "flags"),
    [
        ("mp.libsvm", "1:1\n", b"1:x\n", []),
        ("mp.jsonl", None, b"{\n", []),
        ("mp.conll", None, b"a\n\n", []),
        ("tron.csv", None, b"one,\0\n", []),
        ("mp.conllu", "A line\n", b"\xff\n", ["--format", "text"]),
    ],
)
def test_the_records_before_a_bad_one_are_answered(name, good, bad, flags):
    good = good or records_of(name)[0]
    output, message = piped(name, good.encode() + bad + good.encode(), *flags)
    assert output == predict(FOLDER / f"{name}.model", good, *flags)
    assert message.startswith(f"predict-mp: /dev/fd/N:{good.count(chr(10)) + 1}: ")


def test_a_quote_that_stays_open_is_refused(monkeypatch):
    monkeypatch.setattr(pipes, "_SECONDS_TO_CLOSE_QUOTE", 0.01)
    good = records_of("tron.csv")[0]
    output, message = piped("tron.csv", f'{good}"open,\n'.encode())
    assert output == predict(FOLDER / "tron.csv.model", good)
    assert "N:3: a quote has been left open" in message


def piped(name, content, *flags):
    """The output and the refusal of a call whose pipe stays open."""
    reading, writing = os.pipe()
    with open(reading), open(writing, "wb", buffering=0) as pipe:
        pipe.write(content)
        done = call(
            "predict-mp", "--model", FOLDER / f"{name}.model", "--input", f"/dev/fd/{reading}", *flags, status=2
        )
    return done.stdout, done.stderr.replace(f"/fd/{reading}", "/fd/N")
