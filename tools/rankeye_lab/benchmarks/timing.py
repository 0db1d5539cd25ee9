"""How everything is timed: one thread, CPU time, the systems taking turns, medians."""

import os
import pkgutil
import platform
import re
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

import rankeye

Input = TypeVar("Input")


def require_compiled() -> None:
    """Raise ValueError if any of the runtime would be interpreted, which is hundreds of times slower."""
    for module in pkgutil.walk_packages(rankeye.__path__, "rankeye."):
        spec = find_spec(module.name)
        if not module.ispkg and not (spec and str(spec.origin).endswith(tuple(EXTENSION_SUFFIXES))):
            raise ValueError(f"{module.name} is not compiled, so its times would mislead; use make bench")


def take_turns(jobs: Sequence[Callable[[Input], object]], inputs: Iterable[Input]) -> list[float]:
    """Each job's median CPU seconds over the inputs.

    All jobs see one input before any sees the next, so that noise from the machine falls on all alike.
    """
    require_compiled()
    seconds: list[list[float]] = [[] for _ in jobs]
    for item in inputs:
        for job, record in zip(jobs, seconds, strict=True):
            start = time.process_time()
            job(item)
            record.append(time.process_time() - start)
    return [statistics.median(record) for record in seconds]


def run_command(*arguments: str | Path) -> str:
    """What `rankeye` prints, in a process of its own."""
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "rankeye_tools", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=one_thread)
    if done.returncode:
        raise ValueError(f"rankeye {arguments[0]} failed: {'; '.join(done.stderr.splitlines())}")
    return done.stdout


def command_seconds(*arguments: str | Path, repeats: int) -> float:
    """The median time on the clock of a whole `rankeye` command, Python's start included."""
    require_compiled()
    return statistics.median(timeit.repeat(lambda: run_command(*arguments), repeat=repeats, number=1))


def compared(seconds: Sequence[float]) -> list[str]:
    """Times as text, each after the first with its ratio to the first."""
    return [duration(seconds[0]), *(f"{duration(time)} ({time / seconds[0]:.1f}×)" for time in seconds[1:])]


def duration(seconds: float) -> str:
    """Seconds as text, to three digits."""
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"


def hardware() -> str:
    """A sentence that names this computer, and the peers' versions if they were used."""
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    parts = [f"One core of {named[1] if named else platform.processor()}", platform.machine()]
    parts.append(f"Python {platform.python_version()}")
    if "cv2" in sys.modules:
        parts += [f"OpenCV {sys.modules['cv2'].__version__}", f"onnxruntime {version('onnxruntime')}"]
    return ", ".join(parts) + "."
