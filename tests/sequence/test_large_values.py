"""The perceptron on features whose values differ greatly in size."""

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score

import perceptron
from tests.cli.tools import predict, scores, train


def rows(seed, spread, count=1000):
    """A label, a huge value that is noise, and a small one that decides."""
    rng = np.random.default_rng(seed)
    small = rng.uniform(-1, 1, count)
    return list(zip((small > 0).astype(int), rng.normal(50_000, spread, count), small, strict=True))


def as_libsvm(rows):
    return "".join(f"{label} 1:{huge} 2:{small}\n" for label, huge, small in rows)


@pytest.mark.parametrize("mix", ["adaptive", "uniform"])
@pytest.mark.parametrize("spread", [100, 30_000])
def test_a_huge_noisy_value_does_not_drown_the_one_that_decides(spread, mix):
    model = train(as_libsvm(rows(0, spread)), "--mix", mix)
    assert scores(as_libsvm(rows(1, spread)), "--model", model)["accuracy"] > 0.98


def test_nor_does_it_among_the_features_of_a_token():
    def sentences(seed):
        return "".join(f"L{label}\thuge:{huge}\tsmall:{small}\n\n" for label, huge, small in rows(seed, 1000))

    model = train(sentences(0), "--format", "crfsuite")
    assert scores(sentences(1), "--model", model)["accuracy"] > 0.98


def test_the_confidence_does_not_shrink_with_a_huge_value():
    printed = predict(train(as_libsvm(rows(0, 100))), "1 1:50000 2:0.9\n", "--confidence")
    assert float(printed.split()[-1]) > 0.8


def test_measurements_in_their_own_units():
    assert cross_val_score(perceptron.Perceptron(n_shards=2, n_iter=30), *load_wine(return_X_y=True)).mean() > 0.9
