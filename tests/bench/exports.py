"""How quickly other engines score with an exported model."""

import sqlite3
import time

import duckdb
import numpy as np
import onnxruntime
import pandas as pd

from tests.support import tool


def clicks(rows, levels):
    rng = np.random.default_rng(0)
    ad = np.resize(rng.permutation(levels), rows)
    frame = pd.DataFrame({"ad": [f"ad{each}" for each in ad], "site": rng.choice([*"abcde"], rows)})
    return frame.assign(price=rng.exponential(size=rows).round(2), click=rng.random(rows) < ad % 5 / 10)


def in_onnxruntime(frame):
    session = onnxruntime.InferenceSession("model.onnx")
    feed = {each.name: frame[each.name].to_numpy() for each in session.get_inputs()}
    return lambda query: session.run(None, feed)


def in_sqlite(frame):
    frame.to_sql("input", database := sqlite3.connect(":memory:"), index=False)
    return lambda query: database.execute(f"SELECT SUM(prediction) FROM ({query})").fetchall()


def in_duckdb(frame):
    (database := duckdb.connect()).from_df(frame).create("input")
    return lambda query: database.execute(f"SELECT SUM(prediction) FROM ({query})").fetchall()


def exports():
    """seconds to score `click ~ ad + site + log1p(price)`, with the planning of the query"""
    print(f"{'levels':>8} {'rows':>10} {'onnxruntime':>12} {'SQLite':>8} {'DuckDB':>8}")
    for levels in 100, 100_000:
        clicks(300_000, levels).to_csv("train.csv", index=False)
        formula = "click ~ C(ad) + site + log1p(price)"
        tool("train-mp", "--type", "logistic", "--input", "train.csv", "--formula", formula, "--output", "model")
        tool("dump-mp", "--model", "model", "--onnx", "--output", "model.onnx")
        query = tool("dump-mp", "--model", "model", "--sql").stdout
        for rows in 1000, 1_000_000, 2_000_000:
            frame, seconds = clicks(rows, levels), []
            for engine in in_onnxruntime, in_sqlite, in_duckdb:
                score, start = engine(frame), time.perf_counter()
                score(query)
                seconds.append(time.perf_counter() - start)
            print(f"{levels:8,} {rows:10,} {seconds[0]:12.2f} {seconds[1]:8.2f} {seconds[2]:8.2f}", flush=True)
