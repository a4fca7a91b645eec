"""A master and three workers on this machine: one file system, but each its own name, network and processes.

A host is a set of unnamed namespaces, held by a shell that waits on a pipe from the tests. However the tests end,
the pipe closes, and the kernel removes the host with its processes, mounts and links.
"""

import os
import shlex
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support import ENVIRONMENT, run

MASTER = "master"
WORKERS = ["node1", "node2", "node3"]
ADDRESSES = {name: f"10.77.0.{number}" for number, name in enumerate([MASTER, *WORKERS], 1)}
PROGRAMS = {
    "ip": "iproute2",
    "unshare": "util-linux",
    "nsenter": "util-linux",
    "mount": "mount",
    "sshd": "openssh-server",
    "ssh": "openssh-client",
    "ssh-keygen": "openssh-client",
}
# Variables that could lead the tests to the user's own cluster.
_OF_ENGINES = ("SLURM", "SALLOC", "SRUN", "GXP")


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.02)


class Hosts:
    """`names` are the workers. `ssh` is a program that, run on any host as `ssh HOST COMMAND`, asks nothing."""

    master = MASTER
    names = WORKERS

    def __init__(self, folder):
        self.folder = folder
        self.ssh = str(folder / "ssh")
        self.environment = {name: value for name, value in ENVIRONMENT.items() if not name.startswith(_OF_ENGINES)}
        self.environment |= {"HOME": str(folder / "home"), "USER": "root"}
        self._holders = {}
        self._first_pids = {}
        self._started = []

    def command(self, host, *words):
        """These words, to be run on the host in the current folder."""
        enter = ["nsenter", f"--target={self._first_pids[host]}", "--net", "--uts", "--mount", "--pid"]
        return [*enter, "env", "-C", os.getcwd(), *map(str, words)]

    def run(self, host, *words, **options):
        return run(*self.command(host, *words), **{"env": self.environment, "timeout": 100, "stdin": ""} | options)

    def start(self, host, *words, log, env=None):
        """Runs in the background, until the host goes at the latest."""
        with open(log, "a") as file:
            process = subprocess.Popen(
                self.command(host, *words), env=env or self.environment, start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=file, stderr=file,
            )  # fmt: skip
        self._started.append(process)
        return process

    def processes(self, host):
        """The ids, as seen from outside, of all that runs on the host."""
        first = self._first_pids[host]
        namespace = _pid_namespace(first)
        assert namespace not in (None, _pid_namespace(os.getpid())), f"{host} has no processes of its own"
        everyone = map(int, filter(str.isdigit, os.listdir("/proc")))
        return [pid for pid in everyone if pid != first and _pid_namespace(pid) == namespace]

    def programs(self, host):
        """The names of all that runs on the host."""
        names = set()
        for pid in self.processes(host):
            with suppress(OSError):
                names.add(Path(f"/proc/{pid}/comm").read_text().strip())
        return names

    def kill(self, host):
        """Kills all that runs on a worker, its sshd too. `start_sshd` lets it be reached again."""

        def none_left():
            pids = self.processes(host)
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids

        wait_until(none_left, f"the processes of {host} to end")

    def start_sshd(self, host):
        log = self.folder / f"{host}-sshd.log"
        log.write_text("")
        # sshd starts itself again for each connection, and so wants its full path.
        self.start(host, "sh", "-c", 'exec "$(command -v sshd)" -De -f "$0"', self.folder / f"{host}.sshd", log=log)
        wait_until(lambda: "Server listening" in log.read_text(), f"the sshd of {host}")

    @contextmanager
    def hiding(self, host, folder):
        """The host sees an empty folder there, as when a share is not mounted."""
        self.run(host, "mount", "-t", "tmpfs", "hidden", folder)
        try:
            yield
        finally:
            self.run(host, "umount", "--lazy", folder)

    def __enter__(self):
        try:
            self._write_system_files()
            self._write_ssh_files()
            for host in ADDRESSES:
                self._boot(host)
            self._connect()
            for host in WORKERS:
                self.start_sshd(host)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for holder in self._holders.values():
            holder.stdin.close()
            holder.stdout.close()
        for process in [*self._started, *self._holders.values()]:
            process.wait(30)

    def _write_system_files(self):
        """The hosts look up no name elsewhere, and root has an empty home there, with no start-up files."""
        (self.folder / "home").mkdir()
        (self.folder / "etc").mkdir()
        others = [line for line in Path("/etc/passwd").read_text().splitlines() if not line.startswith("root:")]
        files = {
            "hosts": ["127.0.0.1 localhost", *(f"{address} {name}" for name, address in ADDRESSES.items())],
            "nsswitch.conf": [f"{database}: files" for database in ("passwd", "group", "shadow", "hosts")],
            "passwd": [f"root:*:0:0:root:{self.folder}/home:/bin/sh", *others],
        }
        for name, lines in files.items():
            (self.folder / "etc" / name).write_text("\n".join(lines) + "\n")

    def _write_ssh_files(self):
        folder = self.folder
        for name in "user", *WORKERS:
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / f"{name}.key")
        known = [f"{host} {(folder / f'{host}.key.pub').read_text()}" for host in WORKERS]
        (folder / "known_hosts").write_text("".join(known))
        for host in WORKERS:
            (folder / f"{host}.sshd").write_text(
                f"ListenAddress {ADDRESSES[host]}\nHostKey {folder}/{host}.key\nPidFile none\nStrictModes no\n"
                f"AuthorizedKeysFile {folder}/user.key.pub\nAuthenticationMethods publickey\nUsePAM yes\n"
            )
        (folder / "ssh_config").write_text(
            f"IdentityFile {folder}/user.key\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n"
            f"UserKnownHostsFile {folder}/known_hosts\nConnectTimeout 10\n"
        )
        Path(self.ssh).write_text(f'#!/bin/sh\nexec ssh -F {shlex.quote(str(folder))}/ssh_config "$@"\n')
        os.chmod(self.ssh, 0o755)

    def _boot(self, host):
        # The outer /proc tells the shell its outer id. Bash, unlike dash, reaps orphans while it reads.
        script = """
            read -r pid _ < /proc/self/stat
            mount -t proc proc /proc
            mount -t tmpfs -o mode=755 run /run
            mkdir /run/sshd
            for file in "$1"/etc/*; do mount --bind "$file" "/etc/${file##*/}"; done
            hostname "$0"
            ip link set lo up
            echo "$pid"
            read -r _
        """
        holder = self._holders[host] = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", "--pid", "--fork", "bash", "-ec", script, host, self.folder],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True,
        )  # fmt: skip
        answer = holder.stdout.readline().strip()
        assert answer.isdigit(), f"could not make a test host (a container needs --privileged): {answer}"
        self._first_pids[host] = int(answer)

    def _connect(self):
        self._ip(MASTER, "link add eth0 type bridge")
        for host in WORKERS:
            self._ip(MASTER, f"link add {host} type veth peer name eth0 netns {self._first_pids[host]}")
            self._ip(MASTER, f"link set {host} master eth0")
            self._ip(MASTER, f"link set {host} up")
        for host, address in ADDRESSES.items():
            self._ip(host, f"address add {address}/24 dev eth0")
            self._ip(host, "link set eth0 up")

    def _ip(self, host, arguments):
        run("nsenter", f"--target={self._first_pids[host]}", "--net", "ip", *arguments.split())


def _pid_namespace(pid):
    try:
        return os.readlink(f"/proc/{pid}/ns/pid")
    except OSError:
        return None
