"""Splitting plain text into tokens as a tagger's training data was split, as far as its features show."""

import re
from functools import lru_cache

from perceptron.core.kernels.names import split_names
from perceptron.core.records import U64
from perceptron.data.documents import Tokens
from perceptron.data.kernels.characters import Property
from perceptron.data.keys import position_of
from perceptron.data.shard import NamedFeatures
from perceptron.data.specs import ConlluSpec, TemplateSpec
from perceptron.data.unicode import character_set, composed, lowered, standard_word

_NAMES_LOOKED_AT = 20_000  # they are in order of hash, so the first are a random sample
_SHARE_OF_SINGLE_CHARACTERS = 0.9
_PIECES_REMEMBERED = 1 << 16
_PADDING = re.compile(r"_B[-+]\d+")

# These stand for `\w` and `\d`, whose meaning depends on Python's version.
_WORD, _DIGIT = "_" + character_set(Property.LETTER | Property.NUMBER), character_set(Property.DECIMAL)
# Accents, vowel signs and emoji's modifiers belong to the character before them.
_MARKS = character_set(Property.MARK, last=0xFFFF) + "\u200c\u200d\U0001f3fb-\U0001f3ff"
_LETTERS = rf"[{_WORD}{_MARKS}]+"
_CHARACTER = re.compile(rf"\S[{_MARKS}]*")
_TOKEN = re.compile(
    rf"""(?:https?://|www\.)\S*[{_WORD}/]  # a web address
    | [@#]?{_LETTERS}(?:(?:[-'’.@&]|(?<=[{_DIGIT}])[,:/](?=[{_DIGIT}])){_LETTERS})*  # well-known, O'Neil or 1,200.5
    | \.{{2,}} | -{{2,}} | \S[{_MARKS}]*""",
    re.VERBOSE,
)
_CLITIC = re.compile(rf"(.+?)([nN]['’][tT]|['’][{_WORD}]+)")
_ELISION, _ENCLITIC = re.compile(rf"{_LETTERS}['’]"), re.compile(rf"(?:-t)?-{_LETTERS}$")
_WITHOUT_SPACES = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")  # Thai, Lao, kana and Chinese characters
_UNIT = re.compile(rf"[\u30a1-\u30fa\u30fc]+|[!-~]+|\S[{_MARKS}]*")
_LONGEST_WORD = 12  # in those scripts


class WordFeatures:
    """A template of just one word shows which words training saw."""

    def __init__(self, spec: TemplateSpec, keys: U64) -> None:
        of_words = (
            template
            for template in spec.parsed_templates()
            if [macro.function for macro in template.macros] in (["x"], ["lower"]) and template.literals[1] == ""
        )
        self.template = min(of_words, key=lambda template: abs(template.macros[0].row), default=None)
        self._keys = keys

    def row_of(self, word: str) -> int | None:
        if self.template is None:
            return None
        word = composed(word)
        seen_as = lowered(word) if self.template.macros[0].function == "lower" else word
        return position_of(self.template.literals[0] + seen_as, self._keys)


class KnownWords:
    def __init__(self, spec: TemplateSpec, model: NamedFeatures) -> None:
        self._model, self._features = model, WordFeatures(spec, model.keys)
        self._is_treebank = spec.is_treebank  # other taggers must go on dividing text as they were released
        self._contractions = (spec.contractions if isinstance(spec, ConlluSpec) else None) or {}
        self._takes_characters = self._saw_single_characters()
        self._tokens_in = lru_cache(_PIECES_REMEMBERED)(self._split)

    def tokens(self, text: str) -> Tokens:
        starts, ends = tokens = Tokens([], [])
        pieces, at = _CHARACTER.findall(text) if self._takes_characters else text.split(), 0
        for place, piece in enumerate(pieces, 1):
            at = text.index(piece, at)
            for token in [piece] if self._takes_characters else self._tokens_in(piece, place == len(pieces)):
                starts.append(at)
                ends.append(at := at + len(token))
        return tokens

    def _split(self, piece: str, ends_line: bool) -> list[str]:
        """What the model knows stays whole, such as `Mr.`, but for the full stop of the sentence."""
        is_plain_word = piece.isascii() and piece.isalnum()
        if is_plain_word or (self._knows(piece) and not (ends_line and piece.endswith("."))):
            return [piece]
        tokens: list[str] = []
        for token in _TOKEN.findall(piece):
            parts = _CLITIC.fullmatch(token)
            tokens += parts.groups() if parts and self._knows(parts[2]) and not self._knows(token) else [token]
        return [part for token in tokens for part in self._subwords(token)] if self._is_treebank else tokens

    def _subwords(self, token: str) -> list[str]:
        """Divides what the model does not know, such as `l'eau`, `dit-il`, or a clause of a script without spaces."""
        if self._knows(token):
            return [token]
        if _WITHOUT_SPACES.search(token):
            return self._longest_known(token)
        first, last = _ELISION.match(token), _ENCLITIC.search(token)
        spellings = (first[0], lowered(first[0])) if first else ()
        start = first.end() if first and any(map(self._knows, spellings)) else 0
        end = last.start() if last and last.start() > start and self._knows(last[0]) else len(token)
        return list(filter(None, [token[:start], token[start:end], token[end:]]))

    def _longest_known(self, text: str) -> list[str]:
        """From left to right. Where no known word is longer, a run of katakana, or of ASCII, is one word."""
        words, at = [], 0
        while at < len(text):
            unit = _UNIT.match(text, at)
            shortest = unit.end() if unit else at + 1
            ends = range(min(at + _LONGEST_WORD, len(text)), shortest, -1)
            end = next((end for end in ends if self._knows(text[at:end])), shortest)
            words.append(text[at:end])
            at = end
        return words

    def _knows(self, word: str) -> bool:
        word = standard_word(word) if self._is_treebank else word
        return self._features.row_of(word) is not None or lowered(word) in self._contractions

    def _saw_single_characters(self) -> bool:
        if self._features.template is None:
            return False
        prefix = self._features.template.literals[0]
        names = split_names(self._model.names, self._model.name_ends[:_NAMES_LOOKED_AT])
        words = [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
        are_single = [bool(_CHARACTER.fullmatch(word)) for word in words if not _PADDING.fullmatch(word)]
        return sum(are_single) > _SHARE_OF_SINGLE_CHARACTERS * len(are_single)
