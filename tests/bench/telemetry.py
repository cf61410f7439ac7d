#!/usr/bin/python3
"""Measures /metrics and remote write for simulated 8-GPU nodes, with real receivers.

Each report holds a quick check's records, a deep run's figures and a utilization sample. Every node
sends a new one before each scrape, so that nothing can be answered from the scrape before.

Example:
  tests/bench/telemetry.py --build build
"""

import contextlib
import gzip
import http.client
import pathlib
import re
import signal
import statistics
import sys
import time
from typing import Any, Iterator

import daemon
import rig

TARGET_MS = 500
# By default a node gives 106 samples of its GPUs and 82 of its links a minute, and about 15 of
# utilization each 10 s.
SAMPLES_A_NODE_SECOND = (106 + 82) / 60 + 15 / 10


def figures() -> list[dict[str, Any]]:
    gpus, ports = [f"gpu{i}" for i in range(8)], [f"mlx5_{i}" for i in range(8)]
    return [
        {"category": category, "name": name, "device": device, "peer": peer, "value": value}
        for category, name, value, devices, peers in [
            ("GPU_BW_HTD", "bandwidth", 55.31, gpus, [""]),
            ("GPU_BW_DTH", "bandwidth", 54.87, gpus, [""]),
            ("GPU_BW_P2P", "bandwidth", 371.24, gpus, gpus),
            ("GPU_MEMORY_BW", "bandwidth", 3012.5, gpus, [""]),
            ("GPU_COMPUTE", "throughput", 702.13, gpus, [""]),
            ("NCCL_ALL_REDUCE", "bus_bandwidth", 480.3, [""], [""]),
            ("IB_WRITE_GDR", "bandwidth", 392.85, ports, [""]),
            ("CPU_STREAM", "triad", 412345.6, [""], [""]),
            ("UTILIZATION", "cpu", 37.3, [""], [""]),
            ("UTILIZATION", "memory", 61.9, [""], [""]),
            ("UTILIZATION", "gpu", 97, gpus, [""]),
            ("UTILIZATION", "network", 12.7, ports, [""])]
        for device in devices for peer in peers if not peer or peer != device]


def scrape(collector: Any, path: str) -> tuple[float, bytes]:
    """Asks as Prometheus does, and gives the milliseconds until the last byte."""
    start = time.perf_counter()
    connection = http.client.HTTPConnection(collector.http_address, timeout=120)
    connection.request("GET", path, headers={"Authorization": f"Bearer {collector.token()}",
                                             "Accept-Encoding": "gzip"})
    with connection.getresponse() as response:
        body = response.read()
        took = 1e3 * (time.perf_counter() - start)
        return took, gzip.decompress(body) if response.getheader("Content-Encoding") else body


def measure_scrapes(collector: Any, fleet: Any, nodes: int, trials: int) -> bool:
    first, body = scrape(collector, "/metrics")
    if body.count(b"\nvitals_gpu_p2p_bytes_per_second{") != 56 * nodes:
        sys.exit("/metrics lacks figures")
    times: dict[str, list[float]] = {"/metrics": [], "/metrics/light": []}
    cpu = 0.0
    for _ in range(trials):
        fleet.do("check")
        cpu -= rig.cpu_seconds(collector.process.pid)
        times["/metrics"].append(scrape(collector, "/metrics")[0])
        cpu += rig.cpu_seconds(collector.process.pid)
        times["/metrics/light"].append(scrape(collector, "/metrics/light")[0])
    restarts = []
    for pause in 0, 10:
        collector.stop()
        collector.start()
        time.sleep(pause)
        restarts.append(f"{scrape(collector, '/metrics')[0]:.0f} ms after {pause} s")
    series = body.count(b"\nvitals_")
    print(f"  /metrics has {series} series in {len(body) / 1e6:.0f} MB, and takes "
          f"{1e3 * cpu / trials:.0f} ms of CPU; the very first took {first:.0f} ms")
    print(f"  after a restart the first took {', and '.join(restarts)}")
    return all([rig.verdict(path, f"median {statistics.median(ms):.0f} ms, worst {max(ms):.0f} ms "
                            f"of {trials}", f"{TARGET_MS} ms", max(ms) <= TARGET_MS)
                for path, ms in times.items()])


