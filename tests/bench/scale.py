#!/usr/bin/python3
"""Measures one collector with 15,000 connected agents and 5 million stored reports.

Each simulated agent has the real spool and uplink and its own TLS connection, and reports every
30 s. They all share the machine with the collector, at the lowest priority, and need some 9 GB.
The restart follows a kill -9.

Example:
  tests/bench/scale.py --build build
"""

import os
import statistics
import sys
import time
from typing import Any

import rig

INTERVAL_MS = 30000
FAULTS = 200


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


def time_restart(collector: Any, load: Any, nodes: int) -> list[bool]:
    collector.kill()
    start = time.perf_counter()
    collector.start()
    serving = time.perf_counter() - start
    while (streams := collector.metric("agent_streams", "/metrics/light")) < nodes:
        if time.perf_counter() - start > 600:
            sys.exit(f"only {streams} agents came back")
        time.sleep(2)
    back = time.perf_counter() - start
    print(f"  meanwhile the collector took {rig.cpu_seconds(collector.process.pid):.0f} s of CPU")
    load.do("settle")
    silent = sum(event["kind"] == "silent" for event in collector.rows("events"))
    return [rig.verdict("restart, to serving", f"{serving:.2f} s", "3 s", serving <= 3),
            rig.verdict("all agents back", f"{back:.0f} s, {silent} flagged silent", "90 s, none",
                        back <= 90 and not silent)]


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--nodes", type=int, default=15000)
    parser.add_argument("--reports", type=int, default=5_000_000)
    arguments = parser.parse_args()
    nodes = arguments.nodes
    collectors, loads = (rig.harness(arguments.build, name)
                         for name in ["collector_harness", "simulated_load"])
    print(f"One collector, {nodes} simulated agents and {arguments.reports} stored reports")
    with rig.scratch() as work, collectors.Collector(work / "collector") as collector:
        with loads.Load(work, nodes, collector.start().address, collector.admin) as load:
            load.do("fill", -(-arguments.reports // nodes))
            collector.vitals("forget", f"gpu[00001-{nodes:05}]")  # Or they would go silent.
            collector.stop()
            pid = collector.start().process.pid
            os.sched_setscheduler(load.process.pid, os.SCHED_IDLE, os.sched_param(0))
            load.do("steady", INTERVAL_MS)
            load.do("connect")
            time.sleep(INTERVAL_MS / 1000)
            each = rig.resident_mb(pid) * 1000 / nodes
            connected = collector.metric("agent_streams", "/metrics/light") == nodes
            met = [rig.verdict("memory", f"{each:.0f} KB an agent, all told", "200 KB",
                               each <= 200 and connected),
                   time_nodes(collector, nodes), time_faults(load),
                   *time_restart(collector, load, nodes)]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
