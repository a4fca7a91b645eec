"""A spec says how to make features of the input. A model keeps its spec, so that prediction reads as training did.

Each spec has a reader in `formats/`. The `check` methods are for specs from a model file, and raise ValueError for
anything with which a kernel could go out of bounds.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

from perceptron.core.errors import require
from perceptron.core.records import Record
from perceptron.data.features import templates
from perceptron.data.features.lexicons import LexiconEntries, LexiconKind
from perceptron.data.schemes import SCHEMES

MOST_CONLL_COLUMNS = 1000
_MOST_TOKEN_COLUMNS = 100_000  # Python's tokens may have more than a file's
MOST_ARRAY_CELLS = 10_000_000  # their means must fit a file's header
# Of a value or a weight in the input: squares and their sums must stay finite in single precision.
LARGEST_VALUE = 1e15
SINGLE_DIGITS = 7  # of a number in single precision
ROUNDING = 2.0**-48  # doubles that differ by a smaller share of their size are taken for one number
CONLLU_COLUMNS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
TREE = ["head", "deprel"]
TOKENISERS = ("small tokens",)  # the rules of kernels/segmenting.pyx. Other rules would need another name
COMPARISONS = (">", ">=", "<", "<=", "==", "!=")

# How a learner wants a table's numbers.
STANDARDISED = "standardised"  # with a mean square of 1; and a mean of 0, if the model can make up for that
CENTRED = "centred"  # with a mean of 0
PRECISE = "precise"  # moved towards 0 without crossing it, so that single precision loses the least

# What the labels of a regression are.
NUMBER = "number"
COUNT = "count"  # or a rate: 0 or more
AMOUNT = "amount"  # 0 or more
POSITIVE_AMOUNT = "positive amount"
LOSS_BY_QUANTITY = {NUMBER: "squared", COUNT: "poisson", AMOUNT: "tweedie", POSITIVE_AMOUNT: "gamma"}

FUNCTIONS = ("log", "log1p")
# What a formula may make of a column, besides a number or a category. Each has the range of its second argument.
USES = {"cut": range(2, 1001), "text": range(1, 6), "offset": range(1), "s": range(2, 101)}
OPERATORS = ("+", "-", "*", "/", "^")  # of I()
OPERAND = "`"  # comes before the name of a column among the words of I()
EXPANDING = ("text", "s")  # the uses that give a row many features
WIDEST_CODE = 40
LEVELS = "levels"  # a use that no formula spells: the category that a column of whole numbers is besides
ANY_NAMESPACE = ":"
ONLY_FIELD = "(all features)"
_NORTH = ("degrees_north", "degree_north", "degrees_n", "degree_n", "degreesn", "degreen")


class InputSpec(Record):
    """The formats that list their own features, such as libsvm, need no more than this."""

    format: str  # the name of its reader
    supervised: bool  # whether labels are read
    renames_bias: bool | None = None  # true once the training data has had a feature named `(bias)`; see keys.py
    merges_numbers: bool | None = None  # true in a model of format version 1, to which the labels 042 and 42 are one
    schemes: list[str] | None = None  # those that the chunk labels of the training data follow, the likeliest first
    quantity: str | None = None  # a key of LOSS_BY_QUANTITY, if the labels are not classes
    # For a NUMBER. Weights have seven digits, so labels that lie close together far from 0 are learned less an offset.
    label_offset: float | None = None  # added to every score. None before format version 3
    label_digits: int | None = None  # how many significant digits of a prediction mean something
    several_labels: bool | None = None  # true if a row may have any number of labels
    one_based: bool | None = None  # true if it learned from LIBSVM files that have no index 0

    @classmethod
    def class_for(cls, stored: Mapping[str, Any]) -> type[InputSpec]:
        name = stored.get("format")
        require(isinstance(name, str) and name in _BY_FORMAT, "its input format is not one that this release knows")
        return _BY_FORMAT[str(name)]

    @property
    def has_sequences(self) -> bool:
        return False

    @property
    def has_transitions(self) -> bool:
        return False

    @property
    def is_treebank(self) -> bool:
        """Whether a parser or a joint tagger reads it."""
        return False

    @property
    def needs_survey(self) -> bool:
        """Whether it still lacks something that only a pass over all the data can tell."""
        return False

    @property
    def has_log_link(self) -> bool:
        """Whether a score is the logarithm of the prediction."""
        return self.quantity not in (None, NUMBER)

    @property
    def is_centred(self) -> bool:
        """Whether an offset is taken from its labels, or from any of its columns."""
        return bool(self.label_offset)

    def field_names(self) -> list[str]:
        """A field is the features of one term, template or namespace. The data itself names the namespaces."""
        return [ONLY_FIELD]

    def check(self) -> None:
        require(not self.needs_survey, "its description of the input is not complete")
        require(SCHEMES.keys() >= set(self.schemes or []), "the scheme of its labels is not known")
        require(self.quantity in (None, *LOSS_BY_QUANTITY), "the kind of its labels is not known")
        require(abs(self.label_offset or 0) <= 2 * LARGEST_VALUE, "the offset of its labels is out of range")
        require(0 < (self.label_digits or 1) <= 17, "the number of its labels' digits is out of range")
        require(not (self.quantity and self.has_sequences), "its tokens have no classes")
        require(not (self.several_labels and (self.quantity or self.has_sequences)), "it cannot have several labels")


class VwSpec(InputSpec):
    crosses: list[str] | None = None  # each is the first letters of two namespaces, or ANY_NAMESPACE for either

    def field_names(self) -> list[str]:
        return ["(no namespace)"]

    def check(self) -> None:
        super().check()
        require(all(len(cross) == 2 and is_text(cross) for cross in self.crosses or []), "a cross is not two letters")


class CrfsuiteSpec(InputSpec):
    @property
    def has_sequences(self) -> bool:
        return True

    @property
    def has_transitions(self) -> bool:
        return True


class TemplateSpec(InputSpec):
    """The spec of a format whose tokens have columns, of which templates make features."""

    template: list[str]  # the lines of the template file, without comments
    # Both are None unless the columns were given names.
    names: list[str] | None = None  # of all the training data's columns
    seen: list[str] | None = None  # of those that the templates see, in their order
    # Both are None without LEXICON.
    lexicons: list[LexiconKind] | None = None
    lexicon: LexiconEntries | None = None
    label_names: list[str] | None = None  # of the labels 0, 1 and so on
    tokeniser: str | None = None  # one of TOKENISERS. Without one, text is split as the model's own words suggest

    @property
    def has_sequences(self) -> bool:
        return True

    @property
    def has_transitions(self) -> bool:
        return templates.TRANSITIONS in self.template

    @property
    def template_columns(self) -> int:
        """How many columns the templates can see."""
        return len(self.seen) if self.seen else 1

    def parsed_templates(self) -> list[templates.Template]:
        """Returns the templates that make features of a token."""
        return list(map(templates.parse, self.field_names()))

    def field_names(self) -> list[str]:
        return [line for line in self.template if line != templates.TRANSITIONS]

    def check(self) -> None:
        super().check()
        require(all(map(is_text, [*(self.names or []), *(self.seen or [])])), "the name of a column is not text")
        require(all(map(is_text, self.template)), "a template is not text")
        require(all(name and is_text(name) for name in self.label_names or []), "the name of a label is not text")
        require(self.tokeniser in (None, *TOKENISERS), "its tokeniser is not one that this release knows")
        require(bool(self.lexicons) == (self.lexicon is not None), "its lexicons are not whole")
        if self.lexicon is not None:
            self.lexicon.check(self.lexicons or [])
        checked = templates.checked(self.template, self.template_columns, "template", self.lexicons or [])
        require(checked == self.template, "a template is blank, repeated or a comment")


class ConllSpec(TemplateSpec):
    columns: int  # how many the templates see
    label: str | None = None  # its name, if the columns have names

    @property
    def template_columns(self) -> int:
        return self.columns

    def check(self) -> None:
        require(0 < self.columns <= _MOST_TOKEN_COLUMNS, "its number of columns is out of range")
        if self.names or self.seen:
            seen = self.seen or []
            require(len(seen) == self.columns and set(seen) <= set(self.names or []), "its columns' names disagree")
        require(is_text(self.label or ""), "the name of its label is not text")
        super().check()


class ConlluSpec(TemplateSpec):
    """Unless the user names more, templates see the word alone, so that no gold column leaks into the features."""

    label: str  # the name of its column, or of the first that is `learned`
    # Only of a treebank, which has a reader of its own: TREE, or the columns of a joint tagger in the user's order.
    learned: list[str] | None = None
    contractions: dict[str, list[str]] | None = None  # of a treebank: the words that each such token stands for

    @property
    def is_treebank(self) -> bool:
        return bool(self.learned)

    def check(self) -> None:
        labels, names = [self.label, *(self.learned or [])], self.names or CONLLU_COLUMNS
        require(all(is_text(label) and label in names for label in labels), "its label is not a column")
        of_tokens = (self.contractions or {}).values()
        require(all(len(words) > 1 and all(map(is_text, words)) for words in of_tokens), "a contraction is not words")
        super().check()


class JsonlSpec(TemplateSpec):
    """A column is a list in each line's object, and its name is the key."""

    label: str

    def check(self) -> None:
        require(self.seen and is_text(self.label), "the keys of its lists are missing")
        super().check()


