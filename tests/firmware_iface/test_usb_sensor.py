import errno
import gc
import os
import threading
import time
import tracemalloc
from itertools import islice
from pathlib import Path

import pytest
import usb.backend.libusb0
import usb.backend.libusb1
import usb.backend.openusb

from rankeye import Events
from rankeye_lab.benchmarks.sensors import faulty_sensor
from rankeye_lab.benchmarks.usb_bus import Bus
from rankeye_sensor import Disconnected, SourceError, grey_pixels, wire
from rankeye_sensor.devices import Device, usb_sensors
from rankeye_sensor.usb_sensor import UsbSensor


def packet(number, size=300):
    """`size` bytes in all, and every pixel is `number`."""
    rows = 1 if size < 4000 else 28
    return wire.encode(grey_pixels(bytes([number]) * (size - 28), (size - 28) // rows, rows), number, None)


def sensor_on(bus, name="usb"):
    sensor = UsbSensor(name, bus)
    sensor.patience = 2
    return sensor


def first(sensor):
    frames = iter(sensor)
    frame = next(frames)
    frames.close()
    (number,) = set(frame.pixels.tobytes())
    return number


@pytest.mark.parametrize("packet_size", [64, 512])
@pytest.mark.parametrize("size", [511, 512, 513, 28 * 512, 28 * 4096])
def test_a_frame_arrives_whether_or_not_it_fills_its_last_packet(packet_size, size):
    assert first(sensor_on(Bus([packet(7, size)], packet_size))) == 7


@pytest.mark.parametrize(
    "fault",
    [
        [None] * 20,
        [errno.EPIPE],
        [errno.EINTR],
        [packet(1)[:100], errno.EPIPE, packet(1)[164:]],
        [packet(1)[:128], errno.EOVERFLOW, packet(1)[192:]],
        [packet(1)[:-1]],
        [packet(1)[1:]],
        [packet(1, 28 * 512)[:64]],
        [packet(1)[:99] + b"x" + packet(1)[100:]],
    ],
)
def test_the_frame_after_a_fault_is_delivered(fault):
    assert first(sensor_on(Bus([*fault, packet(2)]))) == 2


def test_short_reads_and_timeouts_within_a_frame_lose_nothing():
    whole = packet(3)
    assert first(sensor_on(Bus([whole[:5], None, whole[5:69], None, None, whole[69:]]))) == 3


def test_a_slow_reader_gets_the_newest_frame_and_the_rest_are_counted():
    taken, sent = threading.Event(), threading.Event()

    def script():
        yield packet(0)
        taken.wait(5)
        yield from (packet(number) for number in (1, 2, 5, 6))
        sent.set()

    sensor = sensor_on(Bus(script()))
    frames = iter(sensor)
    assert next(frames).time == 0
    taken.set()
    sent.wait(5)
    newest = next(frames)
    assert (newest.pixels[0, 0], sensor.dropped) == (6, 5) and newest.time > 0


@pytest.mark.parametrize(("code", "message"), [(errno.ENODEV, "unplugged"), (errno.EIO, "failed")])
def test_unplugging_is_reported_and_the_sensor_opens_again(code, message):
    bus = Bus([packet(1)[:99], code, packet(2)])
    sensor = sensor_on(bus)
    with pytest.raises(Disconnected, match=message):
        list(sensor)
    bus.attached = False
    with pytest.raises(Disconnected, match=r"no such sensor.*rankeye devices"):
        list(sensor)
    bus.attached = True
    assert first(sensor) == 2 and bus.handles == 0
    bus.open_error = errno.EACCES  # as it is until udev has run
    with pytest.raises(Disconnected):
        list(sensor)


@pytest.mark.parametrize("noise", [None, b"noise", errno.EPIPE])
def test_a_sensor_that_sends_no_frame_is_given_up(noise):
    bus = Bus(iter(lambda: noise, "never"))
    sensor = sensor_on(bus)
    sensor.patience, start = 0.1, time.monotonic()
    with pytest.raises(Disconnected, match="no frame has come"):
        list(sensor)
    assert bus.handles == 0 and time.monotonic() - start >= 0.1


def test_a_kernel_driver_is_put_back_and_the_device_is_not_reset():
    bus = Bus([packet(1)])
    bus.kernel_driver = True
    assert first(sensor_on(bus)) == 1
    assert (bus.kernel_driver, bus.claimed, bus.resets, bus.handles) == (True, False, 0, 0)


def test_a_device_with_no_configuration_is_given_one():
    bus = Bus([packet(1)])
    bus.configuration = 0
    assert first(sensor_on(bus)) == 1 and bus.resets == 1


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        ("open_error", errno.EACCES, "no permission.*70-rankeye.rules"),
        ("claim_error", errno.EBUSY, "another program"),
    ],
)
@pytest.mark.parametrize("name", ["usb", "usb:1209:0001:A1"])
def test_a_refusal_names_its_remedy(name, fault, code, message):
    bus = Bus()
    setattr(bus, fault, code)
    with pytest.raises(SourceError, match=message) as raised:
        list(sensor_on(bus, name))
    assert not isinstance(raised.value, Disconnected) and bus.handles == 0


def test_a_missing_libusb_names_its_package(monkeypatch, cli, cast_bundle):
    for backend in (usb.backend.libusb1, usb.backend.openusb, usb.backend.libusb0):
        monkeypatch.setattr(backend, "get_backend", lambda: None)
    status, _, err = cli("run", cast_bundle, "usb")
    assert status == 1 and "apt install libusb-1.0-0" in err
    status, _, err = cli("devices")
    assert status == 0 and "apt install libusb-1.0-0" in err


def test_a_listed_name_opens_that_sensor_alone():
    bus = Bus([packet(4)])
    assert list(usb_sensors(bus)) == [Device("usb:1209:0001:A1", "USB sensor (bus 1, device 5)")]
    assert first(sensor_on(bus, "usb:1209:0001:A1")) == 4
    for other in ("usb:1209:0001:B2", "usb:1209:0002"):
        with pytest.raises(Disconnected, match="no such sensor"):
            list(sensor_on(bus, other))
    with pytest.raises(SourceError, match="is named usb"):
        UsbSensor("usb:12")
    bus.open_error = errno.EACCES
    rule = next(usb_sensors(bus)).problem.partition("again: ")[2]
    assert rule and rule in (Path(__file__).parents[2] / "packaging" / "70-rankeye.rules").read_text()


def test_faults_leave_nothing_behind():
    frames = faulty_sensor([Events(32, 32, [(x, x, x, 5) for x in range(32)])])

    def after(count):
        *_, reopenings = (reopenings for _, reopenings in islice(frames, count))
        gc.collect()
        return reopenings, len(os.listdir("/dev/fd")), tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        early, late = after(500), after(4000)
    finally:
        tracemalloc.stop()
        frames.close()
    assert late[0] > early[0] + 3 and late[1] <= early[1] and late[2] - early[2] < 100_000
