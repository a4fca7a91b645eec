from pathlib import Path

import pytest

from tests.cli.tools import call, predict, refusal, scores, train, weights
from tests.support import libsvm_text, tagged_text, write

each_learner = pytest.mark.parametrize("kind", ["mp", "logistic"])


@pytest.mark.parametrize(
    ("kind", "text"),
    [("mp", tagged_text(60)), *((kind, libsvm_text(200, classes=n)) for kind in ("mp", "logistic") for n in (2, 4))],
    ids=["sequences", "mp-2", "mp-4", "logistic-2", "logistic-4"],
)
def test_single_rounds_add_up_to_the_same_model(kind, text):
    flags = ["--type", kind, *["--c", "auto"] * (kind == "logistic")]
    train(text, *flags, "--iter", 5, model="at-once")
    train(text, *flags, "--iter", 1)
    for _ in range(4):
        train(text, "--init", "model", "--iter", 1)
    assert Path("model").read_bytes() == Path("at-once").read_bytes()


def test_debug_counts_rounds_on_from_the_starting_model():
    words = "--input", "model.txt", "--init", train(libsvm_text(30)), "--output", "new", "--iter", 2
    assert call("train-mp", *words).stderr == ""
    introduction, *rounds = call("train-mp", *words, "--debug").stderr.splitlines()
    assert introduction.startswith("30 rows, ") and "; libsvm: " in introduction
    assert [line.split()[1] for line in rounds] == ["11", "12"]


@each_learner
def test_continuing_learns_new_features_and_labels_and_keeps_the_old(kind):
    old = train("b 1:1\nd 2:1\n" * 10, "--type", kind, "--bias", 0, model="old")
    assert "needs 20" in refusal(
        "train-mp", "--input", write("new", "a 3:1\nc 4:1\n" * 9), "--init", old, "--output", "m"
    )
    new = train("a 3:1\nc 4:1\n" * 9 + "b 1:1 5:1\n" * 20, "--init", old)
    assert predict(new, "1:1\n2:1\n3:1\n4:1\n").split() == ["b", "d", "a", "c"]


def test_continuing_keeps_the_templates():
    old = train("a X\nb Y\n", "--template", write("template", "Uword:%x[0,0]\n"), model="old")
    assert ("Uword:c", "Z") in weights(train("c Z\nb Y\n", "--init", old))
    words = "--input=model.txt", "--output=new", "--init=old", "--template", write("other", "U:%x[1,0]\n")
    assert "another TEMPLATE" in refusal("train-mp", *words)


@each_learner
def test_an_empty_shard_leaves_the_model_as_it_was(kind):
    old = train(libsvm_text(30), "--type", kind, model="old")
    assert weights(train("", "--init", old)) == weights(old)


@each_learner
def test_sorted_labels_are_as_good_as_shuffled(kind):
    rows, test = libsvm_text(1000).splitlines(keepends=True), libsvm_text(1000, seed=1)

    def accuracy(lines):
        return scores(test, "--model", train("".join(lines), "--type", kind))["accuracy"]

    assert accuracy(sorted(rows)) > accuracy(rows) - 0.02 > 0.915


@each_learner
@pytest.mark.parametrize(
    ("given", "winner"), [((), "1"), (("--class-weight", "-1=10"), "-1"), (("--class-weight=+1=0.1",), "-1")]
)
def test_class_weights_tip_the_balance(kind, given, winner):
    assert predict(train("1 1:1\n" * 60 + "-1 1:1\n" * 20, "--type", kind, *given), "1:1\n") == f"{winner}\n"


def test_balanced_class_weights_give_even_odds():
    model = train("1 1:1\n" * 180 + "0 1:1\n" * 20, "--type=logistic", "--class-weight=balanced", "--iter=30")
    assert float(predict(model, "1:1\n", "--scores").split()[-1]) == pytest.approx(0.5, abs=0.02)


@each_learner
@pytest.mark.parametrize(("importance", "winner"), [(1, "1"), (10, "-1")])
def test_vw_importance_tips_the_balance(kind, importance, winner):
    model = train("1 |n x\n" * 60 + f"-1 {importance} |n x\n" * 20, "--type", kind)
    assert predict(model, "|n x\n") == f"{winner}\n"


@each_learner
def test_min_count_drops_rare_features(kind):
    model = train("1 1:1 7:1\n1 1:1\n0 2:1 8:1\n0 2:1\n", "--type", kind, "--min-count", 2, "--bias", 0)
    assert {feature for feature, _ in weights(model)} == {"1", "2"}


def test_bio_forbids_an_inside_label_of_another_kind():
    text, test = "Ann B-PER\n\nNew B-LOC\nYork I-LOC\n\n" * 5, "Ann\nYork\n"
    template = "--template", write("template", "U:%x[0,0]\n")
    free, strict = train(text, *template, "--bio=false", model="free"), train(text, *template, model="strict")
    assert predict(free, test).split()[1::2] == ["B-PER", "I-LOC"]
    assert predict(strict, test) == predict(free, test, "--bio") != predict(free, test)
