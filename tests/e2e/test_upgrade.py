"""What earlier releases stored opens whole."""

import contextlib
import json
import sqlite3

from collector_harness import Collector
from harness import ROOT

FORMAT_1 = ROOT / "tests/e2e/samples/format-1"


def restore(dump, path):
    path.parent.mkdir(mode=0o700)
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(dump.read_text())


def holds(new, old):
    """Whether an answer has all that an older one had."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_format_1_gives_the_same_answers_and_still_knows_a_repeat(tmp_path, agent):
    answers = json.loads((FORMAT_1 / "answers.json").read_text())
    restore(FORMAT_1 / "state.sql", agent.folder / "state/state.db")
    with Collector(tmp_path / "collector") as collector:
        restore(FORMAT_1 / "vitals.sql", collector.data / "vitals.db")
        collector.config.write_text('[retention]\nroutine = "36500d"\nnotable = "36500d"\n')
        collector.start()
        assert agent.run("deliver", *collector.flags()).stdout == "delivered 1 report\n"
        assert collector.metric('reports_total{outcome="repeated"}') == 1
        collector.restart()
        for command, rows in answers.items():
            assert holds(collector.rows(command), rows), command
