"""Regression forests, beside brute force and scikit-learn."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble

import perceptron
from perceptron import Predictor, RandomForestRegressor
from tests.cli.tools import scores, train


def friedman(seed, rows=800):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 6))
    return X, 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + rng.normal(size=rows)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def test_it_is_as_good_as_scikit_learn_s_and_knows_its_error():
    ours = RandomForestRegressor(100).fit(*friedman(0))
    theirs = ensemble.RandomForestRegressor(100, max_features=2, min_samples_split=5, random_state=0).fit(*friedman(0))
    assert rmse(ours, *friedman(1)) == pytest.approx(rmse(theirs, *friedman(1)), 0.04)
    assert ours.oob_rmse_ == pytest.approx(rmse(ours, *friedman(1)), 0.1)
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_, abs=0.02)
    # Permuting a variable with an effect of its own adds twice that effect's variance to the squared error.
    assert ours.permutation_importances_[3:] == pytest.approx([2 * 100 / 12, 0, 0], rel=0.25, abs=0.3)


@pytest.mark.parametrize("seed", range(5))
def test_a_stump_finds_the_best_division_of_levels(seed):
    means = np.random.default_rng(seed).normal(0, 1, 5) ** 3
    frame, y = pd.DataFrame({"level": np.repeat(list("abcde"), 4000)}), means.repeat(4000)
    predicted = RandomForestRegressor(1, max_depth=1).fit(frame, y).predict(frame)
    sides = [np.isin(range(5), left) for size in (1, 2) for left in combinations(range(5), size)]
    least = min(sum(means[side].var() * side.mean() for side in (left, ~left)) for left in sides)
    assert np.mean((predicted - y) ** 2) == pytest.approx(least, 0.02)


@pytest.mark.parametrize(("offset", "unit"), [(1.7e12, 1), (-5, 1e-9), (0, -1e9)])
def test_neither_the_labels_scale_nor_the_order_of_rows_matters(offset, unit):
    X, y = friedman(0, 300)
    frame, flags = pd.DataFrame(X, columns=list("abcdef")), ["--type", "forest", "--loss", "squared", "--trees", 30]
    plain = train(frame.assign(y=y).to_csv(index=False), *flags, "--formula", "y ~ .", model="plain")
    text = frame.assign(y=offset + unit * y).to_csv(index=False)
    moved = train(text, *flags, "--formula", "y ~ .")
    assert scores(text, "--model", moved)["rmse"] == pytest.approx(abs(unit) * rmse(Predictor(plain), frame, y), 0.05)
    other = train(frame.assign(y=y)[::-1].to_csv(index=False), *flags, "--formula", "y ~ .", "--shard", 3)
    assert Path(other).read_bytes() == Path(plain).read_bytes()
    assert (perceptron.load(plain).predict(frame) == Predictor(plain).predict(frame)).all()