class SpansSpec(TemplateSpec):
    """Texts with labelled offsets. Templates see the word alone."""

    text: str  # the key of the text
    label: str | None = None  # that of the spans, if the training data showed one
    undivided: list[str] | None = None  # where no sentence ends, which the survey finds; see spans/divisions.py

    @property
    def needs_survey(self) -> bool:
        return self.undivided is None

    def check(self) -> None:
        require(not self.seen and is_text(self.text + (self.label or "")), "the keys of its texts are not text")
        super().check()


class Transform(Record):
    """What a formula makes of a column, as in `log(x)`, `cut(x, 20)` or `offset(log(x))`."""

    source: str  # the column of the table; of I(), the first
    postfix: list[str | float] | None = (
        None  # of I(): constants, OPERATORS, FUNCTIONS and columns, as a stack takes them
    )
    function: str | None = None  # one of FUNCTIONS, which is applied first
    use: str | None = None  # one of USES, or LEVELS
    size: int = 0  # how many bins `cut` or pieces `s` aims at, or how many words the longest phrase of `text` has
    edges: list[float] = []  # the survey's: of `cut`, the largest number of each bin but the last; of `s`, the knots
    bounds: tuple[float, float] | None = None  # of LEVELS: the source, as a number, is kept within these

    def operands(self) -> list[str]:
        return [word[1:] for word in self.postfix or [] if isinstance(word, str) and word.startswith(OPERAND)]

    def bin_names(self) -> list[str]:
        ends = ["-inf", *(repr(edge).removesuffix(".0") for edge in self.edges), "inf"]
        return [f"({low},{high}]" for low, high in pairwise(ends)]

    def check(self) -> None:
        require(is_text(self.source) and self.function in (None, *FUNCTIONS), "a function of its formula is not known")
        require(
            self.use in (None, LEVELS) or self.size in USES.get(self.use or "", ()),
            "a term of its formula is not known",
        )
        require(all(low < high for low, high in pairwise(self.edges)), "its bins are out of order")
        require(not self.bounds or self.bounds[0] <= self.bounds[1], "the bounds of a column are out of order")
        if self.postfix is not None:
            # How many numbers each word adds to the stack.
            known: dict[str | float, int] = {OPERAND + name: 1 for name in self.operands() if is_text(name)}
            known |= {word: -(word in OPERATORS) for word in OPERATORS + FUNCTIONS}
            require(all(word in known for word in self.postfix if isinstance(word, str)), "its I() is not known")
            depths = list(accumulate(known.get(word, 1) for word in self.postfix))
            require(depths and min(depths) == depths[-1] == 1, "its I() is not whole")


