"""RUN and MERGE_ON, turned into what GXP and Slurm understand."""

import os
import re
import shlex
import shutil
import subprocess

from perceptron.errors import UserError, listing, warn


def launch_variables(run: str | None, merge_on: str | None) -> dict[str, str]:
    """The variables of mk/engines.mk that go before and after a job's command."""
    words = _launcher_words(run or "")
    # The graph runs in WORK, but RUN means the user's folder by any relative path in it.
    launcher = f"cd {shlex.quote(os.getcwd())} && {run}" if words else ""
    merge_launcher, affinity = launcher, ""
    if merge_on:
        pattern = _pattern(merge_on)
        if "srun" in map(os.path.basename, words):
            merge_launcher += " " + shlex.join(_slurm_flags(merge_on, pattern))
        elif os.environ.get("GXP_MAKELEVEL"):
            affinity = f"# aff: name={_gxp_pattern(merge_on, pattern)}"
        else:
            warn("MERGE_ON has an effect only under `gxpc make` or with RUN='srun ...'")
    variables = {"LAUNCHER": launcher, "MERGE_LAUNCHER": merge_launcher, "MERGE_AFFINITY": affinity}
    return {f"PERCEPTRON_{name}": value for name, value in variables.items()}


def _launcher_words(run: str) -> list[str]:
    try:
        words = shlex.split(run)
    except ValueError as error:
        raise UserError(f"RUN={run}: {error}") from None
    program = next((word for word in words if "=" not in word), None)
    # Under GXP the launcher runs on the workers, whose programs the master may lack.
    known = not program or re.search(r"[$`~(]", program) or os.environ.get("GXP_MAKELEVEL") or shutil.which(program)
    if not known:
        raise UserError(f"RUN={run}: there is no program {program}")
    return words


def _pattern(merge_on: str) -> str:
    """A regular expression for the start of a host's name. Commas outside brackets list several."""
    pattern = re.sub(r",(?![^\[{]*[\]}])", "|", merge_on.strip())
    try:
        re.compile(pattern)
    except re.error as error:
        raise UserError(f"MERGE_ON={merge_on}: not a valid regular expression ({error})") from None
    if re.search(r"[\s#]", pattern):
        raise UserError(f"MERGE_ON={merge_on}: a host's name has no space or #; separate several by commas")
    return pattern


def _output_of(*command: str) -> str:
    """Empty if the engine cannot be asked."""
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def _matching(merge_on: str, pattern: str, hosts: list[str]) -> list[str]:
    chosen = [host for host in hosts if re.match(pattern, host)]
    if hosts and not chosen:
        raise UserError(f"MERGE_ON={merge_on}: matches none of the hosts, which are {listing(hosts)}")
    return chosen


def _slurm_flags(merge_on: str, pattern: str) -> list[str]:
    allocation = os.environ.get("SLURM_JOB_NODELIST")
    hosts = _output_of("scontrol", "show", "hostnames", allocation).split() if allocation else []
    if not hosts:
        return ["-w", merge_on]
    chosen = _matching(merge_on, pattern, hosts)
    # -w asks for all the hosts that it lists, so "any of these" is said by leaving out the others.
    others = [host for host in hosts if host not in chosen]
    return ["-w", chosen[0]] if len(chosen) == 1 else ["-x", ",".join(others)] if others else []


def _gxp_pattern(merge_on: str, pattern: str) -> str:
    """GXP waits for ever, without a word, on a pattern that matches no worker."""
    pattern = pattern.replace("$", "-")  # it matches against HOST-user-date-pid
    _matching(merge_on, pattern, re.findall(r"\S+-\d{4}(?:-\d\d){5}-\d+", _output_of("gxpc", "stat")))
    return pattern
