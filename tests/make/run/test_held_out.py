"""DEV=50%, where some shards are scored in place of a file."""

import json
from pathlib import Path

import numpy as np
import pytest

from perceptron.core import store
from perceptron.core.records import replace
from perceptron.data.formats.splitting import shards_of
from perceptron.data.io.shares import Share
from perceptron.data.schema import Totals
from perceptron.evaluation.scores import Scores
from perceptron.models.files import open_model
from tests.cli.tools import scores
from tests.make.runs import in_work, model, target, train
from tests.support import libsvm_text, write


def is_held_out(record_count):
    return np.asarray(shards_of(record_count, 0, 4, seed=0, share=Share(percent=50, shard_count=2))) >= 2


def status():
    return json.loads(target("status", SHOW="json").stdout)[-1]


@pytest.mark.parametrize(
    ("type_name", "path", "separator"), [("mp", "train.txt", "\n\n"), ("tron", "rows.svm", "\n")], ids=["mp", "tron"]
)
def test_the_dev_scores_are_the_models_on_the_held_out_records(type_name, path, separator):
    write("rows.svm", libsvm_text(90))
    train(TYPE=type_name, INPUT=path, DEV="50%")
    records = np.array(Path(path).read_text().strip().split(separator))
    expected = scores(separator.join(records[is_held_out(len(records))]) + separator, "--model", "model")
    found = status()
    assert found["dev"] == pytest.approx({name: expected[name] for name in found["dev"]}) != {}
    assert found["best_round"] == open_model("model").training.round


@pytest.mark.parametrize("type_name", ["logistic", "forest"])
def test_held_out_rows_reach_neither_the_scaling_nor_the_schema_nor_a_step(type_name):
    rows = np.array([f"{row % 2},{row % 6},c{row % 5}\n" for row in range(60)])
    # Another scale, another colour and another label.
    strange_rows = np.where(is_held_out(len(rows)), [f"{row % 3},{row}000,mauve\n" for row in range(60)], rows)
    for name, content in ("usual", rows), ("strange", strange_rows):
        table = write(f"{name}.csv", "y,x,colour\n" + "".join(content))
        done = train(TYPE=type_name, INPUT=table, FORMULA="y ~ x + colour", OUTPUT=name, ITER=1, DEV="50%")
    assert model("usual") == model("strange")
    assert len({path.read_bytes() for path in in_work("schema-*/schema")}) == 1
    usual, strange = (replace(store.load(str(path), Totals), held_out_labels=[]) for path in in_work("schema-*/totals"))
    assert usual == strange
    assert "labels that training never saw, which count as wrong: 2" in done.stderr


def test_an_array_is_divided_between_training_and_scoring_without_a_split():
    np.save("rows.npy", np.random.default_rng(0).normal(size=(90, 4)))
    train(TYPE="kmeans+pca", INPUT="rows.npy", OPTS="--k 3", ITER=1, FOLDS=2)
    folds = [store.load(str(path), Scores).example_count for path in in_work("train-*/dev-*.1")]
    assert len(folds) == 2 and all(folds) and sum(folds) == 90
