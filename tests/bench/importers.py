#!/usr/bin/python3
"""Times each importer, convert-nhc and the configuration's loading, on generated inputs.

Each shape of input is run small, large and ten times as large, which must cost at most about ten
times the CPU time and memory. The times are of the whole process, its output included.

Example:
  tests/bench/importers.py --build build nccl config
"""

import dataclasses
import itertools
import os
import pathlib
import subprocess
import sys
from typing import Callable

import rig

MOST_GROWTH = 15
LEAST_SECONDS = 0.02  # A shorter time is mostly noise.
SAMPLES = rig.TESTS / "checks"
XID = "NVRM: Xid (PCI:0000:10:00): 79, pid=1, name=python, GPU has fallen off the bus.\n"
RUN = "Node Health Check starting.\n"


@dataclasses.dataclass
class Shape:
    """`head`, then as many pieces as fill the size, then `tail`."""
    name: str
    piece: Callable[[int], str]
    head: str = ""
    tail: str = ""
    command: tuple[str, ...] = ("import", "--format", "json")
    large_bytes: int = 1_000_000

    def write(self, path: pathlib.Path, size: int) -> None:
        with path.open("w") as file:
            written = file.write(self.head)
            for number in itertools.count(1):
                written += file.write(self.piece(number))
                if written >= size:
                    break
            file.write(self.tail)


def repeated(name: str, sample: str) -> Shape:
    text = (SAMPLES / sample).read_text()
    return Shape(name, lambda _: text)


def one_report(name: str, start: str, item: Callable[[int], str], end: str = "]") -> Shape:
    return Shape(f"json, {name}", lambda n: "," * (n > 1) + item(n), '{"node":"n1",' + start,
                 end + "}\n", ("import",), 150_000)


def nhc(name: str, piece: Callable[[int], str]) -> Shape:
    return Shape(f"convert-nhc, {name}", piece, command=("convert-nhc",), large_bytes=50_000)


def config(name: str, piece: Callable[[int], str], head: str = "", tail: str = "") -> Shape:
    command = ("import", str(SAMPLES / "import/samples/stream.log"), "--config")
    return Shape(f"config, {name}", piece, head, tail, command, 200_000)


