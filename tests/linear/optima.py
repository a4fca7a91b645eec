"""The logistic objective of LIBSVM text and its minimum, by way of none of our code."""

import gzip
from pathlib import Path

import numpy as np
from liblinear import liblinearutil
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.feature_extraction import DictVectorizer

from perceptron.models.files import open_model
from perceptron.prediction.predictor import predictor_for


def text_of(path):
    content = Path(path).read_bytes()
    return (gzip.decompress(content) if path.endswith(".gz") else content).decode()


def weights_of(path):
    """{(feature, label): weight}."""
    return {(feature, label): float(weight) for feature, label, weight in predictor_for(open_model(path)).entries(None)}


class Problem:
    """Weights are [features, labels], and of two labels the first has none. `costs` may be one for each row."""

    def __init__(self, text, costs=1.0, bias=None, prior=None, labels=None):
        lines = [line.split() for line in text.splitlines()]
        rows = [{"(bias)": 1 if bias is None else bias} for _ in lines]
        for row, words in zip(rows, lines, strict=True):
            for name, value in (word.split(":") for word in words[1:]):
                row[name] = row.get(name, 0) + float(value)
        self.vectorizer = DictVectorizer().fit([*rows, {feature: 1 for feature, _ in prior or {}}])
        self.matrix = self.vectorizer.transform(rows)
        given = [int(words[0]) for words in lines]
        self.labels = labels or sorted(set(given))
        self.targets = np.equal.outer(given, self.labels)
        self.costs = np.reshape(costs, (-1, 1))
        self.prior = self.dense(prior or {})
        self.penalised = np.ones((len(self.prior), 1))
        self.penalised[self.vectorizer.vocabulary_["(bias)"]] = bias is not None or prior is not None

    def dense(self, weights):
        table = np.zeros((self.matrix.shape[1], len(self.labels)))
        for (feature, label), weight in weights.items():
            table[self.vectorizer.vocabulary_[feature], self.labels.index(int(label))] = weight
        return table

    def at(self, weights):
        """The objective and its gradient."""
        weights = weights.reshape(self.prior.shape)
        logs, distance = log_softmax(self.matrix @ weights, axis=1), self.penalised * (weights - self.prior)
        gradient = distance + self.matrix.T @ (self.costs * (np.exp(logs) - self.targets))
        gradient[:, 0] *= len(self.labels) != 2
        return (distance**2).sum() / 2 - (self.costs * self.targets * logs).sum(), gradient.ravel()

    def of(self, path):
        return self.at(self.dense(weights_of(path)))[0]

    def least_by_scipy(self):
        return minimize(self.at, self.prior.ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-14}).fun

    def least_by_liblinear(self):
        model = liblinearutil.train(np.where(self.targets[:, 1], 1, -1), self.matrix, "-s 0 -e 1e-9 -q")
        weights = np.array(model.get_decfun(model.get_labels().index(1))[0])
        return self.at(np.column_stack([0 * weights, weights]))[0]
