"""Comparing nodes with their peers, through the real programs. The figures are synthetic."""

import csv
import json
import shutil

import pytest

from fake_cuda import require_stand_ins
from harness import findings, wait_for
from hooked_node import QUICK, HookedNode
from test_return import SCONTROL, let_collector_drain, writes


def line(node, slow=None, **more):
    """Eight GPUs within 1% of 55 GB/s, but for `slow`, which maps an index to its figure."""
    figures = [{"category": "GPU_BW_HTD", "name": "bandwidth", "device": f"gpu{i}", "unit": "GB/s",
                "value": (slow or {}).get(i, 54.5 + (node * 7 + i * 3) % 11 / 10)}
               for i in range(8)]
    return json.dumps({"node": f"gpu{node:03}", "hardware": "8x H100", "measurements": figures,
                       **more}) + "\n"


def deliver(agent, collector, lines):
    result = agent.run("import", *collector.flags(), "-", input="".join(lines))
    assert result.returncode < 3, result.stderr


def test_imported_outlier_shows_at_once_survives_a_crash_and_clears(agent, collector):
    deliver(agent, collector, (line(n, {3: 48.4} if n == 7 else None) for n in range(1, 10)))
    assert collector.rows("outliers") == []
    deliver(agent, collector, map(line, range(10, 41)))
    assert findings(collector.nodes()["gpu007"]) == [("degraded", "peer-outlier", "gpu3")]
    [row] = rows = collector.rows("outliers")
    assert (row["node"], row["device"], row["category"], row["value"], row["peer_median"]) == (
        "gpu007", "gpu3", "GPU_BW_HTD", 48.4, 55)
    assert "12% under its peers' 55" in collector.vitals("outliers").stdout
    assert collector.vitals("outliers", "--format", "hostlist").stdout == "gpu007\n"
    [cells] = csv.DictReader(collector.vitals("outliers", "--format", "csv").stdout.splitlines())
    assert (cells["node"], cells["peer_median"], cells["imported"]) == ("gpu007", "55", "true")
    assert collector.rows("outliers", "--nodes", "gpu[008-040]") == []
    assert collector.vitals("outliers", credentials=collector.issue("node", "n1")).returncode == 3

    events = collector.rows("events")
    collector.restart()
    assert collector.rows("outliers") == rows
    collector.stop()
    collector.start()
    assert (collector.rows("outliers"), collector.rows("events")) == (rows, events)

    deliver(agent, collector, [line(7)])
    assert collector.verdicts()["gpu007"] == "healthy"
    assert collector.rows("outliers") == []


def test_drift_skew_and_a_shared_cause(agent, collector):
    deliver(agent, collector, (
        line(1, {0: 55 - max(0, day - 5)}, time=f"2026-01-{day:02}T00:00:00Z")
        for day in range(1, 11)))
    [row] = collector.rows("outliers")
    assert (row["code"], row["baseline"], row["peer_median"]) == ("peer-drift", 55, None)

    deliver(agent, collector, (
        line(n, {2: 5} if n > 34 else None, driver_version="570.1" if n == 2 else "580.2")
        for n in range(1, 41)))
    assert findings(collector.nodes()["gpu002"]) == [("degraded", "driver-skew", "")]
    assert "incident  gpu-h2d-slow  6 nodes  gpu[035-040]" in collector.vitals("nodes").stdout
    assert collector.rows("incidents")[0]["nodes"] == [f"gpu0{n}" for n in range(35, 41)]


def test_bad_settings_are_named(collector):
    collector.kill()
    collector.config.write_text("[peers]\nunhealthy_percent = 3\n")
    assert "unhealthy_percent" in collector.run("serve").stderr
    collector.config.write_text("[peers]\nenabled = false\n")
    result = collector.start().vitals("outliers")
    assert result.returncode == 3 and "[peers] is not enabled" in result.stderr


@pytest.fixture
def slow_node(tmp_path, spawn, collector):
    """n1, among nine like nodes. Its GPUs meet the node's own limits, but one is slow."""
    require_stand_ins()
    node = HookedNode(tmp_path / "n1", "n1", spawn)
    (node.folder / "gres").touch()
    node.scontrol(SCONTROL.format(folder=node.folder))
    node.cuda.inject("*", h2d=80)
    for peer in range(2, 11):
        node.agent.run("check", "--only", "gpu-bandwidth", "--node", f"n{peer}",
                       *collector.flags(), env=node.environment())
        shutil.rmtree(node.state)
    node.cuda.inject("*", h2d=70)
    node.cuda.inject(1, h2d=56)
    return node


def standing(collector):
    return [finding for finding in findings(collector.nodes()["n1"]) if finding[2] == "gpu1"]


@pytest.mark.parametrize("owner", ["vitals", "vitals(fleet)"])
def test_outlier_is_confirmed_drained_and_returned(slow_node, collector, owner):
    node = slow_node
    if owner == "vitals":
        node.connect(collector)
        node.configure(QUICK, drain='enabled = true\nretry = "500ms"')
    else:
        let_collector_drain(collector, node)
        collector.config.write_text(
            collector.config.read_text().replace("[drain]", '[drain]\nretry = "500ms"'))
        collector.restart()
        node.configure(QUICK)
    node.run("check", "--only", "gpu-bandwidth")
    assert standing(collector) == [("degraded", "peer-outlier", "gpu1")]

    node.start_daemon()
    wait_for(lambda: writes(node) == ["drain"])
    assert node.text("reason").startswith(f"{owner}: peer-outlier gpu1: ")
    collector.restart()
    assert standing(collector) == [("unhealthy", "peer-outlier", "gpu1")]

    opened = len(node.cuda.logged("open"))
    wait_for(lambda: len(node.cuda.logged("open")) > opened + 8)
    assert "resume" not in writes(node), "passing the node's own limits is not enough"

    node.cuda.inject("*", h2d=80)
    node.cuda.inject(1, h2d=80)
    wait_for(lambda: "resume" in writes(node))
    wait_for(lambda: collector.verdicts()["n1"] == "healthy")


def test_hook_obeys_a_mute_and_either_clear(slow_node, collector):
    node = slow_node
    node.connect(collector)

    def condemn():
        for _ in range(2):
            node.run("check", "--only", "gpu-bandwidth")
        assert standing(collector) == [("unhealthy", "peer-outlier", "gpu1")]
        node.run("check")  # With no daemon, it is told when it next delivers.
        assert node.run("check").returncode == 2

    collector.vitals("mute", "peer-outlier", "--for", "1h", "--reason", "on trial")
    condemn()
    assert node.run("healthcheck").returncode == 0
    collector.vitals("mute", "peer-outlier", "--lift")
    node.run("check")
    assert node.run("epilog", job=1).returncode == 1
    assert collector.vitals("clear", "n1", "--device", "gpu1").returncode == 0
    node.run("check")
    assert node.run("check").returncode == 1, "gpu0 is still a little slow"
    assert standing(collector) == []

    condemn()
    assert node.run("clear", "--device", "gpu1").stdout == "cleared peer-outlier gpu1\n"
    assert standing(collector) == []
    assert node.run("prolog", job=2).returncode == 0
