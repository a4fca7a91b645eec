"""A model: what training gives and a model file holds. docs/model-file.md describes the fields of each learner."""

from __future__ import annotations

import builtins
from collections.abc import Mapping
from typing import Any, Self, TypedDict

from perceptron.core.errors import require
from perceptron.core.options import OptionValues
from perceptron.core.records import U8, U64, Array, replace
from perceptron.data.history import History, Sample
from perceptron.data.labels import QUANTITY, as_number, in_label_order
from perceptron.data.shard import NamedFeatures
from perceptron.data.specs import ArraySpec, InputSpec, is_text
from perceptron.registry import TYPE, learner_class


class ModelFields(TypedDict):
    """The fields that every model has, to be passed on with `**`."""

    type: str
    options: OptionValues
    input: InputSpec
    labels: list[str]
    examples: int
    keys: U64
    names: U8
    name_ends: U64


class Model(NamedFeatures):
    """Released files hold these fields by name, so none may be renamed, here or in a subclass."""

    type: str  # the value of TYPE
    options: OptionValues  # the learner's flags
    input: InputSpec
    labels: list[str]  # in label order; none for a learner that needs none
    examples: int  # how many it was last trained on
    history: History | None = None  # what it has learned from, in a supervised model that can be trained on
    data_digest: int | None = None  # all that format 2 kept of that
    is_compact: bool | None = None  # true if it can only predict

    @classmethod
    def class_for(cls, stored: Mapping[str, Any]) -> builtins.type[Model]:
        type_name = stored.get("type")
        require(isinstance(type_name, str) and _is_known(type_name), "not a model that this release knows")
        return learner_class(str(type_name)).model_type.variant_for(stored)

    @classmethod
    def variant_for(cls, stored: Mapping[str, Any]) -> builtins.type[Model]:
        """A learner with several kinds of model chooses the class here."""
        return cls

    def migrated_from(self, version: int) -> Self:
        if version == 1 and not self.input.has_sequences and any(as_number(label) is not None for label in self.labels):
            return replace(self, input=replace(self.input, merges_numbers=True))
        return self

    def parts(self) -> dict[str, Self]:
        """Lists the parts by type. `kmeans+pca` has one for each, and any other model is its own only part."""
        if "+" not in self.type:
            return {self.type: self}
        return {part: replace(self, type=part) for part in self.type.split("+")}

    def feature_names(self, rows: Array) -> list[str]:
        """Returns the names of the features at these positions in `keys`."""
        import numpy as np

        from perceptron.core.kernels.names import split_names, take_names

        return split_names(*take_names(self.names, self.name_ends, np.ascontiguousarray(rows, np.uint32)))

    def known_history(self) -> History:
        digests = [] if self.data_digest is None else [self.data_digest]
        return self.history or History(latest=Sample.empty(), latest_digests=digests)

    def check(self) -> None:
        """Raises ValueError unless the fields agree, so that no kernel can go out of bounds with them.

        The type of each field has been checked already. A subclass adds the checks of its own fields.
        """
        from perceptron.core.kernels.names import check_names

        learner = learner_class(self.type)
        for flag in learner.flags:
            value = flag.value_in(self.options)
            require(flag.parse(value) == value and is_text(str(value)), f"{flag.flag} has the wrong kind of value")
        self.input.check()
        self.known_history().check()
        require(self.input.supervised == learner.needs.supervised, "its input does not suit its learner")
        require(learner.takes_sequences or not self.input.has_sequences, "its input does not suit its learner")
        require(self.input.is_treebank == bool(learner.needs.treebank), "its input does not suit its learner")
        require(learner.takes_several_labels or not self.input.several_labels, "its labels do not suit its learner")
        require(self.examples >= 0, "its number of examples is negative")
        require(all(map(is_text, self.labels)), "a label is not text")
        require(self.labels == in_label_order(set(self.labels)), "its labels are repeated or out of order")
        require(self.input.supervised or not self.labels, "it has labels, though its learner has none")
        if self.input.quantity:
            has_loss = any(flag.name == "loss" for flag in learner.flags)
            require(has_loss and self.labels in ([], [QUANTITY]), "its labels do not suit its learner")
        check_names(self.keys, self.names, self.name_ends, hashed=not isinstance(self.input, ArraySpec))

    def warning(self) -> str | None:
        """Says why the model should not be trusted, though it can be used."""
        return None


def _is_known(type_name: str) -> bool:
    try:
        return TYPE.convert(type_name) == type_name
    except ValueError:
        return False
