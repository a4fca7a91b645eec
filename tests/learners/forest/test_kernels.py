"""Every node, vote and importance of a forest, against brute force on the rows that each tree drew."""

from itertools import count, product
from types import SimpleNamespace

import numpy as np
import pytest

from perceptron.core.kernels.hashing import derive_seed
from perceptron.learners.forest.kernels.growing import UNIT, Grower, add_up
from perceptron.learners.forest.kernels.out_of_bag import share_wrong
from perceptron.learners.forest.kernels.trees import Trees
from perceptron.learners.forest.kernels.variables import Columns, Rows
from tests.kernel_shards import as_shard

LEAF, MISSING_LEFT, MISSING_RIGHT, LEVELS = range(4)
WORD = 2**64 - 1
# Four numeric columns and a category. Feature 0 is the bias, 1 to 4 are the numbers, and then come these two.
COLUMN_KEYS = np.array([101, 102, 103, 104, 0], np.uint64)
MISSING_NUMBER, FIRST_LEVEL = 5, 6


def random_below(seed, n, bound):
    """The kernels' nth random number from this seed."""
    word = seed + (n + 1) * 0x9E3779B185EBCA87 & WORD
    word = (word ^ word >> 33) * 0xC2B2AE3D27D4EB4F & WORD
    word = (word ^ word >> 29) * 0x165667B19E3779F9 & WORD
    return (word ^ word >> 32) * bound >> 64


def table_shard(cells, labels, weights):
    """A feature's id is also its row in the model, and its key is 100 more. A level is its feature's id."""
    features = np.where(np.isnan(cells), MISSING_NUMBER, [1, 2, 3, 4, 0])
    features[:, 4] = cells[:, 4]
    values = np.where(np.isnan(cells) | (COLUMN_KEYS == 0), 1, cells)
    ids = np.arange(features.max() + 1)
    arrays = {"offsets": 5 * np.arange(len(cells) + 1), "features": features.ravel(), "ids": ids, "rows": ids}
    arrays |= {"labels": labels, "label_map": np.arange(labels.max() + 1)}
    arrays = {name: array.astype(np.uint32) for name, array in arrays.items()}
    arrays |= {"values": values.ravel().astype(np.float32), "weights": weights.astype(np.float32)}
    return as_shard(arrays | {"keys": (ids + 100).astype(np.uint64)})


class Case:
    """A random table, and a forest on it. Every row has its own weight, by which it is found in the trees' order."""

    def __init__(self, seed, rows, label_count, levels, **options):
        rng = np.random.default_rng(seed)
        cells = np.column_stack([rng.integers(0, most, rows) for most in (3, 90, 10**6, 20, levels)]).astype(float)
        cells[rng.random(rows) < 0.2, 3] = np.nan
        signal = cells[:, 1] / 90 + np.isnan(cells[:, 3]) + cells[:, 4] % 2 + rng.random(rows)
        labels, weights = (signal * 1.5).astype(int) % label_count, 1 + rng.permutation(rows) / 1024
        cells[:, 1] -= 45
        cells[:, 4] += FIRST_LEVEL
        self.shard, self.label_count = table_shard(cells, labels, weights), label_count
        self.options = {"trees": 2, "mtry": 5, "min_leaf": 1, "max_depth": 99} | options
        self.columns = Columns([self.shard], COLUMN_KEYS, 5)
        costs = np.where(np.arange(label_count) == 1, 6.0, 1.0)
        self.grower = Grower(self.columns, costs, *(self.options[name] for name in ("mtry", "min_leaf", "max_depth")))
        for tree in range(self.options["trees"]):
            self.grower.grow(derive_seed(0, tree))
        self.arrays = self.grower.tree_arrays()

        by_weight = {weight: row for row, weight in enumerate(weights)}
        self.order = [by_weight[weight] for weight in self.columns.weights]
        self.cells, self.labels, self.weights = cells[self.order], labels[self.order], weights[self.order]
        sources = {name: iter(array) for name, array in self.arrays.items()}
        self.trees = [read_tree(sources, label_count) for _ in range(self.options["trees"])]
        assert not any(list(source) for source in sources.values())

    def bag(self, tree):
        """[rows, labels]: each row's weight in the tree, under its label."""
        rows, numbers = len(self.labels), count()
        chances = self.weights * np.where(self.labels == 1, 6, 1)
        chances /= chances.sum()
        points = [random_below(derive_seed(0, tree), next(numbers), 2**53) / 2**53 for _ in range(rows)]
        weights = np.bincount(np.searchsorted(chances.cumsum(), points), minlength=rows).astype(float)
        for heavy in np.flatnonzero(rows * chances > 2.3):
            weights[heavy] *= 1 / 0.9 if random_below(derive_seed(0, tree), next(numbers), 10) else 0
        return np.eye(self.label_count)[self.labels] * weights[:, None]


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
        """Whether each goes left."""
        if kind == LEVELS:
            return np.isin(cells, value)
        return np.where(np.isnan(cells), kind == MISSING_LEFT, cells <= value)

    return variable, test, read_tree(sources, label_count), read_tree(sources, label_count)


