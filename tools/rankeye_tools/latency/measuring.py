"""Latency by stage in this process, and start-up and memory in a new one."""

import marshal
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

from rankeye.stopwatch import STOPWATCH

STAGES = ("frame", "motion", "follow", "detect", "align", "describe", "features", "scale", "decide", "answer")
WARM_UP = 3  # runs that are not timed
STARTS = 5  # new processes that are timed

# The least that a user's program would do. Its peak memory is read from /proc, because on Linux getrusage
# carries the parent's peak over into the child.
FIRST_ANSWER = """
import marshal, os, sys, rankeye
given = marshal.load(sys.stdin.buffer)
if isinstance(given, list):
    rankeye.Machine.load(sys.argv[1]).predict(given)
else:
    rankeye.Recognizer.load(sys.argv[1]).identify(memoryview(given[0]).cast("B", given[1]), given[2])
print(flush=True)
if os.path.exists("/proc/self/status"):
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


class Latency(NamedTuple):
    """One stage's times, in milliseconds on the clock."""

    median: float
    p99: float
    worst: float
    mean: float


def latencies(
    job: Callable[[Any], object], inputs: Sequence[Any], runs: int, seconds: float
) -> dict[str, list[int]]:
    """Run `job` on the inputs, over and over, until `runs` are done or `seconds` have passed.

    Gives each stage's nanoseconds in every run, with "total" last.
    """
    for item in islice(cycle(inputs), WARM_UP):
        job(item)
    laps, deadline = [], time.monotonic() + seconds
    for item in islice(cycle(inputs), runs):
        STOPWATCH.start()
        try:
            job(item)
        finally:
            laps.append(STOPWATCH.stop())
        if time.monotonic() > deadline:
            break
    stages = {
        stage: [lap.get(stage, 0) for lap in laps] for stage in STAGES if any(stage in lap for lap in laps)
    }
    return stages | {"total": [sum(lap.values()) for lap in laps]}


def summarised(nanoseconds: Sequence[int]) -> Latency:
    ordered = sorted(value / 1e6 for value in nanoseconds)
    p99 = ordered[math.ceil(0.99 * len(ordered)) - 1]
    return Latency(statistics.median(ordered), p99, ordered[-1], statistics.fmean(ordered))


def first_answer(
    bundle: str, given: list[float] | tuple[bytes, tuple[int, int], int | None]
) -> dict[str, float]:
    """Start new processes that load `bundle` and answer once.

    `given` is a table's row, or a frame's pixels, shape and `min_size`. Gives "startup", the median
    milliseconds to the answer, and on Linux "memory", the peak resident megabytes.
    """
    times, peak = [], ""
    for _ in range(STARTS):
        start = time.perf_counter()
        command = [sys.executable, "-P", "-c", FIRST_ANSWER, bundle]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin and process.stdout
            process.stdin.write(marshal.dumps(given))
            process.stdin.close()
            process.stdout.readline()
            times.append(1000 * (time.perf_counter() - start))
            peak = process.stdout.read().decode().strip()
        if process.returncode:
            raise ValueError(f"{bundle}: a new process could not run it")
    return {"startup": statistics.median(times)} | ({"memory": int(peak) * 1024 / 1e6} if peak else {})
