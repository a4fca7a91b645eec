"""The terms log, log1p, cut, text and offset; fastText's rows; and --cross."""

import re
from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
import pytest

import perceptron
from perceptron.data.formats.tables.bins import Histogram
from perceptron.models.files import open_model
from tests.cli.tools import predict, refusal, scores, train, weights
from tests.make.runs import make
from tests.support import examples_of, read_shard, write


def features(text, **description):
    return [row for _, row in examples_of(read_shard(text, **description)[1])]


def test_logarithms_are_columns_like_any_other():
    numbers = np.array([1e-5, 0.3, 1, 7, 1e12])
    rows = features("y,x\n" + "".join(f"a,{x}\n" for x in numbers) + "b,\n", formula="y ~ log(x) + log1p(x)")
    for name, expected in ("log(x)", np.log(numbers)), ("log1p(x)", np.log1p(numbers)):
        assert [row[name] for row in rows[:-1]] == pytest.approx(
            (expected - expected.mean()) / expected.std(), abs=1e-4
        )
    assert rows[-1] == {"log(x)=NA": 1, "log1p(x)=NA": 1}


@pytest.mark.parametrize("seed", range(4))
def test_cut_makes_the_bins_of_pandas(seed):
    numbers = np.random.default_rng(seed).normal(0, 50, 1000).round(3)
    rows = features("y,x\n" + "".join(f"a,{x}\n" for x in numbers), formula="y ~ cut(x, 8)")
    assert list(pd.factorize(np.array([min(row) for row in rows]))[0]) == list(pd.factorize(pd.qcut(numbers, 8))[0])


def histogram(numbers):
    return Histogram().with_numbers(numbers.data, np.ones(len(numbers)).data)


@pytest.mark.parametrize("centre", [0, 1.7e9])
def test_many_numbers_get_even_bins_in_whatever_order_they_come(centre):
    rng = np.random.default_rng(0)
    numbers = centre + rng.standard_cauchy(100_000)
    whole, parts = histogram(numbers), np.array_split(rng.permutation(numbers), 7)
    assert sum(map(histogram, parts), Histogram()) == whole
    assert np.bincount(np.searchsorted(whole.edges(20), numbers)) == pytest.approx(5000, rel=0.02)


@pytest.mark.parametrize(
    ("numbers", "edges"), [([], []), ([3] * 9, []), ([0] * 8 + [1], [0]), ([0] + [1] * 8, [0]), ([-0.0, 0, 1, 1], [0])]
)
def test_equal_numbers_share_a_bin(numbers, edges):
    assert histogram(np.array(numbers, float)).edges(4) == edges


def test_text_gives_each_word_and_pair_once():
    (row,) = features('y,note,k\na,"No, NO—naïve_x 東京 हिन्दी!",v\n', formula="y ~ text(note) + text(note, 2):k")
    words = ["no", ",", "no", "—", "naïve_x", "東", "京", "हिन्दी", "!"]
    phrases = words + list(map(" ".join, zip(words, words[1:], strict=False)))
    assert row == {f"text(note)={word}": 1 for word in words} | {f"text(note,2)={each}:k=v": 1 for each in phrases}


@pytest.mark.parametrize("seed", range(3))
def test_words_agree_with_a_regular_expression(seed):
    rng = np.random.default_rng(seed)
    texts = ["x " + "".join(rng.choice(list("abAÉé1 \t.'$😀\xa0"), 30)) for _ in range(50)]
    rows = features("".join(f"__label__a {text}\n" for text in texts))
    assert [set(row) for row in rows] == [set(re.findall(r"\w+|\S", text.lower())) for text in texts]


def test_a_fasttext_model_reads_plain_lines():
    model = train("__label__spam Buy now!\nsee you __label__ham\n", "--type", "logistic")
    assert predict(model, "BUY\nyou\n") == "spam\nham\n"
    assert list(perceptron.load(model).predict(["buy", "you", ""]))[:2] == ["spam", "ham"]
    assert "several labels" in refusal(
        "eval-mp", "--model", model, "--input", write("two", "__label__a __label__b c\n")
    )


