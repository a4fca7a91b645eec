"""From a table's first rows and the user's formula to the spec of a new model."""

import re
from collections.abc import Callable

from perceptron.core.errors import UserError, listing, warn
from perceptron.data.chunk_labels import are_chunk_labels
from perceptron.data.description import Description, LearnerNeeds
from perceptron.data.formats.tables import formula, parquet
from perceptron.data.formats.tables.csv_head import find_layout
from perceptron.data.formats.tables.formula_tokens import names_in
from perceptron.data.formats.tables.header import Header, parse_column_names
from perceptron.data.formats.tables.partitions import partition_names
from perceptron.data.io.sources import Source
from perceptron.data.label_checks import TOKENS_IN_A_TABLE
from perceptron.data.specs import TableSpec

EVERY_COLUMN = "~ ."
_WORDS_OF_A_SENTENCE = 4
_COLUMNS_LOOKED_AT = 200
_NUMBER_OR_MISSING = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|\??|#?n/?a|nan|null|\\n", re.IGNORECASE)


def spec_of_file(source: Source, description: Description, needs: LearnerNeeds) -> TableSpec:
    if source.binary_format == "parquet":
        names, text_columns = parquet.columns(source)
        header = Header(names + partition_names(source, names), source.name, parquet.index_columns(source))
        spec = table_spec(header, text_columns, description, needs)
        first_cells = parquet.first_texts(
            source, [name for name in spec.columns[:_COLUMNS_LOOKED_AT] if name in text_columns]
        )
    else:
        given_names = parse_column_names(description.columns)
        wanted = given_names or names_in(description.formula or "")
        dialect, rows = find_layout(source, wanted, [given_names] if given_names else [])
        first_cells = {
            name: [row[place] for row in rows] for place, name in enumerate(dialect.names[:_COLUMNS_LOOKED_AT])
        }
        if description.formula is None and needs.supervised:
            _refuse_tokens(source.name, first_cells)
        header = Header(dialect.names + partition_names(source, dialect.names), source.name)
        if not wanted and header.looks_like_data() and not source.overrides.header:
            raise UserError(
                f"{source.name}: its first row has numbers; name the columns with COLUMNS (--columns), "
                "or set DIALECT=header=yes (--dialect)"
            )
        places = {name: place for place, name in enumerate(dialect.names)}

        def has_words(name: str) -> bool:
            cells = (row[places[name]].strip() for row in rows)
            return name not in places or not all(map(_NUMBER_OR_MISSING.fullmatch, cells))  # a folder's name counts

        spec = table_spec(header, set(), description, needs, has_words)
    in_c = formula.parse(description.formula or EVERY_COLUMN, header.spelling_of, spec.sources()).categories
    used = set(spec.columns) - in_c
    if needs.learns:
        named = names_in(description.formula or "") if len(spec.columns) > 1 else spec.columns
        _check_sentences(source.name, {name: cells for name, cells in first_cells.items() if name in used}, named)
    return spec


def _refuse_tokens(file: str, first_cells: dict[str, list[str]]) -> None:
    if any(are_chunk_labels({name, *cells}) or are_chunk_labels(set(cells)) for name, cells in first_cells.items()):
        raise UserError(f"{file}: {TOKENS_IN_A_TABLE}. To learn row by row, give FORMULA (--formula)")


def _check_sentences(file: str, first_cells: dict[str, list[str]], relied_on: list[str]) -> None:
    """A column of remarks that only the dot brings in, beside others, does no harm."""
    for name, cells in first_cells.items():
        sentences = {cell for cell in cells if cell.count(" ") + 1 >= _WORDS_OF_A_SENTENCE}
        if len(sentences) > max(1, sum(map(bool, cells)) / 2):
            in_formula = name if name.isidentifier() else f"`{name}`"
            message = (
                f"{file}: {name} holds sentences, and each whole one is a level of its own, so its words teach "
                f"nothing; write text({in_formula}) to learn from them, or C({in_formula}) if that is meant"
            )
            if name in relied_on:
                raise UserError(message)
            warn(message)


def table_spec(
    header: Header,
    text_columns: set[str],
    description: Description,
    needs: LearnerNeeds,
    has_words: Callable[[str], bool] | None = None,
) -> TableSpec:
    """`text_columns` are those that the file declares to hold text, which makes them categories.

    Where it declares nothing, `has_words` tells whether a column seems to.
    """
    if description.formula is None and needs.supervised:
        raise UserError(
            f"{header.file}: a table needs FORMULA (--formula), such as 'label ~ .'; "
            f"its columns are {listing(header.names, 30)}"
        )
    weight = header.spelling_of(description.weight.strip("`")) if description.weight else None
    every_column = [name for name in header.variables if name != weight]
    parsed = formula.parse(
        description.formula or EVERY_COLUMN, header.spelling_of, every_column, has_words or text_columns.__contains__
    )
    if parsed.label is None and needs.supervised:
        raise UserError(f"FORMULA (--formula) {description.formula!r}: this learner needs a label before the ~")
    _check_label(parsed, needs)
    used = dict.fromkeys([*(name for term in parsed.terms for name in term), *parsed.offsets])
    transforms = parsed.transforms
    for name in used:
        header.spelling_of(transforms[name].source if name in transforms else name)  # which refuses a repeated name
    columns = list(used)
    positions = {name: position for position, name in enumerate(columns)}
    texts = {name for name, transform in transforms.items() if transform.use == "text"}
    categories = [name for name in columns if name in parsed.categories or name in text_columns or name in texts]
    spoken_for = {*([] if needs.pairs_levels else parsed.named), *categories, *transforms}
    may_be_ids = [positions[term[0]] for term in parsed.terms if len(term) == 1 and term[0] not in spoken_for]
    return TableSpec(
        may_be_ids=may_be_ids if (needs.learns_penalty or needs.pairs_levels) and may_be_ids else None,
        format="table",
        supervised=needs.supervised,
        formula=description.formula,
        given_names=parse_column_names(description.columns),
        weight=weight,
        label=parsed.label,
        comparison=parsed.comparison,
        failures=parsed.failures,
        several_labels=(parsed.several_labels and needs.supervised) or None,
        columns=columns,
        transforms=[transforms.get(name) for name in columns] if transforms else None,
        label_function=parsed.label_function,
        terms=[[positions[name] for name in term] for term in parsed.terms],
        categories=categories,
        numbers=needs.numbers,
        intercept=needs.intercept,
        bools_are_numbers=needs.bools_are_numbers or None,
        label_is_category=parsed.label in parsed.categories or None,
        standard_cells=True,
    )


def _check_label(parsed: formula.Formula, needs: LearnerNeeds) -> None:
    if needs.quantity and (
        parsed.comparison or parsed.failures or parsed.several_labels or parsed.label in parsed.categories
    ):
        raise UserError("FORMULA (--formula): its label is a class, and a regression needs a number; use TYPE=logistic")
    if parsed.label_function and needs.supervised and not needs.quantity:
        raise UserError(f"FORMULA (--formula): {parsed.label_function}() of the label needs TYPE=regression")
