"""The variables of `make`, each declared once. `python -m perceptron.run.variables` lists them, for `make help`.

This needs only the standard library, so that a checkout which is not set up can list them too.
"""

import os
from difflib import get_close_matches
from os.path import expanduser
from typing import Any

from perceptron.core.errors import UserError, suggestion, warn
from perceptron.core.options import ITER, MIN_COUNT, MIX, SEED, SHARD, Option, Value, one_of, optional, whole
from perceptron.data.description import ENCODING, FEATURE_OPTIONS, FORMAT
from perceptron.data.io.overrides import DIALECT
from perceptron.registry import ENTRIES, TYPE

# Variables as the command line gives them, by lower-case name.
Given = dict[str, str]

INPUT = optional("input", str, "a file, folder or glob; plain, gz, bz2, xz, zst or zip; by default the example corpus")
OUTPUT = optional("output", expanduser, "the model; by default output.TYPE")
DEV = optional("dev", str, "a file, or a share of INPUT such as 10%: scored each round, usually to keep the best")
PATIENCE = optional("patience", whole(1), "stop after this many rounds without a better DEV score")
FOLDS = optional("folds", whole(2, 100), "cross-validate in this many folds")
SWEEP = Option("sweep", "", str, "try every combination of the learner's flags, as in 'c=0.1,1 l1=0,1'")
TEST = optional("test", str, "a file that is scored once, at the end")
INIT = optional("init", expanduser, "a model to continue from")
OPTS = Option("opts", "", str, "the learner's own flags: see train-mp --type TYPE --help")
RANKS = optional("ranks", whole(1, 9999), "if given, train in memory in so many processes; more than 1 need MPI")

WORK = optional("work", str, "the folder that caches runs; by default work")
TMPDIR = Option("tmpdir", "", str, "the folder in which that default is")
KEEP = Option("keep", "best", one_of("best", "all"), "all keeps every round in WORK, and not just the best and last")
RETRIES = Option("retries", 2, whole(0, 100), "how often a job that is killed or fails to start is tried again")
RUN = Option("run", "", str.strip, "a launcher put before every job, such as srun")
MERGE_ON = optional("merge_on", str, "the hosts that may run merges")
MPIEXEC = optional("mpiexec", str, "the launcher of the ranks; by default mpiexec")
V = Option("v", False, lambda text: text != "0", "1 shows each job")
SHOW = Option("show", "full", one_of("full", "table", "json"), "the form of make status: full, table or json")

# These say where and how loudly jobs run, which is no part of what they make.
_INCIDENTAL: list[Option[Any]] = [WORK, TMPDIR, KEEP, RETRIES, RUN, MERGE_ON, MPIEXEC, V, SHOW]
_OF_TRAINING: list[Option[Any]] = [INPUT, OUTPUT, TYPE, SHARD, ITER, DEV, PATIENCE, FOLDS, SWEEP, TEST, INIT, OPTS]
_OF_DATA: list[Option[Any]] = [*FEATURE_OPTIONS, FORMAT, ENCODING, DIALECT]
VARIABLES: list[Option[Any]] = [*_OF_TRAINING, *_OF_DATA, MIN_COUNT, MIX, SEED, RANKS, *_INCIDENTAL]
# An empty value is an unset shell variable more often than a wish for the default.
_NEVER_EMPTY = INPUT, OUTPUT, WORK, TYPE, SHARD, ITER


def given_variables() -> Given:
    """mk/variables.mk hands them over in the environment. An empty one is kept, since it selects runs too."""
    known, given = [variable.name.upper() for variable in VARIABLES], {}
    # A Makefile that calls ours passes its own variables down too, so then a strange name may be no mistake.
    is_nested = int(os.environ.get("MAKELEVEL", 1)) > 1
    for name in os.environ["PERCEPTRON_GIVEN"].split():
        if name in known:
            given[name.lower()] = os.environ[f"PERCEPTRON_{name}"]
            os.environ.pop(name, None)  # to a job, it may mean something else
        elif not is_nested:
            raise UserError(f"{name} is not one of our variables; {suggestion(name, known)}")
        elif get_close_matches(name.upper(), known, cutoff=0.85):
            warn(f"{name} is not one of our variables, and is ignored; {suggestion(name, known)}")
    for variable in _NEVER_EMPTY:
        if given.get(variable.name) == "":
            raise UserError(f"{variable.name.upper()} is empty; give it a value, or leave it out")
    return given


def value_of(variable: Option[Value], given: Given) -> Value:
    return variable.parse(given.get(variable.name) or None, spelled=variable.name.upper())


def without_incidental(given: Given) -> Given:
    incidental = [variable.name for variable in _INCIDENTAL]
    return {name: value for name, value in given.items() if name not in incidental}


def work_folder(given: Given) -> str:
    work = expanduser(value_of(WORK, given) or os.path.join(value_of(TMPDIR, given), "work"))
    if os.path.exists(work) and not os.path.isdir(work):
        raise UserError(f"WORK={work}: is a file, not a folder")
    if "\n" in os.path.abspath(work):
        raise UserError("WORK: a recipe cannot hold a path with a line break; choose another folder")
    return os.path.abspath(work)


if __name__ == "__main__":
    for listed in VARIABLES:
        print(f"  {listed.name.upper():10} {listed.help_with_default}")
    print("\nTYPE is one of:")
    for entry in ENTRIES:
        print(f"  {entry.name:10} {entry.summary}")
