"""A cell means the same by every way in, in training and in prediction."""

import datetime
import json
import random
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import perceptron
from perceptron import Predictor
from perceptron.data.io.sources import Source
from perceptron.models.files import open_model
from perceptron.prediction.predictor import predictor_for
from tests.cli.tools import call, predict, refusal, scores, train, weights
from tests.models.release import RELEASED
from tests.support import examples_of, read_shard, write


def weights_to_score(model, path, need_labels=True):
    predictor = predictor_for(open_model(model))
    [block] = predictor.blocks_of(Source(path), with_scores=True, need_labels=need_labels)
    weights = predictor.shard_of(block).weights
    return None if weights is None else list(weights)


@pytest.mark.parametrize(("kind", "formula"), [("logistic", "y ~ x + c"), ("pca", "~ x + c")])
def test_scoring_reads_the_weights_of_a_file_that_has_them(kind, formula):
    model = train("y,x,c,w\na,1,p,1\nb,2,q,3\na,0,p,1\n", "--type", kind, "--formula", formula, "--weight", "w")
    frame = pd.DataFrame({"W": [2, 0, 0.5], "y": list("aba"), "x": [1, 2, 3], "c": list("pqp")})
    frame.to_csv("test.csv", index=False)
    frame.to_parquet("test.parquet")
    assert weights_to_score(model, "test.csv") == weights_to_score(model, "test.parquet") == [2, 0, 0.5]
    assert weights_to_score(model, "test.csv", need_labels=False) is None
    assert weights_to_score(model, write("plain.csv", "y,x,c\na,1,p\n")) is None
    assert predict(model, "x,c,w\n1,p,heavy\n2,q,-1\n") == predict(model, "x,c\n1,p\n2,q\n")


def levels(*cells):
    _, shard = read_shard("y;t\n" + "".join(f"a;{cell}\n" for cell in ["0.5", *cells]), formula="y ~ C(t)")
    return [name.removeprefix("t=") for _, [name] in examples_of(shard)][1:]


def features(content, formula="y ~ .", *flags):
    return {name for name, _ in weights(train(content, "--type", "tron", "--formula", formula, *flags))} - {"(bias)"}


def training_refusal(content, *flags, name="input"):
    return refusal("train-mp", "--input", write(name, content), "--output", "refused", *flags)


