"""Trained models: what they predict and what they hold. Training is in `learners`."""

from __future__ import annotations

from perceptron.core import store
from perceptron.core.errors import UserError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from perceptron.core.store import Bundle
    from perceptron.learning.model import Model

_MODELS = {
    "mp": ("linear.model", "LinearModel"),
    "logistic": ("linear.model", "LogisticModel"),
    "tron": ("linear.model", "LogisticModel"),
    "forest": ("forest.model", "ForestModel"),
    "kmeans": ("dense.model", "KMeansModel"),
    "fuzzy": ("dense.model", "FuzzyModel"),
    "pca": ("dense.model", "PcaModel"),
}


def model_for(bundle: Bundle) -> Model:
    """Of a model with several parts, the first."""
    module, attribute = _MODELS[bundle.meta["type"].partition("+")[0]]
    return getattr(__import__(f"perceptron.{module}", fromlist=[attribute]), attribute)(bundle)


def read_model(path: str) -> Bundle:
    """A model file, checked from end to end."""
    bundle = store.load(path)
    if not all(part in _MODELS for part in str(bundle.meta.get("type")).split("+")):
        raise UserError(f"{path}: not a model that this release knows")
    bundle.arrays()
    return bundle


def read_start(init: str | None, prior: str | None) -> Bundle | None:
    """What training starts from. Given only a prior, it starts there."""
    if not prior:
        return read_model(init) if init else None
    from perceptron.linear.mixing import with_prior

    return with_prior(read_model(init or prior), read_model(prior), prior)
