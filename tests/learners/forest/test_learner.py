"""Forests as users meet them."""

import random
import sys
from pathlib import Path

import numpy as np
import pytest

from perceptron.executors.memory.prepared import InMemory
from perceptron.learners.forest import learner as forest
from perceptron.learners.forest.kernels.growing import UNIT
from perceptron.learning.learner import new_learner
from perceptron.models.files import open_model
from tests.cli.tools import call, predict, refusal, scores, train, weights
from tests.make.runs import make
from tests.support import ROOT, indexed, libsvm_text, read_shard, run, write

FOREST = ("--type", "forest", "--trees", 30)
TABLE = (*FOREST, "--formula", "y ~ .")


def table_text(rows, seed=0):
    """Only the colour and the size matter, and a size that is missing says something too."""
    rng, lines = random.Random(seed), ["y,colour,size,noise,B"]
    for _ in range(rows):
        colour, size = rng.choice(["red", "a=b", "blue", "x:y", ""]), rng.choice([0, 1, 2, 3, ""])
        label = (colour in ("red", "x:y")) != (size in ("", 3))
        lines.append(f"{'yes' if label else 'no'},{colour},{size},{rng.random():.3f},{rng.choice('pq')}")
    return "\n".join(lines) + "\n"


def refused(content, *words):
    return refusal("train-mp", "--input", write("input", content), "--output", "refused", *words)


@pytest.mark.parametrize(
    "content, variables", [(table_text(120), {"FORMULA": "y ~ ."}), (libsvm_text(120, classes=3), {"MIN_COUNT": 15})]
)
def test_shards_change_no_byte_of_the_model(content, variables):
    variables = variables | {"INPUT": write("input", content), "TYPE": "forest", "OPTS": "--trees 7"}
    lines = make(**variables, SHARD=1, OUTPUT="one", DEV="input").stdout
    make(**variables, SHARD=10, OUTPUT="ten")
    assert Path("one").read_bytes() == Path("ten").read_bytes()
    assert f"round 1/1  out-of-bag error {open_model('one').out_of_bag_error:.2%}  dev " in lines


def test_the_order_of_rows_and_rows_of_no_weight_change_nothing_but_the_seed_does():
    rows = [line.replace(" ", " | ", 1) for line in libsvm_text(100).splitlines(keepends=True)]
    weightless = [line.replace(" |", " 0 |") for line in rows[:30]]
    first = weights(train("".join(rows), *FOREST))
    assert first == weights(train("".join(weightless + rows[::-1]), *FOREST))
    assert first != weights(train("".join(rows), *FOREST, "--seed", 1))


def test_a_table_is_learned_and_each_column_has_one_importance_of_each_kind():
    model = train(table_text(500), *TABLE)
    assert scores(table_text(200, seed=1), "--model", model)["accuracy"] > 0.98
    found = weights(model)
    assert {*found} == {
        (name, kind) for name in ("colour", "size", "noise", "B") for kind in ("impurity", "permutation")
    }
    assert sum(value for (_, kind), value in found.items() if kind == "impurity") == pytest.approx(1)
    assert min(found["colour", "permutation"], found["size", "permutation"]) > 0.4
    assert max(abs(found["noise", "permutation"]), abs(found["B", "permutation"])) < 0.03
    assert len(call("dump-mp", "--model", model, "--top", 3).stdout.splitlines()) == 3


def test_impurity_importances_add_up_to_one_and_permutation_importances_are_a_mean_over_trees():
    tree_count = 4
    reader, shard = read_shard(table_text(200), formula="y ~ .")
    learner = new_learner("forest", {"trees": tree_count}, 0, "adaptive")
    model = InMemory(learner, reader.spec, [shard]).train()
    assert sum(model.impurity_importance) == pytest.approx(1)

    # With as many shards as trees, each job grows one tree.
    shards = [shard] + [reader.prepare([])] * (tree_count - 1)
    schema, shards = indexed(reader.spec, shards)
    start = learner.start(schema, None)
    by_tree = [np.divide(learner.step(start, shards, job).permutation, UNIT) for job in range(1, tree_count + 1)]
    assert max(model.permutation_importance) > 0.05
    assert list(model.permutation_importance) == pytest.approx(np.mean(by_tree, axis=0))


@pytest.mark.parametrize("common, rare", [("a,1", "b,2"), ("b,2", "a,1")])
def test_unseen_levels_and_missing_cells_go_the_way_of_most_rows(common, rare):
    model = train("y,level,number\n" + f"common,{common}\n" * 60 + f"rare,{rare}\n" * 15, *TABLE)
    assert predict(model, f"level,number\nnew,NA\nNA,\n{rare}\n").split() == ["common", "common", "rare"]


