"""`Predictor`, against what predict-mp prints for the same records in a file."""

import csv
import json
import multiprocessing
import pickle
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas
import pytest
import xarray
from sklearn.datasets import load_svmlight_file

import perceptron
from perceptron import Predictor
from perceptron.models.files import open_model
from tests.cli.tools import call, predict, train
from tests.models.release import RELEASED, TEMPLATE, table_text
from tests.support import libsvm_text, run, tagged_text, write
from tests.treebanks import columns_of

MODELS = sorted(RELEASED.glob("*/*.model"))


def sentences_in(text, columns=slice(2)):
    return [[tuple(line.split()[columns]) for line in part.splitlines()] for part in text.strip().split("\n\n")]


def in_memory(path):
    format = {".cells": "csv", ".ids": "csv", ".uniform": "conll", ".numbered": "jsonl"}.get(
        path.suffix, path.suffix[1:]
    )
    if format == "npy":
        return np.load(path)
    if format == "nc":
        return xarray.load_dataarray(path).values
    text = path.read_text()
    if format in ("conll", "named", "conllu"):
        return sentences_in(text, {"conll": slice(2), "named": slice(1, 4, 2), "conllu": slice(1, 2)}[format])
    if format == "crfsuite":
        return [
            [
                {name: float(value or 1) for name, _, value in (cell.partition(":") for cell in token)}
                for token in tokens
            ]
            for tokens in sentences_in(text, slice(1, None))
        ]
    if format == "jsonl":
        return [json.loads(line)["tokens"] for line in text.splitlines()]
    return list(csv.DictReader(text.splitlines())) if format == "csv" else text.splitlines()


@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_kind_of_model_answers_as_the_tool_does(model):
    data = model.with_name("input" + Path(model.stem).suffix)
    predictor, X = Predictor(model), in_memory(data)
    if data.suffix == ".spans":
        printed = json.loads(call("predict-mp", "--model", model, "--input", data).stdout)
        assert predictor.spans([printed["text"]]) == [[pytest.approx(each, abs=1e-5) for each in printed["predicted"]]]
        return
    if data.suffix == ".treebank":
        seen, learned = ((1, 3), (6, 7)) if model.stem.startswith("parser") else ((1,), (3, 5, 2))
        predicted = predictor.predict(columns_of(data.read_text(), *seen))
        printed = columns_of(call("predict-mp", "--model", model, "--input", data).stdout, *learned)
        assert [[tuple(map(str, word)) for word in sentence] for sentence in predicted] == printed
        return
    if data.suffix == ".topics":
        printed = call("predict-mp", "--model", model, "--input", data).stdout.splitlines()
        assert predictor.predict(X).tolist() == [sorted(map(int, line.split())) for line in printed]
        return
    predicted = [each for one in range(len(X)) for each in np.ravel(predictor.predict(X[one : one + 1]))]
    assert predicted == pytest.approx(list(np.concatenate(list(map(np.ravel, predictor.predict(X))))))
    assert len(predictor.predict([])) == 0
    words = "predict-mp", "--model", model, "--input", data
    if not len(predictor.classes_):
        printed = [float(word) for word in call(*words).stdout.split() if not word.startswith("pc")]
        assert predicted == pytest.approx(printed, rel=1e-6)
    elif model.stem.startswith(("kmeans", "fuzzy")):
        assert list(map(str, predicted)) == call(*words).stdout.split()
    else:
        rows = [line.split("\t") for line in call(*words, "--scores", "--confidence").stdout.splitlines()[1:] if line]
        spelled = [str(each).lower() if isinstance(each, np.bool_) else str(each) for each in predicted]
        assert spelled == [row[0] for row in rows]
        found = predictor.predict_proba(X)
        is_tagger = isinstance(found, list)
        found = sum(found, []) if is_tagger else [dict(zip(predictor.classes_, row, strict=True)) for row in found]
        confidences = [each[label] for each, label in zip(found, predicted, strict=True)]
        assert confidences == pytest.approx([float(row[1]) for row in rows], rel=1e-5)


@pytest.mark.parametrize("flags", [[], ["--bio", "--template", "pairs"], ["--type", "crf", "--min-count", 3]])
def test_sentences_one_at_a_time_get_the_labels_of_a_file(flags):
    write("pairs", TEMPLATE)
    model, text = train(tagged_text(60), "--iter", 1, *flags), tagged_text(300, seed=5).replace("nn1", "new")
    expected = [[token[0] for token in tokens] for tokens in sentences_in(predict(model, text), slice(3, 4))]
    tagger, X = Predictor(model), sentences_in(text)
    assert [tagger.predict([sentence])[0] for sentence in X] == expected
    assert tagger.predict([[], *X * 8]) == [[], *expected * 8]


