"""Rows with any number of labels, beside one of scikit-learn's models for each label."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss

from perceptron import Predictor
from tests.cli.tools import predict, refusal, scores, train
from tests.support import make, write


def topics(label_count=4, rows=300, seed=0):
    """X and Y, both of 0 and 1."""
    rng = np.random.default_rng(seed)
    X = (rng.random((rows, 12)) < 0.3).astype(int) | np.eye(12, dtype=int)[rng.integers(0, 12, rows)]
    return X, X @ np.random.default_rng(0).normal(0, 2, (12, label_count)) > rng.logistic(size=(rows, label_count))


def listed(marks, pattern, separator):
    return separator.join(map(pattern.format, np.flatnonzero(marks) + 1))


def libsvm(X, Y):
    return "".join(f"{listed(y, '{}', ',')} {listed(x, '{}:1', ' ')}\n" for x, y in zip(X, Y, strict=True))


def fasttext(X, Y):
    return "".join(f"{listed(y, '__label__{}', ' ')} {listed(x, 'w{}', ' ')}\n" for x, y in zip(X, Y, strict=True))


def table(X, Y, cell=lambda y: listed(y, "{}", " ")):
    return "t,words\n" + "".join(f'"{cell(y)}",{listed(x, "w{}", " ")}\n' for x, y in zip(X, Y, strict=True))


def probabilities(model, text):
    return np.array([line.split("\t")[1:] for line in predict(model, text, "--scores").splitlines()[1:]], float)


@pytest.mark.parametrize("label_count", [2, 5])
@pytest.mark.parametrize("flags", ["tron --tol 1e-8", "lbfgs --tol 1e-12", "logistic --iter 30 --shard 4"])
def test_each_label_gets_the_model_that_it_would_alone(flags, label_count):
    X, Y = topics(label_count)
    model = train(text := libsvm(X, Y), "--c", 1, "--type", *flags.split())
    expected = np.transpose([LogisticRegression(tol=1e-9).fit(X, y).predict_proba(X)[:, 1] for y in Y.T])
    assert (found := probabilities(model, text)) == pytest.approx(expected, abs=2e-3)
    figures = scores(text, "--model", model)
    assert figures["log_loss"] == pytest.approx(log_loss(Y.ravel(), found.ravel()), 1e-4)
    for average in "micro", "macro":
        assert figures[f"{average}_f1"] == pytest.approx(f1_score(Y, found >= 0.5, average=average))
    lines = [sorted(map(int, line.split())) for line in predict(model, text).splitlines()]
    assert (
        lines
        == [(np.flatnonzero(row >= 0.5) + 1).tolist() for row in found]
        == list(Predictor(model).predict(text.splitlines()))
    )


CELLS = [
    lambda y: listed(y, "{}", " "),
    lambda y: listed(y, "{0}, {0}", ",") or "NA",
    lambda y: f"[{listed(y, chr(39) + '{}' + chr(39), ', ')}]",
]


def test_every_format_gives_the_same_model():
    X, Y = topics()
    X, Y, flags = X[Y.any(axis=1)], Y[Y.any(axis=1)], ["--type", "tron", "--c", 1, "--tol", 1e-8]
    texts = {libsvm(X, Y): [], fasttext(X, Y): []}
    texts |= {table(X, Y, cell): ["--formula", "labels(t) ~ text(words)"] for cell in CELLS}
    found = [scores(text, "--model", train(text, *flags, *more))["log_loss"] for text, more in texts.items()]
    assert found[2:] == [found[2]] * 3 and found[1] == pytest.approx(found[2], 1e-5)
    assert found[0] == pytest.approx(found[1], 0.1)  # texts have features of their own scale


def test_bars_part_labels_and_quotes_keep_them_whole():
    text = "t,x\n\"['deep sea', 'art']\",a\nart|war;\u00a0x,b\n"
    model = train(text, "--type", "tron", "--c", 100, "--formula", "labels(t) ~ x")
    assert Predictor(model).classes_.tolist() == ["art", "deep sea", "war", "x"]
    assert predict(model, text).splitlines()[0] == "art deep_sea"


@pytest.mark.parametrize("pairs", ["all", "seen"])
def test_mixing_learns_goes_on_and_explains(pairs):
    old, new, test = (table(*topics(seed=seed)) for seed in range(3))
    flags = {"TYPE": "logistic", "OPTS": f"--pairs {pairs}", "DEV": write("test.csv", test)}
    make("all", "report", INPUT=write("old.csv", old), FORMULA="labels(t) ~ text(words)", OUTPUT="first", **flags)
    first, later = (scores(test, "--model", each, "--errors", 3) for each in ("first", train(new, "--init", "first")))
    assert later["log_loss"] < first["log_loss"] < 0.4 and len(first["errors"]) == 3
    (explained,) = Predictor("first").explain([{"words": "w1 w2"}], top=1)
    assert 1 / (1 + np.exp(-explained["score"])) == pytest.approx(probabilities("first", "words\nw1 w2\n").max(), 1e-5)
    assert predict("first", "words\nw1 w2\n", "--explain", 1).split("\t")[1] == explained["label"]


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("1,2 1:1\n2 2:1\n", "", "mp learns one a row; use TYPE=logistic"),
        ("1,2 1:1\n2 2:1\n", "--type regression", "rows:1: in this regression the label must be a number"),
        ("__label__1 __label__2 a\n", "--type regression", "rows:1: the row has several labels"),
        ("1,2 1:1\n2 2:1\n", "--type logistic --class-weight balanced", "need one label a row"),
        ("1,2 1:1\n2 2:1\n", "--init single", "the model to continue from gives each row one"),
        ("t,x\n,1\n,2\n", "--type tron --formula labels(t)~x", "no row has any label"),
        ("1 1:1\n2 2:1\n 1:1\n", "--type logistic", "the label is missing in 1 row"),
    ],
)
def test_what_does_not_suit_is_refused(text, flags, cause):
    train("1 1:1\n2 1:2\n", "--type", "logistic", model="single")
    assert cause in refusal("train-mp", "--input", write("rows", text), "--output", "m", *flags.split())
