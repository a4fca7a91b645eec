"""Opening and saving model files. Each is validated here, once, so that nothing later needs to distrust it."""

from collections.abc import Mapping
from importlib import import_module
from io import BytesIO
from typing import Any

from perceptron.core import store
from perceptron.core.errors import DamagedFile, UserError, warn
from perceptron.core.extras import ZSTD
from perceptron.core.files import check_output
from perceptron.core.own_files import check_replaces_model, is_crfsuite_model
from perceptron.core.records import U8, Record
from perceptron.models.model import Model
from perceptron.registry import crfsuite_model

ONLY_PREDICTS = "is compact, so it lacks what training needs and can only predict; use the model that it was made of"
_ZSTD_LEVEL = 9


class _ModelFile(Record):
    @classmethod
    def class_for(cls, stored: Mapping[str, Any]) -> Any:
        return _Packed if stored.get("is_packed") else Model.class_for(stored)


class _Packed(Record):
    is_packed: bool = True
    packed: U8  # a whole model file, compressed


def save_model(path: str, model: Model) -> None:
    """The one way to write a model for the user. A compact one is compressed."""
    check_output(path, [])
    check_replaces_model(path)
    record: Record = model
    if model.is_compact:
        record = _Packed(packed=memoryview(import_module(ZSTD).compress(store.to_bytes(model), _ZSTD_LEVEL)))
    store.save(path, record, durable=True)


def load_unchecked(path: str, copied: bool = False) -> Model:
    """For a model that has been validated before."""
    if is_crfsuite_model(path):
        return crfsuite_model(path)
    record: Any = store.load(path, _ModelFile, copied)
    if not isinstance(record, _Packed):
        return record
    zstd = import_module(ZSTD)
    try:
        return store.read(BytesIO(zstd.decompress(record.packed)), path, Model)
    except zstd.ZstdError:
        raise DamagedFile(path, "damaged: it cannot be unpacked") from None


def type_of_model(path: str) -> str:
    return load_unchecked(path).type


def _opened(path: str, quietly: bool) -> Model:
    model = load_unchecked(path, copied=True)  # the user may overwrite the file while the model is in use
    store.read_every_field(model)
    try:
        model.check()
    except ValueError as error:
        raise DamagedFile(path, f"damaged: {error}") from None
    if not quietly and (warning := model.warning()):
        warn(f"{path}: {warning}")
    return model


def open_model(path: str, quietly: bool = False) -> Model:
    """A model to train or mix. `quietly` is for one whose warning has been given already."""
    model = _opened(path, quietly)
    if model.is_compact:
        raise UserError(f"{path}: {ONLY_PREDICTS}")
    return model


def open_trained_model(path: str, part: str | None) -> Model:
    """A model to predict with. Refuses one that lacks this `part`, but returns all of its parts."""
    model = _opened(path, quietly=False)
    if model.input.supervised and not model.labels:
        raise UserError(f"{path}: was trained on an empty shard, so it has learned nothing; mix it with the others")
    if part is not None and part not in model.parts():
        raise UserError(f"{path}: has no part {part}; its type is {model.type}")
    return model


def open_start(init_path: str | None, prior_path: str | None, quietly: bool = False) -> Model | None:
    """The model that training starts from."""
    if init_path and prior_path:
        raise UserError("training starts from the model of --prior, so leave INIT (--init) unset")
    path = init_path or prior_path
    return open_model(path, quietly) if path else None
