"""Opening model files. Each is validated here, once, so that nothing later needs to distrust it."""

from __future__ import annotations

from perceptron.core import store
from perceptron.core.errors import DamagedFile, UserError, warn
from perceptron.learning.model import Model


def open_model(path: str, quietly: bool = False) -> Model:
    """`quietly` is for a model whose warning has been given already."""
    model = store.load(path, Model)  # type: ignore[type-abstract]  # the file names the subclass
    store.read_every_field(model)
    try:
        model.check()
    except ValueError as error:
        raise DamagedFile(path, f"damaged: {error}") from None
    if not quietly and (warning := model.warning()):
        warn(f"{path}: {warning}")
    return model


def open_trained_model(path: str, part: str | None) -> Model:
    """A model to predict with. Refuses one that lacks this `part`, but returns all of its parts."""
    model = open_model(path)
    if model.input.supervised and not model.labels:
        raise UserError(f"{path}: was trained on an empty shard, so it has learned nothing; mix it with the others")
    if part is not None and part not in model.parts():
        raise UserError(f"{path}: has no part {part}; its type is {model.type}")
    return model


def open_start(init_path: str | None, prior_path: str | None, quietly: bool = False) -> Model | None:
    """What training starts from. Given only a prior, it starts there."""
    init = open_model(init_path, quietly) if init_path else None
    if not prior_path:
        return init
    prior = open_model(prior_path, quietly)
    return (init or prior).with_prior(prior, prior_path)
