"""How time and memory grow with the input."""

import os

from tests.bench.generated import write_clicks
from tests.bench.harness import Contender, ours, race
from tests.support import ROOT

SIZES = {"1M": 1_000_000, "10M": 10_000_000}


def scaling():
    """train on, split and predict 1 and 10 million click rows"""
    for name, rows in SIZES.items():
        write_clicks(name, rows, 1)

    def training(name):
        def input_against_memory():
            size = os.path.getsize(f"{name}.vw")
            return f"input {size / 1e6:.0f} MB, {size / contender.medians[1]:.1f} times the largest process"

        variables = {"INPUT": f"{name}.vw", "TYPE": "logistic", "OUTPUT": f"{name}.model"}
        contender = ours(f"make TYPE=logistic, {name} rows", input_against_memory, **variables)
        return contender

    def through(tool, name, *flags):
        command = [ROOT / "bin" / tool, "--input", f"{name}.vw", *flags]
        return Contender(f"{tool}, {name} rows", command, leaves=("out", *(f"out.{n}" for n in range(1, 11))))

    race(*map(training, SIZES))
    race(*(through("split-train", name, "--shard", "10", "--prefix", "out") for name in SIZES))
    race(*(through("predict-mp", name, "--model", "1M.model", "--output", "out") for name in SIZES))
