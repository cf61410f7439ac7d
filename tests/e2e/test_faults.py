"""Crashes, full disks, torn files and wrong clocks. Each test accounts for every report."""

import contextlib
import os
import random
import resource
import shutil
import socket
import subprocess
import time

import pytest

from audited_node import AuditedNode
from collector_harness import HEALTHY, Collector
from harness import json_lines, missing, run, wait_for

LOST_GPU = ("xid-79", "gpu1")


@pytest.fixture
def node(tmp_path, collector):
    with AuditedNode(tmp_path / "n1", collector) as audited:
        yield audited


@pytest.fixture
def small_disk(tmp_path):
    """A filesystem of its own."""
    disk = tmp_path / "disk"
    disk.mkdir()
    if run("mount", "-t", "tmpfs", "-o", "size=16m,mode=755", "tmpfs", disk).returncode != 0:
        missing("cannot mount a tmpfs")
    yield disk
    run("umount", "--lazy", disk)


@contextlib.contextmanager
def filled(disk):
    run("dd", "if=/dev/zero", f"of={disk}/filler", "bs=4096")
    assert shutil.disk_usage(disk).free == 0
    yield
    (disk / "filler").unlink()


def assert_all_stored_once_in_order(node):
    spooled, stored = node.settle()
    assert stored == spooled and len(stored) > 3


@pytest.mark.parametrize("rounds", [12, pytest.param(100, marks=pytest.mark.full)])
def test_kill_9_at_random_moments(node, collector, rounds):
    moments = random.Random(rounds)
    node.start().wait_for()
    seen = []
    for number in range(rounds):
        if number == rounds // 2:
            node.gpus.xid(1, 79)
        time.sleep(moments.uniform(0, 0.4))
        seen = node.stored() if number % 4 == 0 else seen
        victims = moments.choice(["collector", "agent", "collector and agent"])
        if "collector" in victims:
            collector.restart()
            assert node.stored()[:len(seen)] == seen
        if "agent" in victims:
            node.kill()
            node.start()
    node.wait_for(LOST_GPU)
    assert collector.nodes()["n1"]["findings"][0]["count"] == 1
    assert_all_stored_once_in_order(node)
    assert node.codes_ever_raised() == ["xid-79"]


def test_full_disk_at_the_collector(tmp_path, small_disk):
    with Collector(tmp_path / "collector") as collector:
        collector.start("--database", small_disk / "vitals.db")
        with AuditedNode(tmp_path / "n1", collector) as node:
            node.start().wait_for()
            with filled(small_disk):
                wait_for(lambda: collector.get("/healthz")[0] == 503)
                node.gpus.xid(1, 79)
                node.spool_some()
                assert node.shown() == []
            node.wait_for(LOST_GPU)
            assert_all_stored_once_in_order(node)
            assert node.codes_ever_raised() == ["xid-79"]


def test_full_disk_at_the_node(tmp_path, collector, small_disk):
    with AuditedNode(tmp_path / "n1", collector, state=small_disk / "state") as node:
        node.start().wait_for()
        with filled(small_disk):
            wait_for(lambda: "in memory only" in node.log())
            node.gpus.xid(1, 79)
            node.wait_for(LOST_GPU, ("check-error", ""))
        node.wait_for(LOST_GPU)
        spooled, stored = node.settle()
        assert [report for report in stored if report in spooled] == spooled
        assert len(stored) > len(spooled)  # Those that went from memory.
        assert node.codes_ever_raised().count("xid-79") == 1


def test_torn_spool_keeps_all_before_the_tear(node, collector):
    node.gpus.xid(1, 79)
    node.start().wait_for(LOST_GPU)
    collector.kill()
    node.spool_some()
    log = node.state / "state.db-wal"
    tears = random.Random(1)
    for _ in range(3):
        safe = node.spooled()
        whole = log.stat().st_size
        node.spool_some()
        node.kill()
        with open(log, "r+b") as file:
            file.truncate(tears.randint(whole, max(whole, log.stat().st_size - 1)))
            file.seek(0, os.SEEK_END)
            file.write(tears.randbytes(5000))
        node.start().spool_some(1)
        assert node.spooled()[:len(safe)] == safe
    collector.start()
    assert_all_stored_once_in_order(node)
    assert node.codes_ever_raised() == ["xid-79"] and node.shown() == [LOST_GPU]


