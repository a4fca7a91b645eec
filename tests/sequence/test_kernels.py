"""The epoch, the mix and the decoder, each beside a plain twin. Small dyadic numbers keep every sum exact."""

import itertools
import random
from collections import defaultdict

import numpy as np
import pytest

from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.linear.kernels.decoder import INSTRUCTION_SETS, Decoder
from perceptron.sequence.kernels.perceptron import CHANGE_WIDTH, Epoch, mix

FEATURES = 12
BIAS, TRANSITIONS = 0, 1


def pair(previous, label):
    return (previous + 1) << 16 | label


def offsets(lists):
    return np.cumsum([0, *map(len, lists)]).astype(np.uint32)


class Case:
    """A random shard and model. `model` maps (feature, column) to a weight."""

    def __init__(self, seed, sequences, labels=None, longest=4, exact=True):
        rng = self.rng = random.Random(seed)
        self.labels, self.sequences = labels or rng.randint(2, 4), sequences
        self.bias, self.transitions = rng.choice([0, 1, 0.5]), sequences and rng.random() < 0.8
        valued, weighted, paired = rng.random() < 0.5, rng.random() < 0.5, sequences and rng.random() < 0.5
        lengths = [rng.randint(1, longest) if sequences else 1 for _ in range(8)]
        self.bounds = np.cumsum([0, *lengths]).astype(np.uint32)
        examples = range(sum(lengths))
        values = [1] if not valued else [-1, 0.5, 1, 2] if exact else [rng.gauss(0, 1) for _ in range(9)]
        self.features = [[(rng.randrange(2, 9), rng.choice(values)) for _ in range(rng.randrange(5))] for _ in examples]
        self.pairs = [rng.sample(range(9, FEATURES), rng.randrange(3) * paired) for _ in examples]
        self.gold = [rng.randrange(self.labels) for _ in examples]
        self.weights = [rng.choice([0, 0.5, 1, 2]) if weighted else 1 for _ in examples]
        ids = rng.sample(range(FEATURES), FEATURES)
        rows = sorted(rng.sample(range(40), FEATURES))
        rows[ids.index(rng.randrange(2, FEATURES))] = MISSING  # as if cut by MIN_COUNT
        self.row = {feature: row for feature, row in zip(ids, rows, strict=True) if row != MISSING}
        label_map = rng.sample(range(self.labels), self.labels)
        whole = {"ids": ids, "rows": rows, "label_map": label_map, "labels": list(map(label_map.index, self.gold))}
        whole |= {"offsets": offsets(self.features), "features": [f for each in self.features for f, _ in each]}
        whole |= {"bounds": self.bounds} if sequences else {}
        whole |= {"pair_offsets": offsets(self.pairs), "pairs": sum(self.pairs, [])} if paired else {}
        real = {"values": [value for each in self.features for _, value in each]} if valued else {}
        real |= {"weights": self.weights} if weighted else {}
        self.shard = {name: np.array(array, np.uint32) for name, array in whole.items()}
        self.shard |= {name: np.array(array, np.float32) for name, array in real.items()}
        self.model = defaultdict(float)
        for feature in self.row:
            columns = range(self.labels)
            if feature == TRANSITIONS or feature >= 9:
                used = self.transitions if feature == TRANSITIONS else paired
                columns = [pair(a, b) for a in columns for b in columns] if used else []
            for column in columns:
                if rng.random() < 0.6:
                    self.model[feature, column] = rng.randint(-8, 8) / 4 if exact else rng.gauss(0, 1)

    def decoder(self, *instructions):
        cells = {self.row[feature] << 32 | column: weight for (feature, column), weight in self.model.items()}
        cells |= {row << 32: 9 for row in range(40) if row not in self.row.values()}  # of other shards
        keys = sorted(cells)
        weights = np.array([cells[key] for key in keys], np.float32)
        return Decoder(self.shard, np.array(keys, np.uint64), weights, self.labels, self.bias, *instructions)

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


