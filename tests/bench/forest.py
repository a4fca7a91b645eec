"""Random forests beside ranger and scikit-learn.

All grow the same number of full trees on bootstrap samples, trying the square root of the variables at each split.
Ours also works out the out-of-bag error and both importances, which it always does. The peers have their defaults:
ranger gives the out-of-bag error and no importance, and scikit-learn gives neither that error nor permutation
importance. A fit is timed with the data already in memory, and `make` from the CSV to the model file.
"""

import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import mean, median

import numpy as np
from sklearn.datasets import load_svmlight_file

from perceptron.data.description import Description
from perceptron.data.formats.readers import reader_for
from perceptron.data.formats.training_input import read_as_one_shard, training_spec
from perceptron.data.io.sources import Source
from perceptron.evaluation.metrics import ACCURACY
from perceptron.executors.memory.prepared import InMemory
from perceptron.learners.forest.learner import Forest
from perceptron.learning.learner import new_learner
from perceptron.prediction.predictor import Detail, predictor_for
from tests.bench.harness import HERE, RUNS, corpus, ours, peer
from tests.support import run

CORES = 2
SEEDS = range(5)
FORMULA = "label ~ ."
ENOUGH_SECONDS = 5  # a fit is not run again once it has had this long


def write_table(path, values, labels):
    header = ",".join(["label", *(f"x{column}" for column in range(values.shape[1]))])
    np.savetxt(path, np.column_stack([labels, values]), "%.6g", ",", header=header, comments="")
    return path


def write_microarray(path, rows=62, genes=23_292):
    """Normal noise, with 100 genes shifted by one deviation in one of two classes."""
    values, labels = np.random.default_rng(0).normal(size=(rows, genes)), np.arange(rows) % 2 == 1
    values[labels, :100] += 1
    return write_table(path, values, labels)


def read(path, **description):
    """(spec, a shard for each core)."""
    sources = [Source(path, "utf-8")]
    spec, shard = read_as_one_shard(training_spec(sources, Description(**description), Forest.needs), sources)
    return spec, [shard] + [reader_for(spec).prepare([])] * (CORES - 1)


def fitted(spec, shards, trees, seed=0):
    with ThreadPoolExecutor(CORES) as pool:
        learner = new_learner("forest", {"trees": trees}, seed, "adaptive")
        return InMemory(learner, spec, shards, parallel_map=pool.map).train()


def our_fit(spec, shards, trees):
    started = time.perf_counter()
    model = fitted(spec, shards, trees)
    return time.perf_counter() - started, model.out_of_bag_error


def our_make(path, trees):
    whole = ours(
        "make", INPUT=path, FORMULA=FORMULA, TYPE="forest", SHARD=CORES, OPTS=f"--trees {trees}", OUTPUT="model"
    )
    whole.run()
    return whole.runs[0][:1]


def peer_fit(*command):
    return [float(figure) for figure in run(*command).stdout.split()]


def has_ranger():
    check = ["Rscript", "-e", "library(ranger)"]
    return shutil.which("Rscript") and subprocess.run(check, capture_output=True).returncode == 0


def race(path, trees):
    """Each contender gives its seconds, and then its out-of-bag error if it has one."""
    contenders = {
        "perceptron, fit": partial(our_fit, *read(path, formula=FORMULA), trees),
        f"perceptron, make SHARD={CORES}": partial(our_make, path, trees),
        "scikit-learn, fit": partial(peer_fit, *peer("sklearn_forest", path, trees, CORES)),
    }
    if has_ranger():
        contenders["ranger, fit"] = partial(peer_fit, "Rscript", HERE / "peers" / "ranger.R", path, trees, CORES)
    else:
        print("ranger is skipped: it needs R and its package (Debian: r-cran-ranger)")
    results = {name: [] for name in contenders}
    for _ in range(RUNS):
        for name, contender in contenders.items():
            if sum(seconds for seconds, *_ in results[name]) < ENOUGH_SECONDS:
                results[name].append(contender())
    times = {name: median(seconds for seconds, *_ in runs) for name, runs in results.items()}
    fit, whole, *_ = times.values()
    print(f"{'':28} {'runs':>4} {'seconds':>8} {'/ our fit':>10} {'/ our make':>11} {'out-of-bag error':>17}")
    for (name, runs), seconds in zip(results.items(), times.values(), strict=True):
        error = "".join(f"{error:17.2%}" for error in runs[0][1:])
        print(f"{name:28} {len(runs):4} {seconds:8.2f} {seconds / fit:10.1f} {seconds / whole:11.1f} {error}")


def forest():
    """8,192 trees on 62 x 23,292 generated values, on two cores"""
    race(write_microarray("wide.csv"), 8192)


def forest_digits():
    """500 trees on pendigits, on two cores"""
    values, labels = load_svmlight_file(corpus("pendigits/pendigits"))
    race(write_table("digits.csv", values.toarray(), labels), 500)


def forest_accuracy():
    """accuracy at SEED=0 to 4, and the mean"""

    def show(name, accuracies):
        print(f"{name:36}", *(f"{accuracy:7.2%}" for accuracy in accuracies), f"  mean {mean(accuracies):.2%}")

    for name in "alon", "golub":
        data = read(corpus(f"microarray/{name}.csv.gz"), formula=FORMULA)
        show(f"{name}, out of bag, 2,000 trees", [1 - fitted(*data, 2000, s).out_of_bag_error for s in SEEDS])
    data, test = read(corpus("pendigits/pendigits")), [Source(corpus("pendigits/pendigits.t"), "utf-8")]
    predictors = (predictor_for(fitted(*data, 500, seed)) for seed in SEEDS)
    show("pendigits, test, 500 trees", [each.evaluate_files(test, Detail()).value_of(ACCURACY) for each in predictors])
