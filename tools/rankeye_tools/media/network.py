"""Network cameras, through PyAV: RTSP, and MJPEG over HTTP.

The address that we connect to holds the password, and FFmpeg's errors quote it. So every message and frame
names the camera by `CameraAddress.origin`, and an error from PyAV is never passed on or chained.
"""

import math
import re
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from urllib.parse import quote, urlsplit

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from rankeye_sensor import Disconnected, Frame, Source, SourceError
from rankeye_sensor.newest import LazyFrame, NewestFrames
from rankeye_tools.media import pictures, video
from rankeye_tools.passwords import CAMERA_VARIABLE

PLACEHOLDER = "{password}"  # for cameras that want it in the path or the query
PASSWORD_FIELD = re.compile(r"(?:pass(?:word|wd|wort)?|pwd|pas|token|auth)=(?!\{password\})[^&_]", re.I)
GIVE_PASSWORD = f"set {CAMERA_VARIABLE}, or give --camera-password-file"
# Without the whitelists, a server could answer with a playlist that makes FFmpeg open other addresses.
OPTIONS_OF_SCHEME = {
    "rtsp": {"format_whitelist": "rtsp", "rtsp_transport": "tcp", "allowed_media_types": "video"},
    "http": {"format_whitelist": "mpjpeg,mjpeg,jpeg_pipe", "protocol_whitelist": "http,tcp"},
}
READ_TIMEOUT = 5.0  # seconds
PROBE_MICROSECONDS = 200_000  # of video that FFmpeg studies before the first frame; its default is 5 s
MAX_DAMAGED = 25  # JPEGs in a row, after which we connect afresh
MAX_LAG = 1.0  # seconds by which decoding may fall behind the camera
IDLE = 0.005  # a read that takes so many seconds had to wait for the camera, so nothing is queued


class CameraAddress(NamedTuple):
    scheme: str
    url: str  # with the password
    origin: str  # without the user, the password or the query: safe to show

    @staticmethod
    def parse(text: str, password: str | None) -> "CameraAddress":
        """Errors never quote the text, which may hold a password."""
        scheme = text.partition(":")[0].lower()
        if scheme not in OPTIONS_OF_SCHEME:
            raise SourceError(f"{scheme}: rankeye opens only rtsp:// and http://; pipe others in from ffmpeg")
        # Not by urlsplit, which overlooks a password that holds / or #.
        if re.match(r"\w+://[^/]*:.*@", text) or PASSWORD_FIELD.search(text):
            raise SourceError(
                f"{scheme}: every user of this computer could read a password in the address; write "
                f"{scheme}://USER@CAMERA/..., or {PLACEHOLDER} in its place, and {GIVE_PASSWORD}"
            )
        try:
            parts = urlsplit(text)
            sound = parts.hostname and parts.port != 0 and text.isprintable()
        except ValueError:
            sound = False
        if not sound:
            raise SourceError(f"{scheme}: write a camera's address as {scheme}://[USER@]CAMERA[:PORT]/PATH")
        user, _, host = parts.netloc.rpartition("@")
        origin = f"{scheme}://{host}{parts.path}"
        if PLACEHOLDER in text and not password:
            raise SourceError(f"{origin}: the address asks for a password; {GIVE_PASSWORD}")
        quoted = quote(password or "", safe="", errors="surrogateescape")
        url = parts._replace(netloc=f"{user}:{quoted}@{host}" if user else host).geturl()
        return CameraAddress(scheme, url.replace(PLACEHOLDER, quoted), origin)


