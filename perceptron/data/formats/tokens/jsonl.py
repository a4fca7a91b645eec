"""Sentences as objects with a list of tokens and a list of labels: in JSON Lines, a JSON array or Parquet."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from perceptron.core.errors import BadRecord, UserError, listing
from perceptron.core.records import replace
from perceptron.data.description import COLUMNS, LABEL, Description, LearnerNeeds
from perceptron.data.formats.json_records import PARQUET, dialect_of, first_records, objects_in
from perceptron.data.formats.reader import refuse_other_value
from perceptron.data.formats.tokens.json_reader import JsonReader
from perceptron.data.formats.tokens.reader import (
    Roles,
    column_names,
    roles_among,
    spelling_in,
    with_templates,
)
from perceptron.data.io.blocks import Block
from perceptron.data.io.dialects import JsonDialect
from perceptron.data.kernels.builder import Builder
from perceptron.data.label_checks import NAME_THEM
from perceptron.data.labels import as_number
from perceptron.data.specs import JsonlSpec, is_text

if TYPE_CHECKING:
    from perceptron.data.io.sources import Source

_EXAMPLE = (
    '{"tokens": ["Mira", "left"], "tags": ["B-PER", "O"]}, or a text and its spans, as in '
    '{"text": "Mira left", "label": [[0, 4, "PER"]]}'
)
WORD_KEYS = ("tokens", "words")
_LABEL_KEYS = ("label", "labels", "tags", "ner_tags")
_CELL_TYPES = {str, int, float, bool}


class JsonlReader(JsonReader[JsonlSpec]):
    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: LearnerNeeds) -> JsonlSpec:
        seen, label = _roles_in(source, description)
        spec = JsonlSpec(format="jsonl", supervised=needs.supervised, template=[], seen=seen, label=label)
        _, keys = _first_lists(source)
        spec = with_templates(spec if len(keys) == len(seen) + 1 else replace(spec, names=keys), description)
        if needs.supervised:
            cls(spec)._check_label_names(source, description, are_needed=True)
        return spec

    def continued_spec(self, source: Source, description: Description) -> JsonlSpec:
        """LABEL may name the list that stands in this file for the model's labels."""
        spec, label = super().continued_spec(source, description), description.label
        if label is not None and label.strip().casefold() != spec.label.casefold():
            _, keys = _first_lists(source)
            if spec.label in keys or spelling_in(keys, label, "label") in (spec.seen or []):
                raise refuse_other_value(LABEL)
            spec = replace(spec, label=spelling_in(keys, label, "label"))
        if description.columns is not None and _roles_in(source, description) != (spec.seen, spec.label):
            raise refuse_other_value(COLUMNS)
        JsonlReader(spec)._check_label_names(source, description, are_needed=bool(spec.schemes))
        return spec

    def _check_label_names(self, source: Source, description: Description, are_needed: bool) -> None:
        """Numbers hide any chunks, and the accuracy of their tokens, most of which are outside any, would flatter."""
        spec = self.spec
        if description.label_names and dialect_of(source).layout == PARQUET:
            from perceptron.data.formats.parquet_records import label_names

            if (own := label_names(source).get(spec.label, spec.label_names)) != spec.label_names:
                raise UserError(f"{source.name}: names its own labels ({listing(own or [])}); leave out LABEL_NAMES")
        for place, sentence in first_records(source) if are_needed and not spec.label_names else []:
            labels = sentence.get(self._key_for(spec.label, sentence))
            if isinstance(labels, list) and any(type(label) in (int, float) for label in labels):
                raise UserError(f"{place}: the labels in {spec.label} are numbers; {NAME_THEM}")

    def summary(self) -> str:
        return f"jsonl, {self.spec.label} from {listing(self.spec.seen or [])}"

    def parse(self, block: Block[JsonDialect], builder: Builder) -> None:
        self.check_text(block)
        sentences, labels = [], []
        for start, sentence in objects_in(block):
            try:
                tokens, tags = self._tokens_and_labels(sentence, builder.training)
            except ValueError as error:
                raise block.error(start, str(error)) from None
            sentences.append(tokens)
            labels.append(tags)
        try:
            self.token_features.add(builder, sentences, labels, list(block.starts))
        except BadRecord as bad:
            raise block.error(bad.offset, str(bad)) from None

    def _tokens_and_labels(self, sentence: dict[str, Any], training: bool) -> tuple[list[tuple[str, ...]], list[str]]:
        """A label that is null or missing is empty."""
        seen = [self._key_for(name, sentence) for name in self.spec.seen or []]
        columns = [_cells(sentence, key, is_label=False) for key in seen]
        label = self._key_for(self.spec.label, sentence, len(columns[0]))
        if (
            training
            and self.spec.supervised
            and label not in sentence
            and (others := self._unknown_lists(sentence, seen, len(columns[0])))
        ):
            raise ValueError(
                f"has no list named {label}, but has {listing(others)}; to learn that, rename it, or with INIT set "
                f'LABEL (--label); for a sentence without labels, write "{label}": null'
            )
        labels = [""] * len(columns[0]) if sentence.get(label) is None else _cells(sentence, label, is_label=True)
        if self.spec.label_names:
            labels = list(map(_as_number_of_name, labels))
        keys, lists = [*seen, label], [*columns, labels]
        for key, cells in zip(keys, lists, strict=True):
            if len(cells) != len(columns[0]):
                raise ValueError(f"{keys[0]} has {len(columns[0])} items, and {key} has {len(cells)}")
        return list(zip(*columns, strict=True)), labels

    def _key_for(self, name: str, sentence: dict[str, Any], length: int | None = None) -> str:
        """The usual keys stand for each other, as `tags` does for `labels`, unless the training data had both."""
        for usual_keys in () if name in sentence else (WORD_KEYS, _LABEL_KEYS):
            if name in usual_keys:
                return _only(usual_keys, self._unknown_lists(sentence, self.spec.seen or [], length)) or name
        return name

    def _unknown_lists(self, sentence: dict[str, Any], seen: list[str], length: int | None) -> list[str]:
        """The keys of lists that could be columns, and that the training data lacked."""
        known = {*(self.spec.names or []), *seen}
        return [
            key
            for key, items in sentence.items()
            if key not in known and isinstance(items, list) and length in (None, len(items))
            if items and set(map(type, items)) <= {*_CELL_TYPES, type(None)}
        ]


