"""How near ten rounds of mixing come to the minimum of the logistic objective."""

import gzip
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from perceptron.data.formats.splitting import shards_of
from perceptron.executors.threads import InMemory
from perceptron.learning.learner import new_learner
from perceptron.prediction.predictor import predictor_for
from tests.bench.harness import corpus
from tests.support import read_shard

SETS = {"a9a/a9a.gz": "libsvm", "ipinyou/train.fm.txt.gz": "libsvm", "rcv1/rcv1_small.dat.gz": "vw"}
SHARDS, SEEDS, ROUNDS = (10, 100), (0, 1, 2), 10


class Objective:
    """|w|^2 / 2 plus the rows' loss, from the text by way of none of our parsers."""

    def __init__(self, lines):
        rows = [self.features(line.split()[1:]) for line in lines]
        self.signs = np.array([1 if float(line.split()[0]) > 0 else -1 for line in lines])
        self.vectorizer = DictVectorizer()
        self.matrix = self.vectorizer.fit_transform(rows)
        self.matrix.indices, self.matrix.indptr = self.matrix.indices.astype("i"), self.matrix.indptr.astype("i")

    @staticmethod
    def features(words):
        row, prefix = {"(bias)": 1}, ""
        for word in words:
            if word.startswith("|"):
                prefix = f"{word[1:]}^"
            else:
                name, value = word.split(":")
                row[prefix + name] = row.get(prefix + name, 0) + float(value)
        return row

    def at(self, weights):
        return weights @ weights / 2 + np.logaddexp(0, -self.signs * (self.matrix @ weights)).sum()

    def of(self, model):
        weights = {feature: weight for feature, _, weight in predictor_for(model).entries(None)}
        return self.at(self.vectorizer.transform(weights).toarray()[0])

    def minimum(self):
        exact = LogisticRegression(solver="liblinear", fit_intercept=False, tol=1e-9, max_iter=1000)
        return self.at(exact.fit(self.matrix, self.signs).coef_[0])


def trained(lines, format, count, seed):
    """The operations of `make`, in one process."""
    chosen = np.asarray(shards_of(len(lines), 0, count, seed))
    readers, shards = zip(*(read_shard("".join(lines[chosen == i]), format=format) for i in range(count)), strict=True)
    return InMemory(
        new_learner("logistic", {"bias": 1.0}, seed, "adaptive"), readers[0].spec, list(shards), ROUNDS
    ).train()


def optimum():
    """the objective after 10 rounds, above LIBLINEAR's at a tolerance of 1e-9: mean (worst) of 3 seeds"""
    print(f"{'':8} {'rows':>7} {'features':>9} {'minimum':>10}" + "".join(f"{f'SHARD={n}':>19}" for n in SHARDS))
    for name, format in SETS.items():
        lines = np.array(gzip.decompress(Path(corpus(name)).read_bytes()).decode().splitlines(keepends=True), object)
        objective = Objective(lines)
        least = objective.minimum()
        print(f"{Path(name).parent.name:8} {len(lines):7} {objective.matrix.shape[1]:9} {least:10.2f}", end="")
        for count in SHARDS:
            gaps = [objective.of(trained(lines, format, count, seed)) / least - 1 for seed in SEEDS]
            print(f"{f'{np.mean(gaps):.3%} ({max(gaps):.3%})':>19}", end="")
        print(flush=True)