def test_rows_of_numbers_may_be_held_in_any_way():
    text = libsvm_text(50, classes=3)
    predictor = Predictor(train(text, "--type", "logistic"))
    matrix, _ = load_svmlight_file(write("rows", text), zero_based=True)
    dicts = [dict(zip(row.indices, row.data, strict=True)) for row in matrix]
    for X in matrix, matrix.tocoo(), matrix.toarray(), matrix.toarray().tolist(), iter(dicts):
        assert predictor.predict_proba(X) == pytest.approx(predictor.predict_proba(text.splitlines()))
    assert perceptron.load("model").predict(dicts).tolist() == predictor.predict(matrix).tolist()
    with pytest.raises(ValueError, match="nan"):
        predictor.predict([[1, np.nan]])


def test_a_dict_may_hold_pythons_own_values():
    text = "".join(f"{line},{n % 3 == 0 if n else 'rain'}\n" for n, line in enumerate(table_text(200).splitlines()))
    predictor = Predictor(train(text, "--type", "tron", "--formula", "late ~ origin + log(miles) + C(month) + rain"))
    spelled = {"origin": "", "miles": "900", "month": "2", "rain": "True"}
    typed = {"Origin": None, "miles": np.float32(900), "month": 2.0, "rain": True, "unused": []}
    found = predictor.predict_proba([spelled, typed, spelled | {"origin": pandas.NA}, spelled | {"origin": np.nan}])
    assert (found == predictor.predict_proba(pandas.DataFrame([spelled]))).all()
    assert (found[0] != predictor.predict_proba([typed | {"rain": False}])).all()
    with pytest.raises(ValueError, match="X:2: has no column miles; did you mean mile"):
        predictor.predict([spelled, {"origin": "", "mile": 1, "month": 1, "rain": 1}])
    with pytest.raises(ValueError, match="X:1: .*miles.*'far'"):
        predictor.predict([spelled | {"miles": "far"}])
    with pytest.raises(ValueError, match=r"give \[row\]"):
        predictor.predict(spelled)


def warnings_of(predictor, batches):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for batch in batches:
            predictor.predict(batch)
    return {str(each.message) for each in caught}


def test_an_unknown_level_gets_the_same_warning_however_the_rows_are_batched():
    model = train("y,city,note\nu,Paris,a b\nv,Paris,c\n", "--type", "tron", "--formula", "y ~ text(note) + city")
    rows = [{"city": city, "note": "new words"} for city in ["Paris", None] * 15 + ["PARIS", "Lyon"]]
    expected = {"some values of city are unknown to the model, such as city=PARIS, where it knows city=Paris"}
    for batches in [rows], [[row] for row in rows], [pandas.DataFrame(rows)], [rows[30:31]]:
        assert warnings_of(Predictor(model), batches) == expected
    assert not warnings_of(Predictor(model), [rows[:30]])


def test_keys_in_another_letter_case_take_linear_time():
    names = [f"x{number}" for number in range(10_000)]
    text = f"y,{','.join(names)}\n" + "".join(f"{value}{f',{value}' * len(names)}\n" for value in (0, 1))
    predictor, started = Predictor(train(text, "--formula", "y ~ .", "--iter", 1)), time.process_time()
    assert predictor.predict([{name.upper(): value for name in names} for value in (0, 1)]).tolist() == [0, 1]
    assert time.process_time() - started < 2


def test_a_matrix_that_scikit_learn_has_shifted_is_refused():
    lines = [line for line in libsvm_text(400, width=12).splitlines() if " 0:" not in line]
    model = train("\n".join(lines), "--type", "tron")
    predictor, expected = Predictor(model), Predictor(model).predict(lines)
    shifted, _ = load_svmlight_file("model.txt")
    for X in shifted, shifted.toarray(), *shifted[:10]:
        with pytest.raises(ValueError, match="zero_based=True, n_features=12"):
            predictor.predict(X)
    with pytest.raises(ValueError, match="shifted by one"):
        perceptron.load(model).predict(shifted)
    literal, _ = load_svmlight_file("model.txt", zero_based=True)
    assert (predictor.predict(literal) == expected).all()
    assert [predictor.predict(row)[0] for row in literal[:10]] == list(expected[:10])
    assert len(predictor.predict(literal[:, :-1])) == len(lines)  # as from a file that lacks the last index


