"""Ours and the peers side by side: whole processes, taking turns, with medians and a score beside each time."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from perceptron.core.threads import core_count
from tests.support import CORPORA, ROOT, make_command, run, tool

HERE = Path(__file__).parent
RUNS = 5
# A contender is not run again once it has had this long.
ENOUGH_SECONDS = 45


class Absent(Exception):
    """A corpus or a peer that this machine lacks."""


@dataclass
class Contender:
    name: str
    command: list
    score: Callable[[], str] = str
    leaves: tuple[str, ...] = ()  # what must go before each run, so that it starts from nothing
    runs: list = field(default_factory=list)
    outputs: list = field(default_factory=list)

    def run(self):
        for path in self.leaves:
            shutil.rmtree(path) if os.path.isdir(path) else Path(path).unlink(missing_ok=True)
        os.sync()  # or writing back the last contender's files is charged to this one
        done = run(sys.executable, "-IS", HERE / "stopwatch.py", *self.command)
        self.runs.append([float(figure) for figure in done.stdout.split()])
        self.outputs.append(done.stderr)

    @property
    def medians(self):
        return [median(figures) for figures in zip(*self.runs, strict=True)]


def corpus(name):
    if not (CORPORA / name).exists():
        raise Absent(f"{name} is not in {CORPORA}; run `make data-{name.split('/')[0]}`, or set CORPORA")
    return str(CORPORA / name)


def peer(name, *arguments):
    """The command that runs a script of peers/."""
    return [sys.executable, "-I", HERE / "peers" / f"{name}.py", *arguments]


def ours(name, score=str, **variables):
    """`make` from an empty WORK."""
    return Contender(name, make_command(**variables), score, ("work", variables["OUTPUT"]))


def one_process(*flags, score=str):
    """`train-mp` on the whole file, which is what a user could run in place of `make`."""
    command = [ROOT / "bin" / "train-mp", "--iter", "10", "--output", "one", *flags]
    return Contender("train-mp, one process", command, score, ("one",))


def scores(*arguments):
    return json.loads(tool("eval-mp", "--json", *arguments).stdout)


def race(*contenders):
    """Prints a table. Each time is also given as a multiple of the first contender's."""
    score_of = {}
    for _ in range(RUNS):
        for contender in contenders:
            if sum(seconds for seconds, *_ in contender.runs) < ENOUGH_SECONDS:
                contender.run()
                score_of[contender.name] = contender.score()  # now, since the next may write over its model
    print(f"{'':36} {'runs':>4} {'seconds':>8} {'ratio':>6} {'largest MB':>11} {'together MB':>12}")
    for contender in contenders:
        seconds, largest, together = contender.medians
        print(
            f"{contender.name:36} {len(contender.runs):4} {seconds:8.2f} {seconds / contenders[0].medians[0]:6.2f} "
            f"{largest / 1e6:11.0f} {together / 1e6:12.0f}  {score_of[contender.name]}",
            flush=True,
        )


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{core_count()} cores of {model[1] if model else os.uname().machine}, Python {sys.version.split()[0]}"
