"""Tables through the tools and make."""

import gzip
import json
import random
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from perceptron.core import extras
from perceptron.core.errors import UserError
from perceptron.data.io.sources import Source
from perceptron.models.files import open_model
from perceptron.prediction.predictor import predictor_for
from perceptron.run import planning
from perceptron.run.settings import checked_settings
from perceptron.run.variables import DEV, INPUT, TEST
from perceptron.workspace.fingerprints import FileDigests
from tests.cli.tools import call, predict, refusal, scores, train, weights
from tests.make.runs import make
from tests.support import run, write

FORMULA = "delay > 60 ~ origin + C(month) + distance"
LOGISTIC = "--type", "logistic", "--formula", FORMULA
ADULT = "age,work,fnlwgt,school,years,marital,job,relation,race,sex,gain,loss,hours,country,income"


def flights(rows=200, seed=0, stretch=1):
    rng = random.Random(seed)
    drawn = [(rng.choice(["EWR", "JFK"]), rng.randint(1, 3), rng.randrange(5000)) for _ in range(rows)]
    return pd.DataFrame(
        {"delay": 40 * (origin == "EWR") + far / 60, "origin": origin, "month": month, "distance": far * stretch}
        for origin, month, far in drawn
    )


def as_csv(frame, **options):
    return frame.to_csv(index=False, **options)


def scaling(model):
    return open_model(model).input.scaling


@pytest.mark.parametrize("stretch", [1e-9, 1, 1e9])
def test_numbers_of_any_scale_are_learned(stretch):
    model = train(as_csv(flights(stretch=stretch)), *LOGISTIC)
    assert scores(as_csv(flights(seed=1, stretch=stretch)), "--model", model)["accuracy"] > 0.965
    assert {("origin=EWR", "true"), ("month=2", "true"), ("distance", "true")} <= weights(model).keys()


def test_predict_takes_the_rows_in_any_form():
    model, rows = train(as_csv(flights()), *LOGISTIC), flights(20, 1)
    expected = predict(model, as_csv(rows), "--scores")
    assert len(set(expected.splitlines())) == 21
    unlabelled = rows.drop(columns="delay")
    for form in rows.iloc[:, ::-1], rows.rename(columns=str.upper), unlabelled, rows.assign(delay=["", "soon"] * 10):
        assert predict(model, as_csv(form), "--scores") == expected
        assert predict(model, form.to_parquet(), "--scores") == expected
    assert predict(model, as_csv(rows, sep="\t"), "--scores", "--format", "tsv") == expected
    for form in rows, unlabelled:
        assert predict(model, as_csv(form, header=False), "--scores", "--columns", ",".join(rows)) == expected
    assert call("predict-mp", "--model", model, "--input", "-", "--scores", stdin=as_csv(rows)).stdout == expected
    short = write("short", as_csv(rows.drop(columns="month")))
    assert "short: has no column month" in refusal("predict-mp", "--model", model, "--input", short)


def test_training_takes_the_rows_in_any_form():
    expected = weights(train(as_csv(flights()), *LOGISTIC))
    assert weights(train(flights().to_parquet(), *LOGISTIC)) == expected
    call("train-mp", "--input", "-", "--output", "piped", *LOGISTIC, stdin=as_csv(flights(), sep="\t"))
    assert weights("piped") == expected


@pytest.mark.parametrize("date", ["2024-01-14", "13/01/2024", "13 Jan 2024", "45304"])
def test_dates_in_another_style_get_a_warning(date):
    model = train("y,day\n1,2024-01-13\n0,2024-01-14\n", "--formula", "y ~ day")
    warning = call("predict-mp", "--model", model, "--input", write("t", f"day\nNA\n{date}\n")).stderr
    expected = f"t:3: most values of day are unknown to the model, such as day={date}, where it knows day=2024-01-13"
    assert warning == ("" if date == "2024-01-14" else f"warning: {expected}\n")


def test_a_weighted_model_continues_on_rows_without_weights():
    start = train("y,a,w\n1,p,2\n0,q,1\n", "--formula", "y ~ a", "--weight", "w")
    done = call("train-mp", "--init", start, "--input", write("t.csv", "y,a\n1,r\n0,s\n"), "--output", "plain")
    assert "t.csv has no column w" in done.stderr
    call("train-mp", "--init", start, "--input", write("u.csv", "y,a,w\n1,r,1\n0,s,1\n"), "--output", "ones")
    assert weights("plain") == weights("ones")
    assert open_model("ones").input.weight == "w"


