"""The line that says what was understood of the training data, so that a wrong guess is seen at once."""

from perceptron.core.errors import counted, listing, one_line
from perceptron.data.formats.readers import reader_for
from perceptron.data.schema import Totals
from perceptron.data.specs import AMOUNT

_LABELS_SHOWN = 4
_CHARACTERS_A_LABEL = 20


def introduction(totals: Totals, key_count: int) -> str:
    spec = totals.input
    counts = [
        (totals.example_count, "token" if spec.has_sequences else "row"),
        (totals.input_feature_count(key_count), "feature"),
        (0 if spec.quantity else len(totals.labels), "label"),
        (len(totals.shard_sizes), "shard"),
    ]
    line = f"{', '.join(counted(count, noun) for count, noun in counts if count)}; {reader_for(spec).summary()}"
    if spec.quantity:
        mean = totals.target_sums.targets / (totals.total_weight or 1)
        line += f": {'an' if spec.quantity == AMOUNT else 'a'} {spec.quantity} with the mean {mean:.5g}"
    elif totals.labels and not spec.is_treebank:
        by_count = sorted(zip(totals.labels, totals.label_counts, strict=True), key=lambda pair: -pair[1])
        line += ": " + listing([label[:_CHARACTERS_A_LABEL] for label, _ in by_count], _LABELS_SHOWN)
    if spec.several_labels:
        line += " (any number a row)"
    if spec.schemes is not None:
        line += f" ({spec.schemes[0] if spec.schemes else 'of no one scheme'})"
    return one_line(line)
