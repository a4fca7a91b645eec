"""R-style formulas, such as `delay > 60 ~ origin*dest + C(month)`. They are parsed, never evaluated."""

import re
from collections.abc import Callable
from itertools import product
from typing import NamedTuple
from unicodedata import normalize

from perceptron.core.errors import UserError
from perceptron.core.records import replace
from perceptron.data.formats.tables.formula_arithmetic import read_sum
from perceptron.data.formats.tables.formula_tokens import CONSTANTS, NAME, NUMBER, Cursor, depths
from perceptron.data.specs import COMPARISONS, EXPANDING, FUNCTIONS, USES, Transform, is_text

MOST_TERMS = 200_000
DEEPEST = 50
_USUAL_PIECES = 20  # of a spline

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
    failures: str | None  # the second column of cbind()
    several_labels: bool  # whether the label is in labels()


def parse(
    text: str, column: Callable[[str], str], every_column: list[str], has_words: Callable[[str], bool] = lambda _: False
) -> Formula:
    """`column` gives the table's spelling of a name, or refuses it. A dot is `every_column` but the label.

    A function of the dot, as in `s(.)`, leaves a column that `has_words` as it is.
    """
    return _Parser(text, column, every_column, has_words).formula()


class _Parser(Cursor):
    """Recursive descent. From the loosest binding to the tightest, the operators are + and -, then *, : and ^."""

    def __init__(
        self, text: str, column: Callable[[str], str], every_column: list[str], has_words: Callable[[str], bool]
    ) -> None:
        super().__init__(text, column)
        self.every_column = every_column
        self.has_words = has_words
        self.label: str | None = None
        self.failures: str | None = None
        self.several_labels = False
        self.label_function: str | None = None
        self.categories: set[str] = set()
        self.named: set[str] = set()
        self.transforms: dict[str, Transform] = {}
        self.made_of_dot: dict[str, list[str]] = {}  # by column, the names that functions of the dot made of it

    def formula(self) -> Formula:
        if not is_text(self.text):
            raise self.fault("it has bytes that are not UTF-8")
        if "~" not in self.tokens:
            raise self.fault("expected label ~ features, such as y ~ a + b or y ~ .")
        if max(depths(self.tokens[::-1])) > DEEPEST:
            raise self.fault(f"brackets are nested more than {DEEPEST} deep")
        comparison = None if self.take("~") else self.left_side()
        terms = list(self.sum(is_outermost=True).values())
        if self.tokens:
            raise self.unexpected("+, -, * or :")
        used = {name: self.transforms[name] for term in terms for name in term if name in self.transforms}
        sources = {name for each in used.values() for name in (each.source, *each.operands())}.union(*terms)
        if label := next((each for each in (self.label, self.failures) if each in sources), None):
            raise self.fault(f"the label {label} cannot also be a feature")
        offsets = [name for name, transform in used.items() if transform.use == "offset"]
        expanding = {name for name, transform in used.items() if transform.use in EXPANDING}
        for term in terms:
            if len(term) > 1 and (not set(term).isdisjoint(offsets) or len(expanding.intersection(term)) > 1):
                raise self.fault(f"{':'.join(term)}: offset() cannot be crossed, and nor can two of text() and s()")
        terms = [term for term in terms if term[0] not in offsets]
        if not terms:
            raise self.fault("no feature is left")
        return Formula(
            self.label,
            comparison,
            terms,
            self.categories,
            used,
            offsets,
            self.label_function,
            self.named,
            self.failures,
            self.several_labels,
        )

    def left_side(self) -> Comparison | None:
        if self.opens("labels"):
            self.take("(")
            self.label, self.several_labels = self.name(), True
            if not (self.take(")") and self.take("~")):
                raise self.fault("expected one column, as in labels(topics) ~")
            return None
        if self.opens("I"):
            raise self.fault("a label takes no I(); work it out in a column of its own")
        if self.opens("cbind"):
            self.take("(")
            self.label = self.name()
            self.failures = self.name() if self.take(",") else None
            if self.failures in (None, self.label) or not (self.take(")") and self.take("~")):
                raise self.fault("expected two columns, as in cbind(clicks, misses) ~")
            return None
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
        if NUMBER.fullmatch(re.sub(" ?([-+]) ", r"\1", " ".join(words))):
            return float("".join(words))
        if operator not in ("==", "!="):
            raise self.fault(f"expected a number after {operator}")
        if len(words) == 1 and (len(words[0]) > 1 or NAME.fullmatch(words[0])):
            is_quoted = words[0][0] in "\"'`"
            return normalize("NFC", words[0][1:-1] if is_quoted else words[0])
        raise self.fault(f"expected a number, or a text in quotes, after {operator}")

    def dot(self) -> list[str]:
        return [name for name in self.every_column if name not in (self.label, self.failures)]

    def arithmetic(self) -> str:
        """Reads the brackets of I(), and returns the name of the whole."""
        start = self.tokens[::-1]
        self.take("(")
        transform = Transform(source="", postfix=read_sum(self))
        if not self.take(")"):
            raise self.fault("I() takes columns and numbers, with + - * / ^, log(), log1p() and brackets")
        if not transform.operands():
            raise self.fault("I() needs a column")
        name = "I" + "".join(start[: len(start) - len(self.tokens)])
        return self.declared(name, replace(transform, source=transform.operands()[0]))

    def transformed(self, outer: str) -> list[str]:
        """Reads the brackets after the name of a function, and returns the name of the whole; with a dot, many."""
        self.take("(")
        inner = self.opens(*FUNCTIONS) if outer in ("offset", "s") else None
        if inner:
            self.take("(")
        has_dot = outer not in ("offset", "text") and self.take(".")
        sources = self.dot() if has_dot else [self.name()]
        while has_dot and self.take("-"):
            left_out = self.name()
            sources = [name for name in sources if name != left_out]
        if inner:
            self.close()
        sizes = USES.get(outer, range(1))
        size = usual_size = _USUAL_PIECES if outer == "s" else sizes[0]
        if outer == "cut" or (len(sizes) > 1 and self.next_are(",")):
            if not (self.take(",") and (given := self.take(*map(str, sizes)))):
                shown = "." if has_dot else sources[0]
                raise self.fault(f"expected {outer}({shown}, n), with a whole number n from {sizes[0]} to {sizes[-1]}")
            size = int(given)
        if not self.take(")"):
            raise self.fault(f"{outer}() takes one column; arithmetic goes in I(), as in I(log(a / b))")
        function, use = (outer, None) if outer in FUNCTIONS else (inner, outer)
        ending = f",{size})" if outer == "cut" or size != usual_size else ")"
        names = []
        for source in sources:
            if has_dot and self.has_words(source):
                names.append(source)
                continue
            name = f"{outer}({inner}({source}){ending}" if inner else f"{outer}({source}{ending}"
            names.append(self.declared(name, Transform(source=source, function=function, use=use, size=size)))
            if has_dot:
                self.made_of_dot.setdefault(source, []).append(name)
        return names

    def declared(self, name: str, transform: Transform) -> str:
        if name in self.every_column:
            raise self.fault(f"there is also a column named {name}; write it in `backticks` to use that")
        self.transforms[name] = transform
        return name

    def sum(self, is_outermost: bool = False) -> Terms:
        terms: Terms = {}
        sign = self.take("-") if is_outermost and self.next_are("-", "1") else "+"
        while sign:
            if is_outermost and self.take(*CONSTANTS):
                pass  # `has_intercept` reads these
            elif sign == "+":
                terms |= self.product()
            else:
                for key, term in self.product().items():
                    terms.pop(key, None)
                    for name in self.made_of_dot.get(term[0], []) if len(term) == 1 else []:
                        terms.pop(frozenset([name]), None)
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
            raise self.fault(f"crossing {min(repeated)} with itself does not square it; I({min(repeated)}^2) does")
        return right

    def power(self) -> Terms:
        terms = base = self.atom()
        if self.take("^"):
            if not (order := self.take(*"123456789")):
                raise self.unexpected("an order from 1 to 9 after ^")
            if len(base) == 1:
                raise self.fault("^ crosses the columns of a sum, as in (a + b + c)^2; I(x^2) squares a number")
            for _ in range(int(order) - 1):
                terms = terms | self.crossed(terms, base)
        return terms

    def atom(self) -> Terms:
        if self.take("."):
            return _each_alone(self.dot())
        if constant := self.take(*CONSTANTS):
            raise self.fault(
                f"{constant} stands by itself, outside brackets, as in y ~ x - 1; a column so named goes in `backticks`"
            )
        if self.opens("I"):
            return _each_alone([self.arithmetic()])
        if function := self.opens(*FUNCTIONS, *USES):
            return _each_alone(self.transformed(function))
        as_category = self.opens("C")
        if not self.take("("):
            self.named.add(name := self.name())
            return _each_alone([name])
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


def _each_alone(names: list[str]) -> Terms:
    return {frozenset([name]): (name,) for name in names}