def test_ruined_spool_is_set_aside_and_the_fault_still_stands(node):
    node.gpus.xid(1, 79)
    node.start().wait_for(LOST_GPU)
    before, _ = node.settle()
    node.gpus.kernel_log.write_text("")
    (node.state / "state.db").write_bytes(b"x" * 8192)
    node.start()
    wait_for(lambda: len(node.stored()) > len(before) + 3 and "n1 is unhealthy" in node.log()
             .split("state.db.damaged")[-1])
    assert (node.state / "state.db.damaged").read_bytes() == b"x" * 8192
    assert node.stored()[:len(before)] == before and node.shown() == [LOST_GPU]


def test_reimaged_node_repeats_no_id_and_keeps_its_fault(node):
    image = shutil.copytree(node.state, node.agent.folder / "image")
    node.gpus.xid(1, 79)
    node.start().wait_for(LOST_GPU)
    before, _ = node.settle()
    shutil.rmtree(node.state)
    shutil.copytree(image, node.state)
    node.gpus.kernel_log.write_text("")
    node.start().spool_some(8)
    after, stored = node.settle()
    assert stored == before + after
    assert node.shown() == [LOST_GPU] and node.codes_ever_raised() == ["xid-79"]


def test_clock_that_is_hours_wrong_or_steps_back_changes_no_verdict(node):
    if not shutil.which("faketime"):
        missing("faketime is not installed")
    verdicts, times = [], []
    for offset, failed in [("+9h", "No"), ("+5h", "Yes"), ("-5h", "No"), ("-9h", "Yes")]:
        node.gpus.set(0, "remapped_rows/remapped_row_failure", failed)
        node.gpus.save()
        result = run("faketime", "--exclude-monotonic", "-f", offset, *node.argv("check"),
                     "--format", "json")
        times += [report["time"] for report in json_lines(result.stdout)]
        verdicts.append(node.collector.verdicts()["n1"])
    assert times == sorted(set(times), reverse=True) and len(times) == 4
    assert verdicts == ["healthy", "unhealthy", "healthy", "unhealthy"]
    assert_all_stored_once_in_order(node)


@pytest.mark.parametrize("machines", [1, 2])
def test_two_agents_with_one_name_are_reported_and_hide_no_fault(
        node, collector, tmp_path, machines):
    with AuditedNode(tmp_path / "twin", collector) as twin:
        if machines == 2:
            twin.gpus.reboot()
        node.gpus.set(0, "remapped_rows/remapped_row_failure", "Yes")
        node.gpus.save()
        node.start()
        twin.start()
        wait_for(lambda: ("name-shared", "") in (node.shown() or []))
        node.spool_some(8)
        changes = collector.rows("events")
        twin.spool_some(8)
        assert collector.rows("events") == changes and collector.verdicts() == {"n1": "unhealthy"}
        assert ("two machines" if machines == 2 else "two daemons") in collector.vitals(
            "node", "n1").stdout
        sick, _ = node.settle()
        twin.wait_for()
        good, stored = twin.settle()
        assert sorted(stored) == sorted(sick + good)


def test_clients_that_stop_reading_hold_up_nobody(node, collector, agent, spawn):
    reports = "".join(f'{{"node":"m{i}","job":"{"x" * 10000}"}}\n' for i in range(1000))
    assert "refused" not in agent.run("import", "-", *collector.flags(), input=reports).stderr
    stuck = [spawn(collector.vitals_argv("export"), stdout=subprocess.PIPE) for _ in range(4)]
    for reader in stuck:
        reader.stdout.read(1)
    node.gpus.xid(1, 79)
    node.start().wait_for(LOST_GPU)
    node.spool_some()
    assert_all_stored_once_in_order(node)
    assert [reader.poll() for reader in stuck] == [None] * 4
    assert stuck[0].stdout.read().count(b"\n") == 1000
    collector.stop()


