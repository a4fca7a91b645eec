"""Weights that are all zero, or so large that sums overflow, are refused and never give a model in silence."""

import math

import numpy as np
import pytest

import perceptron
from tests.cli.tools import call, refusal, train, weights
from tests.make.runs import make
from tests.support import libsvm_text, write

NO_WEIGHT = "every row has a weight of 0"


def refused_training(text, *flags, name="rows.vw"):
    return refusal("train-mp", "--input", write(name, text), "--output", "model", *flags)


@pytest.mark.parametrize("type_name", ["mp", "logistic", "tron", "forest"])
@pytest.mark.parametrize(
    ("text", "class_weight"),
    [("1 0 | a\n-1 1 | b\n", "-1=0"), ("1 | a\n-1 | b\n", "1=0,-1=0")],
    ids=["together", "by class"],
)
def test_rows_that_all_weigh_nothing(type_name, text, class_weight):
    assert NO_WEIGHT in refused_training(text, "--type", type_name, "--class-weight", class_weight)


def test_rows_of_weight_0_are_no_examples():
    assert "weight 0 is no example" in refused_training("1 0 | a\n-1 0 | b\n")
    flags = "--type", "kmeans", "--k", 2, "--weight", "w"
    assert "weight 0 is no example" in refused_training("x,w\n1,0\n2,0\n", *flags, name="t.csv")


def test_a_label_of_the_old_model_alone_does_not_give_the_new_rows_weight():
    old = train("1 | a\n2 | b\n3 | c\n", "--format", "vw")
    assert NO_WEIGHT in refused_training("1 | d\n2 | e\n", "--init", old, "--class-weight", "1=0,2=0")


def test_make_and_the_estimators_have_the_same_check():
    write("rows.vw", "1 0 | a\n-1 1 | b\n")
    assert NO_WEIGHT in make(INPUT="rows.vw", SHARD=2, OPTS="--class-weight -1=0", status=2).stderr
    with pytest.raises(ValueError, match=NO_WEIGHT):
        perceptron.Perceptron(class_weight={0: 0, 1: 1}).fit(np.eye(2), [0, 1], sample_weight=[1, 0])


@pytest.mark.parametrize("class_weight", ["1=1", "1=1e12,-1=1e12"])
@pytest.mark.parametrize("mix", ["adaptive", "uniform"])
def test_the_largest_weights_and_values_do_not_overflow_the_perceptron(class_weight, mix):
    text = "1 1e15 | a:1e15 b:-1e15\n-1 1e15 | a:1e15 c:1e15\n" * 3
    assert all(map(math.isfinite, weights(train(text, "--class-weight", class_weight, "--mix", mix)).values()))


def test_the_largest_values_alone_do_not_overflow():
    learned = weights(train("1 | a:1e15\n-1 | b:1e15\n", "--format", "vw"))
    assert learned["a", "1"] > 0 > learned["b", "1"]
    assert all(map(math.isfinite, learned.values()))


def test_a_search_that_stalls_says_so():
    def warnings(tolerance):
        flags = "--input", write("rows", libsvm_text(1000, width=2000)), "--output", "model", "--type", "tron"
        return call("train-mp", *flags, "--tol", tolerance).stderr

    assert "the search stalled" in warnings(1e-300)
    assert warnings(1e-4) == ""
