"""A node and a collector in network namespaces of their own, with faults between them."""

import os
import random
import time

import pytest

from audited_node import AuditedNode
from collector_harness import Collector
from harness import missing, run, wait_for


class Host:
    def __init__(self, role):
        self.name = f"vitals-{role}-{os.getpid()}"
        self.prefix = ["ip", "netns", "exec", self.name]

    def do(self, *argv):
        result = run(*self.prefix, *argv)
        assert result.returncode == 0, result.stderr

    def receive(self, rule):
        """What becomes of the packets from the other host."""
        self.do("nft", "add table inet fault; "
                "add chain inet fault in { type filter hook input priority 0; }; "
                f"flush chain inet fault in; add rule inet fault in iifname eth0 {rule}")


class DistantCollector(Collector):
    def __init__(self, folder, host):
        super().__init__(folder)
        self.host, self.address = host, "192.0.2.2:7447"

    def argv(self, *arguments):
        return self.host.prefix + super().argv(*arguments)

    def vitals_argv(self, *arguments, **options):
        return self.host.prefix + super().vitals_argv(*arguments, **options)


@pytest.fixture
def hosts():
    near, far = Host("node"), Host("collector")
    try:
        for host in (near, far):
            if run("ip", "netns", "add", host.name).returncode != 0:
                missing("cannot make a network namespace")
        near.do("ip", "link", "add", "eth0", "type", "veth", "peer", "name", "eth0",
                "netns", far.name)
        for number, host in enumerate((near, far), 1):
            host.do("ip", "address", "add", f"192.0.2.{number}/24", "dev", "eth0")
            for link in ("lo", "eth0"):
                host.do("ip", "link", "set", link, "up")
        yield near, far
    finally:
        for host in (near, far):
            run("ip", "netns", "delete", host.name)


@pytest.mark.parametrize("rounds, longest", [(1, 1), pytest.param(3, 40, marks=pytest.mark.full)])
def test_partitions_and_resets(tmp_path, hosts, rounds, longest):
    near, far = hosts
    reset = "meta l4proto tcp tcp flags & rst == 0 reject with tcp reset"
    faults = [[(far, "drop")],
              [(near, "drop"), (near, reset)],  # The acknowledgements are lost.
              [(far, reset)]]
    if rounds > 1:
        faults.append([(far, "numgen random mod 100 < 30 drop")])
    lengths = random.Random(rounds)
    with DistantCollector(tmp_path / "collector", far) as collector:
        collector.start()
        with AuditedNode(tmp_path / "n1", collector, prefix=near.prefix) as node:
            node.start().wait_for()
            for number, fault in enumerate(faults * rounds):
                for host, rule in fault:
                    host.receive(rule)
                    node.spool_some()
                if number == 1:
                    node.gpus.xid(1, 79)
                time.sleep(lengths.uniform(0, longest / 2))
                for host in hosts:
                    host.receive("accept")
                newest = node.spooled()[-1]
                wait_for(lambda: newest in node.stored(), timeout=90)
            assert node.log().count("connected to") >= 2
            node.wait_for(("xid-79", "gpu1"))
            spooled, stored = node.settle()
            assert stored == spooled
            assert node.codes_ever_raised() == ["xid-79"]
