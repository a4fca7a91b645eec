"""The user's make variables, checked alone and against one another."""

from __future__ import annotations

import os
import re
import shlex
from math import prod
from typing import Any

from perceptron.core.errors import UserError, suggestion
from perceptron.core.files import is_stream
from perceptron.core.options import Option, OptionValue, OptionValues, Value, whole
from perceptron.core.records import Record, replace
from perceptron.learning.learner import Solver
from perceptron.models.files import type_of_model
from perceptron.registry import TYPE, learner_class
from perceptron.run.variables import (
    DEV,
    FOLDS,
    INIT,
    INPUT,
    OPTS,
    OUTPUT,
    PATIENCE,
    RANKS,
    SWEEP,
    TEST,
    VARIABLES,
    Given,
    value_of,
    work_folder,
)

_PERCENT = Option("dev", 0, whole(1, 99), "the share of INPUT to hold out")
_MOST_TRIALS = 1000


class Settings(Record):
    """`settings[SHARD]` is the value of that variable. The fields are what some of the variables come to."""

    given: Given
    values: dict[str, Any]
    output: str
    work: str  # absolute
    dev_percent: int  # if DEV is a share of INPUT. Its own value is then None
    options: OptionValues  # the learner's flags that OPTS gives
    sweep: dict[str, list[OptionValue]]  # by the name of a flag

    def __getitem__(self, variable: Option[Value]) -> Value:
        return variable.value_in(self.values)

    def if_given(self, variable: Option[Value]) -> Value | None:
        return self.values.get(variable.name)

    def changed(self, variable: Option[Value], value: Value) -> Settings:
        return replace(self, values=self.values | {variable.name: value})

    def with_options(self, options: OptionValues) -> Settings:
        return replace(self, options=self.options | options)

    @property
    def rank_count(self) -> int:
        return self[RANKS] or 1

    @property
    def is_in_memory(self) -> bool:
        """Whether ranks do all the jobs. A solver's ranks do only its own."""
        return bool(self[RANKS]) and not issubclass(learner_class(self[TYPE]), Solver)

    @property
    def is_study(self) -> bool:
        """Whether trials come before the run that makes the model."""
        return bool(self[FOLDS] or self.sweep)


def checked_settings(given: Given) -> Settings:
    given = {name: text for name, text in given.items() if text}
    values = {variable.name: value_of(variable, given) for variable in VARIABLES if variable.name in given}
    if INPUT.name not in given:
        values = _example_files(with_dev=FOLDS.name not in given) | values
    init = INIT.value_in(values)
    if init and is_stream(init) and not os.path.isdir(init):
        raise UserError(f"INIT={init}: make needs a file that it can read again, not a pipe")
    if init and TYPE.name not in given:
        values[TYPE.name] = type_of_model(init)
    if percent := dev_percent(DEV.value_in(values)):
        del values[DEV.name]
    type_name = TYPE.value_in(values)
    settings = Settings(
        given=given,
        values=values,
        output=OUTPUT.value_in(values) or f"output.{type_name}",
        work=work_folder(given),
        dev_percent=percent,
        options=_learner_options(type_name, OPTS.value_in(values)),
        sweep=_swept_values(type_name, SWEEP.value_in(values)),
    )
    _check_scoring(settings)
    return settings


def dev_percent(dev: str | None) -> int:
    """Returns 0 unless DEV is a share of the input."""
    share = re.fullmatch(r"\s*([-+\d.,]+)\s*%\s*", dev or "")
    return _PERCENT.parse(share[1], spelled="the percentage in DEV") if share else 0


def _check_scoring(settings: Settings) -> None:
    has_dev = bool(settings[DEV] or settings.dev_percent)
    if settings[FOLDS] and has_dev:
        raise UserError("each of the FOLDS is scored in place of DEV; give only one of the two")
    if settings[PATIENCE] and not (has_dev or settings[FOLDS]):
        raise UserError("PATIENCE needs DEV, the data whose score it watches")
    if settings.sweep and not (has_dev or settings[FOLDS]):
        raise UserError("SWEEP needs held-out data to compare its runs on; give DEV=10%, FOLDS=5 or a DEV file")
    if {"scale", "area_weights"} & settings.sweep.keys():
        raise UserError("SWEEP: --scale and --area-weights change the units of the score, so no run would be the best")
    if both := sorted(settings.sweep.keys() & settings.options.keys()):
        raise UserError(f"{both[0]} is in both SWEEP and OPTS; leave it out of one")
    if (count := prod(map(len, settings.sweep.values())) * (settings[FOLDS] or 1)) > _MOST_TRIALS:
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


def _example_files(with_dev: bool) -> Given:
    """A checkout has an example corpus, for a make with no INPUT."""
    folder = os.environ.get("PERCEPTRON_EXAMPLE")
    if not folder:
        raise UserError("set INPUT to the data to train on; `perceptron make help` lists the variables")
    parts = {INPUT: "train", TEST: "test"} | ({DEV: "dev"} if with_dev else {})
    return {variable.name: os.path.join(os.path.relpath(folder), f"{part}.conllu") for variable, part in parts.items()}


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
