"""Cutting and encoding grey pictures on a board, which has no Pillow."""

import struct
import zlib

from rankeye_sensor import Box, Frame, grey_pixels


def around(frame: Frame, box: Box, room: float = 0.5) -> Frame:
    """Cut out a box, with a margin of `room` times its width. The default is enough to find a face again."""
    x, y, width, height = box
    rim, stride = int(room * width), frame.width
    left, right = max(x - rim, 0), min(x + width + rim, stride)
    rows = range(max(y - rim, 0), min(y + height + rim, frame.height))
    data = frame.pixels.tobytes()
    part = b"".join([data[row * stride + left : row * stride + right] for row in rows])
    size = right - left, len(rows)
    return Frame(grey_pixels(part, *size), frame.origin, size, frame.time)


def as_pgm(frame: Frame) -> bytes:
    return b"P5\n%d %d\n255\n" % (frame.width, frame.height) + frame.pixels.tobytes()


def as_png(frame: Frame) -> bytes:
    """A PNG, since browsers and phones show no PGM. It uses no row filter, and the fastest compression."""
    data, width = frame.pixels.tobytes(), frame.width
    rows = b"".join([b"\0" + data[start : start + width] for start in range(0, len(data), width)])
    header = struct.pack(">IIBBBBB", width, frame.height, 8, 0, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(rows, 1), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )
