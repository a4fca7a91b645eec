import re

import numpy as np
import pytest
from liblinear import liblinearutil

from tests.cli.tools import call, predict, refusal, train
from tests.linear.optima import text_of
from tests.support import libsvm_text, write


def rows(count, seed, width, labels=("-1", "+1")):
    """LIBLINEAR counts features from 1. Here every other index is unused."""
    text = re.sub(r"(\d+):", lambda found: f"{2 * int(found[1]) + 1}:", libsvm_text(count, seed, width=width))
    return re.sub(r"(?m)^\d", lambda found: labels[int(found[0])], text)


def assert_same_predictions(model, test):
    peer = liblinearutil.load_model(write("exported", call("dump-mp", "--model", model, "--liblinear").stdout))
    labels, _, chances = liblinearutil.predict(*liblinearutil.svm_read_problem(write("test", test)), peer, "-b 1 -q")
    header, *ours = (line.split("\t") for line in predict(model, test, "--scores").splitlines())
    ours = np.array(ours, float)
    assert labels == ours[:, 0].tolist()
    assert abs(ours[:, [header.index(str(label)) for label in peer.get_labels()]] - chances).max() < 1e-5


@pytest.mark.parametrize(
    ("kind", "bias", "labels"), [("tron", 1, ("-1", "+1")), ("tron", 0, "01"), ("logistic", 2.5, "73")]
)
def test_liblinear_predicts_as_we_do(kind, bias, labels):
    model = train(rows(200, 0, 30, labels), "--type", kind, "--bias", bias)
    assert_same_predictions(model, rows(200, 1, 40, labels))


def test_liblinear_gives_our_labels_on_a9a(corpus):
    model = train(text_of(corpus("a9a/a9a.gz")), "--type", "tron")
    assert_same_predictions(model, text_of(corpus("a9a/a9a.t.gz")))


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("1 1:1\n2 2:1\n", "mp", "needs a logistic, tron or lbfgs model"),
        ("1 1:1\n2 2:1\n3 3:1\n", "tron", "with two labels"),
        ("1 | a\n-1 | b\n", "tron", "trained on LIBSVM data"),
        ("1.5 1:1\n2 2:1\n", "tron", "whole numbers"),
        ("1 0:1\n2 2:1\n", "tron", "indices from 1 to 200,000,000, and has 0"),
        ("1 1:1\n2 4000000000:1\n", "tron", "and has 4000000000"),
    ],
)
def test_what_liblinear_cannot_hold_is_refused(text, kind, message):
    assert message in refusal("dump-mp", "--model", train(text, "--type", kind), "--liblinear")
