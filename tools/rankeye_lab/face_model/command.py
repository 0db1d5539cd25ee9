"""What the two recipes' commands share."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path

from rankeye_lab.benchmarks.datasets import DATA

Report = Callable[[str], None]


def begin(parser: ArgumentParser, sets: Iterable[str]) -> tuple[Namespace, Report]:
    """The options, with a --data that holds these sets, and a report that times its lines from now."""
    parser.add_argument("--data", type=Path, default=DATA, help="default: %(default)s")
    options, start = parser.parse_args(), time.monotonic()
    for name in sets:
        if not (options.data / name).is_dir():
            parser.error(f"{options.data / name} is missing; docs/face-model.md lists the training sets")
    return options, lambda line: print(f"{time.monotonic() - start:5.0f} s  {line}", flush=True)
