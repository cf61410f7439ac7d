"""A real vitals-collector for tests. conftest.py gives a running one as `collector`."""

import http.client
import re
import ssl
import subprocess

from harness import BIN, ROOT, json_lines, run, wait_for

HEALTHY = ROOT / "tests/checks/import/samples/aznhc.log"
FAULTY = ROOT / "tests/checks/import/samples/aznhc-failed.log"


class Collector:
    """A collector on loopback, with a data folder, a configuration and ports of its own."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.data = folder / "data"
        self.admin = self.data / "credentials" / "admin.pem"
        self.authority = self.data / "credentials" / "authority.crt"
        self.config = folder / "collector.toml"
        self.config.write_text("")
        self.address = self.http_address = "127.0.0.1:0"
        self.url = None
        self.process = None
        self._log = folder / "collector.log"
        self._issued = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def argv(self, command, *arguments):
        return [BIN / "vitals-collector", command, "--data-dir", self.data,
                "--config", self.config, *arguments]

    def run(self, command, *arguments):
        """Runs a command of vitals-collector other than a lasting `serve`."""
        return run(*self.argv(command, *arguments))

    def start(self, *arguments, **options):
        """Returns once it serves. A later start uses the ports of the first."""
        argv = self.argv("serve", "--listen", self.address, "--http", self.http_address, *arguments)
        with open(self._log, "w") as log:
            self.process = subprocess.Popen([str(part) for part in argv], stderr=log, **options)
        wait_for(lambda: "listening on" in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        self.address = re.search(r"listening on (\S+)", self.log())[1]
        self.url, self.http_address = re.search(r"serving (https?://(\S+))/", self.log()).groups()
        return self

    def kill(self):
        """kill -9."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        """SIGTERM, which must end it cleanly."""
        self.process.terminate()
        assert self.process.wait(timeout=20) == 0, self.log()

    def restart(self, *arguments):
        """kill -9, then start."""
        self.kill()
        return self.start(*arguments)

    def log(self):
        """What it has logged since the last start."""
        return self._log.read_text()

    def token(self):
        return (self.data / "credentials" / "http-token").read_text().strip()

    def get(self, path, token=None, method="GET", trust=None):
        """The status and body of an HTTP request; HTTPS, given a certificate to trust."""
        if trust:
            connection = http.client.HTTPSConnection(
                self.http_address, timeout=20, context=ssl.create_default_context(cafile=trust))
        else:
            connection = http.client.HTTPConnection(self.http_address, timeout=20)
        headers = {} if token is None else {"Authorization": f"Bearer {token}"}
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    def metric(self, name, path="/metrics"):
        """The value of a series, named with its labels and without `vitals_`."""
        text = self.get(path, self.token())[1]
        return int(re.search(rf"^vitals_{re.escape(name)} (\d+)$", text, re.MULTILINE)[1])

    def issue(self, role, nodes=None, *arguments):
        """The path of new credentials."""
        self._issued += 1
        path = self.folder / f"{role}-{self._issued}.pem"
        result = self.run("issue", "--role", role, "--out", path,
                          *(["--nodes", nodes] if nodes else []), *arguments)
        assert result.returncode == 0, result.stderr
        return path

    def flags(self, credentials=None):
        """For vitals-agent or vitals; an admin's unless other credentials are given."""
        return ["--collector", self.address, "--credentials", credentials or self.admin]

    def agent_flags(self, nodes):
        """Flags with new credentials for a host list."""
        return self.flags(self.issue("node", nodes))

    def deliver(self, agent, node, path, credentials=None):
        """Imports a file as a node's report."""
        return agent.run("import", "--node", node, *self.flags(credentials), path)

    def vitals_argv(self, command, *arguments, credentials=None):
        return [BIN / "vitals", command, *self.flags(credentials), *arguments]

    def vitals(self, command, *arguments, credentials=None, **options):
        return run(*self.vitals_argv(command, *arguments, credentials=credentials), **options)

    def rows(self, command, *arguments):
        """The JSON answer to a query, which must succeed."""
        result = self.vitals(command, "--format", "json", *arguments)
        assert result.returncode == 0, result.stderr
        return json_lines(result.stdout)

    def nodes(self, *arguments):
        """The rows of `vitals nodes`, by name."""
        return {row["node"]: row for row in self.rows("nodes", *arguments)}

    def rows_of_sweep(self, *arguments):
        """The rows of `vitals sweep`, by name, whatever its exit status."""
        result = self.vitals("sweep", "--format", "json", *arguments)
        return {row["node"]: row for row in json_lines(result.stdout)}

    def verdicts(self):
        return {name: row["verdict"] for name, row in self.nodes().items()}

    def exported_nodes(self):
        """The node of each stored report, in order of arrival."""
        return [report["node"] for report in self.rows("export")]
