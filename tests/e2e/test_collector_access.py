"""Who may do what at the collector, over gRPC and HTTP."""

import itertools
import pathlib
import queue
import re
import shutil

import pytest

from collector_harness import FAULTY, HEALTHY, Collector
from fake_gpus import FakeGpus
from harness import missing, run, wait_for

try:
    import grpc
except ImportError:
    grpc = None

HEALTH = "/grpc.health.v1.Health/Check"
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
AGENT_STREAM = "/vitals.v1.AgentService/Stream"
SERVING = b"\x08\x01"
HELLO_FROM_N1 = b"\x0a\x04\x0a\x02n1"  # Upstream{hello: {node: "n1"}}
NOTHING_STANDS = b"\x12\x00"           # Downstream{standing: {}}, before its orders


def channel(collector, credentials):
    """gRPC's own Python client, with no code of ours."""
    if grpc is None:
        missing("python3-grpcio is not installed")
    pem = credentials.read_bytes() if credentials else None
    return grpc.secure_channel(
        collector.address,
        grpc.ssl_channel_credentials(collector.authority.read_bytes(), pem, pem),
        [("grpc.ssl_target_name_override", "vitals-collector"), ("grpc.enable_http_proxy", 0),
         ("grpc.use_local_subchannel_pool", 1)])


@pytest.fixture
def stream(collector):
    """Opens an agent's stream, and gives a function that sends a message and gets the answer."""
    messages = queue.Queue()

    def start(credentials):
        call = channel(collector, credentials).stream_stream(AGENT_STREAM)
        answers = call(iter(messages.get, None), timeout=60)
        return lambda message: messages.put(message) or next(answers)

    yield start
    messages.put(None)


def assert_refused(result, cause):
    assert result.returncode == 3, result.stderr
    assert cause in result.stderr


def test_another_authority_is_refused(collector, agent, tmp_path):
    with Collector(tmp_path / "other") as other:
        foreign = other.start().admin
    assert_refused(collector.vitals("nodes", credentials=foreign), "another authority")
    assert_refused(collector.deliver(agent, "n1", HEALTHY, foreign), "another authority")
    assert collector.nodes() == {}
    # A client that trusts this collector gets no further with that certificate, or with none.
    for credentials in (foreign, None):
        with pytest.raises(Exception, match="UNAVAILABLE"):
            channel(collector, credentials).unary_unary(HEALTH)(b"", timeout=20)


def test_viewer_only_reads(collector, agent):
    viewer = collector.issue("viewer")
    assert collector.vitals("nodes", credentials=viewer).returncode == 0
    assert_refused(collector.vitals("forget", "n1", credentials=viewer), "may only read")
    assert_refused(collector.deliver(agent, "n1", HEALTHY, viewer), "may only read")
    assert collector.nodes() == {}
    collector.deliver(agent, "n2", HEALTHY)
    assert collector.exported_nodes() == ["n1", "n2"]  # The refused report stayed in the spool.


def test_node_reports_only_for_itself_and_reads_nothing(collector, agent):
    node = collector.issue("node", "n[1-2]")
    assert_refused(collector.deliver(agent, "n3", FAULTY, node), "not for n3")
    assert collector.deliver(agent, "n2", HEALTHY, node).returncode == 0
    assert collector.exported_nodes() == ["n2"]
    for query in (["nodes"], ["node", "n2"], ["events"], ["export"], ["forget", "n2"]):
        assert_refused(collector.vitals(*query, credentials=node), "may only report")


def test_node_is_not_told_of_another_nodes_findings(collector, stream):
    with pytest.raises(Exception, match="not for n1"):
        stream(collector.issue("node", "n2"))(HELLO_FROM_N1)


def test_node_is_told_of_live_findings_only(collector, agent, stream, tmp_path):
    collector.deliver(agent, "n1", FAULTY)
    assert collector.verdicts() == {"n1": "unhealthy"}
    ask = stream(collector.issue("node", "n1"))
    assert ask(HELLO_FROM_N1).startswith(NOTHING_STANDS)
    gpus = FakeGpus(tmp_path / "gpus")
    gpus.xid(3, 79)
    agent.run("check", "--node", "n1", *gpus.flags, *collector.flags())
    assert b"xid-79" in ask(HELLO_FROM_N1)


