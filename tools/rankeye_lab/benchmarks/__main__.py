"""Measure rankeye beside its peers, and print the tables as Markdown."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

# A new section needs a function here, and its pair of markers in one of PAGES.
from rankeye_lab.benchmarks import (
    accuracy,
    chart,
    door,
    fitting,
    fixed_camera,
    machines,
    object_light,
    object_scenes,
    real_objects,
    scaling,
    sensor_logs,
    sensors,
    service,
    speed,
    strangers,
    streams,
    web,
)
from rankeye_lab.benchmarks.bench import SYSTEMS, Bench
from rankeye_lab.benchmarks.sections import parser_for, publish
from rankeye_lab.benchmarks.tables import Table, page_with
from rankeye_tools.terminal import complain

SECTIONS: dict[str, Callable[[Bench], Iterable[Table]]] = {
    "accuracy": accuracy.measure,
    "strangers": strangers.measure,
    "groups": strangers.groups,
    "finding": door.finding,
    "visits": streams.visits,
    "video": streams.video,
    "events": streams.events,
    "contrast": sensors.accuracy,
    "unpacking": sensors.unpacking,
    "faults": sensors.faults,
    "frames": speed.frames,
    "sizes": scaling.sizes,
    "galleries": scaling.galleries,
    "largest-gallery": scaling.largest_gallery,
    "training": speed.training,
    "pipe": service.pipe,
    "web": web.measure,
    "unknown": sensor_logs.unknown,
    "logs": sensor_logs.logs,
    "window": sensor_logs.window_speed,
    "tables": machines.measure,
    "fitting": fitting.support_vectors,
    "fitting-rvm": fitting.relevance_vectors,
    "fixed-camera": fixed_camera.measure,
    "object-photos": real_objects.photos,
    "object-clips": real_objects.clips,
    "object-light": object_light.measure,
    "object-scenes": object_scenes.measure,
    "object-training": fixed_camera.training,
    "budgets": scaling.budgets,
}
PAGES = "docs/benchmarks-*.md"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = parser_for("benchmarks", __doc__, SECTIONS, PAGES)
    parser.add_argument(
        "--only", action="append", choices=SYSTEMS, help="measure this system; may be repeated"
    )
    options = parser.parse_args(arguments)
    if options.write and options.only:
        parser.error("--write needs every system measured in the same run, so it excludes --only")
    if not options.data.is_dir():
        parser.error(f"{options.data}: no such folder; docs/benchmarks.md lists the data that it must hold")
    names = options.sections or list(SECTIONS)
    if len(names) > 1:
        flags = [f"--data={options.data}", *(f"--only={system}" for system in options.only or ())]
        return measure_apart(names, [*flags, "--write"] if options.write else flags)
    bench = Bench(options.data, options.only or list(SYSTEMS))
    with threadpool_limits(1):
        status = publish(names, lambda name: SECTIONS[name](bench), PAGES if options.write else None)
    if options.write and "sizes" in names:
        chart.draw(page_with("sizes", PAGES), Path("docs/benchmarks.png"))
    return status


def measure_apart(names: Iterable[str], flags: Sequence[str]) -> int:
    """Run each section in a new process, even after one has failed, and give the exit status.

    A section's data leaves holes all over the C library's heap. The next section's buffers would be scattered
    among them, which costs rankeye up to a tenth of its time.
    """
    command = [sys.executable, "-m", "rankeye_lab.benchmarks", *flags]
    failed = [name for name in names if subprocess.call([*command, name])]
    if failed:
        complain(f"these sections failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
