"""Reading the files of LEXICON: gazetteers, word clusters, and word vectors as word2vec and GloVe write them."""

import os
import re
from collections.abc import Iterator
from itertools import accumulate, chain, islice

import numpy as np

from perceptron.core.errors import UserError, counted
from perceptron.core.kernels.hashing import hash64
from perceptron.core.kernels.sorted_keys import MISSING
from perceptron.data.features.lexicons import MOST_DIMENSIONS, LexiconEntries, LexiconKind
from perceptron.data.io.finding import find_sources
from perceptron.data.io.sources import Source
from perceptron.data.kernels.characters import lower_case
from perceptron.data.unicode import composed

_MOST_LEXICONS = 50
_LONGEST_PHRASE = 100  # in words
_LONGEST_VALUE = 999  # in characters
_MOST_VALUES_A_PHRASE = 4  # distinct ones, over the whole file
_LISTED = "yes"  # the value of a phrase that has none
# A vector gets this length, so that it counts about as much as this many features squared.
_VECTOR_LENGTH = 3
_LINES_LOOKED_AT = 20
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_VECTOR_LINE = re.compile(rf"[^ \t]+([ \t]+{_NUMBER}){{2,}}")
_BROWN_LINE = re.compile(r"[01]+\t[^\t]+\t\d+")

Line = tuple[int, str]  # with its number


def read_lexicons(names: str) -> tuple[list[LexiconKind], LexiconEntries]:
    """`names` are files, folders or globs, between commas or spaces."""
    patterns = [names] if os.path.exists(names) else names.split(",") if "," in names else names.split()
    sources = [source for pattern in patterns if pattern.strip() for source in find_sources(pattern.strip())]
    if not 0 < len(sources) <= _MOST_LEXICONS:
        raise UserError(f"LEXICON (--lexicon) names {len(sources)} files; expected 1 to {_MOST_LEXICONS}")
    collection = _Collection()
    return [collection.add(source, number) for number, source in enumerate(sources, 1)], collection.entries()


