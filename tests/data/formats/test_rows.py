import random
import re
import sys
from collections import Counter

import numpy as np
import pytest

from perceptron.cli import merge
from perceptron.core import store
from perceptron.core.errors import UserError
from perceptron.core.records import replace
from perceptron.data.formats.splitting import split
from perceptron.data.io.sources import Source
from perceptron.executors.memory.prepared import InMemory
from perceptron.learning.learner import new_learner
from perceptron.models.files import open_model
from perceptron.prediction.predictor import predictor_for
from tests.data.formats.samples import predicted, prepared, trained
from tests.support import examples_of, indexed, libsvm_text, read_shard, run, write


def weights_of(path):
    return {(feature, label): weight for feature, label, weight in predictor_for(open_model(path)).entries(None)}


def sharded(text, shard_count):
    """A model that was trained in this many shards."""
    reader, _ = read_shard(text)
    (dealt,) = split(reader, [Source("input")], [None], shard_count, 0)
    shards = [reader.prepare([part.as_block(["input"], None, reader.framing(None))]) for part in dealt.parts]
    store.save("model", InMemory(new_learner("mp", {}, 0, "adaptive"), reader.spec, shards, 5).train())
    return "model"


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("1 9:1 2:1\n-1 3:1 3:2\n", "1 2:1 9:1\n-1 3:3\n"),
        ("1 0:1 0:2\n", "1 0:3\n"),
        ("1 qid:7 1:0.5 # row 7\n", "1 1:0.5\n"),
        ("# 1 1:1\n  # more\n1 1:0.5#2:1\n", "1 1:0.5\n"),
        ("  1\t007:1.0   8:0 9:+5E-1\n", "1 7:1 9:.5\n"),
    ],
)
def test_every_spelling_of_a_libsvm_row_is_one_row(text, clean):
    assert prepared(text) == prepared(clean)


def test_indices_are_literal():
    for text, features in ("1 0:1 2:3", {"0": 1, "2": 3}), (f"1 2:3 {2**64 - 1}:1", {"2": 3, str(2**64 - 1): 1}):
        assert examples_of(read_shard(text)[1]) == [("1", features)]


def test_numbers_are_read_as_python_reads_them():
    rng = random.Random(0)
    numbers = [rng.choice([-1, 1]) * 10 ** rng.uniform(-12, 14) for _ in range(1000)]
    texts = [rng.choice(["%r", "%.3e", "%+.25f", "%G", "%040.15f"]) % number for number in numbers]
    texts += ["5.", "1" + "0" * 30 + "e-30"]
    _, shard = read_shard("".join(f"1 1:{text}\n" for text in texts))
    assert list(shard.values) == [np.float32(float(text)) for text in texts]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [("+1 1 1.0 -1", ["-1", "1"]), ("1 0 -0 0.0", ["0", "1"]), ("spam ham", ["ham", "spam"]), ("C# C", ["C", "C#"])],
)
@pytest.mark.parametrize("row", ["{} 1:1\n", "{} | a\n"])
def test_spellings_of_one_number_are_one_label(labels, classes, row):
    reader, shard = read_shard("".join(map(row.format, labels.split())))
    assert indexed(reader.spec, [shard])[0].labels == classes
    assert all(features for _, features in examples_of(shard))


BAD_VALUES = ["nan", "inf", "1e999", "1e16", "", "0,5", "1e", "0x10", "1:2", "-"]
BAD_LIBSVM = ["1 a:1", "1 -1:1", "1 1", "1.5 1.5:1", "1:1 2:1", f"1 0:1 {2**64}:1"]
BAD_VW = ["1 a b", "1 -2 | a", "1 x | a", "1 2 3 4 | a", "1 2 x | a", "1:0.5 2:1 | a", "1,2 | a", "1 |a:x b"]


@pytest.mark.parametrize(
    ("name", "row"),
    [("libsvm", row) for row in BAD_LIBSVM + [f"1 2:{value}" for value in BAD_VALUES]]
    + [("vw", row) for row in BAD_VW + [f"1 | a:{value}" for value in BAD_VALUES]],
)
def test_a_bad_row_is_refused_with_its_line(name, row):
    good_row = "1 | 1:1" if name == "vw" else "1 1:1"
    with pytest.raises(UserError, match="^input:3: "):
        read_shard(f"{good_row}\n\n{row}\n", format=name)


def test_rows_with_unseen_features_or_none_or_no_label_are_predicted():
    assert predicted(trained("a 1:1\nb 2:1\nb\n"), "a 1:1 99:5\na 99:1\na\n1:1\n") == "a\nb\nb\na\n"
    assert predicted(trained("a | x\nb | y\nb |\n"), "a | x new\n| x\n'tag| y\n|\n") == "a\na\nb\nb\n"