def test_models_mix_however_their_tables_were_described():
    rows = pd.DataFrame({"y": [1, 0], "a": ["p", "q"], "b": ["r", "s"], "w": 1})
    call("train-mp", "--input", write("t.csv", as_csv(rows)), "--formula", "y ~ a", "--output", "first")
    call("train-mp", "--input", write("t", rows.to_parquet()), "--formula=y~a", "--weight=w", "--output", "second")
    call("merge-mp", "--output", "mixed", "first", "second")
    assert weights("mixed") == weights("first")
    call("train-mp", "--input", "t.csv", "--formula", "y ~ b", "--output", "other")
    assert "in its formula" in refusal("merge-mp", "--output", "mixed", "first", "other")


def test_a_cut_off_that_drops_every_feature_is_refused():
    words = "train-mp", "--input", write("t.csv", "y,a\n1,p\n0,p\n"), "--formula", "y ~ a", "--output", "m"
    assert not call(*words, "--min-count", "2").stderr
    assert "no feature is seen 3 times" in refusal(*words, "--min-count", "3")


@pytest.mark.parametrize("saved", [as_csv, pd.DataFrame.to_parquet])
def test_many_labels_are_predicted_fewer_rows_at_a_time(saved):
    rows = pd.DataFrame({"y": [*range(2000)] * 30}).eval("a = y")
    predictor = predictor_for(
        open_model(train(as_csv(rows[:4000]), "--formula", "C(y) ~ C(a)", "--iter=1", "--bias=0"))
    )
    source = Source(str(write("t", saved(rows))))
    blocks = predictor.blocks_of(source, with_scores=True, need_labels=False)
    predicted = [predictor.predict(predictor.shard_of(block), with_scores=True).labels for block in blocks]
    assert max(map(len, predicted)) < 10_000
    assert np.concatenate(predicted).tolist() == rows["y"].tolist()


def test_rows_with_no_label_are_counted_aloud():
    path = write("t.csv", "y,a\n1,p\n,p\nNA,q\n?,q\n0,q\n")
    assert "3 " in call("train-mp", "--input", path, "--output", "m", "--formula", "y ~ a").stderr
    assert predict("m", Path(path).read_text()).split() == ["1", "1", "0", "0", "0"]


@pytest.mark.parametrize(
    ("flags", "odds"),
    [(["--weight", "w"], 3), (["--class-weight", "no=4"], 1 / 4), (["--weight", "W", "--class-weight", "yes=2"], 6)],
)
def test_weights_set_the_odds(flags, odds):
    model = train("y,a,w\n" + "yes,p,3\nno,p,1\n" * 300, "--type", "logistic", "--formula", "y ~ a", *flags)
    assert float(predict(model, "a\np\n", "--scores").split()[-1]) == pytest.approx(odds / (1 + odds), abs=0.01)


def test_the_weight_is_no_part_of_the_dot():
    model = train("y,a,w\nyes,p,3\nno,q,1\n", "--formula", "y ~ .", "--weight", "w")
    assert open_model(model).input.columns == ["a"]


def test_init_keeps_types_and_scales_which_merging_needs():
    first, other = train(as_csv(flights()), *LOGISTIC, model="first"), as_csv(flights(seed=1, stretch=2))
    assert scaling(train(other, "--init", first, "--formula", FORMULA.replace(" ", ""), model="next")) == scaling(first)
    call("merge-mp", first, "next", "--output", "mixed")
    apart = train(other, *LOGISTIC, model="apart")
    assert "in its scaling" in refusal("merge-mp", first, apart, "--output", "mixed")
    words = (
        "train-mp",
        "--init",
        first,
        "--output",
        "m",
        "--input",
        write("t", as_csv(flights().assign(distance="far"))),
    )
    assert "t:2: distance is a column of numbers" in refusal(*words)
    assert "has another FORMULA" in refusal(*words, "--formula", "delay > 15 ~ origin")