@pytest.mark.parametrize("sequences", [False, True])
@pytest.mark.parametrize("margin", [0, 0.5])
def test_an_epoch_equals_its_twin(sequences, margin):
    for seed in range(25):
        case = Case(seed, sequences, longest=3)
        order, class_weights = case.rng.sample(range(8), 8), case.rng.choices([0.5, 1, 2], k=case.labels)
        epoch = Epoch(case.decoder(), np.array(class_weights, np.float32), case.transitions)
        cells, changes, wrong = epoch.run(np.array(order, np.uint32), margin)
        expected, expected_wrong = twin_epoch(case, order, class_weights, margin)
        changes = np.reshape(changes, (-1, CHANGE_WIDTH))
        found = {cell: (final, mean) for cell, (final, mean, *_) in zip(cells, changes.tolist(), strict=True)}
        assert list(cells) == sorted(found)
        assert {c: v for c, v in found.items() if any(v)} == {c: v for c, v in expected.items() if any(v)}
        assert wrong == expected_wrong > 0
        assert (changes[:, 2] == 1).all()


@pytest.mark.parametrize("shards", [0, 4])
@pytest.mark.parametrize("momentum", [0, 0.6])
def test_the_mix_equals_its_twin(shards, momentum):
    rng = np.random.default_rng(0)
    for old_count, changed_count in (0, 0), (0, 9), (9, 0), (30, 30):
        old, changed = (np.sort(rng.permutation(50)[:n]).astype(np.uint64) << 31 for n in (old_count, changed_count))
        state = {name: rng.normal(size=old_count).astype(np.float32) for name in ("weight", "current", "velocity")}
        changes = rng.normal(size=(changed_count, CHANGE_WIDTH)).astype(np.float32)
        changes[:, 2] = rng.integers(1, 5, changed_count)
        mixed = mix(state | {"cells": old}, changed, changes.ravel(), shards, momentum, 0.25)
        was = dict(zip(old.tolist(), zip(*state.values(), strict=True), strict=True))
        moved = dict(zip(changed.tolist(), changes, strict=True))
        assert list(mixed["cells"]) == sorted(was | moved)
        for at, cell in enumerate(mixed["cells"]):
            (average, current, velocity), (final, mean, movers) = was.get(cell, (0, 0, 0)), moved.get(cell, (0, 0, 1))
            divisor = shards or (movers + movers**0.5) / 2
            velocity = momentum * velocity + final / divisor
            expected = 0.75 * average + 0.25 * (current + mean / divisor), current + velocity, velocity
            assert [mixed[name][at] for name in state] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("labels", "longest", "seeds"), [(1, 3, 2), (2, 6, 10), (3, 4, 10), (17, 2, 2), (33, 2, 1)])
def test_viterbi_equals_brute_force(labels, longest, seeds):
    for seed in range(seeds):
        case = Case(seed, True, labels, longest)
        assert list(case.decoder().tag()) == [label for record in range(8) for label in case.best(record)]


def test_viterbi_finds_the_best_path_without_a_forbidden_step():
    for seed in range(20):
        case = Case(seed, True, 3)
        table = np.random.default_rng(seed).random((4, 4)) < 0.6
        table[0, 0] = table[0, 3] = table[3, 0] = True

        def allowed(path, table=table):
            return all(table[step] for step in itertools.pairwise([3, *path, 3]))

        expected = [label for record in range(8) for label in case.best(record, allowed=allowed)]
        assert list(case.decoder().tag(table.view(np.uint8))) == expected


@pytest.mark.parametrize("labels", [2, 16, 17, 50])
def test_label_scores_are_sums_of_weights(labels):
    case = Case(labels, False, labels)
    assert list(case.decoder().label_scores()) == [case.score(at, [y]) for at in range(8) for y in range(labels)]


@pytest.mark.skipif(len(INSTRUCTION_SETS) == 1, reason="this processor has one instruction set")
@pytest.mark.parametrize("labels", [3, 16, 17, 33, 49])
def test_every_instruction_set_gives_the_same_bytes(labels):
    def results(case, instructions):
        epoch = Epoch(case.decoder(instructions), np.ones(labels, np.float32), case.transitions)
        cells, changes, _ = epoch.run(np.arange(8, dtype=np.uint32), 0.3)
        decoder = case.decoder(instructions)
        return bytes(cells), bytes(changes), bytes(decoder.label_scores()), bytes(decoder.tag())

    for seed in range(4):
        case = Case(seed, True, labels, longest=30, exact=False)
        assert len({results(case, instructions) for instructions in INSTRUCTION_SETS}) == 1
