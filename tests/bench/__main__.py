"""`make bench BENCH='NAME ...'`: each benchmark is a function of a module here, run in a scratch folder."""

import contextlib
import sys
import tempfile
from importlib import import_module

from tests.bench.harness import Absent, machine

BENCHMARKS = {
    "chunking": "tagging",
    "chunking_large": "tagging",
    "fitting": "tagging",
    "predicting": "tagging",
    "crf": "crf",
    "crf_sparse": "crf",
    "crf_marginals": "crf",
    "confidence": "crf",
    "spans": "entities",
    "gaps": "entities",
    "clicks": "clicks",
    "untuned": "untuned",
    "lasso": "linear",
    "regression": "linear",
    "genres": "linear",
    "serving": "serving",
    "exports": "exports",
    "first_make": "first_make",
    "treebank": "treebanks",
    "parsing": "treebanks",
    "folds": "studies",
    "many_labels": "labels",
    "optimum": "optimum",
    "newton": "newton",
    "airline": "newton",
    "scaling": "scaling",
    "ranks": "cores",
    "cores": "cores",
    "cores_large": "cores",
    "dense": "dense",
    "tables": "tables",
    "accuracy": "accuracy",
    "curves": "accuracy",
    "forest": "forest",
    "forest_digits": "forest",
    "forest_accuracy": "forest",
    "forest_numbers": "richer",
    "pairs": "richer",
    "pairs_speed": "richer",
    "splines": "richer",
    "amounts": "richer",
    "several_labels": "richer",
}
USUAL = ["chunking", "clicks"]

if __name__ == "__main__":
    names = [*BENCHMARKS] if sys.argv[1:] == ["all"] else sys.argv[1:] or USUAL
    if unknown := [name for name in names if name not in BENCHMARKS]:
        sys.exit(f"BENCH: {unknown[0]} is not a benchmark; there are all, {', '.join(BENCHMARKS)}")
    print(machine())
    for name in names:
        benchmark = getattr(import_module(f"tests.bench.{BENCHMARKS[name]}"), name)
        print(f"\n{name}: {benchmark.__doc__}", flush=True)
        with tempfile.TemporaryDirectory(prefix="bench-") as folder, contextlib.chdir(folder):
            try:
                benchmark()
            except Absent as reason:
                print(f"skipped: {reason}")
