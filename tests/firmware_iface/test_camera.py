"""The capture loop, over a stand-in for the driver. tests/guest runs it on the kernel's own."""

import errno
import io
import os
import re
import sys
from collections import deque

import numpy as np
import pytest
from PIL import Image

from rankeye_sensor import Disconnected, SourceError, camera
from rankeye_sensor.devices import Device, cameras
from rankeye_tools.media import open_source, sources

PAGE = 1 << 16
PICTURE = np.add.outer(np.arange(12), 8 * np.arange(20)).astype(np.uint8)


class Driver:
    """Its memory is a file. It takes the next of `coming` whenever it is asked and has no frame ready."""

    def __init__(self, path):
        self.path, self.formats, self.stride, self.name, self.error = path, ["GREY"], 20, b"uvcvideo", 0
        self.coming, self.empty, self.filled, self.sequence, self.waited = deque(), deque(), deque(), 0, False
        path.write_bytes(bytes(4 * PAGE))

    def shoot(self, data, damaged=False):
        if self.empty:
            index = self.empty.popleft()
            with open(self.path, "r+b") as memory:
                os.pwrite(memory.fileno(), data, index * PAGE)
            self.filled.append((index, len(data), self.sequence, damaged))
        self.sequence += 1

    def camera_describe(self, device):
        device.type, device.driver, device.card = 1, self.name, b"Webcam"

    def camera_list_format(self, device, index, code):
        if index == len(self.formats):
            return errno.EINVAL
        code[0] = int.from_bytes(self.formats[index].encode(), "little")

    def camera_set_format(self, device, format):
        format.width, format.height, format.stride, format.full_range = 20, 12, self.stride, True
        return self.error

    def camera_request_buffers(self, device, count):
        count[0], self.empty, self.filled = 4, deque(), deque()

    def camera_query(self, device, buffer):
        buffer.offset, buffer.length = buffer.index * PAGE, PAGE

    def camera_queue(self, device, buffer):
        self.empty.append(buffer.index)

    def camera_dequeue(self, device, buffer):
        if not self.filled and self.waited and len(self.empty) == 4 and self.coming:
            self.shoot(self.coming.popleft())
        self.waited = not self.filled
        if self.error or not self.filled:
            return self.error or errno.EAGAIN
        buffer.index, buffer.end, buffer.sequence, buffer.damaged = self.filled.popleft()

    def camera_stream(self, device, on):
        pass


@pytest.fixture
def driver(tmp_path, monkeypatch):
    driver = Driver(tmp_path / "video0")
    monkeypatch.setattr(camera, "lib", driver)
    monkeypatch.setattr(sources, "_is_camera", lambda path: True)
    return driver


def flat(level):
    return bytes([level]) * 240


@pytest.mark.parametrize("padding", [0, 12])
@pytest.mark.parametrize(
    ("fourcc", "step", "first"),
    [("GREY", 1, 0), ("NV12", 1, 0), ("YU12", 1, 0), ("YUYV", 2, 0), ("UYVY", 2, 1)],
)
def test_each_format_at_the_drivers_size_and_stride(driver, fourcc, step, first, padding):
    rows = np.full((12, 20 * step + padding), 255, np.uint8)
    rows[:, first : 20 * step : step] = PICTURE
    driver.formats, driver.stride = ["H264", "MJPG", fourcc], rows.shape[1]
    driver.coming.append(rows.tobytes() + bytes(99))
    frame = next(iter(open_source(driver.path)))
    assert np.array_equal(frame.pixels, PICTURE) and (frame.size, frame.time) == ((20, 12), 0)


def test_mjpeg_without_huffman_tables_after_a_damaged_frame(driver):
    Image.fromarray(PICTURE).convert("RGB").save(file := io.BytesIO(), "JPEG", quality=95)
    jpeg = file.getvalue()
    bare = jpeg[: jpeg.index(b"\xff\xc4")] + jpeg[jpeg.index(b"\xff\xda") :]
    driver.formats = ["MJPG"]
    driver.coming += [b"junk", bare[:-30], bare]
    source = open_source(driver.path)
    assert np.abs(np.asarray(next(iter(source)).pixels, int) - PICTURE).max() <= 3 and source.dropped == 2


def test_the_newest_sound_frame_is_taken_and_a_full_ring_is_not_trusted(driver):
    source = open_source(driver.path)
    frames = iter(source)
    driver.coming.append(flat(0))
    next(frames)
    driver.shoot(flat(1))
    driver.shoot(flat(2))
    assert (next(frames).pixels[0, 0], source.dropped) == (2, 1)
    for level in range(3, 30):
        driver.shoot(flat(level))
    driver.coming.append(flat(30))
    assert (next(frames).pixels[0, 0], source.dropped) == (30, 28)
    driver.shoot(flat(31), damaged=True)
    driver.coming += [flat(32)[:-1], flat(33)]
    assert (next(frames).pixels[0, 0], source.dropped) == (33, 30)


@pytest.mark.parametrize(
    ("code", "message"), [(errno.ENODEV, "unplugged"), (errno.EIO, "no whole frame"), (0, "no whole frame")]
)
def test_a_camera_that_stops_is_let_go_and_opens_again(driver, code, message):
    before, source = len(os.listdir("/dev/fd")), open_source(driver.path)
    for _ in range(2):
        driver.error, source.patience, frames = 0, 5, iter(source)
        driver.coming.append(flat(9))
        assert next(frames).pixels[0, 0] == 9
        driver.error, source.patience = code, 0.05
        with pytest.raises(Disconnected, match=message):
            next(frames)
    assert len(os.listdir("/dev/fd")) <= before


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("error", errno.EBUSY, "another program is using"),
        ("error", errno.EACCES, "usermod -aG video"),
        ("error", errno.ENOSPC, "no bandwidth"),
        ("formats", [], "captures no video"),
        ("formats", ["H264"], "offers H264"),
        ("name", b"unicam", "use the source picam"),
    ],
)
def test_a_refusal_names_its_remedy(driver, field, value, message):
    setattr(driver, field, value)
    with pytest.raises(SourceError, match=message) as raised:
        list(open_source(driver.path))
    assert not isinstance(raised.value, Disconnected)


def test_what_is_absent_or_no_camera_is_explained(tmp_path):
    with pytest.raises(Disconnected, match=r"no such camera.*rankeye devices"):
        list(open_source("/dev/v4l/by-id/absent"))
    (tmp_path / "file").touch()
    with pytest.raises(SourceError, match=re.escape("file: not a camera")):
        list(camera.Camera(str(tmp_path / "file")))


def test_a_camera_with_only_mjpeg_asks_for_pillow_alone(driver, tmp_path, monkeypatch):
    driver.formats = ["MJPG"]
    assert [device.problem for device in cameras(tmp_path)] == [None]
    monkeypatch.setitem(sys.modules, "PIL", None)
    assert "pip install pillow" in next(cameras(tmp_path)).problem
    with pytest.raises(SourceError, match="pip install pillow"):
        list(open_source(driver.path))


def test_a_camera_is_listed_by_its_stable_name(driver, tmp_path):
    link = tmp_path / "v4l" / "by-id" / "usb-Webcam-video-index0"
    link.parent.mkdir(parents=True)
    link.symlink_to("../../video0")
    driver.formats = ["YUYV", "H264", "MJPG"]
    assert list(cameras(tmp_path)) == [Device(str(link), "Webcam (video0: yuyv422, mjpeg)")]
    driver.formats = []
    assert list(cameras(tmp_path)) == []
