"""Generated tables give the same features and predictions as CSV, Parquet, a frame and a list of dicts."""

import datetime
import uuid
from decimal import Decimal
from io import StringIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import perceptron
from tests.cli.tools import call
from tests.support import examples_of, read_shard, write

pytestmark = pytest.mark.filterwarnings("error:some values of")

ROWS = 40
ZONES = ["UTC", "Europe/Oslo", "Asia/Kolkata", "America/St_Johns"]
ODD_CHARACTERS = [*"ab,;|\t\"' \\\n\ré東🩷", "e\u0301", "\r\n"]


def of_few(rng, values):
    return [values[place] for place in rng.integers(len(values), size=ROWS)]


def times(rng, unit):
    return pd.Timestamp("2024-03-30") + pd.to_timedelta(of_few(rng, [0, *rng.integers(9999, size=3)]), str(unit))


def texts(rng):
    return of_few(rng, ["w" + "".join(rng.choice(ODD_CHARACTERS, rng.integers(6))) + "w" for _ in range(5)])


# Each gives the values of a column. Only a type can say that the CODES are no quantities, and CSV has no types.
KINDS = {
    "number": lambda rng: rng.normal(3, 1, ROWS) * 10.0 ** rng.integers(-9, 9),
    "single": lambda rng: rng.integers(99, size=ROWS).astype(np.float32) / 8,
    "count": lambda rng: pd.array(rng.integers(9, size=ROWS), "Int64"),
    "money": lambda rng: [Decimal(int(cents)).scaleb(-2) for cents in rng.integers(9999, size=ROWS)],
    "duration": lambda rng: pd.to_timedelta(rng.integers(-(10**8), 10**9, ROWS), "ms"),
    "truth": lambda rng: pd.array(rng.random(ROWS) < 0.5, str(rng.choice(["boolean", "object"]))),
    "date": lambda rng: times(rng, "D").date,
    "midnight": lambda rng: times(rng, "D").as_unit(str(rng.choice(["s", "ms", "ns"]))),
    "time": lambda rng: times(rng, rng.choice(["ms", "s", "h"])),
    "zoned": lambda rng: times(rng, "h").tz_localize("UTC").tz_convert(str(rng.choice(ZONES))),
    "clock": lambda rng: of_few(rng, [datetime.time(9), datetime.time(9, 30, 1, 500000)]),
    "text": texts,
    "uuid": lambda rng: of_few(rng, [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(3)]),
    "kind": lambda rng: pd.Categorical(texts(rng)),
    "code": lambda rng: pd.Categorical(rng.integers(4, size=ROWS)),
    "big_id": lambda rng: pd.Categorical(of_few(rng, rng.integers(10**10, 10**15, 4).astype(float))),
    "rate": lambda rng: pd.Categorical(of_few(rng, [1e-7, 2.5e-5, 0.5, 1e16])),
}
CODES = ["code", "big_id", "rate"]
LEARNERS = [
    ["mp"],
    ["logistic", "--c", 1],
    ["tron", "--c", 1],
    ["lbfgs", "--c", 1],
    ["regression", "--c", 1],
    ["forest", "--trees", 3],
    ["kmeans", "--k", 3],
    ["fuzzy", "--k", 3],
    ["pca", "--components", 2],
]


def generated(rng):
    """A frame with a column of each kind, about half of which have missing cells."""
    frame = pd.DataFrame({name: make(rng) for name, make in KINDS.items()})
    frame = frame.mask((rng.random(frame.shape) < 0.15) & (rng.random(len(KINDS)) < 0.5))
    return frame.assign(y=rng.integers(2, size=ROWS)).iloc[:, rng.permutation(len(KINDS) + 1)]


def formula(label):
    return f"{label} ~ {' + '.join(f'C({name})' if name in CODES else name for name in KINDS)} + kind:number"


def files(frame, rng):
    """As pandas would save it. A line break of two characters has it quote a cell that has either."""
    options = {"sep": rng.choice([",", "\t", ";"]), "na_rep": rng.choice(["", "NA", "\\N"]), "lineterminator": "\r\n"}
    return {"t.csv": frame.to_csv(**options), "t.parquet": frame.to_parquet()}


def in_memory(frame):
    numpy_values = {name: frame[name].to_numpy() for name in ("midnight", "time", "duration", "single")}
    dicts = frame.to_dict("records")
    with_numpy = [row | {name: values[at] for name, values in numpy_values.items()} for at, row in enumerate(dicts)]
    return frame, pa.Table.from_pandas(frame), dicts, with_numpy


@pytest.mark.parametrize("seed", range(10))
def test_every_way_in_gives_the_same_features(seed):
    rng = np.random.default_rng(seed)
    frame = generated(rng)
    of_csv, of_parquet = (
        examples_of(read_shard(content, name, formula=formula("y"))[1]) for name, content in files(frame, rng).items()
    )
    for (label, features), found in zip(of_parquet, of_csv, strict=True):
        assert found[0] == label and found[1].keys() == features.keys()
        assert found[1] == pytest.approx(features, abs=1e-6)
    for name in "zoned", "text", "big_id", "rate", "clock":
        found = {feature for _, features in of_csv for feature in features if feature.startswith(f"{name}=")}
        assert len(found) == frame[name].nunique(dropna=False)


def answers(predictor, X):
    try:
        return predictor.predict_proba(X)
    except ValueError as error:
        assert "no probabilities" in str(error)
        return predictor.predict(X)


def check_every_way_predicts_alike(model, frame, saved):
    predictor = perceptron.Predictor(model)
    first, *others = (answers(predictor, X) for X in in_memory(frame))
    assert np.ptp(first, axis=0).max() > 0
    for found in others:
        assert found == pytest.approx(first, abs=1e-6)
    predicted = predictor.predict(frame).reshape(ROWS, -1)
    for name, content in saved.items():
        flags = ["--confidence"] * (predicted.shape[1] == 1 and first.ndim == 2)
        done = call("predict-mp", "--model", model, "--input", write(name, content), *flags)
        printed = np.loadtxt(StringIO(done.stdout), skiprows=int(done.stdout.startswith("pc")), ndmin=2)
        expected = np.column_stack([predicted, first.max(axis=1)]) if flags else predicted
        assert printed == pytest.approx(expected, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("way", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: learner[0])
def test_a_model_of_a_file_predicts_alike_by_every_way_in(learner, way):
    rng = np.random.default_rng([LEARNERS.index(learner), len(way)])
    frame = generated(rng)
    saved, label = files(frame, rng), "" if learner[0] in ("kmeans", "fuzzy", "pca") else "y"
    terms = formula(label) + " - kind:number" * (learner[0] == "forest")
    if not label:  # other columns would vanish beside large numbers, which these learners do not scale
        terms += " - duration - number - kind:number - money - single"
    call("train-mp", "--input", write(way, saved[way]), "--formula", terms, "--output", "model", "--type", *learner)
    check_every_way_predicts_alike("model", frame, saved)


@pytest.mark.parametrize("seed", range(3))
def test_a_model_of_a_frame_predicts_alike_by_every_way_in(seed):
    rng = np.random.default_rng(seed)
    frame = generated(rng)
    perceptron.LogisticRegression(C=1, n_shards=1).fit(frame.drop(columns="y"), frame["y"]).save("model")
    check_every_way_predicts_alike("model", frame, files(frame, rng))
