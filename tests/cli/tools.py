"""The tools, run inside the test's own process, which saves starting Python and NumPy each time."""

import json
import os
import sys
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from pathlib import Path
from tempfile import TemporaryFile
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from perceptron import cli
from tests.support import write


@contextmanager
def _replaced(descriptor, file):
    saved = os.dup(descriptor)
    os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)


@contextmanager
def keeping_umask():
    """A tool narrows its own to suit its inputs."""
    os.umask(umask := os.umask(0o077))
    try:
        yield
    finally:
        os.umask(umask)


def call(name, *words, status=0, stdin=b""):
    with TemporaryFile() as given, TemporaryFile(buffering=0) as out, redirect_stderr(StringIO()) as errors:
        given.write(stdin.encode() if isinstance(stdin, str) else stdin)
        given.seek(0)
        with (
            keeping_umask(),
            _replaced(0, given),
            _replaced(1, out),
            patch.object(sys, "argv", [name, *map(str, words)]),
            pytest.raises(SystemExit) as stopped,
        ):
            getattr(cli, name.replace("-", "_"))()
        out.seek(0)
        raw = out.read()
    assert stopped.value.code == status, errors.getvalue()
    return SimpleNamespace(raw=raw, stdout=raw.decode(errors="replace"), stderr=errors.getvalue())


def _files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(name, *words, **options):
    """The message of a call that must fail with one line, print no result and change no file."""
    before = _files()
    done = call(name, *words, status=2, **options)
    assert (done.stdout, done.stderr.count("\n"), _files()) == ("", 1, before)
    assert done.stderr.startswith(f"{name}: ")
    return done.stderr


def train(content, *words, model="model"):
    call("train-mp", "--input", write(f"{model}.txt", content), "--output", model, *words)
    return model


def predict(model, content, *words):
    return call("predict-mp", "--model", model, "--input", write("to-predict", content), *words).stdout


def scores(content, *words):
    return json.loads(call("eval-mp", "--input", write("to-score", content), "--json", *words).stdout)


def weights(model):
    """{(feature, label): weight}, as dump-mp prints them."""
    lines = [line.split("\t") for line in call("dump-mp", "--model", model).stdout.splitlines()]
    return {(feature, label): float(weight) for feature, label, weight in lines}
