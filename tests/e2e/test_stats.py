"""`vitals stats`, against pandas and from a real daemon. All samples are synthetic."""

import io
import json
import os
import random
import shutil
import subprocess

import pandas
import pytest

from fake_gpus import write
from harness import BIN, json_lines, missing, wait_for
from hooked_node import HookedNode

START = pandas.Timestamp("2026-12-01T00:00:00Z")
DEVICES = {"cpu": [None], "gpu": ["gpu0", "gpu1", "gpu2"], "network": ["eth0", "ib0"]}
# Seconds. `train` comes twice, and nothing holds 100 to 120.
PHASES = [("load", 10, 100), ("train", 120, 300), ("=eval", 300, 301), ("train", 301, 550)]
FIGURES = {"mean": "mean", "min": "min", "max": "max", "50%": "p50", "95%": "p95", "99%": "p99"}


def at(seconds):
    return (START + pandas.Timedelta(seconds=seconds)).isoformat()


def random_samples():
    draw = random.Random(6)
    rows = []
    for node in ["n1", "n2", "n10"]:
        for second in range(600):
            phase = next((name for name, start, end in PHASES if start <= second < end), None)
            for resource, devices in DEVICES.items():
                for device in devices if resource != "gpu" or node != "n2" else []:
                    value = draw.uniform(0, 100)
                    rows.append([node, second, "7" if second < 200 else "8", phase, resource,
                                 device, round(value, 1) if draw.random() < 0.8 else value])
    return pandas.DataFrame(rows, columns=[
        "nodeID", "second", "job", "Training_phase", "Resource", "device", "value"])


def report_lines(samples):
    """Some lines date their samples and some only themselves; the phases come apart, last."""
    lines = []
    for (node, job), rows in samples.groupby(["nodeID", "job"]):
        def measured(row, **more):
            return {"category": "UTILIZATION", "name": row.Resource, "device": row.device,
                    "value": row.value, **more}
        dated = rows.second % 100 > 0
        lines.append({"node": node, "job": job, "measurements": [
            measured(row, time=at(row.second)) for row in rows[dated].itertuples()]})
        lines += [{"node": node, "job": job, "time": at(second),
                   "measurements": [measured(row) for row in moment.itertuples()]}
                  for second, moment in rows[~dated].groupby("second")]
    random.Random(1).shuffle(lines)
    lines += [{"node": node, "phases": [{"name": name, "start": at(start), "end": at(end)}
                                        for name, start, end in PHASES]}
              for node in samples.nodeID.unique()]
    return "".join(json.dumps(line) + "\n" for line in lines)


def test_stats_agree_with_pandas(agent, collector):
    samples = random_samples()
    imported = agent.run("import", *collector.flags(), "-", input=report_lines(samples))
    assert imported.returncode == 0, imported.stderr
    everything = samples.second >= 0
    for flags, chosen in [
            ([], everything),
            (["--resource", "gpu,io"], samples.Resource == "gpu"),
            (["--phase", "load,=eval"], samples.Training_phase.isin(["load", "=eval"])),
            (["--job", "8", "--nodes", "n[1-2]"], (samples.job == "8") & (samples.nodeID != "n10")),
            (["--since", at(100), "--until", at(300)], samples.second.between(100, 299))]:
        for by in [[], ["--by", "phase"]]:
            keys = ["Resource", *(["Training_phase"] if by else []), "nodeID"]
            wanted = samples[chosen].groupby(keys).value.describe(percentiles=[0.5, 0.95, 0.99])
            table = pandas.DataFrame(collector.rows("stats", *flags, *by)).set_index(keys)
            assert list(table) == [f"utilization_{name}" for name in FIGURES.values()]
            assert sorted(table.index) == list(wanted.index), flags + by
            assert table.loc[wanted.index].to_numpy() == pytest.approx(
                wanted[list(FIGURES)].to_numpy(), abs=1e-9, rel=0), flags + by

    text = collector.vitals("stats", "--by", "phase", "--format", "csv").stdout
    table = pandas.read_csv(io.StringIO(text), float_precision="round_trip")
    rows = collector.rows("stats", "--by", "phase")
    assert list(table.utilization_p99) == [row["utilization_p99"] for row in rows]
    assert "\ncpu,'=eval,n1," in text


