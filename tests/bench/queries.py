#!/usr/bin/python3
"""Measures the operator's queries on a real collector that holds a simulated fleet's past.

tests/rigs/history/main.cc describes the fleet. Each time is of the whole `vitals` process. pandas
gets the samples as a CSV file, already labelled with their phases, and is timed from reading it
to having the table.

Example:
  tests/bench/queries.py --build build
"""

import concurrent.futures
import io
import json
import math
import pathlib
import statistics
import subprocess
import sys
import time
from typing import Any, Callable

import rig

QUERY_SECONDS = 0.1
TIMES_FASTER = 3
MOST_GROWTH_MB = 300
MOST_INGEST_SECONDS = 0.1
SAMPLES_A_ROUND = 47


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def ask(collector: Any, *arguments: str) -> tuple[float, str]:
    seconds, result = timed(lambda: collector.vitals(*arguments, timeout=600))
    if result.returncode != 0:
        sys.exit(f"vitals {arguments}: {result.stderr}")
    return seconds, result.stdout


def quick_queries(collector: Any, trials: int) -> bool:
    met = True
    for command, wanted in [("nodes", "healthy"), ("node gpu0010", "gpu7"),
                            ("node gpu0010 --evidence", "NVRM"), ("outliers", "gpu0001"),
                            ("offenders", "xid-79"), ("blame 1", "--exclude=gpu[0010,"),
                            ("blame 2", "points at gpu0007")]:
        runs = [ask(collector, *command.split()) for _ in range(trials)]
        if wanted not in runs[-1][1]:
            sys.exit(f"vitals {command} does not show {wanted}: {runs[-1][1][:1000]}")
        times = [seconds for seconds, _ in runs]
        met &= rig.verdict(
            f"`{command}`",
            f"median {statistics.median(times) * 1000:.0f} ms, worst {max(times) * 1000:.0f} ms "
            f"of {trials}", f"{QUERY_SECONDS * 1000:.0f} ms",
            statistics.median(times) <= QUERY_SECONDS)
    return met


def pandas_table(pandas: Any, samples: pathlib.Path, keys: list[str]) -> Any:
    """The quickest way that was found; `describe` is several times slower."""
    frame = pandas.read_csv(samples, usecols=[*keys, "utilization"],
                            dtype=dict.fromkeys(keys, "category"))
    groups = frame.groupby(keys, observed=True)["utilization"]
    return groups.agg(["mean", "min", "max"]).join(groups.quantile([0.5, 0.95, 0.99]).unstack())


def peak_growth_mb(pid: int, work: Callable[[], Any]) -> float:
    pathlib.Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the high-water mark.
    before = rig.resident_mb(pid)
    work()
    status = pathlib.Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6 - before


def stats(collector: Any, pandas: Any, samples: pathlib.Path, trials: int) -> bool:
    growth = peak_growth_mb(collector.process.pid, lambda: ask(collector, "stats", "--by", "phase"))
    met = rig.verdict("the memory of `stats`", f"{growth:.0f} MB more in the collector",
                      f"{MOST_GROWTH_MB} MB", growth <= MOST_GROWTH_MB)
    for command, keys in [("stats", ["Resource", "nodeID"]),
                          ("stats --by phase", ["Resource", "Training_phase", "nodeID"])]:
        ours = [ask(collector, *command.split(), "--format", "csv") for _ in range(trials)]
        theirs = [timed(lambda: pandas_table(pandas, samples, keys)) for _ in range(trials)]
        table = pandas.read_csv(io.StringIO(ours[0][1]), index_col=keys)
        wanted = theirs[0][1]
        error = abs(table.loc[list(wanted.index)].to_numpy() - wanted.to_numpy()).max()
        if len(table) != len(wanted) or not error <= 1e-9:
            sys.exit(f"the tables differ, by {error}")
        seconds, peer = (statistics.median(run[0] for run in runs) for runs in (ours, theirs))
        met &= rig.verdict(
            f"`{command}`",
            f"{seconds:.2f} s against {peer:.2f} s for pandas {pandas.__version__}, "
            f"{peer / seconds:.1f}x", f"{TIMES_FASTER}x", peer / seconds >= TIMES_FASTER)
    return met


def ingest(collector: Any, agent: Any, line: pathlib.Path) -> bool:
    """Times a whole `vitals-agent import`, which ends with the collector's acknowledgement."""
    def deliver() -> float:
        seconds, result = timed(lambda: collector.deliver(agent, "probe", line))
        if result.returncode != 0 or result.stderr:
            sys.exit(f"the import failed: {result.stderr}")
        return seconds

    quiet = [deliver() for _ in range(30)]
    busy = []
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        for command in [["stats", "--by", "phase"], ["replay", "--policy", agent.config]]:
            query = pool.submit(ask, collector, *command)
            while not query.done():
                busy.append(deliver())
                time.sleep(0.02)
            print(f"  `{command[0]}` took {query.result()[0]:.1f} s meanwhile")
    return rig.verdict(
        "a delivery during a query",
        f"median {statistics.median(busy) * 1000:.0f} ms, worst {max(busy) * 1000:.0f} ms of "
        f"{len(busy)}; with none, {statistics.median(quiet) * 1000:.0f} and "
        f"{max(quiet) * 1000:.0f} ms",
        f"{MOST_INGEST_SECONDS * 1000:.0f} ms more at worst",
        max(busy) <= max(quiet) + MOST_INGEST_SECONDS)


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("--nodes", type=int, default=4000)
    parser.add_argument("--samples", type=int, default=10_000_000)
    parser.add_argument("--trials", type=int, default=3, help="of stats; 7 times as many of others")
    arguments = parser.parse_args()
    harness, collectors, fake, pandas, daemon = (
        rig.harness(arguments.build, name)
        for name in ["harness", "collector_harness", "fake_gpus", "pandas", "daemon"])
    rounds = math.ceil(arguments.samples / arguments.nodes / SAMPLES_A_ROUND)
    print(f"Queries on {arguments.nodes} simulated nodes, with "
          f"{rounds * arguments.nodes * SAMPLES_A_ROUND:,} samples", flush=True)
    with rig.scratch() as work, collectors.Collector(work / "collector") as collector:
        gpus = fake.FakeGpus(work / "gpus")
        daemon.add_links(fake, gpus)
        agent = harness.Agent(work / "node")
        records, samples = work / "report.json", work / "samples.csv"
        records.write_text(json.dumps(agent.report("check", *gpus.flags)))
        collector.start()
        subprocess.run([harness.BUILD / "tests/bin/history_simulator", str(arguments.nodes),
                        str(rounds), collector.address, collector.admin, records, samples],
                       check=True)
        harness.wait_for(lambda: collector.rows("outliers"), timeout=120)
        met = quick_queries(collector, 7 * arguments.trials)
        met &= stats(collector, pandas, samples, arguments.trials)
        met &= ingest(collector, agent, records)
    return not met


if __name__ == "__main__":
    sys.exit(main())
