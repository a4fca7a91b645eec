"""`dump-mp --strengths`: how strong a penalty each field has learned."""

from collections.abc import Iterator

from perceptron.core.errors import UserError, one_field
from perceptron.linear.model import LinearModel
from perceptron.models.model import Model


def strength_lines(model: Model, most_fields: int | None) -> Iterator[str]:
    if not (isinstance(model, LinearModel) and model.strengths):
        raise UserError("--strengths needs a model whose penalty was learned, as it is with --c auto")
    table = model.strengths.as_table()
    return ("\t".join(map(one_field, row)) + "\n" for row in table[: most_fields and most_fields + 1])
