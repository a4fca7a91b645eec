"""The parser's oracle and its beam."""

import random
from itertools import combinations

import numpy as np
import pytest

from perceptron import Predictor
from perceptron.core.records import replace
from perceptron.learners.perceptron.parser.kernels.oracle import Oracle
from perceptron.models.files import open_model, save_model
from tests.cli.tools import scores, train
from tests.treebanks import conllu, random_heads, treebank_text

SHIFT, LEFT, RIGHT, SWAP = range(4)


def built_by(actions, length):
    stack, buffer, heads = [], list(range(length, 0, -1)), [None] * length
    for action in actions:
        if action == SHIFT:
            stack.append(buffer.pop())
        elif action == SWAP:
            buffer.append(stack.pop(-2))
        else:
            child = stack.pop(-2 if action == LEFT else -1)
            heads[child - 1] = stack[-1] if stack else 0
    return heads


def has_crossing(heads):
    arcs = [sorted(arc) for arc in enumerate(heads, 1)]
    return any(a < c < b < d or c < a < d < b for (a, b), (c, d) in combinations(arcs, 2))


def is_tree(heads):
    reached = {0}
    while len(more := reached | {word for word, head in enumerate(heads, 1) if head in reached}) > len(reached):
        reached = more
    return len(reached) == len(heads) + 1 and heads.count(0) == 1


def test_the_oracle_builds_any_tree_and_swaps_only_where_arcs_cross():
    rng = random.Random(0)
    for _ in range(2000):
        heads = random_heads(rng, rng.randint(1, 19))
        actions = Oracle().actions_for(np.array(heads, "I"))
        assert built_by(actions, len(heads)) == heads
        assert (SWAP in actions) == has_crossing(heads)


def test_a_tree_that_needs_too_many_swaps_is_learned_as_far_as_they_go():
    heads = random_heads(random.Random(0), 300)
    actions = Oracle().actions_for(np.array(heads, "I"))
    assert actions.count(SWAP) == 4 * 300 + 100
    assert all(built in (None, head) for built, head in zip(built_by(actions, 300), heads, strict=True))
    words = [(f"w{at}", "_", "X", "_", head, "dep" if head else "root") for at, head in enumerate(heads)]
    assert open_model(train(conllu(words), "--type", "parser", "--iter", 2)).weight


def test_it_can_learn_any_trees_by_heart():
    rng = random.Random(0)
    trees = [random_heads(rng, rng.randint(1, 9)) for _ in range(30)]
    text = conllu(
        *(
            [
                (f"w{tree}.{at}", "_", "X", "_", head, rng.choice("abc") if head else "root")
                for at, head in enumerate(heads)
            ]
            for tree, heads in enumerate(trees)
        )
    )
    assert sum(map(has_crossing, trees)) > 10
    assert scores(text, "--model", train(text, "--type", "parser", "--iter", 30))["las"] == 1


@pytest.mark.parametrize("beam", [1, 8])
def test_any_weights_give_a_tree_with_one_root(beam):
    model, rng = (
        open_model(train(treebank_text(5), "--type", "parser", "--iter", 1, "--beam", beam)),
        np.random.default_rng(0),
    )
    cells, weights = np.arange(2**16, dtype="I"), rng.normal(size=2**16).astype("f")
    weights[SWAP::4] += 0.02
    save_model("random", replace(model, bits=16, cells=cells.data, weight=weights.data))
    sentences = [[(word, "NOUN") for word in rng.choice(["the", "dog", "."], size)] for size in [*range(1, 30), 2000]]
    parses = Predictor("random").predict(sentences)
    assert list(map(len, parses)) == list(map(len, sentences))
    for parse in parses:
        assert is_tree([head for head, _ in parse])
        assert all((head == 0) == (label == "root") for head, label in parse)
    assert any(has_crossing([head for head, _ in parse]) for parse in parses[:-1])
