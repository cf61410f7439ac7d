#!/usr/bin/python3
"""Prints the reports of a made-up fleet of 8-GPU nodes, for `vitals-agent import`.

No figure here was measured. The reports hold only records, so the verdicts are the real rules'.

Example:
  tests/rigs/demo_fleet.py --nodes 100 | vitals-agent import -
"""

import argparse
import datetime
import json
import random
import time
from typing import Any, Callable, Iterator

Report = dict[str, Any]

GPUS = [f"gpu{i}" for i in range(8)]
ADDRESSES = [f"0000:{bus}:00.0" for bus in "18 2a 3a 5d 9a ab ba db".split()]
# Category, name, devices, the usual figure, and how far nodes differ.
BENCHMARKS = [
    ("GPU_BW_HTD", "bandwidth", GPUS, 55.2, 0.004),
    ("GPU_BW_DTH", "bandwidth", GPUS, 54.6, 0.004),
    ("GPU_MEMORY_BW", "bandwidth", GPUS, 3050, 0.003),
    ("NCCL_ALL_REDUCE", "bus_bandwidth", [""], 478, 0.006),
    ("IB_WRITE_GDR", "bandwidth", [f"mlx5_ib{i}" for i in range(8)], 391, 0.004),
    ("CPU_STREAM", "triad", [""], 412000, 0.01)]
RESOURCES = ["cpu", "gpu", "memory", "io", "network"]
# Each phase of the past hour's job: its name, its minutes, and its use of each resource.
PHASES = [("load-data", 7, [62, 3, 35, 78, 41]), ("train", 21, [28, 94, 61, 4, 66]),
          ("checkpoint", 4, [41, 6, 64, 91, 23]), ("train", 20, [28, 94, 62, 4, 66]),
          ("evaluate", 8, [35, 57, 48, 12, 9])]


def name_of(number: int, nodes: int) -> str:
    return f"sim{number:0{len(str(nodes))}}"


def utc(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(int(seconds), datetime.timezone.utc).isoformat()


def quick_check(number: int, chance: random.Random) -> Report:
    return {"driver_version": "580.105.08", "gpus": [
        {"index": i, "uuid": f"GPU-00000000-0000-4000-8000-{number * 8 + i:012x}",
         "product_name": "NVIDIA H100 80GB HBM3", "pci_address": address,
         "memory_total_bytes": 81559 << 20, "memory_used_bytes": chance.randint(39000, 41000) << 20,
         "gpu_util_percent": chance.randint(52, 62), "temperature_celsius": chance.randint(48, 58),
         "max_operating_celsius": 87, "power_draw_watts": chance.randint(380, 440),
         "sm_clock_mhz": 1980, "ecc_volatile_correctable": 0, "ecc_volatile_uncorrectable": 0}
        for i, address in enumerate(ADDRESSES)]}


def deep_figures(chance: random.Random) -> list[Report]:
    def figure(category: str, name: str, device: str, usual: float, spread: float) -> Report:
        return {"category": category, "name": name, "device": device,
                "value": round(chance.gauss(usual, usual * spread), 2)}

    return [figure(category, name, device, usual, spread)
            for category, name, devices, usual, spread in BENCHMARKS for device in devices] + [
        figure("GPU_BW_P2P", "bandwidth", device, 372, 0.004) | {"peer": peer}
        for device in GPUS for peer in GPUS if peer != device]


def past_hour(now: float, step: int, chance: random.Random) -> Report:
    start, phases, samples = int(now) - 3600, [], []
    for name, minutes, usual in PHASES:
        end = start + 60 * minutes
        phases.append({"name": name, "start": utc(start), "end": utc(end)})
        samples += [{"category": "UTILIZATION", "name": resource, "time": utc(moment),
                     "value": round(min(100, max(0, chance.gauss(level, 2.5))), 1)}
                    for moment in range(start, end, step)
                    for resource, level in zip(RESOURCES, usual)]
        start = end
    return {"phases": phases, "measurements": samples}


def xid(number: int, text: str) -> Callable[[Report, int], None]:
    def log(report: Report, gpu: int) -> None:
        report["kernel_log"] = {"events": [
            {"kind": "xid", "number": number, "device": GPUS[gpu], "device_key": ADDRESSES[gpu],
             "count": 1, "evidence": [f"NVRM: Xid (PCI:{ADDRESSES[gpu][:-2]}): {number}, {text}"]}]}
    return log


def reading(**values: Any) -> Callable[[Report, int], None]:
    def change(report: Report, gpu: int) -> None:
        report["gpus"][gpu].update(values)
    return change


def slow(category: str, share: float) -> Callable[[Report, int], None]:
    def scale(report: Report, gpu: int) -> None:
        for figure in report.get("measurements", []):
            ends = figure["device"][-1:], figure.get("peer", "")[-1:]
            if figure["category"] == category and str(gpu) in ends:
                figure["value"] = round(figure["value"] * share, 2)
    return scale


def no_answer(report: Report, _: int) -> None:
    report["checks"] = [{"name": "infiniband", "state": "timeout", "reason": "no answer in 10s"}]


# Each fault, and on how many nodes in a thousand.
FAULTS = [(slow("GPU_BW_P2P", 0.52), 0.5), (xid(79, "GPU has fallen off the bus."), 1),
          (reading(ecc_volatile_uncorrectable=2), 0.75), (no_answer, 1),
          (slow("IB_WRITE_GDR", 0.8), 2)]


def fleet(nodes: int, now: float, light: bool) -> Iterator[Report]:
    """The same every time, but for `now`."""
    chance = random.Random(1)
    faults = [fault for fault, share in FAULTS for _ in range(max(1, round(share * nodes / 1000)))]
    faulty = dict(zip(chance.sample(range(1, nodes + 1), min(nodes, len(faults))), faults))
    hot_rack = range(nodes * 3 // 5 + 1, nodes * 3 // 5 + 1 + min(24, nodes // 8))
    for number in range(1, nodes + 1):
        node = {"node": name_of(number, nodes), "hardware": "8x NVIDIA H100 80GB HBM3"}
        report = node | quick_check(number, chance) | {"time": utc(now - chance.uniform(120, 300))}
        if not light or number in faulty or number <= 50:
            report["measurements"] = deep_figures(chance)
            yield node | past_hour(now, 15 if number in faulty else 300, chance)
        if number in faulty:
            faulty[number](report, chance.randrange(8))
            report["time"] = utc(now - chance.uniform(300, 20000))
        elif number in hot_rack:
            reading(temperature_celsius=chance.randint(87, 89))(report, chance.randrange(8))
        yield report


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--light", action="store_true",
                        help="give figures only to the faulty nodes and the first 50")
    parser.add_argument("--turn", type=int, help="print only the Nth change: one node's memory "
                        "fails, and the one before it is mended")
    arguments = parser.parse_args()
    nodes, turn = arguments.nodes, arguments.turn
    if turn is None:
        for report in fleet(nodes, time.time(), arguments.light):
            print(json.dumps(report))
        return
    for when, errors in [(turn - 1, 0), (turn, 1)]:
        number = random.Random(f"turn {when}").randint(1, nodes)
        report = {"node": name_of(number, nodes)} | quick_check(number, random.Random(turn))
        reading(ecc_volatile_uncorrectable=errors)(report, when % 8)
        print(json.dumps(report))


if __name__ == "__main__":
    main()
