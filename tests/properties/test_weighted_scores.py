"""In every score, a row of weight 2 is two rows, and a row of weight 0 is no row."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.cli.tools import call, predict, refusal, scores, train
from tests.support import tagged_text


def table(seed, rows=120):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows).round(2), "z": rng.integers(5, size=rows)})
    signal = frame.x + rng.normal(size=rows)
    labels = {"two": (signal > 0).astype(int), "three": np.digitize(signal, [-1, 1]), "n": rng.poisson(np.exp(frame.x))}
    return frame.assign(**labels, w=rng.integers(4, size=rows))


def assert_alike(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = [found[key] for key in expected], list(expected.values())
    if isinstance(expected, list):
        for each, other in zip(found, expected, strict=True):
            assert_alike(each, other)
    else:
        assert found == (pytest.approx(expected, rel=1e-12) if isinstance(expected, float) else expected)


def assert_same_scores(weighted, repeated):
    found, expected = (scores(text, "--model", "model") for text in (weighted, repeated))
    assert found.pop("examples") < expected.pop("examples")
    assert_alike(found, expected)


LEARNERS = [
    ("two", "mp"),
    ("two", "logistic"),
    ("three", "tron"),
    ("three", "forest --trees 10"),
    ("n", "regression"),
    ("n", "lbfgs --loss poisson"),
    ("", "kmeans+fuzzy+pca --k 3 --components 1"),
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("label", "learner"), LEARNERS)
def test_tables(label, learner, seed):
    flags = "--format", "csv", "--formula", f"{label} ~ x + z", "--weight", "w", "--type", *learner.split()
    train(table(99).to_csv(index=False), *flags)
    rows = table(seed)
    rows.loc[0, ["x", "two", "n", "w"]] = 1e6, 7, 10**6, 0  # an outlier, with a label that the model lacks
    repeated = rows.loc[rows.index.repeat(rows.w)].drop(columns="w")
    assert_same_scores(rows.to_csv(index=False), repeated.to_csv(index=False))


@pytest.mark.parametrize("learner", ["mp", "crf"])
def test_sentences(learner):
    def sentences(seed):
        tokens = [[line.split() for line in each.split("\n")] for each in tagged_text(30, seed).strip().split("\n\n")]
        return ["".join(f"{label}\t{word}\n" for word, _, label in each) + "\n" for each in tokens]

    train("".join(sentences(0)), "--format", "crfsuite", "--type", learner)
    pairs = list(zip(np.random.default_rng(0).integers(4, size=30).tolist(), sentences(1), strict=True))
    weighted = "".join(f"@weight:{weight}\n{text}" for weight, text in pairs)
    assert_same_scores(weighted, "".join(text * weight for weight, text in pairs))


def test_clicks_as_counts_are_scored_as_scikit_learn_scores_them():
    rng = np.random.default_rng(0)
    clicks = rng.binomial(1000, rng.uniform(0.01, 0.2, 30))
    text = "".join(f"1 {count} | ad{ad}\n0 {1000 - count} | ad{ad}\n" for ad, count in enumerate(clicks))
    lines = predict(train(text, "--type", "tron"), text, "--scores").splitlines()[1:]
    chances, labels = [float(line.split()[-1]) for line in lines], [1, 0] * 30
    weights = np.column_stack([clicks, 1000 - clicks]).ravel()
    found = scores(text, "--model", "model")
    assert 0.6 < found["auc"] == pytest.approx(metrics.roc_auc_score(labels, chances, sample_weight=weights))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(labels, chances, sample_weight=weights), rel=1e-5)


def test_a_row_of_weight_0_is_no_mistake_and_nothing_to_score():
    train("a | x\nb | y\n", "--type", "logistic")
    assert scores("a | x\na 0 | y\n", "--model", "model", "--errors", 5)["errors"] == []
    assert "weight 0" in refusal("eval-mp", "--model", "model", "--input", "-", stdin="a 0 | x\n")


def test_sums_of_weights_are_printed_briefly():
    train("a | x\nb | y\n", "--type", "logistic")
    printed = call("eval-mp", "--model", "model", "--input", "-", stdin="a 0.1 | x\nb 3 | y\n").stdout
    assert [line.split()[-1] for line in printed.splitlines() if "FB1" in line] == ["0.1", "3"]
