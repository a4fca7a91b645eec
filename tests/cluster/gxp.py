"""A private GXP session over the test hosts, with the `gxpc` and Python 2.7 that are on PATH."""

import os
import shutil
import signal

from tests.support import make_command


class Gxp:
    def __init__(self, hosts):
        self.hosts = hosts
        # GXP keeps its sockets in /tmp/gxp-$USER-$GXP_TMP_SUFFIX, and takes any session there for its own.
        self.environment = hosts.environment | {"GXP_TMP_SUFFIX": hosts.folder.name}
        self.sockets = f"/tmp/gxp-root-{hosts.folder.name}"

    def connect(self, workers=None):
        workers = workers or self.hosts.names
        remote = f"GXP_TMP_SUFFIX={self.hosts.folder.name} %cmd%"
        self.gxpc("rsh", "testssh", self.hosts.ssh, "%target%", remote)
        self.gxpc("use", "testssh", self.hosts.master, "node")
        self.gxpc("explore", "--python", shutil.which("python"), *workers)
        assert sorted(self.gxpc("e", "hostname").stdout.split()) == [self.hosts.master, *workers]

    def disconnect(self):
        self.gxpc("quit")

    def make_command(self, wrapper="", **variables):
        return ["gxpc", *make_command("-j8", **variables, **({"RUN": wrapper} if wrapper else {}))]

    def give_up_on(self, host, make):
        """GXP waits for ever on a dead worker's jobs, so the user presses Ctrl-C."""
        os.killpg(make.pid, signal.SIGINT)
        make.wait(60)

    def gxpc(self, *words):
        return self.hosts.run(self.hosts.master, "gxpc", *words, env=self.environment)
