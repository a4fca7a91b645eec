import os

import pytest

from tests.cli.tools import call, predict, refusal, train, weights
from tests.support import libsvm_text, tagged_text, write


def merged(*words):
    call("merge-mp", "--output", "merged", *words)
    return weights("merged")


def mean(models, shares):
    tables = list(map(weights, models))
    return {
        cell: sum(share * table.get(cell, 0) for share, table in zip(shares, tables, strict=True)) / sum(shares)
        for cell in set().union(*tables)
    }


def assert_close(found, expected):
    assert max(abs(found.get(cell, 0) - expected.get(cell, 0)) for cell in found | expected) < 1e-5


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("mp", [tagged_text(9), tagged_text(9, seed=1).replace("VP", "AP"), "a DT O\n"]),
        ("mp", [libsvm_text(30, seed, classes) for seed, classes in enumerate([2, 4, 3])]),
        ("logistic", ["no 1:1\nyes 2:1\n", "yes 3:1\nno 2:1\n", "yes 1:1\n"]),
    ],
    ids=["sequences", "rows", "opposite order and one class"],
)
def test_models_trained_apart_give_their_mean_by_name(kind, texts):
    models = [train(text, "--type", kind, model=f"m{number}") for number, text in enumerate(texts)]
    assert_close(merged(*models), mean(models, [1, 1, 1]))
    assert_close(merged(*models[::-1], "--type", kind), mean(models, [1, 1, 1]))
    assert_close(merged(*models, "--weights", "2,0.5,1"), mean(models, [2, 0.5, 1]))


@pytest.mark.parametrize("kind", ["mp", "logistic"])
def test_given_their_start_a_weight_is_not_diluted_by_models_that_never_saw_it(kind):
    start = train("0 1:1\n1 2:1\n", "--type", kind, "--bias", 0, model="start")
    a, b = (train(f"0 1:1\n1 {n}:1\n", "--init", start, "--iter", 1, model=f"m{n}") for n in (7, 8))
    divisor = 2**0.4 if kind == "mp" else 1  # for a weight that one of two shards changed
    assert merged(a, b, "--init", start)["7", "1"] == pytest.approx(weights(a)["7", "1"] / divisor) != 0
    assert_close(merged(a, b, "--init", start, "--mix", "uniform"), mean([a, b], [1, 1]))


def test_an_empty_shard_weighs_nothing():
    start = train(libsvm_text(30), model="start")
    full, empty = train(libsvm_text(30, 1), "--init", start), train("", "--init", start, model="empty")
    assert merged(full, empty) == weights(full)
    assert merged(empty, empty) == merged(full, empty, "--weights", "0,1") == weights(start)


def test_binary_logistic_models_over_different_labels_treat_all_labels_alike():
    first = train("a 1:1\nb 2:1\n", "--type=logistic", "--bias=0", model="first")
    second = train("c 3:1\nd 4:1\n", "--type=logistic", "--bias=0", model="second")
    found = merged(first, second)
    assert found["1", "a"] == -found["1", "b"] == pytest.approx(-weights(first)["1", "b"] / 4)
    assert predict("merged", "1:1\n2:1\n3:1\n4:1\n").split() == ["a", "b", "c", "d"]


def test_a_folder_is_read_in_numeric_order_without_the_output_or_other_files():
    os.makedirs("work/each.logs")
    for number in 2, 10:
        os.rename(train(libsvm_text(20, number)), f"work/each.{number}")
    models = ["work/each.2", "work/each.10"]
    write("work/other", "not a model")
    for words in ("--dir", "work", "--prefix", "each."), ("--prefix", "work/each."):
        call("merge-mp", *words, "--weights", "3,1", "--output", "work/each.all")
        assert_close(weights("work/each.all"), mean(models, [3, 1]))


def test_unlike_models_are_refused_by_name():
    rows, tagged = libsvm_text(20), tagged_text(3)
    train(rows, model="rows")
    train(tagged, model="tagger")
    for first, other, cause in [
        ("rows", train(rows, "--type", "logistic", model="odd1"), "type logistic"),
        ("rows", train(rows, "--bias", 2, model="odd2"), "its bias"),
        ("rows", train(tagged, model="odd3"), "its format"),
        ("tagger", train(tagged, "--template", write("template", "U:%x[0,0]\n"), model="odd4"), "its template"),
    ]:
        for words in (other,), ("--init", other):
            message = refusal("merge-mp", "--output", "merged", first, *words)
            assert message.startswith(f"merge-mp: {other}: ") and cause in message
    assert "rows: is a model of type mp" in refusal("merge-mp", "--output", "merged", "--type=logistic", "rows")
