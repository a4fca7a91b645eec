"""The words of a formula, and what its parsers share to read them."""

import re
from collections.abc import Callable
from itertools import accumulate, pairwise

from perceptron.core.errors import UserError

_TOKEN = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[<>=!]=|[^\s~+\-*:^()`"'<>=!,/]+|\S""")
NAME = re.compile(r"""`[^`]+`|[^\s~+\-*:^()`"'<>=!,/]+""")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
CONSTANTS = ("0", "1")


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def depths(words: list[str]) -> list[int]:
    """How many brackets are open after each."""
    return list(accumulate({"(": 1, ")": -1}.get(word, 0) for word in words))


def names_in(text: str) -> list[str]:
    """The words that may be columns, by which a header can be told from the lines above it."""
    words, names = ["", *tokens(text), ""], []
    functions: list[str] = []  # the word before each bracket that is open
    for before, word, following in zip(words, words[1:], words[2:], strict=False):
        if word == "(":
            functions.append(before)
        elif word == ")":
            del functions[-1:]
        is_number = ("I" in functions or before == ",") and re.fullmatch(r"[\d.]+([eE]\d*)?", word)
        if NAME.fullmatch(word) and following != "(" and word not in (".", *CONSTANTS) and not is_number:
            names.append(word.strip("`"))
    return names


def has_intercept(text: str) -> bool:
    """False if the last constant among the terms is `- 1` or `+ 0`. The learner must know before any file is read."""
    words = tokens(text)
    right = words[words.index("~") :] if "~" in words else []
    constants = [
        (word == "1") == (sign != "-")
        for (sign, word), depth in zip(pairwise(right), depths(right), strict=False)
        if word in CONSTANTS and sign in "~+-" and not depth
    ]
    return constants[-1] if constants else True


class Cursor:
    """Reads the tokens in turn. `column` gives the table's spelling of a name, or refuses it."""

    def __init__(self, text: str, column: Callable[[str], str]) -> None:
        self.text = text
        self.tokens = tokens(text)[::-1]  # those still to be read, the next one last
        self.column = column

    def fault(self, cause: str) -> UserError:
        return UserError(f"FORMULA (--formula) {self.text[:200]!r}: {cause}")

    def unexpected(self, expected: str) -> UserError:
        found = f"found {self.tokens[-1]}" if self.tokens else "found its end"
        return self.fault(f"expected {expected}, {found}; a name with spaces or signs goes in `backticks`")

    def next_are(self, *wanted: str) -> bool:
        return self.tokens[-len(wanted) :] == list(reversed(wanted))

    def take(self, *wanted: str) -> str | None:
        """Reads the next token if it is one of these."""
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else None

    def opens(self, *functions: str) -> str | None:
        """Reads the name of one of these, if that and a bracket come next."""
        return self.take(*functions) if self.tokens[-2:-1] == ["("] else None

    def close(self) -> None:
        if not self.take(")"):
            raise self.unexpected(")")

    def name(self) -> str:
        if not (self.tokens and NAME.fullmatch(self.tokens[-1])):
            raise self.unexpected("a column")
        name = self.tokens.pop()
        if self.take("("):
            raise self.fault(
                f"{name}() is not known here; there are C(), I(), log(), log1p(), s(), cut(), text() and offset(). "
                "Only I(), s() and offset() may hold a logarithm"
            )
        return self.column(name.strip("`"))
