"""Weights decide which rows a tree draws."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from perceptron import RandomForest

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 4))
Y = (X[:, 0] + RNG.normal(size=3000) > 1.3).astype(int)
TRAIN, TEST = slice(1000), slice(1000, None)


def test_class_weights_move_predictions_as_far_as_in_scikit_learn():
    plain, ours, theirs = (
        forest.fit(X[TRAIN], Y[TRAIN]).predict(X[TEST]).mean()
        for forest in (
            RandomForest(40, n_shards=1),
            RandomForest(40, n_shards=1, class_weight={1: 20}),
            RandomForestClassifier(40, class_weight={0: 1, 1: 20}, random_state=0),
        )
    )
    assert ours > 2 * plain
    pytest.importorskip("sklearn", "1.9")  # whose earlier forests do not draw rows by weight
    assert ours == pytest.approx(theirs, abs=0.04)


def test_rows_that_nearly_every_draw_would_take_still_count_in_the_out_of_bag_error():
    is_rare = X[:, 1] + 3 * Y > 4.2
    weights = np.where(is_rare, 50, 1)
    forest = RandomForest(60, n_shards=1).fit(X[TRAIN], is_rare[TRAIN], weights[TRAIN])
    assert weights.max() / weights.mean() > 15
    on_new_rows = forest.score(X[TEST], is_rare[TEST], weights[TEST])
    assert forest.oob_score_ == pytest.approx(on_new_rows, abs=0.08)
