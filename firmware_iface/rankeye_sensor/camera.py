"""V4L2 cameras, on Linux."""

import errno
import mmap
import os
import select
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any

from rankeye_sensor.layouts import CAMERA_SIZE, FrameLayout
from rankeye_sensor.source import Disconnected, Frame, Source, SourceError

if sys.platform != "linux":
    raise SourceError("cameras are read through V4L2, which only Linux has; pipe one in from ffmpeg")

from rankeye_sensor._camera import ffi, lib

# In order of preference: the cheapest to unpack first.
FORMAT_OF_FOURCC = {"GREY": "gray", "NV12": "nv12", "NV21": "nv12", "YU12": "yuv420p", "YV12": "yuv420p"}
FORMAT_OF_FOURCC |= {"YUYV": "yuyv422", "UYVY": "uyvy422", "422P": "yuv422p"}
FORMAT_OF_FOURCC |= {"MJPG": "mjpeg", "JPEG": "mjpeg"}
BUFFERS = 6
# These drivers' nodes are parts of a Raspberry Pi's camera pipeline, and give no picture on their own.
PICAM_DRIVERS = {"unicam", "rp1-cfe", "bcm2835-isp", "pispbe"}
ADVICE = {
    errno.ENOENT: "no such camera; check its cable, or run: rankeye devices",
    errno.ENODEV: "the camera was unplugged",
    errno.EACCES: "no permission to open it; run: sudo usermod -aG video $USER, and log in again",
    errno.EBUSY: "another program is using the camera; find it with fuser -v, and stop it",
    errno.ENOSPC: "the USB bus has no bandwidth left; use a smaller --size, --format mjpeg or another port",
    errno.ENOTTY: "not a camera; run: rankeye devices",
}
NEEDS_PILLOW = "reading its MJPEG frames needs Pillow; run: pip install pillow"

Decoder = Callable[[bytes, str], Frame]  # from a JPEG and its origin; it raises SourceError on damage


class Node:
    """An open V4L2 device, such as /dev/video0. Its methods raise OSError."""

    def __init__(self, path: str) -> None:
        self.fd = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._camera = ffi.new("camera *", {"fd": self.fd})
        try:
            self.ioctl(lib.camera_describe)
        except OSError:
            self.close()
            raise
        self.driver = ffi.string(self._camera.driver).decode(errors="replace")
        self.card = ffi.string(self._camera.card).decode(errors="replace")

    def close(self) -> None:
        os.close(self.fd)

    def ioctl(self, call: Any, *arguments: object) -> None:
        """Run one of camera.c's functions, each of which wraps an ioctl and returns its errno."""
        if code := call(self._camera, *arguments):
            raise OSError(code, os.strerror(code))

    def fourccs(self) -> list[str]:
        """The formats that it captures, if any."""
        code = ffi.new("uint32_t *")
        found: list[str] = []
        while self._camera.type and not lib.camera_list_format(self._camera, len(found), code):
            found.append(code[0].to_bytes(4, "little").decode("latin-1"))
        return found


