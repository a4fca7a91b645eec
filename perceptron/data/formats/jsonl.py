"""JSON Lines: a sentence a line, as an object with a list of tokens and a list of labels."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from perceptron.core.errors import BadRecord, UserError, listing
from perceptron.data.formats import COLUMNS, LABEL, Description, Needs
from perceptron.data.formats.blocks import UNDECODABLE
from perceptron.data.formats.reader import refuse_other_value
from perceptron.data.formats.tokens import Roles, TokenReader, column_names, roles_among, spelling_in, with_templates
from perceptron.data.kernels.records import Framing
from perceptron.data.specs import JsonlSpec, is_text

if TYPE_CHECKING:
    from perceptron.data.formats.blocks import Block
    from perceptron.data.formats.sources import Source
    from perceptron.data.kernels.builder import Builder

_EXAMPLE = '{"tokens": ["Mira", "left"], "tags": ["B-PER", "O"]}'
_WORD_KEYS = ("tokens", "words")
_LABEL_KEYS = ("label", "labels", "tags", "ner_tags")


class JsonlReader(TokenReader[JsonlSpec, None]):
    @classmethod
    def new_spec(cls, source: Source, description: Description, needs: Needs) -> JsonlSpec:
        seen, label = _roles_in(source, description)
        spec = JsonlSpec(format="jsonl", supervised=needs.supervised, template=[], seen=seen, label=label)
        return with_templates(spec, description)

    def continued_spec(self, source: Source, description: Description) -> JsonlSpec:
        if description.label is not None and description.label.strip().casefold() != self.spec.label.casefold():
            raise refuse_other_value(LABEL)
        if description.columns is not None and _roles_in(source, description) != (self.spec.seen, self.spec.label):
            raise refuse_other_value(COLUMNS)
        return super().continued_spec(source, description)

    def summary(self) -> str:
        return f"jsonl, {self.spec.label} from {listing(self.spec.seen or [])}"

    def dialect(self, source: Source, need_labels: bool) -> None:
        return None

    def framing(self, dialect: None) -> Framing:
        return Framing()

    def parse(self, block: Block[None], builder: Builder) -> None:
        self.check_text(block)
        sentences, labels = [], []
        for start, end in zip(block.starts, block.ends, strict=True):
            try:
                tokens, tags = self._tokens_and_labels(_object_in(str(block.text[start:end], "utf-8")))
            except ValueError as error:
                raise block.error(start, str(error)) from None
            sentences.append(tokens)
            labels.append(tags)
        try:
            self.token_features.add(builder, sentences, labels, list(block.starts))
        except BadRecord as bad:
            raise block.error(bad.offset, str(bad)) from None

    def _tokens_and_labels(self, sentence: dict[str, Any]) -> tuple[list[tuple[str, ...]], list[str]]:
        """A label that is null or missing is empty."""
        keys = [*(self.spec.seen or []), self.spec.label]
        *columns, labels = lists = [_cells(sentence, key, is_label=key == self.spec.label) for key in keys]
        if sentence.get(self.spec.label) is None:
            labels += [""] * len(columns[0])
        for key, cells in zip(keys, lists, strict=True):
            if len(cells) != len(columns[0]):
                raise ValueError(f"{keys[0]} has {len(columns[0])} items, and {key} has {len(cells)}")
        return list(zip(*columns, strict=True)), labels


def _object_in(line: str) -> dict[str, Any]:
    try:
        value = json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg}, column {error.colno}); each line must be like {_EXAMPLE}") from None
    except (RecursionError, ValueError):
        raise ValueError("the JSON is nested too deeply, or has too long a number") from None
    if not isinstance(value, dict):
        raise ValueError(f"each line must be an object, like {_EXAMPLE}")
    return value


def _cells(sentence: dict[str, Any], key: str, is_label: bool) -> list[str]:
    cells = sentence.get(key)
    if cells is None and is_label:
        return []
    if not isinstance(cells, list):
        raise ValueError(f"has no list named {key}; its keys are {listing(list(sentence)) or 'none'}")
    types = set(map(type, cells))
    if not types <= {str, int, float, bool} | ({type(None)} if is_label else set()):
        raise ValueError(f"each item of {key} must be a string or a number")
    if types != {str}:
        cells = ["" if cell is None else str(cell) for cell in cells]
    if not is_text("".join(cells)):
        raise ValueError(f"{key} has half of a surrogate pair, which is no character")
    return cells


def _roles_in(source: Source, description: Description) -> Roles:
    number, line = next((number, line) for number, line in enumerate(source.head(), 1) if line.strip(" \t"))
    try:
        if not is_text(line):
            raise ValueError(UNDECODABLE)
        first = _object_in(line)
        keys = [key for key, value in first.items() if isinstance(value, list) and is_text(key)]
        if len(keys) < 2:
            raise ValueError(f"expected a list of tokens and a list of labels, as in {_EXAMPLE}")
    except ValueError as error:
        raise UserError(f"{source.name}:{number}: {error}") from None
    label = None if description.label is None else spelling_in(keys, description.label, "label")
    if description.columns is not None:
        names = [spelling_in(keys, name, "columns") for name in column_names(description.columns) if name != "_"]
        return roles_among(names if label in (None, *names) else [*names, str(label)], label)
    words = _only(_WORD_KEYS, [key for key in keys if key != label])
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
