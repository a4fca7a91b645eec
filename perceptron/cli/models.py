"""The flags that choose a model and change how it predicts."""

import argparse

from perceptron.core.errors import UserError
from perceptron.core.options import optional
from perceptron.core.records import replace
from perceptron.data.chunk_labels import are_chunk_labels
from perceptron.data.description import COLUMNS, LABEL_NAMES, PLAIN_TEXT
from perceptron.data.formats.readers import reader_for, reader_name
from perceptron.data.formats.spans.reader import spec_for_spans
from perceptron.data.formats.tokens.reader import with_label_names
from perceptron.data.specs import ConllSpec, TemplateSpec
from perceptron.models.files import open_trained_model
from perceptron.models.model import Model
from perceptron.sequence.model import BIO

PART = optional("part", str, "which part of a model such as kmeans+pca; by default the first, and for eval-mp all")
PREDICTION_OPTIONS = (COLUMNS, LABEL_NAMES, BIO, PART)
# Formats that a model of another reads too.
_ALSO_READ = [(PLAIN_TEXT, "fasttext"), ("parquet", "jsonl"), ("parquet", "spans")]


def chosen_model(arguments: argparse.Namespace) -> Model:
    model = open_trained_model(arguments.model, arguments.part)
    return model.parts()[arguments.part] if arguments.part else model


def model_to_predict_with(arguments: argparse.Namespace, gives_spans: bool = False) -> Model:
    """Opens the model, with the changes that PREDICTION_OPTIONS ask for."""
    model, path = chosen_model(arguments), arguments.model
    spec = model.input
    if spec.is_treebank:
        if gives_spans or arguments.columns or arguments.label_names or arguments.bio is not None:
            raise UserError(f"{path}: --spans, --columns, --label-names and --bio do not apply to a {model.type} model")
        if arguments.format not in (None, "conllu", "conll", PLAIN_TEXT):
            raise UserError(f"{path}: the model reads conllu, not {arguments.format}")
        return model
    if gives_spans or arguments.format == "spans":
        spec = spec_for_spans(spec, model.labels)
        model = replace(model, input=spec)
    elif arguments.format in ("conll", PLAIN_TEXT) and isinstance(spec, TemplateSpec):
        model = with_plain_tokens(model)
        spec = model.input
    elif (
        arguments.format
        and reader_name(arguments.format) != spec.format
        and (arguments.format, spec.format) not in _ALSO_READ
    ):
        raise UserError(f"{path}: the model reads {spec.format}, not {arguments.format}")
    if arguments.label_names:
        if not isinstance(spec, TemplateSpec):
            raise UserError(f"--label-names is for sentences of words, and the model reads {spec.format}")
        spec = with_label_names(spec, arguments.label_names)
        model = replace(model, input=spec)
    if arguments.columns:
        model = replace(model, input=reader_for(spec).with_columns(arguments.columns))
    if arguments.bio is not None:
        if arguments.bio and not (spec.has_sequences and are_chunk_labels(model.labels)):
            raise UserError(f"{path}: --bio needs a model of sequences, with labels such as B-PER and I-PER")
        if arguments.bio and spec.schemes == []:
            raise UserError(
                f"{path}: --bio needs labels that follow one scheme, and those of its training data did not"
            )
        model = replace(model, options=model.options | {BIO.name: arguments.bio})
    return model


def with_plain_tokens(model: Model) -> Model:
    """Reading conll, with the columns that its templates see."""
    spec = model.input
    assert isinstance(spec, TemplateSpec)
    if isinstance(spec, ConllSpec):
        return model
    shared = {name: getattr(spec, name) for name in TemplateSpec._fields}
    conll = ConllSpec(**shared, columns=spec.template_columns)
    return replace(model, input=replace(conll, format="conll", names=None, seen=None))
