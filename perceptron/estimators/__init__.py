"""The Python interface: scikit-learn estimators that run the pipeline's own operations on threads."""

import os
from typing import Any

from perceptron.core.errors import UserError
from perceptron.data.formats import reader_class
from perceptron.estimators.base import Estimator
from perceptron.estimators.dense import PCA, FuzzyKMeans, KMeans
from perceptron.estimators.forest import RandomForest
from perceptron.estimators.linear import LogisticRegression, Perceptron
from perceptron.estimators.tagger import SequenceTagger
from perceptron.learning.model_files import read_model

__all__ = ["FuzzyKMeans", "KMeans", "LogisticRegression", "PCA", "Perceptron", "RandomForest", "SequenceTagger", "load"]

_BY_TYPE: dict[str, type[Estimator]] = {
    "mp": Perceptron,
    "logistic": LogisticRegression,
    "tron": LogisticRegression,
    "forest": RandomForest,
    "kmeans": KMeans,
    "fuzzy": FuzzyKMeans,
    "pca": PCA,
}


def load(path: str | os.PathLike[str], part: str | None = None) -> Any:
    """The fitted estimator for a model file. `part` picks from a model such as `kmeans+pca`; by default the first."""
    bundle = read_model(os.fspath(path))
    parts = bundle.meta["type"].split("+")
    if part not in (None, *parts):
        raise UserError(f"{os.fspath(path)}: has no part {part}; its type is {bundle.meta['type']}")
    sequences = reader_class(bundle.meta["input"]["format"]).sequences
    return (SequenceTagger if sequences else _BY_TYPE[part or parts[0]])._holding(bundle)
