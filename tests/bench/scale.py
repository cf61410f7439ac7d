#!/usr/bin/python3
"""Measures one collector with 15,000 connected agents and 5 million stored reports.

Each simulated agent has the real spool and uplink and its own TLS connection, and reports every
30 s. They all share the machine with the collector, and need some 9 GB.

The restart follows a kill -9. The agents' own side of 15,000 handshakes would outlast their
patience on so few cores, so their processes are then held, and let go a thousand agents at a time.

Example:
  tests/bench/scale.py --build build
"""

import contextlib
import signal
import statistics
import sys
import time
from typing import Any, Callable

import rig

INTERVAL_MS = 30000
FAULTS = 200
GROUP = 500  # Agents in one process.


def time_nodes(collector: Any, nodes: int) -> bool:
    times = []
    for _ in range(11):
        start = time.perf_counter()
        result = collector.vitals("nodes")
        times.append(time.perf_counter() - start)
        if result.returncode != 0 or str(nodes) not in result.stdout:
            sys.exit(result.stdout + result.stderr)
    median = statistics.median(times)
    return rig.verdict("`vitals nodes`", f"{median * 1e3:.0f} ms", "200 ms", median <= 0.2)


def time_faults(load: Any) -> bool:
    times = load.do("faults", FAULTS)
    p99 = statistics.quantiles(times, n=100, method="inclusive")[98]
    return rig.verdict(
        "a fault, to its verdict",
        f"median {statistics.median(times) * 1e3:.1f} ms, p99 {p99 * 1e3:.1f} ms of {FAULTS}",
        "80 ms", p99 <= 0.08)


def two_at_a_time(groups: list[Any], command: str, then: Callable[[Any], Any]) -> None:
    for index in range(len(groups) + 2):
        if index >= 2:
            groups[index - 2].wait()
            then(groups[index - 2])
        if index < len(groups):
            groups[index].process.send_signal(signal.SIGCONT)
            groups[index].start(command)


def time_restart(collector: Any, groups: list[Any], nodes: int) -> list[bool]:
    for group in groups:
        group.do("steady", 0)
        group.process.send_signal(signal.SIGSTOP)
    agents = -sum(rig.cpu_seconds(group.process.pid) for group in groups)
    collector.kill()
    start = time.perf_counter()
    collector.start()
    serving = time.perf_counter() - start
    two_at_a_time(groups, "round", lambda _: None)
    back = time.perf_counter() - start
    agents += sum(rig.cpu_seconds(group.process.pid) for group in groups)
    print(f"  coming back took {rig.cpu_seconds(collector.process.pid):.0f} s of CPU in the "
          f"collector, and {agents:.0f} s in the agents")
    if collector.metric("agent_streams", "/metrics/light") != nodes:
        sys.exit("not every agent came back")
    silent = sum(event["kind"] == "silent" for event in collector.rows("events"))
    return [rig.verdict("restart, to serving", f"{serving:.2f} s", "3 s", serving <= 3),
            rig.verdict("all agents back", f"{back:.0f} s, {silent} flagged silent", "90 s, none",
                        back <= 90 and not silent)]


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--nodes", type=int, default=15000, help=f"a multiple of {GROUP}")
    parser.add_argument("--reports", type=int, default=5_000_000)
    arguments = parser.parse_args()
    nodes = arguments.nodes
    collectors, loads = (rig.harness(arguments.build, name)
                         for name in ["collector_harness", "simulated_load"])
    print(f"One collector, {nodes} simulated agents and {arguments.reports} stored reports",
          flush=True)
    with rig.scratch() as work, contextlib.ExitStack() as running:
        collector = running.enter_context(collectors.Collector(work / "collector")).start()
        with loads.Load(work, nodes, collector.address, collector.admin) as filler:
            filler.do("fill", -(-arguments.reports // nodes))
        collector.vitals("forget", f"gpu[00001-{nodes:05}]")  # Or they would go silent.
        collector.stop()
        pid = collector.start().process.pid
        groups = [running.enter_context(
            loads.Load(work, GROUP, collector.address, collector.admin, first=first))
            for first in range(1, nodes, GROUP)]
        two_at_a_time(groups, "connect", lambda group: group.do("steady", INTERVAL_MS))
        time.sleep(INTERVAL_MS / 1000)
        each = rig.resident_mb(pid) * 1000 / nodes
        connected = collector.metric("agent_streams", "/metrics/light") == nodes
        met = [rig.verdict("memory", f"{each:.0f} KB an agent, all told", "200 KB",
                           each <= 200 and connected),
               time_nodes(collector, nodes), time_faults(groups[0]),
               *time_restart(collector, groups, nodes)]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
