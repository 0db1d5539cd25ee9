"""A contrast sensor's frame (thesis 8.1), and the grey picture that it stands for.

An event gives g / I at one pixel, which is about the gradient of log I. Integrating that field gives log I
up to a constant: the exposure, which no later stage depends on. So events are turned once into a picture,
and from there on take the same path as any other frame.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Final

from librt.vecs import vec
from mypy_extensions import i16, i32, i64, u8, u16, u64

from rankeye.image.contrast import DARK, DIRECTIONS, LEVELS, POLAR, contrast_events
from rankeye.image.plane import Picture, Plane, check_size, plane_of
from rankeye.image.poisson import HIGHEST, integrate

# 4096 cos(2πk/64), for k from 0 to 16.
QUADRANT: Final = vec[i64](
    [4096, 4076, 4017, 3920, 3784, 3612, 3406, 3166, 2896, 2598, 2276, 1931, 1567, 1189, 799, 401, 0]
)
KINDS: Final = 1 << 13  # of event: LEVELS * DIRECTIONS
SAMPLE_EVERY: Final = 7  # pixels, to set the exposure

Event = tuple[int, int, int, int]


class Events(Picture):
    """One frame's events. Each is (x, y, direction, level), and a pixel has at most one.

    The direction, 0 to 63, is where it gets brighter: 0 to the right and 16 below. The level, 1 to 127, is
    about 126 c / (c + 1/4) for a contrast c = |g| / I, with g taken across two pixels.
    """

    def __init__(self, width: int, height: int, events: Iterable[Event] = ()) -> None:
        check_size(width, height)
        self.width: i64 = width
        self.height: i64 = height
        self.field = vec[u16]([0] * (width * height))  # level * 64 + direction, row after row; 0 is none
        for x, y, direction, level in events:
            if not (
                0 <= x < width and 0 <= y < height and 0 <= direction < DIRECTIONS and 0 < level < LEVELS
            ):
                limits = f"within {width}x{height}, with a direction of 0 to 63 and a level of 1 to 127"
                raise ValueError(f"an event must be {limits}, not {(x, y, direction, level)}")
            self.field[y * width + x] = u16(level * DIRECTIONS + direction)

    @staticmethod
    def from_field(width: int, height: int, field: Any) -> "Events":
        """From a flat uint16 buffer like `field`, which is copied. Its top three bits are ignored."""
        events = Events(width, height)
        events.field = vec[u16](memoryview(field))
        if len(events.field) != width * height:
            raise ValueError(f"a field of {width}x{height} cannot have {len(events.field)} entries")
        return events

    @staticmethod
    def from_picture(frame: Any) -> "Events":
        """What a sensor would send for a grey frame: an event for each inner pixel that has a gradient."""
        plane = plane_of(frame)
        width = plane.width
        events = Events(width, plane.height)
        if min(width, plane.height) > 2:
            field, polar = events.field, POLAR
            codes = contrast_events(plane, 1, 0, plane.height - 2)
            for row in range(plane.height - 2):
                for at in range(row * width, (row + 1) * width - 2):
                    field[at + width + 1] = polar[i64(codes[at])]
        return events

    def __iter__(self) -> Iterator[Event]:
        """The strongest first, and equals in reading order."""
        width = int(self.width)
        kinds = enumerate([int(kind) % KINDS for kind in self.field])
        events = [(at % width, at // width, kind % DIRECTIONS, kind // DIRECTIONS) for at, kind in kinds]
        return iter(sorted([event for event in events if event[3]], key=lambda event: -event[3]))

    def picture(self) -> memoryview:
        """The grey picture that `identify` sees, as a 2-D uint8 buffer."""
        return self.plane().buffer()

    def plane(self) -> Plane:
        x, y = _looked_up(self.field, ACROSS), _looked_up(self.field, DOWN)
        return Plane(_exposed(integrate(x, y, self.width, self.height)), self.width, self.height)


def _cosine(direction: i64) -> i64:
    angle = direction & 63
    angle = min(angle, 64 - angle)
    return QUADRANT[angle] if angle <= 16 else -QUADRANT[32 - angle]


def _differences(turn: i64) -> vec[i16]:
    """For each kind of event, the difference of ln I along the direction `turn`, in Q9, rounded half up.

    This undoes `contrast_events`: its vector v gives the contrast c = v / 4(63 - |v|), which is held below
    3. The difference is 2 atanh(c / 2), taken as c + c³/12 and held within ±4.
    """
    table = vec[i16]([0] * KINDS)
    for direction in range(i64(DIRECTIONS)):
        along, aside = _cosine(direction - turn), _cosine(direction - turn - 16)
        x, y = max(along, -along), max(aside, -aside)
        length = max(x, y) + ((3 * min(x, y)) >> 3)
        for level in range(i64(LEVELS)):
            contrast = (level * x << 12) // (4 * max(126 * 4096 - level * length, i64(12 * 4096)))  # Q12
            difference = min((contrast + ((contrast * contrast * contrast) >> 24) // 12 + 4) >> 3, i64(2047))
            table[level * DIRECTIONS + direction] = i16(difference if along > 0 else -difference)
    return table


def _greys() -> vec[u8]:
    """The grey level, rounded half up, of a pixel whose ln(I + DARK) is k / 512 below that of 255."""
    table = vec[u8]([0] * 4096)
    light: i64 = (255 + DARK) << 20
    for k in range(i64(4096)):
        table[k] = u8(max(((light + (1 << 19)) >> 20) - DARK, i64(0)))
        light = light * 1023 // 1025  # exp(-1/512)
    return table


ACROSS: Final = _differences(0)
DOWN: Final = _differences(16)
GREYS: Final = _greys()


def _looked_up(field: vec[u16], table: vec[i16]) -> vec[i16]:
    out = vec[i16]([0] * len(field))
    n = u64(len(out))
    if u64(len(field)) != n or len(table) != KINDS:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        out[i64(k)] = table[i64(field[i64(k)] & (KINDS - 1))]
        k += 1
    return out


def _exposed(logs: vec[i16]) -> vec[u8]:
    """The picture in which one pixel in a hundred is white, so that a lamp does not darken the rest."""
    counts = vec[i32]([0] * (HIGHEST + 1 >> 2))  # in steps of 8
    for sample in range(i64(len(logs) + SAMPLE_EVERY - 1) // SAMPLE_EVERY):
        counts[(i64(logs[sample * SAMPLE_EVERY]) + HIGHEST) >> 3] += 1
    step: i64 = len(counts)
    brighter: i64 = 0
    while brighter <= len(logs) // (100 * SAMPLE_EVERY):
        step -= 1
        brighter += i64(counts[step])
    out = vec[u8]([0] * len(logs))
    _to_grey(logs, i16(8 * step + 8 - HIGHEST), GREYS, out)
    return out


def _to_grey(logs: vec[i16], white: i16, table: vec[u8], out: vec[u8]) -> None:
    n = u64(len(out))
    if u64(len(logs)) != n or len(table) != 4096:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        logs[i64(k)] = max(min(white - logs[i64(k)], i16(4095)), i16(0))
        k += 1
    k = 0
    while k < n:  # apart, as the look-up would keep the loop above from vectorising
        out[i64(k)] = table[i64(logs[i64(k)] & 4095)]
        k += 1
