"""Every node, vote and importance of a forest, against brute force on the rows that each tree drew."""

from itertools import product

import numpy as np
import pytest

from perceptron.core.kernels.hashing import derive_seed
from perceptron.core.kernels.names import split_names
from perceptron.data.dataset import build_schema, index
from perceptron.forest.kernels.trees import ARRAYS, Trees
from perceptron.forest.kernels.variables import Columns
from perceptron.learning.model_files import model_for
from perceptron.learning.training import new_learner, train
from tests.support import read_shard

LEAF, MISSING_LEFT, MISSING_RIGHT, LEVELS = range(4)
WORD = 2**64 - 1


def random_below(seed, n, bound):
    word = seed + (n + 1) * 0x9E3779B185EBCA87 & WORD
    word = (word ^ word >> 33) * 0xC2B2AE3D27D4EB4F & WORD
    word = (word ^ word >> 29) * 0x165667B19E3779F9 & WORD
    return (word ^ word >> 32) * bound >> 64


class Case:
    """A random table, and a forest on it. Every row has its own weight, by which it is found in the trees' order."""

    def __init__(self, seed, rows, label_count, levels, **options):
        rng = np.random.default_rng(seed)
        cells = np.column_stack([rng.integers(0, most, rows) for most in (3, 90, 10**6, 20, levels)]).astype(float)
        cells[rng.random(rows) < 0.2, 3] = np.nan
        signal = cells[:, 1] / 90 + np.isnan(cells[:, 3]) + cells[:, 4] % 2 + rng.random(rows)
        labels, weights = (signal * 1.5).astype(int) % label_count, 1 + rng.permutation(rows) / 1024
        lines = [",".join(map(str, row)) for row in np.column_stack([labels, weights, cells])]
        text = "\n".join(["y,w,a,b,c,d,e", *lines])
        reader, self.shard = read_shard(text, "table.csv", formula="y ~ a + b + c + d + C(e)", weight="w")
        self.options = {"trees": 2, "mtry": 5, "min_leaf": 1, "max_depth": 99, "class_weight": "1=3"} | options
        self.model = train(new_learner("forest", self.options, 0, "adaptive", None), reader, [self.shard], 1)

        for column, (mean, scale) in enumerate(reader.spec["scaling"][:4]):
            cells[:, column] = ((cells[:, column] - mean) / scale).astype(np.float32)
        names = split_names(self.model["names"], self.model["name_ends"])
        cells[:, 4] = [names.index(f"e={level:.0f}") for level in cells[:, 4]]
        indexed = self.shard | index(self.shard, build_schema(reader, [self.shard], 1, None))
        by_weight = {weight: row for row, weight in enumerate(weights)}
        self.order = [by_weight[weight] for weight in Columns([indexed], self.model["column_keys"], 5).weights]
        self.cells, self.labels, self.weights = cells[self.order], labels[self.order], weights[self.order]
        sources = {name: iter(self.model[name]) for name in ARRAYS}
        self.trees = [read_tree(sources, label_count) for _ in range(self.options["trees"])]
        assert not any(list(source) for source in sources.values())

    def bag(self, tree):
        """[rows, labels]: each row's weight in the tree, under its label."""
        rows = len(self.labels)
        drawn = np.bincount([random_below(derive_seed(0, tree), n, rows) for n in range(rows)], minlength=rows)
        weights = drawn * self.weights * np.where(self.labels == 1, 3, 1)
        return np.eye(len(self.model.meta["labels"]))[self.labels] * weights[:, None]


def read_tree(sources, label_count):
    """A leaf is its shares, and a split is (variable, test, left, right)."""

    def take(name, count):
        return [next(sources[name]) for _ in range(count)]

    kind = next(sources["kinds"])
    if kind == LEAF:
        size, shares = next(sources["leaf_sizes"]), np.zeros(label_count)
        shares[take("leaf_labels", size)] = take("leaf_shares", size)
        return shares
    variable = next(sources["variables"])
    value = take("levels", next(sources["level_counts"])) if kind == LEVELS else next(sources["thresholds"])

    def test(cells):
        return (
            np.isin(cells, value) if kind == LEVELS else np.where(np.isnan(cells), kind == MISSING_LEFT, cells <= value)
        )

    return variable, test, read_tree(sources, label_count), read_tree(sources, label_count)


def shares_for(tree, cells):
    if not isinstance(tree, tuple):
        return np.tile(tree, (len(cells), 1))
    variable, test, left, right = tree
    goes_left = test(cells[:, variable])
    return np.vstack([shares_for(left, cells[goes_left]), shares_for(right, cells[~goes_left])])[
        np.argsort(np.argsort(~goes_left, kind="stable"))
    ]


def impurity(weights):
    """Gini's, times the weight."""
    total = weights.sum(axis=-1)
    return total - (weights**2).sum(axis=-1) / total


