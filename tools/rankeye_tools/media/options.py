"""The SOURCE argument and its options, for every command that reads frames."""

import argparse
import re

from rankeye_sensor import ROTATIONS, Source
from rankeye_sensor.layouts import FORMATS
from rankeye_tools.media.sources import MAX_FRAME_PIXELS, NotMediaError, Report, open_source
from rankeye_tools.passwords import CAMERA_VARIABLE, read_password
from rankeye_tools.terminal import complain

SOURCE_HELP = (
    "a picture, video, folder or recording; a camera (/dev/video0, picam, rtsp://..., http://...); usb; "
    "or - for a pipe"
)


def add_source_options(parser: argparse.ArgumentParser) -> None:
    """The command adds its own positional argument `source`, with SOURCE_HELP."""
    add_rotate(parser)
    group = parser.add_argument_group("cameras and pipes")
    group.add_argument(
        "--size", type=size_of, metavar="WxH", help="the size to ask of a camera, or that of raw frames"
    )
    group.add_argument(
        "--format",
        choices=[*FORMATS, "mjpeg"],
        metavar="NAME",
        help="the format to ask of a camera, or that of raw frames (gray unless given): %(choices)s",
    )
    group.add_argument(
        "--live", action="store_true", help="take a pipe's newest frame, as from a camera, and skip the rest"
    )
    group.add_argument(
        "--camera-password-file",
        metavar="FILE",
        help=f"read a network camera's password here, not in {CAMERA_VARIABLE}",
    )


def add_rotate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rotate",
        type=int,
        choices=ROTATIONS,
        default=0,
        metavar="90|180|270",
        help="turn every picture clockwise by so many degrees, for a camera that is not mounted upright",
    )


def source_from(
    name: str,
    options: argparse.Namespace,
    report: Report | None = None,
    max_pixels: int = MAX_FRAME_PIXELS,
    rotated: bool = True,
) -> Source:
    """The source called `name`, opened as `add_source_options` allows. Unless `rotated`, without --rotate."""
    password = read_password(options.camera_password_file, CAMERA_VARIABLE)
    return open_source(
        name,
        report,
        max_pixels,
        size=options.size,
        format=options.format,
        live=options.live,
        rotate=options.rotate if rotated else 0,
        password=password,
    )


class Skipped:
    """A `Report` that names each file that is passed over. A damaged one makes the exit `status` 1."""

    status = 0
    _said = ""

    def __call__(self, error: ValueError) -> None:
        if str(error) != self._said:  # each frame of a clip may have the same fault
            complain(str(error))
        self._said = str(error)
        self.status |= not isinstance(error, NotMediaError)


def size_of(text: str) -> tuple[int, int]:
    if not (size := re.fullmatch(r"([1-9]\d{0,4})[xX×]([1-9]\d{0,4})", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a width and height, such as 320x240")
    return int(size[1]), int(size[2])