def shares_for(tree, cells):
    """[rows, labels]: the shares of the leaf that each row reaches."""
    if not isinstance(tree, tuple):
        return np.tile(tree, (len(cells), 1))
    variable, test, left, right = tree
    goes_left = test(cells[:, variable])
    on_left, on_right = shares_for(left, cells[goes_left]), shares_for(right, cells[~goes_left])
    shares = np.empty((len(cells), on_left.shape[1]))
    shares[goes_left] = on_left
    shares[~goes_left] = on_right
    return shares


def impurity(weights):
    """Gini's, times the weight."""
    total = weights.sum(axis=-1)
    return total - (weights**2).sum(axis=-1) / total


def gains(masks, bag, min_leaf):
    """The fall in impurity of each split that is allowed. `masks` is [splits, rows], true for those that go left."""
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
        assert test(np.array(np.nan)) == (margin > 0) or abs(margin) < 1e-9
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
    assert np.divide(case.grower.impurity(), UNIT) == pytest.approx(importance, abs=1e-6)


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
            lost[variable] += np.average(before * 1.0 - after, weights=weights)
    error = np.average(votes.argmax(axis=1) != case.labels, weights=case.weights * votes.any(axis=1))
    assert np.divide(case.grower.votes(), UNIT) == pytest.approx(votes.ravel(), abs=1e-6)
    assert share_wrong(case.grower.votes(), case.columns.labels, case.columns.weights) == pytest.approx(error)
    assert np.divide(case.grower.permutation(), UNIT) == pytest.approx(lost, abs=1e-6)
    expected = np.sum([shares_for(tree, case.cells) for tree in case.trees], axis=0)
    predicted = trees_of(case.arrays, 5, label_count).votes(Rows(case.shard, COLUMN_KEYS))
    assert np.reshape(predicted, (-1, label_count))[case.order] == pytest.approx(expected, abs=1e-6)


def test_sums_add_up_and_no_rows_have_no_error():
    assert list(add_up([np.array([1, -2]), np.array([2**40, 5])])) == [2**40 + 1, 3]
    assert share_wrong(np.zeros(0, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32)) is None


def test_no_tree_is_added_under_arrays_that_were_handed_out():
    with pytest.raises(RuntimeError):
        Case(0, 80, 2, 6).grower.grow(1)


def trees_of(arrays, variable_count=5, label_count=2):
    return Trees(variable_count, label_count, SimpleNamespace(**arrays))


def test_arrays_that_do_not_describe_trees_are_refused():
    arrays = {name: np.array(array) for name, array in Case(0, 80, 2, 6).arrays.items()}
    trees_of(arrays)
    faults = [(arrays, 4, 2), (arrays, 5, 1)]
    for name, array in arrays.items():
        faults.append((arrays | {name: array[:-1]}, 5, 2))
        faults.append((arrays | {name: np.append(array, array[-1:])}, 5, 2))
    for kind in 4, 255:
        faults.append((arrays | {"kinds": np.where(arrays["kinds"] == MISSING_LEFT, kind, arrays["kinds"])}, 5, 2))
    faults.append((arrays | {"leaf_shares": arrays["leaf_shares"] * np.nan}, 5, 2))
    for fault in faults:
        with pytest.raises(ValueError, match="do not describe trees"):
            trees_of(*fault)
    for name, array in arrays.items():
        with pytest.raises(ValueError, match="dtype mismatch"):
            trees_of(arrays | {name: np.zeros(len(array), np.uint16)})


def test_even_a_lone_leaf_needs_a_variable():
    arrays = {name: np.array(array[:0]) for name, array in Case(0, 80, 2, 6).arrays.items()}
    arrays |= {"kinds": np.array([LEAF], np.uint8), "leaf_sizes": np.zeros(1, np.uint32)}
    trees_of(arrays, variable_count=1)
    with pytest.raises(ValueError, match="do not describe trees"):
        trees_of(arrays, variable_count=0)


def test_rows_with_other_variables_than_the_trees_are_refused():
    case = Case(0, 80, 2, 6)
    with pytest.raises(ValueError, match="one column for each variable"):
        trees_of(case.arrays, variable_count=6).votes(Rows(case.shard, COLUMN_KEYS))
    with pytest.raises(ValueError, match="not one of the variables"):
        trees_of(case.arrays).votes(Rows(case.shard, COLUMN_KEYS[:0]))


def test_mutated_arrays_are_refused_or_give_votes_in_range():
    case, rng = Case(1, 40, 2, 6), np.random.default_rng(0)
    rows, accepted = Rows(case.shard, COLUMN_KEYS), 0
    for _ in range(1000):
        arrays = {name: np.array(array) for name, array in case.arrays.items()}
        array = arrays[rng.choice(list(arrays))]
        if rng.random() < 0.5:
            rng.shuffle(array)
        else:
            array.view(np.uint8)[rng.integers(array.nbytes)] = rng.choice([0, 1, 2, 3, 4, 127, 255])
        try:
            trees = trees_of(arrays)
        except ValueError:
            continue
        accepted += 1
        assert np.all(np.asarray(trees.votes(rows)) >= 0)
    assert 0 < accepted < 1000
