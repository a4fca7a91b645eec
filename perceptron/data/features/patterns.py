"""Wapiti's small regular expressions, for its macros %t and %m."""

import re
from collections.abc import Callable
from functools import lru_cache

from perceptron.data.kernels.characters import Property, properties_of
from perceptron.data.unicode import lowered


def _test_of(properties: int) -> Callable[[str], bool]:
    return lambda character: bool(properties_of(ord(character)) & properties)


_CLASSES: dict[str, Callable[[str], bool]] = {
    "a": _test_of(Property.LETTER),
    "d": _test_of(Property.DIGIT),
    "l": _test_of(Property.LOWER_CASE),
    "p": _test_of(Property.SIGN),
    "s": str.isspace,  # which no version of Unicode since 6.3 has changed
    "u": _test_of(Property.UPPER_CASE),
    "w": _test_of(Property.LETTER | Property.NUMBER),
}
_ITEM = re.compile(r"(?P<atom>\\.|[^\\*?])(?P<repeat>[*?]?)", re.DOTALL)
_WORDS_REMEMBERED = 1 << 16


class Pattern:
    """A pattern has characters, `.` and classes such as `\\u`, each perhaps with `?` or `*`; and `^` and `$`."""

    def __init__(self, text: str) -> None:
        self.is_at_start = text.startswith("^")
        items = _ITEM.findall(text[self.is_at_start :])
        if "".join(map("".join, items)) != text[self.is_at_start :]:
            raise ValueError(f'in the pattern "{text}", a * or ? repeats nothing, or a backslash ends it')
        self.is_at_end = items[-1:] == [("$", "")]
        self.items = [(_test_for(atom), repeat) for atom, repeat in items[: len(items) - self.is_at_end]]

    def search(self, word: str) -> str | None:
        """The leftmost match. As in Wapiti, `?` takes its character if it can, and `*` takes as few as it can."""
        # For each place in the word, where the rest of the pattern ends if it matches from there.
        ends: list[int | None] = [None if self.is_at_end and at < len(word) else at for at in range(len(word) + 1)]
        for test, repeat in reversed(self.items):
            rest, ends = ends, [None] * len(ends)
            for at in reversed(range(len(ends))):
                taken = (ends if repeat == "*" else rest)[at + 1] if at < len(word) and test(word[at]) else None
                choices = {"": [taken], "?": [taken, rest[at]], "*": [rest[at], taken]}[repeat]
                ends[at] = next((end for end in choices if end is not None), None)
        starts = enumerate(ends[:1] if self.is_at_start else ends)
        return next((word[start:end] for start, end in starts if end is not None), None)


def _test_for(atom: str) -> Callable[[str], bool]:
    if atom == ".":
        return lambda character: True
    if atom[1:].lower() in _CLASSES:
        test = _CLASSES[atom[1].lower()]
        return test if atom[1].islower() else lambda character: not test(character)
    return atom[-1].__eq__


@lru_cache
def compiled(text: str) -> Pattern:
    """Raises ValueError."""
    return Pattern(text)


@lru_cache(256)
def expansion(function: str, pattern: str) -> Callable[[bytes], bytes]:
    """What the macro of this name makes of a cell."""

    @lru_cache(_WORDS_REMEMBERED)
    def expand(cell: bytes) -> bytes:
        match = compiled(pattern).search(cell.decode())
        text = str(match is not None).lower() if function in "tT" else match or ""
        return (lowered(text) if function.isupper() else text).encode()

    return expand
