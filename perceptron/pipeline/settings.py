"""The user's make variables, checked. mk/settings.mk hands them over in the environment."""

from __future__ import annotations

import os
import re
import shlex
from difflib import get_close_matches
from math import prod
from typing import TypeVar

from perceptron.core.errors import UserError, suggestion, warn
from perceptron.core.files import is_stream
from perceptron.core.options import (
    ITER,
    MIN_COUNT,
    MIX,
    PATIENCE,
    RANKS,
    SEED,
    SHARD,
    Option,
    OptionValue,
    OptionValues,
    one_of,
    optional,
    whole,
)
from perceptron.core.records import Record
from perceptron.data.formats import COLUMNS, ENCODING, FORMAT, FORMULA, LABEL, LEXICON, WEIGHT, Description
from perceptron.data.formats.overrides import DIALECT, NO_OVERRIDES, Overrides
from perceptron.learning.model_files import type_of_model
from perceptron.linear.c_path import AUTO
from perceptron.linear.flags import C
from perceptron.registry import TYPE, learner_class

Value = TypeVar("Value")
# Variables as the command line gives them, by lower-case name.
Variables = dict[str, str]

# An empty value is an unset shell variable more often than a wish for the default.
_NEVER_EMPTY = ("input", "output", "work", "type", "shard", "iter")
_FOR_MAKE_AND_SETUP = ("TMPDIR", "PYTHON", "CC", "CFLAGS", "LDFLAGS", "SHELL", "CORPORA", "BENCH")
# These say where and how loudly jobs run, which is no part of what they make.
_INCIDENTAL = ("run", "merge_on", "mpiexec", "retries", "keep", "show", "v", "work", "tmpdir")

RETRIES = Option("retries", 2, whole(0, 100), "how often a job is started again if it did not start or was killed")
KEEP = Option("keep", "best", one_of("best", "all"), "which rounds' states stay in WORK")
FOLDS = optional("folds", whole(2, 100), "how many folds of cross-validation")
SHOW = Option("show", "full", one_of("full", "table", "json"), "the form of make status")
_PERCENT = Option("dev", 0, whole(1, 99), "the share of INPUT to hold out")
_MOST_TRIALS = 1000


class Settings(Record):
    """docs/make.md describes each variable."""

    input: str
    dev: str | None  # if it names files
    dev_percent: int  # if it is a share of INPUT, and else 0
    folds: int | None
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
    chooses_c: bool  # whether OPTS has --c auto
    sweep: dict[str, list[OptionValue]]  # by the name of a flag
    shard_count: int
    rounds: int | None  # if ITER is given
    patience: int | None
    seed: int
    mix: str | None  # if it is given

    launcher: str | None  # RUN
    merge_on: str | None
    ranks: int
    mpiexec: str | None
    retries: int
    keeps_all: bool
    verbose: bool

    variables: Variables  # as given, without the incidental ones

    @property
    def is_study(self) -> bool:
        """Whether trials come before the run that makes the model."""
        return bool(self.folds or self.sweep or self.chooses_c)


def given_variables() -> Variables:
    """An empty one is kept, since it selects runs too: those that did not have it."""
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
    return given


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
    given = {name: text for name, text in given.items() if text}

    def value(option: Option[Value]) -> Value:
        return option.parse(given.get(option.name), spelled=option.name.upper())

    def path(name: str) -> str | None:
        return os.path.expanduser(given[name]) if name in given else None

    data = given if "input" in given else _example_files() | given
    dev = given.get("dev") if "folds" in given else data.get("dev")
    share = re.fullmatch(r"\s*([-+\d.,]+)\s*%\s*", dev or "")
    init = path("init")
    if init and is_stream(init) and not os.path.isdir(init):
        raise UserError(f"INIT={init}: make needs a file that it can read again, not a pipe")
    type_name = type_of_model(init) if init and "type" not in given else value(TYPE)
    options = _learner_options(type_name, given.get("opts", ""))
    chooses_c = options.get("c") == AUTO
    if chooses_c:
        del options["c"]
    settings = Settings(
        type=type_name,
        shard_count=value(SHARD),
        rounds=value(ITER) if "iter" in given else None,
        patience=value(PATIENCE),
        seed=value(SEED),
        mix=value(MIX) if "mix" in given else None,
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
        options=options,
        chooses_c=chooses_c,
        sweep=_swept_values(type_name, given.get("sweep", "")),
        folds=value(FOLDS),
        input=data["input"],
        dev=None if share else dev,
        dev_percent=_PERCENT.parse(share[1], spelled="the percentage in DEV") if share else 0,
        test=data.get("test"),
        init=init,
        output=path("output") or f"output.{type_name}",
        work=work_folder(given),
        launcher=given.get("run"),
        merge_on=given.get("merge_on"),
        mpiexec=given.get("mpiexec"),
        retries=value(RETRIES),
        keeps_all=value(KEEP) == "all",
        verbose=given.get("v", "0") != "0",
        variables=without_incidental(given),
    )
    _check_scoring(settings)
    return settings


