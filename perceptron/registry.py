"""Every TYPE of learner, a line each. Classes are named and not imported, because a job needs only one of them."""

from typing import Any, NamedTuple

from perceptron.core.imports import import_name
from perceptron.core.options import Option, one_of


class Entry(NamedTuple):
    name: str  # the value of TYPE
    summary: str  # for `make help`
    learner: str  # its class, in learners/
    estimators: str = ""  # the classes of estimators/ that train it, between spaces


# fmt: off
ENTRIES = [
    Entry("mp", "the averaged perceptron, for sequences or rows", "perceptron.learner.AveragedPerceptron",
          "SequenceTagger Perceptron"),
    Entry("crf", "a conditional random field, by mixing", "crf.learner.Crf", "CRF"),
    Entry("joint", "a tagger of several columns of CoNLL-U, as mp becomes for those",
          "perceptron.joint.learner.JointTagger"),
    Entry("parser", "a labelled dependency parser of CoNLL-U", "perceptron.parser.learner.Parser"),
    Entry("logistic", "logistic regression, by mixing", "logistic.learner.Logistic", "LogisticRegression"),
    Entry("regression", "a number or a count, by mixing", "logistic.learner.Regression", "LinearRegression"),
    Entry("fm", "a factorisation machine, by mixing", "logistic.factors.learner.FactorisationMachine",
          "FactorizationMachine"),
    Entry("tron", "an exact linear model of rows, by Newton's method", "exact.tron.Tron",
          "LogisticRegression LinearRegression"),
    Entry("lbfgs", "an exact CRF or linear model of rows, with an L1 or L2 penalty", "exact.lbfgs.Lbfgs",
          "CRF LogisticRegression LinearRegression"),
    Entry("forest", "a random forest", "forest.learner.Forest", "RandomForest RandomForestRegressor"),
    Entry("kmeans", "k-means clustering", "dense.learner.Dense", "KMeans"),
    Entry("fuzzy", "fuzzy k-means clustering", "dense.learner.Dense", "FuzzyKMeans"),
    Entry("pca", "principal components", "dense.learner.Dense", "PCA"),
]
# fmt: on
_BY_NAME = {entry.name: entry for entry in ENTRIES}


def _parse_type(text: str) -> str:
    """Types that have the same Learner can be joined by +. A combination is spelled in the order of ENTRIES."""
    names = set(map(one_of(*_BY_NAME), text.split("+")))
    chosen = [entry for entry in ENTRIES if entry.name in names]
    if any(entry.learner != chosen[0].learner for entry in chosen):
        learners = [entry.learner for entry in ENTRIES]
        combinable = [entry.name for entry in ENTRIES if learners.count(entry.learner) > 1]
        raise ValueError(f"only {', '.join(combinable)} can be combined")
    return "+".join(entry.name for entry in chosen)


TYPE = Option("type", "mp", _parse_type, f"the learner: {', '.join(_BY_NAME)}; or several, as in kmeans+fuzzy+pca")


def entry_for(type_name: str) -> Entry:
    """A combination has the entry of its first part."""
    return _BY_NAME[type_name.partition("+")[0]]


def learner_class(type_name: str) -> Any:
    """Returns a subclass of `Learner`, which this module is too low to name."""
    return import_name(f"learners.{entry_for(type_name).learner}")


def crfsuite_model(path: str) -> Any:
    """Returns the `Model` that a file of CRFsuite's comes to."""
    return import_name("learners.exact.crfsuite_files.crfsuite_model")(path)
