"""Training on from a model: what is kept on the same data, and what must not be kept on other data."""

import random
from pathlib import Path

import numpy as np
import pytest

from perceptron.models.files import open_model
from tests.cli.tools import call, scores, train
from tests.make.runs import make
from tests.models.release import RELEASED
from tests.support import libsvm_text, read_shard, tagged_text, write


def rows_by_feature(labels, count, seed):
    """Each label has ten features of its own, and all share ten more."""
    rng = random.Random(seed)
    lines = []
    for _ in range(count):
        label = rng.choice(labels)
        indices = [10 * label + rng.randrange(10), *rng.sample(range(100, 110), 3)]
        lines.append(f"{label} " + " ".join(f"{index}:1" for index in indices) + "\n")
    return "".join(lines)


def test_a_new_label_is_learned_by_a_perceptron_of_many_rounds():
    old = train(rows_by_feature([0, 1], 300, seed=0), "--iter", 100, model="old")
    new = train(rows_by_feature([0, 1, 2], 300, seed=1), "--init", old, "--iter", 3)
    by_label = scores(rows_by_feature([0, 1, 2], 300, seed=2), "--model", new)["labels"]
    assert [by_label[label]["recall"] for label in "012"] == [1, 1, 1]


@pytest.mark.parametrize(
    "change",
    [("--mix", "uniform"), ("--class-weight", "0=3"), ("--bias", 2), ("--min-count", 2)],
    ids=lambda flag: flag[0],
)
def test_a_new_setting_starts_a_new_average(change):
    old = train(libsvm_text(100), "--iter", 100, model="old")
    training = open_model(train(libsvm_text(100), "--init", old, "--iter", 2, *change)).training
    weights_of_two_rounds = 2 if "--mix" in change else 1**3 + 2**3
    assert (training.round, training.averaged_from, training.averaged) == (102, 100, weights_of_two_rounds)


def test_the_same_records_in_another_order_and_other_shards_keep_the_average():
    sentences = tagged_text(30).split("\n\n")
    write("train.txt", "\n\n".join(sentences))
    make(INPUT="train.txt", SHARD=2, ITER=1, OUTPUT="old")
    training = open_model(train("\n\n".join(reversed(sentences)), "--init", "old", "--iter", 1)).training
    assert (training.averaged_from, training.averaged) == (0, 1**3 + 2**3)


def test_a_mix_goes_on_averaging_on_the_data_of_any_of_its_parts():
    parts = [train(libsvm_text(50, seed), "--iter", 1, model=f"part{seed}") for seed in (0, 1)]
    call("merge-mp", *parts, "--output", "mixed")
    begun_at = [
        open_model(train(libsvm_text(50, seed), "--init", "mixed", "--iter", 1)).training.averaged_from
        for seed in (0, 1, 2)
    ]
    assert begun_at == [0, 0, 1]


def test_a_model_of_the_first_release_starts_a_new_average():
    old, rows = RELEASED / "1/mp.libsvm.model", (RELEASED / "1/input.libsvm").read_text()
    assert open_model(train(rows, "--init", old, "--iter", 1)).training.averaged == 1


def dense_rows(seed, direction):
    """Every row has every feature, and the labels alternate, so all such tables have the same counts."""
    labels = np.arange(400) % 2
    values = np.random.default_rng(seed).normal(size=(400, 5)) + 2 * direction * (2 * labels[:, None] - 1)
    rows = (" ".join(f"{index}:{value:.4f}" for index, value in enumerate(row, 1)) for row in values)
    return "".join(f"{label} {row}\n" for label, row in zip(labels, rows, strict=True))


def test_logistic_does_not_take_other_values_for_the_same_data():
    old = train(dense_rows(0, direction=1), "--type", "logistic", "--c", 1, model="old")
    reversed_rows = dense_rows(1, direction=-1)
    new = train(reversed_rows, "--init", old, "--iter", 1)
    assert open_model(new).training.age == 1
    assert scores(reversed_rows, "--model", new)["accuracy"] > 0.99


def test_logistic_keeps_its_gradient_on_the_same_data():
    rows = dense_rows(0, direction=1)
    twice = train(rows, "--init", train(rows, "--type", "logistic", "--iter", 3, model="old"), "--iter", 3)
    assert Path(twice).read_bytes() == Path(train(rows, "--type", "logistic", "--iter", 6, model="once")).read_bytes()


def digest(text, name="input.vw"):
    return read_shard(text, name)[1].digest


@pytest.mark.parametrize(
    "other",
    [
        "1 | a:2 b\n-1 | c:3\n1 | a:2 b\n",
        "1 | a:2.5 b\n-1 | c:3\n",
        "1 | a b:2\n-1 | c:3\n",
        "1 2 | a:2 b\n-1 | c:3\n",
        "-1 | a:2 b\n1 | c:3\n",
        "1 | a:2\n-1 | b c:3\n",
    ],
    ids=["a repeated row", "a value", "values swapped", "a weight", "labels swapped", "a feature moved"],
)
def test_the_digest_sees_any_difference_but_order(other):
    assert digest("1 | a:2 b\n-1 | c:3\n") == digest("-1 | c:3\n+1 1 | b:1 a:2\n") != digest(other)


def test_the_digest_sees_the_order_of_tokens_and_the_ends_of_sentences():
    texts = ["A\tx\nB\ty\n", "B\ty\nA\tx\n", "A\tx\n\nB\ty\n"]
    assert len({digest(text, "input.crfsuite") for text in texts}) == 3


def test_the_digests_of_shards_add_up_though_only_one_has_values():
    first, second = "1 | a b\n", "-1 | a:2\n"
    assert (digest(first) + digest(second)) % 2**64 == digest(first + second)
