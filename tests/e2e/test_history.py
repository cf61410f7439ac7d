"""`vitals offenders`, `blame`, `replay` and a node's evidence, from real agents on stand-ins."""

import json

import pytest

from fake_gpus import uuid, write
from harness import Agent, wait_for
from hooked_node import HookedNode


@pytest.fixture
def nodes(tmp_path, spawn, collector):
    made = [HookedNode(tmp_path / name, name, spawn) for name in ["n1", "n2", "n3"]]
    for number, node in enumerate(made):
        node.connect(collector)
        for index in range(2):
            node.gpus.set(index, "uuid", uuid(10 * number + index))
            node.gpus.set(index, "serial", f"165{number}{index}")
    return made


def hook(node, command, **slurm):
    node.run(command, **slurm)
    assert node.run("deliver").returncode == 0


def test_a_lost_gpu_is_blamed_ranked_and_followed_to_another_node(nodes, collector):
    first, second, third = nodes
    for node in nodes:
        hook(node, "prolog", job=7)
    assert "Job 7 is running on 3 nodes\nNothing points" in collector.vitals("blame", "7").stdout
    first.gpus.xid(0, 43)
    second.gpus.xid(1, 79, "GPU has fallen off the bus.\x1b[2J")
    for node in nodes:
        hook(node, "epilog", job=7, EXIT_CODE=256)

    rows = collector.rows("blame", "7", "--nodes", "n[1-4]")
    assert [(row["node"], row["status"], [clue["cause"] for clue in row.get("clues", [])])
            for row in rows] == [("n2", "suspect", ["hardware"]), ("n4", "missing_data", []),
                                 ("n1", "noted", ["application"]), ("n3", "clear", [])]
    assert collector.vitals("blame", "7", "--format", "hostlist").stdout == "n2\n"
    assert collector.vitals("blame", "7").stdout.endswith("\n--exclude=n2\n")
    unknown = collector.vitals("blame", "8")
    assert unknown.returncode == 3 and "no node has told of job 8" in unknown.stderr

    second.gpus.set(1, "uuid", uuid(99))
    third.gpus.set(0, "uuid", uuid(11))
    third.gpus.set(0, "serial", "16511")
    third.break_gpu(0)
    for node in [second, third]:
        node.run("check")
    collector.restart()
    viewer = collector.issue("viewer")
    ranked = collector.vitals("offenders", "--format", "json", credentials=viewer).stdout
    assert [(row["kind"], row["node"], row["incidents"], row["drains"], row["failed_jobs"])
            for row in map(json.loads, ranked.splitlines())] == [
        ("node", "n2", 1, 1, 1), ("node", "n3", 1, 0, 1), ("gpu", "n3", 2, 1, 1)]
    for name in ["n2", "n3", uuid(11), "16511"]:
        evidence = collector.vitals("node", name, "--evidence").stdout
        for part in ["16511", "vbios", "79, GPU has fallen off the bus.", "gpu-remap-failed"]:
            assert part in evidence
        assert "\x1b" not in evidence

    reporter = collector.issue("node", "n1")
    for query in [["offenders"], ["blame", "7"], ["stats"], ["node", "n1", "--evidence"],
                  ["replay", "--policy", first.agent.config]]:
        refused = collector.vitals(*query, credentials=reporter)
        assert refused.returncode == 3 and "refused" in refused.stderr


def test_a_fault_outlives_its_report(nodes, collector):
    collector.config.write_text('[retention]\nroutine = "1s"\nnotable = "1s"\n')
    collector.restart()
    node = nodes[0]
    node.break_gpu()
    node.run("check")
    node.mend_gpu()

    def expired():
        node.run("check")
        return all(report["verdict"] == "healthy" for report in collector.rows("export"))

    wait_for(expired)
    collector.stop()
    collector.start()
    assert [row["codes"] for row in collector.rows("offenders")] == [["gpu-remap-failed"]] * 2


def test_replay_lists_what_would_change_and_changes_nothing(nodes, collector, agent, tmp_path):
    for node in nodes:
        node.run("check")
    agent.run("import", *collector.flags(), "-", input=json.dumps(
        {"node": "n4", "measurements": [{"category": "IB_WRITE_GDR", "name": "bandwidth",
                                         "device": "mlx5_ib0", "value": 370}]}))
    before = collector.rows("export"), collector.rows("events"), collector.nodes()
    policy, trace = tmp_path / "policy.toml", tmp_path / "ran"
    write(policy, "\ufeff" + f"""\
[expect]
gpus = 4
[minimum]
IB_WRITE_GDR = 380
[[site]]
name = "touch"
command = ["/usr/bin/touch", "{trace}"]
[[host.file]]
path = "{trace}"
[[override]]
nodes = "n[2-3]"
expect.gpus = 2""".replace("\n", "\r\n"))

    result = collector.vitals("replay", "--policy", policy, "--format", "json")
    assert [(row["node"], row["verdict"], row["new_verdict"], row["findings"][0]["code"])
            for row in map(json.loads, result.stdout.splitlines())] == [
        ("n1", "healthy", "unhealthy", "gpu-count-low"),
        ("n4", "healthy", "unhealthy", "ib-write-slow")], result.stderr
    assert "did not read: n[1-3]" in result.stderr
    assert not trace.exists()
    assert (collector.rows("export"), collector.rows("events"), collector.nodes()) == before
    assert collector.vitals("replay", "--policy", nodes[0].agent.config).stdout == (
        "no verdict would change, going by 4 reports of 4 nodes\n")

    write(policy, "[expect]\ngpu = 4\n")
    wrong = collector.vitals("replay", "--policy", policy)
    assert wrong.returncode == 3 and "policy.toml:2" in wrong.stderr


@pytest.mark.parametrize("check, expectation", [
    ("gpu", "[expect]\ngpus = 8"), ("infiniband", '[[infiniband.port]]\nname = "mlx5_0:1"')])
def test_replay_knows_what_a_node_without_the_hardware_would_say(
        tmp_path, collector, check, expectation):
    write(tmp_path / "root/proc/uptime", "90000.0 90000.0\n")
    write(tmp_path / "root/proc/meminfo", "MemTotal: 1000000 kB\nMemAvailable: 900000 kB\n")
    (tmp_path / "root/sys").mkdir()
    (tmp_path / "kmsg").touch()
    lax, strict = Agent(tmp_path / "lax"), Agent(tmp_path / "strict")
    strict.config.write_text(expectation)
    verdicts = [agent.report("check", "--only", f"{check},kernel-log", "--node", agent.folder.name,
                             "--sysroot", tmp_path / "root", "--kernel-log", tmp_path / "kmsg",
                             *collector.flags())["verdict"] for agent in [lax, strict]]
    assert verdicts == ["healthy", "unhealthy"]
    assert [[(row["node"], row["new_verdict"])
             for row in collector.rows("replay", "--policy", agent.config)]
            for agent in [lax, strict]] == [[("strict", "healthy")], [("lax", "unhealthy")]]


def test_an_imported_xid_is_dated_by_its_own_line(collector, agent):
    log = ("2026-03-01T10:00:00+00:00 n1 kernel: NVRM: Xid (PCI:0000:40:00): 79, pid=1, fell off\n"
           "2026-03-01T11:00:00+00:00 n1 kernel: eth0: link up\n")
    assert agent.run("import", "-", *collector.flags(), input=log).returncode == 2
    assert collector.nodes()["n1"]["findings"][0]["since"] == "2026-03-01T10:00:00Z"
