"""A damaged bundle gives BundleError or a model that runs, even if its checksum is right.

RANKEYE_MUTATIONS sets how many of each kind are tried. fuzz.py chooses them by coverage instead.
"""

import math
import os
import random
import warnings
import zlib
from copy import deepcopy
from functools import cache, reduce
from operator import getitem
from pathlib import Path

import msgpack
import numpy as np
import pytest
from PIL import Image

from rankeye import BundleError, Machine, Recognizer, bundle

KEPT = Path(__file__).with_name("kept")
KINDS = sorted(path.stem for path in KEPT.glob("*.rkb"))
MUTATIONS = int(os.environ.get("RANKEYE_MUTATIONS", 200))

OTHER_TYPES = [None, True, 0, 1.5, "", b"", [], [[]], [{}], {}, {b"": 1}, msgpack.Timestamp(0)]
INTEGERS = [
    sign * (1 << bits) + off for sign in (1, -1) for bits in (4, 8, 12, 15, 31, 62) for off in (-1, 0)
]
INTEGERS += [-1, 0, 1, 2, 3, 7, (1 << 64) - 1]
FLOATS = [0.0, -1.0, 1e-300, 1e-6, 0.01, 0.5, 1.0, 100.0, 1e300, math.inf, math.nan]
WORDS = ["value", "sign", "highest", "accepted", "votes", "linear", "polynomial", "gaussian"]
WORDS += ["machine", "\x1b"]
# The extremes of integers and floats of each width.
PATTERNS = [b"\0", b"\xff", b"\x7f", b"\x80", b"\xff\x7f", b"\0\x80", b"\xff\xff\xff\x7f", b"\0\0\0\x80"]
PATTERNS += [b"\xff\xff\x7f\x7f", b"\1\0\0\0", b"\xff" * 7 + b"\x7f", b"\xff" * 6 + b"\xef\x7f"]


@cache
def original(kind):
    return bundle.read(KEPT / f"{kind}.rkb").fields


@cache
def frame_of(kind):
    return np.asarray(Image.open(KEPT / f"{kind}.png"))