@pytest.mark.parametrize("shards", [1, 4])
def test_sorted_rows_train_as_well_as_shuffled_ones(shards):
    rows, test = libsvm_text(1000).splitlines(keepends=True), libsvm_text(1000, seed=1)
    gold = np.array([row[0] for row in test.splitlines()])

    def accuracy(lines):
        return np.mean(predicted(sharded("".join(lines), shards), test).split() == gold)

    assert accuracy(sorted(rows)) > accuracy(rows) - 0.02 > 0.905


@pytest.mark.parametrize("shards", [2, 9])
def test_shards_may_have_one_class_and_empty_ones_weigh_nothing(shards):
    text = "a 1:1\nb 2:1\n"
    assert weights_of(sharded(text, shards)) == weights_of(sharded(text, 2))
    assert predicted("model", text) == "a\nb\n"


def test_models_merge_by_feature_and_label_name_in_either_order():
    for name, text, weight in ("a", "x | a\ny |\n", 2), ("b", "y |\nx | b\n", 4):
        model = open_model(trained(text, "--format", "vw", "--bias", "0", model=name))
        weights = (weight * (np.asarray(model.weights.weight) > 0)).astype(np.float32)
        store.save(name, replace(model, weights=replace(model.weights, weight=weights.data)))
    for order in "ab", "ba":
        merge.main([*order, "--mix", "uniform", "--output", "merged"])
        assert weights_of("merged") == {("a", "x"): 1, ("b", "x"): 2}


@pytest.mark.parametrize(
    ("row", "label", "weight", "features"),
    [
        ("1 2 'tag|user:2 age:0.25 a |ad a | a", "1", 2, {"user^age": 0.5, "user^a": 2, "ad^a": 1, "a": 1}),
        ("1 2|n a", "1", 1, {"n^a": 1}),
        ("1 'a tag |n a a:2 b:0 |", "1", 1, {"n^a": 3}),
        ("1|n a", "1", 1, {"n^a": 1}),
        ("don't 'tag|n a", "don't", 1, {"n^a": 1}),
        ("1 |n :2 :0 a :3", "1", 1, {"n^:0": 2, "n^a": 1, "n^:2": 3}),
    ],
)
def test_a_vw_row_gives_its_label_weight_and_features(row, label, weight, features):
    _, shard = read_shard(row, format="vw")
    assert examples_of(shard) == [(label, features)]
    assert ([1] if shard.weights is None else list(shard.weights)) == [weight]


def test_vw_rows_without_a_label_are_left_out_and_counted():
    _, shard = read_shard("| a\n1 | b\n'tag| c\ntag| d\n", format="vw")
    assert (examples_of(shard), shard.unlabelled) == ([("1", {"b": 1})], 3)


def test_vw_rows_are_read_as_vowpal_wabbit_reads_them():
    workspace = pytest.importorskip("vowpalwabbit").Workspace(quiet=True, noconstant=True)
    rng = random.Random(0)

    def namespace(name):
        words = [rng.choice(["a", "b", "é", "12", "it's", "#"]) + rng.choice(["", ":2", ":-.5", ":0"]) for _ in "abc"]
        return f"|{name}{rng.choice(['', ':4']) if name else ''} {' '.join(words[: rng.randrange(4)])} "

    rows = [
        rng.choice(["1 ", "-1 ", "1 0.5 ", "-1 3 'tag", "1 tag", "1 'tag ", "1 7", "1 2 0.25 ", "k\t-1 2 "])
        + "".join(map(namespace, rng.choices(["", "user", "usual", "ad"], k=rng.randint(1, 3))))
        for _ in range(200)
    ]
    _, shard = read_shard("\n".join(rows), format="vw")
    for row, (label, features), weight, base in zip(
        rows, examples_of(shard), shard.weights, shard.base_scores, strict=True
    ):
        theirs, difference = workspace.parse(row), Counter()
        assert (float(label), weight) == (theirs.get_simplelabel_label(), theirs.get_simplelabel_weight()), row
        assert base == theirs.get_simplelabel_initial(), row
        for key, value in theirs.iter_features():
            difference[key % 2**18] += value
        for name, value in features.items():
            space, _, word = name.rpartition("^")
            difference[workspace.hash_feature(word, workspace.hash_space(space)) % 2**18] -= value
        assert not any(difference.values()), row
        workspace.finish_example(theirs)


def test_text_values_are_named_as_in_the_audit_of_vowpal_wabbit():
    pytest.importorskip("vowpalwabbit")
    row = "1 |u:2 city:Avenby n:3"
    audit = run(sys.executable, "-m", "vowpalwabbit", "--audit", "--noconstant", "-d", write("row", row)).stdout
    ((_, features),) = examples_of(read_shard(row, format="vw")[1])
    assert features == {name: float(value) for name, value in re.findall(r"(u\^[^:]+):\d+:([\d.]+):", audit)}
