"""`dump-mp --strengths`: how strong a penalty each field has learned."""

from collections.abc import Iterator

from perceptron.core.errors import UserError, one_field
from perceptron.linear.model import LinearModel
from perceptron.models.model import Model


def strength_table(model: Model) -> list[list[str]]:
    """The headings, and then the fields from the largest effect down. It is empty if none was learned."""
    if not (isinstance(model, LinearModel) and model.strengths):
        return []
    rows = [
        [field.name, f"{field.effect:.4g}", f"{field.strength:.4g}", f"{field.effective_weights:.1f}"]
        for field in sorted(model.strengths.each(), key=lambda field: -field.effect)
    ]
    return [["field", "effect", "strength", "effective weights"], *rows]


def strength_lines(model: Model, most_fields: int | None) -> Iterator[str]:
    if not (table := strength_table(model)):
        raise UserError("--strengths needs a model whose penalty was learned, as it is with --c auto")
    return ("\t".join(map(one_field, row)) + "\n" for row in table[: most_fields and most_fields + 1])
