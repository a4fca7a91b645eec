"""A command run over real NFS. The hosts, which nfs_hosts.sh sets up, are in a virtual machine with its own kernel."""

import shlex
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.cluster import virtual_machine
from tests.support import ENVIRONMENT, ROOT

PROGRAMS = {"rpc.nfsd": "nfs-kernel-server", "mount.nfs": "nfs-common", "rpcbind": "rpcbind", "ip": "iproute2"}
# The value for RUN. nfs_hosts.sh writes this program.
LAUNCHER = "/dev/shm/on-next-worker"
# Each host has its own, which is not on NFS.
OWN_FOLDER = "/run"
_INHERITED = ("PATH", "LANG", "LC_")
# The machine cannot write to the checkout, but every `make` opens this lock for writing.
_ALLOW_SETUP = shlex.join(["mount", "--bind", "/dev/null", str(ROOT / ".venv" / "setup.lock")])


class Outcome(NamedTuple):
    status: int
    output: str  # both streams
    workers: set[str]  # those that LAUNCHER sent a job to


def missing_packages():
    programs = PROGRAMS | virtual_machine.PROGRAMS
    missing = {package for name, package in programs.items() if not shutil.which(name)}
    if not virtual_machine.kernel_version():
        missing.add(virtual_machine.KERNEL_PACKAGE)
    return sorted(missing)


def run_over_nfs(shell_code, share, mount_options):
    """Runs it on the master, in the folder `share` as NFS shows it."""
    inherited = [f"{name}={value}" for name, value in ENVIRONMENT.items() if name.startswith(_INHERITED)]
    command = shlex.join(["env", "-i", *inherited, f"TMPDIR={OWN_FOLDER}", "sh", "-c", shell_code])
    with tempfile.TemporaryDirectory(prefix="nfs-") as folder:
        exchange = Path(folder)
        shutil.copytree(share, exchange / "share")
        (exchange / "command").write_text(f"{_ALLOW_SETUP} && exec {command}")
        (exchange / "ledger").touch()
        script = Path(__file__).with_name("nfs_hosts.sh")
        console = virtual_machine.boot(script, exchange, {"mount_options": mount_options})
        assert (exchange / "status").exists(), f"the virtual machine did not finish:\n{console}"
        shutil.copytree(exchange / "share", share, dirs_exist_ok=True)
        status, output, ledger = ((exchange / name).read_text() for name in ("status", "output", "ledger"))
        return Outcome(int(status), output, set(ledger.split()))
