"""Every TYPE of learner, a line each. `python -m perceptron.registry` lists them, for `make help`.

Classes are named and not imported, because every job is a process and needs only one of them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core.imports import import_name
from perceptron.core.options import Option, one_of

if TYPE_CHECKING:
    from perceptron.learning.learner import AnyLearner


class Entry:
    """A TYPE's name, its line of help, its Learner, and any estimators. The classes are paths inside the package."""

    def __init__(self, name: str, summary: str, learner: str, *estimators: str) -> None:
        self.name = name
        self.summary = summary
        self.learner = learner
        self.estimators = estimators


# fmt: off
ENTRIES = [
    Entry("mp", "the averaged perceptron, for sequences or rows", "sequence.perceptron.AveragedPerceptron",
          "estimators.SequenceTagger", "estimators.Perceptron"),
    Entry("crf", "a conditional random field, by mixing", "sequence.crf.Crf", "estimators.CRF"),
    Entry("logistic", "logistic regression, by mixing", "linear.logistic.Logistic", "estimators.LogisticRegression"),
    Entry("regression", "a number or a count, by mixing", "linear.logistic.Regression", "estimators.LinearRegression"),
    Entry("tron", "an exact linear model of rows, by Newton's method", "linear.tron.Tron",
          "estimators.LogisticRegression", "estimators.LinearRegression"),
    Entry("lbfgs", "an exact CRF or linear model of rows, with an L1 or L2 penalty", "lbfgs.learner.Lbfgs",
          "estimators.CRF", "estimators.LogisticRegression", "estimators.LinearRegression"),
    Entry("forest", "a random forest", "forest.learner.Forest", "estimators.RandomForest"),
    Entry("kmeans", "k-means clustering", "dense.learner.Dense", "estimators.KMeans"),
    Entry("fuzzy", "fuzzy k-means clustering", "dense.learner.Dense", "estimators.FuzzyKMeans"),
    Entry("pca", "principal components", "dense.learner.Dense", "estimators.PCA"),
]
# fmt: on
_BY_NAME = {entry.name: entry for entry in ENTRIES}
_EXAMPLE_COMBINATION = "kmeans+fuzzy+pca"


def _parse_type(text: str) -> str:
    """Types that have the same Learner can be joined by +. A combination is spelled in the order of ENTRIES."""
    names = set(map(one_of(*_BY_NAME, perceptron="mp"), text.split("+")))
    chosen = [entry for entry in ENTRIES if entry.name in names]
    if any(entry.learner != chosen[0].learner for entry in chosen):
        learners = [entry.learner for entry in ENTRIES]
        combinable = [entry.name for entry in ENTRIES if learners.count(entry.learner) > 1]
        raise ValueError(f"only {', '.join(combinable)} can be combined")
    return "+".join(entry.name for entry in chosen)


TYPE = Option(
    "type", "mp", _parse_type, f"the learner: {', '.join(_BY_NAME)}; or several, as in {_EXAMPLE_COMBINATION}"
)


def entry_for(type_name: str) -> Entry:
    """Of a combination, the entry of its first part."""
    return _BY_NAME[type_name.partition("+")[0]]


def learner_class(type_name: str) -> type[AnyLearner]:
    return import_name(entry_for(type_name).learner)


def estimator_paths() -> dict[str, str]:
    """By the estimator's public name."""
    return {path.rpartition(".")[2]: path for entry in ENTRIES for path in entry.estimators}


if __name__ == "__main__":
    print("\nTYPE is one of:")
    for listed in ENTRIES:
        print(f"  {listed.name:10} {listed.summary}")
    print(f"  or several that share a pass over the data, as in {_EXAMPLE_COMBINATION}")
