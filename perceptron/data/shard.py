"""A shard: some of the data, parsed into arrays.

An example is what gets one label: a row, or a token of a sentence. A shard stands alone, so shards can be prepared on
different hosts. It gives its features ids of its own, in order of first sight, and does the same for its labels.
"""

from __future__ import annotations

from perceptron.core.records import F32, F64, U8, U32, U64, ArrayGroup, Record
from perceptron.data.common_features import CommonFeatures
from perceptron.data.documents import Document
from perceptron.data.fields import FieldSizes
from perceptron.data.history import Sample
from perceptron.data.schemes import LabelStep
from perceptron.data.span_counts import SpanCounts


class NamedFeatures(Record):
    """Features in order of key. Shards and models both list theirs this way."""

    keys: U64  # [features], ascending
    names: U8  # their UTF-8 names, joined
    name_ends: U64  # [features]: where each name ends


class ShardIndex(ArrayGroup):
    """Where a shard's features and labels are in a schema or a model. MISSING marks those that are not there."""

    rows: U32  # [features], in order of key: the feature's position in the model's keys, which is its row of weights
    label_map: U32  # [labels]: the label's position in the model's labels


class TargetSums(Record):
    """Over the rows of a regression, each times its weight. The best constant follows from them."""

    targets: float = 0.0
    bases: float = 0.0
    exposures: float = 0.0  # the exponentials of the base scores
    extremes: list[float] = []  # the least and the largest of a target less its base score; empty without rows

    def __add__(self, other: TargetSums) -> TargetSums:
        extremes = sorted(self.extremes + other.extremes)
        return TargetSums(
            targets=self.targets + other.targets,
            bases=self.bases + other.bases,
            exposures=self.exposures + other.exposures,
            extremes=extremes[:1] + extremes[-1:],
        )


class Shard(NamedFeatures):
    example_count: int
    feature_count: int
    unlabelled: int  # how many examples were left out for having no label
    label_names: list[str]  # [labels]
    label_counts: list[int]  # [labels]: how many examples have each

    # For each of `keys`.
    ids: U32  # [features]
    counts: F32  # [features]: how often the examples have it
    fields: U32  # [features], as positions in `field_names`; empty in a shard for prediction
    field_names: list[str] = []

    # A sparse matrix by rows: example i has the entries from offsets[i] up to offsets[i + 1].
    offsets: U32  # [examples + 1]
    features: U32  # [entries], as ids
    values: F32 | None = None  # [entries]; None when all are 1
    # The same for the features of `B` templates, which have a weight for each pair of labels.
    pair_offsets: U32 | None = None  # [examples + 1]
    pairs: U32 | None = None  # [pair entries], as ids
    # A shard of an array has this matrix, and leaves the sparse one empty. A column's key is its number.
    dense: F32 | F64 | None = None  # [examples, features]

    labels: U32  # [examples], as positions in `label_names`; MISSING for an example with no label
    # Where rows have several labels, example i has these too, from further_offsets[i] up to further_offsets[i + 1].
    further_offsets: U32 | None = None  # [examples + 1]
    further_labels: U32 | None = None
    further_label_count: int = 0
    targets: F64 | None = None  # [examples]: the numbers that a regression learns. Its rows all have one label
    weights: F32 | F64 | None = None  # [examples]; None when all are 1. Only a dense shard may have doubles
    class_weights: list[float] | None = None  # [labels]: factors that an estimator has put in those weights
    # [examples]: a head start that is added to the score of a quantity, or of the second of two labels. None for 0s.
    base_scores: F64 | None = None
    has_base_scores: bool = False  # for the schema, which reads no array
    bounds: U32 | None = None  # [sentences + 1]: the first example of each sentence, and the end. None for rows
    # Of a treebank.
    heads: U32 | None = None  # [examples]: as in CoNLL-U, so 0 is the root. MISSING where there is none
    words: U8 | None = None  # the examples' words between line feeds, for their lemmas
    contraction_counts: dict[str, int] | None = None  # see formats/treebank/contractions.py

    # Only in a shard for training.
    label_weights: list[float] = []  # [labels]: the sum of the weights of the examples that have each
    total_weight: float = 0.0
    target_sums: TargetSums = TargetSums()
    entry_count: int = 0
    field_sizes: FieldSizes | None = None  # [field_names]
    common: CommonFeatures | None = None  # of rows
    label_steps: list[LabelStep] = []  # of sequences
    matched: list[str] | None = None  # which of the spec's crosses and lexicons made a feature; see matching.py
    span_counts: SpanCounts = SpanCounts()
    digest: int = 0  # a hash of its records. The digests of shards add up to that of all their records, in any order

    sample: Sample = Sample.empty()
    # What the schema must know of the input's features that have our own names, without looking through the keys.
    count_of_b: float = 0.0
    renamed_bias: bool = False
    has_index_0: bool = False  # see `InputSpec.one_based`

    # Only in a shard for prediction, which has no names.
    spans: U32 | None = None  # [examples, 3]: the start and end of the text that a prediction replaces, and a separator

    documents: list[Document] | None = None  # of raw text: those whose tokens it has
    holds_labels: bool = False  # whether the tokens that have a label are to keep it

    # A step gets this filled in; a predictor calls `indexed`.
    index: ShardIndex | None = None

    @property
    def rows_without_label(self) -> int:
        """For rows, how many it has that have none."""
        return self.example_count - sum(self.label_counts) + self.further_label_count

    @property
    def gap_count(self) -> int:
        """How many of its tokens have no label."""
        return 0 if self.bounds is None else self.example_count - sum(self.label_counts)

    @property
    def record_count(self) -> int:
        """How many sentences or rows it has."""
        return self.example_count if self.bounds is None else len(self.bounds) - 1
