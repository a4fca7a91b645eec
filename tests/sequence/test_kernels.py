"""The epoch, the mix and Viterbi, each beside a plain twin. Small dyadic numbers keep every sum exact."""

import itertools
import random
from collections import defaultdict

import numpy as np
import pytest

from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.learners.perceptron.kernels.perceptron import CHANGE_WIDTH, Epoch, mix
from perceptron.linear.kernels.table import INSTRUCTION_SETS, WeightTable
from perceptron.sequence.kernels.lattice import best_labels
from tests.kernel_shards import as_shard

RECORDS, FEATURES, MODEL_ROWS = 8, 12, 40
# The features, by their ids in the shard.
BIAS, TRANSITIONS = 0, 1
TOKEN_FEATURES = range(2, 9)
PAIR_FEATURES = range(9, FEATURES)
# With fewer labels than these, a table keeps every feature's weights dense.
LABELS_FOR_SPARSE_PAIRS, LABELS_FOR_SPARSE_ROWS = 17, 257


def pair(previous, label):
    """The column of the weight for two neighbouring labels. That of a single label is the label itself."""
    return (previous + 1) << 16 | label


def offsets(lists):
    return np.cumsum([0, *map(len, lists)]).astype(np.uint32)


class Case:
    """A random shard and model. `model` maps (feature, column) to a weight.

    In a `sparse` case the features have from no weights to many, so a table with enough labels has both forms of slot.
    """

    def __init__(self, seed, sequences, labels=None, longest=4, exact=True, sparse=False):
        rng = self.rng = random.Random(seed)
        self.labels = labels or rng.randint(2, 4)
        self.sequences = sequences
        self.exact = exact
        self.sparse = sparse
        self.bias = rng.choice([0, 1, 0.5])
        self.transitions = sequences and rng.random() < 0.8
        self.has_values = rng.random() < 0.5
        self.has_weights = rng.random() < 0.5
        self.has_pairs = sequences and (sparse or rng.random() < 0.5)
        self._draw_examples(longest)
        self._draw_shard()
        self._draw_model()

    def _draw_examples(self, longest):
        rng = self.rng
        lengths = [rng.randint(1, longest) if self.sequences else 1 for _ in range(RECORDS)]
        self.bounds = np.cumsum([0, *lengths]).astype(np.uint32)
        examples = range(sum(lengths))
        values = [1]
        if self.has_values:
            values = [-1, 0.5, 1, 2] if self.exact else [rng.gauss(0, 1) for _ in range(9)]
        self.features = [
            [(rng.choice(TOKEN_FEATURES), rng.choice(values)) for _ in range(rng.randrange(5))] for _ in examples
        ]
        self.pairs = [rng.sample(PAIR_FEATURES, rng.randrange(3) * self.has_pairs) for _ in examples]
        self.gold = [rng.randrange(self.labels) for _ in examples]
        self.weights = [rng.choice([0, 0.5, 1, 2]) if self.has_weights else 1 for _ in examples]

    def _draw_shard(self):
        """The shard numbers its features and labels otherwise than the model does."""
        rng = self.rng
        ids = rng.sample(range(FEATURES), FEATURES)
        rows = sorted(rng.sample(range(MODEL_ROWS), FEATURES))
        rows[ids.index(rng.randrange(2, FEATURES))] = MISSING  # as if cut by MIN_COUNT
        self.row = {feature: row for feature, row in zip(ids, rows, strict=True) if row != MISSING}
        label_map = rng.sample(range(self.labels), self.labels)
        integers = {
            "ids": ids,
            "rows": rows,
            "label_map": label_map,
            "labels": [label_map.index(label) for label in self.gold],
            "offsets": offsets(self.features),
            "features": [feature for each in self.features for feature, _ in each],
        }
        if self.sequences:
            integers["bounds"] = self.bounds
        if self.has_pairs:
            integers["pair_offsets"] = offsets(self.pairs)
            integers["pairs"] = sum(self.pairs, [])
        self.shard = {name: np.array(array, np.uint32) for name, array in integers.items()}
        if self.has_values:
            self.shard["values"] = np.array([value for each in self.features for _, value in each], np.float32)
        if self.has_weights:
            self.shard["weights"] = np.array(self.weights, np.float32)

    def _draw_model(self):
        rng = self.rng
        self.model = defaultdict(float)
        for feature in self.row:
            columns = range(self.labels)
            if feature == TRANSITIONS or feature in PAIR_FEATURES:
                is_used = self.transitions if feature == TRANSITIONS else self.has_pairs
                columns = [pair(previous, label) for previous in columns for label in columns] if is_used else []
            share = rng.choice([0, 0.02, 0.06, 0.08, 0.3]) if self.sparse else 0.6
            for column in columns:
                if rng.random() < share:
                    self.model[feature, column] = rng.randint(-8, 8) / 4 if self.exact else rng.gauss(0, 1)

    def table(self, *instructions):
        cells = {self.row[feature] << 32 | column: weight for (feature, column), weight in self.model.items()}
        cells |= {row << 32: 9 for row in range(MODEL_ROWS) if row not in self.row.values()}  # of other shards
        keys = sorted(cells)
        weights = np.array([cells[key] for key in keys], np.float32)
        shard = as_shard(self.shard)
        return WeightTable(shard, np.array(keys, np.uint64), weights, self.labels, self.bias, *instructions)

    def terms(self, example, previous, label):
        """The (feature, column, value) that a token's label, and the step to it, add to the score."""
        terms = [(feature, label, value) for feature, value in [(BIAS, self.bias), *self.features[example]]]
        if previous is not None:
            terms += [(f, pair(previous, label), 1) for f in [TRANSITIONS] * self.transitions + self.pairs[example]]
        return [term for term in terms if term[0] in self.row]

    def score(self, first, path):
        steps = enumerate(itertools.pairwise([None, *path]), first)
        return sum(self.model.get((f, c), 0) * value for at, step in steps for f, c, value in self.terms(at, *step))

    def best(self, record, handicap=lambda example, label: 0, allowed=lambda path: True):
        """By brute force. Of equal paths, the one with the lower label at the last place where they differ."""
        first, end = map(int, self.bounds[record : record + 2])

        def total(path):
            return self.score(first, path) - sum(handicap(at, label) for at, label in enumerate(path, first))

        paths = (path[::-1] for path in itertools.product(range(self.labels), repeat=end - first))
        return max(filter(allowed, paths), key=total)


