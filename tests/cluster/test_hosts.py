"""The test hosts themselves."""

import os

import pytest

from tests.cluster.hosts import Hosts, wait_until


def test_ssh_reaches_each_worker_under_its_own_name(hosts):
    for source in hosts.master, hosts.names[0]:
        assert [hosts.run(source, hosts.ssh, host, "hostname").stdout.strip() for host in hosts.names] == hosts.names


def test_killing_a_host_spares_the_others(hosts):
    victim, other = hosts.names[:2]
    session = hosts.start(hosts.master, hosts.ssh, victim, "sleep 100", log="ssh.log")
    wait_until(lambda: "sleep" in hosts.programs(victim), "the command")
    hosts.kill(victim)
    assert session.wait(30) == 255
    hosts.run(hosts.master, hosts.ssh, victim, "true", status=255)
    hosts.run(hosts.master, hosts.ssh, other, "true")


def test_a_failure_leaves_no_process(cluster, tmp_path):
    with pytest.raises(ZeroDivisionError), Hosts(tmp_path) as hosts:
        hosts.run(hosts.master, hosts.ssh, hosts.names[0], "setsid -f sleep 100 >/dev/null 2>&1")
        pids = [pid for host in hosts.names for pid in hosts.processes(host)]
        raise ZeroDivisionError
    assert len(pids) > len(hosts.names)
    assert not [pid for pid in pids if os.path.exists(f"/proc/{pid}")]
