"""Scraping and remote write, with a real Prometheus and a real VictoriaMetrics."""

import json
import re
import time

import pytest

from collector_harness import FAULTY, HEALTHY, Collector
from fake_gpus import FakeGpus, uuid
from harness import ROOT, run, wait_for
from telemetry_stores import (Prometheus, VictoriaMetrics, copy_rate, export_metric, program, send,
                              utc)

DEPLOY = ROOT / "deploy"
H2D = "vitals_gpu_h2d_bytes_per_second"
AWKWARD = 'a "b" \\ c\nd é'


@pytest.fixture
def prometheus(tmp_path):
    with Prometheus(tmp_path / "prometheus") as store:
        yield store


@pytest.fixture
def victoria(tmp_path):
    with VictoriaMetrics(tmp_path / "victoria") as store:
        yield store


@pytest.fixture
def writer(tmp_path):
    """Starts, or starts again, a collector that writes to a URL."""
    with Collector(tmp_path / "collector") as collector:
        def start(url, settings=""):
            collector.config.write_text(
                f'[[export.remote_write]]\nurl = "{url}"\ninterval = "1s"\n{settings}')
            return collector.restart()
        yield start


def counted(collector, name, reason=None):
    return export_metric(collector, name, "remote_write", reason)


def import_every_kind(collector, agent, tmp_path):
    gpus = FakeGpus(tmp_path / "gpus", count=2)
    gpus.set(1, "temperature/gpu_temp", "61 C")
    send(collector, agent, agent.report("import", gpus.folder / "answers" / "-q -x") | {
        "node": "n1", "nvlink": {"gpus": [{"index": 1, "active_links": 18, "crc_errors": 3}]},
        "infiniband": {"ports": [{"adapter": "mlx5_0", "number": 1, "state": "ACTIVE",
                                  "counters": [{"name": "symbol_error", "value": 5}]}]}})
    collector.deliver(agent, "n1", HEALTHY)
    collector.deliver(agent, "n2", FAULTY)
    send(collector, agent, {"node": "n1", "measurements": [
        {"category": "UTILIZATION", "name": "cpu", "value": 37.5},
        {"category": "CPU_STREAM", "name": "triad", "value": 320000},
        {"category": "DISK", "name": AWKWARD, "value": 6100, "unit": "MB/s"}]})


def assert_every_kind(store):
    for promql, label, values in [
            ("vitals_gpu_temperature_celsius{device='gpu1'}", "node", {"n1": 61}),
            ("vitals_ib_errors_total{device='mlx5_0'}", "counter", {"symbol_error": 5}),
            ("vitals_nvlink_errors_total{device='gpu1'}", "counter", {"crc": 3}),
            ("vitals_gpu_info", "uuid", {uuid(0): 1, uuid(1): 1}),
            ("vitals_gpu_last_deep_pass_timestamp_seconds", "device", {"gpu0": 0, "gpu1": 0}),
            (H2D + "{node='n1'}", "device", {"gpu0": 24.5e9, "gpu1": 24.61e9}),
            ("vitals_gpu_p2p_bytes_per_second{node='n1',device='gpu1'}", "peer", {"gpu0": 262.4e9}),
            ("vitals_ib_write_gdr_bytes_per_second{node='n1',device='mlx5_ib2'}", "node",
             {"n1": 195.22e9 / 8}),
            ("vitals_stream_bytes_per_second{node='n1'}", "kernel", {"triad": 320e9}),
            ("vitals_utilization_ratio", "resource", {"cpu": 0.375}),
            ("vitals_site_measurement{unit='MB/s'}", "name", {AWKWARD: 6100}),
            ("vitals_node_verdict{verdict='unhealthy'}", "node", {"n2": 1}),
            ("vitals_reports_total{outcome='stored'}", "outcome", {"stored": 4}),
            ("vitals_nodes{verdict='healthy'}", "verdict", {"healthy": 1})]:
        print(promql)
        wait_for(lambda: store.values(promql, label) == values)
    age = store.values("time() - vitals_measurement_timestamp_seconds", "category")["DISK"]
    assert 0 <= age < 60