def test_each_split_parts_the_levels_of_one_label_from_those_of_others():
    text = "y,level\n" + "".join(f"{level % 3},l{level}\n" for level in range(30)) * 20
    assert scores(text, "--model", train(text, *TABLE, "--trees", 1, "--max-depth", 2))["accuracy"] == 1


def test_an_absent_value_is_zero_and_a_repeated_feature_adds_up():
    model = train("-1 | B:-1\n0 | other\n1 | B:1\n2 | B:2\n" * 20, *FOREST, "--mtry", 2)
    assert predict(model, "| B:-1\n| B:0 other\n| other new:5\n| B B\n| B\n").split() == ["-1", "0", "0", "2", "1"]


def test_scores_are_probabilities_that_class_weights_shift():
    def chances(*words):
        header, line = predict(train("0 1:1\n1 1:1\n" * 200, *FOREST, *words), "0 1:1\n", "--scores").splitlines()
        assert header == "prediction\t0\t1"
        return [float(cell) for cell in line.split("\t")[1:]]

    assert chances() == pytest.approx([0.5, 0.5], abs=0.02)
    assert chances("--class-weight", "1=3") == pytest.approx([0.25, 0.75], abs=0.02)
    assert chances("--class-weight", "1=0") == [1, 0]


@pytest.mark.parametrize("content", ["7 1:1\n", "7\n7\n", "7 1:1\n7 1:2\n"])
def test_data_with_nothing_to_split(content):
    model = train(content, *FOREST, "--format", "libsvm")
    assert (predict(model, "1 1:5\n1 2:1\n"), weights(model)) == ("7\n7\n", {})


def test_a_column_of_names_is_warned_of_until_its_levels_are_pooled():
    header, *rows = table_text(100).splitlines()
    write("input", "\n".join([f"{header},name", *(f"{row},n{number}" for number, row in enumerate(rows))]))
    words = ("train-mp", "--input", "input", "--output", "model", *TABLE)
    assert "warning: name: so many levels" in call(*words).stderr
    assert call(*words, "--min-count", 2).stderr == ""
    assert ("name", "impurity") not in weights("model")


def test_what_a_forest_cannot_do_is_refused():
    rows, model = libsvm_text(30), train(libsvm_text(30), *FOREST)
    assert "leave INIT (--init) unset" in refused(rows, "--init", model)
    assert "forest cannot be mixed" in refusal("merge-mp", "--output", "mixed", model, model)
    assert "takes rows" in refused("The DT B-NP\ncat NN I-NP\n\n", *FOREST)
    assert "write colour + size" in refused(table_text(9), *FOREST, "--formula", "y ~ colour*size")
    assert "every row has a weight of 0" in refused("1 0 | a\n2 1 | b\n", *FOREST, "--class-weight", "2=0")


def test_only_sparse_data_is_too_large_to_fill_in(monkeypatch):
    wide = "".join(f"{row % 2} {row + 1}:1\n" for row in range(23_000))
    assert "23,000 sparse rows of 23,002 features" in refused(wide, *FOREST)
    monkeypatch.setattr(forest, "MOST_SPARSE_CELLS", 10)
    train(libsvm_text(30, width=8), *FOREST)


@pytest.mark.parametrize("name, rows, expected", [("alon", 62, 51), ("golub", 72, 71)])
def test_microarrays_are_within_a_case_of_the_usual_accuracy(corpus, name, rows, expected):
    words = ("--type", "forest", "--trees", 2000, "--formula", "label ~ .", "--output", "model")
    call("train-mp", "--input", corpus(f"microarray/{name}.csv.gz"), *words)
    assert abs(round(rows * (1 - open_model("model").out_of_bag_error)) - expected) <= 1


def test_pendigits(corpus):
    model = train(Path(corpus("pendigits/pendigits")).read_bytes(), "--type", "forest")
    assert scores(Path(corpus("pendigits/pendigits.t")).read_bytes(), "--model", model)["accuracy"] >= 0.962


def test_jobs_start_without_numpy():
    run(
        sys.executable,
        "-c",
        "import sys, perceptron.learners.forest.learner; assert 'numpy' not in sys.modules",
        cwd=ROOT,
    )


def test_an_outlier_does_not_blur_the_small_values_of_its_column():
    text = "y,x\n" + "low,0.001\nhigh,0.002\n" * 20 + "high,999999999999\n"
    model = train(text, "--type", "forest", "--formula", "y ~ x", "--trees", 9)
    assert predict(model, "x\n0.001\n0.002\n").split() == ["low", "high"]
