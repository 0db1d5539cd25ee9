import re
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

from rankeye import Events
from rankeye_lab.benchmarks.sensors import damaged_stream
from rankeye_sensor import SourceError, wire
from rankeye_sensor.pipe import WIRE, PipeSource

HERE = Path(__file__).parent
C = HERE.parents[1] / "firmware_iface" / "c"
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror", f"-I{C}"]
EVENTS = Events(5, 4, [(1, 0, 63, 9), (4, 3, 16, 127), (0, 2, 0, 9)])


def specified(kind, size, payload, sequence=0, time=0, version=1):
    """A frame made from docs/wire.md alone."""
    header = WIRE + struct.pack("<BBHHHII", version, kind, *size, sequence, time, len(payload))
    return (
        header
        + struct.pack("<I", zlib.crc32(header))
        + payload
        + struct.pack("<I", zlib.crc32(header + payload))
    )


def words(*values):
    return b"".join(value.to_bytes(3, "little") for value in values)


def decoded(*chunks, source=None):
    return [unpack() for unpack in wire.decode(chunks, source or PipeSource("-"), "test")]


def test_frames_are_as_specified():
    payload = words(0xFFFFFF, 19 << 6 | 16, 0xFFFF89, 1 << 6 | 63, 10 << 6)
    assert wire.encode(EVENTS, 65543, 1.5) == specified(2, (5, 4), payload, 7, 1500)
    grey = np.arange(21, dtype=np.uint8).reshape(3, 7)
    assert wire.encode(grey.data, 0, None) == specified(1, (7, 3), grey.tobytes(), time=2**32 - 1)
    assert wire.encode(EVENTS, 0, 0, max_events=2) == specified(2, (5, 4), payload[:-3])


def test_a_stream_may_come_a_byte_at_a_time():
    stream = b"\xf7junk" + wire.encode(EVENTS, 0, 3) + wire.encode(Events(2, 2), 1, 3.25)
    first, second = decoded(*(bytes([byte]) for byte in stream))
    assert (list(first.events), first.size, first.time) == (list(EVENTS), (5, 4), 0)
    assert (list(second.events), second.pixels.shape, second.time) == ([], (2, 2), 0.25)


def test_the_fullest_frame_fits_full_speed_usb():
    full = Events(128, 128, [(at % 128, at // 128, 0, 1 + at % 127) for at in range(128 * 128)])
    assert len(wire.encode(full, 0, 0)) == 49_561 < 19 * 64 * 1000 / 15


def test_damage_gives_no_wrong_frame_and_costs_no_whole_one():
    pictures = np.random.default_rng(0).integers(256, size=(7, 20, 30), dtype=np.uint8)
    counts = damaged_stream([Events.from_picture(picture) for picture in pictures], 4000)
    assert counts["Sent whole"] > 1800 and counts["Whole, and not delivered"] == counts["Wrong"] == 0


def test_a_cut_frame_does_not_hold_back_the_small_one_after_it():
    assert len(decoded(specified(1, (99, 99), bytes(99 * 99))[:50] + wire.encode(EVENTS, 1, 0))) == 1


def test_one_frames_header_does_not_pass_with_anothers_payload():
    first, second = (specified(1, (2, 2), bytes([n] * 4), n) for n in (0, 1))
    assert decoded(first[:24] + second[24:]) == []


def test_pixels_may_spell_the_marker_but_not_a_header():
    marked = memoryview(WIRE * 16).cast("B", (8, 8))
    assert decoded(wire.encode(marked, 0, 0))[0].pixels == marked
    inner = specified(1, (2, 2), bytes(4))
    assert wire.encode(memoryview(inner).cast("B", (1, len(inner))), 0, 0) == b""


@pytest.mark.parametrize(
    "frame",
    [
        specified(2, (5, 4), words(0)),
        specified(2, (5, 4), words(0xFFFF81, 20 << 6)),
        specified(2, (5, 4), words(0xFFFF81, 0, 0xFFFF82, 64)),
        specified(2, (5, 4), words(0xFFFF80, 0)),
        specified(2, (5, 4), words(0xFFFF81) + b"\0"),
        specified(2, (512, 512), b""),
        specified(1, (5, 4), bytes(19)),
        specified(1, (0, 0), b""),
        specified(3, (1, 1), b"\0"),
    ],
)
def test_a_frame_that_breaks_the_rules_is_passed_over(frame):
    assert [found.size for found in decoded(frame + specified(1, (1, 2), bytes(2)))] == [(1, 2)]


def test_another_version_is_named():
    with pytest.raises(SourceError, match="another version of the wire protocol"):
        decoded(specified(1, (1, 1), b"\0", version=2))


def test_gaps_count_as_drops_across_a_wrap_but_not_a_restart():
    source = PipeSource("-")
    stamps = [(65533, 2**32 - 100), (65535, 2**32 - 50), (2, 50), (900, 150), (3, 5), (4, 105)]
    frames = decoded(*(specified(1, (1, 1), b"\0", *stamp) for stamp in stamps), source=source)
    assert source.dropped == 1 + 2 + 897
    assert [frame.time for frame in frames] == [0, 0.05, 0.15, 0.25, 0.25, 0.35]


@pytest.mark.parametrize("level", ["-Os", "-O2"])
def test_it_needs_nothing_on_a_cortex_m0_plus(program, tmp_path, level):
    target = ["-mcpu=cortex-m0plus", "-mthumb", "-ffreestanding", "-nostdlib", level]
    built = tmp_path / "wire.o"
    subprocess.run(
        [program("arm-none-eabi-gcc"), *STRICT, *target, "-c", C / "rankeye_wire.c", "-o", built], check=True
    )
    assert subprocess.check_output([program("arm-none-eabi-nm"), "--undefined-only", built]) == b""
    code, data, bss = map(int, subprocess.check_output([program("arm-none-eabi-size"), built]).split()[6:9])
    assert code < 7000 and data == bss == 0


def test_the_manuals_firmware_compiles(program):
    example = re.search(r"```c\n(.*?)```", (HERE.parents[1] / "docs" / "wire.md").read_text(), re.DOTALL)[1]
    command = [program("arm-none-eabi-gcc"), *STRICT, "-ffreestanding", "-fsyntax-only", "-xc", "-"]
    assert subprocess.run(command, input=example.encode()).returncode == 0


def test_fuzzing_under_the_sanitizers(program, tmp_path):
    sanitizers = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(
        [program("gcc"), *sanitizers, f"-I{C}", HERE / "fuzz_wire.c", "-o", tmp_path / "fuzz"], check=True
    )
    assert int(subprocess.check_output([tmp_path / "fuzz", "10000"])) > 20_000
