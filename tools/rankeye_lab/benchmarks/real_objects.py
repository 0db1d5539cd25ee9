"""Real photos of electronic parts, real clips of bottles and cars, and frames that hold nothing."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from rankeye import Recognizer
from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import Pixels, load_frames
from rankeye_lab.benchmarks.fixed_camera import load_objects
from rankeye_lab.benchmarks.systems import loaded
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import compared, take_turns
from rankeye_models import enrol_objects
from rankeye_models.objects.backdrops import empty_scenes
from rankeye_sensor import Box
from rankeye_tools.evaluation.trials import percent, share


class Rest(NamedTuple):
    """A bottle that stands untouched around column `x`. These are model-labelled."""

    x: int
    frames: range


ENROLLED_AT = 540
RESTS = [
    *(Rest(80, range(*span)) for span in [(0, 170), (410, 470), (875, 1189)]),
    *(Rest(315, range(*span)) for span in [(0, 480), (740, 1189)]),
    *(Rest(ENROLLED_AT, range(*span)) for span in [(0, 920), (1100, 1189)]),
]
BOTTLE_HEIGHTS = range(150, 270)  # of a box that holds one whole bottle
EXPECTED = {"bottles": f"{len(RESTS)} times that a bottle stands", "cars": "4 cars"}
MOVING = slice(180, 230)  # frames in which something moves, in both clips
RATES = {"bottles": 30.0, "cars": 12.5}  # frames a second


class Seen(NamedTuple):
    track: int | None
    box: Box
    name: str | None


Follower = Callable[[Pixels], Sequence[Seen]]


def _names(model: Recognizer, frames: Sequence[Pixels]) -> list[set[str]]:
    return [{sighting.name for sighting in model.identify(frame) if sighting.name} for frame in frames]


def photos(bench: Bench) -> Iterator[Table]:
    enrolment, probes = (
        load_objects(bench.data / "parts" / "components" / part) for part in ("enrol", "probe")
    )
    diodes, (empty, *stages) = probes.pop("diode"), probes.pop("background")
    search = loaded(enrol_objects(enrolment))
    models = {
        "A search, from positives only": search,
        "`--whole-frame`": loaded(enrol_objects(enrolment, whole_frame=True)),
        "`--empty`": loaded(enrol_objects(enrolment, empty=empty)),
    }
    table = Table("`components`", ["Rightly named", "Wrongly named", "Diodes named", "Empty stage named"])
    for label, model in models.items():
        known = [(name, names) for name, frames in probes.items() for names in _names(model, frames)]
        right, wrong = (
            share(name in names for name, names in known),
            share(bool(n - {name}) for name, n in known),
        )
        others = [share(map(bool, _names(model, frames))) for frames in (diodes, stages)]
        table.add(label, map(percent, [right, wrong, *others]))
    yield table

    bottle = loaded(enrol_objects(load_objects(bench.data / "parts" / "bottles" / "crops")))
    drawn = empty_scenes(3, 400)
    sets = {"Plain, shaded, noisy or with edges": drawn[1::2], "`backgrounds/test`": bench.backgrounds}
    table = Table("Frames in which a search names anything", sets)
    for label, model in ("`components`", search), ("`bottles/crops`", bottle):
        table.add(
            label, (f"{sum(map(bool, _names(model, frames)))} of {len(frames)}" for frames in sets.values())
        )
    yield table


def _followers(model: Recognizer, empty: Pixels | None, rate: float) -> list[Follower]:
    """A new stream of the model's and, given the `empty` scene, MOG2 as it learns and as it does not."""
    stream, numbers = model.stream(), count()

    def ours(frame: Pixels) -> list[Seen]:
        return [Seen(s.track, s.box, s.name) for s in stream.push(frame, next(numbers) / rate)]

    def theirs(learning: bool, scene: Pixels) -> Follower:
        from rankeye_lab.benchmarks.object_peers import Mog2

        peer = Mog2(scene, learning)
        return lambda frame: [Seen(track, box, None) for track, box in peer.push(frame)]

    return [ours] if empty is None else [ours, theirs(True, empty), theirs(False, empty)]


def _resting(seen: Sequence[Sequence[Seen]], rests: Sequence[Rest], named: bool) -> str:
    """The share of the frames at rest in which a bottle has a box of its own and, if asked, its name."""

    def is_on(one: Seen, rest: Rest) -> bool:
        x, _, width, height = one.box
        placed = abs(x + width / 2 - rest.x) < 50 and width < height and height in BOTTLE_HEIGHTS
        return placed and (one.name is not None or not named)

    return percent(share(any(is_on(s, rest) for s in seen[k]) for rest in rests for k in rest.frames))


def _verdicts(seen: Sequence[Sequence[Seen]]) -> list[str]:
    """One for each track, in the order of their first frames."""
    return list({one.track: one.name or "stranger" for frame in seen for one in frame}.values())


def clips(bench: Bench) -> Iterator[Table]:
    columns = ["rankeye", "MOG2", "MOG2, not learning"] if len(bench.chosen) > 1 else ["rankeye"]
    blanks = [""] * (len(columns) - 1)
    for clip, rate in RATES.items():
        folder = bench.data / "parts" / clip
        (empty,), frames = load_frames(folder / "empty.png"), load_frames(folder / "clip.mp4")
        model = loaded(enrol_objects(load_objects(folder / "enrol"), empty=empty))
        followers = partial(_followers, model, empty if blanks else None, rate)
        seen = [list(map(follow, frames)) for follow in followers()]
        table = Table(f"`{clip}`, with `--empty`", columns)
        table.add(f"Tracks, for {EXPECTED[clip]}", (str(len(_verdicts(each))) for each in seen))
        if clip == "bottles":
            table.add("Resting bottles found whole", (_resting(each, RESTS, False) for each in seen))
            table.add("Resting bottles named", [_resting(seen[0], RESTS, True), *blanks])
        else:
            table.add("Verdicts", [", ".join(_verdicts(seen[0])), *blanks])
        table.add("A frame in which something moves", compared(take_turns(followers(), frames[MOVING])))
        yield table
        if clip == "bottles":
            yield _searched(loaded(enrol_objects(load_objects(folder / "crops"))), frames, rate)


def _searched(model: Recognizer, frames: Sequence[Pixels], rate: float) -> Table:
    table = Table("`bottles/crops`, a search: named while at rest", ["The enrolled bottle", "The other two"])
    groups = [[rest for rest in RESTS if (rest.x == ENROLLED_AT) == enrolled] for enrolled in (True, False)]
    alone = [[Seen(None, s.box, s.name) for s in model.identify(frame)] for frame in frames]
    followed = list(map(_followers(model, None, rate)[0], frames))
    for label, seen in ("Each frame alone", alone), ("In a stream", followed):
        table.add(label, (_resting(seen, rests, True) for rests in groups))
    return table
