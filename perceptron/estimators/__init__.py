"""The Python interface: scikit-learn estimators that run the pipeline's own operations on threads."""

import os
from typing import Any

from perceptron.estimators.base import Estimator
from perceptron.estimators.forest import RandomForest
from perceptron.estimators.linear import LogisticRegression, Perceptron
from perceptron.estimators.tagger import SequenceTagger
from perceptron.formats import reader_class
from perceptron.models import read_model

__all__ = ["LogisticRegression", "Perceptron", "RandomForest", "SequenceTagger", "load"]

_BY_TYPE: dict[str, type[Estimator]] = {"mp": Perceptron, "logistic": LogisticRegression, "tron": LogisticRegression}
_BY_TYPE |= {"forest": RandomForest}


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator for a model file, whether `make`, a tool or `save` wrote it."""
    bundle = read_model(os.fspath(path))
    kind = SequenceTagger if reader_class(bundle.meta["input"]["format"]).sequences else _BY_TYPE[bundle.meta["type"]]
    return kind._holding(bundle)
