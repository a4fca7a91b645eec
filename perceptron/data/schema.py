"""The schema: the features and labels of all the training data, which tie the shards together."""

from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from perceptron.core.errors import UserError, counted
from perceptron.core.kernels.buffers import array_of, joined, zeros
from perceptron.core.kernels.sorted_keys import MISSING, add_tables, find_keys, frequent_keys
from perceptron.core.records import F32, U32, U64, Record, replace
from perceptron.data.chunk_labels import are_chunk_labels
from perceptron.data.common_features import CommonFeatures
from perceptron.data.fields import FieldSizes, FieldTally
from perceptron.data.history import History, Repeats, Sample, pooled
from perceptron.data.key_ranges import ALL_KEYS, KeyRange
from perceptron.data.keys import BIAS_NAME, TRANSITIONS_NAME, named_features, position_of
from perceptron.data.label_checks import check_knows_outside, check_labels
from perceptron.data.labels import in_label_order
from perceptron.data.matching import check_matched
from perceptron.data.schemes import LabelStep, common_schemes, find_schemes
from perceptron.data.shard import NamedFeatures, Shard, ShardIndex, TargetSums
from perceptron.data.span_counts import SpanCounts
from perceptron.data.specs import InputSpec

# The shards' counts are added up this many tables at a time, so that memory does not grow with their number.
_TABLES_AT_ONCE = 16


class Vocabulary(Protocol):
    """The features and labels that a schema or a model knows."""

    @property
    def keys(self) -> U64: ...
    @property
    def labels(self) -> list[str]: ...


class StartingModel(Vocabulary, Protocol):
    @property
    def examples(self) -> int: ...
    def known_history(self) -> History: ...


class Totals(Record):
    """All of a schema but its list of features. It follows from a few numbers of each shard."""

    input: InputSpec
    min_count: int
    has_feature_b: bool  # whether the key of the transitions is also that of a feature of the input

    labels: list[str]  # [labels], in label order
    label_counts: list[int]  # [labels]: how many examples have each
    label_weights: list[float]  # [labels]: the sum of their weights
    total_weight: float
    new_labels: list[str] = []  # those that the model to continue from lacks
    held_out_labels: list[str] = []  # those that only the held-out shards have
    scheme_fault: str | None = None  # where chunk labels first break the scheme that fits them best
    has_base_scores: bool = False
    target_sums: TargetSums = TargetSums()
    entry_count: int = 0  # how many features the examples have, in all
    field_names: list[str]
    field_sizes: FieldSizes
    common: CommonFeatures | None = None  # of rows

    shard_sizes: list[int]  # [shards]: how many examples each has
    shard_widths: list[int]  # [shards]: how many features each has
    starting_width: int  # how many features the model has that training starts from
    repeats: Repeats | None = None  # how the data repeats what that model has learned from
    history: History  # of a model that learns from this data, and remembers the rest
    unlabelled: int  # how many examples were left out for having no label
    gap_count: int = 0  # how many tokens have no label, in sentences that have some
    span_counts: SpanCounts = SpanCounts()
    contraction_counts: dict[str, int] | None = None
    digest: int  # a hash of all the records, whatever their order and their shards

    @property
    def example_count(self) -> int:
        return sum(self.shard_sizes)

    @property
    def score_count(self) -> int:
        """How many a row has under a loss. Of two labels that exclude each other, only the second has one."""
        return 1 if len(self.labels) == 2 and not self.input.several_labels else len(self.labels)

    def input_feature_count(self, key_count: int) -> int:
        """Given the number of all the schema's keys, that without our own features, the bias and the transitions."""
        return key_count - 2 + self.has_feature_b


class Schema(Totals):
    """It lists all the features, or only those of one range of keys. The totals are those of all the data."""

    key_count: int  # of all the ranges together
    # The features that are seen `min_count` times, those of the model that training starts from, and our own two.
    keys: U64  # [features], ascending. A feature's position here is its row of weights
    counts: F32  # [features]: how often the examples have it, or 0 if that is under `min_count`
    fields: U32  # [features], as positions in `field_names`. It means nothing where the count is 0

    def uses(self) -> F32:
        """`counts`, in which every example has our own features, although none lists them."""
        uses = joined([self.counts])
        for name in [BIAS_NAME, TRANSITIONS_NAME] if self.input.has_sequences else [BIAS_NAME]:
            if (row := position_of(name, self.keys)) is not None:
                uses[row] = self.example_count
        return uses


def own_features() -> NamedFeatures:
    """The two that every whole schema has."""
    return named_features([BIAS_NAME, TRANSITIONS_NAME])