def test_too_few_descriptors_turn_away_only_the_newcomers(tmp_path, agent):
    with Collector(tmp_path / "collector") as collector:
        collector.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)))
        host, port = collector.address.split(":")
        with AuditedNode(tmp_path / "n1", collector) as node, contextlib.ExitStack() as crowd:
            node.start().wait_for()
            for _ in range(200):
                crowd.enter_context(socket.create_connection((host, int(port))))
            wait_for(lambda: "file descriptor" in collector.log())
            assert "stay in the spool" in collector.deliver(agent, "n2", HEALTHY).stderr
            stored = collector.metric('reports_total{outcome="stored"}')
            wait_for(lambda: collector.metric('reports_total{outcome="stored"}') > stored + 3)
            crowd.close()
            wait_for(lambda: agent.run("deliver", *collector.flags()).returncode == 0)
            assert collector.verdicts() == {"n1": "healthy", "n2": "healthy"}
            assert_all_stored_once_in_order(node)


def test_backup_under_load_restores_a_prefix_that_the_node_carries_on_from(
        node, collector, agent, spawn, tmp_path):
    (tmp_path / "many").write_text("".join(f'{{"node":"m{i}"}}\n' for i in range(3000)))
    node.gpus.xid(1, 79)
    node.start().wait_for(LOST_GPU)
    importing = spawn(agent.argv("import", *collector.flags(), tmp_path / "many"),
                      stdout=subprocess.DEVNULL)
    wait_for(lambda: collector.metric('reports_total{outcome="stored"}') > 100)
    before = node.stored()
    assert collector.run("backup", "--out", tmp_path / "copy.db").returncode == 0
    importing.wait(timeout=60)
    node.kill()
    everything = [report["id"] for report in collector.rows("export")]
    collector.restart("--database", tmp_path / "copy.db")
    restored = [report["id"] for report in collector.rows("export")]
    assert restored == everything[:len(restored)] and set(before) <= set(restored)
    node.start().spool_some()
    spooled, stored = node.settle()
    assert stored[-3:] == spooled[-3:] and node.shown() == [LOST_GPU]


def test_damaged_store_is_refused_with_advice_and_left_alone(collector, agent):
    collector.deliver(agent, "n1", HEALTHY)
    collector.stop()
    store = collector.data / "vitals.db"
    damaged = store.read_bytes()[:4096] + b"x" * 4096 + store.read_bytes()[8192:]
    store.write_bytes(damaged)
    result = collector.run("serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
    assert result.returncode == 3 and "restore a backup" in result.stderr
    assert store.read_bytes() == damaged


def test_credentials_are_renewed_without_an_outage(node, collector):
    node.credentials = collector.issue("node", "n1", "--valid-for", "7d")
    old = shutil.copy(node.credentials, node.agent.folder / "old.pem")
    node.start().wait_for()
    assert "expires at" in node.log()
    assert "expiring" in collector.run("revoke", "--list").stdout
    assert collector.run("issue", "--role", "node", "--nodes", "n1",
                         "--out", node.credentials).returncode == 0
    assert collector.run("revoke", old).returncode == 0
    wait_for(lambda: "has been revoked" in node.log())
    node.gpus.xid(1, 79)
    node.wait_for(LOST_GPU)
    assert_all_stored_once_in_order(node)


def test_running_daemon_warns_when_its_expiry_comes_near(node, collector):
    node.credentials = collector.issue("node", "n1", "--valid-for", f"{30 * 86400 + 3}s")
    node.start()
    wait_for(lambda: "expires at" in node.log())
    assert node.log().count("connected to") == 1
