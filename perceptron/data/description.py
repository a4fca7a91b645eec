"""What the user says of the data, and what a learner asks of it. A reader makes a spec of the two."""

from collections.abc import Mapping
from os.path import expanduser
from typing import Any, Self

from perceptron.core.options import Option, encoding, one_of, optional
from perceptron.core.records import Record
from perceptron.data.format_names import FORMATS

ENCODING = Option("encoding", "utf-8", encoding, "the input's encoding")
FORMAT = optional("format", one_of(*FORMATS, tsv="csv"), f"{', '.join(FORMATS)} or tsv; by default, from the file")
PLAIN_TEXT = "text"
FORMAT_TO_PREDICT = optional(
    "format", one_of(*FORMATS, PLAIN_TEXT, tsv="csv"), "text for a sentence a line; by default, the model's own format"
)
TEMPLATE = optional("template", expanduser, "a file of feature templates for sequences; by default, built in")
LABEL = optional(
    "label", str, "the column of sequences to learn, or several of conllu; by default upos, `label` or the last"
)
LABEL_NAMES = optional("label_names", str, "the names of the labels 0, 1, 2 and so on of sequences, between commas")
LEXICON = optional("lexicon", str, "files, between commas, of phrase<TAB>value or of word vectors")
FORMULA = optional("formula", str, "the label and features of a table, such as 'y ~ a + b*c' or 'y ~ .'")
COLUMNS = optional(
    "columns", str, "names, between commas, for conll or a table with no header; or the columns that templates see"
)
WEIGHT = optional("weight", str, "a table's column of row weights")
# The options that say how to make features. Each format takes some of them.
FEATURE_OPTIONS = (TEMPLATE, LEXICON, LABEL, LABEL_NAMES, FORMULA, COLUMNS, WEIGHT)


class Description(Record):
    """What the user says of the training data: the values of FORMAT and FEATURE_OPTIONS, None where not given."""

    format: str | None = None
    template: str | None = None
    lexicon: str | None = None
    label: str | None = None
    label_names: str | None = None
    formula: str | None = None
    columns: str | None = None
    weight: str | None = None

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Picks its fields from a tool's flags, or from make's variables."""
        return cls(**{name: values.get(name) for name in cls._fields})

    def given_options(self) -> list[Option[str | None]]:
        return [option for option in FEATURE_OPTIONS if getattr(self, option.name) is not None]


class LearnerNeeds(Record):
    """What a learner asks of a reader."""

    supervised: bool  # whether it needs labels
    numbers: str  # how it wants a table's numbers: STANDARDISED, CENTRED or PRECISE
    learns: bool = True  # false for split-train, to which it is all the same what the columns hold
    quantity: str | None = None  # as in the spec
    crosses: list[str] | None = None  # of vw namespaces
    intercept: bool = True  # whether the model has a constant term, which makes up for centring a table's numbers
    bools_are_numbers: bool = False  # whether a table's column of true and false is one number, and not two levels
    learns_penalty: bool = False  # if so, features that may be of no use do no harm
    pairs_levels: bool = False  # whether it pairs them, so that even a named column of ids needs its levels
    edits_lemmas: bool = False  # whether it learns CoNLL-U's lemmas as edits of the word, and not as labels
    treebank: str | None = None  # "tree" for a parser, and "columns" for a joint tagger
    area_weights: bool = False  # for a field on latitudes
