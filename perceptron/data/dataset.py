"""Prepared shards, and the schema that ties them together.

A prepared shard stands alone. It numbers its own features in order of first sight, and has these arrays:

    offsets, features, values    the examples, as a sparse matrix by rows; no `values` when all are 1
    pair_offsets, pairs          the same, for features with a weight for each pair of labels
    labels, weights              for each example; a label indexes meta["labels"]
    bounds                       for sequences, the first example of each sentence, and the end
    keys, ids, counts            the features in order of key: the hash of the name, the number, how often seen
    names, name_ends             their names, in the same order

The schema has the `keys` and `counts` of all the data, and its labels. A key's position there is its row in
the model. A shard's index gives the `rows` of the shard's keys and a `label_map`; learners get the two joined.
"""

from __future__ import annotations

from perceptron.core.errors import UserError, warn
from perceptron.core.kernels.buffers import array_of, zeros
from perceptron.core.kernels.hashing import hash64
from perceptron.core.kernels.sorted_keys import MISSING, add_tables, find_keys, frequent_keys
from perceptron.core.store import Bundle
from perceptron.data.kernels.builder import BIAS_NAME, MAX_LABELS, TRANSITIONS_NAME, Builder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from perceptron.data.formats.blocks import Block
    from perceptron.data.formats.reader import Reader

_TABLES_IN_HAND = 16


def prepare(reader: Reader, blocks: Iterable[Block], training: bool = True) -> Bundle:
    if reader.dense:
        return reader.shard(blocks, training)
    builder = Builder(training, reader.spec["supervised"])
    for block in blocks:
        reader.parse(block, builder)
    return built(builder, reader.sequences)


def built(builder: Builder, sequences: bool) -> Bundle:
    meta, arrays = builder.finish(sequences)
    if not sequences:
        meta["labels"] = [shortest_form(label) for label in meta["labels"]]
    return Bundle(meta, arrays)


def as_number(label: str) -> int | float | None:
    if label.strip("+-.0123456789eE"):
        return None
    try:
        number = float(label)
        return int(label) if label.lstrip("+-").isdigit() else int(number) if number.is_integer() else number
    except ValueError:
        return None


def shortest_form(label: str) -> str:
    """One spelling for `+1`, `1` and `1.0`."""
    number = as_number(label)
    return label if number is None or abs(number) == float("inf") else str(number)


def in_label_order(labels: Iterable[str]) -> list[str]:
    """Numbers by size, then words. Of two labels, the second is the positive one."""
    return sorted(labels, key=lambda label: (as_number(label) is None, as_number(label) or 0, label))


def build_schema(reader: Reader, shards: Iterable[Bundle], min_count: int, init: Bundle | None) -> Bundle:
    tables: list[tuple[memoryview, memoryview]] = []
    label_counts = dict.fromkeys(init.meta["labels"] if init else [], 0)
    sizes, unlabelled, any_weight = [], 0, False
    for shard in shards:
        tables.append((shard["keys"], shard["counts"]))
        if len(tables) > _TABLES_IN_HAND:
            tables = [add_tables(tables, 1)]
        for label, count in zip(shard.meta["labels"], shard.meta["label_counts"], strict=True):
            label_counts[label] = label_counts.get(label, 0) + count
        sizes.append(shard.meta["examples"])
        unlabelled += shard.meta["unlabelled"]
        any_weight = any_weight or (any(shard["weights"]) if "weights" in shard else sizes[-1] > 0)
    if any(sizes) and not any_weight:
        raise UserError("every row has a weight of 0; there is nothing to train on")
    labels = in_label_order(label_counts)
    _check_labels(labels, sum(sizes), reader.sequences)
    always = [array_of("Q", sorted(hash64(name.encode()) for name in (BIAS_NAME, TRANSITIONS_NAME)))]
    always += [init["keys"]] if init else []
    frequent = frequent_keys(*add_tables(tables, 1), min_count)
    if min_count > 1 and not len(frequent[0]) and not init and reader.spec["supervised"]:  # the others refuse
        warn(f"no feature is seen {min_count:,} times, so the model ignores its input; lower MIN_COUNT (--min-count)")
    keys, counts = add_tables([frequent, *((keys, zeros("f", len(keys))) for keys in always)], 1)
    meta = {"input": reader.spec, "sequences": reader.sequences, "transitions": reader.transitions}
    meta |= {"labels": labels, "label_counts": [label_counts[label] for label in labels]}
    meta |= {"shard_sizes": sizes, "unlabelled": unlabelled, "features": len(keys) - len(always[0])}
    return Bundle(meta, {"keys": keys, "counts": counts})


def _check_labels(labels: list[str], examples: int, sequences: bool) -> None:
    fractions = 0 if sequences else sum(isinstance(as_number(label), float) for label in labels)
    if len(labels) > MAX_LABELS or fractions > 100 or (len(labels) > 1000 and 2 * len(labels) > examples):
        raise UserError(
            f"{len(labels):,} different labels in {examples:,} examples; a label is a class, "
            "so check that it is not a quantity, an id or the wrong column"
        )


def index(shard: Bundle, schema: Bundle) -> Bundle:
    """Where a shard's features and labels are in a schema, or in a model, which has the same `keys` and labels."""
    positions = {label: position for position, label in enumerate(schema.meta["labels"])}
    label_map = array_of("I", [positions.get(label, MISSING) for label in shard.meta["labels"]])
    return Bundle({}, {"rows": find_keys(schema["keys"], shard["keys"]), "label_map": label_map})