def test_revocation_binds_at_once_and_after_a_restart(collector, agent, stream):
    node, viewer = collector.issue("node", "n1"), collector.issue("viewer")
    ask = stream(node)
    assert ask(HELLO_FROM_N1).startswith(NOTHING_STANDS)
    assert collector.run("revoke", "--nodes", "n1", viewer).returncode == 0
    with pytest.raises(grpc.RpcError, match="has been revoked"):
        ask(HELLO_FROM_N1)
    collector.restart()
    assert_refused(collector.deliver(agent, "n1", HEALTHY, node), "has been revoked")
    assert_refused(collector.vitals("nodes", credentials=viewer), "has been revoked")
    assert collector.nodes() == {}
    assert collector.run("revoke", "--list").stdout.count("revoked") == 2


def test_shared_certificate_is_not_revoked_by_one_nodes_name(collector):
    collector.issue("node", "n[1-9]")
    assert_refused(collector.run("revoke", "--nodes", "n1"), "it is for all of n[1-9]")


def test_expired_certificate_is_named_as_such(collector):
    brief = collector.issue("viewer", None, "--valid-for", "1ms")
    assert_refused(collector.vitals("nodes", credentials=brief), "has expired")


def test_each_node_gets_private_credentials_of_its_own(collector, agent, tmp_path):
    folder = tmp_path / "nodes"
    collector.run("issue", "--role", "node", "--nodes", "n[1-2]", "--each", "--out", folder)
    assert_refused(collector.deliver(agent, "n1", HEALTHY, folder / "n2.pem"), "not for n1")
    assert collector.deliver(agent, "n2", HEALTHY, folder / "n2.pem").returncode == 0
    secrets = collector.admin.parent
    for path in [folder / "n1.pem", collector.admin, secrets / "http-token",
                 secrets / "authority-key.pem"]:
        assert path.stat().st_mode & 0o777 == 0o600


def test_issued_credentials_cannot_serve_as_a_collector(collector):
    if not shutil.which("openssl"):
        missing("openssl is not installed")
    posing = collector.issue("admin", None, "--name", "vitals-collector")
    for purpose, accepted in [("sslclient", True), ("sslserver", False)]:
        result = run("openssl", "verify", "-CAfile", collector.authority, "-purpose", purpose,
                     posing)
        assert (result.returncode == 0) == accepted


def test_authority_is_neither_overwritten_nor_silently_replaced(collector):
    key = collector.admin.parent / "authority-key.pem"
    assert_refused(collector.run("issue", "--role", "viewer", "--out", key), "exists")
    collector.stop()
    key.unlink()
    assert_refused(collector.run("serve", "--listen", "127.0.0.1:0"), "lock out every node")


def test_credentials_survive_being_mailed(collector, tmp_path):
    mailed = tmp_path / "mailed.pem"
    mailed.write_bytes(b"\xef\xbb\xbf" + collector.admin.read_bytes().replace(b"\n", b"\r\n")[:-2])
    assert collector.vitals("nodes", credentials=mailed).returncode == 0
    assert_refused(collector.vitals("nodes", credentials=collector.authority), "not a credentials")


def test_health_and_reflection(collector):
    client = channel(collector, collector.issue("viewer"))
    assert client.unary_unary(HEALTH)(b"", timeout=20) == SERVING
    reflect = client.stream_stream(REFLECTION)
    symbol = b"vitals.v1.OperatorService"
    list_services, describe = b"\x3a\x01*", bytes([0x22, len(symbol)]) + symbol
    services, description = reflect(iter([list_services, describe]), timeout=20)
    assert symbol in services and b"vitals.v1.AgentService" in services
    assert b"ListNodes" in description


def test_stops_cleanly_with_a_stream_open(collector, stream):
    ask = stream(collector.admin)
    ask(HELLO_FROM_N1)
    assert collector.metric("agent_streams") == 1
    collector.stop()


def test_garbage_ends_its_own_stream_only(collector, stream):
    with pytest.raises(grpc.RpcError, match="the message is malformed"):
        stream(collector.admin)(b"\xff\xff\xff")
    wait_for(lambda: collector.metric("agent_streams") == 0)
    assert collector.nodes() == {}


