"""Prints what a model has learned, as feature<TAB>label<TAB>weight, the largest first.

For a forest, the lines are variable<TAB>kind<TAB>importance.
For clusters and components, they are column<TAB>cluster or component<TAB>value.
"""

import argparse
import os
from collections.abc import Iterator

from perceptron.cli.arguments import ToolParser, is_netcdf
from perceptron.cli.models import PART, chosen_model
from perceptron.core import extras
from perceptron.core.errors import UserError, one_field, warn
from perceptron.core.files import NewFile
from perceptron.core.options import optional, whole
from perceptron.core.own_files import check_spares_model
from perceptron.data.specs import TableSpec
from perceptron.export.liblinear import liblinear_lines
from perceptron.export.strengths import strength_lines
from perceptron.export.summary import summary_lines
from perceptron.linear.model import LinearModel, PenalisedModel
from perceptron.models.files import save_model
from perceptron.models.model import Model
from perceptron.prediction.predictor import predictor_for

_FORMS = ("compact", "liblinear", "summary", "strengths", "onnx", "sql")
_TOP = optional("top", whole(1), "only this many lines; with --compact, this many weights")


def main(words: list[str]) -> None:
    parser = ToolParser("dump-mp", __doc__, "--model chunker.mp --top 20")
    parser.add_argument("--model", required=True, help="the model")
    parser.add_output()
    parser.add_options([_TOP, PART])
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--compact", action="store_true", help="instead, write a small model that can only predict")
    instead.add_argument("--liblinear", action="store_true", help="instead, write the model in LIBLINEAR's format")
    instead.add_argument("--summary", action="store_true", help="instead, list coefficients in the columns' own units")
    instead.add_argument("--strengths", action="store_true", help="instead, list the penalty that each field learned")
    instead.add_argument("--onnx", action="store_true", help="instead, write the model for an ONNX runtime")
    instead.add_argument("--sql", action="store_true", help="instead, write a query that scores the table `input`")
    arguments = parser.parse(words)
    form = next((f"--{name}" for name in _FORMS if getattr(arguments, name)), None)
    model = chosen_model(arguments)
    if not arguments.compact:
        check_spares_model(arguments.output)
    if arguments.top and form not in (None, "--compact", "--strengths"):
        raise UserError(f"{form} writes the whole model, so --top does not apply")
    if form in ("--compact", "--onnx") and arguments.output == "-" and os.isatty(1):
        raise UserError(f"{form} writes a model, and not text; name a file with --output")
    if form in ("--onnx", "--sql") and (warning := model.warning()):
        raise UserError(f"{arguments.model}: {warning}")
    if is_netcdf(arguments.output):
        if arguments.top or form:
            raise UserError(f"{arguments.output}: netCDF holds whole fields, so only --part applies")
        from perceptron.learners.dense.netcdf_output import write_fields

        write_fields(model, arguments.output)
    elif arguments.compact:
        if arguments.part:
            raise UserError("--compact writes all the parts of a model, so --part does not apply")
        from perceptron.export.compact import compact

        save_model(arguments.output, compact(model, arguments.top))
    elif arguments.onnx:
        extras.require("onnx")
        from perceptron.export.onnx.model import onnx_file

        with NewFile(arguments.output) as file:
            file.write(onnx_file(model))
    else:
        with NewFile(arguments.output) as file:
            file.writelines(map(str.encode, _lines(model, arguments)))


def _lines(model: Model, arguments: argparse.Namespace) -> Iterator[str]:
    if arguments.sql:
        from perceptron.export.sql.query import sql_query

        return iter([sql_query(model)])
    if arguments.liblinear:
        return liblinear_lines(model)
    if arguments.summary:
        return summary_lines(model)
    if arguments.strengths:
        return strength_lines(model, arguments.top)
    spec = model.input
    if isinstance(model, LinearModel) and isinstance(spec, TableSpec) and any(spec.scaling or []):
        remedy = (
            "; --summary gives them in the columns' own units"
            if isinstance(model, PenalisedModel) and model.is_linear
            else ""
        )
        warn(f"the weights of numeric columns are for scaled numbers{remedy}")
    entries = predictor_for(model).entries(arguments.top)
    return (f"{one_field(feature)}\t{one_field(label)}\t{value!s}\n" for feature, label, value in entries)
