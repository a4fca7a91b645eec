"""Sentences in which only some tokens have a label: in training, and held at prediction."""

import random

import numpy as np
import pytest
from scipy.special import logsumexp

import perceptron
from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.core.records import replace
from perceptron.sequence.kernels.crf import SentencePasses
from perceptron.sequence.kernels.crf_table import CrfTable
from tests.annotated import as_json_lines, conll_sentences, halves
from tests.cli.tools import predict, refusal, scores, train, weights
from tests.sequence.test_crf_kernels import CASES, Problem
from tests.support import tagged_text, write

KINDS = ["mp", "crf", "lbfgs"]


def with_gaps(problem, rng):
    """The problem's shard without half of its labels, and the model's label of each token, or None."""
    is_gap = rng.random(len(problem.gold)) < 0.5
    labels = np.where(is_gap, MISSING, problem.shard.labels).astype(np.uint32)
    shard = replace(problem.shard, labels=labels.data, label_counts=np.bincount(labels[~is_gap]).tolist())
    return shard, [None if gap else label for gap, label in zip(is_gap, problem.gold, strict=True)]


def fitting_labels(known, token, allowed):
    if known[token] is not None:
        return [known[token]]
    before, after = [None, *known][token], [*known, None][token + 1]
    labels = range(len(allowed) - 1)
    fitting = [y for y in labels if (before is None or allowed[before, y]) and (after is None or allowed[y, after])]
    return fitting or list(labels)


@pytest.mark.parametrize(("seed", "spread"), CASES)
def test_the_gradient_sums_over_every_path_that_fits(seed, spread):
    problem, rng = Problem(seed, spread), np.random.default_rng(seed)
    shard, known = with_gaps(problem, rng)
    allowed = (rng.random((problem.label_count + 1,) * 2) < 0.6).view(np.uint8)
    table = CrfTable(shard, problem.cells, array_of("f", [0] * problem.label_count), allowed=allowed)
    passes, gradient = SentencePasses(table, 0, shard.record_count, 1), np.zeros(len(problem.cells))
    loss = passes.gradient(problem.weights.astype(float))
    passes.add_result(gradient)

    expected_loss, expected = 0, 0
    for first, paths, features in problem.sentences():
        own = known[first : first + paths.shape[1]]
        fits = np.all([np.isin(paths[:, at], fitting_labels(own, at, allowed)) for at in range(len(own))], axis=0)
        weight = 1 if shard.weights is None else shard.weights[first]
        for sign, counts in (1, features), (-1, features[fits]):
            path_scores = counts @ problem.weights
            expected_loss += sign * weight * logsumexp(path_scores)
            expected += sign * weight * np.exp(path_scores - logsumexp(path_scores)) @ counts
    assert loss == pytest.approx(expected_loss, rel=1e-5, abs=1e-4)
    assert gradient == pytest.approx(expected, abs=4e-4)


@pytest.mark.parametrize(("seed", "spread"), CASES)
def test_marginals_given_the_labels_that_are_held(seed, spread):
    problem = Problem(seed, spread)
    shard, known = with_gaps(problem, np.random.default_rng(seed))
    problem.shard = replace(shard, holds_labels=True)
    marginals = np.reshape(problem.posteriors().marginals(), (-1, problem.label_count))
    for first, paths, features in problem.sentences():
        fits = [all(label in (None, y) for label, y in zip(known[first:], path, strict=False)) for path in paths]
        path_scores = features[fits] @ problem.weights
        for token, labels in enumerate(paths[fits].T, first):
            expected = np.bincount(labels, np.exp(path_scores - logsumexp(path_scores)), problem.label_count)
            assert marginals[token] == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_gap_learns_the_label_that_its_neighbours_leave(kind):
    text = "to O\nNew B-LOC\nYork I-LOC\n\nto O\nbed O\n\n" * 9 + "to O\nbed O\nPort ?\nAvenby I-LOC\n\n" * 9
    flags = "--type", kind, "--dialect=unlabelled=?"
    model = train(text, *flags, "--template", write("template", "U%x[0,0]"))
    assert weights(model)["UPort", "B-LOC"] > 0 and predict(model, "Port\n") == "Port\tB-LOC\n"


@pytest.mark.parametrize("kind", KINDS)
def test_half_of_the_labels_are_enough_for_a_simple_grammar(kind):
    rng = random.Random(0)
    lines = [
        line.rpartition(" ")[0] + " ?" if line and rng.random() < 0.5 else line for line in tagged_text(400).split("\n")
    ]
    model = train("\n".join(lines), "--type", kind, "--dialect=unlabelled=?", "--shard", 3)
    assert scores(tagged_text(100, seed=1), "--model", model)["f1"] > 0.99


@pytest.mark.parametrize("kind", ["mp", "crf"])
def test_half_of_the_labels_teach_more_than_half_of_the_sentences(corpus, kind):
    sentences = conll_sentences(corpus("conll2000/train.txt.gz"))
    held_out, gain = as_json_lines(sentences[7000:]), 0
    for seed in range(3):
        for sign, half in zip((1, -1), halves(sentences[:7000], seed), strict=True):
            model = train(half, "--type", kind, "--columns=0,1,label", "--shard=10")
            gain += sign * scores(held_out, "--model", model)["f1"]
    assert gain > 0


@pytest.mark.parametrize("kind", KINDS)
def test_labels_that_are_given_are_held(kind):
    model = train(tagged_text(100), "--type", kind)
    free = "dt1 DT ?\nnn1 NN _\nvb1 VB ?\n"
    assert predict(model, free, "--hold").split()[3::4] == ["B-NP", "I-NP", "B-VP"]
    held = "dt1 DT ?\nnn1 NN I-VP\nvb1 VB ?\n"
    assert predict(model, held, "--hold").split()[3::4][:2] == ["B-VP", "I-VP"]
    assert predict(model, held).split()[3::4] == ["B-NP", "I-NP", "B-VP"]
    against_scheme = ". . O\nnn1 NN I-NP\nvb1 VB ?\n\n" + free
    printed = predict(model, against_scheme, "--hold", "--confidence").split()
    assert printed[3::5] == ["O", "I-NP", "B-VP", "B-NP", "I-NP", "B-VP"] and float(printed[9]) > 0.9999
    assert "lacks the labels B-X" in refusal(
        "predict-mp", "--model", model, "--hold", "--input", write("x", "a b B-X\n")
    )

    tagger, X, given = perceptron.Predictor(model), [[("dt1", "DT"), ("nn1", "NN")]], [[None, "I-VP"]]
    assert tagger.predict(X * 2001, held=given * 2001) == [["B-VP", "I-VP"]] * 2001
    assert tagger.predict_proba(X, held=given)[0][0]["B-VP"] == pytest.approx(1)


def test_python_takes_none_for_a_gap():
    X, y = [[{"w": "a"}, {"w": "b"}], [{"w": "b"}], [{"w": "c"}]], [["X", None], ["Y"], [None]]
    crf = perceptron.CRF().fit(X, y, X, y)
    assert (crf.classes_, crf.attributes_.count("w:c"), crf.score(X, y)) == (["X", "Y"], 0, 1)
