"""What the formats share whose tokens have columns: templates, and the names of the columns."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from perceptron.core.errors import UserError, listing, suggestion
from perceptron.core.options import Option
from perceptron.core.records import replace
from perceptron.data.description import COLUMNS, LABEL, LABEL_NAMES, LEXICON, TEMPLATE, Description
from perceptron.data.features import templates
from perceptron.data.formats.reader import DialectT, TextReader, refuse_other_value
from perceptron.data.specs import TemplateSpec, is_text

if TYPE_CHECKING:
    from perceptron.data.io.blocks import Block
    from perceptron.data.io.sources import Source
    from perceptron.data.kernels.objects import TokenFeatures

TemplateSpecT = TypeVar("TemplateSpecT", bound=TemplateSpec)

LEFT_OUT = "_"
USUAL_LABEL = "label"


class TokenReader(TextReader[TemplateSpecT, DialectT]):
    options: tuple[Option[str | None], ...] = (TEMPLATE, LABEL, LABEL_NAMES, COLUMNS, LEXICON)

    @cached_property
    def token_features(self) -> TokenFeatures:
        """For tokens that are Python's strings."""
        from perceptron.data.kernels.objects import TokenFeatures

        return TokenFeatures(self.spec)

    def continued_spec(self, source: Source, description: Description) -> TemplateSpecT:
        spec, path = self.spec, description.template
        if description.lexicon is not None:
            from perceptron.data.formats.tokens.lexicon_files import read_lexicons

            if read_lexicons(description.lexicon)[0] != spec.lexicons:
                raise refuse_other_value(LEXICON)
        if path is not None and _templates_for(spec, path) != spec.template:
            raise refuse_other_value(TEMPLATE)
        return with_label_names(spec, description.label_names)

    def words(self, block: Block[DialectT]) -> list[str]:
        spec = replace(self.spec, template=["U%x[0,0]"], lexicons=None, lexicon=None)
        return [name.removeprefix("U") for name in TextReader.words(type(self)(spec), block)]


def with_label_names(spec: TemplateSpecT, text: str | None) -> TemplateSpecT:
    """`text` is LABEL_NAMES."""
    if text is None:
        return spec
    names = [name.strip() for name in text.split(",")]
    if len(names) < 2 or not all(names) or not is_text(text):
        raise UserError(f"LABEL_NAMES (--label-names) {text!r}: expected names between commas, as in O,B-PER,I-PER")
    return replace(spec, label_names=names)


def with_templates(spec: TemplateSpecT, description: Description) -> TemplateSpecT:
    """Gives the spec the user's templates, or else the built-in ones, and any lexicons and names of labels."""
    if description.lexicon is not None:
        from perceptron.data.formats.tokens.lexicon_files import read_lexicons

        kinds, entries = read_lexicons(description.lexicon)
        spec = replace(spec, lexicons=kinds, lexicon=entries)
    spec = with_label_names(replace(spec, template=_templates_for(spec, description.template)), description.label_names)
    used = {macro.lexicon for template in spec.parsed_templates() for macro in template.macros}
    for number in range(1, len(spec.lexicons or []) + 1):
        if number not in used:
            raise UserError(
                f"{description.template}: no template uses lexicon {number}, as U:%lexicon[0,0,{number}] would"
            )
    return spec


def _templates_for(spec: TemplateSpec, path: str | None) -> list[str]:
    columns, lexicons = spec.template_columns, spec.lexicons or []
    if path is None:
        # Entities are open classes of long words, and gain from longer affixes on held-out data.
        lines = templates.built_in(columns, lexicons, longest_affix=6 if spec.tokeniser or spec.is_treebank else 4)
        lines += templates.for_joint_tagger() if spec.is_treebank else []
        return templates.checked(lines, columns, "the built-in template", lexicons)
    from perceptron.data.io.sources import Source

    return templates.checked(Source(path).short_lines(), columns, path, lexicons)


def column_names(text: str) -> list[str]:
    """Parses the value of COLUMNS."""
    from perceptron.data.formats.tables.header import parse_column_names

    names = parse_column_names(text) or []
    if not names or not all(names) or not is_text(text):
        raise UserError(
            f"COLUMNS (--columns) {text!r}: expected names between commas, with _ for a column to leave out"
        )
    for name, count in Counter(map(str.casefold, names)).items():
        if count > 1 and name != LEFT_OUT:
            raise UserError(f"COLUMNS (--columns) names {name} twice")
    return names


def spelling_in(names: list[str], name: str, setting: str) -> str:
    """The one of the names that the user means, in whatever letter case."""
    known = [each for each in names if each != LEFT_OUT]
    for each in known:
        if each.casefold() == name.strip().casefold():
            return each
    raise UserError(f"{setting.upper()} (--{setting}): there is no column {name}; {suggestion(name, known)}")


class Roles(NamedTuple):
    seen: list[str]  # by the templates
    label: str


def roles_among(names: list[str], label: str | None) -> Roles:
    """`label` is LABEL. By default it is the column named `label`, or else the last."""
    known = [name for name in names if name != LEFT_OUT]
    if len(known) < 2:
        raise UserError(f"COLUMNS (--columns) must name the word and the label, and names only {listing(known) or '_'}")
    usual = USUAL_LABEL if USUAL_LABEL in map(str.casefold, known) else known[-1]
    label = spelling_in(known, label or usual, "label")
    return Roles([name for name in known if name != label], label)
