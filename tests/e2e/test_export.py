"""Kusto, files and the webhook, and what all exporters share. The receivers are stand-ins."""

import base64
import os
import socket
import ssl
import time

import pytest

from collector_harness import FAULTY, HEALTHY, Collector
from harness import json_lines, run, wait_for
from stand_in_receivers import Kusto, KustoTable, Receiver, Slack
from telemetry_stores import copy_rate, export_metric, send

SECRET = "s3cret-0123456789"


@pytest.fixture
def exporting(tmp_path):
    """Starts, or starts again, a collector with one exporter."""
    with Collector(tmp_path / "collector") as collector:
        def start(kind, settings, **environment):
            collector.config.write_text(f"[[export.{kind}]]\n{settings}")
            collector.kill()
            direct = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
            return collector.start(env=direct | environment)
        yield start


@pytest.fixture
def secret(tmp_path):
    path = tmp_path / "secret"
    path.write_bytes(f"\ufeff{SECRET}\r\n".encode())
    return path


def fault(node, message="broken"):
    return {"node": node, "statements": [
        {"code": "gpu-lost", "verdict": "unhealthy", "device": "gpu1", "message": message}]}


def test_kusto_gets_the_rows_that_the_cli_exports_once_its_token_is_right(tmp_path, agent, secret,
                                                                          exporting):
    command = tmp_path / "token"
    command.write_text(f"#!/bin/sh\ncat {secret}\n")
    command.chmod(0o700)
    with Kusto("Fleet health", token="renewed") as kusto:
        collector = exporting("kusto", f'url = "{kusto.url}/"\ndatabase = "Fleet health"\n'
                                       f'http.token_command = ["{command}"]\n')
        collector.deliver(agent, "n1", HEALTHY)
        collector.deliver(agent, "n2", FAULTY)
        wait_for(lambda: "HTTP 401: not valid: Bearer [secret]" in collector.log())
        secret.write_text("renewed")
        wait_for(lambda: export_metric(collector, "sent_total", "kusto") == 2)
        assert SECRET not in collector.log()

        kusto.fault = (429, {}, "throttled")
        send(collector, agent, *(fault(f"big{i}", "\x01" * 150000) for i in range(8)))
        wait_for(lambda: "throttled" in collector.log())
        collector.kill()
        kusto.fault = None
        collector.start()
        wait_for(lambda: len(kusto.rows) >= 10)

    exported = collector.vitals("export", "--format", "kusto").stdout
    assert kusto.rows == [KustoTable().row(line) for line in exported.splitlines()]
    assert [row["uuid"] for row in kusto.rows] == [row["id"] for row in collector.rows("export")]
    good, bad = kusto.rows[:2]
    assert list(good)[:11] == ["vmSize", "vmId", "vmHostname", "physHostname", "workflowType",
                               "time", "pass", "errors", "logOutput", "jsonResult", "uuid"]
    assert (good["vmSize"], good["vmHostname"], good["time"], good["pass"], good["errors"]) == (
        "standard_nc48ads_a100_v4", "n1", "2027-01-15_08-00-00", True, "")
    assert good["jsonResult"]["GPU_BW_HTD"] == {
        "H2D_GPU_0": "24.50 GB/s", "H2D_GPU_1": "24.61 GB/s"}
    assert not bad["pass"] and bad["errors"].startswith("ERROR:")


def test_files_hold_each_report_and_event_across_a_crash(tmp_path, agent, exporting):
    folder = tmp_path / "lines"
    collector = exporting("files", f'folder = "{folder}"\nfile_size = "4KiB"\nkeep = 100\n')
    send(collector, agent, *(copy_rate("n1", 50 + i) for i in range(30)))
    wait_for(lambda: export_metric(collector, "sent_total", "files") == 31)
    collector.kill()
    with open(max(folder.glob("reports-*.jsonl")), "a") as newest:
        newest.write('{"id":"torn')
    collector.start()
    collector.deliver(agent, "n2", FAULTY)
    wait_for(lambda: export_metric(collector, "sent_total", "files") == 33)

    assert len(list(folder.glob("reports-*"))) > 2
    assert max(path.stat().st_size for path in folder.iterdir()) <= 4096
    for stem, command in [("reports", "export"), ("events", "events")]:
        text = "".join(path.read_text() for path in sorted(folder.glob(f"{stem}-*.jsonl")))
        assert json_lines(text) == collector.rows(command)


def test_a_shared_cause_is_one_message_and_outside_text_stays_text(agent, secret, exporting):
    with Slack() as slack:
        secret.write_text(f"{slack.url}/services/{SECRET}\n")
        collector = exporting("webhook", f'url_file = "{secret}"\ngather = "500ms"\n')
        slack.fault = (404, {}, f"no such hook: /services/{SECRET}")
        send(collector, agent, copy_rate("good", 55),
             *(fault(f"n{i}", "<!channel> & @all") for i in range(1, 7)))
        wait_for(lambda: "HTTP 404: no such hook: [secret]" in collector.log())
        collector.kill()
        slack.fault = None
        collector.start()
        [message] = wait_for(lambda: slack.messages)
        assert collector.vitals("clear", "n3").returncode == 0
        wait_for(lambda: len(slack.messages) == 2)

    headline, example, incident, action = message["text"].split("\n    ")
    assert headline.startswith("n[1-6] (6 nodes) are unhealthy: gpu-lost, in an imported file (")
    assert example == "n1: &lt;!channel&gt; &amp; @\u200ball"
    assert incident.startswith("incident: 6 nodes since ") and action.startswith("next: ")
    [change] = message["changes"]
    assert (change["nodes"], change["code"], change["incident"]["count"]) == (
        "n[1-6]", "gpu-lost", 6)
    assert slack.messages[1]["text"].startswith("n3 is healthy: gpu-lost on gpu1 was cleared")


