"""A dialect is how one file is laid out. The files of one model may differ in it, so a model never keeps it."""

from perceptron.core.records import Record


class ConllDialect(Record):
    tabs: bool  # whether only tabs separate the columns, so that a token may hold spaces
    indented: bool  # whether lines start with blanks. If not, one that does may have a blank token
    width: int  # how many columns it has
    seen: list[int]  # the places of those that templates see
    label: int | None  # the place of the label, if it has labels
    unlabelled: str | None  # what stands there for a token that has none


class ConlluDialect(Record):
    names: list[str]  # of its columns, in lower case


class JsonDialect(Record):
    layout: str  # one of the three in formats/json_records.py
    labelled: bool  # whether its spans are read
    offsets: str | None  # what they count, if the user has said


class TableDialect(Record):
    delimiter: str
    quote: str  # how a quote is written inside a quoted cell: double or backslash; or none, if no cell is quoted
    point: str  # the decimal point
    names: list[str]  # of all the file's columns, and then the `partition_names`
    partition_names: list[str] = []  # the columns whose values are in the names of its folders
    header: str  # as the file spells it; empty if it has none
    skip: int  # how many lines come before the first row
    labelled: bool = False  # whether its labels are read
    weighted: bool = False  # whether it has the column of row weights, and is read for training or scoring
    label_is_text: bool = False  # whether its labels are words, so that NA in quotes is one of them
    answers_every_row: bool = False  # in prediction, even a row of empty cells or of totals is a row
    checks_totals: bool = True
    checks_quotes: bool = True  # whether a quoted cell is refused if its lines look like rows
    single_quotes: bool = False  # whether a pair of them around a cell is no part of it
    doubts_commas: bool = False  # whether nothing shows that the comma in a cell such as 2,000 is a decimal point


class ArrayDialect(Record):
    rows: int
    # For each dimension of a row, the file's index for each of the model's; None where they are the same.
    orders: list[list[int] | None] = []


# None is for the formats whose files are all alike.
Dialect = ConllDialect | ConlluDialect | JsonDialect | TableDialect | ArrayDialect | None