def changed(value, rng):
    """Mostly of the same type and size, so that it gets past the first checks."""
    if not rng.randrange(8):
        return deepcopy(rng.choice(OTHER_TYPES))
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        near = rng.choice([value + 1, value - 1, 2 * value, value // 2, -value, rng.choice(INTEGERS)])
        return rng.choice([max(-(1 << 63), min(near, 1 << 63)), rng.choice(INTEGERS)])
    if isinstance(value, bytes) and value:
        pattern = rng.choice([*PATTERNS, rng.randbytes(1), rng.randbytes(4)])
        start = rng.randrange(len(value)) // len(pattern) * len(pattern)
        start, count = rng.choice([(start, 1), (start, 1), (start, 16), (0, len(value) // len(pattern))])
        return (value[:start] + pattern * count + value[start + len(pattern) * count :])[: len(value)]
    if isinstance(value, list):
        return deepcopy(rng.choice([value[1:], value[:1], value[::-1], value * 2, value[:1] * len(value)]))
    return rng.choice(FLOATS if isinstance(value, float) else WORDS if isinstance(value, str) else [None])


def somewhere(fields, rng):
    """The keys that lead to a value, most often a leaf."""
    path = [rng.choice(list(fields))]
    while isinstance(fields := fields[path[-1]], dict | list) and fields and rng.randrange(12):
        path.append(rng.choice(list(fields) if isinstance(fields, dict) else range(len(fields))))
    return path


def holder(fields, path):
    return reduce(getitem, path[:-1], fields)


def mutated(kind, rng):
    """A bundle's bytes with a right checksum, and up to three values changed anywhere in the tree."""
    fields = deepcopy(original(kind))
    for _ in range(rng.choice([1, 1, 2, 3])):
        part, key = holder(fields, path := somewhere(fields, rng)), path[-1]
        part[key] = changed(part[key], rng)
    return bundle.encode(fields)


def damaged(kind, rng):
    """The same with its bytes spoilt: in the body alone, or without regard for the checksum."""
    data = bytearray(msgpack.packb(original(kind)) if (sealed := rng.randrange(2)) else mutated(kind, rng))
    start = rng.randrange(min(len(data), rng.choice([40, 400, len(data)])))
    data[start : start + rng.choice([0, 1, 1, 1, 4, len(data)])] = rng.randbytes(rng.choice([0, 1, 1, 1, 4]))
    return msgpack.packb(["rankeye", bundle.VERSION, zlib.crc32(data), data]) if sealed else bytes(data)


def reader_of(kind):
    return Machine if original(kind)["kind"] == "machine" else Recognizer


def runs(kind, data):
    """Whether it loads. If it does, its answers must be well formed."""
    try:
        model = reader_of(kind)(bundle.decode(data, kind))
    except BundleError:
        return False
    check(model, kind)
    return True


def check(model, kind):
    try:
        check_machine(model) if isinstance(model, Machine) else check_recognizer(model, frame_of(kind))
    except ValueError as error:  # it may now be a sound bundle for another camera
        if "shape of the empty scene" not in str(error):
            raise


def check_recognizer(model, frame):
    stream = model.stream()
    for sighting in [*model.identify(frame), *stream.push(frame), *stream.push(frame)]:
        x, y, width, height = sighting.box
        assert 0 <= x < x + width <= frame.shape[1] and 0 <= y < y + height <= frame.shape[0]
        assert sighting.nearest in model.names and math.isfinite(sighting.score)


def check_machine(machine):
    for row in ([1.0] * len(machine.ranges), *zip(*machine.ranges, strict=True)):
        row = ([row, [0.0] * len(row)] * machine.window)[: machine.window] if machine.window else row
        answer = machine.predict(row)
        assert answer is None or answer in machine.labels or math.isfinite(answer)
        assert (machine.scores(row) is None) == (machine.outside(row) is not None)
        if machine.has_probabilities and answer is not None:
            assert sum(machine.probabilities(row)) == pytest.approx(1)
        if machine.has_deviation and answer is not None:
            assert machine.deviation(row) >= 0


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_refused_or_it_runs(kind):
    ran, tries = 0, MUTATIONS * (5 if reader_of(kind) is Machine else 1)  # which are quick
    for seed in range(tries):
        try:
            ran += runs(kind, (mutated if seed % 4 else damaged)(kind, random.Random(seed)))
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert tries // 20 < ran < tries


@pytest.mark.parametrize("kind", KINDS)
def test_a_command_works_or_says_why_in_one_line(cli, tmp_path, kind):
    path, table, picture = tmp_path / "m.rkb", tmp_path / "rows.csv", tmp_path / "one.png"
    table.write_text("a,b,c\n" + "".join(f"{n},{n % 3},{n % 5}\n" for n in range(1, 15)))
    commands = [
        ["inspect"],
        ["inspect", "--json"],
        ["predict", table, "--json"],
        ["predict", table, "--scores"],
    ]
    if "training" in original(kind):
        commands += ["add", "calm", table], ["evaluate", table]
    if names := original(kind).get("names"):
        Image.fromarray(frame_of(kind)[:, :90] if kind == "faces" else frame_of(kind)).save(picture)
        commands[2:] = ["run", picture], ["add", "new", picture], ["remove", names[0]]
    for seed in range(MUTATIONS // 20):
        data = mutated(kind, random.Random(-seed))
        for command, *arguments in commands:
            path.write_bytes(data)
            with warnings.catch_warnings(action="error"):
                status, _, err = cli(command, path, *arguments)
            assert all(line.startswith("rankeye: ") for line in err.splitlines()), (seed, err)
            assert "internal error" not in err and "out of memory" not in err, (seed, err)
            if status:
                assert str(tmp_path) in err.splitlines()[-1] or "--learner" in err, (seed, err)
                assert path.read_bytes() == data
