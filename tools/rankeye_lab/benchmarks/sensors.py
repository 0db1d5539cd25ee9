"""The contrast sensor: how well its frames are recognised, what reading costs, and what faults do."""

import errno
import mmap
import os
import random
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from rankeye import Events
from rankeye_lab.benchmarks.accuracy import add_rates, judge_shot
from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import FaceSet, Shot
from rankeye_lab.benchmarks.systems import recognizer_of
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import duration, take_turns
from rankeye_lab.benchmarks.usb_bus import Bus, Step
from rankeye_sensor import Disconnected, Frame, Source, wire
from rankeye_sensor.pipe import PipeSource
from rankeye_sensor.usb_sensor import UsbSensor
from rankeye_sensor.virtual import SENSOR_SIZE, VirtualSensor

SMALLEST_FACE = 30
SIDE = SENSOR_SIZE[0]
DAMAGED_FRAMES = 20_000
SOAK_FRAMES = 200_000


class Shots(Source):
    def __init__(self, shots: Sequence[Shot]) -> None:
        self.shots = shots

    def __iter__(self) -> Iterator[Frame]:
        for shot in self.shots:
            height, width = shot.pixels.shape
            yield Frame(shot.pixels.data, shot.person, (width, height))


def accuracy(bench: Bench) -> Iterator[Table]:
    """BioID through the virtual sensor, with people enrolled from the full frames and through the sensor."""
    sensors = {"Grey": (True, None), "Contrast events": (False, None), "Strongest 8,000": (False, 8000)}
    seen = [sensed(bench.bioid, *settings) for settings in sensors.values()]
    for title, enrolled in (("photos", [bench.bioid] * len(seen)), ("the sensor", seen)):
        table = Table(f"BioID at {SIDE}x{SIDE}, enrolled from {title}", sensors)
        columns = []
        for enrolment, probes in zip(enrolled, seen, strict=True):
            trials = []
            for gallery in enrolment.galleries():
                model = recognizer_of(gallery)
                for shot in probes.probes:
                    answers = model.identify(shot.pixels, SMALLEST_FACE)
                    trials.append(judge_shot(shot, shot.person in gallery, answers))
            columns.append(trials)
        add_rates(table, columns)
        yield table


def sensed(faces: FaceSet, grey: bool, max_events: int | None) -> FaceSet:
    """The set as the virtual sensor sees it."""

    def through(shots: list[Shot]) -> list[Shot]:
        frames = VirtualSensor(Shots(shots), grey=grey, max_events=max_events)
        return [_reduced(shot, frame) for shot, frame in zip(shots, frames, strict=True)]

    return FaceSet(faces.name, through(faces.enrolment), through(faces.probes))


def _reduced(shot: Shot, frame: Frame) -> Shot:
    height, width = shot.pixels.shape
    x, y, across, down = shot.box
    box = np.array([x - (width - height) / 2, y, across, down]) * SIDE / height
    return shot._replace(pixels=np.asarray(frame.pixels), box=tuple(box))


