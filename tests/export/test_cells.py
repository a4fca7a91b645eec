"""How exports read cells, and what they refuse."""

import math
import sqlite3

import duckdb
import numpy as np
import pytest

from perceptron.export.sql.text import literal
from tests.cli.tools import call, predict, refusal, train
from tests.export.engines import by_all, by_onnx, by_sql, csv_text
from tests.support import libsvm_text, tagged_text


def regression(columns, formula="y ~ .", *flags):
    y = np.random.default_rng(0).normal(size=len(next(iter(columns.values()))))
    return train(
        csv_text({"y": y.tolist()} | columns), "--type", "tron", "--loss", "squared", "--formula", formula, *flags
    )


def predicted(model, columns):
    return pytest.approx([float(line) for line in predict(model, csv_text(columns)).splitlines()], abs=1e-5)


@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        (["a", None], [" a", "a  ", "NA", "?", "NULL", "nan", "#N/A", "\\N", " ", "Nan", "A", "]  [?", "na"]),
        (["7", "007", "v1", "100000", "-3"], ["7.0", "007.0", "v1.0", "1e+05", "-3.0", "70", "7.5"]),
        (["7", "8", None], [7.0, 8.0, 70.0, None]),
        (["7", "8"], [7, 8, 9]),
        (["0000", "0001", "0213", "1000", "K1A"], ["0", "1", "01", "213", "213.0", "0213.0", "1000", "214", "K1A"]),
        (["TRUE", "FALSE"], ["true", "False", "1", "0.0", "2"]),
        (["1", "0"], [True, False]),
        (["1", "true", "0", "false"], ["1", "True", "0.0", "FALSE"]),
        (["é", "a\nb", "2024-01-13"], ["e\u0301", "a\r\nb", "2024-01-13 00:00:00", "2024-01-13T00:00:00Z"]),
        ([f"é{number}" for number in range(30)], ["e\u03017", "é8", "e8"]),
    ],
)
def test_a_level_may_be_spelled_in_the_usual_ways(levels, cells):
    model = regression({"c": levels * 3}, "y ~ C(c)")
    for engine, answers in by_all(model, {"c": cells}).items():
        assert answers == predicted(model, {"c": cells, "other": cells}), engine


@pytest.mark.parametrize("levels", [["yes", "no"], ["T", "F"]])
def test_duckdb_may_have_loaded_words_as_truths(levels):
    model = regression({"c": levels * 3})
    answers = by_sql("duckdb", call("dump-mp", "--model", model, "--sql").stdout, {"c": [True, False]})
    assert answers == predicted(model, {"c": levels})


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    "codes", [["02134", "02135", "10001"], ["+44", "+1"], ["1.10", "1.2", "03"], [f"{at:05}" for at in range(30)]]
)
def test_a_loader_may_have_made_numbers_of_codes(engine, codes):
    model = regression({"c": codes * 3}, "y ~ C(c)")
    query, numbers = call("dump-mp", "--model", model, "--sql").stdout, list(map(float, codes))
    assert by_sql(engine, query, {"c": numbers}) == predicted(model, {"c": codes})
    if all(map(float.is_integer, numbers)):
        assert by_sql(engine, query, {"c": list(map(int, numbers))}) == predicted(model, {"c": codes})
    texts = {"c": [*map(str, numbers), "word"]}
    assert by_sql(engine, query, texts) == predicted(model, texts)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_a_number_that_two_codes_could_have_become_has_no_answer(engine):
    model = regression({"c": ["7", "07", "8"] * 3}, "y ~ C(c)")
    either, eight = by_sql(engine, call("dump-mp", "--model", model, "--sql").stdout, {"c": [7, 8]})
    assert either is None and [eight] == predicted(model, {"c": ["8"]})


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_no_column_of_the_input_passes_for_the_prediction(engine):
    query = call("dump-mp", "--model", regression({"x": [1, 2.5, 4] * 3}), "--sql").stdout
    with pytest.raises(Exception, match=r"(?i)ambiguous.*prediction"):
        by_sql(engine, query, {"x": [1], "Prediction": [1]})
    stacked, cells = regression({"prediction": [1, 2.5, 4] * 3}), {"prediction": [2.0, 3.0]}
    query = (
        f'SELECT "row number", prediction, new_prediction FROM ({call("dump-mp", "--model", stacked, "--sql").stdout})'
    )
    assert by_sql(engine, query, cells) == predicted(stacked, cells)


def test_dates_that_a_loader_has_rewritten_have_no_answer():
    model = regression({"day": ["11/16/2018", "11/17/2018"] * 3})
    query, cells = call("dump-mp", "--model", model, "--sql").stdout, {"day": ["11/17/2018"]}
    assert by_sql("duckdb", query, cells) == predicted(model, cells)
    database = duckdb.connect().execute("CREATE TABLE input AS SELECT DATE '2018-11-17' AS day")
    assert database.execute(query).fetchall()[0][1] is None


