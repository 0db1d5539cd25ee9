"""The ARM instructions of a 320x240 frame, from qemu's log of the blocks that it translates and runs.

`make armhf-tests` and `make arm64-tests` run this. It is slow, so its name keeps it out of `make test`.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from rankeye_tools import drawn, latency

HERE = Path(__file__).parent
JOBS = "identify, a face", "identify, an empty room", "stream.push, a face's second frame"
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
NEON = re.compile(rb"\b(v\d+\.|q\d+\b)")


def counts(log):
    """For each stretch between two marks, the instructions run, and those of them on vector registers."""
    blocks, runs = {}, None
    for line in log:
        if line.startswith(b"Trace"):
            if runs is not None:
                runs[line] += 1
        elif line.startswith(b"IN:"):
            code = list(iter(log.readline, b"\n"))
            blocks[int(code[0].partition(b":")[0], 16)] = len(code), sum(bool(NEON.search(i)) for i in code)
        elif b" getppid(" in line:
            if runs is not None:
                ran = [(times, blocks[int(trace.split(b"/")[1], 16)]) for trace, times in runs.items()]
                yield sum(times * size for times, (size, _) in ran), sum(times * n for times, (_, n) in ran)
            runs = Counter()


@pytest.mark.parametrize("arch", ["armhf", "arm64"])
def test_instructions(arch, cast_bundle, tmp_path, capsys):
    (tmp_path / "room").write_bytes(drawn.scene(drawn.room(), []).tobytes())
    frames = Path(latency.__file__).with_name("drawn-face.pgm"), tmp_path / "room"
    command = [HERE / "cross.sh", arch, "python", "-S", "-c", PROGRAM, cast_bundle, *frames]
    with tempfile.TemporaryFile() as log:
        environment = os.environ | {"PYTHON": sys.executable, "QEMU_LOG": "in_asm,exec,nochain,strace"}
        subprocess.run(command, env=environment, stderr=log, check=True)
        log.seek(0)
        found = dict(zip(JOBS, counts(log), strict=True))
    with capsys.disabled():
        for job, (total, neon) in found.items():
            print(f"\n{arch}, {job}: {total / 1e6:.1f} million, {neon / total:.0%} NEON", end="")
    if arch == "arm64":  # armhf's baseline has no NEON
        assert all(neon > total / 10 for total, neon in found.values())
