"""What a tagger gets right without being asked: long records, legal orders of labels, and its confidence's scale."""

import gzip
import json
import random

import numpy as np
import pytest

import perceptron
from perceptron.learners.perceptron.predictors import log_odds_an_update
from perceptron.models.files import open_model
from perceptron.sequence.long_records import in_pieces
from tests.cli.tools import call, predict, train, weights
from tests.support import CORPORA, read_shard, tagged_text, write


def test_pieces_keep_every_record_apart_and_move():
    shard = read_shard("a X\n" * 500 + "\nb Y\n" * 3 + "\n" + "a X\n" * 40, format="conll")[1]
    first, second = (set(in_pieces(shard, seed).bounds) for seed in (0, 1))
    assert first & second == set(shard.bounds)
    assert max(np.diff(sorted(first))) == 40 and max(np.diff(sorted(first))[:-1]) == 25
    ordinary = read_shard(tagged_text(300) + "a X O\n" * 80)[1]
    assert in_pieces(ordinary, 0) is ordinary


@pytest.mark.parametrize("type", ["mp", "crf"])
def test_a_corpus_without_blank_lines_trains_as_well(type):
    if not (path := CORPORA / "conll2000" / "train.txt.gz").exists():
        pytest.skip("needs CoNLL-2000 in CORPORA")
    sentences = gzip.decompress(path.read_bytes()).decode().strip().split("\n\n")
    held_out = write("held-out", "\n\n".join(sentences[-200:]))

    def f1(text):
        model = train(text, "--type", type)
        return json.loads(call("eval-mp", "--model", model, "--input", held_out, "--json").stdout)["f1"]

    assert f1("\n".join(sentences[:250])) > f1("\n\n".join(sentences[:250])) - 0.02


@pytest.mark.parametrize("type", ["mp", "crf", "lbfgs"])
def test_labels_that_follow_a_scheme_come_out_in_a_legal_order(type):
    text, test = "Ann B-PER\n\nNew B-LOC\nYork I-LOC\n\n" * 5, "York\nYork\n"
    flags = "--type", type, "--template", write("template", "U:%x[0,0]\n")
    assert predict(train(text, *flags), test).split()[1] != "I-LOC"
    assert perceptron.Predictor("model").predict([["York"]]) != [["I-LOC"]]
    assert predict("model", test, "--bio=false").split()[1] == "I-LOC"
    assert predict(train(text, *flags, "--bio=false"), test).split()[1] == "I-LOC"
    assert predict(train(text + "York I-LOC\n", *flags), test).split()[1] == "I-LOC"


def test_a_sentence_with_no_legal_order_still_has_probabilities():
    model = train("a B-X\nb E-X\n")
    assert 0 <= float(predict(model, "a\n", "--confidence").split()[2]) <= 1


@pytest.mark.parametrize(
    ("tags", "scheme"),
    [
        ([[None, "I-ORG", "O"], ["B-ORG", "I-ORG", "O"]], "IOB2"),
        ([["B-ORG", None, "E-ORG"], ["S-ORG", "O", None]], "BIOES"),
        ([[None, "I-ORG", "O"]], "IOB2"),
    ],
)
def test_a_missing_label_breaks_no_scheme(tags, scheme):
    words = [[(tag or "x").lower() for tag in sentence] for sentence in tags]
    text = "".join(json.dumps({"tokens": tokens, "tags": own}) + "\n" for tokens, own in zip(words, tags, strict=True))
    model = train(text, "--bio")
    assert open_model(model).input.schemes[0] == scheme
    if scheme == "IOB2":
        assert perceptron.Predictor(model).predict(words)[0][1:] == ["I-ORG", "O"]


def test_a_missing_label_excuses_only_its_neighbours():
    text = '{"tokens": ["a", "b", "c"], "tags": ["B-A", "O", null]}\n{"tokens": ["c"], "tags": ["I-A"]}\n'
    assert open_model(train(text)).input.schemes == []


def test_the_scale_of_confidence_follows_mix_from_the_first_round():
    text = tagged_text(30)
    scales = {
        (mix, rounds): log_odds_an_update(open_model(train(text, "--mix", mix, "--iter", rounds)))
        for mix in ("uniform", "adaptive")
        for rounds in (1, 2)
    }
    assert scales["uniform", 1] == scales["uniform", 2] > 4 * scales["adaptive", 1] == 4 * scales["adaptive", 2]


def test_bias_gives_tokens_a_constant_feature():
    words = random.Random(0).sample(range(1000), 60)
    text = "".join(f"w{word} {'rare' if word % 5 == 0 else 'usual'}\n\n" for word in words)
    template = "--template", write("template", "U:%x[0,0]\n")
    assert ("(bias)", "usual") not in weights(train(text, *template))
    assert predict("model", "new\n") == "new\trare\n"  # a tie
    assert predict(train(text, *template, "--bias", 1), "new\n") == "new\tusual\n"
    assert perceptron.Predictor("model").predict([["new"]]) == [["usual"]]
