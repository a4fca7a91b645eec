"""Iterative parameter mixing driven from outside, as Makefiles written for the original tools drive it."""

import bz2
import os

import pytest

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
