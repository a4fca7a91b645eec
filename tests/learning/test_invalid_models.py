"""A file with valid checksums whose fields disagree gets one message when it is opened, from whatever opens it."""

import numpy as np
import pytest

import perceptron
from perceptron.core import store
from perceptron.core.records import replace
from perceptron.models.files import open_model
from tests.cli.tools import refusal
from tests.models.release import RELEASED


def with_weights(model, **changes):
    return replace(model, weights=replace(model.weights, **changes))


def with_input(model, **changes):
    return replace(model, input=replace(model.input, **changes))


def plus(array, amount):
    return (np.asarray(array) + amount).data


# For each fault: the released model that it is put into, the change, and words of the message.
FAULTS = {
    "short weights": ("mp.libsvm", lambda m: with_weights(m, weight=m.weights.weight[:-1]), "differ in number"),
    "names past the end": ("mp.libsvm", lambda m: replace(m, name_ends=plus(m.name_ends, 999)), "ends of its names"),
    "unsorted keys": ("logistic.vw", lambda m: replace(m, keys=np.asarray(m.keys)[::-1].copy().data), "key"),
    "cells of no feature": ("logistic.vw", lambda m: with_weights(m, cells=plus(m.weights.cells, 2**40)), "feature"),
    "a label missing": ("mp.conll", lambda m: replace(m, labels=m.labels[:-1]), "label"),
    "a term out of range": ("tron.csv", lambda m: with_input(m, terms=[[7]]), "a term has a column"),
    "a template out of range": ("mp.conll", lambda m: with_input(m, template=["U%x[0,9]"]), "column 9 is out of reach"),
    "an array missing": ("forest.csv", lambda m: replace(m, column_keys=None), "`column_keys` is missing"),
    "another type of number": ("mp.libsvm", lambda m: replace(m, keys=m.keys.cast("B")), "wrong type of number"),
    "a tree cut short": (
        "forest.libsvm",
        lambda m: replace(m, trees=replace(m.trees, kinds=m.trees.kinds[:-1])),
        "tree",
    ),
    "a short origin": ("kmeans.npy", lambda m: replace(m, origin=m.origin[:-1]), "origin"),
    "a part missing": ("kmeans+fuzzy+pca.npy", lambda m: replace(m, fuzzy=None), "not those of its type"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_every_way_of_opening_it_refuses(fault):
    name, change, cause = FAULTS[fault]
    store.save("bad", change(open_model(str(RELEASED / "1" / f"{name}.model"))))
    data = RELEASED / "1" / f"input.{name.rpartition('.')[2]}"
    messages = [
        refusal("predict-mp", "--model", "bad", "--input", data),
        refusal("eval-mp", "--model", "bad", "--input", data),
        refusal("dump-mp", "--model", "bad"),
        refusal("merge-mp", "bad", "--output", "mixed"),
        refusal("train-mp", "--init", "bad", "--input", data, "--output", "further"),
    ]
    with pytest.raises(ValueError) as raised:
        perceptron.load("bad")
    assert {message.partition(": ")[2] for message in messages} == {f"{raised.value}\n"}
    assert str(raised.value).startswith("bad: damaged: ")
    assert cause in str(raised.value)
