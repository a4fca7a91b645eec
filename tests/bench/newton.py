"""TYPE=tron on generated clicks and flights."""

import os
import shutil
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from perceptron.core.threads import core_count
from tests.bench.generated import FIELD_SIZES, click_rows, write_libsvm_clicks
from tests.bench.harness import Contender, ours, peer, race
from tests.support import tool, write

CLICKS = 3_000_000, 1
# The tolerance is our default, and means the same to both.
LIBLINEAR_FLAGS = ["-s", "0", "-B", "1", "-e", "0.001", "-q"]
FLIGHTS, YEARS, AIRPORTS = 120_000_000, range(1987, 2009), 350


def loss_and_weights(model):
    """Of the text of a model in LIBLINEAR's format."""
    header, _, numbers = model.partition("\nw\n")
    found = np.array(numbers.split(), float) * (1 if "label 1 -1" in header else -1)
    weights = np.zeros(FIELD_SIZES.sum() + 1)
    weights[1 : len(found)] = found[:-1]
    loss = sum(
        np.logaddexp(0, np.where(clicked, -1, 1) * (weights[indices].sum(axis=0) + found[-1])).sum()
        for clicked, indices in click_rows(*CLICKS)
    )
    return loss, found


def objective(model):
    loss, found = loss_and_weights(model)
    return f"objective {loss + found @ found / 2:.1f}"


def newton():
    """from a file of 3 million click rows to the minimum of the logistic objective, beside LIBLINEAR -s 0"""
    write_libsvm_clicks("train", *CLICKS)

    def tron(tolerance):
        model = f"ours-{tolerance}"
        return ours(
            f"make TYPE=tron OPTS='--bias 1 --tol {tolerance}'",
            lambda: objective(tool("dump-mp", "--model", model, "--liblinear").stdout),
            INPUT="train.svm", TYPE="tron", OPTS=f"--c 1 --bias 1 --tol {tolerance}", OUTPUT=model,
        )  # fmt: skip

    def liblinear(name, model, command):
        return Contender(name, command, lambda: objective(Path(model).read_text()), (model,))

    def script(model, *flags):
        return peer("liblinear_train", "train.svm", model, *LIBLINEAR_FLAGS, *flags)

    contenders = [
        tron(0.001),
        tron(0.0001),  # the same tolerance need not give the same objective
        liblinear(f"LIBLINEAR {version('liblinear-official')}, read by Arrow", "single", script("single")),
    ]
    if python := os.environ.get("MULTICORE_PYTHON"):  # its module has the same name as the official one
        command = [python, *script("multi", "-m", core_count())[1:]]
        contenders.append(liblinear(f"multi-core -m {core_count()}, read by Arrow", "multi", command))
    else:
        print("for its multi-core build, set MULTICORE_PYTHON to a Python with liblinear-multicore and pyarrow")
    if shutil.which("liblinear-train"):
        command = ["liblinear-train", *LIBLINEAR_FLAGS, "train.svm", "program"]
        contenders.append(liblinear("liblinear-train", "program", command))
    race(*contenders)


def write_flights():
    """Returns (the airports, each one's chance of a delay above 60, its number of flights)."""
    rng = np.random.default_rng(0)
    airports = [f"A{number:03}" for number in range(AIRPORTS)]
    rates, traffic = rng.uniform(0.02, 0.15, AIRPORTS), 1 / np.arange(3, AIRPORTS + 3)
    counts = np.zeros(AIRPORTS, int)
    os.mkdir("flights")
    for year, rows in zip(YEARS, np.diff(np.linspace(0, FLIGHTS, len(YEARS) + 1).astype(int)), strict=True):
        flown = rng.multinomial(rows, traffic / traffic.sum())
        origins = rng.permutation(np.repeat(np.arange(AIRPORTS), flown))
        delays = np.ceil(rng.exponential(size=rows) * (60 / -np.log(rates))[origins]).astype(np.int32)
        table = pa.table({"year": np.full(rows, year), "origin": pa.array(airports).take(origins), "delay": delays})
        with pa.CompressedOutputStream(f"flights/{year}.csv.zst", "zstd") as file:
            csv.write_csv(table, file, csv.WriteOptions(quoting_style="none"))
        counts += flown
    return airports, rates, counts


def airline():
    """delay > 60 ~ origin on 120 million flights from 350 airports, in 22 files of zstd CSV; run once"""
    airports, rates, counts = write_flights()
    job = ours("make", INPUT="flights", TYPE="tron", FORMULA="delay > 60 ~ origin", OPTS="--c 1", OUTPUT="ours")
    job.run()
    seconds, largest, together = job.medians
    training = os.path.getmtime("ours") - next(Path("work").glob("schema-*/schema")).stat().st_mtime
    print(job.outputs[0].partition("wrote")[0], end="")
    print(f"loading {seconds - training:.1f} s, training {training:.1f} s")
    print(f"largest process {largest / 1e6:.0f} MB, together {together / 1e6:.0f} MB")
    asked = write("airports.csv", "\n".join(["origin", *airports, ""]))
    lines = tool("predict-mp", "--model", "ours", "--input", asked, "--scores").stdout.splitlines()
    errors = np.array([float(line.split("\t")[-1]) for line in lines[1:]]) - rates
    scaled = errors / np.sqrt(rates * (1 - rates) / counts)
    print(
        f"the rates are off by at most {abs(errors).max():.4f}; in standard errors of sampling, "
        f"{np.sqrt(np.mean(scaled**2)):.2f} root mean square and {abs(scaled).max():.1f} at most"
    )
