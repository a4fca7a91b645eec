"""A feature of the input that is named like one of ours, `B` or `(bias)`, is learned as one of any other name is."""

import random

import pytest

from tests.cli.tools import call, predict, train, weights
from tests.make.runs import make
from tests.support import write

OUR_NAMES = ["B", "(bias)"]


def rows(name, count=60):
    rng = random.Random(0)
    values = [(rng.uniform(-3, 3), rng.uniform(-3, 3)) for _ in range(count)]
    return "".join(
        f"{1 if first > other / 3 else -1} | {name}:{first:.2f} other:{other:.2f}\n" for first, other in values
    )


def table(name):
    cells = (line.replace("| x:", "").replace("other:", "").split() for line in rows("x").splitlines())
    return f"y,{name},other\n" + "".join(",".join(row) + "\n" for row in cells)


def numbers(text):
    return [float(word) for word in text.split() if word.lstrip("-")[:1].isdigit()]


@pytest.mark.parametrize("name", OUR_NAMES)
def test_k_means_keeps_the_column(name):
    model = train(f"1 | {name}:9\n1 | {name}:-9\n", "--type", "kmeans", "--k", 2, "--format", "vw")
    assert sorted(weights(model).values()) == [-9, 9]


@pytest.mark.parametrize("name", OUR_NAMES)
@pytest.mark.parametrize("type_name", ["mp", "logistic", "tron", "pca"])
@pytest.mark.parametrize("text_for", [rows, table])
def test_the_scores_are_those_of_any_other_name(text_for, type_name, name):
    def scores_with(feature):
        flags = ["--format", "vw"] if text_for is rows else ["--formula", "y ~ ."]
        return numbers(predict(train(text_for(feature), "--type", type_name, *flags), text_for(feature), "--scores"))

    assert scores_with(name) == pytest.approx(scores_with("x"), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("name", OUR_NAMES)
def test_a_forest_splits_on_the_column(name):
    model = train(table(name), "--type", "forest", "--trees", 20, "--formula", "y ~ .")
    assert weights(model)[name, "impurity"] > 0.6


def test_logistic_on_shards_of_which_only_one_has_the_feature():
    def scores_with(feature):
        write("rows.vw", rows("first", 20) + f"1 | {feature}:3\n")
        printed = make(INPUT="rows.vw", TYPE="logistic", SHARD=2, ITER=1, OUTPUT="model").stdout
        assert "3 features" in printed
        return numbers(predict("model", f"| {feature}:1\n| first:1\n", "--scores"))

    assert scores_with("B") == pytest.approx(scores_with("x"), rel=1e-5)


@pytest.mark.parametrize("name", OUR_NAMES)
@pytest.mark.parametrize("type_name", ["mp", "logistic", "tron", "kmeans"])
def test_min_count_drops_it(type_name, name):
    text = rows("common") + f"1 | {name}:5 other:9\n"
    model = train(text, "--type", type_name, "--format", "vw", "--min-count", 2)
    assert predict(model, f"| {name}:100\n", "--scores") == predict(model, "|\n", "--scores")


@pytest.mark.parametrize(("min_count", "is_learned"), [(1, True), (2, False)])
def test_an_attribute_of_a_token_is_apart_from_the_transitions(min_count, is_learned):
    text = "X\tw=a\nY\tw=b\n\n" * 5 + "Y\tB\tw=a\nX\tw=b\n"
    learned = weights(train(text, "--format", "crfsuite", "--min-count", min_count))
    assert ("B", "X -> Y") in learned
    assert (("B", "Y") in learned) == is_learned


def test_the_inputs_bias_stays_apart_in_a_mix_with_a_model_that_never_had_it():
    models = [train(rows(name), "--format", "vw", model=f"model{i}") for i, name in enumerate(["x", "(bias)"])]
    call("merge-mp", *models, "--output", "mixed")
    mixed = weights("mixed")
    *_, score = numbers(predict("mixed", "| (bias):10\n", "--scores"))
    assert score == pytest.approx(10 * mixed["(bias) of the input", "1"] + mixed.get(("(bias)", "1"), 0), rel=1e-5)
