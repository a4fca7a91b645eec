"""Whether the labels of all the training data are what the user can have meant."""

from __future__ import annotations

from typing import TYPE_CHECKING

from perceptron.core.errors import UserError, counted, listing
from perceptron.data.chunk_labels import are_chunk_labels, stray_label_warnings
from perceptron.data.labels import NOT_CLASSES, are_a_quantity, check_are_classes, may_be_a_quantity, not_classes
from perceptron.data.specs import ConlluSpec, InputSpec, TableSpec, TemplateSpec

if TYPE_CHECKING:
    from perceptron.data.schema import Totals

TOKENS_IN_A_TABLE = (
    "this looks like a CSV of tokens, which a tagger cannot read; write a token and its label on each line, "
    "between tabs, with a blank line after each sentence"
)


def check_labels(spec: InputSpec, labels: list[str], example_count: int) -> None:
    remedy = f"{NOT_CLASSES}; {_table_remedy(spec, labels)}" if _has_formula_label(spec) else NOT_CLASSES
    check_are_classes(labels, example_count, remedy)
    is_declared = spec.has_sequences or (isinstance(spec, TableSpec) and spec.label_is_category)
    if not is_declared and are_a_quantity(labels):
        raise not_classes(labels, example_count, remedy)


def label_warnings(totals: Totals) -> list[str]:
    spec, labels, data = totals.input, totals.labels, "the training data"
    if spec.has_sequences:
        warnings = stray_label_warnings(labels, data)
        if isinstance(spec, TemplateSpec) and len(labels) == 1 and totals.example_count > 1:
            setting = "LABEL (--label)" if isinstance(spec, ConlluSpec) else "COLUMNS (--columns)"
            warnings.append(f"every token has the label {labels[0]}; if that is the wrong column, set {setting}")
        return warnings
    if not _has_formula_label(spec):
        return []
    if may_be_a_quantity(labels):
        cause = f"each of {len(labels):,} numbers is learned as a class of its own"
        return [f"{cause}; TYPE=regression predicts a number. Or {_table_remedy(spec, labels)}"]
    if len(labels) > 2 and are_chunk_labels(labels) and "O" in labels:
        return [f"labels such as {listing(labels[:2])} are learned row by row: {TOKENS_IN_A_TABLE}"]
    return []


def unlabelled_warnings(count: int, spec: InputSpec, file: str) -> list[str]:
    examples = counted(count, "token" if spec.has_sequences else "row")
    return [f"{file}: {examples} with no label {'was' if count == 1 else 'were'} left out"] if count else []


def nothing_to_train_on(spec: InputSpec, file: str) -> UserError:
    message = f"{file}: has no labelled examples; there is nothing to train on"
    if isinstance(spec, ConlluSpec):
        message += f". Where {spec.label} is _, a word is not annotated; LABEL (--label) chooses another column"
    return UserError(message)


def _has_formula_label(spec: InputSpec) -> bool:
    """Whether a formula names the label, and does not say that it is a category."""
    return isinstance(spec, TableSpec) and bool(spec.formula and spec.supervised) and not spec.label_is_category


def _table_remedy(spec: InputSpec, labels: list[str]) -> str:
    assert isinstance(spec, TableSpec) and spec.label
    name = spec.label if spec.label.isidentifier() else f"`{spec.label}`"
    middle = labels[len(labels) // 2] if may_be_a_quantity(labels) else 0
    return f"in FORMULA, compare a quantity, as in '{name} > {middle} ~ ...', or write C({name}) for codes"