def test_changes_that_are_too_many_for_one_message_arrive_in_several(agent, exporting):
    class Strict(Slack):
        def take(self, request):
            return (413, {}, "too large") if len(request.body) > 2000 else super().take(request)

    with Strict() as slack:
        collector = exporting("webhook", f'url = "{slack.url}"\ngather = "100ms"\n')
        slack.fault = (503, {}, "down")
        for _ in range(6):
            send(collector, agent, fault("n1"))
            assert collector.vitals("clear", "n1").returncode == 0
        slack.fault = None
        wait_for(lambda: export_metric(collector, "backlog_entries", "webhook") == 0)
    assert len(slack.messages) > 1
    assert [change["verdict"] for message in slack.messages
            for change in message["changes"]] == ["unhealthy", "healthy"] * 6


def test_a_secret_goes_to_no_redirect_and_no_proxy(secret, exporting):
    with Receiver() as first, Receiver() as elsewhere:
        first.fault = (307, {"Location": elsewhere.url}, "")
        collector = exporting("remote_write",
                              f'url = "{first.url}"\nhttp.token_file = "{secret}"\n',
                              http_proxy=elsewhere.url, all_proxy=elsewhere.url)
        wait_for(lambda: "HTTP 307: a redirect, which is not followed" in collector.log())
    assert first.requests[0][1]["Authorization"] == f"Bearer {SECRET}"
    assert elsewhere.requests == []


def test_tls_is_verified_and_carries_each_kind_of_authentication(tmp_path, secret, exporting):
    certificate, key = tmp_path / "tls.crt", tmp_path / "tls.key"
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", "/CN=receiver", "-addext", "subjectAltName=IP:127.0.0.1",
        "-out", certificate, "-keyout", key, check=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    with Receiver(tls) as receiver:
        settings = (f'url = "{receiver.url}/api/v1/push"\n[export.remote_write.http]\n'
                    f'username = "vitals"\npassword_file = "{secret}"\n'
                    f'certificate_file = "{certificate}"\nkey_file = "{key}"\n'
                    f'headers.X-Scope-OrgID = "hpc"\nheader_files.X-Key = "{secret}"\n')
        collector = exporting("remote_write", settings)
        wait_for(lambda: "self-signed certificate" in collector.log())
        assert receiver.requests == []
        exporting("remote_write", f'{settings}ca_file = "{certificate}"\n')
        path, headers = wait_for(lambda: receiver.requests)[0]
    assert path == "/api/v1/push" and headers["User-Agent"].startswith("vitals-collector/")
    assert dict(headers).items() >= {
        "Authorization": "Basic " + base64.b64encode(f"vitals:{SECRET}".encode()).decode(),
        "X-Scope-OrgID": "hpc", "X-Key": SECRET, "Content-Encoding": "snappy",
        "Content-Type": "application/x-protobuf",
        "X-Prometheus-Remote-Write-Version": "0.1.0"}.items()


@pytest.mark.parametrize("slow", ["receiver", "token"])
def test_a_stuck_exporter_holds_up_neither_ingest_nor_stopping(agent, exporting, slow):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        collector = exporting(
            "remote_write", f'url = "http://127.0.0.1:{mute.getsockname()[1]}"\n'
            + ('http.token_command = ["sleep", "50"]' if slow == "token" else ""))
        send(collector, agent, copy_rate("n1", 55))
        assert collector.verdicts() == {"n1": "healthy"}
        time.sleep(0.3)
        start = time.monotonic()
        collector.stop()
        assert time.monotonic() - start < 5


@pytest.mark.parametrize("config, cause", [
    ('[[export.remote_write]]\nurl = "/api/v1/write"', "[[export.remote_write]]: url: want a URL"),
    ('[[export.kusto]]\ndatabase = "x"', "give http.token_file or http.token_command"),
    ('[[export.webhook]]\nname = "chat"', "[[export.webhook]] 'chat': give either url_file or url"),
    ('[[export.files]]\nfolder = "{0}"\n[[export.files]]\nfolder = "{0}"', "give each its own")])
def test_bad_settings_are_named(tmp_path, config, cause):
    collector = Collector(tmp_path)
    collector.config.write_text(config.format(tmp_path / "lines"))
    result = collector.run("serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
    assert result.returncode == 3 and cause in result.stderr, result.stderr


def test_expiry_is_of_credentials_that_are_still_needed(collector):
    def days_left():
        expiry = collector.metric('credentials_expiry_timestamp_seconds{role="node"}')
        return round((expiry - time.time()) / 86400)

    shared = collector.issue("node", "n[1-2]", "--valid-for", "40d")
    collector.issue("node", "n1", "--valid-for", "100d")
    assert days_left() == 40
    assert collector.run("revoke", shared).returncode == 0
    assert days_left() == 100
    collector.issue("node", "n[1-2]", "--valid-for", "200d")
    assert days_left() == 200