def gains(masks, bag, min_leaf):
    masks = masks[(min_leaf <= masks.sum(axis=1)) & (min_leaf <= (~masks).sum(axis=1))]
    left = masks @ bag
    return impurity(bag.sum(axis=0)) - impurity(left) - impurity(bag.sum(axis=0) - left)


def every_split(cells):
    for column in cells.T[:4]:
        below = column <= np.unique(column)[:, None]
        yield from [below, below | np.isnan(column)] if np.isnan(column).any() else [below]
    levels, places = np.unique(cells[:, 4], return_inverse=True)
    yield np.array([*product([False, True], repeat=len(levels))])[:, places]


def check_splits(tree, cells, bag, options, importance, depth=0):
    best = np.concatenate([gains(masks, bag, options["min_leaf"]) for masks in every_split(cells)])
    may_split = len(best) and np.count_nonzero(bag.sum(axis=0)) > 1 and depth < options["max_depth"]
    assert isinstance(tree, tuple) == bool(may_split)
    if not may_split:
        assert tree == pytest.approx(bag.sum(axis=0) / bag.sum())
        return
    variable, test, left, right = tree
    goes_left = test(cells[:, variable])
    (gain,) = gains(goes_left[None], bag, options["min_leaf"])
    assert gain == pytest.approx(best.max(), abs=1e-9)
    importance[variable] += gain
    if not np.isnan(cells[:, variable]).any():  # what the node never saw
        margin = bag[goes_left].sum() - bag[~goes_left].sum()
        assert test(np.array(np.nan)) == (margin > 0)
    for subtree, chosen in (left, goes_left), (right, ~goes_left):
        check_splits(subtree, cells[chosen], bag[chosen], options, importance, depth + 1)


# The search for levels is exact with two labels and no least leaf, or with two levels.
CASES = [(seed, 80, 2, 6, {}) for seed in range(3)] + [
    (3, 300, 4, 2, {}),
    (4, 200, 2, 2, {"min_leaf": 7}),
    (5, 200, 3, 2, {"min_leaf": 3, "max_depth": 3}),
    (6, 4300, 2, 3, {"max_depth": 2, "trees": 1}),
]


@pytest.mark.parametrize("seed, rows, label_count, levels, options", CASES)
def test_every_split_is_the_best_and_their_gains_are_the_importance(seed, rows, label_count, levels, options):
    case, importance = Case(seed, rows, label_count, levels, **options), np.zeros(5)
    for number, tree in enumerate(case.trees):
        bag, gained = case.bag(number), np.zeros(5)
        drawn = bag.any(axis=1)
        check_splits(tree, case.cells[drawn], bag[drawn], case.options, gained)
        importance += gained / bag.sum()
    assert case.model["impurity_importance"].tolist() == pytest.approx(importance / importance.sum(), abs=1e-6)


@pytest.mark.parametrize("seed, label_count, min_leaf", [(0, 2, 1), (1, 4, 1), (2, 3, 5)])
def test_predictions_out_of_bag_error_and_permutation_importance(seed, label_count, min_leaf):
    case = Case(seed, 250, label_count, 40, trees=5, mtry=2, min_leaf=min_leaf)
    votes, lost = np.zeros((250, label_count)), np.zeros(5)
    for number, tree in enumerate(case.trees):
        out = ~case.bag(number).any(axis=1)
        cells, labels, weights = case.cells[out], case.labels[out], case.weights[out]
        votes[out] += shares_for(tree, cells)
        for variable in range(5):
            permuted = cells.copy()
            shift = random_below(derive_seed(0, number) ^ WORD, variable, len(cells))
            permuted[:, variable] = np.roll(cells[:, variable], -shift)
            before, after = (shares_for(tree, each).argmax(axis=1) == labels for each in (cells, permuted))
            lost[variable] += np.average(before * 1.0 - after, weights=weights) / 5
    error = np.average(votes.argmax(axis=1) != case.labels, weights=case.weights * votes.any(axis=1))
    assert case.model.meta["out_of_bag_error"] == pytest.approx(error)
    assert case.model["permutation_importance"].tolist() == pytest.approx(lost, abs=1e-6)
    expected = np.mean([shares_for(tree, case.cells) for tree in case.trees], axis=0)
    assert model_for(case.model).predict(case.shard, True).scores[case.order] == pytest.approx(expected, abs=1e-6)


def test_arrays_that_would_lead_a_walk_astray_are_refused():
    arrays = Case(0, 80, 2, 6).model.arrays()
    Trees(5, 2, arrays)
    faults = [(5, 2, arrays | {name: arrays[name][:-1]}) for name in ARRAYS] + [(4, 2, arrays), (5, 1, arrays)]
    for fault in faults:
        with pytest.raises(ValueError, match="do not describe trees"):
            Trees(*fault)
