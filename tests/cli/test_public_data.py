"""Public corpora train and score as they are published. Each floor is a little under the measured figure."""

import json

import pytest

from tests.cli.tools import call


@pytest.mark.parametrize(
    ("train", "test", "kind", "examples", "figure", "least"),
    [
        ("conll2000/train.txt.gz", "conll2000/test.txt.gz", "mp", 47377, "f1", 0.933),
        ("ewt/en_ewt-ud-train.conllu.gz", "ewt/en_ewt-ud-test.conllu.gz", "mp", 25094, "accuracy", 0.941),
        ("ewt/en_ewt-ud-dev.conllu.gz", "ewt/en_ewt-ud-test.conllu.gz", "mp", 25094, "accuracy", 0.905),
        ("japanese/ja_gsd-ud-dev.conllu.gz", "japanese/ja_gsd-ud-test.conllu.gz", "mp", 13034, "accuracy", 0.921),
        ("wnut17/wnut17train.conll", "wnut17/emerging.dev.conll", "mp", 15733, "f1", 0.18),
        ("wnut17/wnut17train.conll", "wnut17/emerging.test.annotated", "mp", 23394, "f1", 0.125),
        ("a9a/a9a.gz", "a9a/a9a.t.gz", "logistic", 16281, "auc", 0.893),
        ("dna/dna.scale", "dna/dna.scale.t", "mp", 1186, "accuracy", 0.937),
        ("pendigits/pendigits", "pendigits/pendigits.t", "mp", 3498, "accuracy", 0.87),
        ("rcv1/rcv1_small.dat.gz", "rcv1/rcv1_small_test.data.gz", "logistic", 500, "auc", 0.94),
        ("ipinyou/train.fm.txt.gz", "ipinyou/test.fm.txt.gz", "logistic", 21150, "auc", 0.585),
    ],
)
def test_trains_and_scores(train, test, kind, examples, figure, least, corpus):
    rounds = ["--iter", 2] if kind == "mp" else []  # logistic ends by itself
    call("train-mp", "--input", corpus(train), "--type", kind, *rounds, "--output", "model")
    scores = json.loads(call("eval-mp", "--model", "model", "--input", corpus(test), "--json").stdout)
    assert scores["examples"] == examples
    assert scores[figure] > least
