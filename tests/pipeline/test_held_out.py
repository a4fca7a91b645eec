"""The driver, called from Python, with some shards scored in place of DEV."""

import os
from pathlib import Path

import numpy as np
import pytest

from perceptron.core import store
from perceptron.core.errors import UserError
from perceptron.core.records import replace
from perceptron.data.formats.sources import Source
from perceptron.data.formats.splitting import shards_of
from perceptron.data.schema import Totals
from perceptron.learning.model_files import open_model
from perceptron.learning.scoring import evaluate
from perceptron.pipeline import driver
from tests.pipeline.runs import in_work, model, settings_of
from tests.support import ENVIRONMENT, libsvm_text, write

SHARDS, HELD_OUT = 4, [1, 3]


@pytest.fixture(autouse=True)
def outside_any_make(monkeypatch):
    for name in os.environ.keys() - ENVIRONMENT.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)


def is_held_out(record_count):
    return np.isin(np.asarray(shards_of(record_count, 0, SHARDS, seed=0)) + 1, HELD_OUT)


def train(**variables):
    return driver.train(settings_of(SHARD=SHARDS, **variables), held_out_shards=HELD_OUT)


def assert_scores_are_those_on(path, result):
    expected = evaluate(open_model("model"), [Source(path, "utf-8")])
    assert (result.dev.example_count, result.dev.by_label) == (expected.example_count, expected.by_label)
    assert [figure.metric for figure in result.dev.figures] == [figure.metric for figure in expected.figures]
    assert [figure.value for figure in result.dev.figures] == pytest.approx([each.value for each in expected.figures])


@pytest.mark.parametrize(
    ("type_name", "path", "separator"), [("mp", "train.txt", "\n\n"), ("tron", "rows.svm", "\n")], ids=["mp", "tron"]
)
def test_the_dev_scores_are_the_models_on_the_held_out_records(type_name, path, separator):
    write("rows.svm", libsvm_text(90))
    result = train(TYPE=type_name, INPUT=path)
    records = np.array(Path(path).read_text().strip().split(separator))
    held_out = separator.join(records[is_held_out(len(records))]) + separator
    assert_scores_are_those_on(write(f"held-out-{path}", held_out), result)
    assert result.round == open_model("model").training.round
    assert (result.test, result.warning) == (None, None)


@pytest.mark.parametrize("type_name", ["logistic", "forest"])
def test_held_out_rows_reach_neither_the_scaling_nor_the_schema_nor_a_step(type_name):
    rows = np.array([f"{row % 2},{row % 6},c{row % 5}\n" for row in range(60)])
    held_out = is_held_out(len(rows))
    # Another scale, another colour and another label.
    strange_rows = np.where(held_out, [f"{row % 3},{row}000,mauve\n" for row in range(60)], rows)
    results = {}
    for name, content in ("usual", rows), ("strange", strange_rows):
        table = write(f"{name}.csv", "y,x,colour\n" + "".join(content))
        results[name] = train(TYPE=type_name, INPUT=table, FORMULA="y ~ x + colour", OUTPUT=name, ITER=1)
    assert model("usual") == model("strange")
    assert len({path.read_bytes() for path in in_work("schema-*/schema")}) == 1
    usual, strange = (replace(store.load(str(path), Totals), held_out_labels=[]) for path in in_work("schema-*/totals"))
    assert usual == strange
    assert results["strange"].dev.example_count == held_out.sum()
    assert results["strange"].dev.unseen_labels == ["2"]


def test_an_array_is_divided_between_training_and_scoring_without_a_split():
    np.save("rows.npy", np.random.default_rng(0).normal(size=(90, 4)))
    result = train(TYPE="kmeans+pca", INPUT="rows.npy", OPTS="--k 3", ITER=1)
    assert 0 < result.dev.example_count == 90 - open_model("model").examples


@pytest.mark.parametrize(
    ("shards", "variables", "message"),
    [
        ([0], {}, "numbered from 1 to 2"),
        ([3], {}, "numbered from 1 to 2"),
        ([1, 2], {}, "none would be left"),
        ([1], {"DEV": "dev.txt"}, "leave DEV unset"),
    ],
)
def test_a_bad_choice_of_shards_is_refused_before_starting(shards, variables, message):
    with pytest.raises(UserError, match=message):
        driver.train(settings_of(**variables), held_out_shards=shards)
    assert not os.path.exists("work")
