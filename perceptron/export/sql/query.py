"""A model of a table as one SELECT."""

from collections import Counter

from perceptron.core.errors import UserError
from perceptron.data.specs import TableSpec
from perceptron.export.scoring.language import Value
from perceptron.export.scoring.scores import number_of, probability_of, scores_of
from perceptron.export.scoring.spellings import missing_marks
from perceptron.export.scoring.terms import Terms
from perceptron.export.sql.language import Sql
from perceptron.export.sql.text import identifier, literal, sum_of, values_table
from perceptron.linear.model import LinearModel, PenalisedModel
from perceptron.models.model import Model


def sql_query(model: Model) -> str:
    if not isinstance(model, LinearModel):
        raise UserError(f"--sql is for linear models and fm, and this is a {model.type} model; --onnx takes it")
    if not isinstance(model.input, TableSpec):
        raise UserError(f"--sql is for models of tables, and this one reads {model.input.format}")
    _check_names(model.input)
    sql = Sql(missing_marks(model.input))
    terms = Terms(sql, model)
    scores = scores_of(model, terms.sums, terms.offsets)
    tables = [values_table(join.name, join.columns) for join in sql.joins]

    name = _free_name(model.input)
    if model.input.several_labels:
        results = dict(zip((f"{name} {label}" for label in model.labels), probability_of(scores).code, strict=True))
    elif model.input.quantity:
        results = {name: number_of(model, scores).code[0]}
    elif len(model.labels) == 2 and isinstance(model, PenalisedModel):
        results = {name: probability_of(scores).code[0]}
    elif len(model.labels) == 2:
        first, second = map(literal, model.labels)
        results = {name: f"CASE WHEN {scores.code[0]} > 0 THEN {second} ELSE {first} END"}
    else:
        places = list(map(str, range(len(model.labels))))
        tables.append(values_table("lookup_label", {"place": places, "label": list(map(literal, model.labels))}))
        results = {name: _best_label(scores)}

    if faults := list(dict.fromkeys(fault.code[0] for fault in sql.faults)):
        results = {name: f"CASE WHEN {sum_of(faults)} = 0\nTHEN {result} END" for name, result in results.items()}
    first_result = identifier(next(iter(results)))
    return "".join(
        [
            "WITH " + ",\n".join(tables) + "\n" if tables else "",
            "SELECT input.*",
            *(f",\n{result} AS {identifier(name)}" for name, result in results.items()),
            # A column of the input could take the result's name, and be read in its place. This makes that ambiguous.
            f"\nFROM input CROSS JOIN (SELECT 1 AS {first_result}) AS drop_the_older_column",
            *(f"\nLEFT JOIN {join.name} ON {join.condition}" for join in sql.joins),
            f"\nWHERE {first_result} = 1\n",
        ]
    )


def _free_name(spec: TableSpec) -> str:
    name, taken = "prediction", {column.lower() for column in [*spec.sources(), spec.label or ""]}
    while name in taken:
        name = f"new_{name}"
    return name


def _check_names(spec: TableSpec) -> None:
    names = set(spec.sources())
    counts = Counter(name.lower() for name in names)
    if alike := sorted(name for name in names if counts[name.lower()] > 1):
        raise UserError(f"--sql cannot tell the columns {' and '.join(alike)} apart, since SQL ignores letter case")


def _best_label(scores: Value) -> str:
    cases = "".join(f"\nWHEN {place} THEN {score}" for place, score in enumerate(scores.code))
    scored = f"SELECT lookup_label.*, CASE lookup_label.place {cases} END AS score FROM lookup_label"
    return f"(SELECT scored.label FROM ({scored}) AS scored ORDER BY scored.score DESC, scored.place LIMIT 1)"
