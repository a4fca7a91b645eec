"""Preparing long and wide tables."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from tests.bench.harness import Contender, ours, race

ROWS = 10_000_000
WIDE = 62, 23_292
LEVELS = {"origin": 350, "dest": 350, "carrier": 20}
CROSSED = "delay > 60 ~ origin*dest + carrier"


def write_long():
    """Levels are Zipf-distributed, and one column is not used."""
    rng = np.random.default_rng(0)
    columns = {"delay": rng.exponential(30, ROWS).astype(np.int32), "flight": rng.integers(9999, size=ROWS)}
    for name, count in LEVELS.items():
        chosen = rng.choice(count, ROWS, p=(odds := 1 / np.arange(1, count + 1)) / odds.sum())
        columns[name] = pa.array([f"{name[0].upper()}{level:03}" for level in range(count)]).take(chosen)
    csv.write_csv(pa.table(columns), "long.csv", csv.WriteOptions(quoting_style="none"))
    parquet.write_table(pa.table(columns), "long.parquet")


def write_wide():
    rows, genes = WIDE
    values = np.column_stack([np.arange(rows) % 2, np.random.default_rng(0).lognormal(5, 1, WIDE)])
    header = ",".join(["label", *(f"gene{number}" for number in range(genes))])
    np.savetxt("wide.csv", values, "%.6g", ",", header=header, comments="")


def preparing(name, rows, **variables):
    """A whole `make` of one round. Preparing is all of it up to the schema: planning, split, survey and encoding."""

    def preparation():
        schema = next(Path("work").glob("schema-*/schema"))
        seconds = contender.runs[-1][0] - (Path("model").stat().st_mtime - schema.stat().st_mtime)
        return f"last run prepared in {seconds:.2f} s" + f", {rows / seconds / 1e6:.1f} M rows/s" * (rows == ROWS)

    contender = ours(name, preparation, OUTPUT="model", ITER=1, **variables)
    return contender


def pyarrow_reading(path):
    code = "import sys, pyarrow.csv as csv; csv.read_csv(sys.argv[1], csv.ReadOptions(block_size=1 << 24))"
    return Contender("PyArrow, read_csv alone", [sys.executable, "-Ic", code, path])


def tables():
    """make ITER=1 on 10 million rows with three categorical columns and a cross, and on 62 rows of 23,292 numbers"""
    write_long()
    write_wide()
    race(preparing("CSV, origin*dest + carrier", ROWS, INPUT="long.csv", FORMULA=CROSSED), pyarrow_reading("long.csv"))
    race(preparing("CSV, origin", ROWS, INPUT="long.csv", FORMULA="delay > 60 ~ origin"))
    race(preparing("Parquet, origin*dest + carrier", ROWS, INPUT="long.parquet", FORMULA=CROSSED))
    wide = preparing("wide CSV, SHARD=2", WIDE[0], INPUT="wide.csv", FORMULA="label ~ .", SHARD=2)
    race(wide, pyarrow_reading("wide.csv"))
