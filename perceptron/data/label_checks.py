"""Whether the labels of all the training data are what the user can have meant."""

import re

from perceptron.core.errors import UserError, counted, listing
from perceptron.data.chunk_labels import are_chunk_labels, stray_label_warnings
from perceptron.data.labels import NOT_CLASSES, check_are_classes, numbers_among
from perceptron.data.specs import TREE, ConlluSpec, InputSpec, SpansSpec, TableSpec, TemplateSpec

TOKENS_IN_A_TABLE = (
    "this looks like a CSV of tokens, which a tagger cannot read; write a token and its label on each line, "
    "between tabs, with a blank line after each sentence"
)
NAME_THEM = "give the names of 0, 1, 2 and so on with LABEL_NAMES (--label-names), as in O,B-PER,I-PER"
_FEW_NUMBERS = 20  # so many whole numbers may be classes, whatever they are
_MANY_NUMBERS = 100
_FEW_EXAMPLES = 10  # of a label, on average
_NAME_OF_CLASSES = r"(?i)^y$|label|class|categor|target|intent|topic"
NEEDLESS_BASE_SCORES = (
    "some rows have a base prediction or an offset, which only the linear learners take, with two labels or a number; "
    "for counts, use TYPE=regression or tron with --loss poisson"
)


def check_labels(spec: InputSpec, labels: list[str], example_count: int) -> None:
    if spec.is_treebank:  # whose learners have their own limits
        return
    remedy = f"{NOT_CLASSES}; {_table_remedy(spec, labels)}" if _has_formula_label(spec) else NOT_CLASSES
    is_declared = isinstance(spec, TableSpec) and spec.label_is_category
    if not is_declared and _are_a_quantity(spec, labels, example_count):
        remedy = _table_remedy(spec, labels) if _has_formula_label(spec) else f"make codes words, such as c{labels[0]}"
        raise UserError(
            f"the labels are {len(labels):,} different numbers ({listing(labels, 3)}), and this learner would make "
            f"each a class; to predict a number, use TYPE=regression (--type), or --loss squared with tron, fm or "
            f"forest; or {remedy}"
        )
    check_are_classes(labels, example_count, remedy)
    if not is_declared:
        _check_spellings(spec, labels)


def _are_a_quantity(spec: InputSpec, labels: list[str], example_count: int) -> bool:
    """Classes are often numbered too, but not with fractions, and seldom with gaps or from below -1."""
    if spec.has_sequences or spec.several_labels or spec.format == "fasttext":
        return False
    numbers = numbers_among(labels)
    if len(numbers) < 3 or len(numbers) < 0.9 * len(labels):
        return False
    if any(isinstance(number, float) for number in numbers):
        return True
    span = max(numbers) - min(numbers) + 1
    if not (isinstance(spec, TableSpec) and spec.label and _has_formula_label(spec)):
        # Without a formula there is no way to say that numbers are classes, so only a clear case is refused.
        are_scattered = span > 2 * len(numbers) and example_count < _FEW_EXAMPLES * len(numbers)
        return len(numbers) > _MANY_NUMBERS and (min(numbers) < -1 or are_scattered)
    are_counted_off = min(numbers) in (0, 1) and span == len(numbers)
    is_numbering = are_counted_off and re.search(_NAME_OF_CLASSES, spec.label)
    return len(numbers) > (_MANY_NUMBERS if is_numbering else _FEW_NUMBERS)


def _check_spellings(spec: InputSpec, labels: list[str]) -> None:
    """Refuses labels that are most likely one class, or several, by a slip of the pen."""
    remedy = f", or write C({_in_formula(spec)}) in FORMULA if they differ" if _has_formula_label(spec) else ""
    first_like: dict[str, str] = {}
    for label in labels:
        if spec.format == "fasttext" and "__label__" in label:
            raise UserError(f"{'__label__' + label!r} is several labels; put spaces between them")
        text = label.strip()
        # Single letters, and the lemmas of CoNLL-U, differ by their case alone.
        other = first_like.setdefault(text if len(text) == 1 or isinstance(spec, ConlluSpec) else text.lower(), label)
        if other != label:
            raise UserError(
                f"the labels {other!r} and {label!r} differ only in letter case or spaces; spell them alike{remedy}"
            )


def check_knows_outside(spec: InputSpec, labels: list[str]) -> None:
    """For data in which some tokens have no label."""
    if isinstance(spec, SpansSpec) and "O" not in labels:
        raise UserError(
            "the texts only have single spans accepted, so nothing shows what is no entity, and the model would mark "
            "every word; add texts that are annotated whole"
        )


def gap_warnings(count: int) -> list[str]:
    have = "has no label, and may have" if count == 1 else "have no label, and each may have"
    return [f"{counted(count, 'token')} {have} any that fits its neighbours"] if count else []


def label_warnings(spec: InputSpec, labels: list[str], example_count: int) -> list[str]:
    if spec.is_treebank:
        return []
    if spec.has_sequences:
        warnings = stray_label_warnings(labels, "the training data")
        if isinstance(spec, TemplateSpec) and len(labels) == 1 and example_count > 1:
            setting = "LABEL (--label)" if isinstance(spec, ConlluSpec | SpansSpec) else "COLUMNS (--columns)"
            warnings.append(f"every token has the label {labels[0]}; if that is the wrong column, set {setting}")
        if isinstance(spec, TemplateSpec) and not spec.label_names and 2 < len(labels) == len(numbers_among(labels)):
            warnings.append(f"the labels are numbers, and are scored token by token; if they mark chunks, {NAME_THEM}")
        return warnings
    if not _has_formula_label(spec):
        return []
    if len(labels) > 2 and are_chunk_labels(labels) and "O" in labels:
        return [f"labels such as {listing(labels[:2])} are learned row by row: {TOKENS_IN_A_TABLE}"]
    return []


def unlabelled_warnings(count: int, spec: InputSpec, file: str) -> list[str]:
    examples = counted(count, "token" if spec.has_sequences else "row")
    return [f"{file}: {examples} with no label {'was' if count == 1 else 'were'} left out"] if count else []


def nothing_to_train_on(spec: InputSpec, file: str) -> UserError:
    message = f"{file}: has no labelled examples; there is nothing to train on"
    if spec.format == "vw" or (isinstance(spec, TableSpec) and spec.weight):
        message += ". A row of weight 0 is no example"
    if isinstance(spec, SpansSpec):
        message += ". Each text is rejected, ignored or not annotated"
    if isinstance(spec, ConlluSpec):
        remedy = "" if spec.learned == TREE else "; LABEL (--label) chooses another column"
        message += f". Where {spec.label} is _, a word is not annotated{remedy}"
    return UserError(message)


def _has_formula_label(spec: InputSpec) -> bool:
    """Whether a formula names the label, and does not say that it is a category."""
    return isinstance(spec, TableSpec) and bool(spec.formula and spec.supervised) and not spec.label_is_category


def _in_formula(spec: InputSpec) -> str:
    assert isinstance(spec, TableSpec) and spec.label
    return spec.label if spec.label.isidentifier() else f"`{spec.label}`"


def _table_remedy(spec: InputSpec, labels: list[str]) -> str:
    name, numbers = _in_formula(spec), numbers_among(labels)
    middle = numbers[len(numbers) // 2] if numbers else 0
    return f"in FORMULA, compare a quantity, as in '{name} > {middle} ~ ...', or write C({name}) for codes"
