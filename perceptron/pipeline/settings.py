"""The user's make variables, checked. mk/settings.mk hands them over in the environment."""

import os
import shlex
from difflib import get_close_matches

from perceptron.core.errors import UserError, suggestion
from perceptron.core.options import ITER, MIN_COUNT, MIX, PATIENCE, RANKS, SEED, SHARD, Option
from perceptron.core.store import Meta
from perceptron.data import formats
from perceptron.registry import TYPE, learner_class

_TEXTS = ("input", "output", "dev", "test", "init", "opts", "work", "run", "merge_on", "mpiexec", "v")
_OPTIONS = [TYPE, SHARD, ITER, SEED, MIX, MIN_COUNT, PATIENCE, RANKS]
_OPTIONS += [formats.FORMAT, formats.ENCODING, *formats.DESCRIPTION]
_OPTIONS += [Option(name, None, str, "") for name in _TEXTS]
# An empty value is an unset shell variable more often than a wish for the default.
_NEVER_EMPTY = ("input", "output", "work", "type", "shard", "iter")
_FOR_MAKE_AND_SETUP = ("TMPDIR", "PYTHON", "CC", "CFLAGS", "LDFLAGS", "SHELL", "CORPORA", "BENCH")


def given_variables() -> dict[str, str]:
    """Those on the command line, by lower-case name."""
    known = os.environ["PERCEPTRON_SETTINGS"].split()
    names = os.environ["PERCEPTRON_GIVEN"].split()
    # A Makefile that calls ours passes its own variables down too.
    nested = int(os.environ.get("MAKELEVEL", 1)) > 1
    for name in names:
        if name in (*known, *_FOR_MAKE_AND_SETUP) or name.startswith(("GXP_", "MAKE")):
            continue
        if not nested or get_close_matches(name.upper(), known, cutoff=0.85):
            raise UserError(f"{name} is not one of our variables; {suggestion(name, known)}")
    given = {name.lower(): os.environ[f"PERCEPTRON_{name}"] for name in names if name in (*known, "TMPDIR")}
    for name, value in given.items():
        if not value and name in _NEVER_EMPTY:
            raise UserError(f"{name.upper()} is empty; give it a value, or leave it out")
    return {name: value for name, value in given.items() if value}


def work_folder(given: dict[str, str]) -> str:
    work = os.path.expanduser(given.get("work") or os.path.join(given.get("tmpdir", ""), "work"))
    if os.path.exists(work) and not os.path.isdir(work):
        raise UserError(f"WORK={work}: is a file, not a folder")
    if "\n" in (work := os.path.abspath(work)):
        raise UserError("WORK: a recipe cannot hold a path with a line break; choose another folder")
    return work


def checked_settings(given: dict[str, str]) -> Meta:
    settings = {option.name: option.value(given.get(option.name), option.name.upper()) for option in _OPTIONS}
    settings["output"] = settings["output"] or f"output.{settings['type']}"
    for name in "output", "init", "template":
        settings[name] = settings[name] and os.path.expanduser(settings[name])
    settings["work"] = work_folder(given)
    settings["opts"] = _learner_options(settings["type"], settings["opts"] or "")
    if settings["input"] is None:
        if not (example := os.environ.get("PERCEPTRON_EXAMPLE")):
            raise UserError("set INPUT to the data to train on; `perceptron make help` lists the variables")
        example = os.path.relpath(example)
        settings["input"] = os.path.join(example, "train.conllu")
        for name in "dev", "test":
            settings[name] = settings[name] or os.path.join(example, f"{name}.conllu")
    if settings["patience"] and not settings["dev"]:
        raise UserError("PATIENCE needs DEV, the data whose score it watches")
    return settings


def _learner_options(kind: str, text: str) -> Meta:
    declared = {option.flag: option for option in learner_class(kind).declared}
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UserError(f"OPTS={text}: {error}") from None
    options = {}
    while words:
        flag, equals, value = words.pop(0).partition("=")
        if flag not in declared:
            raise UserError(f"OPTS: {flag} is not a flag of TYPE={kind}; {suggestion(flag, list(declared))}")
        if not equals and declared[flag].default is not False and not words:
            raise UserError(f"OPTS: {flag} needs a value")
        value = value if equals else "true" if declared[flag].default is False else words.pop(0)
        options[declared[flag].name] = declared[flag].value(value)
    return options
