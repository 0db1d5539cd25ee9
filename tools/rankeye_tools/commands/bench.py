"""Time each stage of a bundle on this machine, and fail if a budget is broken."""

import argparse
import json
import os
import random
import time
from itertools import islice
from typing import Any

from rankeye import Recognizer, bundle
from rankeye_tools.latency import budgets
from rankeye_tools.latency.measuring import first_answer, latencies, summarised
from rankeye_tools.media.options import Skipped, add_source_options, source_from
from rankeye_tools.options import add_min_size, deadline_for, min_size_in, positive_number, whole_number
from rankeye_tools.tabular.answering import TableModel
from rankeye_tools.tabular.table import TableFormat, add_table_options
from rankeye_tools.terminal import complain, counted, printable

SAMPLE = os.path.join(os.path.dirname(budgets.__file__), "drawn-face.pgm")
MAX_HELD = 64 << 20  # bytes of frames, which are all read before any is timed

# What the inputs were, each run's nanoseconds by stage, and a new process's start-up and memory.
Measured = tuple[str, dict[str, list[int]], dict[str, float]]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", metavar="BUNDLE", help="a file written by rankeye train or fit")
    add(
        "source",
        metavar="SOURCE",
        nargs="?",
        help="as for run or predict (default: a drawn face, or made-up rows)",
    )
    add(
        "--budget",
        action="append",
        default=[],
        help="a TOML file, or a limit such as 5ms, detect=2ms, total.median=3ms or memory=25MB; "
        "a time is on the 99th percentile unless it says otherwise; may be repeated",
    )
    add("--json", action="store_true", help="print one JSON object")
    add("--runs", type=whole_number, default=1000, metavar="N", help="frames or rows to time (default: 1000)")
    add("--seconds", type=positive_number, default=20, metavar="N", help="or for so long (default: 20)")
    add("--stream", action="store_true", help="follow the frames as video, instead of searching each")
    add_min_size(parser)
    add_source_options(parser)
    add_table_options(parser)


def run(options: argparse.Namespace) -> int:
    limits = [budget for text in options.budget for budget in budgets.parse(text)]
    top = bundle.read(options.bundle)
    if top.choice("kind", ("recognizer", "machine")) == "machine":
        unit, (inputs, laps, process) = "row", _rows(TableModel(top), options)
    else:
        unit, (inputs, laps, process) = "frame", _frames(Recognizer(top), options)
    stages = {stage: summarised(nanoseconds) for stage, nanoseconds in laps.items()}
    figures = {
        f"{stage}.{key}": getattr(stages[stage], key) for stage in stages for key in budgets.STATISTICS
    }
    problems = list(budgets.broken(limits, figures | process))
    runs, rate = len(laps["total"]), 1000 / stages["total"].mean
    if options.json:
        result = {"inputs": inputs, "runs": runs, "per_second": rate, "startup_ms": process["startup"]}
        times = {stage: latency._asdict() for stage, latency in stages.items()}
        print(
            json.dumps(result | {"memory_mb": process.get("memory"), "stages_ms": times, "broken": problems})
        )
    else:
        print(printable(f"{options.bundle}: {counted(runs, 'run')} on {inputs}"))
        print(f"\n{'ms':10}{'median':>10}{'p99':>10}{'worst':>10}")
        for stage, latency in stages.items():
            print(f"{stage:10}{latency.median:10.4f}{latency.p99:10.4f}{latency.worst:10.4f}")
        memory = f", with {process['memory']:.1f} MB" if "memory" in process else ""
        print(
            f"\n{rate:,.0f} {unit}s a second. A new process answers in {process['startup']:.0f} ms{memory}."
        )
    for problem in problems:
        complain(problem)
    return 1 if problems else 0


def _frames(model: Recognizer, options: argparse.Namespace) -> Measured:
    if model.kind == "objects" and not options.source:
        raise ValueError(f"{options.bundle}: it holds objects, so give a SOURCE that shows them")
    name = options.source or "a drawn face"
    source = source_from(options.source or SAMPLE, options, Skipped())
    frames, held, deadline = [], 0, deadline_for(source, options.seconds / 4)
    for frame in islice(source, options.runs):
        frames.append(frame._replace(colour=None))
        held += frame.width * frame.height
        if held > MAX_HELD or time.monotonic() > deadline:
            break
    if not frames:
        raise ValueError(f"{name}: it gave no frame")
    first = frames[0]
    min_size = min_size_in(first, options.min_size)
    job = model.stream(min_size).push if options.stream else lambda pixels: model.identify(pixels, min_size)
    laps = latencies(job, [frame.pixels for frame in frames], options.runs, options.seconds)
    process = first_answer(options.bundle, (first.pixels.tobytes(), (first.height, first.width), min_size))
    return f"{counted(len(frames), 'frame')} of {name}, {first.width}x{first.height}", laps, process


def _rows(model: TableModel, options: argparse.Namespace) -> Measured:
    machine = model.machine
    rows: list[Any]
    if options.source:
        with model.columns.open(options.source, TableFormat.of(options)) as table:
            answers = model.answers(table, model.columns.positions(table, options.ignore), complain, True)
            rows = [answer.readings for answer in islice(answers, options.runs) if answer.readings]
    else:  # the ranges have generous headroom, so real rows lie near their middle
        spread, share = random.Random(0).uniform, 1e-4 if machine.window else 0.02
        rows = [
            [(low + high) / 2 + (high - low) * spread(-share, share) for low, high in machine.ranges]
            for _ in range(machine.window or 20)
        ]
        rows = [rows] if machine.window else rows
    if not rows:
        raise ValueError(f"{options.source}: it has no row or window that the model can answer")
    inputs = (
        f"{counted(len(rows), 'window' if machine.window else 'row')} of {options.source}"
        if options.source
        else "made-up rows"
    )
    laps = latencies(machine.predict, rows, options.runs, options.seconds)
    return inputs, laps, first_answer(options.bundle, rows[0])
