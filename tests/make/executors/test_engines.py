"""The recipes under stand-ins for GXP and Slurm. tests/cluster runs the real ones."""

import os
import re
import shlex
from pathlib import Path

import pytest

from perceptron.core.errors import UserError
from perceptron.run.driver import launchers_of
from tests.make.runs import settings_of
from tests.support import ENVIRONMENT, make, make_command, run, tagged_text, write

HOSTS = ["node1", "node2", "node08", "node10", "node20", "big-1", "big-1-b"]
JOB = {"INPUT": "input.txt", "DEV": "input.txt", "TEST": "input.txt", "SHARD": 2, "ITER": 1}
JOBS = ["partitions", "shard.1", "shard.2", "change.1.1", "change.1.2", "dev.1", "test.1"]
MERGES = ["totals", "schema", "state.0", "state.1", "model.1"]

# As GXP's shell: a line that starts with === stays on the master, and any other has no environment or input.
GXP_SHELL = """
case $2 in ===*) exec /bin/sh -c "${2#===}";; esac
printf '%s\\n' "$2" >>"$LEDGER"
[ -z "$BLIND" ] || exit 1
exec env -i PATH=/nowhere PYTHONPATH="$GXP_DIR" /bin/sh -c "$2" </dev/null
"""
GXPC = """
for host in $HOSTS; do
    case $2 in
    test*) [ "$host" != "$BLIND" ] || echo "$host";;
    *) GXP_HOSTNAME=$host GXP_GUPID=$host-me-2020-01-02-03-04-05-678 sh -c "$2";;
    esac
done
"""
SRUN = """
printf '%s\\n' "$*" >>"$LEDGER"
while :; do case $1 in -w|-x) shift 2;; -*) shift;; *) exec "$@";; esac; done
"""