def twin_epoch(case, order, class_weights, margin):
    """{cell: (how far it moved, the mean of that after each step)}, and how many tokens were wrong."""

    def handicap(example, label):
        squared_length = case.bias**2 + sum(value**2 for _, value in case.features[example])
        return margin * squared_length * (label == case.gold[example])

    start, summed, wrong = dict(case.model), defaultdict(float), 0
    for record in order:
        path, first = case.best(record, handicap), int(case.bounds[record])
        gold = case.gold[first : first + len(path)]
        wrong += sum(a != b for a, b in zip(path, gold, strict=True))
        for sign, labels in (1, gold), (-1, path):
            for at, step in enumerate(itertools.pairwise([None, *labels]), first):
                for feature, column, value in case.terms(at, *step):
                    case.model[feature, column] += sign * value * case.weights[at] * class_weights[case.gold[at]]
        for cell, weight in case.model.items():
            summed[cell] += weight - start.get(cell, 0)
    return {
        case.row[cell[0]] << 32 | cell[1]: (case.model[cell] - start.get(cell, 0), total / len(order))
        for cell, total in summed.items()
    }, wrong


def test_an_epoch_takes_a_gap_to_have_the_label_of_the_best_path_that_fits():
    updates = 0
    for seed in range(60):
        case = Case(seed, sequences=True)
        first, end = map(int, case.bounds[:2])
        gaps = [example for example in range(first, end) if case.rng.random() < 0.5]
        case.shard["labels"][gaps] = MISSING
        cells, changes, wrong = Epoch(case.table(), np.ones(case.labels, np.float32), case.transitions).run(
            np.zeros(1, np.uint32), 0
        )

        def fits(path, case=case, gaps=gaps):
            return all(example in gaps or label == case.gold[example] for example, label in enumerate(path))

        case.gold[first:end] = case.best(0, allowed=fits)
        expected, expected_wrong = twin_epoch(case, [0], [1] * case.labels, 0)
        moves = {cell: final for cell, final in zip(cells, changes[::CHANGE_WIDTH], strict=True) if final}
        assert (moves, wrong) == ({cell: final for cell, (final, _) in expected.items() if final}, expected_wrong)
        updates += bool(gaps and moves)
    assert updates > 10


