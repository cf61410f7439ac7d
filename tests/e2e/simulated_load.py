"""Many nodes that send 200 values a report. tests/rigs/load/main.cc lists the commands."""

import json
import subprocess

from harness import BUILD

VALUES_PER_REPORT = 200


class Load:
    """`target` is a collector's address and credentials, or a URL for remote write."""

    def __init__(self, folder, nodes, *target, first=1):
        self._log = folder / f"load-{first}.log"
        with open(self._log, "w") as log:
            self.process = subprocess.Popen(
                [BUILD / "tests/bin/load_simulator", str(first), str(first + nodes - 1), *target],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def start(self, command, number=0):
        print(command, number, file=self.process.stdin, flush=True)

    def wait(self):
        answer = self.process.stdout.readline()
        assert answer, self._log.read_text()[-1000:]
        return json.loads(answer)

    def do(self, command, number=0):
        self.start(command, number)
        return self.wait()
