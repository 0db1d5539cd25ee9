"""The ARM instructions of a 320x240 frame, from qemu's log of the blocks that it translates and runs.

`make instructions` runs this. It is slow, so its name keeps it out of `make test`.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from rankeye_lab.benchmarks.tables import Table
from rankeye_tools import drawn, latency

HERE = Path(__file__).parent
JOBS = "`identify`, one face", "`identify`, an empty room", "`stream.push`, a face's second frame"
# The second round is counted, so nothing is done for the first time. getppid marks the log between jobs.
PROGRAM = """
import os, sys, rankeye
model = rankeye.Recognizer.load(sys.argv[1])
face, room = (memoryview(open(it, "rb").read()[-320 * 240 :]).cast("B", (240, 320)) for it in sys.argv[2:])
stream = model.stream()
jobs = (model.identify, face, 1), (model.identify, room, 0), (stream.push, face, 1)
for mark in int, os.getppid:
    for job, frame, faces in jobs:
        mark()
        assert len(job(frame)) == faces
os.getppid()
"""
BUILDS = {
    "arm64": ("arm64", "cortex-a53"),
    "armhf with NEON": ("armhf", "cortex-a7"),
    "armhf without": ("armhf", "cortex-a7,neon=off"),
}


def counts(log):
    """The instructions run in each stretch between two marks."""
    sizes, runs = {}, None
    for line in log:
        if line.startswith(b"Trace"):
            if runs is not None:
                runs[line] += 1
        elif line.startswith(b"IN:"):
            code = list(iter(log.readline, b"\n"))
            sizes[int(code[0].partition(b":")[0], 16)] = len(code)
        elif b" getppid(" in line:
            if runs is not None:
                yield sum(times * sizes[int(trace.split(b"/")[1], 16)] for trace, times in runs.items())
            runs = Counter()


def measure(arch, processor, *arguments):
    command = [HERE / "cross.sh", arch, "python", "-S", "-c", PROGRAM, *arguments]
    settings = {"PYTHON": sys.executable, "QEMU_CPU": processor, "QEMU_LOG": "in_asm,exec,nochain,strace"}
    with tempfile.NamedTemporaryFile() as log:
        subprocess.run(command, env=os.environ | settings | {"QEMU_LOG_FILENAME": log.name}, check=True)
        return list(counts(log))


def test_a_face_on_32_bits_takes_at_most_twice_the_instructions(cast_bundle, tmp_path, capsys):
    (tmp_path / "room").write_bytes(drawn.scene(drawn.room(), []).tobytes())
    frames = Path(latency.__file__).with_name("drawn-face.pgm"), tmp_path / "room"
    found = {name: measure(*build, cast_bundle, *frames) for name, build in BUILDS.items()}
    table = Table("Millions of instructions", BUILDS)
    for job, *row in zip(JOBS, *found.values(), strict=True):
        table.add(job, [f"{count / 1e6:.1f}" for count in row])
    with capsys.disabled():
        print(f"\n{table.markdown()}")
    assert found["armhf with NEON"][0] <= 2 * found["arm64"][0]