def test_the_model_keeps_its_terms_whatever_the_shards_and_the_format():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(1, 9, 300).round(3), "note": rng.choice(["Big sale", "no news"], 300)})
    frame["y"] = np.sin(frame.x) + (frame.note == "Big sale") + np.log(frame.x)
    frame.to_csv("rows.csv", index=False)
    frame.to_parquet("rows.parquet")
    formula = "y ~ cut(x, 30) + log1p(x) + text(note) + offset(log(x))"
    for shards, data in (1, "rows.csv"), (7, "rows.parquet"):
        make(INPUT=data, FORMULA=formula, TYPE="regression", SHARD=shards, OUTPUT=shards)
    assert open_model("1").input.transforms == open_model("7").input.transforms
    assert scores(frame.to_csv(index=False), "--model", "7")["r_squared"] > 0.98
    printed = np.array(predict("7", frame[["note", "x"]].to_csv(index=False)).split(), float)
    assert perceptron.load("7").predict(frame) == pytest.approx(printed, rel=1e-6)


@pytest.mark.parametrize("kind", ["forest", "kmeans"])
def test_other_learners_take_logarithms_and_bins(kind):
    text = "y,x\n" + "".join(f"{x // 10},{x}\n" for x in range(1, 20))
    model = train(text, "--type", kind, "--formula", "y ~ log(x) + cut(x, 3)")
    assert len(set(predict(model, "x\n2\n18\n").split())) == 2


@pytest.mark.parametrize(
    ("terms", "flags", "message"),
    [
        ("log(x)", "", "rows.csv:3: log(x) needs a number above 0, and here it is '0'"),
        ("cut(note, 2)", "", "rows.csv:2: cut(note,2) needs a number"),
        ("x + offset(gap)", "", "rows.csv:3: offset(gap) needs a number"),
        ("cut(x)", "", "expected cut(x, n), with a whole number n from 2 to 1000"),
        ("log(log(x))", "", "and offset() may hold a logarithm"),
        ("log(y)", "", "cannot also be a feature"),
        ("offset(x):note", "", "cannot be crossed"),
        ("text(note):text(x)", "", "nor can two of text()"),
        ("C(log(x))", "", "plain columns"),
        ("text(note)", "--type forest", "need a linear learner"),
        ("note + offset(x)", "--type forest", "only the linear learners"),
        ("x", "--cross ab", "--cross is for vw input"),
        ("x", "--cross abc", "two namespaces"),
    ],
)
def test_what_does_not_suit_is_refused(terms, flags, message):
    rows = write("rows.csv", "y,x,note,gap\na,1,so,1\nb,0,it is,\n")
    assert message in refusal("train-mp", "--input", rows, "--formula", f"y ~ {terms}", "--output", "m", *flags.split())


def test_crosses_are_the_products_of_the_namespaces():
    user, ad = {"user^a": 2, "user^b": 3}, {"ad^x": 5, "area^y": 1}
    pairs = [*product(ad, user), *combinations_with_replacement(user, 2)]
    values = user | ad | {"z": 1}
    values |= {f"{first}*{second}": values[first] * values[second] for first, second in pairs}
    flags = (
        "--type",
        "tron",
        "--loss",
        "squared",
        "--bias",
        0,
        "--l2",
        1e6,
        "--tol",
        1e-7,
        "--cross",
        "ua",
        "--cross",
        "uu",
    )
    found = {
        name: weight for (name, _), weight in weights(train("1 |user b:3 a:2 |ad x:5 |area y | z\n", *flags)).items()
    }
    assert {name: weight / found["z"] for name, weight in found.items()} == pytest.approx(values)


@pytest.mark.parametrize("kind", ["mp", "logistic"])
def test_a_cross_learns_what_its_parts_cannot(kind):
    text = "".join(f"{int(u == a)} |u {u} |a {a}\n" for u, a in product("pq", repeat=2)) * 9
    assert scores(text, "--model", train(text, "--type", kind, "--cross", "u:"))["accuracy"] == 1
    assert "another --cross" in refusal(
        "train-mp", "--init", "model", "--input", "model.txt", "--output", "m", "--cross", "ua"
    )
