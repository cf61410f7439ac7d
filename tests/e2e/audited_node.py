"""A real daemon on stand-in GPUs, every one of whose reports can be accounted for."""

import contextlib
import sqlite3
import subprocess

from fake_gpus import FakeGpus, write
from harness import Agent, findings, wait_for

BUSY = '[daemon]\ninterval = "300ms"\nsample_interval = "100ms"\n'
# A copy is made in the transaction that spools the report, so it exists exactly if the report does.
AUDIT = """
CREATE TABLE audit (spool_id BLOB, body BLOB);
CREATE TRIGGER audit AFTER INSERT ON reports
BEGIN INSERT INTO audit VALUES (new.spool_id, substr(new.body, 2, 10)); END;
"""


def varint(data):
    end = next(i for i, byte in enumerate(data) if byte < 0x80)
    return sum((byte & 0x7f) << 7 * i for i, byte in enumerate(data[:end + 1]))


class AuditedNode:
    def __init__(self, folder, collector, name="n1", prefix=(), state=None):
        self.collector, self.name, self.prefix = collector, name, list(prefix)
        self.agent = Agent(folder)
        self.state = state or folder / "state"
        self.gpus = FakeGpus(folder / "gpus", count=2)
        self.agent.flags = ["--state-dir", self.state, "--config", self.agent.config,
                            "--node", name, *self.gpus.flags]
        self.credentials = collector.issue("node", name)
        write(self.agent.config, BUSY)
        self.process = None
        self.begin_audit()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def begin_audit(self):
        self.agent.run("check", "--only", "host")
        with self._database() as database:
            database.executescript(AUDIT)

    def _database(self):
        return contextlib.closing(sqlite3.connect(self.state / "state.db", timeout=20))

    def argv(self, command):
        argv = self.agent.argv(command, *self.collector.flags(self.credentials))
        return [str(part) for part in self.prefix + argv]

    def start(self):
        with open(self.agent.folder / "daemon.log", "a") as log:
            self.process = subprocess.Popen(self.argv("run"), stderr=log)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self):
        return (self.agent.folder / "daemon.log").read_text()

    def spooled(self):
        """The id of every report that it has ever spooled, in order."""
        with self._database() as database:
            rows = database.execute("SELECT spool_id, body FROM audit ORDER BY rowid")
            return [f"{spool.decode()}-{varint(body)}" for spool, body in rows]

    def stored(self):
        return [report["id"] for report in self.collector.rows("export", "--nodes", self.name)]

    def spool_some(self, count=3):
        before = len(self.spooled())
        wait_for(lambda: len(self.spooled()) >= before + count)

    def shown(self):
        """What the collector holds against it; None if it has not heard of it."""
        row = self.collector.nodes().get(self.name)
        return row and [(code, device) for _, code, device in findings(row)]

    def wait_for(self, *standing):
        wait_for(lambda: self.shown() == list(standing), timeout=60)

    def settle(self):
        """Stops the daemon and delivers the rest. Gives what was spooled and what is stored."""
        self.kill()
        result = subprocess.run(self.argv("deliver"), capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stderr
        stored = self.stored()
        assert len(stored) == len(set(stored))
        return self.spooled(), stored

    def codes_ever_raised(self):
        """In order, with repeats. Silence is left out, since these tests do silence nodes."""
        return [finding["code"] for event in self.collector.rows("events", "--nodes", self.name)
                for finding in event.get("findings", [])
                if finding["code"] not in ("node-silent", "nothing-ran")]
