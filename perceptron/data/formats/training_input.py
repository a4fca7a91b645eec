"""The spec for training on some files, and reading them as one shard."""

from collections.abc import Iterator
from typing import Any

from perceptron.core.errors import UserError
from perceptron.core.records import replace
from perceptron.data.description import Description, LearnerNeeds
from perceptron.data.formats.detect import (
    FORMAT_BY_SUFFIX,
    detect_format,
    format_of_text,
    has_sentences,
)
from perceptron.data.formats.reader import Surveyor
from perceptron.data.formats.readers import reader_class, reader_for, reader_name
from perceptron.data.formats.spans.recognising import BRAT_SUFFIX, format_of_json, refuse_brat
from perceptron.data.formats.tables.formula_tokens import has_intercept
from perceptron.data.io.sources import BLOCK_BYTES, Source
from perceptron.data.shard import Shard
from perceptron.data.specs import InputSpec, JsonlSpec, SpansSpec, TableSpec, VwSpec


def training_spec(
    sources: list[Source], description: Description, needs: LearnerNeeds, inherited: InputSpec | None = None
) -> InputSpec:
    """`inherited` is the spec of the model to continue from."""
    source = next((source for source in sources if not source.is_empty()), None)
    if source is None:
        if inherited:
            return inherited
        raise UserError(f"{sources[0].name}: is empty; there is nothing to train on")
    if not (description.format or inherited):
        for each in sources:  # brat has a text beside each such file, and the first of those may be empty
            if each.suffix == BRAT_SUFFIX:
                refuse_brat(each)
    format = description.format or (inherited.format if inherited else _likely_format(source, description, needs))
    if (
        format == "parquet"
        and source.binary_format == format
        and _holds_sentences(source, description, needs, inherited)
    ):
        format = inherited.format if inherited else format_of_json(source)
    reader_type = reader_class(reader_name(format))
    for option in description.given_options():
        if option not in reader_type.options:
            raise UserError(f"{option.name.upper()} ({option.flag}) does not apply to {format} input; is FORMAT right?")
    reader_type.check_overrides(source, format)
    if needs.crosses and format != "vw":
        raise UserError(f"--cross is for vw input, not {format}; a table's FORMULA crosses columns, as in a:b")
    _check_intercept(description.formula or (inherited.formula if isinstance(inherited, TableSpec) else None), needs)
    if not inherited:
        spec = replace(reader_type.new_spec(source, description, needs), quantity=needs.quantity)
        check_further_files(spec, sources[sources.index(source) + 1 :])
        return spec
    if isinstance(inherited, VwSpec) and inherited.crosses != needs.crosses:
        raise UserError("the model to continue from has another --cross; leave it unset")
    if reader_name(format) != inherited.format:
        raise UserError(f"the model to continue from reads {inherited.format}, not {format}")
    return reader_for(inherited).continued_spec(source, description)


def check_further_files(new_spec: InputSpec, sources: list[Source]) -> None:
    if sources:
        reader = reader_for(new_spec)
        for source in sources:
            reader.check_further_file(source)


def _check_intercept(formula: str | None, needs: LearnerNeeds) -> None:
    if formula and needs.learns and needs.intercept and not has_intercept(formula):
        raise UserError(
            f"FORMULA (--formula) {formula[:200]!r} drops the intercept, which needs a linear learner, "
            "and no --bias but 0"
        )


def _holds_sentences(
    parquet: Source, description: Description, needs: LearnerNeeds, inherited: InputSpec | None
) -> bool:
    """A table of labelled rows would need a formula."""
    from perceptron.data.formats.parquet_records import has_lists

    if inherited:
        return isinstance(inherited, JsonlSpec | SpansSpec)
    return description.formula is None and (needs.supervised or not needs.learns) and has_lists(parquet)


def _likely_format(source: Source, description: Description, needs: LearnerNeeds) -> str:
    """What the user has said shows whether a text holds a table or sentences."""
    if source.binary_format or source.suffix in FORMAT_BY_SUFFIX:
        return detect_format(source)
    if description.formula is not None:
        return "csv"
    if description.columns is None:
        is_table = (
            set(source.overrides.given()) - {"separator", "unlabelled", "offsets"}
            or (source.overrides.separator or " ") not in "\t "
        )
        return "csv" if is_table else detect_format(source)
    found = format_of_text(source)
    if found in ("conllu", "jsonl", "spans"):
        return found
    if description.label is not None or description.template is not None:
        return "conll"
    # A learner of labels would need a FORMULA for a table.
    return "conll" if found != "csv" and (needs.supervised or has_sentences(source)) else "csv"


def read_as_one_shard(spec: InputSpec, sources: list[Source]) -> tuple[InputSpec, Shard]:
    """The spec as its survey completes it, and the shard."""
    reader = reader_for(spec)
    dialects = [reader.dialect(source, need_labels=True) for source in sources]

    def read() -> Iterator[Any]:
        for source, dialect in zip(sources, dialects, strict=True):
            yield from reader.blocks(source, dialect, BLOCK_BYTES)

    if not spec.needs_survey:
        return spec, reader.prepare(read())
    assert isinstance(reader, Surveyor)
    # A pipe can be read only once, so its blocks are kept for the second pass.
    kept = list(read()) if any(source.is_stream for source in sources) else None
    spec = reader.completed_spec([reader.survey(read() if kept is None else kept)])
    return spec, reader_for(spec).prepare(read() if kept is None else kept)
