"""Whatever a node writes stays text, in every answer that shows it."""

import csv
import io
import json
import re

from harness import run

NASTY = '=cmd|x\x1b[2J\x07\u009b31m "a",\\b\nINJECTED 1\r<b>'
JOB = "4711"


def report(node, slow):
    figure = {"category": "GPU_BW_HTD", "name": "bandwidth", "device": NASTY, "method": "vitals",
              "value": 40 if slow else 55}
    return {"node": node, "hardware": NASTY, "driver_version": NASTY, "job": JOB,
            "gpus": [{"index": 0, "uuid": NASTY + node, "product_name": NASTY, "serial": NASTY,
                      "pci_address": "0000:01:00.0", "remap_failure": slow}],
            "phases": [{"name": NASTY, "start": "2026-01-01T00:00:00Z",
                        "end": "2036-01-01T00:00:00Z"}],
            "measurements": [figure, {"category": NASTY, "name": NASTY, "unit": NASTY, "value": 1},
                             {"category": "UTILIZATION", "name": "gpu", "device": NASTY,
                              "value": 5}]}


def test_escapes_formulas_quotes_and_newlines_stay_text(collector, agent, tmp_path):
    lines = "".join(json.dumps(report(f"n{i}", i == 0)) + "\n" for i in range(16))
    printed = [agent.run("import", "-", *collector.flags(), input=lines).stdout]
    assert collector.verdicts()["n0"] == "unhealthy"
    assert collector.vitals("mute", "xid-79", "--for", "1h", "--reason", NASTY).returncode == 0
    (tmp_path / "policy").write_text("[minimum]\nGPU_BW_HTD = 60\n")
    for command in [["nodes"], ["node", "n0"], ["node", "n0", "--evidence"], ["events"], ["export"],
                    ["mute"], ["outliers"], ["incidents"], ["offenders"], ["blame", JOB],
                    ["replay", "--policy", tmp_path / "policy"], ["stats", "--by", "phase"]]:
        text, table = (collector.vitals(*command, "--format", name) for name in ("text", "csv"))
        assert text.returncode == 0, (command, text.stderr)
        printed += [text.stdout, text.stderr]
        rows = list(csv.reader(io.StringIO(table.stdout)))
        assert all(len(row) == len(rows[0]) for row in rows), command
        assert not any(cell.startswith("=") for row in rows for cell in row), command
        assert "\x1b" not in table.stdout, command
    metrics = collector.get("/metrics", collector.token())[1]
    for text in [*printed, collector.log()]:
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]|^INJECTED", text, re.MULTILINE), text
    assert sum("INJECTED" in text for text in printed) >= 6
    assert "INJECTED" in metrics and not re.search("^INJECTED", metrics, re.MULTILINE)
    assert "error" not in run("promtool", "check", "metrics", input=metrics).stderr
