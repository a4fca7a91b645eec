"""Exports, run by the real engines."""

import csv
import io
import sqlite3

import duckdb
import numpy as np
import onnx
import onnxruntime

from tests.cli.tools import call


def csv_text(columns):
    """Takes lists by their names, with None for a missing cell."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue()


def session_of(model, *flags):
    content = call("dump-mp", "--model", model, "--onnx", *flags).raw
    onnx.checker.check_model(content, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options)


def by_onnx(model, columns, *flags):
    session, feed = session_of(model, *flags), {}
    for each in session.get_inputs():
        cells = columns[each.name]
        is_text = each.type == "tensor(string)"
        feed[each.name] = (
            np.array(["" if x is None else str(x) for x in cells], object) if is_text else np.array(cells, float)
        )
    (result,) = session.run(None, feed)
    return result


def _type_of(cells):
    kinds = {type(cell) for cell in cells if cell is not None}
    return (
        "BOOLEAN" if kinds == {bool} else "BIGINT" if kinds == {int} else "DOUBLE" if kinds <= {int, float} else "TEXT"
    )


def by_sql(engine, query, columns):
    """The columns that the query adds, in the order of the rows."""
    database = sqlite3.connect(":memory:") if engine == "sqlite" else duckdb.connect(config={"threads": 1})
    columns = {"row number": list(range(len(next(iter(columns.values())))))} | columns
    quoted = ['"' + name.replace('"', '""') + '"' for name in columns]
    database.execute(f"CREATE TABLE input ({', '.join(map('{} {}'.format, quoted, map(_type_of, columns.values())))})")
    rows = list(zip(*columns.values(), strict=True))
    places = ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
    database.execute(f"INSERT INTO input VALUES {places}", [cell for row in rows for cell in row])
    found = sorted(database.execute(query).fetchall(), key=lambda row: row[0])
    database.close()
    assert [row[0] for row in found] == columns["row number"]
    added = [row[len(columns) :] for row in found]
    return [row[0] for row in added] if len(added[0]) == 1 else added


def by_all(model, columns):
    """Each engine's answers. Of the probabilities of two labels, it takes the second."""
    query, of_onnx = call("dump-mp", "--model", model, "--sql").stdout, by_onnx(model, columns)
    return {
        "onnxruntime": (of_onnx[:, 1] if of_onnx.ndim == 2 else of_onnx).tolist(),
        **{engine: by_sql(engine, query, columns) for engine in ("sqlite", "duckdb")},
    }
