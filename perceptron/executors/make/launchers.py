"""RUN, MERGE_ON and MPIEXEC, turned into what GXP, Slurm and MPI understand."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from typing import NamedTuple

from perceptron.core import extras
from perceptron.core.errors import UserError, explain, listing, warn
from perceptron.executors.make.recipe import STOPPED_TOGETHER
from perceptron.graph.jobs import (
    ADD,
    ADD_SUMS,
    FINISH,
    MERGE,
    SCHEMA,
    SELECT,
    STAGES_ON_RANKS,
    START,
    TOTALS,
    TYPES,
    Stage,
)

_ANSWER_SECONDS = 30
# The word srun in a command, perhaps with a path or in quotes.
_SRUN = re.compile(r"""(?<![^\s/'"])srun['"]?(?!\S)""")
_SRUN_PLACEMENT = re.compile(r"(?<!\S)(-[wx]|--nodelist|--exclude)")
_SRUN_MEMORY = re.compile(r"""(?<![^\s'"])--mem(-per-|(?![\w-]))""")
_SRUN_DEVICES = re.compile(r"""(?<![^\s'"])(--gres(?![\w-])|--gpus|-G|--tres-per-task|--overlap)""")
# Starts the line by which a rank's shell tells the driver that the rank has died.
STOPPED_PREFIX = "rank stopped: "
# A launcher may wait for ever for a rank that fails before it has joined the others, but not for one that is killed.
_RANK_SCRIPT = (
    f'"$@"; status=$?; case $status in 0|{STOPPED_TOGETHER}) exit $status;; esac; for last; do :; done; '
    f'echo "{STOPPED_PREFIX}${{last##*/}} on $(uname -n): $status" >&2; kill -9 $$'
)
_RANK_OR_KILL = shlex.join(["/bin/sh", "-c", _RANK_SCRIPT, "rank"])
# Such as [08-11,20].
_NUMBER_LIST = re.compile(r"\[(?=\d+[-,])(\d{1,5}(?:-\d{1,5})?(?:,\d{1,5}(?:-\d{1,5})?)*)\]")


_MERGING_STAGES = TYPES, TOTALS, SCHEMA, START, SELECT, ADD, ADD_SUMS, MERGE, FINISH  # which MERGE_ON places


class Launchers(NamedTuple):
    """What goes around a job's command."""

    given: str  # the value of RUN
    job: str
    merge: str
    after_merge: str  # a comment, by which GXP chooses the host
    ranks: str  # for a job on ranks; empty for one rank and no MPIEXEC, which needs no MPI

    @property
    def are_local(self) -> bool:
        return not self.given and not os.environ.get("GXP_MAKELEVEL")

    def around(self, command: str, stage: Stage, worker: str) -> str:
        """`worker` hands a local job to one of the driver's workers, if it has any."""
        if stage in STAGES_ON_RANKS and self.ranks:
            return f"{self.ranks} {command}"
        before, after = (self.merge, self.after_merge) if stage in _MERGING_STAGES else (self.job, "")
        return f"{worker or before} {command} {after}".strip()


class Gxp:
    """`run` is the value of RUN, here and below."""

    def __init__(self, run: str) -> None:
        self.run = run

    def on_every_host(self, script: str) -> list[str]:
        """Unlike `gxpc stat`, this leaves out the workers that are dead or masked, as `gxpc make` does."""
        return _lines_from(os.path.join(os.environ.get("GXP_DIR", ""), "gxpc"), "e", script)

    def pinned(self, merge_on: str) -> tuple[str, str]:
        """What goes before a merge's command, and after it."""
        # GXP matches against a daemon's name, HOST-user-date-pid, and waits for ever if none matches.
        answers = self.on_every_host('echo "$GXP_GUPID $GXP_HOSTNAME"')
        hosts = {name: host for name, _, host in (answer.partition(" ") for answer in answers)}
        chosen = _matching(merge_on, list(hosts.values()))
        names = sorted(re.escape(name) for name, host in hosts.items() if host in chosen)
        return self.run, f"# aff: name=({'|'.join(names)})$"


class Slurm:
    def __init__(self, run: str, after_srun: int, needs_gpu: bool) -> None:
        # RUN may end in a wrapper, so our flags go right after srun.
        self.srun, self.rest = run[:after_srun], run[after_srun:]
        self.allocation = os.environ.get("SLURM_JOB_NODELIST")
        # Under `salloc --mem`, a step reserves all the memory allocated on its node, and the next waits. With --mem=0
        # it may use as much but reserves none. Outside an allocation, that flag would ask for a whole node's memory.
        if self.allocation and not _SRUN_MEMORY.search(self.rest):
            self.srun += " --mem=0"
        # Likewise a step takes all of `salloc --gres`, unless it asks for none, or to share it.
        if self.allocation and not _SRUN_DEVICES.search(self.rest):
            self.srun += " --overlap" if needs_gpu else " --gres=none"
        self.run = self.srun + self.rest

    def hosts(self) -> list[str]:
        if self.allocation:
            return _lines_from("scontrol", "show", "hostnames", self.allocation)
        return sorted(set(_lines_from("sinfo", "--noheader", "--Node", "--format=%N")))

    def on_every_host(self, script: str) -> list[str]:
        if not self.allocation:
            return []  # it would wait in the queue
        count = len(self.hosts())
        return _lines_from("srun", "--overlap", "--chdir=/", f"-N{count}", f"-n{count}", "/bin/sh", "-c", script)

    def pinned(self, merge_on: str) -> tuple[str, str]:
        if flag := _SRUN_PLACEMENT.search(self.rest):
            raise UserError(f"MERGE_ON={merge_on}: {flag[0]} in RUN would override it; give that flag to salloc")
        hosts = self.hosts()
        chosen = _matching(merge_on, hosts)
        # -w asks for all the hosts that it lists, so "any of these" is said by leaving out the others.
        others = [host for host in hosts if host not in chosen]
        flags = []
        if len(chosen) == 1:
            flags = ["-w", chosen[0]]
        elif others:
            flags = ["-x", ",".join(others)]
        return f"{self.srun} {shlex.join(flags)}{self.rest}", ""


def launchers_for(given: str, merge_on: str | None, mpiexec: str | None, ranks: int, needs_gpu: bool) -> Launchers:
    _check_launcher("RUN", given)
    engine = _engine(given, needs_gpu)
    run = engine.run if engine else given
    merge_run, after_merge = run, ""
    if merge_on:
        _host_pattern(merge_on)  # a bad one is refused even where it would have no effect
        if engine:
            merge_run, after_merge = engine.pinned(merge_on)
        else:
            warn("MERGE_ON has an effect only under `gxpc make` or with RUN='srun ...'")
    rank_run = _rank_launcher(mpiexec, ranks)
    return Launchers(given, _from_here(run), _from_here(merge_run), after_merge, _from_here(rank_run))


def _from_here(launcher: str) -> str:
    """The graph runs in WORK, but a relative path in a launcher means the user's own folder."""
    return f"cd {shlex.quote(os.getcwd())} && {launcher}" if launcher else ""


def _rank_launcher(given: str | None, count: int) -> str:
    if count > 1:
        extras.require("mpi")
    elif not given:
        return ""
    beside_python = os.path.join(os.path.dirname(sys.executable), "mpiexec")  # where the mpich wheel puts it
    mpiexec = given or (shlex.quote(beside_python) if os.path.exists(beside_python) else "mpiexec")
    _check_launcher("MPIEXEC", mpiexec)
    mpiexec = _SRUN.sub(r"\g<0> --kill-on-bad-exit", mpiexec, count=1)
    return f"{mpiexec} -n {count} {_RANK_OR_KILL}"


def hosts_without(path: str, run: str) -> list[str]:
    """The workers that cannot see this file, as far as the engine can tell. Their jobs leave no word of their own."""
    if engine := _engine(run):
        with suppress(UserError):
            return sorted(set(engine.on_every_host(f"test -e {shlex.quote(path)} || uname -n")))
    return []


def _engine(run: str, needs_gpu: bool = False) -> Gxp | Slurm | None:
    if srun := _SRUN.search(run):
        return Slurm(run, srun.end(), needs_gpu)
    return Gxp(run) if os.environ.get("GXP_MAKELEVEL") else None


def _check_launcher(variable: str, launcher: str) -> None:
    try:
        words = shlex.split(launcher)
    except ValueError as error:
        raise UserError(f"{variable}={launcher}: {error}") from None
    program = next((word for word in words if "=" not in word), None)
    is_left_to_the_shell = program and re.search(r"[$`~(]", program)
    # Under GXP the launcher runs on the workers, whose programs the master may lack.
    if program and not is_left_to_the_shell and not os.environ.get("GXP_MAKELEVEL") and not shutil.which(program):
        raise UserError(f"{variable}={launcher}: there is no program {program}")


def _host_pattern(merge_on: str) -> re.Pattern[str]:
    """A regular expression for the start of a host's name. Commas outside brackets list several."""
    if re.search(r"\s", merge_on.strip()):
        raise UserError(f"MERGE_ON={merge_on}: a host's name has no space; separate several by commas")
    choices = re.split(r",(?![^\[{]*[\]}])", merge_on.strip())
    if not all(choices):
        raise UserError(f"MERGE_ON={merge_on}: an empty name would match every host")
    try:
        pattern = re.compile(_NUMBER_LIST.sub(_any_number, "|".join(choices))).pattern
        return re.compile(rf"(?:{pattern})(?!(?<=\d)\d)")  # node1 does not mean node10
    except re.error as error:
        raise UserError(f"MERGE_ON={merge_on}: not a valid regular expression ({error.msg})") from None


def _any_number(found: re.Match[str]) -> str:
    """Slurm writes hosts as node[08-11,20], which as a set of characters would silently mean others."""
    numbers = []
    for span in found[1].split(","):
        first, _, last = span.partition("-")
        numbers += [str(number).zfill(len(first)) for number in range(int(first), int(last or first) + 1)]
    if not numbers:
        raise re.error(f"{found[0]} runs backwards")
    return f"(?:{'|'.join(numbers)})"


def _matching(merge_on: str, hosts: list[str]) -> list[str]:
    if chosen := list(filter(_host_pattern(merge_on).match, hosts)):
        return chosen
    raise UserError(f"MERGE_ON={merge_on}: matches none of the hosts, which are {listing(sorted(set(hosts)))}")


def _lines_from(*command: str) -> list[str]:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=_ANSWER_SECONDS
        )
    except OSError as error:
        cause = explain(error)
    except subprocess.TimeoutExpired:
        cause = f"no answer in {_ANSWER_SECONDS} s"
    else:
        if done.stdout or not done.returncode:
            return done.stdout.splitlines()
        cause = done.stderr.strip() or f"exit status {done.returncode}"
    raise UserError(f"could not ask {os.path.basename(command[0])} about the hosts: {cause}")
