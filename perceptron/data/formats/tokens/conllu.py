"""CoNLL-U, whose ten columns have fixed names, and CoNLL-U Plus, whose first line names its columns."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from perceptron.core.errors import UserError, listing
from perceptron.data.description import COLUMNS, LABEL, Description, LearnerNeeds
from perceptron.data.features.templates import TRANSITIONS, attributes_for_parsing
from perceptron.data.formats.reader import LineReader, refuse_other_value
from perceptron.data.formats.tokens.reader import LEFT_OUT, TokenReader, column_names, spelling_in, with_templates
from perceptron.data.io.blocks import UNDECODABLE
from perceptron.data.io.dialects import ConlluDialect
from perceptron.data.kernels.columns import ConlluParser
from perceptron.data.kernels.records import Framing
from perceptron.data.specs import CONLLU_COLUMNS, TREE, ConlluSpec, is_text

if TYPE_CHECKING:
    from perceptron.data.io.sources import Source

GLOBAL_COLUMNS = re.compile(r"[ \t]*#[ \t]*global\.columns[ \t]*=(?P<names>.*)")
_WORD = ["form"]
# In these, _ says that a word has none. In any other column it says that nobody has annotated the word.
_MAY_BE_NONE = ("feats", "deps", "misc")
_TREE_COLUMNS = ("head", "deps")


class ConlluReader(TokenReader[ConlluSpec, ConlluDialect], LineReader[ConlluSpec, ConlluDialect]):
    has_paragraphs = True

    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: LearnerNeeds) -> ConlluSpec:
        declared = _declared_names(source)
        names = declared or CONLLU_COLUMNS
        if needs.treebank == "tree":
            return _parser_spec(source, description, names)
        if description.label is None and "upos" not in names and needs.supervised:
            raise UserError(f"{source.name}: has no UPOS; set LABEL (--label) to one of {listing(names, 30)}")
        labels = _labels_in(description.label or ("upos" if "upos" in names else names[-1]), names)
        seen = _seen_columns(description.columns, names)
        for label in labels:
            _check_label(label, seen, needs)
        is_joint = len(labels) > 1 or needs.treebank or (labels == ["lemma"] and needs.edits_lemmas)
        spec = ConlluSpec(
            format="conllu",
            supervised=needs.supervised,
            label=labels[0],
            learned=labels if is_joint and needs.supervised else None,
            template=[],
            names=None if names == CONLLU_COLUMNS else names,
            seen=None if seen == _WORD else seen,
        )
        spec = with_templates(spec, description)
        if spec.learned:
            _check_joint(spec)
        return spec

    @property
    def _seen(self) -> list[str]:
        return self.spec.seen or _WORD

    @property
    def _labels(self) -> list[str]:
        return self.spec.learned or [self.spec.label]

    def continued_spec(self, source: Source, description: Description) -> ConlluSpec:
        if description.label is not None and _labels_in(description.label, self._names(source)) != self._labels:
            raise refuse_other_value(LABEL)
        if description.columns is not None and _seen_columns(description.columns, self._names(source)) != self._seen:
            raise refuse_other_value(COLUMNS)
        return super().continued_spec(source, description)

    def summary(self) -> str:
        return f"conllu, {listing(self._labels)} from {listing(self._seen)}"

    def _names(self, source: Source) -> list[str]:
        """A part of a CoNLL-U Plus file may lack the first line, and then has the columns of the training data."""
        if declared := _declared_names(source):
            return declared
        words = word_lines(source)
        is_like_training = self.spec.names and (not words or len(words[0]) == len(self.spec.names))
        return self.spec.names if is_like_training and self.spec.names else CONLLU_COLUMNS

    def dialect(self, source: Source, need_labels: bool) -> ConlluDialect:
        names = self._names(source)
        for name in [*self._seen, *self._labels]:
            if name not in names:
                raise UserError(f"{source.name}: has no column {name}, only {listing(names, 30)}")
        for name in self._seen if self.model else []:
            cells = {cells[names.index(name)] for cells in word_lines(source) if len(cells) == len(names)}
            if cells == {"_"} and name not in (*_MAY_BE_NONE, *_WORD):
                raise UserError(
                    f"{source.name}: the model predicts from {name}, which the first sentences leave as _; fill it in"
                )
        return ConlluDialect(names=names)

    def header(self, dialect: ConlluDialect) -> bytes:
        names = " ".join(dialect.names).upper()
        return b"" if dialect.names == CONLLU_COLUMNS else f"# global.columns = {names}\n".encode()

    def framing(self, dialect: ConlluDialect) -> Framing:
        return Framing(paragraphs=True)

    def parser(self, dialect: ConlluDialect) -> ConlluParser:
        label = self.spec.label
        return ConlluParser(self.spec, dialect.names, self._seen, label, underscore_is_label=label in _MAY_BE_NONE)


def has_only_words(source: Source) -> bool:
    """A word on each line, and no other column."""
    return {len(line.split()) for line in source.head() if line.strip() and not line.startswith("# ")} == {1}


def _declared_names(source: Source) -> list[str] | None:
    for number, line in enumerate(source.head(), 1):
        if found := GLOBAL_COLUMNS.fullmatch(line):
            names = found["names"].lower().split()
            if not is_text(line):
                raise UserError(f"{source.name}:{number}: {UNDECODABLE}")
            if len(set(names)) < max(len(names), 2):
                raise UserError(f"{source.name}:{number}: global.columns must name two or more columns, each once")
            return names
        if line.strip(" \t")[:1] not in ("", "#"):
            break
    return None


def word_lines(source: Source) -> list[list[str]]:
    lines = (line.strip(" \t") for line in source.head())
    return [line.split("\t") for line in lines if line and not line.startswith("#")]


def _labels_in(text: str, names: list[str]) -> list[str]:
    return list(dict.fromkeys(spelling_in(names, name, "label") for name in text.split(",")))


def _check_label(label: str, seen: list[str], needs: LearnerNeeds) -> None:
    if label in seen or label == "id":
        raise UserError(f"the label {label} cannot also be a feature or the id; choose another LABEL (--label)")
    if label in _TREE_COLUMNS and needs.supervised:
        raise UserError(
            f"LABEL (--label): {label} points to other words, and a tagger would not make trees of them; "
            "that takes a dependency parser, TYPE=parser (--type)"
        )


def _check_joint(spec: ConlluSpec) -> None:
    if "form" not in (spec.seen or _WORD):
        raise UserError("COLUMNS (--columns): a joint tagger must see form")
    if spec.label_names:
        raise UserError("LABEL_NAMES (--label-names) is for a tagger of one column")
    if any(line.startswith(TRANSITIONS) for line in spec.field_names()):
        raise UserError("TEMPLATE (--template): a joint tagger takes a bare B, and no other template of pairs")


def _parser_spec(source: Source, description: Description, names: list[str]) -> ConlluSpec:
    for option in description.given_options():
        if option != COLUMNS:
            raise UserError(f"{option.name.upper()} ({option.flag}) does not apply to a parser; leave it out")
    if lacking := [name for name in ("id", *TREE) if name not in names]:
        raise UserError(f"{source.name}: has no column {listing(lacking)}, which a parser needs")
    seen = _seen_columns(description.columns or "form,upos", names)
    if leaking := [name for name in seen if name in ("id", "deprel", *_TREE_COLUMNS)]:
        raise UserError(f"COLUMNS (--columns): a parser cannot see {listing(leaking)}, which is part of the tree")
    return ConlluSpec(
        format="conllu",
        supervised=True,
        label=TREE[0],
        learned=TREE,
        template=attributes_for_parsing(len(seen)),
        names=None if names == CONLLU_COLUMNS else names,
        seen=None if seen == _WORD else seen,
    )


def _seen_columns(columns: str | None, names: list[str]) -> list[str]:
    listed = [] if columns is None else [name for name in column_names(columns) if name != LEFT_OUT]
    return [spelling_in(names, name, "columns") for name in listed or _WORD]