def _cells(sentence: dict[str, Any], key: str, is_label: bool) -> list[str]:
    cells = sentence.get(key)
    if not isinstance(cells, list):
        hint = "; a tagger of tokens takes raw text only to predict or score, with --format spans"
        keys = listing(list(sentence)) or "none"
        raise ValueError(f"has no list named {key}; its keys are {keys}{hint if 'text' in sentence else ''}")
    types = set(map(type, cells))
    if not types <= _CELL_TYPES | ({type(None)} if is_label else set()):
        raise ValueError(f"each item of {key} must be a string or a number")
    if types != {str}:
        cells = ["" if cell is None else str(cell) for cell in cells]
    if not is_text("".join(cells)):
        raise ValueError(f"{key} has half of a surrogate pair, which is no character")
    return cells


@lru_cache(1 << 12)
def _as_number_of_name(label: str) -> str:
    """As in Hugging Face's data, a negative number means no label. Beside a null, pandas writes 1 as 1.0."""
    number = as_number(label)
    return label if not isinstance(number, int) else "" if number < 0 else str(number)


def _first_lists(source: Source) -> tuple[int, list[str]]:
    """The line of the first object, and the keys of its lists."""
    place, first = first_records(source)[0]
    keys = [key for key, value in first.items() if isinstance(value, list) and is_text(key)]
    if len(keys) < 2:
        raise UserError(f"{place}: expected a list of tokens and a list of labels, as in {_EXAMPLE}")
    return place.line, keys


def _roles_in(source: Source, description: Description) -> Roles:
    number, keys = _first_lists(source)
    label = None if description.label is None else spelling_in(keys, description.label, "label")
    if description.columns is not None:
        names = [spelling_in(keys, name, "columns") for name in column_names(description.columns) if name != "_"]
        return roles_among(names if label in (None, *names) else [*names, str(label)], label)
    words = _only(WORD_KEYS, [key for key in keys if key != label])
    label = label or _only(_LABEL_KEYS, [key for key in keys if key != words])
    if len(keys) == 2 and not (words and label):
        others = [key for key in keys if key not in (words, label)]
        words, label = words or others[0], label or others[-1]
    if not (words and label):
        raise UserError(
            f"{source.name}:{number}: has the lists {listing(keys)}; name the tokens and then the labels with "
            f"COLUMNS (--columns), as in {words or keys[0]},{label or keys[-1]}"
        )
    return Roles([words], label)


def _only(usual_keys: tuple[str, ...], keys: list[str]) -> str | None:
    """The usual key that is among these, if there is just one."""
    found = [key for key in keys if key in usual_keys]
    return found[0] if len(found) == 1 else None
