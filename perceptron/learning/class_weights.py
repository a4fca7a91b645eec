"""--class-weight: a factor for the weight of each row, by its label."""

import re

from perceptron.core.errors import UserError, listing
from perceptron.core.options import OptionValues, optional, real
from perceptron.data.labels import shortest_form
from perceptron.data.schema import Totals

BALANCED = "balanced"
_HELP = "balanced, or label=weight pairs such as 1=10,-1=1"


def _parse_pairs(text: str) -> dict[str, float]:
    # Only a comma after a weight ends a pair, so a label may have commas.
    pairs = [entry.rpartition("=") for entry in re.findall(r"(?s)([^=]*=[^,]*|.+|^$),?", text)]
    if not all(label.strip() for label, _, _ in pairs):
        raise ValueError(f"expected {_HELP}")
    return {label.strip(): real(0)(weight) for label, _, weight in pairs}


def _checked_text(text: str) -> str:
    """A model keeps the text, since the weights depend on the labels of the data."""
    if text != BALANCED:
        _parse_pairs(text)
    return text


CLASS_WEIGHT = optional("class_weight", _checked_text, _HELP)


def balanced_weights(label_weights: list[float]) -> list[float]:
    """The factors that give each label the same weight in all."""
    mean = sum(label_weights) / (sum(map(bool, label_weights)) or 1)
    return [mean / weight if weight else 1.0 for weight in label_weights]


def given_weights(text: str, labels: list[str]) -> dict[str, float]:
    """The pairs of the flag, with numbers spelled as in `labels`."""
    return {label if label in labels else shortest_form(label): weight for label, weight in _parse_pairs(text).items()}


def class_weights(text: str | None, schema: Totals) -> list[float]:
    """A weight for each of the schema's labels."""
    labels = schema.labels
    if text == BALANCED:
        return balanced_weights(schema.label_weights)
    given = given_weights(text, labels) if text else {}
    unknown = [label for label in given if label not in labels + schema.held_out_labels]
    if unknown and labels:
        raise UserError(f"--class-weight names {listing(unknown)}, but the labels are {listing(labels)}")
    return [given.get(label, 1.0) for label in labels]


def class_weights_by_label(options: OptionValues, schema: Totals) -> dict[str, float]:
    """The weights with which a learner trains, for scoring what is chosen for it."""
    return dict(zip(schema.labels, class_weights(CLASS_WEIGHT.value_in(options), schema), strict=True))


def refuse_weightless_data(text: str | None, schema: Totals) -> None:
    """Refuses examples that all weigh nothing, whether by their own weights, their labels', or both together."""
    by_label = zip(class_weights(text, schema), schema.label_weights, strict=True)
    has_weight = any(factor and weight for factor, weight in by_label) if schema.labels else schema.total_weight > 0
    if schema.example_count and not has_weight:
        raise UserError(
            "every row has a weight of 0; there is nothing to train on. "
            "Look for zeros in the row weights and in --class-weight"
        )