def test_promtool_passes_the_alert_rules_tests():
    result = run(program("promtool"), "test", "rules", DEPLOY / "prometheus/alerts_test.yml")
    assert result.returncode == 0, result.stdout + result.stderr
    rules, tests = ((DEPLOY / f"prometheus/{name}.yml").read_text()
                    for name in ["alerts", "alerts_test"])
    assert [name for name in re.findall(r"alert: (\w+)", rules) if name not in tests] == []


def test_scraped_values_alerts_and_dashboard(tmp_path, agent, prometheus):
    with Collector(tmp_path / "collector") as collector:
        collector.config.write_text(f'[[export.files]]\nfolder = "{tmp_path}/lines"\n')
        collector.start()
        rules = (DEPLOY / "prometheus/alerts.yml").read_text()
        (prometheus.folder / "alerts.yml").write_text(rules)
        (prometheus.folder / "vitals-token").write_text(collector.token() + "\n")
        config = (DEPLOY / "prometheus/scrape.yml").read_text()
        config, targets = re.subn(
            r'targets: \[.*\]', f'targets: ["{collector.http_address}"]', config)
        assert targets == 1
        prometheus.config.write_text(re.sub(r"(scrape_(interval|timeout)): .*", r"\1: 1s", config)
                                     + "global: {evaluation_interval: 1s}\n")
        prometheus.start()
        import_every_kind(collector, agent, tmp_path)

        full, light = (collector.get(path, collector.token())[1]
                       for path in ["/metrics", "/metrics/light"])
        for text in full, light:
            result = run(program("promtool"), "check", "metrics", input=text)
            assert (result.returncode, result.stdout + result.stderr) == (0, "")
        assert "device=" not in light
        documented = (ROOT / "docs/metrics.md").read_text()
        assert [name for name in re.findall(r"# TYPE vitals_(\w+)", full)
                if f"`{name}`" not in documented] == []
        # No node is drained here.
        assert [name for name in re.findall(r"vitals_\w+", rules)
                if f"# TYPE {name} " not in light] == ["vitals_node_drained"]

        assert_every_kind(prometheus)
        wait_for(lambda: "VitalsNodesUnhealthy" in prometheus.values("ALERTS", "alertname"))
        dashboard = json.loads((DEPLOY / "grafana/vitals.json").read_text())
        queries = [target["expr"].replace("$node", "n1")
                   for panel in dashboard["panels"] for target in panel.get("targets", [])]
        assert len(queries) > 20
        for query in queries:
            print(query)
            wait_for(lambda: prometheus.query(query))


def test_remote_write_gives_the_same_values_and_ends_old_verdicts(tmp_path, agent, prometheus,
                                                                  writer):
    collector = writer(prometheus.start().write_url, 'labels = { cluster = "a", zone = "b" }')
    import_every_kind(collector, agent, tmp_path)
    assert_every_kind(prometheus)
    assert prometheus.values(H2D + "{cluster='a',zone='b',node='n1',device='gpu0'}")
    assert collector.vitals("clear", "n2").returncode == 0
    wait_for(lambda: prometheus.values("vitals_node_verdict{node='n2'}", "verdict")
             == {"healthy": 1} and not prometheus.query("vitals_node_findings{node='n2'}"))
    assert counted(collector, "dropped_total", "rejected") == 0


def test_bad_clocks_and_old_files_cost_other_nodes_nothing(agent, prometheus, writer):
    collector = writer(prometheus.start().write_url)
    now = int(time.time())
    send(collector, agent, copy_rate("late", 50, now - 10), copy_rate("known", 50, now - 10))
    wait_for(lambda: len(prometheus.values(H2D)) == 2)
    collector.stop()
    collector.start()  # It no longer knows how new the receiver's samples are.
    good = [copy_rate(f"good{i}", 50 + i, now - 5) for i in range(20)]
    send(collector, agent, *good[:10], copy_rate("ahead", 51, now + 86400 * 365),
         copy_rate("behind", 52, now - 3 * 3600), copy_rate("known", 53, now - 20),
         copy_rate("late", 54, now - 9), copy_rate("late", 55, now - 30), *good[10:])

    # Even the figure that is too old shows, as one that still holds.
    wait_for(lambda: prometheus.values(H2D) == {
        "ahead": 51e9, "behind": 52e9, "known": 50e9, "late": 54e9,
        **{f"good{i}": (50 + i) * 1e9 for i in range(20)}})
    assert prometheus.values("vitals_measurement_timestamp_seconds")["behind"] == now - 3 * 3600
    # Each report has a figure and its time.
    assert {reason: counted(collector, "dropped_total", reason)
            for reason in ["too_old", "out_of_order", "rejected"]} == {
        "too_old": 2, "out_of_order": 2, "rejected": 2}
    assert "exporter remote_write dropped" in collector.log()