def check_epoch(case, table, margin, passes=1):
    """Trains the table, and the case's model by the twin, and compares what they report."""
    order = case.rng.sample(range(RECORDS), RECORDS) * passes
    class_weights = case.rng.choices([0.5, 1, 2], k=case.labels)
    epoch = Epoch(table, np.array(class_weights, np.float32), case.transitions)
    cells, changes, wrong = epoch.run(np.array(order, np.uint32), margin)
    expected, expected_wrong = twin_epoch(case, order, class_weights, margin)
    changes = np.reshape(changes, (-1, CHANGE_WIDTH))
    found = {cell: (final, mean) for cell, (final, mean, *_) in zip(cells, changes.tolist(), strict=True)}
    assert list(cells) == sorted(found)
    assert {c: v for c, v in found.items() if any(v)} == {c: v for c, v in expected.items() if any(v)}
    assert wrong == expected_wrong > 0
    assert (changes[:, 2] == 1).all()


@pytest.mark.parametrize("sequences", [False, True])
@pytest.mark.parametrize("margin", [0, 0.5])
def test_an_epoch_equals_its_twin(sequences, margin):
    for seed in range(25):
        case = Case(seed, sequences, longest=3)
        check_epoch(case, case.table(), margin)


@pytest.mark.parametrize(("sequences", "labels"), [(True, LABELS_FOR_SPARSE_PAIRS), (False, LABELS_FOR_SPARSE_ROWS)])
def test_an_epoch_equals_its_twin_while_lists_grow_and_turn_dense(sequences, labels):
    for seed in range(12):
        case = Case(seed, sequences, labels, longest=2, sparse=True)
        table = case.table()
        check_epoch(case, table, margin=0.5, passes=2)
        examples = range(len(case.gold))
        assert list(table.label_scores()) == [case.score(at, [y]) for at in examples for y in range(labels)]
        if sequences:
            assert list(best_labels(table)) == [label for record in range(RECORDS) for label in case.best(record)]


@pytest.mark.parametrize("momentum", [0, 0.6])
def test_the_mix_equals_its_twin(momentum):
    rng = np.random.default_rng(0)
    divisors, extrapolations = rng.uniform(1, 4, (2, 4)).astype(np.float32)
    for old_count, changed_count in (0, 0), (0, 9), (9, 0), (30, 30):
        old, changed = (np.sort(rng.permutation(50)[:n]).astype(np.uint64) << 31 for n in (old_count, changed_count))
        state = {name: rng.normal(size=old_count).astype(np.float32) for name in ("weight", "current", "velocity")}
        changes = rng.normal(size=(changed_count, CHANGE_WIDTH)).astype(np.float32)
        changes[:, 2] = rng.integers(1, 5, changed_count)
        cells, *mixed = mix(old, *state.values(), changed, changes.ravel(), divisors, extrapolations, momentum, 0.25)
        was = dict(zip(old.tolist(), zip(*state.values(), strict=True), strict=True))
        moved = dict(zip(changed.tolist(), changes, strict=True))
        assert list(cells) == sorted(was | moved)
        for at, cell in enumerate(cells):
            (average, current, velocity), (final, mean, movers) = was.get(cell, (0, 0, 0)), moved.get(cell, (0, 0, 1))
            divisor, extrapolation = divisors[int(movers) - 1], extrapolations[int(movers) - 1]
            velocity = momentum * velocity + (final + extrapolation * (final - mean)) / divisor
            expected = 0.75 * average + 0.25 * (current + mean / divisor), current + velocity, velocity
            assert [column[at] for column in mixed] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("labels", "longest", "seeds"), [(1, 3, 2), (2, 6, 10), (3, 4, 10), (17, 2, 2), (33, 2, 1)])
