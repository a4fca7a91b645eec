"""What a tool owes to any input: it succeeds with no NaN in its results, or refuses with status 2 and one message.

Only a warning that numbers have overflowed excuses a NaN.
"""

import json
import os
import sys
import warnings
from contextlib import redirect_stderr, suppress
from io import StringIO
from tempfile import TemporaryFile
from typing import NamedTuple

from perceptron import cli

# A refusal may follow warnings, and the fuzzer's own note of each module that is imported.
_NOT_MESSAGES = "warning: ", "INFO: Instrumenting "


class Output(NamedTuple):
    printed: bytes
    warned_of_overflow: bool


def put(name, content):
    """Writes a file in the current folder."""
    with suppress(FileNotFoundError):
        os.remove(name)  # some file systems wait for the disk when a file is overwritten
    with open(name, "wb") as file:
        file.write(content)
    return name


def _call(tool, words):
    """(exit status, standard output, standard error), from a run inside this process."""
    arguments, output = sys.argv, os.dup(1)
    with TemporaryFile(dir=".") as printed, redirect_stderr(StringIO()) as errors:
        sys.argv = [tool, *words]
        os.dup2(printed.fileno(), 1)
        try:
            with warnings.catch_warnings(action="ignore"):
                getattr(cli, tool.replace("-", "_"))()
            status = 0
        except SystemExit as stopped:
            status = stopped.code
        finally:
            sys.argv = arguments
            os.dup2(output, 1)
            os.close(output)
        printed.seek(0)
        return status, printed.read(), errors.getvalue()


def run(tool, *words, may_refuse=True):
    """The tool's `Output`, or None if it refused in the proper way."""
    words = [str(word) for word in words]
    try:
        status, printed, errors = _call(tool, words)
    except Exception as error:
        error.add_note(f"in {tool} {words}")
        raise
    if status == 0:
        return Output(printed, warned_of_overflow="overflowed" in errors)
    assert status == 2, f"{tool} {words} ended with status {status}: {errors!r}"
    assert may_refuse, f"{tool} {words} should have worked: {errors!r}"
    messages = [line for line in errors.split("\n")[:-1] if not line.startswith(_NOT_MESSAGES)]
    assert len(messages) == 1 and messages[0].startswith(f"{tool}: "), f"not one message: {errors!r}"
    return None


def _check_numbers(tool, output, numbers):
    has_nan = any(number.lower().lstrip(b"+-") == b"nan" for number in numbers)
    assert output.warned_of_overflow or not has_nan, f"{tool} printed NaN: {output.printed[:200]!r}"


# Each function below runs one tool, checks its results, and returns whether the tool accepted its input.


def predict(model, data, *flags):
    return run("predict-mp", "--model", model, "--input", data, *flags) is not None


def predict_scores(model, data, *flags):
    output = run("predict-mp", "--model", model, "--input", data, "--scores", *flags)
    if output is None:
        return False
    header, *rows = (line.split(b"\t") for line in output.printed.split(b"\n"))
    first_score = 1 if header[0] == b"prediction" else 0  # a label may well be "nan"
    _check_numbers("predict-mp", output, (score for row in rows for score in row[first_score:]))
    return True


def evaluate(model, data, *flags):
    """With None for the model, scores a file of predictions."""
    output = run("eval-mp", *(["--model", model] if model else []), "--input", data, "--json", *flags)
    if output is None:
        return False
    constants = []
    json.loads(output.printed, parse_constant=constants.append)
    _check_numbers("eval-mp", output, map(str.encode, constants))
    return True


def dump(model, *flags, may_refuse=True):
    output = run("dump-mp", "--model", model, *flags, may_refuse=may_refuse)
    if output is None:
        return False
    weights = (line.rpartition(b"\t")[2] for line in output.printed.split(b"\n"))
    _check_numbers("dump-mp", output, weights)
    return True


def _write_model(tool, name, *words):
    """A model that a tool wrote must open."""
    with suppress(FileNotFoundError):
        os.remove(name)
    if run(tool, "--output", name, *words) is None:
        assert not os.path.exists(name), f"{tool} refused, and yet left a model"
        return False
    return dump(name, may_refuse=False)


def train(data, *flags):
    """Also predicts the same data with the new model."""
    accepted = _write_model("train-mp", "trained", "--input", data, "--iter", 2, *flags)
    if accepted:
        predict_scores("trained", data)
    return accepted


def merge(*words):
    return _write_model("merge-mp", "merged", *words)


def split(data, *flags):
    return run("split-train", "--input", data, "--shard", 2, "--prefix", "part", *flags) is not None
