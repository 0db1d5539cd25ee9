"""Prints, as JSON, what this Python makes of the cases in a file. It needs only the board's install."""

import json
import struct
import sys
import zlib
from pathlib import Path

import msgpack

from rankeye import Events, Machine, Recognizer, bundle
from rankeye.describe.patch import Patch
from rankeye.image import histograms
from rankeye.image.plane import plane_of
from rankeye.image.pose import ONE, Pose
from rankeye.image.pyramid import Pyramid
from rankeye.locate.detector import Detector
from rankeye.locate.finder import ANY_SIZE
from rankeye_sensor import wire
from rankeye_sensor.pipe import PipeSource


def frame_of(packed):
    shape, pixels = packed
    return memoryview(pixels).cast("B", shape)


def stages(fields, pyramid):
    """Checksums of the stages, under settings that the face model does not use."""
    section = bundle.Section(fields, "a case")
    detector = Detector(section)
    sums = []
    for level in detector.levels(pyramid, 0, ANY_SIZE):
        sums += [zlib.crc32(level.lattice.entries), zlib.crc32(detector.scan(level.lattice).scores)]
    for candidate in detector.detect(pyramid, 0, ANY_SIZE):
        sums += [candidate.score, candidate.mean().x, candidate.mean().size()]
    turned = Pose(20 * ONE, 15 * ONE, -50 * ONE, 9 * ONE, -9 * ONE, -50 * ONE)
    return [*sums, zlib.crc32(Patch(section).features(pyramid, turned))]


def sensed(frame):
    """Checksums of a frame's events on the wire, and of the picture that they are integrated into."""
    packet = wire.encode(Events.from_picture(frame), 7, 1.5)
    (unpack,) = wire.decode([packet], PipeSource("-"), "a case")
    return zlib.crc32(packet[:-4]), zlib.crc32(unpack().pixels)


def predicted(data, rows):
    """JSON spells a float so that it reads back to the same bits."""
    machine = Machine(bundle.decode(data, "a machine"))
    calls = [machine.predict, machine.scores]
    calls += [machine.probabilities] * machine.has_probabilities + [machine.deviation] * machine.has_deviation
    if machine.window:
        rows = [rows[n : n + machine.window] for n in range(len(rows) - machine.window + 1)]
    return [[call(row) for call in calls] for row in rows]


def recognizer(data):
    return Recognizer(bundle.decode(data, "a bundle"))


def followed(model, frames):
    stream = model.stream()
    return [told(stream.push(frame_of(frame))) for frame in frames]


def told(sightings):
    return [[found.box, found.name, found.nearest, found.score.hex()] for found in sightings]


cases = msgpack.unpackb(Path(sys.argv[1]).read_bytes())
model = recognizer(cases["bundle"])
answers = {
    "bits": 8 * struct.calcsize("P"),
    "compiled": not histograms.__file__.endswith(".py"),
    "neon": "/neon/" in str(sys.modules.get("rankeye.compiled__mypyc")),
    "sightings": [told(model.identify(frame_of(frame))) for frame in cases["frames"]],
    "sensed": [told(model.identify(Events.from_picture(frame_of(frame)))) for frame in cases["frames"][2:4]],
    "followed": followed(model, cases["frames"][:4] + cases["clip"]),
    "kept": [told(recognizer(data).identify(frame_of(frame), 48)) for data, frame in cases["kept"]],
    "machines": [predicted(data, cases["rows"]) for data in cases["machines"]],
    "events": [sensed(frame_of(frame)) for frame in (cases["small"], *cases["frames"][-2:])],
    "stages": [stages(fields, Pyramid(plane_of(frame_of(cases["small"])))) for fields in cases["settings"]],
}
print(json.dumps(answers))