def test_viterbi_equals_brute_force(labels, longest, seeds):
    for seed in range(seeds):
        case = Case(seed, True, labels, longest)
        assert list(best_labels(case.table())) == [label for record in range(RECORDS) for label in case.best(record)]


@pytest.mark.parametrize(("labels", "longest", "seeds"), [(LABELS_FOR_SPARSE_PAIRS, 3, 2), (33, 2, 2)])
def test_viterbi_equals_brute_force_on_sparse_weights(labels, longest, seeds):
    for seed in range(seeds):
        case = Case(seed, True, labels, longest, sparse=True)
        assert list(best_labels(case.table())) == [label for record in range(RECORDS) for label in case.best(record)]


@pytest.mark.parametrize(("labels", "longest", "sparse"), [(3, 4, False), (LABELS_FOR_SPARSE_PAIRS, 2, True)])
def test_viterbi_finds_the_best_path_without_a_forbidden_step(labels, longest, sparse):
    edge = labels
    for seed in range(20):
        case = Case(seed, True, labels, longest, sparse=sparse)
        table = np.random.default_rng(seed).random((labels + 1, labels + 1)) < 0.6
        table[0, 0] = table[0, edge] = table[edge, 0] = True

        def allowed(path, table=table):
            return all(table[step] for step in itertools.pairwise([edge, *path, edge]))

        expected = [label for record in range(RECORDS) for label in case.best(record, allowed=allowed)]
        weights = case.table()
        assert list(best_labels(weights, table.view(np.uint8))) == expected
        assert best_labels(weights) == best_labels(case.table()), "the constraints must not stay in the table"


@pytest.mark.parametrize("labels", [2, 16, 17, 50])
def test_label_scores_are_sums_of_weights(labels):
    case = Case(labels, False, labels)
    assert list(case.table().label_scores()) == [case.score(at, [y]) for at in range(RECORDS) for y in range(labels)]


@pytest.mark.parametrize("instructions", INSTRUCTION_SETS)
def test_sparse_and_dense_weights_give_the_same_bytes(instructions):
    """The numbers are not exact here, so the order of each sum shows."""

    def results(case):
        table = case.table(instructions)
        size = table.weight_bytes
        epoch = Epoch(table, np.ones(case.labels, np.float32), case.transitions)
        cells, changes, _ = epoch.run(np.arange(RECORDS, dtype=np.uint32), 0.3)
        return size, (bytes(cells), bytes(changes), bytes(table.label_scores()), bytes(best_labels(table)))

    for seed in range(4):
        case = Case(seed, True, LABELS_FOR_SPARSE_ROWS, longest=30, exact=False, sparse=True)
        sparse_size, sparse = results(case)
        labels = range(case.labels)
        columns = [*labels, *(pair(previous, label) for previous in labels[:20] for label in labels)]
        case.model = dict.fromkeys(itertools.product(case.row, columns), 0.0) | case.model
        dense_size, dense = results(case)
        assert sparse_size < dense_size
        assert sparse == dense


@pytest.mark.skipif(len(INSTRUCTION_SETS) == 1, reason="this processor has one instruction set")
@pytest.mark.parametrize("labels", [3, 16, 17, 33, 49])
def test_every_instruction_set_gives_the_same_bytes(labels):
    def results(case, instructions):
        epoch = Epoch(case.table(instructions), np.ones(labels, np.float32), case.transitions)
        cells, changes, _ = epoch.run(np.arange(RECORDS, dtype=np.uint32), 0.3)
        table = case.table(instructions)
        return bytes(cells), bytes(changes), bytes(table.label_scores()), bytes(best_labels(table))

    for seed in range(4):
        case = Case(seed, True, labels, longest=30, exact=False)
        assert len({results(case, instructions) for instructions in INSTRUCTION_SETS}) == 1


