"""What the learners of linear models share."""

from __future__ import annotations

from perceptron.core.errors import UserError, listing
from perceptron.core.kernels.buffers import zeros
from perceptron.core.kernels.sorted_keys import drop_unused_rows
from perceptron.core.options import Option, real
from perceptron.core.store import Bundle
from perceptron.data.dataset import shortest_form

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from perceptron.core.store import Meta


def _parse_class_weights(text: str) -> dict[str, float]:
    entries = [entry.rpartition("=") for entry in text.split(",")]
    if not all(label.strip() for label, _, _ in entries):
        raise ValueError("expected balanced, or label=weight pairs such as 1=10,-1=1")
    return {label.strip(): real(0)(weight) for label, _, weight in entries}


def _class_weight_text(text: str) -> str:
    if text != "balanced":
        _parse_class_weights(text)
    return text


BIAS = Option("bias", 1.0, real(0), "the value of a constant feature added to every row; 0 for none")
CLASS_WEIGHT = Option("class_weight", None, _class_weight_text, "balanced, or label=weight pairs such as 1=10,-1=1")


def class_weights(text: str | None, schema: Meta) -> list[float]:
    """A weight for each of the schema's labels."""
    labels, counts = schema["labels"], schema["label_counts"]
    if text == "balanced":
        return [sum(counts) / (sum(map(bool, counts)) * count) if count else 1.0 for count in counts]
    given = _parse_class_weights(text) if text else {}
    given = {label if label in labels else shortest_form(label): weight for label, weight in given.items()}
    if unknown := [label for label in given if label not in labels]:
        raise UserError(f"--class-weight names {listing(unknown)}, but the labels are {listing(labels)}")
    weights = [given.get(label, 1.0) for label in labels]
    if weights and not any(weights):
        raise UserError("by --class-weight, every row has a weight of 0; there is nothing to train on")
    return weights


def starting_cells(schema: Bundle, init: Bundle | None, columns: tuple[str, ...]) -> dict[str, Any]:
    """The `cells` and columns of the model to continue from, in the schema's rows and labels; else empty ones."""
    if init is None:
        return {"cells": zeros("Q", 0)} | {name: zeros("f", 0) for name in columns}
    from perceptron.linear.mixing import aligned

    return aligned(init, schema["keys"], schema.meta["labels"])


def exported_cells(schema: Bundle, training: Meta, arrays: dict[str, Any]) -> Bundle:
    """A model of these `cells` and columns. It predicts with `weight`; other columns and `training` carry on."""
    keys, cells = drop_unused_rows(schema["keys"], arrays["cells"])
    return Bundle({"training": training}, arrays | {"keys": keys, "cells": cells})