def test_http_wants_the_token_and_only_reads(collector, agent):
    collector.deliver(agent, "n1", FAULTY)
    token = collector.token()
    assert collector.get("/healthz") == (200, "ok\n")
    for path in ("/", "/metrics", "/nowhere"):
        for wrong in (None, "", token[:-1], token + "0"):
            status, body = collector.get(path, wrong)
            assert status == 401 and "n1" not in body
    assert "1 unhealthy" in collector.get("/", token)[1]
    assert collector.metric('node_verdict{node="n1",verdict="unhealthy"}') == 1
    assert collector.get("/metrics", token, method="DELETE")[0] == 405


def test_https_with_a_sites_own_certificate(tmp_path):
    if not shutil.which("openssl"):
        missing("openssl is not installed")
    certificate, key = tmp_path / "site.crt", tmp_path / "site.key"
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=site",
        "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    with Collector(tmp_path / "collector") as collector:
        collector.config.write_text(f"http_certificate = '{certificate}'\nhttp_key = '{key}'")
        assert collector.start().url.startswith("https://")
        assert collector.get("/healthz", trust=certificate) == (200, "ok\n")


def peak_memory(collector):
    status = pathlib.Path(f"/proc/{collector.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10


def test_messages_that_would_swell_are_refused_in_little_memory(collector, agent, stream):
    credentials = collector.issue("node", "n1")
    before = peak_memory(collector)
    with pytest.raises(grpc.RpcError, match="would take over 64MiB"):
        stream(credentials)(b"\x22\x00" * 8_000_000)  # Empty reports.
    call = channel(collector, credentials).stream_stream(AGENT_STREAM)
    with pytest.raises(grpc.RpcError, match="larger than max"):
        next(call(iter([bytes(17 << 20)])))
    with pytest.raises(grpc.RpcError, match="disabled"):
        next(call(iter([bytes(200 << 20)]), compression=grpc.Compression.Gzip))
    assert peak_memory(collector) - before < 100 << 20
    assert collector.deliver(agent, "n2", HEALTHY).returncode == 0


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"])
def test_endless_message_is_cut_off_but_many_whole_ones_are_not(tmp_path, host):
    if ":" in host and "lo" not in run("cat", "/proc/net/if_inet6").stdout:
        pytest.skip("there is no IPv6")
    with Collector(tmp_path / "collector") as collector:
        collector.address = f"{host}:0"
        collector.start()
        credentials = collector.issue("node", "n1")
        before = peak_memory(collector)
        padded = HELLO_FROM_N1 + b"\x7a\x80\x80\x80\x04" + bytes(8 << 20)  # An unknown field.
        good, bad = (channel(collector, credentials).stream_stream(AGENT_STREAM) for _ in range(2))
        messages = queue.Queue()
        answers = good(iter(messages.get, None), timeout=60)
        for _ in range(6):
            messages.put(padded)
            next(answers)
        with pytest.raises(grpc.RpcError):
            next(bad(iter([bytes(300 << 20)]), timeout=60))
        assert collector.log().count("sending a message of over 16MiB") == 1
        assert peak_memory(collector) - before < 250 << 20
        messages.put(HELLO_FROM_N1)
        assert next(answers).startswith(NOTHING_STANDS)
        messages.put(None)


def test_node_gets_no_thread_or_memory_from_the_operators_services(collector):
    client = channel(collector, collector.issue("node", "n1"))
    before = peak_memory(collector)
    with pytest.raises(grpc.RpcError, match="may only report"):
        client.unary_unary("/vitals.v1.OperatorService/GetNode")(b"\x7a\x00" * 8_000_000)
    assert peak_memory(collector) - before < 20 << 20
    with pytest.raises(grpc.RpcError, match="may only report"):
        next(client.stream_stream(REFLECTION)(iter([b"\x3a\x01*"]), timeout=20))


def test_one_nodes_credentials_open_a_bounded_number_of_streams(collector, agent):
    credentials = collector.issue("node", "n1")
    done = queue.Queue()

    def greet():
        call = channel(collector, credentials).stream_stream(AGENT_STREAM)
        answers = call(itertools.chain([HELLO_FROM_N1], iter(done.get, None)), timeout=60)
        next(answers)
        return answers

    streams = [greet() for _ in range(36)]
    with pytest.raises(grpc.RpcError, match="36 calls open already"):
        greet()
    assert collector.deliver(agent, "n2", HEALTHY).returncode == 0
    for _ in range(len(streams) + 1):
        done.put(None)
    wait_for(lambda: collector.deliver(agent, "n1", HEALTHY, credentials).returncode == 0)