def add_totals(
    spec: InputSpec,
    shards: Iterable[Shard],
    min_count: int,
    init: StartingModel | None,
    is_step_of_mixing: bool = False,
) -> Totals:
    """It takes the shards one at a time, and reads neither their examples nor their features."""
    label_counts = dict.fromkeys(init.labels if init else [], 0)
    label_weights = dict.fromkeys(label_counts, 0.0)
    sizes, widths = [], []
    total_weight = count_of_b = 0.0
    unlabelled = gap_count = digest = entry_count = 0
    target_sums, span_counts, sample = TargetSums(), SpanCounts(), Sample.empty()
    has_base_scores = has_several_labels = False
    rows_without_label = 0
    steps: list[LabelStep] = []
    matched: list[list[str] | None] = []
    fields, contractions = FieldTally(), Counter[str]()
    common: list[CommonFeatures] = []
    for shard in shards:
        fields.add(shard.field_names, shard.field_sizes)
        common += [shard.common] if shard.common else []
        for label, count, weight in zip(shard.label_names, shard.label_counts, shard.label_weights, strict=True):
            label_counts[label] = label_counts.get(label, 0) + count
            label_weights[label] = label_weights.get(label, 0.0) + weight
        sizes.append(shard.example_count)
        widths.append(shard.feature_count)
        total_weight += shard.total_weight
        count_of_b += shard.count_of_b
        unlabelled += shard.unlabelled
        gap_count += shard.gap_count
        has_base_scores |= shard.has_base_scores
        has_several_labels |= shard.further_label_count > 0
        if spec.supervised and spec.format == "libsvm":
            rows_without_label += shard.rows_without_label
        target_sums += shard.target_sums
        span_counts += shard.span_counts
        contractions.update(shard.contraction_counts)
        entry_count += shard.entry_count
        steps += shard.label_steps
        matched.append(shard.matched)
        digest = (digest + shard.digest) % 2**64
        sample = pooled([sample, shard.sample])
        if shard.has_index_0:
            spec = replace(spec, one_based=None)
        if shard.renamed_bias:
            spec = replace(spec, renames_bias=True)
    if has_several_labels and not spec.several_labels:
        if init:
            raise UserError("some rows have several labels, and the model to continue from gives each row one")
        spec = replace(spec, several_labels=True)
    if rows_without_label and not spec.several_labels:
        raise UserError(
            f"the label is missing in {counted(rows_without_label, 'row')}; see lines that start with a space"
        )
    if spec.several_labels and sum(sizes) and not label_counts:
        raise UserError("no row has any label, so there is nothing to train on")
    labels = in_label_order(label_counts)
    new_labels = in_label_order(set(labels).difference(init.labels)) if init else []
    if not init or new_labels:  # a model's own labels are classes, whatever they look like
        check_labels(spec, labels, sum(sizes))
    if sum(sizes) and not init:  # a few new records need not use all that a model has
        check_matched(spec, matched)
    span_counts.check()
    if gap_count:
        check_knows_outside(spec, labels)
    scheme_fault = None
    if steps and are_chunk_labels(labels):
        schemes, scheme_fault = find_schemes(steps)
        # A few new sentences may follow several schemes, among them that of the model that training starts from.
        spec = replace(spec, schemes=common_schemes([spec.schemes, schemes]) or schemes)

    has_feature_b = count_of_b >= min_count
    if init and not spec.has_sequences:
        has_feature_b |= position_of(TRANSITIONS_NAME, init.keys) is not None
    history, repeats = History(latest=sample, latest_digests=[digest] if sum(sizes) else []), None
    if init:
        repeats = init.known_history().repeats_in(sample, digest, is_step_of_mixing)
        history = init.known_history().followed_by(history, repeats, init.examples)
    return Totals(
        input=spec,
        min_count=min_count,
        has_feature_b=has_feature_b,
        labels=labels,
        label_counts=[label_counts[label] for label in labels],
        label_weights=[label_weights[label] for label in labels],
        total_weight=total_weight,
        new_labels=new_labels,
        scheme_fault=scheme_fault,
        has_base_scores=has_base_scores,
        target_sums=target_sums,
        entry_count=entry_count,
        field_names=fields.names(),
        field_sizes=fields.sizes(),
        common=CommonFeatures.of_all(common, sum(sizes)) if common else None,
        shard_sizes=sizes,
        shard_widths=widths,
        starting_width=len(init.keys) if init else 0,
        repeats=repeats,
        history=history,
        unlabelled=unlabelled,
        gap_count=gap_count,
        span_counts=span_counts,
        contraction_counts=dict(contractions) or None,
        digest=digest,
    )


def count_features(
    totals: Totals, shard_counts: Iterable[tuple[U64, F32]], init: Vocabulary | None, key_range: KeyRange = ALL_KEYS
) -> tuple[U64, F32]:
    """A schema's `keys` and `counts` in this range, from those of each shard there."""
    tables: list[tuple[U64, F32]] = []
    for table in shard_counts:
        tables.append(table)
        if len(tables) > _TABLES_AT_ONCE:
            tables = [add_tables(tables, 1)]
    tables = [frequent_keys(*add_tables(tables, 1), totals.min_count)]
    for all_keys in [own_features().keys, *([init.keys] if init else [])]:
        uncounted = all_keys[key_range.within(all_keys)]
        tables.append((uncounted, zeros("f", len(uncounted))))
    return add_tables(tables, 1)


def check_has_features(totals: Totals, key_count: int) -> None:
    # The learners that need no labels refuse such data themselves.
    is_cut_off = totals.min_count > 1 and totals.input.supervised and totals.example_count
    if is_cut_off and not totals.input_feature_count(key_count):
        raise UserError(
            f"no feature is seen {totals.min_count:,} times, so the model would ignore its input; "
            "lower MIN_COUNT (--min-count)"
        )


def label_map(labels: list[str], shard: Shard) -> U32:
    """Where each of the shard's labels is among these."""
    positions = {label: position for position, label in enumerate(labels)}
    return array_of("I", [positions.get(label, MISSING) for label in shard.label_names])


def index_in(known: Vocabulary, shard: Shard) -> ShardIndex:
    """Where a shard's features and labels are in a model."""
    return ShardIndex(rows=find_keys(known.keys, shard.keys), label_map=label_map(known.labels, shard))


def training_rows(totals: Totals, schema_keys: U64, keys: U64) -> U32:
    """The rows of a shard's features. A feature that is not to be trained has MISSING."""
    rows = find_keys(schema_keys, keys)
    # The schema always has the key of `B`, so a feature of that name would otherwise escape MIN_COUNT.
    if not totals.has_feature_b and not totals.input.has_sequences:
        position = position_of(TRANSITIONS_NAME, keys)
        if position is not None:
            rows[position] = MISSING
    return rows
