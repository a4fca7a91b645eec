"""The user's make variables, checked. mk/settings.mk hands them over in the environment."""

from __future__ import annotations

import os
import shlex
from difflib import get_close_matches
from typing import TypeVar

from perceptron.core.errors import UserError, suggestion, warn
from perceptron.core.options import (
    ITER,
    MIN_COUNT,
    MIX,
    PATIENCE,
    RANKS,
    SEED,
    SHARD,
    Option,
    OptionValues,
    one_of,
    whole,
)
from perceptron.core.records import Record
from perceptron.data.formats import COLUMNS, ENCODING, FORMAT, FORMULA, LABEL, LEXICON, WEIGHT, Description
from perceptron.data.formats.overrides import DIALECT, NO_OVERRIDES, Overrides
from perceptron.registry import TYPE, learner_class

Value = TypeVar("Value")
# Variables as the command line gives them, by lower-case name.
Variables = dict[str, str]

# An empty value is an unset shell variable more often than a wish for the default.
_NEVER_EMPTY = ("input", "output", "work", "type", "shard", "iter")
_FOR_MAKE_AND_SETUP = ("TMPDIR", "PYTHON", "CC", "CFLAGS", "LDFLAGS", "SHELL", "CORPORA", "BENCH")
# These say where and how loudly jobs run, which is no part of what they make.
_INCIDENTAL = ("run", "merge_on", "mpiexec", "retries", "keep", "v", "work", "tmpdir")

RETRIES = Option("retries", 2, whole(0, 100), "how often a job is started again if it did not start or was killed")
KEEP = Option("keep", "best", one_of("best", "all"), "which rounds' states stay in WORK")


class Settings(Record):
    """docs/make.md describes each variable."""

    input: str
    dev: str | None
    test: str | None
    init: str | None
    output: str
    work: str  # absolute
    encoding: str
    overrides: Overrides
    description: Description
    min_count: int

    type: str
    options: OptionValues  # those that OPTS gives
    shard_count: int
    rounds: int
    patience: int | None
    seed: int
    mix: str

    launcher: str | None  # RUN
    merge_on: str | None
    ranks: int
    mpiexec: str | None
    retries: int
    keeps_all: bool
    verbose: bool

    variables: Variables  # as given, without the incidental ones


def given_variables() -> Variables:
    known = os.environ["PERCEPTRON_SETTINGS"].split()
    names = os.environ["PERCEPTRON_GIVEN"].split()
    # A Makefile that calls ours passes its own variables down too, so then a strange name may be no mistake.
    is_nested = int(os.environ.get("MAKELEVEL", 1)) > 1
    for name in names:
        if name in (*known, *_FOR_MAKE_AND_SETUP) or name.startswith(("GXP_", "MAKE")):
            continue
        if not is_nested:
            raise UserError(f"{name} is not one of our variables; {suggestion(name, known)}")
        if get_close_matches(name.upper(), known, cutoff=0.85):
            warn(f"{name} is not one of our variables, and is ignored; {suggestion(name, known)}")
    given = {name.lower(): os.environ[f"PERCEPTRON_{name}"] for name in names if name in (*known, "TMPDIR")}
    for name, value in given.items():
        if not value and name in _NEVER_EMPTY:
            raise UserError(f"{name.upper()} is empty; give it a value, or leave it out")
    return {name: value for name, value in given.items() if value}


def without_incidental(given: Variables) -> Variables:
    return {name: value for name, value in given.items() if name not in _INCIDENTAL}


def work_folder(given: Variables) -> str:
    work = os.path.expanduser(given.get("work") or os.path.join(given.get("tmpdir", ""), "work"))
    if os.path.exists(work) and not os.path.isdir(work):
        raise UserError(f"WORK={work}: is a file, not a folder")
    work = os.path.abspath(work)
    if "\n" in work:
        raise UserError("WORK: a recipe cannot hold a path with a line break; choose another folder")
    return work


def checked_settings(given: Variables) -> Settings:
    def value(option: Option[Value]) -> Value:
        return option.parse(given.get(option.name), spelled=option.name.upper())

    def path(name: str) -> str | None:
        return os.path.expanduser(given[name]) if name in given else None

    data = given if "input" in given else _example_files() | given
    settings = Settings(
        type=value(TYPE),
        shard_count=value(SHARD),
        rounds=value(ITER),
        patience=value(PATIENCE),
        seed=value(SEED),
        mix=value(MIX),
        min_count=value(MIN_COUNT),
        ranks=value(RANKS),
        encoding=value(ENCODING),
        overrides=value(DIALECT) or NO_OVERRIDES,
        description=Description(
            format=value(FORMAT),
            template=path("template"),
            lexicon=value(LEXICON),
            label=value(LABEL),
            formula=value(FORMULA),
            columns=value(COLUMNS),
            weight=value(WEIGHT),
        ),
        options=_learner_options(value(TYPE), given.get("opts", "")),
        input=data["input"],
        dev=data.get("dev"),
        test=data.get("test"),
        init=path("init"),
        output=path("output") or f"output.{value(TYPE)}",
        work=work_folder(given),
        launcher=given.get("run"),
        merge_on=given.get("merge_on"),
        mpiexec=given.get("mpiexec"),
        retries=value(RETRIES),
        keeps_all=value(KEEP) == "all",
        verbose=given.get("v", "0") != "0",
        variables=without_incidental(given),
    )
    if settings.patience and not settings.dev:
        raise UserError("PATIENCE needs DEV, the data whose score it watches")
    return settings


def _example_files() -> Variables:
    """A checkout has an example corpus, for a make with no INPUT."""
    folder = os.environ.get("PERCEPTRON_EXAMPLE")
    if not folder:
        raise UserError("set INPUT to the data to train on; `perceptron make help` lists the variables")
    parts = {"input": "train", "dev": "dev", "test": "test"}
    return {name: os.path.join(os.path.relpath(folder), f"{part}.conllu") for name, part in parts.items()}


def _learner_options(type_name: str, text: str) -> OptionValues:
    if not text:
        return {}
    from perceptron.core.flags import FlagParser, given_values

    flags = learner_class(type_name).flags
    parser = FlagParser(add_help=False)
    parser.add_options(flags, defaults=False)
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UserError(f"OPTS={text}: {error}") from None
    try:
        arguments, unknown = parser.parse_known_args(parser.attach_values(words))
    except UserError as error:
        raise UserError(f"OPTS: {error}") from None
    if unknown:
        flag = unknown[0].partition("=")[0]
        near = suggestion(flag, [known.flag for known in flags])
        raise UserError(f"OPTS: {flag} is not a flag of TYPE={type_name}; {near}")
    return given_values(arguments, flags)
