"""A real Prometheus and a real VictoriaMetrics, on loopback."""

import datetime
import http.client
import json
import shutil
import socket
import subprocess
import urllib.parse

from harness import missing, wait_for


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


class Store:
    ready_path = None

    def __init__(self, folder, *flags):
        self.folder, self.flags = folder, flags
        folder.mkdir(parents=True, exist_ok=True)
        self.address = free_address()
        self.write_url = f"http://{self.address}/api/v1/write"
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            self.process.wait()

    def start(self):
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen([*self.argv(), *self.flags], stderr=log, env={})
        wait_for(self.is_ready)
        return self

    def is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.get(self.ready_path)[0] == 200
        except OSError:
            return False

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def get(self, path, **query):
        connection = http.client.HTTPConnection(self.address, timeout=120)
        connection.request("GET", f"{path}?{urllib.parse.urlencode(query)}")
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    def query(self, promql):
        status, body = self.get("/api/v1/query", query=promql, nocache=1)
        assert status == 200, body
        return json.loads(body)["data"]["result"]

    def values(self, promql, label="node"):
        """The present values, by one label."""
        return {row["metric"].get(label): float(row["value"][1]) for row in self.query(promql)}

    def samples(self, selector):
        """Each sample of one series in the last day, by its time."""
        return {time: float(value)
                for row in self.query(f"{selector}[1d]") for time, value in row["values"]}


class Prometheus(Store):
    """Scrapes only what a test writes in `config`."""

    ready_path = "/-/ready"

    def __init__(self, folder, *flags):
        super().__init__(folder, *flags)
        self.config = folder / "prometheus.yml"
        self.config.write_text("global: {}\n")

    def argv(self):
        return [program("prometheus"), f"--config.file={self.config}",
                f"--storage.tsdb.path={self.folder}/data", f"--web.listen-address={self.address}",
                "--web.enable-remote-write-receiver"]


class VictoriaMetrics(Store):
    ready_path = "/health"

    def argv(self):
        return [program("victoria-metrics"), f"-storageDataPath={self.folder}/data",
                f"-httpListenAddr={self.address}", "-search.latencyOffset=0s"]

    def query(self, promql):
        self.get("/internal/force_flush")
        return super().query(promql)


def utc(seconds):
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).isoformat()


def copy_rate(node, value, seconds=None):
    """A report of one host-to-GPU figure, in GB/s."""
    figure = {"category": "GPU_BW_HTD", "name": "bandwidth", "device": "gpu0", "value": value}
    return {"node": node, "measurements": [figure], **({"time": utc(seconds)} if seconds else {})}


def send(collector, agent, *reports):
    """Imports reports on an agent, which delivers them."""
    result = agent.run("import", *collector.flags(), "-",
                       input="".join(json.dumps(report) + "\n" for report in reports))
    assert result.returncode < 3 and not result.stderr, result.stderr


def export_metric(collector, name, exporter, reason=None):
    labels = f'exporter="{exporter}"' + (f',reason="{reason}"' if reason else "")
    return collector.metric(f"export_{name}{{{labels}}}")
