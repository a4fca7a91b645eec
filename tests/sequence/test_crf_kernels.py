"""Forward-backward, the gradient and the best paths, against a list of every path."""

import random
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import logsumexp

from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.data.keys import TRANSITIONS_NAME, position_of
from perceptron.linear.kernels.table import INSTRUCTION_SETS, WeightTable
from perceptron.linear.weights import Weights
from perceptron.sequence.kernels.crf import Epoch, SentencePasses
from perceptron.sequence.kernels.crf_table import CrfTable, seen_cells
from perceptron.sequence.kernels.posteriors import Posteriors
from tests.support import indexed, read_shard, write


class Problem:
    """Random sentences with random weights. Odd seeds have `B` templates; even ones have values and weights."""

    def __init__(self, seed, spread=1.0, label_count=None, longest=4):
        rng = random.Random(seed)
        labels = [f"L{label}" for label in range(label_count or rng.choice([2, 3, 4]))]
        lengths = [rng.randint(1, longest) for _ in range(4)] + [1] * len(labels)
        tags = [[rng.choice(labels) for _ in range(length)] for length in lengths[:4]] + [[label] for label in labels]
        if seed % 2:
            text = "\n".join("".join(f"{rng.choice('abc')} {tag}\n" for tag in each) for each in tags)
            reader, shard = read_shard(
                text, format="conll", template=write("t", "U%x[0,0]\nUp%x[-1,0]\nU\nB\nBw%x[0,0]")
            )
        else:
            text = "\n".join(
                f"@weight:{rng.choice([1, 0.5, 3])}\n"
                + "".join(f"{tag}\t{rng.choice('abcdefgh')}:{rng.uniform(-2, 2):.2f}\tall\n" for tag in each)
                for each in tags
            )
            reader, shard = read_shard(text, format="crfsuite")
        self.schema, (self.shard,) = indexed(reader.spec, [shard])
        self.label_count = len(labels)
        self.cells = seen_cells(self.shard, len(labels), True, False, True)
        self.weights = (spread * np.random.default_rng(seed).normal(size=len(self.cells))).astype(np.float32)
        addresses = Weights.from_columns(self.cells, [self.weights]).addresses()
        self.place_of = {
            address: place for place, address in enumerate(zip(*addresses.field_values().values(), strict=True))
        }
        self.row_of = dict(zip(shard.ids, self.shard.index.rows, strict=True))
        self.gold = [self.shard.index.label_map[label] for label in shard.labels]

    def counts(self, first, path):
        """[cells]: the sum of the values of the features of this path."""
        shard, uses = self.shard, []
        for token, label in enumerate(path, first):
            for entry in range(shard.offsets[token], shard.offsets[token + 1]):
                value = 1 if shard.values is None else shard.values[entry]
                uses.append(((self.row_of[shard.features[entry]], MISSING, label), value))
            if token > first:
                pairs = (
                    []
                    if shard.pairs is None
                    else shard.pairs[shard.pair_offsets[token] : shard.pair_offsets[token + 1]]
                )
                rows = [position_of(TRANSITIONS_NAME, self.schema.keys), *map(self.row_of.get, pairs)]
                uses += [((row, path[token - first - 1], label), 1) for row in rows]
        counts = np.zeros(len(self.cells))
        for address, value in uses:
            if address in self.place_of:
                counts[self.place_of[address]] += value
        return counts

    def sentences(self):
        """(first token, every path, their counts)."""
        for first, end in pairwise(self.shard.bounds):
            paths = np.array(list(product(range(self.label_count), repeat=end - first)))
            yield first, paths, np.array([self.counts(first, path) for path in paths.tolist()])

    def posteriors(self, allowed=None, scales=None, **options):
        return Posteriors(
            WeightTable(self.shard, self.cells, self.weights, self.label_count, 0, **options), allowed, scales
        )

    def gradient(self, shifts, **options):
        passes = SentencePasses(CrfTable(self.shard, self.cells, shifts, **options), 0, self.shard.record_count, 0.5)
        loss, gradient = passes.gradient(self.weights.astype(float)), np.zeros(len(self.cells))
        passes.add_result(gradient)
        return loss, gradient


# At a spread of 60, most sentences are too much for single precision.
CASES = [*product(range(6), [1, 60]), (6, 15), (7, 15)]


@pytest.mark.parametrize(("seed", "spread"), CASES)
@pytest.mark.parametrize("is_constrained", [False, True])
def test_marginals_and_best_paths(seed, spread, is_constrained):
    problem, rng = Problem(seed, spread), np.random.default_rng(seed)
    count = problem.label_count
    allowed = rng.random((count + 1, count + 1)) < (0.7 if is_constrained else 1)
    allowed[0, :] = allowed[:, 0] = True
    scales = rng.uniform(0.5, 1.5, problem.shard.record_count).astype(np.float32)
    posteriors = problem.posteriors(allowed.view(np.uint8) if is_constrained else None, scales)
    marginals = np.reshape(posteriors.marginals(), (-1, count))
    counts, probabilities, labels = (iter(part) for part in posteriors.best_paths(7))
    for (first, paths, features), scale in zip(problem.sentences(), scales, strict=True):
        is_allowed = [all(allowed[step] for step in pairwise([count, *path, count])) for path in paths]
        paths, scores = paths[is_allowed], scale * (features[is_allowed] @ problem.weights)
        expected = np.exp(scores - logsumexp(scores))
        for token in range(paths.shape[1]):
            assert marginals[first + token] == pytest.approx(np.bincount(paths[:, token], expected, count), abs=2e-4)
        found = [(tuple(next(labels) for _ in paths[0]), next(probabilities)) for _ in range(next(counts))]
        score_of = dict(zip(map(tuple, paths.tolist()), scores, strict=True))
        assert len(dict(found)) == min(7, len(paths))
        assert [score_of[path] for path, _ in found] == pytest.approx(sorted(scores, reverse=True)[:7], abs=1e-3)
        assert [probability for _, probability in found] == pytest.approx(sorted(expected, reverse=True)[:7], abs=2e-4)


