"""The Python interface: scikit-learn estimators that run make's own jobs on threads."""

import os
from typing import Any

from perceptron.core.errors import UserError
from perceptron.estimators.base import Estimator
from perceptron.estimators.crf import CRF
from perceptron.estimators.dense import PCA, FuzzyKMeans, KMeans
from perceptron.estimators.factors import FactorizationMachine
from perceptron.estimators.forest import RandomForest, RandomForestRegressor
from perceptron.estimators.linear import LinearRegression, LogisticRegression, Perceptron
from perceptron.estimators.tagger import SequenceTagger
from perceptron.models.files import open_trained_model
from perceptron.registry import entry_for

__all__ = [
    "CRF",
    "FactorizationMachine",
    "FuzzyKMeans",
    "KMeans",
    "LinearRegression",
    "LogisticRegression",
    "PCA",
    "Perceptron",
    "RandomForest",
    "RandomForestRegressor",
    "SequenceTagger",
    "load",
]


def load(path: str | os.PathLike[str], part: str | None = None) -> Any:
    """The fitted estimator for a model file. `part` picks from a model such as `kmeans+pca`; by default the first."""
    model = open_trained_model(os.fspath(path), part)
    candidates: list[type[Estimator]] = [globals()[name] for name in entry_for(part or model.type).estimators.split()]
    spec = model.input
    if spec.several_labels:
        raise UserError(f"{os.fspath(path)}: no estimator gives a row several labels; use Predictor")
    for estimator in candidates:
        if estimator._suits(spec):
            return estimator._fitted_as(model)
    raise UserError(f"{os.fspath(path)}: there is no estimator for a model of type {model.type}; use predict-mp")