class _Collection:
    def __init__(self) -> None:
        self.entry_by_key: dict[int, int] = {}
        self.values: dict[str, int] = {}
        self.vectors: list[np.ndarray] = []

    def add(self, source: Source, number: int) -> LexiconKind:
        lines = _filled_lines(source)
        first = list(islice(lines, _LINES_LOOKED_AT))
        if not first:
            raise UserError(f"{source.name}: the lexicon is empty")
        if len(first) > 1 and re.fullmatch(r"\d+ \d+", first[0][1]) and _VECTOR_LINE.fullmatch(first[1][1]):
            del first[0]  # word2vec's count and size
        if all(_BROWN_LINE.fullmatch(line) for _, line in first):
            lines = ((line_number, "\t".join(line.split("\t")[1::-1])) for line_number, line in chain(first, lines))
        elif 2 * sum(bool(_VECTOR_LINE.fullmatch(line)) for _, line in first) > len(first):
            return self._add_vectors(source.name, chain(first, lines), number)
        else:
            lines = chain(first, lines)
        return self._add_phrases(source.name, lines, number)

    def _add_phrases(self, file: str, lines: Iterator[Line], number: int) -> LexiconKind:
        values_of: dict[str, set[str]] = {}
        for line_number, line in lines:
            phrase, *values = (cell.strip(" ") for cell in line.split("\t"))
            words = [word for word in phrase.replace("\xa0", " ").split(" ") if word]
            if len(values) > 1 or not 0 < len(words) <= _LONGEST_PHRASE or len("".join(values)) > _LONGEST_VALUE:
                raise UserError(
                    f"{file}:{line_number}: expected a phrase of up to {_LONGEST_PHRASE} words, a tab and a short "
                    "value; or a word and its vector, between spaces"
                )
            values_of.setdefault(" ".join(words), set()).update(values or [_LISTED])
        _refuse_swapped_columns(file, values_of)
        value_of = {phrase: "|".join(sorted(values))[:_LONGEST_VALUE] for phrase, values in values_of.items()}
        self._add_keys(
            {phrase: self.values.setdefault(value, len(self.values)) for phrase, value in value_of.items()}, number
        )
        return LexiconKind(
            digest=hash64("\n".join(map("\t".join, value_of.items())).encode()),
            has_phrases=any(" " in phrase for phrase in value_of),
            has_paths=all(not value.strip("01") for value in value_of.values())
            and max(map(len, value_of.values())) > 1,
        )

    def _add_vectors(self, file: str, lines: Iterator[Line], number: int) -> LexiconKind:
        vector_of: dict[str, np.ndarray] = {}
        dimensions = 0
        for line_number, line in lines:
            cells = line.replace("\t", " ").split(" ")
            dimensions = dimensions or len(cells) - 1
            try:
                # A few of GloVe's words have spaces. They can never match, and do no harm.
                vector, word = np.array(cells[-dimensions:], float), "\t".join(cells[:-dimensions])
                is_sound = word and np.isfinite(vector).all() and not re.fullmatch(_NUMBER, word.partition("\t")[2])
            except ValueError:
                is_sound = False
            if not is_sound or dimensions > MOST_DIMENSIONS:
                size = min(dimensions, MOST_DIMENSIONS)
                raise UserError(f"{file}:{line_number}: expected a word and {size:,} finite numbers, between spaces")
            vector /= np.abs(vector).max() or 1
            vector_of.setdefault(
                word, (vector * (_VECTOR_LENGTH / (np.sqrt(np.square(vector).sum()) or 1))).astype(np.float32)
            )
        self._add_keys({word: row for row, word in enumerate(vector_of)}, number)
        first_number = sum(map(len, self.vectors))
        self.vectors.append(np.concatenate(list(vector_of.values())))
        digest = hash64(self.vectors[-1].tobytes(), hash64("\n".join(vector_of).encode()))
        return LexiconKind(digest=digest, dimensions=dimensions, first_number=first_number)

    def _add_keys(self, entry_of: dict[str, int], number: int) -> None:
        """A phrase is also entered with composed accents and in lower case, unless the lexicon has that itself."""
        entry_of = {composed(phrase): entry for phrase, entry in entry_of.items()} | entry_of
        in_lower_case = ((_lower(phrase), entry) for phrase, entry in entry_of.items())
        for phrase, entry in chain(entry_of.items(), in_lower_case):
            key = number
            for word in phrase.split(" "):
                key = hash64(word.encode(), key)
                self.entry_by_key.setdefault(key, MISSING)
            if self.entry_by_key[key] == MISSING:
                self.entry_by_key[key] = entry

    def entries(self) -> LexiconEntries:
        keys = np.fromiter(self.entry_by_key, np.uint64)
        order = np.argsort(keys)
        values = [value.encode() for value in self.values]
        return LexiconEntries(
            keys=keys[order].data,
            entries=np.fromiter(self.entry_by_key.values(), np.uint32)[order].data,
            values=memoryview(b"".join(values)),
            value_ends=np.fromiter(accumulate(map(len, values)), np.uint64).data,
            vectors=np.concatenate([np.zeros(0, np.float32), *self.vectors]).data,
        )


def _refuse_swapped_columns(file: str, values_of: dict[str, set[str]]) -> None:
    """A value such as `person` may well match a token, so that the lexicon would seem to work."""
    value_count = len(set().union(*values_of.values()))
    if value_count > _MOST_VALUES_A_PHRASE * len(values_of):
        raise UserError(
            f"{file}: has {value_count:,} values for {counted(len(values_of), 'phrase')}; each line must be a phrase, "
            "a tab and then its value, as in New York<TAB>LOC"
        )


def _filled_lines(source: Source) -> Iterator[Line]:
    source.head()  # which refuses what is not text
    for number, line in enumerate(source.short_lines(), 1):
        if text := line.strip(" \t"):
            yield number, text


def _lower(text: str) -> str:
    """A character at a time, as the kernel does it."""
    return text.lower() if text.isascii() else "".join(chr(lower_case(ord(character))) for character in text)
