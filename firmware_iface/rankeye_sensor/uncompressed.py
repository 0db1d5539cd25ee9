"""Reading raw video, Y4M and PGM from a file or pipe."""

import re
from collections.abc import Iterator
from functools import partial
from io import BufferedReader
from itertools import count

from rankeye_sensor.layouts import FrameLayout
from rankeye_sensor.newest import LazyFrame
from rankeye_sensor.source import Frame, SourceError

Y4M = b"YUV4MPEG2"
MAX_LINE = 4096
USUAL_RATE = 25  # frames a second, where a stream does not say
FORMAT_OF_CHROMA = {
    **dict.fromkeys(["420", "420jpeg", "420mpeg2", "420paldv"], "yuv420p"),
    **{"mono": "gray", "411": "yuv411p", "422": "yuv422p", "444": "yuv444p", "444alpha": "yuva444p"},
}


def raw_frames(file: BufferedReader, origin: str, layout: FrameLayout) -> Iterator[LazyFrame]:
    for number in count():
        data = file.read(layout.frame_bytes)
        if not data:
            return
        if len(data) < layout.frame_bytes:
            raise SourceError(f"{origin}: it ends within frame {number}; are the size and format right?")
        yield partial(_frame, layout, data, origin, number / USUAL_RATE)


def y4m_frames(file: BufferedReader, origin: str) -> Iterator[LazyFrame]:
    layout, period = _y4m_header(file.readline(MAX_LINE), origin)
    number = 0
    while line := file.readline(MAX_LINE):
        if line.startswith(Y4M):  # its writer was restarted
            layout, period = _y4m_header(line, origin)
            continue
        if not line.startswith(b"FRAME") or not line.endswith(b"\n"):
            raise SourceError(f"{origin}: the Y4M stream is damaged before frame {number}")
        data = file.read(layout.frame_bytes)
        if len(data) < layout.frame_bytes:
            raise SourceError(f"{origin}: the Y4M stream ends within frame {number}")
        yield partial(_frame, layout, data, origin, number * period)
        number += 1


def is_plain_y4m(start: bytes) -> bool:
    """Whether these first bytes begin 8-bit Y4M with square pixels, which needs no video library."""
    line = start.partition(b"\n")[0]
    return line.startswith(Y4M) and not re.search(rb" A(?!0:0|1:1\b)| C\w*(p|mono)\d", line)


def _y4m_header(line: bytes, origin: str) -> tuple[FrameLayout, float]:
    """The frames' layout, and the seconds between them."""
    words = line.decode("ascii", "replace").split()
    fields = {word[0]: word[1:] for word in words[1:]}
    size = re.fullmatch(r"(\d{1,9})x(\d{1,9})", f"{fields.get('W')}x{fields.get('H')}")
    if not line.startswith(Y4M) or not line.endswith(b"\n") or not size:
        raise SourceError(f"{origin}: the Y4M header is damaged")
    format = FORMAT_OF_CHROMA.get(fields.get("C", "420"))
    if format is None:
        raise SourceError(f"{origin}: cannot read Y4M of kind C{fields['C']}; give ffmpeg -pix_fmt gray")
    full_range = "XCOLORRANGE=FULL" in words or (format == "gray" and "XCOLORRANGE=LIMITED" not in words)
    rate = re.fullmatch(r"([1-9]\d{0,9}):([1-9]\d{0,9})", fields.get("F", ""))
    period = int(rate[2]) / int(rate[1]) if rate else 1 / USUAL_RATE
    return FrameLayout(origin, (int(size[1]), int(size[2])), format, full_range), period


def plain_pgm(file: BufferedReader, origin: str, max_pixels: int) -> Frame | None:
    """The picture in an 8-bit binary PGM file. Any other file gives None, and is left unread."""
    header = re.match(rb"P5\s+([1-9]\d{0,3})\s+([1-9]\d{0,3})\s+255\s", file.peek())
    if not header or int(header[1]) * int(header[2]) > max_pixels:
        return None
    layout = FrameLayout(origin, (int(header[1]), int(header[2])), "gray", True)
    data = file.read(header.end() + layout.frame_bytes)[header.end() :]
    if len(data) < layout.frame_bytes:
        raise SourceError(f"{origin}: the picture is damaged or cut short")
    return _frame(layout, data, origin, None)


def _frame(layout: FrameLayout, data: bytes, origin: str, time: float | None) -> Frame:
    return Frame(layout.grey(data), origin, layout.size, time)