def test_a_sample_from_before_a_widened_window_holds_up_nothing(agent, prometheus, writer):
    prometheus.config.write_text("storage: {tsdb: {out_of_order_time_window: 2h}}\n")
    collector = writer(prometheus.start().write_url)
    wait_for(lambda: prometheus.query("vitals_build_info"))
    now = int(time.time())
    send(collector, agent, copy_rate("before", 51, now - 86400), copy_rate("good", 53, now),
         copy_rate("within", 52, now - 5400))
    wait_for(lambda: counted(collector, "backlog_entries") == 0)
    assert prometheus.samples(H2D + "{node='good'}") == {now: 53e9}
    assert prometheus.samples(H2D + "{node='within'}")[now - 5400] == 52e9
    assert counted(collector, "dropped_total", "too_old") == 2


def test_every_sample_arrives_though_both_ends_restart(agent, victoria, writer):
    collector = writer(victoria.start().write_url)
    start = int(time.time()) - 7200
    wanted = {start + 20 * i: 50 + i / 8 for i in range(300)}
    reports = [copy_rate("n1", value, seconds) for seconds, value in wanted.items()]
    send(collector, agent, *reports[:100])
    wait_for(lambda: counted(collector, "backlog_entries") == 0)
    victoria.stop()

    send(collector, agent, *reports[200:], copy_rate("n2", 1))
    assert collector.vitals("clear", "n2").returncode == 0
    wait_for(lambda: counted(collector, "up") == 0 and counted(collector, "lag_seconds") > 0)
    assert "exporter remote_write cannot deliver" in collector.log()
    collector.restart()
    send(collector, agent, *reports[100:200])
    victoria.start()

    wait_for(lambda: victoria.samples(H2D + "{node='n1'}").items()
             >= {seconds: value * 1e9 for seconds, value in wanted.items()}.items())
    wait_for(lambda: counted(collector, "backlog_entries")
             == counted(collector, "lag_seconds") == 0)
    assert not re.search(r"export_dropped_total\S* [1-9]",
                         collector.get("/metrics/light", collector.token())[1])


def test_a_wrong_url_loses_nothing(agent, victoria, writer):
    collector = writer(victoria.start().write_url + "/wrong")  # It answers 400, as to bad samples.
    seconds = int(time.time()) - 60
    send(collector, agent, {"node": "n1", "measurements": [
        {"category": "UTILIZATION", "name": "cpu", "value": i, "time": utc(seconds + i)}
        for i in (3, 1, 2)]})
    failures = counted(collector, "failures_total")
    wait_for(lambda: counted(collector, "failures_total") > failures + 1)
    assert "unsupported path" in collector.log()
    writer(victoria.write_url)
    wait_for(lambda: victoria.samples("vitals_utilization_ratio")
             == {seconds + i: i / 100 for i in (1, 2, 3)})


def test_node_without_gpus_has_its_link_counters_scraped(collector, agent):
    port = {"adapter": "mlx5_0", "number": 1, "state": "ACTIVE",
            "counters": [{"name": "symbol_error", "value": 5}]}
    send(collector, agent, {"node": "cpu1", "infiniband": {"ports": [port]}})
    lines = collector.get("/metrics", collector.token())[1].splitlines()
    assert [line.split()[1] for line in lines if line.startswith("vitals_ib_errors_total")] == ["5"]
