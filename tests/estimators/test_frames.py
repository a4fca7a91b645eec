"""Columns and labels as pandas and Arrow really hold them. In each case the one column gives the label away."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import perceptron
from tests.support import tool

CODES = np.arange(60) % 6
LABELS = CODES // 3
TIMES = pd.Timestamp("2024-01-13 09:30") + pd.to_timedelta(CODES * 500, unit="ms")
VIEWS = pa.array(np.array(list("abcdef"))[CODES].tolist(), pa.string_view())


def frame(column):
    return pa.table({"a": column}) if isinstance(column, pa.Array) else pd.DataFrame({"a": column})


def fitted(column, labels=LABELS):
    return perceptron.LogisticRegression(C=100, n_shards=1).fit(frame(column), labels)


@pytest.mark.parametrize(
    "column",
    [
        pd.cut(np.append(np.nan, CODES[1:]), 2),
        pd.PeriodIndex([f"2024-{code + 1}" for code in CODES], freq="M"),
        pd.arrays.SparseArray(CODES),
        [[1, "b", None, "c", 2.5, "d"][code] for code in CODES],
        VIEWS,
        pa.DictionaryArray.from_arrays(pa.array(CODES, pa.uint32()), VIEWS[:6]),  # as polars gives its categories
    ],
)
def test_kinds_of_column(column):
    assert fitted(column).score(frame(column), LABELS) == 1


@pytest.mark.parametrize(
    "trained, given",
    [
        (TIMES.as_unit("ns"), TIMES.as_unit("ms")),
        (pd.Categorical(TIMES.as_unit("ns")), TIMES.as_unit("us")),
        (TIMES.floor("s"), TIMES.floor("s").strftime("%Y-%m-%d %H:%M:%S")),
        ((TIMES - TIMES[0]).as_unit("ns"), (TIMES - TIMES[0]).as_unit("ms")),
        (TIMES - TIMES[0], CODES / 2),
        (LABELS == 1, LABELS),
        (LABELS == 1, LABELS * 1.0),
        (LABELS, LABELS == 1),
        (pd.Categorical(LABELS), LABELS == 1),
    ],
)
def test_the_same_values_in_another_type(trained, given):
    model = fitted(trained)
    expected = model.predict_proba(frame(trained))
    assert np.ptp(expected[:, 1]) > 0.5
    assert (model.predict_proba(frame(given)) == expected).all()


def test_a_model_of_a_frame_takes_its_values():
    data = pd.DataFrame({"word": np.where(LABELS, "u", "v"), "flag": CODES > 3, "size": np.append(np.nan, CODES[1:])})
    model = perceptron.LogisticRegression(n_shards=1).fit(data, LABELS)
    assert (model.predict_proba(data.to_numpy()) == model.predict_proba(data)).all()
    with pytest.raises(ValueError, match="X has no rows"):
        model.predict(data[:0])


@pytest.mark.parametrize("labels", [LABELS == 1, np.where(LABELS, "1e999", "2")])
def test_labels_come_back_from_a_file(labels):
    fitted(CODES, labels).save("model")
    assert perceptron.load("model").predict(frame(CODES)).tolist() == labels.tolist()


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_missing_label_is_no_class(gap):
    with pytest.raises(ValueError, match="y contains N|contains NaN"):
        fitted(CODES, np.array([gap, *"ab" * 29, "a"], object))
    assert perceptron.SequenceTagger().fit([["a", "b"]], [["X", gap]]).classes_ == ["X"]
    with pytest.raises(ValueError, match="y has no labels"):
        perceptron.SequenceTagger().fit([["a", "b"]], [[gap, gap]])


def test_an_unknown_start_is_refused_in_plain_words():
    with pytest.raises(ValueError, match="an array of centres, or 'k-means"):
        perceptron.KMeans(2, init="farthest").fit(frame(CODES))


def test_a_nested_column_is_named():
    parquet.write_table(pa.table({"y": [0, 1], "tags": [[1], [2]]}), "t.parquet")
    done = tool("train-mp", "--input=t.parquet", "--formula=y ~ .", "--output=m", status=2)
    assert "t.parquet: tags is list<" in done.stderr
