"""What scripts for sklearn-crfsuite use besides the estimator, and CRFsuite's own models, against the real ones."""

import pickle
import random
from pathlib import Path

import pycrfsuite
import pytest
import sklearn_crfsuite
from sklearn.model_selection import cross_val_score
from sklearn_crfsuite import metrics as their_metrics

import perceptron
from perceptron import CRF, metrics, scorers
from tests.cli.tools import predict, refusal, scores, train
from tests.support import make, tagged_text, write

ODD_NAMES = ["two\nlines", " spaced ", "a --> B-NP: 1.5", "B", "(bias)", "é:\\", "cr\r"]


def sentences(count, seed=0):
    rows = [[line.split() for line in text.splitlines()] for text in tagged_text(count, seed).split("\n\n")[:-1]]
    X = [
        [{"w": word, "tag": tag, "length": len(word) / 3, ODD_NAMES[len(tag + word) % 7]: 1.0} for word, tag, _ in each]
        for each in rows
    ]
    return X, [[label for *_, label in each] for each in rows]


def as_file(X, y):
    tokens = (
        [f"{label}\tw\\:{token['w']}\ttag\\:{token['tag']}\n" for token, label in zip(*pair, strict=True)]
        for pair in zip(X, y, strict=True)
    )
    return "\n".join(map("".join, tokens))


@pytest.fixture(params=[{"c1": 0.1}, {"algorithm": "ap"}])
def theirs(request):
    return sklearn_crfsuite.CRF(model_filename="their.crfsuite", max_iterations=30, **request.param).fit(*sentences(80))


def test_an_imported_model_tags_as_crfsuite_does(theirs):
    X, y = sentences(60, seed=1)
    X += [[{name: 2.0}] for name in ODD_NAMES]
    expected = [list(theirs.predict_single(each)) for each in X]
    perceptron.load("their.crfsuite").save("ours")
    for opened in perceptron.Predictor("their.crfsuite"), CRF(model_filename="their.crfsuite"), perceptron.load("ours"):
        assert opened.predict(X) == expected

    ours, real = CRF(model_filename="their.crfsuite").tagger_, theirs.tagger_
    assert sorted(ours.labels()) == sorted(real.labels())
    for sentence, labels in zip(X, y, strict=False):
        assert ours.tag(sentence) == real.tag(sentence) == ours.tag()
        for path in labels, real.tag():
            assert ours.probability(path) == pytest.approx(real.probability(path), abs=1e-4)
            assert ours.marginal(path[1], 1) == pytest.approx(real.marginal(path[1], 1), abs=1e-4)


def test_the_tools_serve_and_continue_an_imported_model(theirs):
    test = as_file(*sentences(60, seed=1))
    assert predict("their.crfsuite", "\ttag\\:DT\n\ttag\\:NN\n").split()[1::2] == ["B-NP", "I-NP"]
    before = scores(test, "--model", "their.crfsuite")["f1"]
    correction = write("correction", "B-PP\tw\\:zzz\ttag\\:ZZ\n\n" * 3)
    make(INPUT=correction, INIT="their.crfsuite", OUTPUT="more", SHARD=1)
    assert predict("more", "\tw\\:zzz\ttag\\:ZZ\n").split()[-1] == "B-PP"
    assert scores(test, "--model", "more")["f1"] > before - 0.02 > 0.4


def test_a_damaged_model_of_crfsuite_s_gets_a_message():
    sklearn_crfsuite.CRF(model_filename="whole").fit(*sentences(3))
    whole = Path("whole").read_bytes()
    assert "cut short" in refusal("dump-mp", "--model", write("damaged", whole[:-9]))
    assert "damaged" in refusal("dump-mp", "--model", write("damaged", whole[:28] + b"\x7f" * 20 + whole[48:]))
    assert "is a model" in refusal("dump-mp", "--model", train("a X\n"), "--output", "whole")


def test_the_attributes_are_those_of_sklearn_crfsuite():
    X, y = sentences(30)
    X = [[{"w": token["w"]} for token in each] for each in X]
    ours = CRF()
    assert [ours.tagger_, ours.classes_, ours.size_, ours.state_features_, ours.attributes_] == [None] * 5
    ours.fit(X[:3], y[:3]).tagger_.info()
    ours, real = (
        pickle.loads(pickle.dumps(ours.fit(X, y))),
        sklearn_crfsuite.CRF(all_possible_transitions=True).fit(X, y),
    )
    info, real_info = ours.tagger_.info(), real.tagger_.info()
    assert info.state_features == pytest.approx(real_info.state_features, abs=0.01)
    assert info.transitions == pytest.approx(real_info.transitions, abs=0.01)
    assert (set(info.attributes), info.header["num_attrs"]) == (
        set(real_info.attributes),
        real_info.header["num_attrs"],
    )


def test_bytes_and_item_sequences_are_read_as_python_crfsuite_reads_them():
    X = [[{"w": "né", "p": {"q": "é"}, "s": ["a"], "n": 2.0}, ["é", "b"]]]
    as_bytes = [[{b"w": "né".encode(), b"p": {b"q": "é".encode()}, "s": [b"a"], b"n": 2.0}, ["é".encode(), b"b"]]]
    expected = CRF().fit(X, [["A", "É"]]).state_features_
    assert CRF().fit(as_bytes, [[b"A", "É".encode()]]).state_features_ == expected
    items = [pycrfsuite.ItemSequence(as_bytes[0])]
    crf = CRF().fit(items, [["A", "É"]])
    assert crf.state_features_ == pytest.approx(expected) and crf.predict(items) == [crf.predict_single(items[0])] == [
        ["A", "É"]
    ]


def test_metrics_and_scorers():
    rng = random.Random(0)
    gold, predicted = ([rng.choices("abc", k=length) for length in [1, 2, 3] * 9] for _ in range(2))
    arguments = {"average": "weighted", "labels": ["a", "b"]}
    for name in "flat_precision_score", "flat_recall_score", "flat_f1_score":
        assert getattr(metrics, name)(gold, predicted, **arguments) == getattr(their_metrics, name)(
            gold, predicted, **arguments
        )
    for name in "flat_accuracy_score", "sequence_accuracy_score":
        assert getattr(metrics, name)(gold, predicted) == getattr(their_metrics, name)(gold, predicted) > 0
    assert metrics.flat_fbeta_score(gold, predicted, 1, **arguments) == metrics.flat_f1_score(
        gold, predicted, **arguments
    )
    assert " c " not in metrics.flat_classification_report(gold, predicted, ["a", "b"], digits=3)
    X, y = sentences(20)
    of_tokens, of_sentences = (
        cross_val_score(CRF(n_jobs=1), X, y, cv=2, scoring=each)
        for each in (scorers.flat_accuracy, scorers.sequence_accuracy)
    )
    assert (
        of_tokens == cross_val_score(CRF(n_jobs=1), X, y, cv=2)
    ).all() and 0 < of_sentences.mean() < of_tokens.mean()
