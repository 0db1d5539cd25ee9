"""Save what a contrast sensor sends, or would send if it were looking at SOURCE. rankeye run replays it."""

import argparse
import os
import sys
from itertools import chain, islice
from typing import BinaryIO

from rankeye_sensor.virtual import SENSOR_SIZE, VirtualSensor
from rankeye_tools.media.options import SOURCE_HELP, Skipped, add_source_options, size_of, source_from
from rankeye_tools.options import whole_number
from rankeye_tools.terminal import counted


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument(
        "output", metavar="OUT", help="a new file, such as door.rkw, or - for standard output"
    )
    parser.add_argument(
        "--frames", type=whole_number, metavar="N", help="stop after this many; so does Ctrl-C"
    )
    parser.add_argument(
        "--sensor",
        type=size_of,
        default=SENSOR_SIZE,
        metavar="WxH",
        help="the sensor's size (default: 128x128)",
    )
    content = parser.add_mutually_exclusive_group()
    content.add_argument(
        "--events", type=whole_number, metavar="N", help="keep only each frame's N strongest events"
    )
    content.add_argument("--grey", action="store_true", help="send grey pixels in place of events")
    add_source_options(parser)


def run(options: argparse.Namespace) -> int:
    if options.output == "-" and sys.stdout.isatty():
        raise ValueError("a recording is not text; name a file, or pipe it to another program")
    if options.output != "-" and os.path.isfile(options.output):
        raise ValueError(f"{options.output}: it exists already; remove it or choose another name")
    source = source_from(options.source, options, skipped := Skipped())
    sensor = VirtualSensor(source, options.sensor, options.grey, options.events)
    packets = islice(sensor.packets(), options.frames)
    first = list(islice(packets, 1))  # so that a source that fails leaves no file
    count = 0
    with _open(options.output) as file:
        try:
            for packet in chain(first, packets):
                file.write(packet)
                file.flush()
                count += 1
        finally:
            if options.output != "-":
                print(f"Recorded {counted(count, 'frame')}; {sensor.dropped:,} dropped.")
    return skipped.status


def _open(path: str) -> BinaryIO:
    if path == "-":
        return open(sys.stdout.fileno(), "wb", closefd=False)
    # It shows people's faces, so only its owner may read it.
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))
