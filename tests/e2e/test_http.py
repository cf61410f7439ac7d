"""The sign-in, the page's answers and the server's limits, with no browser."""

import concurrent.futures
import contextlib
import gzip
import http.client
import json
import re
import shutil
import socket
import ssl
import subprocess
import time
import urllib.parse

import pytest

from collector_harness import FAULTY, HEALTHY, Collector
from harness import BUILD, ROOT, missing, run, wait_for
from telemetry_stores import send

BROWSER = {"Accept": "text/html,*/*"}


def ask(address, path, headers=None, form=None, trust=None):
    """The response, with its `body`. With a form it is a POST."""
    connection = http.client.HTTPSConnection(
        address, timeout=20, context=ssl.create_default_context(cafile=trust)
    ) if trust else http.client.HTTPConnection(address, timeout=20)
    with contextlib.closing(connection):
        connection.request("GET" if form is None else "POST", path,
                           form and urllib.parse.urlencode(form), headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response


def bearer(collector):
    return {"Authorization": f"Bearer {collector.token()}"}


def answer(collector, **query):
    path = "/page/answer?" + urllib.parse.urlencode(query)
    return json.loads(collector.get(path, collector.token())[1])


def test_without_the_token_there_is_only_the_sign_in(collector, agent):
    collector.deliver(agent, "n1", FAULTY)
    files = [f"/page/{path.name}" for path in (ROOT / "collector/web/page").iterdir()]
    paths = ["/", "/metrics", "/metrics/light", "/page/answer", "/page/answer?node=n1",
             "/page/utilization?node=n1&since=1h", *files]
    for path in paths:
        assert ask(collector.http_address, path, bearer(collector)).status == 200, path
    for path in paths + [f"/?token={collector.token()}", "/healthz/../metrics", "/?node=n1"]:
        for headers in ({}, BROWSER):
            response = ask(collector.http_address, path, headers)
            assert response.status == 401 and b"n1" not in response.body, path
            assert (b"<form" in response.body) == (bool(headers) and path[:2] in ("/", "/?"))


def test_sign_in_gives_a_cookie_and_returns_to_the_link(collector):
    address, token = collector.http_address, collector.token()
    link = "/?nodes=n%5B1-2%5D%0D%0AX%3A%20y"
    for form, headers, status in [({"token": token[:-1]}, {}, 401), ({"token": ""}, {}, 401),
                                  ({"token": token}, {"Sec-Fetch-Site": "cross-site"}, 403)]:
        response = ask(address, link, BROWSER | headers, form)
        assert (response.status, response.getheader("Set-Cookie")) == (status, None)

    response = ask(address, link, BROWSER, {"token": f" {token}\n"})
    assert (response.status, response.getheader("Location")) == (303, "." + link)
    cookie, *flags = response.getheader("Set-Cookie").split("; ")
    assert {"HttpOnly", "SameSite=Lax"} <= set(flags) and token not in cookie
    assert token not in collector.log()

    collector.restart()
    page = ask(address, "/", BROWSER | {"Cookie": cookie})
    assert page.status == 200 and b"page/main.js" in page.body
    policy = page.getheader("Content-Security-Policy")
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert ask(address, "/", {"Cookie": cookie, "Accept": "*/*"}).body == b"0 nodes\n"
    assert ask(address, "/", {"Cookie": cookie}, {"clear": "n1"}).status == 405
    packed = ask(address, "/", BROWSER | {"Cookie": cookie, "Accept-Encoding": "gzip, br"})
    assert gzip.decompress(packed.body) == page.body

    (collector.data / "credentials/http-token").unlink()
    assert ask(collector.restart().http_address, "/", {"Cookie": cookie}).status == 401


def test_off_loopback_it_is_https_and_the_cookie_is_secure(tmp_path):
    with Collector(tmp_path / "collector") as collector:
        collector.http_address = "0.0.0.0:0"
        address = collector.start().http_address.replace("0.0.0.0", "localhost")
        response = ask(address, "/", form={"token": collector.token()}, trust=collector.authority)
        assert response.getheader("Set-Cookie").endswith("; Secure")
        with pytest.raises((OSError, http.client.HTTPException)):
            ask(address, "/healthz")


def test_a_renewed_certificate_is_used_without_a_restart(tmp_path):
    if not shutil.which("openssl"):
        missing("openssl is not installed")
    for name, kind in [("old", "ed25519"), ("new", "rsa:2048")]:
        run("openssl", "req", "-x509", "-newkey", kind, "-nodes", "-subj", f"/CN={name}", "-addext",
            "subjectAltName=IP:127.0.0.1", "-keyout", tmp_path / f"{name}.key",
            "-out", tmp_path / f"{name}.crt")

    def install(name):
        shutil.copy(tmp_path / name, (tmp_path / name).with_stem("site"))

    with Collector(tmp_path / "collector") as collector:
        collector.config.write_text(
            f"http_certificate = '{tmp_path}/site.crt'\nhttp_key = '{tmp_path}/site.key'")
        install("old.crt")
        install("new.key")
        refused = collector.run("serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
        assert refused.returncode == 3 and "do not match" in refused.stderr
        install("old.key")
        collector.start()
        install("new.crt")
        wait_for(lambda: "keeps its certificate" in collector.log())
        assert collector.get("/healthz", trust=tmp_path / "old.crt")[0] == 200
        install("new.key")
        wait_for(lambda: "uses the new" in collector.log())
        assert collector.get("/healthz", trust=tmp_path / "new.crt")[0] == 200


def connect(collector, opening):
    host, port = collector.http_address.split(":")
    client = socket.create_connection((host, int(port)), timeout=10)
    client.sendall(opening.encode())
    return client


@pytest.mark.parametrize("rest, status", [
    ("Content-Length: 1000000000\r\n\r\n", b"413"),
    ("Transfer-Encoding: chunked\r\n\r\nfffff\r\n" + "a" * 20000, None),
    ("X: " + "a" * 70000, b"431")], ids=["body", "chunks", "header"])
def test_an_oversized_request_is_refused_before_its_end(collector, rest, status):
    with connect(collector, "POST / HTTP/1.1\r\nHost: x\r\n" + rest) as client:
        with contextlib.suppress(ConnectionResetError):
            assert client.recv(100)[9:12] == (status or b"")
    assert collector.get("/healthz")[0] == 200


def test_slow_clients_and_open_pages_starve_nobody(collector):
    token = collector.token()
    openings = ["", "GET /metr", "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\nto",
                f"GET /metrics HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\r\n"]
    with contextlib.ExitStack() as stack, concurrent.futures.ThreadPoolExecutor(12) as pool:
        for i in range(800):
            stack.enter_context(connect(collector, openings[i % 4]))
        pages = [pool.submit(answer, collector, nodes=f"n{i}x[1-50000]") for i in range(12)]
        start = time.monotonic()
        assert collector.get("/healthz")[0] == collector.get("/metrics", token)[0] == 200
        assert time.monotonic() - start < 3
        assert [page.result()["fleet"]["absent"]["count"] for page in pages] == [50000] * 12
        collector.stop()


def test_search_verdict_and_code_narrow_the_answer(collector, agent):
    for node, log in [("cpu1", HEALTHY), ("gpu1", HEALTHY), ("gpu10", FAULTY), ("gpu2", FAULTY)]:
        collector.deliver(agent, node, log)

    def chosen(**query):
        fleet = answer(collector, **query)["fleet"]
        lit = [cell["name"] for cell in fleet["map"] if not cell.get("faded")]
        assert len(lit) == fleet["chosen"]["count"]
        return lit, fleet["absent"]["list"]

    assert chosen() == (["cpu1", "gpu1", "gpu2", "gpu10"], "")
    assert chosen(nodes=" gpu[1-4] ") == (["gpu1", "gpu2"], "gpu[3-4]")
    assert chosen(nodes="gpu1") == (["gpu1"], "")
    assert chosen(nodes="PU1") == (["cpu1", "gpu1", "gpu10"], "")
    assert chosen(nodes="login") == ([], "login")
    assert chosen(nodes="gpu", verdict="healthy") == (["gpu1"], "")
    assert chosen(code=collector.nodes()["gpu2"]["findings"][0]["code"]) == (["gpu2", "gpu10"], "")
    assert "gpu[1-" in answer(collector, nodes="gpu[1-")["error"]
    assert "'sick' is not one of" in answer(collector, verdict="sick")["error"]
    assert "no node named 'gpu3'" in answer(collector, node="gpu3")["error"]


def test_one_node_with_very_many_codes_does_not_fill_the_fleets_view(collector, agent):
    send(collector, agent, {"node": "n1", "statements": [
        {"code": f"code-{i}", "verdict": "unhealthy", "message": "broken"} for i in range(500)]})
    fleet = wait_for(lambda: (found := answer(collector)["fleet"])["events"]["lines"] and found)
    assert (len(fleet["causes"]), fleet["moreCauses"]) == (32, 468)
    assert len(fleet["map"][0]["note"].split(", ")) == 9
    assert len(fleet["events"]["lines"]) == 64
    assert len(answer(collector, code="code-499")["fleet"]["causes"]) == 1


def test_a_nodes_events_are_those_of_the_cli(collector, agent):
    for node, log in [("n1", HEALTHY), ("n2", FAULTY), ("n1", FAULTY)]:
        collector.deliver(agent, node, log)
    for nodes in (["--nodes", "n[1,3]"], ["--nodes", "n2"], []):
        result = collector.vitals("mute", "xid-79", "--for", "1h", "--reason", "known", *nodes)
        assert result.returncode == 0, result.stderr
    wanted = sorted(collector.vitals("events", "--nodes", "n1").stdout.splitlines())
    assert sum("muted" in line for line in wanted) == 2

    def shown():
        lines = answer(collector.restart(), node="n1")["node"]["events"]["lines"]
        return len(lines) == len(wanted) and lines

    lines = wait_for(shown)
    assert [line["subject"] for line in lines[:2]] == ["(fleet)", "n[1,3]"]
    for line in lines:
        assert any(all(line[part] in text for part in ("time", "subject", "what", "message"))
                   for text in wanted), line


def test_the_demo_is_labelled_and_leaves_nothing(tmp_path):
    demo = subprocess.Popen(
        [ROOT / "scripts/demo", "40"], stdout=subprocess.PIPE, text=True,
        env={"PATH": "/usr/bin:/bin", "VITALS_BUILD": BUILD, "TMPDIR": tmp_path})
    try:
        address = re.search(r"//(\S+)/", demo.stdout.readline())[1]
        token = demo.stdout.readline().split()[1]
        shown = json.loads(ask(address, "/page/answer", {"Authorization": f"Bearer {token}"}).body)
    finally:
        demo.terminate()
        demo.communicate(timeout=20)
    assert shown["banner"].startswith("Simulated fleet") and shown["fleet"]["total"] == 40
    assert all(count["count"] > 0 for count in shown["fleet"]["counts"])
    assert demo.returncode == 0 and list(tmp_path.iterdir()) == []
