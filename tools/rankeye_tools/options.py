"""Options that several commands share."""

import argparse
import math
import time

from rankeye.locate.finder import MIN_SIZE
from rankeye_sensor import Frame, Source
from rankeye_sensor.pipe import PipeSource


def add_min_size(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--min-size",
        type=whole_number,
        metavar="N",
        help="the width in pixels of the smallest face or object to find; larger is faster "
        f"(default: 28 for faces; {MIN_SIZE} for objects and for bench without --stream)",
    )


def min_size_in(frame: Frame, min_size: int | None) -> int | None:
    """`min_size` in the pixels of a frame that may have been reduced, but then not below the default."""
    return min_size and max(min_size * frame.height // frame.size[1], min(min_size, MIN_SIZE))


def rotate_advice(turn: int, given: int) -> str:
    """What to do about pictures that need that clockwise turn beyond the --rotate that was `given`."""
    needed = (given + turn) % 360
    remedy = f"give --rotate {needed}" if needed else "leave out --rotate"
    return f"the pictures are {'upside down' if turn == 180 else 'on their side'}: {remedy}"


def add_seconds(parser: argparse.ArgumentParser, default: int) -> None:
    parser.add_argument(
        "--seconds",
        type=positive_number,
        default=default,
        metavar="N",
        help="how long to watch a camera or pipe, at most (default: %(default)s)",
    )


def deadline_for(source: Source, seconds: float) -> float:
    """When to stop reading, by `time.monotonic`. Files are read to their end."""
    return time.monotonic() + seconds if source.live or isinstance(source, PipeSource) else math.inf


def positive_number(text: str) -> float:
    try:
        if 0.001 <= (number := float(text)) <= 1e9:
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0.001 to 1e9, such as 2 or 0.5")


def rate(text: str) -> float:
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a rate, such as 0.001 or 0.1%") from None


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
