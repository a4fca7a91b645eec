"""k-means, fuzzy k-means and PCA on an array in memory, beside scikit-learn and scikit-fuzzy."""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr
from functools import partial
from statistics import median

import numpy as np
import skfuzzy
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from perceptron.core.options import SHARD
from perceptron.core.threads import core_count
from perceptron.data.formats.arrays.reader import array_shards
from perceptron.executors.memory.prepared import InMemory
from perceptron.learners.dense.given_centres import model_of_centres
from perceptron.learning.learner import new_learner
from perceptron.prediction.predictor import predictor_for

ROWS, WIDTH, K, COMPONENTS, RUNS = 1_000_000, 64, 100, 10, 3
ROUNDS, FUZZY_ROUNDS = 6, 2
PARTS = ("kmeans", "fuzzy", "pca")


def generated(dtype):
    """Overlapping groups, so that no start converges within the rounds that are timed."""
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((ROWS, WIDTH), dtype)
    rows += rng.normal(3, 0.5, (K, WIDTH)).astype(dtype)[rng.integers(K, size=ROWS)]
    return rows


def ours(rows, kind, rounds, start=None, tol=0):
    """From the array to the model, with the usual shards and a thread for each core."""
    with ThreadPoolExecutor(core_count()) as pool, threadpool_limits(1), redirect_stderr(io.StringIO()):
        spec, shards = array_shards(rows, SHARD.default, pool.map)
        init = None if start is None or kind == "pca" else model_of_centres(start, spec, None)
        learner = new_learner(kind, {"k": K, "components": COMPONENTS, "tol": tol}, 0, "adaptive", init)
        return predictor_for(InMemory(learner, spec, shards, rounds, init=init, parallel_map=pool.map).train())


def timed(*contenders, runs=RUNS):
    """[(median seconds, result)], from turns."""
    seconds, results = [[] for _ in contenders], []
    for _ in range(runs):
        results = []
        for times, contender in zip(seconds, contenders, strict=True):
            time.sleep(0.3)  # BLAS and OpenMP threads spin on after a call, which would slow the next contender
            started = time.perf_counter()
            results.append(contender())
            times.append(time.perf_counter() - started)
    return list(zip(map(median, seconds), results, strict=True))


def show(job, seconds, other, its_seconds, note=""):
    print(f"{job:34} {seconds:6.3f}  {other:13} {its_seconds:7.3f} {its_seconds / seconds:6.2f}  {note}", flush=True)


def lloyd(rows):
    def theirs(rounds):
        return KMeans(K, init=rows[:K], n_init=1, max_iter=rounds, tol=0, algorithm="lloyd").fit(rows)

    fits = (partial(ours, rows, "kmeans", start=rows[:K]), theirs)
    (a, model), (b, peer), (a1, _), (b1, _) = timed(*(partial(fit, n) for n in (ROUNDS, 1) for fit in fits))
    gap = f"centres differ by {np.abs(model.centres - peer.cluster_centers_).max():.0e}"
    show(f"{rows.dtype} k-means, {ROUNDS} rounds", a, "scikit-learn", b, gap)
    show(f"{rows.dtype} k-means, a further round", (a - a1) / (ROUNDS - 1), "scikit-learn", (b - b1) / (ROUNDS - 1))


def pca(rows):
    (a, model), (b, peer) = timed(partial(ours, rows, "pca", 1), lambda: PCA(COMPONENTS).fit(rows))
    gap = f"variances differ by {np.abs(model.variances / peer.explained_variance_ - 1).max():.0e}"
    show(f"{rows.dtype} PCA", a, "scikit-learn", b, gap)


def fuzzy(rows):
    start = rows[:K] + 0.01
    [(a, model)] = timed(partial(ours, rows, "fuzzy", FUZZY_ROUNDS, start))
    shares = 1 / cdist(start, rows, "sqeuclidean")  # it starts from memberships, which it normalises
    [(b, (centres, *_, rounds, _))] = timed(partial(skfuzzy.cmeans, rows.T, K, 2, 0, FUZZY_ROUNDS, init=shares), runs=1)
    assert rounds == FUZZY_ROUNDS
    gap = f"centres differ by {np.abs(model.centres - centres).max():.0e}"
    show(f"{rows.dtype} fuzzy, {rounds} rounds", a, "scikit-fuzzy", b, gap)


def together(rows):
    """With their own starts, as users run them."""
    fit = partial(ours, rows, rounds=4)
    (a, _), (b, _) = timed(partial(fit, "+".join(PARTS)), lambda: [fit(kind) for kind in PARTS])
    show(f"{rows.dtype} all three, 4 rounds", a, "ours, apart", b)


def dense():
    """a million rows of 64 values in memory, k=100; medians of 3 fits in one process (scikit-fuzzy: 1)"""
    print(f"{'':34} {'ours s':>6}  {'beside':13} {'its s':>7} {'ratio':>6}")
    for dtype, races in (np.float32, (lloyd, pca, together)), (np.float64, (lloyd, pca, fuzzy)):
        rows = generated(dtype)
        for race in races:
            race(rows)
