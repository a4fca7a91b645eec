"""The flags that choose a model and change how it predicts."""

import argparse

from perceptron.core.errors import UserError
from perceptron.core.options import optional
from perceptron.core.records import replace
from perceptron.data.formats import COLUMNS, reader_name
from perceptron.data.specs import TableSpec
from perceptron.learning.model import Model
from perceptron.learning.model_files import open_trained_model
from perceptron.sequence.model import BIO

PART = optional("part", str, "which part of a model such as kmeans+pca; by default the first, and for eval-mp all")
PREDICTION_OPTIONS = (COLUMNS, BIO, PART)

_ESCAPES = str.maketrans({"\t": "\\t", "\n": "\\n"})


def one_field(text: str) -> str:
    """A name from a quoted table cell must not break the columns or lines of our output."""
    return text.translate(_ESCAPES) if "\t" in text or "\n" in text else text


def chosen_model(arguments: argparse.Namespace) -> Model:
    model = open_trained_model(arguments.model, arguments.part)
    return model.parts()[arguments.part] if arguments.part else model


def model_to_predict_with(arguments: argparse.Namespace) -> Model:
    """With the changes that PREDICTION_OPTIONS ask for."""
    model, path = chosen_model(arguments), arguments.model
    spec = model.input
    if arguments.format and reader_name(arguments.format) != spec.format:
        raise UserError(f"{path}: the model reads {spec.format}, not {arguments.format}")
    if arguments.columns:
        if not isinstance(spec, TableSpec):
            raise UserError(f"{path}: --columns is for tables, and the model reads {spec.format}")
        from perceptron.data.formats.header import parse_column_names

        model = replace(model, input=replace(spec, given_names=parse_column_names(arguments.columns)))
    if arguments.bio is not None:
        from perceptron.evaluation.chunks import are_chunk_labels

        if arguments.bio and not (spec.has_sequences and are_chunk_labels(model.labels)):
            raise UserError(f"{path}: --bio needs a model of sequences, with labels such as B-PER and I-PER")
        model = replace(model, options=model.options | {BIO.name: arguments.bio})
    return model