def await_export(collector: Any) -> int:
    """Gives the samples sent, once the whole log is."""
    while True:
        text = scrape(collector, "/metrics/light")[1]
        if re.search(rb"\nvitals_export_backlog_entries\S* 0\n", text):
            return int(re.findall(rb"\nvitals_export_sent_total\S* (\d+)", text)[0])
        time.sleep(0.25)


def measure_writes(collector: Any, fleet: Any, nodes: int, rounds: int, store: Any) -> bool:
    name = type(store).__name__
    samples = -await_export(collector)  # The receiver has made its series, which is not timed.
    store.process.send_signal(signal.SIGSTOP)
    for _ in range(rounds):
        fleet.do("check")

    def clocks() -> list[float]:
        return [time.perf_counter(), *(rig.cpu_seconds(p.process.pid) for p in (collector, store))]

    before = clocks()
    store.process.send_signal(signal.SIGCONT)
    samples += await_export(collector)
    wall, ours, theirs = (now - then for now, then in zip(clocks(), before))
    time.sleep(2)
    [arrived] = store.values("sum(count_over_time(vitals_utilization_ratio{resource='cpu'}[1h]))"
                             ).values()
    if arrived != nodes * (rounds + 1):
        sys.exit(f"{name} has {arrived} samples of CPU use")
    needed = nodes * SAMPLES_A_NODE_SECOND
    return rig.verdict(
        f"writing to {name}",
        f"{samples / wall:,.0f} samples/s; {1e6 * ours / samples:.2f} us of CPU a sample, and the "
        f"receiver {1e6 * theirs / samples:.2f}",
        f"less CPU than the receiver, and over the fleet's {needed:,.0f}/s",
        ours < theirs and samples / wall > needed)


@contextlib.contextmanager
def reporting_fleet(build: pathlib.Path, nodes: int, config: str) -> Iterator[tuple[Any, Any]]:
    """A collector, and a fleet each of whose nodes has reported once."""
    harness, collectors, fake, simulation = (
        rig.harness(build, name)
        for name in ["harness", "collector_harness", "fake_gpus", "simulated_fleet"])
    with rig.scratch() as work, collectors.Collector(work / "collector") as collector:
        gpus = fake.FakeGpus(work / "gpus")
        daemon.add_links(fake, gpus)
        report = harness.Agent(work / "node").report("check", *gpus.flags)
        collector.config.write_text(config)
        with simulation.SimulatedFleet(work, collector.start(), f"gpu[1-{nodes}]",
                                       report | {"measurements": figures()}) as fleet:
            fleet.do("connect")
            yield collector, fleet


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--nodes", type=int, default=4000)
    parser.add_argument("--trials", type=int, default=7)
    parser.add_argument("--rounds", type=int, default=4, help="reports a node, for remote write")
    arguments = parser.parse_args()
    stores = rig.harness(arguments.build, "telemetry_stores")
    nodes = arguments.nodes
    print(f"Telemetry of {nodes} simulated nodes with 8 GPUs")
    with reporting_fleet(arguments.build, nodes, "") as (collector, fleet):
        met = [measure_scrapes(collector, fleet, nodes, arguments.trials)]
    for kind in stores.VictoriaMetrics, stores.Prometheus:
        with rig.scratch() as work, kind(work) as store:
            config = f'[[export.remote_write]]\nurl = "{store.write_url}"\nhttp.timeout = "10m"\n'
            store.start()
            with reporting_fleet(arguments.build, nodes, config) as (collector, fleet):
                met.append(measure_writes(collector, fleet, nodes, arguments.rounds, store))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