def test_a_batch_of_only_missing_cells_or_of_no_rows():
    model, cells = regression({"c": ["a", None] * 3, "x": [1, 2, None] * 2}), {"c": [None] * 2, "x": [None] * 2}
    assert by_onnx(model, cells) == predicted(model, cells | {"other": [1, 1]})
    assert by_onnx(model, {"c": [], "x": []}).shape == (0,)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_numbers_may_have_been_loaded_as_text(engine):
    model, cells = regression({"x": [1, 2.5, None] * 3}), {"x": ["1", " 2.5", "NA", "", "-1e1"], "other": [0] * 5}
    assert by_sql(engine, call("dump-mp", "--model", model, "--sql").stdout, cells) == predicted(model, cells)


def test_sqlite_takes_no_word_for_a_number_and_no_absent_column_for_a_word():
    query = call("dump-mp", "--model", regression({"x": [1, 2.5, 4] * 3}), "--sql").stdout
    assert by_sql("sqlite", query, {"x": ["oops", "1,5", "true"]}) == [None] * 3
    with pytest.raises(Exception, match="no such column"):
        by_sql("sqlite", query, {"z": [1]})


@pytest.mark.parametrize(
    ("term", "bad"),
    [("log(x)", 0), ("s(log(x))", -1), ("I(1 / (1 / x))", 0), ("I(x^0.5)", -1), ("offset(x)", None), ("x", math.inf)],
)
def test_a_row_that_prediction_refuses_has_no_answer(term, bad):
    model = regression({"x": [1.0, 2.0, 3.0] * 3, "z": [1, 2, 4] * 3}, f"y ~ z + {term}")
    assert "x" in refusal("predict-mp", "--model", model, "--input", "-", stdin=csv_text({"x": [bad], "z": [1]}))
    for engine, (good, none) in by_all(model, {"x": [2.0, bad], "z": [1, 1]}).items():
        assert math.isfinite(good) and (none is None or math.isnan(none)), engine


def test_a_name_that_two_terms_can_give_is_one_feature():
    model = regression({"a": ["u", "u:b=v", "w"] * 4, "b": ["v", "w"] * 6}, "y ~ a*b")
    cells = {"a": ["u", "u:b=v", "w:b=v", "u:b=v"], "b": ["v", "v", "w", "w"]}
    for engine, answers in by_all(model, cells).items():
        assert answers == predicted(model, cells), engine


def test_a_quote_ends_no_text_where_a_backslash_escapes():
    """Read from the left as such an engine does, the first literal must be the whole text."""
    written, read = literal("\\'); DROP TABLE t; --").partition("'")[2], ""
    while not (written[0] == "'" and written[1] != "'"):
        step = 2 if written[0] in "\\'" else 1
        read, written = read + written[step - 1], written[step:]
    assert read == "\\'); DROP TABLE t; --"


@pytest.mark.long
def test_more_large_categories_and_more_columns_than_sqlite_can_join_or_add():
    rng = np.random.default_rng(0)
    columns = {f"c{number}": [f"l{each}" for each in rng.integers(0, 30, 100)] for number in range(70)}
    columns |= {f"x{number}": rng.normal(size=100).round(2).tolist() for number in range(1100)}
    model, cells = regression(columns), {name: own[:3] for name, own in columns.items()}
    for engine, answers in by_all(model, cells).items():
        assert answers == predicted(model, cells), engine


@pytest.mark.long
def test_a_hundred_thousand_levels_are_looked_up_and_not_tried_in_turn():
    model = regression({"c": [f"l{number}" for number in range(100_000)]}, "y ~ C(c)")
    cells = {"c": ["l0", "l99999", "l100000", None], "other": [0] * 4}
    for engine, answers in by_all(model, cells).items():
        assert answers == predicted(model, cells), engine
    (database := sqlite3.connect(":memory:")).execute("CREATE TABLE input (c TEXT)")
    plan = database.execute("EXPLAIN QUERY PLAN " + call("dump-mp", "--model", model, "--sql").stdout).fetchall()
    assert plan[-1][-1].startswith("SEARCH lookup_1")


@pytest.mark.parametrize("flag", ["--sql", "--onnx"])
@pytest.mark.parametrize(
    ("columns", "formula", "cause"),
    [
        ({"note": ["a b", "b c"]}, "y ~ text(note)", "cannot export text(note)"),
        ({"at": ["2024-01-13T09:30", "2024-01-14"]}, "y ~ at", "at has times as its levels"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(flag, columns, formula, cause):
    assert cause in refusal("dump-mp", "--model", regression(columns, formula), flag, "--output", "export")


def test_other_refusals():
    def said(model, *flags):
        return refusal("dump-mp", "--model", model, *flags, "--output", "export")

    assert "this one reads conll" in said(train(tagged_text(5)), "--onnx")
    assert "this one reads libsvm" in said(train(libsvm_text(20)), "--sql")
    assert "--top does not apply" in said("model", "--onnx", "--top", 3)
    assert "--onnx takes it" in said(train("y,x\na,1\nb,2\n", "--type", "forest", "--formula", "y ~ x"), "--sql")
    assert "the column prediction" in said(regression({"prediction": [1, 2]}), "--onnx")
    ids = csv_text({"y": [0, 1, 1] * 40, "id": ["7", "+7", "8", "9"] * 30})
    assert "write C(id)" in said(train(ids, "--type", "logistic", "--formula", "y ~ ."), "--sql")