def test_a_time_has_the_level_that_python_gives_it_in_utc():
    rng, cells, expected = random.Random(0), [], []
    for _ in range(300):
        zone = datetime.timezone(datetime.timedelta(minutes=15 * rng.randrange(-48, 56)))
        step = rng.choice([86400, 3600, 1, 0.125])
        time = datetime.datetime(1960, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(0, rng.randrange(40000) * step)
        local, naive = time.astimezone(zone), time.replace(tzinfo=None)
        cells += str(local), local.isoformat(), f"{local:%F %T.%f%z}", f"{local:%F %T.%f %z}", f"{naive.isoformat()}Z"
        cells += (str(np.datetime64(naive, "ns")),)
        expected += [str(naive).rstrip("0") if naive.microsecond else str(naive).removesuffix(" 00:00:00")] * 6
    assert levels(*cells) == expected
    assert levels("2024-01-13T09", "2024-01-13 09:00", "2024-01-13 10:00:00+01") == ["2024-01-13 09:00:00"] * 3
    assert levels("09:30:00.500", "09:30:00.000") == ["09:30:00.5", "09:30:00"]
    others = ["2024-01-13 09:30 CET", "2024-01-13-7", "2024-01-13 9", "2024-01-13 00:00:00+1"]
    assert levels(*others) == others


def test_a_number_with_an_exponent_has_the_level_of_its_digits():
    rng = random.Random(0)
    cells = [f"{rng.uniform(-9, 9) * 10.0 ** rng.randint(-15, 15):.{rng.randrange(17)}e}" for _ in range(300)]
    assert levels(*cells) == [f"{Decimal(cell).normalize():f}" for cell in cells]
    assert levels("1E+5", "12E3", "12e-3", "e-12", "1e+99") == ["100000", "12E3", "12e-3", "e-12", "1e+99"]


@pytest.mark.parametrize(
    "values",
    [
        pd.date_range("2024-01-13 09:30", periods=2, tz="Asia/Kolkata"),
        pd.date_range("2024-01-13", periods=2).to_numpy(),
        pd.Categorical([12345678901.0, 12345678902.0]),
        [datetime.date(2024, 1, 13), datetime.datetime(2024, 1, 13, 9)],
        np.array([1, 2000], "m8[ms]"),
    ],
)
def test_dicts_are_read_as_their_frame_is(values):
    frame = pd.DataFrame({"a": values})
    model = perceptron.LogisticRegression(C=100, n_shards=1).fit(frame, [0, 1])
    found = model.predict_proba([{"a": value} for value in values])
    assert (found == model.predict_proba(frame)).all() and found[0, 0] > 0.9 < found[1, 1]


def test_truths_are_one_label_and_keep_the_spelling_of_training():
    frame = pd.DataFrame({"y": [True, False], "a": ["p", "q"]})
    saved = {"True": frame.to_csv(), "TRUE": frame.to_csv().upper().replace("P", "p").replace("Q", "q")}
    saved["true"] = frame.to_parquet()
    for spelling, content in saved.items():
        model = train(content, "--formula", "y ~ a", "--type", "tron")
        assert predict(model, "a\np\n") == f"{spelling}\n"
        assert [scores(each, "--model", model)["accuracy"] for each in saved.values()] == [1, 1, 1]
    perceptron.LogisticRegression().fit(frame[["a"]], frame["y"].astype(str)).save("fitted")
    assert scores(saved["true"], "--model", "fitted")["accuracy"] == 1


@pytest.mark.parametrize("formula", ["y ~ a", "y ~ C(a)", "y ~ C(a):b"])
def test_true_and_1_stand_for_each_other(formula):
    words, digits = "y,a,b\nu,True,p\nv,FALSE,p\n", "y,a,b\nu,1,p\nv,0.0,p\n"
    for content in words, digits:
        model = train(content, "--formula", formula, "--type", "tron")
        assert predict(model, words) == predict(model, digits) == "u\nv\n"


def test_what_pandas_says_of_its_columns_is_heeded():
    frame = pd.DataFrame({"y": [0, 1, 1], "code": pd.Categorical([1, 2, 3])}, pd.Index([7, 8, 12], name="id"))
    assert features(frame.to_parquet()) == {"code=1", "code=2", "code=3"}
    assert features(frame.to_parquet(), "y ~ id") == {"id"}
    assert len(Predictor("model").predict(frame)) == 3
    assert features("Unnamed: 0.1,Unnamed: 0,y,a\n0,0,0,5\n1,1,1,6\n") == {"a"}
    for X in frame[["code"]], pa.Table.from_pandas(frame[["code"]]):
        assert perceptron.LogisticRegression().fit(X, frame["y"])._model.input.columns == ["code"]


def test_parquet_holds_any_text_uuids_and_json():
    ids = [uuid.UUID(int=1), uuid.UUID(int=2**100)]
    parquet.write_table(pa.table({"y": ["u", "v"], "t": ["one\n1,200,000 dollars", "b"]}), "t.parquet")
    call("train-mp", "--input", "t.parquet", "--formula", "y ~ t", "--output", "model", "--type", "tron")
    text = 'n,y,t\n1,u,"one\n1,200,000 dollars"\n'
    assert "set DIALECT=quote=double" in refusal("predict-mp", "--model", "model", "--input", write("t", text))
    assert predict("model", text, "--dialect", "quote=double") == "u\n"
    columns = {"id": pa.array([each.bytes for each in ids], pa.binary(16)), "note": pa.array(["{}", '{"a": 1}'])}
    types = {"id": pa.uuid(), "note": getattr(pa, "json_", pa.string)()}  # which PyArrow 18 lacks
    table = pa.table({"y": ["u", "v"]} | {name: column.cast(types[name]) for name, column in columns.items()})
    parquet.write_table(table, "t.parquet")
    with open("t.parquet", "rb") as file:
        assert features(file.read()) == {f"id={ids[0]}", f"id={ids[1]}", "note={}", 'note={"a": 1}'}
    dicts = [{"id": ids[0], "note": "{}"}, {"id": ids[1], "note": json.dumps({"a": 1})}]
    assert (Predictor("model").predict_proba(table) == Predictor("model").predict_proba(dicts)).all()


def test_a_comma_that_may_separate_thousands_is_refused():
    model = train("y;x\nlow;10\nhigh;1000\n", "--formula", "y ~ x", "--type", "tron")
    for rows in "a;2,000\n", "a;5\n" * 300 + "a;-12,500\n":
        assert "' is ambiguous" in refusal("predict-mp", "--model", model, "--input", write("t", "n;x\n" + rows))
    assert predict(model, "n;x\na;2,000\n", "--dialect", "decimal=comma") == "low\n"
    assert predict(model, "n;x\na;2,000\na;999,5\n") == "low\nhigh\n"
    assert "input:3: '1,250' is ambiguous" in training_refusal("y;x\na;900\nb;1,250\n", "--formula", "y ~ x")
    model = train("y;x\nlow;0,5\nhigh;2,5\n", "--formula", "y ~ x", "--type", "tron")
    assert predict(model, "n;x\na;1,000\n") == "low\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "y,a\nyes,p\nYes,p\nno,q\n", "'Yes' and 'yes' differ only"),
        ("t.jsonl", '{"tokens": ["a", "b"], "labels": ["NOUN", "NOUN "]}\n', "'NOUN' and 'NOUN ' differ only"),
        ("t.vw", "Spam | a\nspam | b\n", "'Spam' and 'spam' differ only"),
        ("t.txt", "__label__tea,__label__milk a\n__label__tea b\n", "__label__tea,__label__milk' is "),
    ],
)
def test_labels_that_are_slips_are_refused(name, content, message):
    assert message in training_refusal(content, *["--formula", "y ~ a"] * (name == "t.csv"), name=name)


