"""More shards than records, in a Makefile that runs the tools by hand."""

import bz2
import os
from pathlib import Path

import pytest

from tests.cli.tools import call, refusal, scores, weights
from tests.support import CORPORA, ROOT, run, write

TEXTS = {
    "libsvm": "yes 1:1\nno 2:1\nyes 1:1 3:1\n",
    "conll": "the DET\ndog NOUN\n\nruns VERB\n",
    "vw": "1 | a\n-1 | b\n",
    "csv": "y,city\nyes,Oslo\nno,Rome\n",
}


def mixed_by_hand(folder, shards, *flags):
    init = []
    for number in 1, 2, 3:
        for shard in shards:
            call("train-mp", *flags, "--iter=1", *init, f"--input={shard}", f"--output={folder}/each.{number}.{shard}")
        call("merge-mp", f"--dir={folder}", f"--prefix=each.{number}.", f"--output={folder}/merged.{number}")
        init = [f"--init={folder}/merged.{number}"]
    return weights(f"{folder}/merged.3")


@pytest.mark.parametrize(
    ("type_name", "format"), [("mp", "libsvm"), ("mp", "conll"), ("mp", "csv"), ("logistic", "vw"), ("tron", "libsvm")]
)
def test_the_empty_shards_change_nothing(type_name, format):
    formula = ["--formula", "y ~ C(city)"] if format == "csv" else []
    call("split-train", "--input", write("train", TEXTS[format]), "--shard=5", "--prefix=shard", *formula)
    shards = [f"shard.{number}" for number in range(1, 6)]
    filled = [shard for shard in shards if Path(shard).read_text() not in ("", "y,city\n")]
    flags = "--type", type_name, *formula
    assert len(filled) < len(shards)
    assert mixed_by_hand("all", shards, *flags) == mixed_by_hand("filled", filled, *flags) != {}


def test_the_original_makefile():
    makefile = CORPORA.parent / "classic.mk"
    if not makefile.exists():
        pytest.skip("classic.mk is not beside CORPORA")
    write("train.bz2", bz2.compress(TEXTS["vw"].encode()))
    os.symlink(ROOT / "bin", "bin")
    run("make", "-f", makefile, "all", "BASEDIR=bin", "INPUT=train.bz2", "TMPDIR=work", "SHARD=4", "ITER=2")
    assert scores(TEXTS["vw"], "--model", "output.mp")["accuracy"] == 1


@pytest.mark.parametrize("type_name", ["mp", "logistic", "tron"])
def test_the_model_of_an_empty_shard_is_announced_and_cannot_predict(type_name):
    write("part.1", TEXTS["libsvm"])
    done = call("train-mp", "--input", write("part.2", ""), "--type", type_name, "--output", "model")
    assert "part.2 is an empty shard" in done.stderr
    assert "has learned nothing" in refusal("predict-mp", "--model", "model", "--input", "part.1")


def test_any_other_empty_input_is_refused():
    write("other.1", TEXTS["libsvm"])
    write("part.1", "")
    assert "part.2: is empty" in refusal("train-mp", "--input", write("part.2", ""), "--output", "model")
    flags = "--input", write("other.2", ""), "--output", "model"
    assert "other.2: is empty" in refusal("train-mp", *flags, "--type", "forest")