def expected_gradient(problem, shifts):
    loss, gradient = 0, 0
    for first, paths, features in problem.sentences():
        gold = problem.gold[first : first + paths.shape[1]]
        scores = features @ problem.weights + (paths == gold) @ shifts[gold]
        weight = 0.5 * (1 if problem.shard.weights is None else problem.shard.weights[first])
        (right,) = np.flatnonzero((paths == gold).all(axis=1))
        loss += weight * (logsumexp(scores) - scores[right])
        gradient += weight * (np.exp(scores - logsumexp(scores)) @ features - features[right])
    return loss, gradient


@pytest.mark.parametrize(("seed", "spread"), CASES)
def test_the_gradient(seed, spread):
    problem = Problem(seed, spread)
    shifts = np.random.default_rng(seed).normal(size=problem.label_count).astype(np.float32)
    (loss, gradient), (expected_loss, expected) = problem.gradient(shifts), expected_gradient(problem, shifts)
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    assert gradient == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("label_count", [9, 17, 33, 41])
@pytest.mark.parametrize("seed", [0, 1])
def test_many_labels_give_the_same_bits_with_every_instruction_set(seed, label_count):
    problem, shifts = Problem(seed, label_count=label_count, longest=2), np.zeros(label_count, np.float32)
    assert problem.gradient(shifts)[1] == pytest.approx(expected_gradient(problem, shifts)[1], abs=1e-4)

    def results(instructions):
        table = CrfTable(problem.shard, problem.cells, shifts, instructions)
        epoch = Epoch(
            table,
            problem.weights,
            np.abs(problem.weights),
            problem.schema.counts,
            np.ones_like(problem.schema.counts),
            1,
            1 / 9,
            0.3,
            0.2,
        )
        _, changes, _ = epoch.run(np.arange(problem.shard.record_count, dtype=np.uint32), problem.cells)
        marginals = problem.posteriors(instructions=instructions).marginals()
        return bytes(changes), bytes(marginals), problem.gradient(shifts, instructions=instructions)[1].tobytes()

    assert len(set(map(results, INSTRUCTION_SETS))) == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_short_step_goes_down_the_gradient(seed):
    """With squares this large, AdaGrad is plain gradient descent at the rate 1e-3."""
    problem = Problem(seed, 0.3)
    shifts, largest = np.zeros(problem.label_count, np.float32), np.zeros(len(problem.schema.keys))
    shard = problem.shard
    for feature, value in zip(shard.features, shard.values or [], strict=False):
        largest[problem.row_of[feature]] = max(largest[problem.row_of[feature]], abs(value))
    table = CrfTable(shard, problem.cells, shifts)
    strengths = np.linspace(0.5, 2, len(problem.schema.counts), dtype="f")
    transitions = position_of(TRANSITIONS_NAME, problem.schema.keys)
    epoch = Epoch(
        table,
        problem.weights,
        0 * problem.weights,
        problem.schema.counts,
        strengths,
        2,
        2 * strengths[transitions] / shard.example_count,
        1,
        1e6,
    )
    _, changes, _ = epoch.run(np.arange(shard.record_count, dtype=np.uint32), problem.cells)
    rates = 1e-3 / np.maximum(largest, 1)[[row for row, _, _ in problem.place_of]]
    expected = (
        2 * expected_gradient(problem, shifts)[1]
        + 2 * strengths[[row for row, _, _ in problem.place_of]] * problem.weights
    )
    assert -np.reshape(changes, (len(rates), -1))[:, 0] / rates == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("spread", [1, 40])
def test_a_sentence_of_100_000_tokens(spread):
    rng = np.random.default_rng(0)
    words = rng.integers(5, size=100_000)
    reader, shard = read_shard("".join(f"{word % 3}\tw{word}\n" for word in words), format="crfsuite")
    schema, (shard,) = indexed(reader.spec, [shard])
    cells = seen_cells(shard, 3, True, True, True)
    weights = (spread * rng.normal(size=len(cells))).astype(np.float32)
    table = WeightTable(shard, cells, weights, 3, 0)
    scores = np.reshape(table.label_scores(), (-1, 3)).astype(float)
    is_pair = np.asarray(Weights.from_columns(cells, [weights]).addresses().previous_labels) != MISSING
    transitions = weights[is_pair].reshape(3, 3).astype(float)
    # Far from a token, the rest of the sentence no longer matters, so a window around it gives its marginals.
    marginals = np.reshape(Posteriors(table, None, None).marginals(), (-1, 3))
    for token in 50_000, 99_700:
        alpha, beta = scores[token - 250], np.zeros(3)
        for step in range(1, 251):
            alpha = logsumexp(alpha[:, None] + transitions, axis=0) + scores[token - 250 + step]
            beta = logsumexp(transitions + beta + scores[token + 251 - step], axis=1)
        assert marginals[token] == pytest.approx(np.exp(alpha + beta - logsumexp(alpha + beta)), abs=1e-3)
    assert np.abs(marginals.sum(axis=1) - 1).max() < 1e-3
