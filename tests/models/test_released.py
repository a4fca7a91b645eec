"""Models that earlier releases saved. These files must never be made again."""

import re

import pytest

import perceptron
from perceptron.core import store
from perceptron.registry import ENTRIES, learner_class
from tests.cli.tools import call
from tests.models.release import RELEASED, last_part, scoring_flags

FILES = sorted(RELEASED.glob("*/*.model"))


def words(text, number=float):
    return [number(word) if re.fullmatch(r"-?\d[-+.\de]*", word) else word for word in re.split(r"[\s,}\]]+", text)]


def nearly(word):
    """The last digits may depend on the host's libraries."""
    return pytest.approx(float(word), rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("model", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_model_predicts_as_it_did_and_can_be_trained_further(model):
    kind, format = model.stem.split(".")
    data = model.with_name(f"input.{format}")
    predicting = "--input", data, *scoring_flags(model.stem)
    scores = call("predict-mp", "--model", model, *predicting).stdout
    assert words(scores) == words(model.with_suffix(".scores").read_text(), nearly)
    assert call("dump-mp", "--model", model, *last_part(kind)).stdout
    part = kind.rpartition("+")[2] if "+" in kind else None
    if format not in ("topics", "treebank"):  # which no estimator reads
        perceptron.load(model, part).save("again")
        assert call("predict-mp", "--model", "again", *predicting).stdout == scores
    if learner_class(kind).continues or kind in ("kmeans", "fuzzy"):
        call("train-mp", "--init", model, "--input", data, "--output", "further", "--iter", 1)


@pytest.mark.parametrize("model", sorted(RELEASED.glob("*/*.compact")), ids=str)
def test_a_released_compact_model_predicts_as_it_did(model):
    scores = call("predict-mp", "--model", model, "--input", model.with_name("input.conll"), "--scores").stdout
    assert words(scores) == words(model.with_suffix(".scores").read_text(), nearly)


def test_every_learner_has_a_model_of_this_version():
    kept = {path.name.partition(".")[0] for path in RELEASED.glob(f"{store.FORMAT_VERSION}/*.model")}
    assert kept >= {entry.name for entry in ENTRIES}
