"""Which levels of a table's categories a model knows."""

from perceptron.data.keys import position_of
from perceptron.data.schema import Vocabulary
from perceptron.data.shard import NamedFeatures
from perceptron.data.specs import TableSpec


def has_any_level(model: Vocabulary, column: str, *levels: str) -> bool:
    """The column must be a term by itself."""
    return any(position_of(f"{column}={level}", model.keys) is not None for level in levels)


def truth_spellings(spec: TableSpec, model: Vocabulary) -> dict[int, str]:
    """`true` or `1`, by position, for each category whose levels do not include both.

    Programs turn one into the other unasked, so either is read as the one that the model knows.
    """
    alone = {term[0] for term in spec.terms if len(term) == 1}
    categories = [column for column, scaling in enumerate(spec.scaling or []) if scaling is None]
    names = bytes(model.names) if isinstance(model, NamedFeatures) and not alone.issuperset(categories) else b""

    def knows(column: int, *levels: str) -> bool:
        if column in alone:
            return has_any_level(model, spec.columns[column], *levels)
        return any(f"{spec.columns[column]}={level}".encode() in names for level in levels)

    words = {column for column in categories if knows(column, "true", "false")}
    return {
        column: "true" if column in words else "1"
        for column in categories
        if not (column in words and knows(column, "1", "0"))
    }