@pytest.mark.parametrize("save", [lambda rows: "A title\n" + as_csv(rows), pd.DataFrame.to_parquet])
def test_split_train_gives_each_shard_the_header(save):
    rows = flights(30).assign(origin=["a,\nb", "c"] * 15)
    call("split-train", "--input", write("t.csv", save(rows)), "--shard", 3, "--prefix", "part")
    joined = pd.concat([pd.read_csv(f"part.{n}")[rows.columns] for n in (1, 2, 3)])
    pd.testing.assert_frame_equal(*(each.sort_values("distance", ignore_index=True) for each in (joined, rows)))
    shard = train(Path("part.1").read_text(), "--formula", "delay > 60 ~ .")
    assert open_model(shard).input.columns == ["origin", "month", "distance"]


def test_make_joins_files_of_different_layouts():
    rows = flights()
    write("in.1", as_csv(rows[:100].iloc[:, ::-1], sep=";", decimal=","))
    write("in.2", rows[100:].to_parquet())
    make(INPUT="in.*", FORMULA=FORMULA, TYPE="logistic", SHARD=3, ITER=1, OUTPUT="sharded")
    whole = train(as_csv(rows), *LOGISTIC)
    assert (scaling("sharded"), weights("sharded").keys()) == (scaling(whole), weights(whole).keys())


def test_make_names_the_line_of_a_stray_word():
    write("t.csv", "A title\ny,x\n" + "1,2\n0,3\n" * 5000 + "1,n.a.\n0,4\n")
    done = make(INPUT="t.csv", FORMULA="y ~ x", SHARD=2, status=2)
    assert "t.csv:10003: x is a column of numbers, and here it is 'n.a.'" in done.stderr


def test_only_parquet_needs_pyarrow_and_planning_asks_for_it(monkeypatch):
    def absent(extra):
        raise UserError(f"no {extra}")

    monkeypatch.setattr(extras, "require", absent)
    settings = checked_settings({"input": write("t.csv", as_csv(flights())), "formula": FORMULA})
    digests = FileDigests(settings.work)
    assert planning.plan_run(settings, digests).plan.needs_survey
    for variable in INPUT, DEV, TEST:
        with_parquet = settings.changed(variable, write("t.parquet", flights().to_parquet()))
        with pytest.raises(UserError, match="no tables"):
            planning.plan_run(with_parquet, digests)


def test_the_reader_starts_without_large_packages():
    code = "import sys, perceptron.data.formats.tables.reader; print(*sys.modules)"
    loaded = run(sys.executable, "-c", code, cwd=extras.HOME).stdout.split()
    assert "perceptron.data.formats.tables.survey" in loaded and {"numpy", "pyarrow"}.isdisjoint(loaded)


def test_adult(corpus):
    lines = gzip.decompress(Path(corpus("adult/adult.data.gz")).read_bytes()).splitlines(keepends=True)
    model = train(b"".join(lines[:26000]), "--type", "logistic", "--formula", "income ~ .", "--columns", ADULT)
    assert scores(b"".join(lines[26000:]), "--model", model)["accuracy"] >= 0.85
    message = refusal("eval-mp", "--model", model, "--input", corpus("adult/adult.test.gz"))
    assert "its labels (<=50K., >50K.) are not the model's" in message


@pytest.mark.parametrize(
    ("name", "formula", "rows", "least_auc"),
    [
        ("criteo/train.tiny.csv", "Label ~ . - Id", 1999, 0.999),
        (
            "airlines/allyears2k_headers.zip",
            "ArrDelay > 15 ~ Origin + UniqueCarrier + C(Year) + Distance",
            42783,
            0.665,
        ),
        ("microarray/alon.csv.gz", "label ~ .", 62, 0.999),
        ("microarray/golub.csv.gz", "label ~ .", 72, 0.999),
    ],
)
def test_public_tables_train_as_they_lie(corpus, name, formula, rows, least_auc):
    call("train-mp", "--input", corpus(name), "--type", "logistic", "--c", 1, "--formula", formula, "--output", "m")
    found = json.loads(call("eval-mp", "--model", "m", "--input", corpus(name), "--json").stdout)
    assert found["examples"] == rows
    assert found["auc"] > least_auc
