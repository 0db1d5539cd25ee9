"""What is attached that could be a source. Nothing is started, so a camera in use is not disturbed."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import usb.core

from rankeye_sensor import picam, usb_sensor


class Device(NamedTuple):
    source: str  # the name that opens it
    description: str
    problem: str | None = None  # why it cannot be used, and the remedy


def cameras(dev: Path = Path("/dev")) -> Iterator[Device]:
    """The V4L2 cameras. Each is named by its link in /dev/v4l, which stays the same after a reboot."""
    if sys.platform != "linux":
        return
    from rankeye_sensor.camera import ADVICE, FORMAT_OF_FOURCC, NEEDS_PILLOW, PICAM_DRIVERS, Node

    links = [*sorted(dev.glob("v4l/by-path/*")), *sorted(dev.glob("v4l/by-id/*"))]
    stable = {link.resolve(): link for link in links}
    for path in sorted(dev.glob("video[0-9]*"), key=lambda path: (len(path.name), path.name)):
        name = os.fspath(stable.get(path.resolve(), path))
        try:
            with closing(Node(name)) as node:
                offered = node.fourccs()
        except OSError as error:
            yield Device(name, "a video device", ADVICE.get(error.errno or 0, error.strerror))
            continue
        if offered and node.driver not in PICAM_DRIVERS:
            formats = dict.fromkeys(FORMAT_OF_FOURCC[code] for code in offered if code in FORMAT_OF_FOURCC)
            problem = None if formats else "it offers no format that rankeye reads; pipe it in from ffmpeg"
            if list(formats) == ["mjpeg"] and not find_spec("PIL"):
                problem = NEEDS_PILLOW
            yield Device(name, f"{node.card} ({path.name}: {', '.join(formats or offered)})", problem)


def pi_cameras() -> Iterator[Device]:
    if shutil.which(picam.PROGRAM):
        for number, camera in picam.list_cameras().items():
            yield Device(f"picam:{number}", f"Raspberry Pi camera ({camera.sensor})")


def usb_sensors(backend: Any = None) -> Iterator[Device]:
    sensor = usb_sensor.UsbSensor(backend=backend)
    name = "usb:{:04x}:{:04x}".format(*sensor.ids)
    for device in sensor.attached():
        description = f"USB sensor (bus {device.bus}, device {device.address})"
        try:
            serial = usb_sensor.serial_of(device)
        except usb.core.USBError as error:
            yield Device(name, description, str(sensor.explain(error)).partition(": ")[2])
        else:
            yield Device(f"{name}:{serial}" if serial else name, description)