def test_no_data_is_an_empty_table_and_an_unknown_resource_an_error(collector):
    empty = collector.vitals("stats", "--format", "csv")
    assert (empty.returncode, empty.stdout) == (0, (
        "Resource,nodeID,utilization_mean,utilization_min,utilization_max,utilization_p50,"
        "utilization_p95,utilization_p99\n"))
    assert collector.rows("stats", "--by", "phase") == []
    wrong = collector.vitals("stats", "--resource", "cpu,disk")
    assert wrong.returncode == 3
    assert "'disk' is no resource; there are cpu, gpu, memory, io, network" in wrong.stderr


def test_a_jobs_phases_reach_stats_from_the_daemon(tmp_path, spawn, collector):
    node = HookedNode(tmp_path / "n1", "n1", spawn)
    node.connect(collector)
    node.configure('[daemon]\ninterval = "100ms"\nsample_interval = "50ms"')
    node.start_daemon()

    def most(*flags):
        result = collector.vitals("stats", "--format", "json", "--by", "phase", *flags)
        return {(row["Resource"], row["Training_phase"]): row["utilization_max"]
                for row in json_lines(result.stdout)}

    node.run("prolog", job=7)
    for phase, percent in [("load", 5), ("train", 95)]:
        assert node.run("phase", phase, job=7).returncode == 0
        node.gpus.set(0, "utilization/gpu_util", f"{percent} %")
        wait_for(lambda: most("--job", "7").get(("gpu", phase)) == percent)
    wait_for(lambda: ("memory", "train") in most("--job", "7"))
    node.run("epilog", job=7)
    node.gpus.set(0, "utilization/gpu_util", "100 %")
    wait_for(lambda: collector.rows("stats", "--resource", "gpu")[0]["utilization_max"] == 100)
    assert most("--resource", "gpu") == {("gpu", "load"): 5, ("gpu", "train"): 95}
    assert most("--job", "8") == {}


def test_a_user_marks_only_its_own_job_and_the_phase_ends_with_it(tmp_path, spawn, collector):
    if os.geteuid() != 0:
        missing("acting as another user needs root")
    node = HookedNode(tmp_path / "n1", "n1", spawn)
    node.connect(collector)
    node.configure('[daemon]\nsample_interval = "50ms"')
    node.start_daemon()
    proc = node.gpus.sysroot / "proc"
    for name, text in [("comm", "slurmstepd\n"), ("cmdline", "slurmstepd: [7.batch]"),
                       ("status", "Uid:\t0\t0\t0\t0\n")]:
        write(proc / "99" / name, text)

    def mark(job, name):
        """As a process in job 7's cgroup, which may not be able to reach the build folder."""
        arguments = ["phase", name, "--state-dir", node.state]
        with open(BIN / "vitals-agent", "rb") as binary:
            user = spawn(["/bin/sh", "-c", 'read go; exec "$0" "$@"',
                          f"/proc/self/fd/{binary.fileno()}", *arguments],
                         user=65534, cwd="/", pass_fds=[binary.fileno()], text=True,
                         env={"SLURM_JOB_ID": job}, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        write(proc / f"{user.pid}/cgroup", "0::/system.slice/slurmstepd.scope/job_7/step_batch\n")
        return user.communicate("\n", timeout=20)[1]

    def phases():
        return [(phase["name"], "end" in phase) for report in collector.rows("export")
                for phase in report.get("phases", [])]

    assert "job 8 is no job of yours" in mark("8", "theft")
    assert mark("7", "train") == ""
    wait_for(lambda: collector.rows("stats", "--job", "7", "--phase", "train"))
    assert phases() == [("train", False)]
    shutil.rmtree(proc / "99")
    wait_for(lambda: phases() == [("train", False), ("train", True)])