def labels(*cells, formula="y ~ a"):
    return open_model(train("y,a\n" + "".join(f"{cell},p\n" for cell in cells), "--formula", formula)).labels


def test_which_cells_are_labels():
    assert labels("EU", '"NA"', "\\N") == ["EU", "NA"]
    assert labels("EU", "NA", "US") == ["EU", "US"]
    assert labels('"0"', '"NA"', '"1"') == ["0", "1"]
    assert labels("a", "A") == ["A", "a"]
    assert labels("Aa", "AA", formula="C(y) ~ a") == ["AA", "Aa"]
    assert features("y,n,c\na,1,p\nb,\\N,\\N\nb,2,p\n") == {"n", "n=NA", "c=p", "c=NA"}


@pytest.mark.parametrize(
    ("name", "values"),
    [("hours", range(1, 61)), ("y", range(100, 1000, 30)), ("y", range(150)), ("rate", [0.1, 0.5, 0.9])],
)
def test_a_quantity_is_refused_as_the_label_of_a_classifier(name, values):
    text = f"{name},a\n" + "".join(f"{value},p\n" for value in values) * 2
    message = training_refusal(text, "--formula", f"{name} ~ a")
    assert "TYPE=regression" in message and f"C({name})" in message
    assert len(open_model(train(text, "--formula", f"C({name}) ~ a")).labels) == len(values)


def test_numbered_classes_are_no_quantity():
    assert labels(*range(77)) == list(map(str, range(77)))
    assert labels(200, 404, 500) == ["200", "404", "500"]
    assert len(open_model(train("__label__250.1 a\n__label__250.2 b\n__label__401.9 c\n")).labels) == 3
    assert len(open_model(train("".join(f"{label} 1:1\n" for label in range(150)))).labels) == 150


@pytest.mark.parametrize("values", [[0.1, 0.2, 0.9], range(15_000, 500_000, 2500)])
def test_a_quantity_is_refused_in_libsvm_too(values):
    assert "TYPE=regression" in training_refusal("".join(f"{value} 1:1\n" for value in values))


def test_a_model_goes_on_with_the_labels_that_it_has(monkeypatch):
    text = "y,a\nyes,p\nYes,p\nno,q\n"
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("perceptron.data.schema.check_labels", lambda *_: None)
        model = train(text, "--formula", "y ~ a")
    call("train-mp", "--input", write("more.csv", "y,a\nno,r\n"), "--init", model, "--output", "continued")
    assert "differ only" in training_refusal("y,a\nNo,r\n", "--init", model)


def test_a_table_of_one_column_has_no_separator_and_no_blank_lines():
    model = train("y,note\nu,good day\nv,bad; night\nw,\n", "--formula", "y ~ note", "--type", "tron")
    assert predict(model, "note\ngood day\nbad; night\n") == "u\nv\n"
    assert predict(model, 'note\n\ngood day\n\n""\n"bad; night"\n\n') == "w\nu\nw\nw\nv\nw\n"
    assert predict(model, "note\n" + "good day\n" * 300 + "a, b\tc\n").count("\n") == 301


def test_single_quotes_are_no_part_of_a_header_or_of_the_cells_below_it():
    clean = "vote,age,party\nyes,30,red one\nno,40,?\n"
    quoted = "'vote','age','party'\n'yes',30,'red one'\n'no',40,'?'\n"
    assert examples_of(read_shard(quoted, formula="vote ~ .")[1]) == examples_of(
        read_shard(clean, formula="vote ~ .")[1]
    )


def test_a_model_of_format_2_keeps_its_levels_apart():
    predictor, row = Predictor(RELEASED / "2" / "mp.cells.model"), {"member": True, "note": "\\N", "price": 15}
    days = ["2024-01-13", "2024-01-13 00:00:00", pd.Timestamp("2024-01-13")]
    date, midnight, timestamp = predictor.predict_proba([row | {"day": day} for day in days])[:, 0]
    assert date == timestamp != midnight