class Camera(Source):
    """The camera at `path`, at the size nearest to `size` that it has. MJPEG needs `decode`."""

    live = True

    def __init__(
        self,
        path: str,
        size: tuple[int, int] | None = None,
        format: str | None = None,
        decode: Decoder | None = None,
    ) -> None:
        self.origin, self.size, self.format, self.decode = path, size or CAMERA_SIZE, format, decode

    def __iter__(self) -> Iterator[Frame]:
        try:
            with ExitStack() as cleanup:
                node = cleanup.enter_context(closing(Node(self.origin)))
                unpack = self._configure(node)
                yield from self._frames(_Ring(node, cleanup), unpack)
        except OSError as error:
            code = error.errno or 0
            message = f"{self.origin}: {ADVICE.get(code, f'the camera failed ({error.strerror})')}"
            gone = code in (errno.ENOENT, errno.ENODEV, errno.ENXIO, errno.EIO)
            raise (Disconnected(message) if gone else self._open_error(message)) from None

    def _configure(self, node: Node) -> Callable[[bytes], Frame]:
        fourcc = self._choose(node)
        code = int.from_bytes(fourcc.encode(), "little")
        given = ffi.new("camera_format *", (code, *self.size))
        node.ioctl(lib.camera_set_format, given)
        if given.fourcc != code:
            raise self._open_error(f"{self.origin}: the camera will not give {fourcc}; try another --format")
        if FORMAT_OF_FOURCC[fourcc] == "mjpeg" and (decode := self.decode):
            return lambda data: decode(data, self.origin)
        size = given.width, given.height
        layout = FrameLayout(self.origin, size, FORMAT_OF_FOURCC[fourcc], given.full_range, given.stride)

        def unpack(data: bytes) -> Frame:
            if len(data) < layout.luma_bytes:
                raise SourceError(f"{self.origin}: a frame was cut short")
            return Frame(layout.grey(data), self.origin, size)

        return unpack

    def _choose(self, node: Node) -> str:
        offered = node.fourccs()
        if node.driver in PICAM_DRIVERS:
            raise SourceError(f"{self.origin}: this is part of a Raspberry Pi camera; use the source picam")
        if not offered:
            raise self._open_error(
                f"{self.origin}: this node of the device captures no video; run: rankeye devices"
            )
        for fourcc, format in FORMAT_OF_FOURCC.items():
            if fourcc in offered and self.format in (None, format) and (format != "mjpeg" or self.decode):
                return fourcc
        formats = {FORMAT_OF_FOURCC.get(fourcc) for fourcc in offered}
        if "mjpeg" in formats and self.format in (None, "mjpeg"):
            raise SourceError(f"{self.origin}: {NEEDS_PILLOW}")
        wanted = self.format or "a format that rankeye reads"
        raise self._open_error(f"{self.origin}: the camera offers {', '.join(offered)}, and not {wanted}")

    def _frames(self, ring: "_Ring", unpack: Callable[[bytes], Frame]) -> Iterator[Frame]:
        deadline = time.monotonic() + self.patience
        while data := ring.newest(deadline):
            self.dropped += ring.skipped
            ring.skipped = 0
            try:
                frame = unpack(data)
            except SourceError:
                self.dropped += 1
                continue
            yield frame._replace(time=self._now())
            deadline = time.monotonic() + self.patience
        raise Disconnected(f"{self.origin}: no whole frame has come for {self.patience:g} s")


class _Ring:
    """The driver's buffers, mapped and streaming."""

    def __init__(self, node: Node, cleanup: ExitStack) -> None:
        self.node = node
        self.skipped = 0  # frames that were taken and not used, or that the driver had no buffer for
        self._sequence: int | None = None
        count = ffi.new("uint32_t *", BUFFERS)
        node.ioctl(lib.camera_request_buffers, count)
        self._maps = []
        for index in range(count[0]):
            buffer = ffi.new("camera_buffer *", {"index": index})
            node.ioctl(lib.camera_query, buffer)
            mapped = mmap.mmap(node.fd, buffer.length, access=mmap.ACCESS_READ, offset=buffer.offset)
            self._maps.append(cleanup.enter_context(mapped))
            node.ioctl(lib.camera_queue, buffer)
        node.ioctl(lib.camera_stream, True)  # closing the device stops it
        self._poll = select.poll()
        self._poll.register(node.fd, select.POLLIN)

    def newest(self, deadline: float) -> bytes | None:
        """A copy of the newest sound frame, or None if none comes in time."""
        filled = self._dequeue_all()
        # A driver that runs out of buffers drops the new frames, so a full ring holds only old ones.
        data = self._copy_last(filled, stale=len(filled) >= len(self._maps) - 1)
        while not data and (left := deadline - time.monotonic()) > 0:
            ready = self._poll.poll(1000 * left)
            filled = self._dequeue_all()
            if ready and not filled:
                time.sleep(0.01)  # a failing driver always polls as ready, and would take the whole CPU
            data = self._copy_last(filled, stale=False)
        return data if time.monotonic() <= deadline else None

    def _dequeue_all(self) -> list[Any]:
        filled = []
        for _ in self._maps:
            buffer = ffi.new("camera_buffer *")
            try:
                self.node.ioctl(lib.camera_dequeue, buffer)
            except OSError as error:
                if error.errno in (
                    errno.EAGAIN,
                    errno.EIO,
                ):  # EIO may be only a moment without a video signal
                    break
                raise
            if self._sequence is not None:
                self.skipped += max(buffer.sequence - self._sequence - 1, 0)
            self._sequence = buffer.sequence
            filled.append(buffer)
        return filled

    def _copy_last(self, filled: list[Any], stale: bool) -> bytes | None:
        """Copy the last undamaged buffer, unless all are `stale`, and give them all back to the driver."""
        sound = [] if stale else [buffer for buffer in filled if not buffer.damaged]
        data = self._maps[sound[-1].index][sound[-1].start : sound[-1].end] if sound else None
        self.skipped += len(filled) - bool(data)
        for buffer in filled:
            self.node.ioctl(lib.camera_queue, buffer)
        return data