def unpacking(bench: Bench) -> Iterator[Table]:
    probes = Shots(bench.bioid.probes)
    pictures = [frame.pixels for frame in VirtualSensor(probes, grey=True)]
    y4m = [b"FRAME\n" + picture.tobytes() + bytes(SIDE * SIDE // 2) for picture in pictures]
    streams = {
        "Raw grey": [picture.tobytes() for picture in pictures],
        "Y4M 4:2:0": [b"YUV4MPEG2 W%d H%d\n" % SENSOR_SIZE + y4m[0], *y4m[1:]],
        "Wire, grey": list(VirtualSensor(probes, grey=True).packets()),
        "Wire, contrast events, integrated": list(VirtualSensor(probes).packets()),
    }
    model = recognizer_of(bench.bioid.galleries()[0])
    columns = ["Bytes", "Reading and unpacking", f"`identify`, faces from {SMALLEST_FACE} px", "from 48 px"]
    table = Table(f"A {SIDE}x{SIDE} frame of BioID", columns, "Medians, read from a file.")
    with tempfile.TemporaryDirectory() as folder:
        for label, packets in streams.items():
            path = Path(folder, "stream")
            path.write_bytes(b"".join(packets))
            source = PipeSource(str(path), SENSOR_SIZE)
            frames, reader = [frame.pixels for frame in source], iter(source)
            seconds = take_turns(
                [
                    lambda _, reader=reader: next(reader),  # type: ignore[misc]
                    lambda frame: model.identify(frame, SMALLEST_FACE),
                    model.identify,
                ],
                frames,
            )
            table.add(label, [f"{np.median([*map(len, packets)]):,.0f}", *map(duration, seconds)])
    yield table


def faults(bench: Bench) -> Iterator[Table]:
    events = [frame.events for frame in VirtualSensor(Shots(bench.bioid.probes[::8])) if frame.events]
    table = Table(f"{DAMAGED_FRAMES:,} frames of contrast events, half of them damaged", ["Frames"])
    for label, number in damaged_stream(events, DAMAGED_FRAMES).items():
        table.add(label, [f"{number:,}"])
    yield table
    note = (
        "Through pyusb and `stream.push`. One transfer in 20 is damaged or fails, and one in 400 unplugs it."
    )
    table = Table(
        "Frames from a faulty USB sensor", ["Resident", "Descriptors", "Threads", "Reopenings"], note
    )
    stream = recognizer_of(bench.bioid.galleries()[0]).stream(SMALLEST_FACE)
    for number, (frame, reopenings) in zip(range(1, SOAK_FRAMES + 1), faulty_sensor(events), strict=False):
        stream.push(frame.pixels)
        if number in (SOAK_FRAMES // 10, SOAK_FRAMES // 2, SOAK_FRAMES):
            resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
            counts = len(os.listdir("/proc/self/fd")), threading.active_count(), reopenings
            table.add(f"{number:,}", [f"{resident / 1e6:.1f} MB", *map(str, counts)])
    yield table


def damage(packet: bytes, chance: random.Random) -> bytes:
    """With a bit flipped, bytes lost, bytes inserted, or its end lost. Half the damage is at an end."""
    at = chance.choice([chance.randrange(len(packet)), chance.randrange(-28, 28) % len(packet)])
    size = chance.choice([1, 3, 64, 512])
    flipped = bytes([packet[at] ^ 1 << chance.randrange(8)])
    tails = flipped + packet[at + 1 :], packet[at + size :], chance.randbytes(size) + packet[at:], b""
    return packet[:at] + chance.choice(tails)


def damaged_stream(sensed: Sequence[Events], frames: int) -> dict[str, int]:
    """Each frame's time is its number, which tells what it should hold."""
    chance, whole = random.Random(0), {0}

    def chunks() -> Iterator[bytes]:
        for number in range(frames):
            packet = wire.encode(sensed[number % len(sensed)], number, number)
            if number and chance.random() < 0.5:
                packet = damage(packet, chance)
            else:
                whole.add(number)
            cut = chance.randrange(len(packet) + 1)
            yield from (packet[:cut], packet[cut:])

    delivered, wrong = set(), 0
    for unpack in wire.decode(chunks(), PipeSource("-"), "a damaged stream"):
        frame = unpack()
        number = round(frame.time or 0)
        sent = sensed[number % len(sensed)]
        wrong += not frame.events or bytes(memoryview(frame.events.field)) != bytes(memoryview(sent.field))
        delivered.add(number)
    return {"Sent whole": len(whole), "Whole, and not delivered": len(whole - delivered), "Wrong": wrong}


def faulty_sensor(sensed: Sequence[Events]) -> Iterator[tuple[Frame, int]]:
    """Frames without end, each with the number of times that the sensor has been reopened."""
    chance, wanted = random.Random(0), threading.Semaphore()
    packets = [wire.encode(content, number, number) for number, content in enumerate(sensed)]

    def script() -> Iterator[Step]:
        for number in count():
            packet = packets[number % len(packets)]
            if chance.random() < 1 / 400:
                yield errno.ENODEV
            if chance.random() < 1 / 20:
                yield chance.choice([damage(packet, chance), None, errno.EPIPE, errno.EOVERFLOW])
            wanted.acquire(timeout=0.002)  # it keeps pace with the reader, or most frames would be dropped
            yield packet

    sensor = UsbSensor(backend=Bus(script()))
    for reopenings in count():
        with suppress(Disconnected):
            for frame in sensor:
                yield frame, reopenings
                wanted.release()