@pytest.fixture(autouse=True)
def stand_ins(in_own_folder, monkeypatch):
    """Puts them on PATH, and gives the environment for a make."""
    folder = Path("stand-ins").resolve()
    folder.mkdir()
    hosts = "printf '%s\\n' $HOSTS"
    for name, code in {"mksh": GXP_SHELL, "gxpc": GXPC, "srun": SRUN, "scontrol": hosts, "sinfo": hosts}.items():
        Path(write(folder / name, f"#!/bin/sh\n{code}")).chmod(0o755)
    write(folder / "gxp.mk", f"SHELL={folder}/mksh\nGXP_MAKE_LOCAL_EXEC====\n")
    write(folder / "perceptron.py", "raise SystemExit('PYTHONPATH was used')")
    write("input.txt", tagged_text(20))
    variables = {"PATH": f"{folder}:{os.environ['PATH']}", "HOSTS": " ".join(HOSTS), "GXP_DIR": str(folder)}
    variables |= {"LEDGER": os.path.abspath("ledger"), "SLURM_JOB_NODELIST": "all"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("GXP_MAKELEVEL", raising=False)
    return ENVIRONMENT | variables


@pytest.fixture
def gxp(stand_ins):
    return stand_ins | {"GXP_MAKELEVEL": "1", "MAKEFILES": stand_ins["GXP_DIR"] + "/gxp.mk"}


def train(environment, status=0, **variables):
    return run(*make_command(**JOB | variables), env=environment, status=status)


def job_of(command):
    """Its name, less the part that depends on the data."""
    return re.sub(r"-\w+", "", re.search(r"--output=\S+/(\S+)", command)[1])


def assert_only_merges_have(pin):
    commands = Path("ledger").read_text().splitlines()
    assert sorted(job_of(command) for command in commands if pin in command) == sorted(MERGES)
    assert sorted(job_of(command) for command in commands if pin not in command) == sorted(JOBS)


def assert_same_as_local():
    make(**JOB, WORK="local", OUTPUT="local.mp")
    assert Path("output.mp").read_bytes() == Path("local.mp").read_bytes()


def launchers(launcher, merge_on):
    return launchers_of(settings_of(RUN=launcher, MERGE_ON=merge_on))


def slurm_hosts(merge_on):
    _, flag, hosts = shlex.split(launchers("srun", merge_on).merge)[-3:]
    return [host for host in HOSTS if (host in hosts.split(",")) == (flag == "-w")]


def gxp_hosts(merge_on):
    pattern = launchers(None, merge_on).after_merge.removeprefix("# aff: name=")
    return [host for host in HOSTS if re.match(pattern, f"{host}-me-2020-01-02-03-04-05-678")]


def test_gxp_gets_every_job_and_each_runs_with_no_environment(gxp):
    train(gxp, MERGE_ON="node2", WORK="it's #1 $a; 日本")
    assert_only_merges_have("# aff: name=(node2")
    assert_same_as_local()


def test_srun_gets_every_job_and_its_flags_come_before_a_wrapper(stand_ins):
    train(stand_ins, RUN="srun -N1 env -i", MERGE_ON="node2")
    assert_only_merges_have("-w node2 -N1 env -i")
    assert_same_as_local()


def test_a_worker_that_cannot_see_work_is_named(gxp):
    said = train(gxp | {"BLIND": "node2"}, status=2).stderr
    assert f"cannot see WORK ({os.path.abspath('work')})" in said
    assert "in splitting the input, on node2" in said


def test_a_pattern_that_matches_no_host_starts_nothing(gxp):
    assert "matches none of the hosts, which are big-1, " in train(gxp, status=2, MERGE_ON="huge").stderr
    assert not os.path.exists("ledger") and not os.path.exists("work")


@pytest.mark.parametrize("hosts_for", [slurm_hosts, gxp_hosts])
@pytest.mark.parametrize(
    ("merge_on", "hosts"),
    [
        ("node1", "node1"),
        ("node1.*", "node1 node10"),
        ("big", "big-1 big-1-b"),
        ("big-1$", "big-1"),
        ("node2,big-1-b", "node2 big-1-b"),
        ("node2|node10", "node2 node10"),
        ("node[12]", "node1 node2"),
        ("node[08-12]", "node08 node10"),
        ("node[1,20],big-1$", "node1 node20 big-1"),
        (r"node\d{2,3}", "node08 node10 node20"),
    ],
)
def test_merge_on_means_the_same_hosts_under_both(monkeypatch, hosts_for, merge_on, hosts):
    monkeypatch.setenv("GXP_MAKELEVEL", "1")
    assert hosts_for(merge_on) == hosts.split()


def test_outside_an_allocation_the_hosts_are_the_whole_cluster(monkeypatch):
    monkeypatch.delenv("SLURM_JOB_NODELIST")
    write("stand-ins/scontrol", "#!/bin/sh\nexit 1")
    assert slurm_hosts("big") == ["big-1", "big-1-b"]


@pytest.mark.parametrize(
    ("launcher", "merge_on", "message"),
    [
        (None, "node[", "not a valid regular expression"),
        (None, "a)(b", "not a valid regular expression"),
        (None, "node[3-1]", "runs backwards"),
        (None, "node1 node2", "separate several by commas"),
        (None, "node1,", "would match every host"),
        ("srun", "ode", "matches none of the hosts"),
        ("srun --exclude=node1", "node2", "--exclude in RUN would override it"),
        ("srun 'a", None, "No closing quotation"),
        ("A=1 srunn -n1", None, "there is no program srunn"),
    ],
)
def test_a_bad_setting_is_refused(launcher, merge_on, message):
    with pytest.raises(UserError, match=message):
        launchers(launcher, merge_on)


def test_an_engine_that_fails_is_quoted():
    write("stand-ins/scontrol", "#!/bin/sh\necho no controller >&2; exit 1")
    with pytest.raises(UserError, match="could not ask scontrol about the hosts: no controller"):
        launchers("srun", "node1")


def test_merge_on_with_no_engine_is_a_warning(capsys):
    assert set(launchers(None, "node1")) == {""}
    assert "MERGE_ON has an effect only" in capsys.readouterr().err
