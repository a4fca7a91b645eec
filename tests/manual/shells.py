"""Shells in which the manual's commands run. In each, the current folder stands in for the checkout."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ENVIRONMENT, ROOT, libsvm_text, make_command, tagged_text, write

MAKE = shlex.join([shutil.which("make"), *make_command()[1:]])
PYTHON = shlex.quote(sys.executable)
_NEVER_STARTED = 'echo "$0 was started by a dry run" >&2; exit 1'
# A launcher that the manual calls itself runs train-mp here, as the only rank.
_LAUNCHER = f"""
    while [ $# -gt 0 ] && [ "$1" != bin/train-mp ]; do shift; done
    [ $# -gt 0 ] && shift && exec {PYTHON} {shlex.quote(str(ROOT / "bin" / "train-mp"))} "$@"
    {_NEVER_STARTED}
"""

# Stand-ins for a cluster of three hosts. They run the command that they are given here, and reach no other host.
_CLUSTER = {
    "salloc": """
        while [ "$1" != make ]; do shift; done
        SLURM_JOB_NODELIST='node[1-3]' exec "$@"
    """,
    "sbatch": """
        while [ "$1" != --wrap ]; do shift; done
        SLURM_JOB_NODELIST='node[1-3]' exec /bin/sh -c "$2"
    """,
    "scontrol": "printf '%s\\n' node1 node2 node3",
    "srun": _LAUNCHER,
    "gxpc": """
        case $1 in
        make) GXP_MAKELEVEL=1 GXP_DIR=${0%/*} exec "$@";;
        e) for host in node1 node2 node3; do GXP_HOSTNAME=$host GXP_GUPID=$host-1 /bin/sh -c "$2"; done;;
        rsh|use|explore|quit) ;;
        *) exit 1;;
        esac
    """,
}


class Shell:
    def __init__(self, path):
        self.environment = ENVIRONMENT | {"PATH": path}

    def run(self, commands):
        """Stops at the first command that fails. `stdout` has both streams, as a terminal would show them."""
        return subprocess.run(
            [shutil.which("bash"), "-e", "-o", "pipefail", "-c", commands],
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )


def real_shell():
    """Everything is real, but WORK and all outputs land in the current folder."""
    for name in "bin", "data":
        Path(name).symlink_to(ROOT / name)
    programs = Path("programs").resolve()
    _write_script(programs / "make", f'exec {MAKE} "$@"')
    _write_script(Path(".venv/bin/python"), f'exec {PYTHON} "$@"')
    return Shell(f"{programs}:{ENVIRONMENT['PATH']}")


def rehearsal_shell():
    """For commands that need a cluster or take minutes. `make` checks its variables and prints its jobs, and pytest
    collects its tests. PATH holds nothing but the stand-ins, so a command that has none fails.
    """
    write("train.txt", tagged_text(20))
    write("clicks.svm", libsvm_text(20))
    programs = Path("programs").resolve()
    for name, code in _CLUSTER.items():
        _write_script(programs / name, code)
    full_path = shlex.quote(f"{programs}:{ENVIRONMENT['PATH']}")
    _write_script(programs / "make", f'PATH={full_path} exec {MAKE} -n "$@"')
    _write_script(Path(".venv/bin/mpiexec"), _LAUNCHER)
    collect = f'cd {shlex.quote(str(ROOT))} && exec {PYTHON} -m pytest --collect-only "$@"'
    _write_script(Path(".venv/bin/pytest"), collect)
    return Shell(str(programs))


def _write_script(path, code):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{code}\n")
    path.chmod(0o755)
