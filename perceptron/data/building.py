"""The first and last steps of making a shard, whatever its examples come from."""

from perceptron.core.kernels.buffers import array_of
from perceptron.core.records import replace
from perceptron.data.common_features import CommonFeatures
from perceptron.data.fields import FieldSizes
from perceptron.data.history import SAMPLE_SIZE, Sample
from perceptron.data.kernels.builder import Builder
from perceptron.data.kernels.summary import lowest_hashes, size_fields, summarise
from perceptron.data.kernels.targets import sum_targets
from perceptron.data.keys import RENAMED_BIAS, TRANSITIONS_NAME, key_of, position_of
from perceptron.data.labels import shortest_form
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec, TemplateSpec


def new_builder(spec: InputSpec, training: bool) -> Builder:
    renames_bias = training or bool(spec.renames_bias)
    field_names = spec.field_names() if training else None
    label_names = spec.label_names if isinstance(spec, TemplateSpec) else None
    return Builder(training, spec.has_sequences, spec.supervised, renames_bias, spec.quantity, field_names, label_names)


def finished_shard(builder: Builder, merges_numbers: bool | None = None) -> Shard:
    shard = builder.finish()
    if shard.bounds is None:
        shard = replace(shard, label_names=[shortest_form(label, merges_numbers) for label in shard.label_names])
    return with_summary(shard) if builder.training else shard


def with_summary(shard: Shard) -> Shard:
    """The shard with what the schema needs to know of its examples as they are now."""
    label_keys = array_of("Q", [key_of(label) for label in shard.label_names])
    digest, label_weights, total_weight, record_hashes = summarise(shard, label_keys)
    hashes, counts = lowest_hashes(record_hashes, SAMPLE_SIZE)
    position_of_b = position_of(TRANSITIONS_NAME, shard.keys)
    entries, exponents = size_fields(shard)
    return replace(
        shard,
        field_sizes=FieldSizes(entries=entries, exponents=exponents),
        common=CommonFeatures.among(shard.keys, shard.counts, shard.example_count) if shard.bounds is None else None,
        digest=digest,
        sample=Sample(hashes=hashes, counts=counts),
        label_weights=label_weights,
        total_weight=total_weight,
        target_sums=sum_targets(shard),
        entry_count=len(shard.features),
        count_of_b=0.0 if position_of_b is None else shard.counts[position_of_b],
        has_index_0=position_of("0", shard.keys) is not None,
        renamed_bias=position_of(RENAMED_BIAS, shard.keys) is not None,
    )
