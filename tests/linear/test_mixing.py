import pytest

from perceptron.core.kernels.buffers import array_of
from perceptron.core.kernels.hashing import hash64
from perceptron.core.store import Bundle
from perceptron.learning.model_files import model_for
from perceptron.linear.mixing import mix_models


def model(**weights):
    """A model whose features each have one weight, for its only label."""
    names = sorted(weights, key=lambda name: hash64(name.encode()))
    meta = {"type": "mp", "labels": ["x"], "examples": 1, "training": {"round": 1}}
    meta |= {"input": {"format": "vw", "supervised": True}, "options": {"bias": 0}}
    arrays = {
        "keys": array_of("Q", [hash64(name.encode()) for name in names]),
        "names": "".join(names).encode(),
        "name_ends": array_of("Q", list(range(1, len(names) + 1))),
        "cells": array_of("Q", [row << 32 for row in range(len(names))]),
        "weight": array_of("f", [weights[name] for name in names]),
    }
    return Bundle(meta, arrays)


@pytest.mark.parametrize(
    ("models", "shares", "start", "expected"),
    [
        ([{"a": 2}, {"b": 4}], [1, 1], None, {"a": 1, "b": 2}),
        ([{"a": 2}, {"b": 4}], [3, 1], None, {"a": 1.5, "b": 1}),
        ([{"a": 2, "b": 1}, {"a": -2}], [1, 1], None, {"b": 0.5}),
        ([{"a": 3, "b": 1}, {"a": 1, "b": 1, "c": 4}], [1, 1], {"a": 1, "b": 1}, {"a": 3, "b": 1, "c": 4}),
        ([{"a": 2}, {"a": 6}, {"a": 1}], [3, 1, 9], {"a": 1}, {"a": 3}),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_worked_examples_in_either_order(models, shares, start, expected, step):
    mixed = mix_models([model(**weights) for weights in models[::step]], shares[::step], start and model(**start))
    assert {feature: weight for feature, _, weight in model_for(mixed).entries(None)} == expected
