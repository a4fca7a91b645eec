"""A dialect is how one file is laid out. The files of one model may differ in it, so a model never keeps it."""

from __future__ import annotations

from perceptron.core.records import Record


class ConllDialect(Record):
    tabs: bool  # whether only tabs separate the columns, so that a token may hold spaces
    labelled: bool


class TableDialect(Record):
    delimiter: str
    point: str  # the decimal point
    names: list[str]  # of all the file's columns
    header: str  # as the file spells it; empty if it has none
    skip: int  # how many lines come before the first row
    labelled: bool  # whether its labels are read


class ArrayDialect(Record):
    rows: int


Dialect = ConllDialect | TableDialect | ArrayDialect | None  # None for the formats whose files are all alike