def tiny_table(features, labels, weights, value=1, sequences=True):
    """A sentence, or rows, of two labels. Each example has one feature. A feature's row in the model is its id."""
    count = max(features) + 1
    arrays = {"ids": range(count), "rows": range(count), "label_map": [0, 1], "labels": labels}
    arrays |= {"offsets": range(len(features) + 1), "features": features}
    if sequences:
        arrays["bounds"] = [0, len(features)]
    arrays = {name: np.array(items, np.uint32) for name, items in arrays.items()}
    arrays["values"] = np.full(len(features), value, np.float32)
    cells = np.array([feature << 32 | column for feature, column in weights], np.uint64)
    return WeightTable(as_shard(arrays), cells, np.array(list(weights.values()), np.float32), 2, 0)


def changed_cells(table, **options):
    cells, _, _ = Epoch(table, np.ones(2, np.float32), True, **options).run(np.zeros(1, np.uint32), 0)
    return {(cell >> 32, cell & 0xFFFFFFFF) for cell in cells}


def test_a_dropped_feature_b_gets_no_update_but_the_transitions_do():
    def table():
        return tiny_table([TRANSITIONS, 2], [1, 1], {})

    others = {(2, 0), (2, 1), (TRANSITIONS, pair(0, 0)), (TRANSITIONS, pair(1, 1))}
    assert changed_cells(table(), ignores_feature_b=True) == others
    assert changed_cells(table()) == others | {(TRANSITIONS, 0), (TRANSITIONS, 1)}


def test_pair_weights_count_for_nothing_where_the_shard_lists_no_pair_features():
    weights = {(2, 1): 1, (2, pair(0, 0)): 9, (3, 1): 2, (3, pair(0, 0)): 9}
    assert list(best_labels(tiny_table([2, 3], [0, 0], weights))) == [1, 1]
    assert list(tiny_table([2, 3], [0, 0], weights, sequences=False).label_scores()) == [0, 1, 0, 2]


def test_in_rows_the_id_of_the_transitions_is_an_ordinary_feature():
    assert changed_cells(tiny_table([1], [1], {}, sequences=False), ignores_feature_b=True) == {(1, 0), (1, 1)}


@pytest.mark.parametrize(
    ("features", "weights", "sequences"),
    [
        ([2], {(2, 0): 1e30}, False),
        ([2], {(2, 1): -1e30}, False),
        ([2], {(2, 1): np.nan}, False),
        ([3, 2, 3], {(2, 1): -1e30}, True),  # a label that is not on the best path
        ([2, 2], {(2, 1): 2e23}, True),  # each token's score is finite, but not their sum
    ],
)
def test_a_score_that_is_not_finite_stops_the_epoch(features, weights, sequences):
    with pytest.raises(OverflowError):
        changed_cells(tiny_table(features, [0] * len(features), weights, 1e15, sequences))


def test_a_score_near_the_limit_does_not_stop_the_epoch():
    assert changed_cells(tiny_table([2], [0], {(2, 1): 3e23}, 1e15)) == {(2, 0), (2, 1)}


@pytest.mark.parametrize("change", [(3e38, 0, 1), (0, 3e38, 1), (np.nan, 0, 1), (0, -np.inf, 1)])
def test_a_weight_that_is_not_finite_stops_the_mix(change):
    cells, large, zero = np.zeros(1, np.uint64), np.full(1, 3e38, np.float32), np.zeros(1, np.float32)
    with pytest.raises(OverflowError):
        mix(cells, zero, large, zero, cells, np.array(change, np.float32), zero + 1, zero, 0, 0.5)


def test_best_labels_refuses_rows_and_constraints_of_the_wrong_shape():
    with pytest.raises(ValueError, match="not sentences"):
        best_labels(tiny_table([2], [0], {}, sequences=False))
    with pytest.raises(ValueError, match="shape"):
        best_labels(tiny_table([2], [0], {}), np.ones((2, 2), np.uint8))
