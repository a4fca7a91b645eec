"""Continuing a tagger on a few corrected sentences."""

import gzip
from pathlib import Path

import pytest

from tests.cli.tools import predict, scores, train


def labels_in(text):
    return [line.split()[-1] for line in text.splitlines() if line]


@pytest.mark.parametrize("kind", ["mp", "crf", "lbfgs"])
def test_three_corrections_are_learned_and_the_rest_is_kept(corpus, kind):
    text = gzip.decompress(Path(corpus("conll2000/train.txt.gz")).read_bytes()).decode()
    sentences = [sentence + "\n\n" for sentence in text.split("\n\n")]
    train("".join(sentences[:400]), "--type", kind, model="old")
    wrong = (each for each in sentences[400:] if labels_in(predict("old", each)) != labels_in(each))
    corrections, held_out = "".join(next(wrong) for _ in range(3)), "".join(sentences[1000:2000])
    train(corrections, "--init", "old")
    errors_before, errors = (1 - scores(corrections, "--model", model)["accuracy"] for model in ("old", "model"))
    assert errors <= errors_before / 4
    assert scores(held_out, "--model", "model")["f1"] > scores(held_out, "--model", "old")["f1"] - 0.003
