"""R-style formulas, such as `delay > 60 ~ origin*dest + C(month)`. They are parsed, never evaluated."""

import re
from collections.abc import Callable
from itertools import accumulate, pairwise, product
from typing import NamedTuple
from unicodedata import normalize

from perceptron.core.errors import UserError
from perceptron.data.specs import COMPARISONS, FUNCTIONS, USES, Transform, is_text

MOST_TERMS = 200_000
DEEPEST = 50
_TOKEN = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[<>=!]=|[^\s~+\-*:^()`"'<>=!,/]+|\S""")
_NAME = re.compile(r"""`[^`]+`|[^\s~+\-*:^()`"'<>=!,/]+""")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_CONSTANTS = ("0", "1")

Comparison = tuple[str, float | str]
Term = tuple[str, ...]  # the columns that are crossed
Terms = dict[frozenset[str], Term]  # a:b and b:a are one term


class Formula(NamedTuple):
    label: str | None
    comparison: Comparison | None
    terms: list[Term]
    categories: set[str]  # the columns in C(), which may include the label
    transforms: dict[str, Transform]  # by their names in the terms, such as `log(x)`
    offsets: list[str]  # the names of those that make no feature
    label_function: str | None
    named: set[str]  # the columns that stand in it by their plain names, and not only through the dot


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def names_in(text: str) -> list[str]:
    """The words that may be columns, by which a header can be told from the lines above it."""
    words = ["", *tokens(text), ""]
    others = {word for word, following in pairwise(words) if following == "("} | {".", *_CONSTANTS}
    others |= {word for before, word in pairwise(words) if before == ","}
    return [word.strip("`") for word in words if _NAME.fullmatch(word) and word not in others]


def has_intercept(text: str) -> bool:
    """False if the last constant among the terms is `- 1` or `+ 0`. The learner must know before any file is read."""
    words = tokens(text)
    right = words[words.index("~") :] if "~" in words else []
    constants = [
        (word == "1") == (sign != "-") for sign, word in pairwise(right) if word in _CONSTANTS and sign in "~+-"
    ]
    return constants[-1] if constants else True


def parse(text: str, column: Callable[[str], str], every_column: list[str]) -> Formula:
    """`column` gives the table's spelling of a name, or refuses it. A dot is `every_column` but the label."""
    return _Parser(text, column, every_column).formula()


class _Parser:
    """Recursive descent. From the loosest binding to the tightest, the operators are + and -, then *, : and ^."""

    def __init__(self, text: str, column: Callable[[str], str], every_column: list[str]) -> None:
        self.text = text
        self.tokens = tokens(text)[::-1]  # those still to be read, the next one last
        self.column = column
        self.every_column = every_column
        self.label: str | None = None
        self.label_function: str | None = None
        self.categories: set[str] = set()
        self.named: set[str] = set()
        self.transforms: dict[str, Transform] = {}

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

    def formula(self) -> Formula:
        if not is_text(self.text):
            raise self.fault("it has bytes that are not UTF-8")
        if "~" not in self.tokens:
            raise self.fault("expected label ~ features, such as y ~ a + b or y ~ .")
        depths = accumulate({"(": 1, ")": -1}.get(token, 0) for token in reversed(self.tokens))
        if max(depths) > DEEPEST:
            raise self.fault(f"brackets are nested more than {DEEPEST} deep")
        comparison = None if self.take("~") else self.left_side()
        terms = list(self.sum(is_outermost=True).values())
        if self.tokens:
            raise self.unexpected("+, -, * or :")
        used = {name: self.transforms[name] for term in terms for name in term if name in self.transforms}
        if any(self.label in term for term in terms) or any(each.source == self.label for each in used.values()):
            raise self.fault(f"the label {self.label} cannot also be a feature")
        offsets = [name for name, transform in used.items() if transform.use == "offset"]
        texts = {name for name, transform in used.items() if transform.use == "text"}
        for term in terms:
            if len(term) > 1 and (not set(term).isdisjoint(offsets) or len(texts.intersection(term)) > 1):
                raise self.fault(f"{':'.join(term)}: offset() cannot be crossed, and nor can two of text()")
        terms = [term for term in terms if term[0] not in offsets]
        if not terms:
            raise self.fault("no feature is left")
        return Formula(self.label, comparison, terms, self.categories, used, offsets, self.label_function, self.named)

    def left_side(self) -> Comparison | None:
        self.label_function = self.opens(*FUNCTIONS)
        as_category = self.opens("C")
        bracketed = self.take("(")
        self.label = self.name()
        if as_category:
            self.categories.add(self.label)
        operator = None if self.label_function else self.take(*COMPARISONS)
        comparison = (operator, self.compared_value(operator)) if operator else None
        if (bracketed and not self.take(")")) or not self.take("~"):
            raise self.unexpected("~ after one label, or after a comparison such as delay > 60")
        return comparison

    def compared_value(self, operator: str) -> float | str:
        words = []
        while self.tokens and self.tokens[-1] not in ("~", ")"):
            words.append(self.tokens.pop())
        # The signs of a number, as in -1e-3, are tokens of their own.
        if _NUMBER.fullmatch(re.sub(" ?([-+]) ", r"\1", " ".join(words))):
            return float("".join(words))
        if operator not in ("==", "!="):
            raise self.fault(f"expected a number after {operator}")
        if len(words) == 1 and (len(words[0]) > 1 or _NAME.fullmatch(words[0])):
            is_quoted = words[0][0] in "\"'`"
            return normalize("NFC", words[0][1:-1] if is_quoted else words[0])
        raise self.fault(f"expected a number, or a text in quotes, after {operator}")

    def opens(self, *functions: str) -> str | None:
        """Reads the name of one of these, if that and a bracket come next."""
        return self.take(*functions) if self.tokens[-2:-1] == ["("] else None

    def close(self) -> None:
        if not self.take(")"):
            raise self.unexpected(")")

    def transformed(self, outer: str) -> str:
        """Reads the brackets after the name of a function, and returns the name of the whole."""
        self.take("(")
        inner = self.opens(*FUNCTIONS) if outer == "offset" else None
        if inner:
            self.take("(")
        argument = source = self.name()
        if inner:
            self.close()
            argument = f"{inner}({source})"
        sizes = USES.get(outer, range(1))
        size = sizes[0]
        if outer == "cut" or (outer == "text" and self.next_are(",")):
            if not (self.take(",") and (given := self.take(*map(str, sizes)))):
                raise self.fault(f"expected {outer}({source}, n), with a whole number n from {sizes[0]} to {sizes[-1]}")
            size = int(given)
            argument += f",{size}" if size > 1 else ""
        self.close()
        name = f"{outer}({argument})"
        if name in self.every_column:
            raise self.fault(f"there is also a column named {name}; write it in `backticks` to use that")
        function, use = (outer, None) if outer in FUNCTIONS else (inner, outer)
        self.transforms[name] = Transform(source=source, function=function, use=use, size=size)
        return name

    def name(self) -> str:
        if not (self.tokens and _NAME.fullmatch(self.tokens[-1])):
            raise self.unexpected("a column")
        name = self.tokens.pop()
        if self.take("("):
            known = ", ".join(f"{function}()" for function in ("C", *FUNCTIONS, *USES))
            raise self.fault(f"{name}() is not known here; there are {known}. Only offset() may hold a logarithm")
        return self.column(name.strip("`"))

    def sum(self, is_outermost: bool = False) -> Terms:
        terms: Terms = {}
        sign = self.take("-") if is_outermost and self.next_are("-", "1") else "+"
        while sign:
            if is_outermost and self.take(*_CONSTANTS):
                pass  # `has_intercept` reads these
            elif sign == "+":
                terms |= self.product()
            else:
                for key in self.product():
                    terms.pop(key, None)
            sign = self.take("+", "-")
        return self.checked(terms)

    def product(self) -> Terms:
        terms = self.cross()
        while self.take("*"):
            right = self.other_than(terms, self.cross())
            terms = self.checked(terms | right | self.crossed(terms, right))
        return terms

    def cross(self) -> Terms:
        terms = self.power()
        while self.take(":"):
            terms = self.crossed(terms, self.other_than(terms, self.power()))
        return terms

    def other_than(self, left: Terms, right: Terms) -> Terms:
        """Refuses `x:x`, which would be x. A cross of sums, such as `x:(x + z)`, is not taken for a square."""
        if len(left) == len(right) == 1 and (repeated := frozenset.intersection(*left, *right)):
            raise self.fault(f"crossing {min(repeated)} with itself does not square it; add a column with its square")
        return right

    def power(self) -> Terms:
        terms = base = self.atom()
        if self.take("^"):
            if not (order := self.take(*"123456789")):
                raise self.unexpected("an order from 1 to 9 after ^")
            if len(base) == 1:
                raise self.fault("^ crosses the columns of a sum, as in (a + b + c)^2; it does not square a number")
            for _ in range(int(order) - 1):
                terms = terms | self.crossed(terms, base)
        return terms

    def atom(self) -> Terms:
        if self.take("."):
            return {frozenset([name]): (name,) for name in self.every_column if name != self.label}
        if constant := self.take(*_CONSTANTS):
            raise self.fault(
                f"{constant} stands by itself, outside brackets, as in y ~ x - 1; a column so named goes in `backticks`"
            )
        function = self.opens(*FUNCTIONS, *USES)
        as_category = not function and self.opens("C")
        if function or not self.take("("):
            name = self.transformed(function) if function else self.name()
            self.named.add(name)
            return {frozenset([name]): (name,)}
        terms = self.sum()
        self.close()
        if as_category:
            names = set[str]().union(*terms)
            if not names.isdisjoint(self.transforms):
                raise self.fault("C() takes plain columns")
            self.categories |= names
        return terms

    def crossed(self, left: Terms, right: Terms) -> Terms:
        if len(left) * len(right) > 2 * MOST_TERMS:
            raise self.too_many()
        terms: Terms = {}
        for first, second in product(left, right):
            terms.setdefault(first | second, tuple(dict.fromkeys(left[first] + right[second])))
        return terms

    def checked(self, terms: Terms) -> Terms:
        if len(terms) > MOST_TERMS:
            raise self.too_many()
        return terms

    def too_many(self) -> UserError:
        return self.fault(f"it has more than {MOST_TERMS:,} terms")