def _check_scoring(settings: Settings) -> None:
    has_dev = bool(settings.dev or settings.dev_percent)
    if settings.folds and has_dev:
        raise UserError("each of the FOLDS is scored in place of DEV; give only one of the two")
    if settings.patience and not (has_dev or settings.folds):
        raise UserError("PATIENCE needs DEV, the data whose score it watches")
    if settings.sweep and not (has_dev or settings.folds):
        raise UserError("SWEEP needs held-out data to compare its runs on; give DEV=10%, FOLDS=5 or a DEV file")
    if settings.chooses_c and (settings.sweep or settings.folds):
        raise UserError("--c auto is a search of its own; with SWEEP or FOLDS, list the values, as in SWEEP=c=0.1,1")
    if {"scale", "area_weights"} & settings.sweep.keys():
        raise UserError("SWEEP: --scale and --area-weights change the units of the score, so no run would be the best")
    if settings.chooses_c and settings.init and settings.options.get("remember") != 0:
        raise UserError("--c auto would also change how much of INIT is kept; give --c a number, or --remember 0")
    if both := sorted(settings.sweep.keys() & settings.options.keys()):
        raise UserError(f"{both[0]} is in both SWEEP and OPTS; leave it out of one")
    if (count := prod(map(len, settings.sweep.values())) * (settings.folds or 1)) > _MOST_TRIALS:
        raise UserError(f"SWEEP and FOLDS make {count:,} runs; the limit is {_MOST_TRIALS:,}")


def _swept_values(type_name: str, text: str) -> dict[str, list[OptionValue]]:
    flags = {flag.flag: flag for flag in learner_class(type_name).flags}
    sweep: dict[str, list[OptionValue]] = {}
    for entry in re.sub(r"\s*([,=])\s*", r"\1", text).split():
        name, _, values = entry.partition("=")
        flag = flags.get(spelled := "--" + name.lstrip("-").replace("_", "-").lower())
        if flag is None:
            raise UserError(f"SWEEP: {name} is not a flag of TYPE={type_name}; {suggestion(spelled, list(flags))}")
        if not all(values.split(",")) or flag.name in sweep:
            raise UserError(f"SWEEP: name each flag once, with its values between commas, as in {name}=0.1,1")
        sweep[flag.name] = list(dict.fromkeys(flag.parse(each, spelled=f"SWEEP: {name}") for each in values.split(",")))
    return sweep


def _example_files() -> Variables:
    """A checkout has an example corpus, for a make with no INPUT."""
    folder = os.environ.get("PERCEPTRON_EXAMPLE")
    if not folder:
        raise UserError("set INPUT to the data to train on; `perceptron make help` lists the variables")
    parts = {"input": "train", "dev": "dev", "test": "test"}
    return {name: os.path.join(os.path.relpath(folder), f"{part}.conllu") for name, part in parts.items()}


def _c_or_auto(text: str) -> float | str:
    return AUTO if text.strip().lower() == AUTO else C.convert(text)


def _learner_options(type_name: str, text: str) -> OptionValues:
    if not text:
        return {}
    from perceptron.core.flags import FlagParser, given_values

    flags = learner_class(type_name).flags
    parser = FlagParser(add_help=False)
    c_or_auto = Option[float | str](C.name, C.default, _c_or_auto, C.help)
    parser.add_options([c_or_auto if flag is C else flag for flag in flags], defaults=False)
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
