"""Sharded training of taggers, classifiers and clusterings. Only `__all__`, `metrics` and `scorers` are public."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from perceptron.core.imports import import_name as _import_name
from perceptron.core.late_kernels import compile_when_imported as _compile_when_imported

if TYPE_CHECKING:
    from perceptron.estimators import CRF as CRF
    from perceptron.estimators import PCA as PCA
    from perceptron.estimators import FactorizationMachine as FactorizationMachine
    from perceptron.estimators import FuzzyKMeans as FuzzyKMeans
    from perceptron.estimators import KMeans as KMeans
    from perceptron.estimators import LinearRegression as LinearRegression
    from perceptron.estimators import LogisticRegression as LogisticRegression
    from perceptron.estimators import Perceptron as Perceptron
    from perceptron.estimators import RandomForest as RandomForest
    from perceptron.estimators import RandomForestRegressor as RandomForestRegressor
    from perceptron.estimators import SequenceTagger as SequenceTagger
    from perceptron.estimators import load as load
    from perceptron.serving.predictor import Predictor as Predictor

_compile_when_imported()


def _public_paths() -> dict[str, str]:
    from perceptron.registry import ENTRIES

    estimators = ["load", *(name for entry in ENTRIES for name in entry.estimators.split())]
    return {name: f"estimators.{name}" for name in estimators} | {"Predictor": "serving.predictor.Predictor"}


def __getattr__(name: str) -> object:
    """The public names are imported on first use. The estimators need scikit-learn, which is slow to import."""
    if name == "__all__":
        return __dir__()
    if name in ("metrics", "scorers"):
        return _import_module(f"{__name__}.{name}")
    if name not in _public_paths():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name != "Predictor":
        from perceptron.core.extras import require

        require("estimators")
    return _import_name(_public_paths()[name])


def __dir__() -> list[str]:
    return sorted(_public_paths())
