"""Iterative parameter mixing driven from outside, as Makefiles written for the original tools drive it."""

import bz2
import os

import numpy as np
import pytest

from perceptron.models.files import open_model
from perceptron.registry import learner_class
from tests.cli.tools import call, scores
from tests.support import CORPORA, ROOT, libsvm_text, run, tagged_text, write

SORTED_ROWS = "".join(sorted(libsvm_text(600).splitlines(keepends=True)))


def mixed_by_hand(kind, text, shards, rounds, common_start):
    write("train.bz2", bz2.compress(text.encode()))
    call("split-train", f"--shard={shards}", "--compressed", "--compress", "--input=train.bz2", "--prefix=work/shard")
    init = []
    for number in range(1, rounds + 1):
        for shard in range(1, shards + 1):
            files = f"--input=work/shard.{shard}.bz2", f"--output=work/each.{number}.{shard}"
            call("train-mp", f"--type={kind}", "--iter=1", "--debug", "--compressed", *init, *files)
        files = "--dir=work", f"--prefix=each.{number}.", f"--output=work/merged.{number}"
        call("merge-mp", f"--type={kind}", "--debug", *files, *(init if common_start else []))
        init = [f"--init=work/merged.{number}"]
    return f"work/merged.{rounds}"


@pytest.mark.parametrize("common_start", [False, True])
@pytest.mark.parametrize(
    ("kind", "text", "test", "least"),
    [
        ("mp", tagged_text(150), tagged_text(100, seed=1), 0.995),
        ("mp", SORTED_ROWS, libsvm_text(500, seed=1), 0.91),
        ("logistic", SORTED_ROWS, libsvm_text(500, seed=1), 0.89),
    ],
    ids=["sequences", "rows", "logistic"],
)
def test_split_train_and_merge_give_a_usable_model(kind, text, test, least, common_start):
    if kind == "mp" and text is SORTED_ROWS and common_start:
        least = 0.90  # the adaptive rule gives 0.904 here, on 500 rows
    assert scores(test, "--model", mixed_by_hand(kind, text, 3, 3, common_start))["accuracy"] > least


@pytest.mark.parametrize("kind", ["mp", "logistic"])
def test_shards_of_one_class_each(kind):
    text = "yes 1:1\nno 2:1\n"
    assert scores(text, "--model", mixed_by_hand(kind, text, 2, 3, False))["accuracy"] == 1


def test_the_original_makefile_works_unchanged():
    makefile = CORPORA.parent / "classic.mk"
    if not makefile.exists():
        pytest.skip("classic.mk is not beside CORPORA")
    write("train.bz2", bz2.compress(tagged_text(150).encode()))
    os.symlink(ROOT / "bin", "bin")
    run("make", "-f", makefile, "all", "BASEDIR=bin", "INPUT=train.bz2", "TMPDIR=work", "SHARD=2", "ITER=2")
    assert scores(tagged_text(100, seed=1), "--model", "output.mp")["f1"] > 0.99


@pytest.mark.parametrize(
    ("kind", "text"), [("mp", libsvm_text(600, classes=3)), ("crf", tagged_text(90))], ids=["mp", "crf"]
)
def test_merge_mp_makes_of_a_round_what_the_merge_job_does(kind, text, monkeypatch):
    """The steps that `train-mp` takes are caught on their way, and given to the learner's own merge."""
    start, seen = mixed_by_hand(kind, text, 3, 2, common_start=True), []
    advance = learner_class(kind).advance
    monkeypatch.setattr(learner_class(kind), "advance", lambda *given: seen.append(given) or advance(*given))
    for shard in 1, 2, 3:
        call("train-mp", "--iter=1", "--init", start, f"--input=work/shard.{shard}.bz2", f"--output=each.{shard}")
    call("merge-mp", "--init", start, "--prefix=each.", "--output=merged")

    learner, state, _ = seen[0]  # the shards' schemas are all the same by now
    expected = advance(learner, state, learner.combine([change for _, _, change in seen])).weights
    found = open_model("merged").weights
    for column in "weight", "current":
        ours, theirs = (np.sort([w for w in getattr(each, column) if abs(w) > 1e-3]) for each in (found, expected))
        assert len(ours) > 100 and ours == pytest.approx(theirs, abs=1e-3)
