"""How soon `rankeye run` answers on a pipe, and how much memory it holds. It reads /proc, so needs Linux."""

import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import duration, require_compiled
from rankeye_models import enrol

STARTS = 21
# What the installed `rankeye` script holds.
RANKEYE = "import sys; from rankeye_tools.cli import main; sys.exit(main())"
BARE = "import sys; print(flush=True)\nwhile sys.stdin.buffer.read(65536): pass"


def pipe(bench: Bench) -> Iterator[Table]:
    require_compiled()
    height, width = bench.bioid.probes[0].pixels.shape
    header = b"YUV4MPEG2 W%d H%d F25:1 Cmono\n" % (width, height)
    gallery = bench.bioid.galleries()[0]
    known = next(iter(gallery.values()))[0]  # with --events, only someone known arrives on their first frame
    frames = [known, *(shot.pixels for shot in bench.bioid.probes)]
    first, *rest = (b"FRAME\n" + frame.tobytes() for frame in frames)
    note = f"Median of {STARTS} starts, taking turns; peak over {1 + len(rest)} frames."
    table = Table("`rankeye run BUNDLE -`", ["First answer", "Resident"], note)
    with tempfile.TemporaryDirectory() as folder, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        bundle = Path(folder, "office.rkb")
        bundle.write_bytes(enrol(gallery))
        run = [RANKEYE, "run", str(bundle), "-"]
        commands = {
            "Text": run,
            "`--json`": [*run, "--json"],
            "`--live --events --snapshots`": [*run, "--live", "--events", "--snapshots", f"{folder}/seen"],
            "`--mqtt`, its broker down": [*run, "--mqtt", f"127.0.0.1:{deaf.getsockname()[1]}"],
            "Python alone": [BARE],
        }
        # As after pip install, bytecode is cached: here, by a first run of each.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        for command in commands.values():
            _measure(command, environment, header + first)
        peaks = [_measure(command, environment, header + first, rest)[1] for command in commands.values()]
        turns = [
            [_measure(command, environment, header + first)[0] for command in commands.values()]
            for _ in range(STARTS)
        ]
    for label, seconds, peak in zip(commands, zip(*turns, strict=True), peaks, strict=True):
        table.add(label, [duration(statistics.median(seconds)), f"{peak / 1e6:.1f} MB"])
    yield table


def _measure(
    command: Sequence[str], environment: dict[str, str], first: bytes, rest: Sequence[bytes] = ()
) -> tuple[float, int]:
    """Seconds on the clock until the first line, and the peak of resident bytes once `rest` is sent."""
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
    ) as process:
        assert process.stdin and process.stdout
        process.stdin.write(first)
        process.stdin.flush()
        if not process.stdout.readline():
            raise ValueError(f"rankeye {' '.join(command[1:])} gave no answer")
        seconds = time.perf_counter() - began
        drain = threading.Thread(target=process.stdout.read)
        drain.start()
        process.stdin.writelines(rest)
        # wait4's figure would include our own memory, which the child held until it began Python.
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        process.stdin.close()
        drain.join()
    return seconds, 1024 * int(peak[0])