class TableSpec(InputSpec):
    # As the user gave them.
    formula: str | None
    given_names: list[str] | None  # for a file with no header
    weight: str | None  # the column of row weights

    # What the formula comes to.
    label: str | None
    comparison: tuple[str, float | str] | None  # such as (">", 60.0), for a label that is true or false
    columns: list[str]  # those that features use. One that is transformed is named as in `log(x)`
    transforms: list[Transform | None] | None = None  # [columns]; None if there are none
    failures: str | None = None  # of `cbind`: the column that counts the other outcome than `label` does
    label_function: str | None = None  # one of FUNCTIONS
    terms: list[list[int]]  # each makes one feature of a row, by crossing the `columns` at these positions
    categories: list[str]  # the columns that are categories even if they hold numbers
    numbers: str  # STANDARDISED, CENTRED or PRECISE
    label_is_category: bool | None = None  # true if it is in C(), which says that its numbers are codes
    # How cells are read; see kernels/cells.pxd. Before format version 3, times and more were compared as written.
    standard_cells: bool | None = None
    true_label: str | None = None  # True or TRUE, if the training data spells a label of truth so
    decimal_comma: bool | None = None  # true if the training data has one, so that 2,000 is not two thousand

    intercept: bool = True  # whether the model has one
    bools_are_numbers: bool | None = None  # true if a column of true and false is one number, and not two levels

    may_be_ids: list[int] | None = None  # until the survey: the columns that get LEVELS too, if their numbers suit

    # What the survey finds. A number x becomes (x - offset) / scale.
    scaling: list[tuple[float, float] | None] | None = None  # [columns]: (offset, scale), or None for a category
    code_widths: dict[str, int] | None = None  # of the categories whose numbers are all padded with zeros to one width

    @property
    def needs_survey(self) -> bool:
        return self.scaling is None

    @property
    def is_centred(self) -> bool:
        return super().is_centred or any(offset for offset, _ in filter(None, self.scaling or []))

    def column_transforms(self) -> list[Transform | None]:
        return self.transforms or [None] * len(self.columns)

    def sources(self) -> list[str]:
        """The column of the table that each of `columns` is made of, and then any others that I() needs."""
        transforms = zip(self.columns, self.column_transforms(), strict=True)
        sources = [transform.source if transform else name for name, transform in transforms]
        operands = {name for transform in self.transforms or [] if transform for name in transform.operands()}
        return sources + sorted(operands.difference(sources)) if operands else sources

    def label_columns(self) -> list[str]:
        return [name for name in (self.label, self.failures) if name is not None]

    def used_as(self, *uses: str) -> list[int]:
        """The positions of the columns with any of these uses."""
        return [column for column, each in enumerate(self.transforms or []) if each and each.use in uses]

    def column_bounds(self) -> list[tuple[float, float]]:
        """[columns]. They are finite only for a numeric column that has levels too."""
        by_source = {each.source: each.bounds for each in self.transforms or [] if each and each.bounds}
        return [by_source.get(name, (-float("inf"), float("inf"))) for name in self.columns]

    def level_widths(self) -> dict[int, int]:
        """By position, the digits that a level is padded to, since many programs read the code 02134 as 2134."""
        widths = dict.fromkeys(self.used_as(LEVELS), 1)
        if self.code_widths:
            widths |= {at: self.code_widths[name] for at, name in enumerate(self.columns) if name in self.code_widths}
        return widths

    def column_scaling(self) -> dict[str, tuple[float, float] | None]:
        """`scaling` by the column's name."""
        assert self.scaling is not None
        return dict(zip(self.columns, self.scaling, strict=True))

    def field_names(self) -> list[str]:
        return [":".join(self.columns[position] for position in term) for term in self.terms]

    def crosses(self) -> list[list[str]]:
        """The columns of each term that has several."""
        return [[self.columns[position] for position in term] for term in self.terms if len(term) > 1]

    def check(self) -> None:
        super().check()
        scaling = self.scaling or []
        require(0 < len(self.columns) == len(set(self.columns)), "its columns are missing or repeated")
        require(all(map(is_text, self.columns)), "the name of a column is not text")
        require(len(scaling) == len(self.columns), "its columns and their scales differ in number")
        for offset, scale in filter(None, scaling):
            require(abs(offset) < float("inf") and 0 < scale < float("inf"), "the scale of a column is out of range")
        require(self.terms and all(self.terms), "its formula has no terms, or an empty one")
        positions = [position for term in self.terms for position in term]
        require(min(positions) >= 0 and max(positions) < len(self.columns), "a term has a column that it lacks")
        require(len(self.column_transforms()) == len(self.columns), "its columns and transforms differ in number")
        for transform in filter(None, self.transforms or []):
            transform.check()
        widths = (self.code_widths or {}).values()
        require(all(0 < width <= WIDEST_CODE for width in widths), "the width of a column's codes is out of range")
        require(self.label_function in (None, *FUNCTIONS), "the function of its label is not known")
        require(self.true_label in (None, "True", "TRUE"), "the spelling of its labels is not known")
        texts = set(self.used_as(*EXPANDING))
        require(
            all(sum(map(texts.__contains__, term)) <= 1 for term in self.terms), "a term crosses two texts or splines"
        )
        require(self.label is not None or not self.supervised, "its formula has no label")
        if self.comparison:
            operator, value = self.comparison
            require(operator in COMPARISONS and is_text(str(value)), "the comparison in its label is not known")


