#!/usr/bin/python3
"""Measures values stored per CPU-second, beside VictoriaMetrics and Prometheus.

Simulated 8-GPU nodes send 200 values a report, each node over a connection of its own: to the
collector by the agent's own spool and uplink over TLS, and to the peers by remote write over plain
HTTP. The collector syncs each report to disk before it answers, and the peers do not. Connecting
and each store's first sight of a series are left out.

Example:
  tests/bench/ingest.py --build build
"""

import dataclasses
import pathlib
import sys
import time
from typing import Any

import rig

ROUND_MS = 4000
ROUNDS = 5
BACKLOG = 60  # Half an hour's reports.
LINGER_SECONDS = 3  # For the work that a store leaves until after it has answered.


@dataclasses.dataclass
class Rates:
    live: float
    backlog: float


def measure(name: str, pid: int, load: Any, values_per_round: int) -> Rates:
    def per_cpu_second(commands: list[tuple[str, int]], rounds: int) -> float:
        before = rig.cpu_seconds(pid)
        for command in commands:
            load.do(*command)
        time.sleep(LINGER_SECONDS)
        return rounds * values_per_round / (rig.cpu_seconds(pid) - before)

    load.do("connect")
    per_cpu_second([("round", ROUND_MS)], 1)
    live = per_cpu_second([("round", ROUND_MS)] * ROUNDS, ROUNDS)
    load.do("queue", BACKLOG)
    rates = Rates(live, per_cpu_second([("drain", 0)], BACKLOG))
    print(f"  {name:28} {rates.live / 1e6:.2f} M live, {rates.backlog / 1e6:.2f} M from a backlog",
          flush=True)
    return rates


def size_of(folder: pathlib.Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("vitals.db*"))


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--nodes", type=int, default=2000)
    arguments = parser.parse_args()
    nodes = arguments.nodes
    collectors, loads, stores = (rig.harness(arguments.build, name) for name in [
        "collector_harness", "simulated_load", "telemetry_stores"])
    values = nodes * loads.VALUES_PER_REPORT
    rounds = 2 + ROUNDS + BACKLOG
    print(f"Values per CPU-second, from {nodes} simulated nodes")
    with rig.scratch() as work:
        with collectors.Collector(work / "collector") as collector:
            credentials = collector.start().issue("node", f"gpu[00001-{nodes:05}]")
            with loads.Load(work, nodes, collector.address, credentials) as load:
                own = measure("Vitals", collector.process.pid, load, values)
            if collector.metric('reports_total{outcome="stored"}') != nodes * rounds:
                sys.exit("the collector did not store every report")
            collector.stop()
            per_value = size_of(collector.data) / (values * rounds)
        peers = {}
        for kind in (stores.VictoriaMetrics, stores.Prometheus):
            with kind(work / kind.__name__) as store:
                with loads.Load(work, nodes, store.start().write_url) as load:
                    peers[kind] = measure(kind.__name__, store.process.pid, load, values)
                stored = store.values('sum(count_over_time(gpu_power_draw_watts[2h]))')[None]
                if stored != nodes * 8 * rounds:
                    sys.exit(f"{kind.__name__} did not store every sample")
    best = peers[stores.VictoriaMetrics]
    live, backlog = own.live / best.live, own.backlog / best.backlog
    return not all([
        rig.verdict("live", f"{live:.1f} times VictoriaMetrics", "2", live >= 2),
        rig.verdict("from a backlog", f"{backlog:.1f} times", "6", backlog >= 6),
        rig.verdict("disk per value", f"{per_value:.2f} bytes", "2", per_value <= 2)])


if __name__ == "__main__":
    sys.exit(main())
