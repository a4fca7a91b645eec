"""A private Slurm on the test hosts."""

from tests.cluster.hosts import wait_until
from tests.support import make_command

PROGRAMS = dict.fromkeys(["slurmctld", "slurmd"], "slurm-wlm") | dict.fromkeys(["munged", "mungekey"], "munge")
PROGRAMS |= dict.fromkeys(["salloc", "sbatch", "srun", "scontrol", "sinfo", "scancel"], "slurm-wlm")
CORES_PER_HOST = 2
_CONFIGURATION = """\
ClusterName=test
SlurmctldHost={master}
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n.spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
ReturnToService=2
NodeName={workers} Sockets=1 CoresPerSocket={cores} ThreadsPerCore=1 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES
"""


class Slurm:
    launcher = "srun -N1 -n1 --exact"

    def __init__(self, hosts):
        self.hosts = hosts
        self.folder = folder = hosts.folder / "slurm"
        self.environment = hosts.environment | {"SLURM_CONF": str(folder / "slurm.conf")}
        self.alive = list(hosts.names)
        folder.mkdir()
        workers = ",".join(hosts.names)
        configuration = _CONFIGURATION.format(master=hosts.master, folder=folder, workers=workers, cores=CORES_PER_HOST)
        (folder / "slurm.conf").write_text(configuration)
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        self._run("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        # --force accepts a socket in a folder that only root can enter.
        self._start(hosts.master, "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, "munged")
        self._start(hosts.master, "slurmctld", "-D")

    def connect(self):
        """Makes all workers ready, also those that another test killed."""
        for host in self.hosts.names:
            if "slurmd" not in self.hosts.programs(host):
                self._start(host, "slurmd", "-D", "-c")
        self.alive = list(self.hosts.names)
        wait_until(lambda: self._run("sinfo", "-h", "-o", "%T").stdout.split() == ["idle"], "Slurm's nodes")

    def disconnect(self):
        self._run("scancel", "--user=root")

    def make_command(self, wrapper="", **variables):
        tasks = CORES_PER_HOST * len(self.alive)
        make = make_command(f"-j{tasks}", RUN=f"{self.launcher} {wrapper}".strip(), **variables)
        return ["salloc", "-n", tasks, *make]

    def give_up_on(self, host, make):
        """What an administrator, or SlurmdTimeout, does about a dead node. It ends the allocation."""
        self._run("scontrol", "update", f"NodeName={host}", "State=DOWN", "Reason=killed")
        self.alive.remove(host)
        make.wait(60)

    def _run(self, *words):
        return self.hosts.run(self.hosts.master, *words, env=self.environment)

    def _start(self, host, *words):
        self.hosts.start(host, *words, log=self.folder / f"{host}-{words[0]}.log", env=self.environment)