SHAPES = [
    repeated("nvidia-smi, many runs", "gpu/samples/h100.xml"),
    repeated("aznhc, many runs", "import/samples/aznhc.log"),
    repeated("nccl-tests, many runs", "import/samples/nccl.log"),
    repeated("nvbandwidth, many runs", "import/samples/nvbandwidth.txt"),
    repeated("nvbandwidth json, many runs", "import/samples/nvbandwidth.json"),
    repeated("perftest, many runs", "import/samples/perftest.log"),
    repeated("stream, many runs", "import/samples/stream.log"),
    repeated("json, many reports", "import/samples/reports.jsonl"),
    Shape("nvlink, many runs", lambda n: f"GPU {n % 8}: H100 (UUID: GPU-{n % 8})\n" + "".join(
        f"\t Link {link}: 26.562 GB/s\n" for link in range(18))),
    Shape("aznhc, a fleet", lambda n: f"NHC-RESULT gpu{n} | Healthy\n"),
    Shape("aznhc, many failures",
          lambda n: f"ERROR: nhc: Health check failed: check_x: GPU {n % 9999} is bad\n", RUN),
    Shape("aznhc, many figures", lambda n: f"DEBUG: ib_write_lb_mlx5_{n}: {n % 400} Gbps\n", RUN),
    Shape("nccl-tests, many rows", lambda n: f"{n} {n} float sum -1 9.5 1.5 2.5 0 9.5 1.5 2.5 0\n",
          "# nThread 1 nGpus 8\n"),
    Shape("kernel log, quiet", lambda n: f"[{n}.000000] audit: type=1400 audit({n}): ok\n"),
    Shape("kernel log, a storm", lambda n: f"[{n}.000000] {XID}"),
    Shape("kernel log, many hosts", lambda n: f"Jan  4 18:00:00 gpu{n} kernel: {XID}"),
    Shape("kernel log, one long line", lambda n: f"EDAC MC0: 1 CE error on DIMM_{n % 9} (row:0) ",
          "[1.000000] ", large_bytes=20_000),
    Shape("a job's other output", lambda n: f"step {n}: loss 0.{n}, 1234 tokens/s\n",
          tail=(SAMPLES / "import/samples/nccl.log").read_text()),
    Shape("unknown text", lambda n: f"step {n}: loss 0.{n}, 1234 tokens/s\n"),
    one_report("many figures", '"measurements":[',
               lambda n: f'{{"category":"GPU_BW_HTD","device":"gpu{n}","value":{n % 50 + 1}}}'),
    one_report("many pairs", '"measurements":[', lambda n: '{"category":"GPU_BW_P2P",'
               f'"device":"gpu{n // 90}","peer":"gpu{n % 90}","value":{n % 400 + 1}}}'),
    one_report("many mounts", '"host":{"filesystems":[',
               lambda n: f'{{"path":"/{n}","lasting":true,"error_number":5}}', "]}"),
    nhc("a line a node", lambda n: f"gpu{n} || check_hw_cpuinfo 2 {n} {n}\n"),
    nhc("a line a mount", lambda n: f"* || check_fs_mount_rw -t '/nfs/' -f /data/{n}\n"),
    nhc("a line a command", lambda n: f"gpu{n}* || check_cmd_output -m '/ok/' /opt/test {n}\n"),
    config("an override a node", lambda n: f'[[override]]\nnodes = "gpu{n}"\nexpect.gpus = 8\n'),
    config("long host lists", lambda n: f'[[override]]\nnodes = "r{n}n[1-15000]"\n'),
    config("patterns", lambda n: f'[[override]]\npattern = "^r{n}n[0-9]+$"\n'),
    config("site checks", lambda n: f'[[site]]\nname = "s{n}"\ncommand = "/bin/true"\n'),
    config("mounts", lambda n: f'[[host.mount]]\npath = "/data/{n}"\ntype = "nfs*"\n'),
]


def run(agent: pathlib.Path, shape: Shape, size: int, work: pathlib.Path) -> tuple[float, float]:
    """CPU seconds and peak MB. The kernel counts this script's own size as the least peak."""
    path = work / "input"
    shape.write(path, size)
    with (work / "said").open("w+") as said:
        child = subprocess.Popen([agent, *shape.command, path], stdout=subprocess.DEVNULL,
                                 stderr=said)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        said.seek(0)
        complaint = said.readline()
    refused = complaint and shape.command[0] == "import" and shape.name != "unknown text"
    if not 0 <= child.returncode <= 3 or refused:
        print(f"  {shape.name}, {size} bytes: exit status {child.returncode}: {complaint}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def main() -> int:
    parser = rig.parser(__doc__)
    parser.add_argument("words", nargs="*", help="run only the shapes with one of these words")
    arguments = parser.parse_args()
    agent = arguments.build / "bin/vitals-agent"
    print("CPU time and peak memory of one run: 1 KB; large; ten times as large")
    met = True
    with rig.scratch() as work:
        for shape in SHAPES:
            if arguments.words and not any(word in shape.name for word in arguments.words):
                continue
            sizes = [1000, shape.large_bytes, 10 * shape.large_bytes]
            (small, _), (large, large_mb), (largest, largest_mb) = (
                run(agent, shape, size, work) for size in sizes)
            growth = max(largest / max(large, LEAST_SECONDS), largest_mb / large_mb)
            met &= rig.verdict(
                shape.name, f"{small * 1e3:3.0f} ms; {sizes[1] / 1e6:4g} MB in {large * 1e3:4.0f} "
                f"ms; {largest * 1e3:5.0f} ms, {largest_mb:4.0f} MB: {growth:4.1f}x",
                f"{MOST_GROWTH}x", growth <= MOST_GROWTH)
    return not met


if __name__ == "__main__":
    sys.exit(main())