def test_a_masked_cell_is_missing_and_a_timestamp_may_be_a_date():
    predictor, row = Predictor(RELEASED / "1" / "kmeans+fuzzy+pca.npy.model", "pca"), [[100, -999], [101, 99]]
    assert (predictor.predict([np.ma.masked_equal(row, -999)]) == predictor.predict([[[100, np.nan], [101, 99]]])).all()
    predictor = Predictor(train("y,day\nyes,2020-01-01\nno,2020-01-02\n", "--type", "tron", "--formula", "y ~ day"))
    assert predictor.predict([{"day": day} for day in pandas.date_range("2020-01-01", periods=2)]).tolist() == [
        "yes",
        "no",
    ]


def test_it_is_shared_by_threads_forks_and_pickles_and_outlives_its_file():
    X = sentences_in(tagged_text(200, seed=1))
    model = train(tagged_text(2000))
    expected, tagger = Predictor(model).predict(X), Predictor(model)
    assert Path(model).stat().st_size > 1 << 16  # which could be mapped
    write(model, "")

    def check(_=None):
        assert [tagger.predict([sentence])[0] for sentence in X] == expected

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(8)))
    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join()
    assert child.exitcode == 0
    assert pickle.loads(pickle.dumps(tagger)).predict(X) == expected


@pytest.mark.parametrize("name", ["mp.conll", "tron.csv", "forest.libsvm", "kmeans.npy"])
def test_it_imports_nothing_heavy(name):
    model = RELEASED / "1" / f"{name}.model"
    write("X", pickle.dumps(in_memory(model.with_name("input" + Path(name).suffix))))
    script = f"""import perceptron, pickle, sys
perceptron.Predictor({str(model)!r}).predict(pickle.load(open("X", "rb")))
print(sorted(sys.modules.keys() & {{"sklearn", "scipy", "pyarrow", "pandas", "joblib", "tqdm"}}))"""
    assert run(sys.executable, "-c", script).stdout == "[]\n"


def test_what_a_model_lacks_is_refused():
    combination = RELEASED / "1" / "kmeans+fuzzy+pca.npy.model"
    rows = np.load(RELEASED / "1" / "input.npy")
    assert Predictor(combination, part="pca").predict(rows).shape == (12, 2)
    with pytest.raises(ValueError, match="no probabilities"):
        Predictor(combination).predict_proba(rows)
    with pytest.raises(ValueError, match="list of sentences"):
        Predictor(RELEASED / "1" / "mp.conllu.model").predict(["one", "sentence"])


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ C(zip)"])
def test_codes_that_have_lost_their_zeros_are_the_same_levels(formula):
    prices = {"02134": 10, "02139": 50, "10001": 20, "00501": 90, "0": 30, "-1": 70}
    text = "y,zip\n" + "".join(f"{price + at % 3 - 1},{code}\n" for at in range(30) for code, price in prices.items())
    model = train(text, "--type", "regression", "--formula", formula, model="padded")
    frame = pandas.read_csv(write("rows.csv", text))
    assert Predictor(model).predict(frame[:6]) == pytest.approx(list(prices.values()), abs=0.5)
    later = train(frame.assign(y=frame.y + 0.1).to_csv(index=False), "--init", model, model="later")
    assert open_model(later).keys == open_model(model).keys


def test_codes_of_several_widths_stay_apart_with_a_warning():
    flags = "--type", "tron", "--formula", "y ~ C(code)", "--output", "model"
    said = call("train-mp", "--input", write("codes.csv", "y,code\n" + "a,007\nb,7\n" * 5), *flags).stderr
    assert "the codes of code have 1 to 3 digits" in said
    assert Predictor("model").predict([{"code": "007"}, {"code": "7"}]).tolist() == ["a", "b"]


def test_a_numeric_column_has_one_level_for_a_number_whatever_its_zeros():
    text = "y,zip\n" + "".join(f"{at % 4 % 3 * 10 + at % 3},{[2134, 2139, 10001, 501][at % 4]}\n" for at in range(120))
    predictor = Predictor(train(text, "--type", "regression", "--formula", "y ~ ."))
    assert predictor.predict([{"zip": "02139"}]) == predictor.predict([{"zip": 2139}]) == pytest.approx(11, abs=0.5)