class Axis(Record):
    """One dimension of a netCDF field's rows."""

    name: str
    coordinates: list[float] | None  # None if the file has none
    attributes: dict[str, str] | None = None  # of the coordinates, such as their units

    @property
    def is_latitude(self) -> bool:
        attributes = self.attributes or {}
        is_marked = attributes.get("standard_name") == "latitude" or attributes.get("units", "").lower() in _NORTH
        return is_marked or self.name.lower() in ("lat", "latitude")


class ArraySpec(InputSpec):
    """The first dimension of an array counts rows. The cells of a row, flattened, are the columns."""

    variable: str | None  # of a netCDF file
    shape: list[int]  # of one row
    axes: list[Axis] | None = None  # for each of `shape`, if it came from netCDF
    units: str | None = None  # of the variable
    level: Axis | None = None  # the one height, depth or pressure at which the field lies, if its file says
    fill_value: float | None = None  # with which its file marks a missing cell, unless that is packed
    # True if the columns are to be multiplied by the root of their area, or divided by their deviation.
    area_weights: bool | None = None
    standardised: bool | None = None

    # What the survey finds.
    double: bool | None = None  # whether the values need double precision
    # [cells]: the mean, which stands in for a missing value. A cell that is always missing has None, and is no column.
    means: list[float | None] | None = None
    factors: list[float] | None = None  # [columns]: by which the values are multiplied, under those two

    @property
    def needs_survey(self) -> bool:
        return self.means is None or self.double is None

    @property
    def cell_count(self) -> int:
        count = 1
        for size in self.shape:
            count *= size
        return count

    @property
    def column_count(self) -> int:
        assert self.means is not None
        return len(self.means) - self.means.count(None)

    def check(self) -> None:
        super().check()
        means = self.means or []
        require(not self.supervised, "an array has no labels")
        require(self.variable is None or is_text(self.variable), "the name of its variable is not text")
        require(len(self.shape) < 64 and min(self.shape, default=1) > 0, "the shape of its rows is out of range")
        if self.axes is not None:
            require(len(self.axes) == len(self.shape), "its axes do not fit the shape of its rows")
            for axis, size in zip(self.axes, self.shape, strict=True):
                require(is_text(axis.name), "the name of an axis is not text")
                require(axis.coordinates is None or len(axis.coordinates) == size, "an axis has the wrong length")
        require(self.level is None or len(self.level.coordinates or []) == 1, "its level is not one number")
        require(len(means) == self.cell_count, "its means do not fit the shape of its rows")
        require(all(abs(mean or 0) <= 2 * LARGEST_VALUE for mean in means), "a mean is out of range")
        if self.factors is not None:
            require(len(self.factors) == self.column_count, "its factors do not fit its columns")
            require(all(0 < factor < 1e300 for factor in self.factors), "a factor is out of range")
        texts = [
            self.units or "",
            *(text for axis in self.axes or [] for pair in (axis.attributes or {}).items() for text in pair),
        ]
        require(all(map(is_text, texts)), "an attribute is not text")


_BY_FORMAT: dict[str, type[InputSpec]] = {
    "libsvm": InputSpec,
    "vw": VwSpec,
    "fasttext": InputSpec,
    "crfsuite": CrfsuiteSpec,
    "conll": ConllSpec,
    "conllu": ConlluSpec,
    "jsonl": JsonlSpec,
    "spans": SpansSpec,
    "table": TableSpec,
    "array": ArraySpec,
}


def is_text(text: str) -> bool:
    """False for a string that cannot be written as UTF-8, as JSON and file names can hold."""
    return text.isascii() or not re.search("[\ud800-\udfff]", text)
