#!/usr/bin/python3
"""Scores fleet judgement on a seeded, simulated fleet with injected faults, and times
`vitals outliers` on a real collector that holds as many nodes. See docs/peers.md.

Example:
  tests/bench/peers.py --build build --seeds 101 102 103
"""

import argparse
import collections
import json
import random
import statistics
import subprocess
import sys
import time

import rig

TARGET = 0.99
TARGET_MS = 100


def score(arguments: argparse.Namespace) -> list[bool]:
    runs = len(arguments.seeds)
    print(f"Simulated: {arguments.nodes} nodes of three types for {arguments.days} days, "
          f"seeds {arguments.seeds}", flush=True)
    total: dict[str, float] = collections.defaultdict(float)
    for seed in arguments.seeds:
        output = subprocess.check_output(
            [arguments.build / "tests/bin/score_peers", str(seed), str(arguments.nodes),
             str(arguments.days)], text=True)
        for name, value in map(str.split, output.splitlines()):
            total[name] += float(value)

    found = total["faults"] - total["missed"]
    named = found + total["mistaken"]
    met = [rig.verdict(name, f"{found / count:.4f} ({found:.0f} of {count:.0f})", str(TARGET),
                       found / count >= TARGET)
           for name, count in (("recall", total["faults"]), ("precision", named))]
    met += [rig.verdict(name, f"{total[key]:.0f}", str(wanted), total[key] == wanted)
            for name, key, wanted in (("good nodes called unhealthy", "condemned", 0),
                                      ("30% slow, never unhealthy", "spared", 0),
                                      ("repairs not cleared", "uncleared", 0),
                                      ("shared causes found", "shared_cause_found", runs),
                                      ("other incidents", "other_incidents", 0))]
    mean = {name: value / runs for name, value in total.items()}
    print(f"  a run judges {mean['figures'] / 1e6:.1f} million figures in "
          f"{mean['judging_seconds']:.1f} s of CPU and holds {mean['heap_bytes'] / 1e6:.0f} MB; "
          f"its state is {mean['saved_bytes'] / 1e6:.0f} MB, encoded in "
          f"{mean['saving_seconds']:.2f} s and restored in {mean['restoring_seconds']:.2f} s")
    return met


def report(node: int, noise: random.Random) -> str:
    """Eight GPUs and their pairs. Every twentieth node has a GPU that is 15% slow."""
    places = [(category, gpu, "") for category in ("GPU_BW_HTD", "GPU_BW_DTH") for gpu in range(8)]
    places += [("GPU_BW_P2P", gpu, f"gpu{peer}") for gpu in range(8) for peer in range(8)
               if peer != gpu]
    return json.dumps({"node": f"gpu{node}", "hardware": "8x H100", "measurements": [
        {"category": category, "name": "bandwidth", "device": f"gpu{gpu}", "peer": peer,
         "value": noise.gauss(1, 0.005) * (
             370 if peer else 46.75 if (node % 20, gpu) == (0, 3) else 55)}
        for category, gpu, peer in places]}) + "\n"


def time_outliers(arguments: argparse.Namespace) -> bool:
    harness, collectors = (
        rig.harness(arguments.build, name) for name in ["harness", "collector_harness"])
    print(f"A real collector with {arguments.nodes} imported nodes", flush=True)
    noise = random.Random(1)
    with rig.scratch() as work, collectors.Collector(work / "collector") as collector:
        (work / "fleet.json").write_text(
            "".join(report(node + 1, noise) for node in range(arguments.nodes)))
        harness.Agent(work / "node").run(
            "import", *collector.start().flags(), work / "fleet.json", timeout=600)
        times = []
        for _ in range(22):
            start = time.perf_counter()
            result = collector.vitals("outliers")
            times.append(1e3 * (time.perf_counter() - start))
            if f" on {arguments.nodes // 20} nodes\n" not in result.stdout:
                sys.exit(f"not the slow nodes: {result.stdout[:200]}{result.stderr}")
    print(f"  straight after the import: {times.pop(0):.0f} ms")
    return rig.verdict("`vitals outliers`", f"median {statistics.median(times):.0f} ms, worst "
                       f"{max(times):.0f} ms of {len(times)}", f"{TARGET_MS} ms",
                       statistics.median(times) <= TARGET_MS)


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103],
                        help="those under 100 are for tuning")
    parser.add_argument("--nodes", type=int, default=4000)
    parser.add_argument("--days", type=int, default=30)
    arguments = parser.parse_args()
    return not all([*score(arguments), time_outliers(arguments)])


if __name__ == "__main__":
    sys.exit(main())
