"""Sentences whose labels are numbers, as Hugging Face keeps them in Parquet and in JSON."""

import json
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.annotated import json_lines
from tests.cli.tools import call, predict, refusal, scores, train, weights

NAMES = ["O", "B-PER", "I-PER"]
ROWS = [
    {"id": "0", "tokens": ["Mira", "Holt", "left"], "pos_tags": [0, 0, 1], "ner_tags": [1, 2, 0]},
    {"id": "1", "tokens": ["Ask", "Jo", "now"], "pos_tags": [1, 0, 1], "ner_tags": [0, 1, -1]},
]
NAMED = json_lines(row | {"ner_tags": [[*NAMES, None][tag] for tag in row["ner_tags"]]} for row in ROWS)


def as_parquet(names=NAMES, rows=ROWS, described=lambda item: {"feature": item, "_type": "List"}):
    features = {"id": {"dtype": "string"}, "ner_tags": described({"names": names, "_type": "ClassLabel"})}
    table = pa.Table.from_pylist([row | {"image": b"\xff"} for row in rows])
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if names else {}
    parquet.write_table(table.replace_schema_metadata(metadata), "rows")
    return Path("rows").read_bytes()


def test_every_way_of_naming_gives_the_same_model():
    expected, flag = weights(train(NAMED)), "--label-names=O, B-PER,I-PER"
    assert weights(train(as_parquet())) == expected
    assert weights(train(as_parquet(described=lambda item: [item]), "--format=parquet")) == expected
    assert weights(train(as_parquet(names=None), flag)) == expected
    assert weights(train(as_parquet(names=["0", "1", "2"]), flag)) == expected
    assert weights(train(json_lines(ROWS), flag)) == expected
    assert weights(train(json.dumps(ROWS).replace("2, 0]", "2.0, 0.0]"), flag)) == expected
    assert weights(train("Mira 1\nHolt 2\nleft 0\n\nAsk 0\nJo 1\nnow ?\n", flag, "--dialect=unlabelled=?")) == expected


def test_a_file_s_own_names_decide_and_the_model_keeps_the_user_s():
    model = train(json_lines(ROWS), "--label-names", ",".join(NAMES))
    reversed_rows = [row | {"ner_tags": [2 - tag for tag in row["ner_tags"]]} for row in ROWS[:1]]
    for content in json_lines(ROWS), NAMED, as_parquet(), as_parquet(NAMES[::-1], reversed_rows):
        assert scores(content, "--model", model)["f1"] == 1
    first = json.loads(predict(model, as_parquet(), "--format=parquet").splitlines()[0])
    assert first["id"] == "0" and first["predicted"] == first["ner_tags"] == ["B-PER", "I-PER", "O"]


@pytest.mark.parametrize("content", [json_lines(ROWS), None])
def test_numbers_without_names_get_no_score(content):
    Path("numbers").write_bytes(content.encode() if content else as_parquet(names=None))
    assert "numbers:1: the labels in ner_tags are numbers" in refusal("train-mp", "--input=numbers", "--output=m")
    model = train(NAMED)
    assert "LABEL_NAMES" in refusal("train-mp", "--input=numbers", "--output=m", "--init", model)
    assert "LABEL_NAMES" in refusal("eval-mp", "--input=numbers", "--model", model)
    assert "FB1: 100" in call("eval-mp", "--input=numbers", "--model", model, "--label-names=O,B-PER,I-PER").stdout


def test_names_that_do_not_fit_are_refused():
    Path("numbers").write_text(json_lines(ROWS))
    assert "numbers:1: has the label 2" in refusal("train-mp", "--input=numbers", "--output=m", "--label-names=O,B")
    as_parquet()
    assert "names its own labels" in refusal("train-mp", "--input=rows", "--output=m", "--label-names=A,B,C")
    as_parquet(NAMES[:2])
    assert "rows:1: ner_tags has the label 2" in refusal("train-mp", "--input=rows", "--output=m")
