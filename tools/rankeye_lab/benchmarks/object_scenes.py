"""Finding and naming four of COIL's objects in cluttered scenes, beside OpenCV."""

import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import Pixels, load_frames
from rankeye_lab.benchmarks.systems import loaded
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import compared, take_turns
from rankeye_models import enrol_objects
from rankeye_sensor import Box
from rankeye_tools.enrolment.reading import BACKGROUNDS
from rankeye_tools.evaluation.trials import Answer, percent
from rankeye_tools.media.folders import list_files

KNOWN, STRANGERS = (1, 5, 9, 13), (2, 6, 10, 14)
ENROLLED, SHOWN = (68, 0, 4), (66, 67, 69, 70, 71, 1, 2, 3, 5, 6)
ANGLES = (15, 30, 45, 90, 160)
SURROUND = 20  # grey levels; what is darker and reaches the view's edge is not the object


class Shown(NamedTuple):
    frame: Pixels
    name: str
    box: Box


def view_of(data: Path, number: int, view: int) -> Pixels:
    part = "probe" if view % 4 else "enrol"
    return load_frames(data / "coil20" / part / f"obj{number:02}" / f"{view:02}.jpg")[0]


def trimmed(view: Pixels) -> tuple[Pixels, Pixels]:
    """The view cut to its object, and the object's mask."""
    mask = 255 * ndimage.binary_fill_holes(view > SURROUND).astype(np.uint8)
    bounds = ndimage.find_objects(mask // 255)[0]
    return view[bounds], mask[bounds]


def scenes(
    views: Sequence[tuple[str, Pixels]], backgrounds: Sequence[Pixels], angle: float = 0
) -> list[Shown]:
    """Each background with one of the views on it, by turns, at 0.7 to 1.4 times its size."""
    random, shown = np.random.default_rng(0), []
    for index, background in enumerate(backgrounds):
        name, view = views[index % len(views)]
        turned = Image.fromarray(view).rotate(angle * (-1) ** index, Image.Resampling.BICUBIC, expand=True)
        picture, mask = map(Image.fromarray, trimmed(np.asarray(turned)))
        frame, scale = Image.fromarray(background).copy(), 0.7 * 2 ** random.random()
        size = round(scale * picture.width), round(scale * picture.height)
        x, y = (
            int(random.integers(max(room - side, 1))) for room, side in zip(frame.size, size, strict=True)
        )
        frame.paste(picture.resize(size), (x, y), mask.resize(size))
        shown.append(Shown(np.asarray(frame), name, (x, y, *size)))
    return shown


def union_share(a: Box, b: Box) -> float:
    """The share of two boxes' union that lies in both."""
    shared = math.prod(max(min(a[k] + a[k + 2], b[k] + b[k + 2]) - max(a[k], b[k]), 0) for k in (0, 1))
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


def is_right(answer: Answer, shown: Shown) -> bool:
    return answer.nearest == shown.name and union_share(answer.box, shown.box) >= 0.5


def outcome(shown: list[Shown], answers: list[Sequence[Answer]], known: int, least: float) -> tuple[int, int]:
    """How many known objects were missed, and how many wrong names were given, from that score up."""
    named = [
        [is_right(a, one) for a in each if a.score >= least] for one, each in zip(shown, answers, strict=True)
    ]
    right = sum(map(any, named))
    return known - right, sum(map(len, named)) - right


def measure(bench: Bench) -> Iterator[Table]:
    objects = {f"obj{n:02}": [view_of(bench.data, n, view) for view in ENROLLED] for n in KNOWN}
    views = [(f"obj{n:02}", view_of(bench.data, n, view)) for n in KNOWN + STRANGERS for view in SHOWN]
    shown = scenes(views, bench.backgrounds)
    known = sum(one.name in objects for one in shown)
    paths = list_files(bench.data / "backgrounds" / "train")
    backgrounds = [load_frames(path)[0] for path in paths[:: len(paths) // BACKGROUNDS + 1]]
    jobs: dict[str, Callable[[Pixels], Sequence[Answer]]] = {}
    jobs["rankeye, `--backgrounds`"] = loaded(enrol_objects(objects, backgrounds=backgrounds)).identify
    jobs["rankeye, positives only"] = loaded(enrol_objects(objects)).identify
    jobs["rankeye, positives only, `--max-turn 180`"] = loaded(enrol_objects(objects, max_turn=180)).identify
    if len(bench.systems) > 1:
        from rankeye_lab.benchmarks.object_peers import Orb, Templates

        cut = {name: [trimmed(view) for view in each] for name, each in objects.items()}
        jobs |= {peer.name: peer.identify for peer in (Orb(cut), Templates(cut))}
    results, chosen = [], {}
    for label, job in jobs.items():
        answers = [job(one.frame) for one in shown]
        # A peer has no threshold of its own, so it gets the best one for these very scenes.
        thresholds = {0.0} if label.startswith("rankeye") else {a.score for each in answers for a in each}
        chosen[label] = min(sorted(thresholds), key=lambda least: sum(outcome(shown, answers, known, least)))
        results.append(outcome(shown, answers, known, chosen[label]))
    table = Table(f"{len(shown)} scenes, {known} with a known object", jobs)
    table.add("Found and rightly named", (percent(1 - missed / known) for missed, _ in results))
    table.add("Wrong names a frame", (f"{wrong / len(shown):.3f}" for _, wrong in results))
    table.add("Errors: misses and wrong names", (str(sum(result)) for result in results))
    table.add("A frame", compared(take_turns(list(jobs.values()), [one.frame for one in shown])))
    yield table

    table = Table("Rightly named, when turned in the picture by", (f"{angle}°" for angle in ANGLES))
    ours = [(name, view) for name, view in views if name in objects]
    turned = [scenes(ours, bench.backgrounds[:120], angle) for angle in ANGLES]
    for label, job in list(jobs.items())[:4]:
        least = chosen[label]
        missed = [outcome(each, [job(one.frame) for one in each], len(each), least)[0] for each in turned]
        table.add(label, (percent(1 - count / len(turned[0])) for count in missed))
    yield table
