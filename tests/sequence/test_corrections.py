"""Continuing a tagger on a few corrected sentences."""

import gzip
from pathlib import Path

import pytest

from tests.cli.tools import call, predict, scores, train
from tests.support import tagged_text, write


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


@pytest.mark.parametrize("kind", ["mp", "crf", "lbfgs"])
def test_corrections_can_be_given_again_after_the_old_data(kind):
    old, correction = tagged_text(100), "dt1 DT B-NP\nnn1 NN I-NP\nvb1 VB B-PP\n\n" * 3
    train(old, "--type", kind)
    for text in correction, old + tagged_text(3, seed=1):
        train(text, "--init", "model")
    before = Path("model").read_bytes()
    train(correction, "--init", "model", "--iter", 50)
    assert Path("model").read_bytes() != before
    assert labels_in(predict("model", correction)) == labels_in(correction)


def test_a_label_that_a_tagger_has_not_seen_is_named():
    train(tagged_text(20))
    done = call("train-mp", "--init", "model", "--input", write("typo", "nn1 NN B-PN\n"), "--output", "model")
    assert "has not seen: B-PN" in done.stderr