class NetworkCamera(Source):
    """The camera at an rtsp:// or http:// address, with frames reduced to at most `max_pixels`."""

    live = True
    patience = 15.0  # a new connection must wait for the camera's next key frame

    def __init__(self, address: str, password: str | None, max_pixels: int) -> None:
        self._address = CameraAddress.parse(address, password)
        self.origin, self.max_pixels = self._address.origin, max_pixels

    def __iter__(self) -> Iterator[Frame]:
        stop = threading.Event()
        newest = NewestFrames(self, self._read(stop))
        damaged = 0  # frames in a row
        try:
            while damaged < MAX_DAMAGED:
                try:
                    frame, damaged = next(newest), 0
                except SourceError as error:
                    if newest.ended or isinstance(error, Disconnected):
                        raise
                    self.dropped, damaged = self.dropped + 1, damaged + 1
                else:
                    yield frame
            raise Disconnected(f"{self.origin}: the camera sends only damaged frames")
        finally:
            stop.set()  # the reading thread hangs up at its next packet or timeout

    def _read(self, stop: threading.Event) -> Iterator[LazyFrame]:
        options = OPTIONS_OF_SCHEME[self._address.scheme] | {
            "analyzeduration": str(PROBE_MICROSECONDS),
            "fpsprobesize": "0",
            "max_pixels": str(video.MAX_VIDEO_PIXELS),
            "max_redirects": "0",  # the password is for this host alone
        }
        try:
            with av.open(self._address.url, "r", options=options, timeout=READ_TIMEOUT) as connection:
                if not connection.streams.video:
                    raise self._open_error(f"{self.origin}: the camera sends no video")
                yield from self._frames(connection, stop)
            error: SourceError = Disconnected(f"{self.origin}: the camera closed the connection")
        except av.FFmpegError as failure:
            error = self._explain(failure)
        raise error

    def _frames(self, connection: InputContainer, stop: threading.Event) -> Iterator[LazyFrame]:
        stream = connection.streams.video[0]
        independent = stream.cctx is not None and stream.cctx.name == "mjpeg"
        stretch, scaler, lag = float(stream.sample_aspect_ratio or 1), VideoReformatter(), Lag()
        asked = time.monotonic()
        for packet in connection.demux(stream):
            now = time.monotonic()
            stamp = None if packet.dts is None else float(packet.dts * (packet.time_base or 0))
            if stop.is_set() or not packet.size:
                return
            if independent:  # so only the frames that are looked at need decoding
                yield partial(pictures.camera_jpeg, bytes(packet), self.origin, self.max_pixels)
            elif lag.must_skip(now, stamp, packet.is_keyframe, waited=now - asked > IDLE):
                self.dropped += 1
            else:
                try:
                    for decoded in stream.decode(packet):
                        yield partial(
                            video.as_frame, decoded, scaler, stretch, self.origin, self.max_pixels, 0
                        )
                except av.InvalidDataError:  # as before the first key frame
                    self.dropped += 1
            asked = time.monotonic()

    def _explain(self, error: av.FFmpegError) -> SourceError:
        if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
            remedy = f"write {self._address.scheme}://USER@CAMERA/..., and {GIVE_PASSWORD}"
            return self._open_error(f"{self.origin}: the camera refused the user or password; {remedy}")
        if isinstance(error, av.HTTPNotFoundError):
            return Disconnected(f"{self.origin}: the camera has no stream at this path; see its manual")
        if isinstance(error, av.InvalidDataError | av.ArgumentError):
            kind = "MJPEG" if self._address.scheme == "http" else "RTSP"
            return self._open_error(
                f"{self.origin}: the answer is not an {kind} stream; see the camera's manual"
            )
        if isinstance(error, av.ExitError):  # how PyAV reports its timeout
            return Disconnected(f"{self.origin}: the camera has been silent for {READ_TIMEOUT:g} s")
        return Disconnected(f"{self.origin}: no video comes from this address ({error.strerror})")


class Lag:
    """Keeps a board that decodes more slowly than the camera sends from falling ever further behind.

    H.264 frames depend on earlier ones, so single frames cannot be skipped. Once decoding is MAX_LAG late,
    packets are thrown away until the queue is empty and a key frame comes.
    """

    def __init__(self) -> None:
        self._least_delay = math.inf  # our clock minus the camera's, when nothing was queued
        self._skipping = self._drained = False

    def must_skip(self, now: float, stamp: float | None, key_frame: bool, waited: bool) -> bool:
        """`stamp` is the packet's time by the camera's clock. `waited` is whether reading it blocked."""
        if self._skipping:
            self._drained |= waited
            if self._drained and key_frame:
                self._skipping, self._least_delay = False, math.inf
        elif stamp is not None:
            # A read that waited shows an empty queue, whatever the two clocks have drifted to.
            self._least_delay = now - stamp if waited else min(self._least_delay, now - stamp)
            self._skipping, self._drained = now - stamp - self._least_delay > MAX_LAG, False
        return self._skipping
