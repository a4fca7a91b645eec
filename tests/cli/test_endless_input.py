"""Input whose line or sentence never ends is refused after a bounded part of it."""

import subprocess
from contextlib import suppress

import pytest

from perceptron.data.io.blocks import LONGEST_RECORD
from tests.models.release import RELEASED
from tests.support import ENVIRONMENT, ROOT, write

PREDICT = ["predict-mp", "--model", RELEASED / "2" / "mp.conll.model", "--input"]
TRAIN = ["train-mp", "--output", "model", "--input"]


@pytest.mark.parametrize(
    ("words", "unit"),
    [
        (PREDICT, b"word "),
        (PREDICT, b"word NN\n"),
        (TRAIN, b"1:1 "),
        ([*TRAIN, "train", "--lexicon"], b"word "),
        ([*TRAIN, "train", "--template"], b"U%x[0,0]"),
    ],
    ids=["line", "sentence", "training", "lexicon", "template"],
)
@pytest.mark.long
def test_it_is_refused_without_reading_on(words, unit):
    write("train", "a X\nb Y\n")
    command, chunk, written = [ROOT / "bin" / words[0], *words[1:], "/dev/stdin"], unit * 100_000, 0
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=ENVIRONMENT) as process:
        with suppress(BrokenPipeError):
            while written < 2 * LONGEST_RECORD:
                written += process.stdin.write(chunk)
        message = process.communicate()[1].decode()
    assert process.returncode == 2 and ":1: over " in message
    assert written < 1.2 * LONGEST_RECORD
