"""Sentences of CoNLL-U as lines of cells."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from perceptron.core.errors import UserError
from perceptron.data.io.blocks import Block, Place
from perceptron.data.specs import CONLLU_COLUMNS
from perceptron.data.unicode import composed, standard_word

NO_VALUE = "_"
_OTHER_ID = re.compile(r"[0-9]+[-.][0-9]+")  # of a range, or of an empty node


class Sentence(NamedTuple):
    place: Place  # of its first line
    lines: list[list[str]]  # a comment is one cell
    words: list[list[str]]  # those of the lines that are words

    def error(self, word: int, cause: str) -> UserError:
        line = next(at for at, cells in enumerate(self.lines) if cells is self.words[word])
        return UserError(f"{Place(self.place.file, self.place.line + line)}: {cause}")

    def text(self) -> str:
        return "\n".join(map("\t".join, self.lines)) + "\n\n"

    def standardised(self, form: int) -> "Sentence":
        """All its accents are composed, and the words in the column `form` are standard ones."""
        if standard_word(text := self.text()) == text:
            return self
        copies = {
            id(cells): [standard_word(cell) if place == form else composed(cell) for place, cell in enumerate(cells)]
            for cells in self.lines
        }
        return Sentence(self.place, list(copies.values()), [copies[id(cells)] for cells in self.words])


def records_of(block: Block[Any]) -> Iterator[tuple[Place, str]]:
    for start, end, line in zip(block.starts, block.ends, block.lines, strict=True):
        yield block.place_of(line), str(block.text[start:end], "utf-8").removesuffix("\n")


def sentences_in(place: Place, record: str, names: list[str]) -> Iterator[Sentence]:
    """A record is one sentence, unless its ids start again, as where `cat` has joined files without a blank line."""
    id_place = names.index("id") if "id" in names else None
    sentence, after_last_word = Sentence(place, [], []), 0
    for number, line in enumerate(record.split("\n"), place.line):
        cells = cells_of(line)
        if cells[0].startswith("#") and (id_place == 0 or len(cells) != len(names)):
            sentence.lines.append([line])
            continue
        if len(cells) != len(names):
            raise UserError(
                f"{place.file}:{number}: expected {len(names)} tab-separated columns, found {len(cells)}: "
                f"{line[:100]!r}; for a sentence on each line, predict-mp has --format text"
            )
        word_id = "0" if id_place is None else cells[id_place]
        if word_id == "1" and sentence.words:
            yield sentence._replace(lines=sentence.lines[:after_last_word])
            later = sentence.lines[after_last_word:]
            sentence = Sentence(Place(place.file, number - len(later)), later, [])
        sentence.lines.append(cells)
        if word_id.isascii() and word_id.isdecimal():
            sentence.words.append(cells)
            after_last_word = len(sentence.lines)
        elif not _OTHER_ID.fullmatch(word_id):
            raise UserError(f"{place.file}:{number}: {word_id[:100]!r} is not a CoNLL-U word id")
    yield sentence


def cells_of(line: str) -> list[str]:
    cells = line.strip(" \t").split("\t")
    return [cell.strip(" ") for cell in cells] if " " in line else cells


class Token(NamedTuple):
    cells: dict[str, str]  # by the name of the column
    words: Sequence[str] = ()  # if it stands for several


def new_sentence(place: Place, tokens: Sequence[Token], text: str | None = None) -> Sentence:
    """For input that is not CoNLL-U. It has the comments that Universal Dependencies requires."""
    text = text or " ".join(token.cells.get("form", NO_VALUE) for token in tokens)
    sentence = Sentence(place, [[f"# sent_id = {place.line}"], [f"# text = {text}"]], [])
    for token in tokens:
        if token.words:
            last = len(sentence.words)
            sentence.lines.append(_line(f"{last + 1}-{last + len(token.words)}", token.cells))
        for cells in [{"form": word} for word in token.words] or [token.cells]:
            sentence.words.append(_line(str(len(sentence.words) + 1), cells))
            sentence.lines.append(sentence.words[-1])
    return sentence


def _line(number: str, cells: dict[str, str]) -> list[str]:
    return [number if name == "id" else cells.get(name, NO_VALUE) for name in CONLLU_COLUMNS]
