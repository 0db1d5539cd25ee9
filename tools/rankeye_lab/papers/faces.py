"""Chapters 8 and 9: the published system on BioID, and its figures on drawn people."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from rankeye.image.plane import plane_of
from rankeye_lab.benchmarks.datasets import labelled_files, load_frames
from rankeye_lab.benchmarks.systems import recognizer_of
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import duration, take_turns
from rankeye_lab.papers import face_system
from rankeye_lab.papers.face_system import (
    BINS,
    EYES,
    SHIFTS,
    SIDE,
    STEP,
    HierarchyDetector,
    OpenSetClassifier,
    lattice_of,
    vector_of,
)
from rankeye_lab.papers.hierarchy import Tests, learn_hierarchy
from rankeye_lab.papers.plotting import Plot, panels
from rankeye_models.svm.open_set import couple, solve_open_set
from rankeye_models.vision.arrays import Bytes, Floats, array_of, similarity
from rankeye_models.vision.scenes import resampled
from rankeye_tools import drawn
from rankeye_tools.evaluation.trials import Trial, judge, named_at, percent, rates

EYE_DISTANCE = 28
LEVEL = 3
NUS, VARIANCES = (0.05, 0.1, 0.2), (1, 2, 5, 10, 20, 50, 100)


class Portrait(NamedTuple):
    """A picture of someone, and where their eyes are in it."""

    person: str
    picture: Bytes
    eyes: Floats  # the map from the midpoint of the eyes, in the sensor's pixels, to the picture

    def frame(self, x: float = 0, y: float = 0, zoom: int = 1) -> Bytes:
        """The sensor's frame of this face, moved by (x, y) from the training position."""
        place = similarity(zoom, 0, zoom * (EYES[0] + x), zoom * (EYES[1] + y))
        return resampled(self.picture, self.eyes, place, zoom * SIDE, zoom * SIDE)


def _load(data: Path) -> tuple[dict[str, list[Portrait]], list[Portrait]]:
    """Each enrolled person's first sitting, and the probes."""
    people: dict[str, list[Portrait]] = {}
    probes: list[Portrait] = []
    for row, path in labelled_files(data / "bioid"):
        left, right = (np.array([float(row[f"eye{n}_{axis}"]) for axis in "xy"]) for n in (1, 2))
        eyes = similarity(float(np.hypot(*(right - left))) / EYE_DISTANCE, 0, *(left + right) / 2)
        face = Portrait(row["person"], load_frames(path)[0], eyes)
        (people.setdefault(face.person, []) if row["role"] == "enrol" else probes).append(face)
    return dict(sorted(people.items())), probes


def _shifted_frames(faces: Sequence[Portrait], zoom: int = 1) -> list[Bytes]:
    """A frame of each face, at a random place."""
    random = np.random.default_rng(0)
    return [face.frame(random.uniform(-20, 20), random.uniform(-8, 8), zoom) for face in faces]


def _hierarchy(faces: Sequence[Portrait], levels: int) -> list[Tests]:
    """The first `levels` levels of tests, learnt from these faces."""
    lattices = [lattice_of(face.frame(*shift)) for face in faces for shift in SHIFTS]
    return list(islice(learn_hierarchy(face_system.logs_of(lattices)), levels))


def _vectors(faces: Sequence[Portrait], root: bool = False) -> Floats:
    frames = (face.frame(*shift) for face in faces for shift in SHIFTS)
    return np.array([vector_of(face_system.window_of(lattice_of(frame)), root) for frame in frames])


def _classifier(faces: Sequence[Portrait], root: bool = False) -> OpenSetClassifier:
    labels = np.unique([face.person for face in faces], return_inverse=True)[1].repeat(len(SHIFTS))
    return OpenSetClassifier(_vectors(faces, root), labels.tolist())


def _trial(person: str, names: list[str], scores: Floats | None) -> Trial:
    if scores is None:
        return Trial(person, person in names, False)
    nearest, score = names[scores.argmax()], float(scores.max())
    return Trial(person, person in names, True, score, nearest, nearest if score >= 0 else None)


def tables(data: Path) -> Iterator[Table]:
    """Tables 9.1 to 9.3, on the first four people."""
    people, probes = _load(data)
    four = dict(islice(people.items(), 4))
    faces = [face for sitting in four.values() for face in sitting]
    owners = np.array([list(four).index(face.person) for face in faces])
    quarters = np.concatenate([4 * np.arange(len(sitting)) // len(sitting) for sitting in four.values()])
    later = [face for face in probes if face.person in four]
    hierarchy = _hierarchy([faces[k] for k in np.flatnonzero(quarters < 3)], 9)
    empty = [frame[55:185, 95:225] for frame in load_frames(data / "backgrounds" / "test")]
    yield _detection_table(hierarchy, [faces[k] for k in np.flatnonzero(quarters == 3)], later, empty)
    splits = [(owners != out, quarters != quarter) for out in range(4) for quarter in (0, 3)]
    yield _validation_table(_vectors(faces), owners, splits)

    trials = []
    for enrolled, kept in splits:
        training = [faces[k] for k in np.flatnonzero(enrolled & kept)]
        shown = [faces[k] for k in np.flatnonzero(~(enrolled & kept))]
        detector, classifier = HierarchyDetector(_hierarchy(training, LEVEL + 1)[-1]), _classifier(training)
        names = sorted({face.person for face in training})
        for face, frame in zip(shown, _shifted_frames(shown), strict=True):
            trials.append(_trial(face.person, names, face_system.identify(detector, classifier, frame)))
    at = rates(trials)
    table = Table("Table 9.3: level 3, ν = 0.1, σ² = 50", ["Known refused", "Strangers named"])
    table.add("Ours", [percent(1 - (at["named"] or 0)), percent(at["strangers named"])])
    table.add("The thesis", [percent(113 / 240), percent(0)])
    yield table


def _detection_table(
    hierarchy: list[Tests], held: list[Portrait], later: list[Portrait], empty: list[Bytes]
) -> Table:
    """Table 9.1: what each level finds in held-out frames, in later sittings and in empty scenes."""
    detectors = [HierarchyDetector(tests) for tests in hierarchy]
    table = Table("Table 9.1: level", map(str, range(len(hierarchy))))
    table.add("Tests", (str(len(tests.sets)) for tests in hierarchy))
    table.add("The thesis's", map(str, (80, 80, 18, 13, 11, 8, 7, 5, 5)[: len(hierarchy)]))
    table.add("Threshold", (str(tests.threshold) for tests in hierarchy))
    table.add("The thesis's", map(str, (22, 33, 6, 4, 3, 3, 1, 1, 1)[: len(hierarchy)]))
    sets = {
        "Held-out frames": _shifted_frames(held),
        "Other sittings": _shifted_frames(later),
        "Scenes with no face": empty,
    }
    for label, frames in sets.items():
        lattices = [lattice_of(frame) for frame in frames]
        counts = np.array([[len(detector.hits(lattice)) for lattice in lattices] for detector in detectors])
        table.add(f"{label} with a hit, of {len(frames)}", map(str, (counts > 0).sum(axis=1)))
        if frames is sets["Held-out frames"]:
            table.add("Their windows above the threshold", map(str, counts.sum(axis=1)))
            large = _shifted_frames(held, 2)
            found = (
                sum(bool(detector.hits_at_twice_the_size(frame)) for frame in large) for detector in detectors
            )
            table.add("With a hit at twice the size, through 9.24", map(str, found))
    return table


def _validation_table(vectors: Floats, owners: Floats, splits: list[tuple[Floats, Floats]]) -> Table:
    """Table 9.2: the errors for each ν and σ². A split has two masks: who is enrolled, and what trains."""
    centred = (vectors - vectors.mean(axis=0)).astype(float)
    sums, axes = np.linalg.eigh(centred @ centred.T)
    # Coordinates on the principal axes keep every distance, in far fewer dimensions.
    points, labels = axes * np.sqrt(np.maximum(sums, 0)), owners.repeat(len(SHIFTS))
    table = Table("Table 9.2: known refused / strangers named; ν down, σ² across", map(str, VARIANCES))
    for nu in NUS:
        cells = []
        for kernel in map(face_system.kernel_of, VARIANCES):
            refused: list[bool] = []
            named: list[bool] = []
            for enrolled, kept in ((a.repeat(len(SHIFTS)), b.repeat(len(SHIFTS))) for a, b in splits):
                training = np.logical_and(enrolled, kept)
                known, classes = np.unique(labels[training], return_inverse=True)
                solution = solve_open_set(points[training], classes, kernel, nu)
                weights = solution.multipliers[:, None] * np.eye(len(known))[classes]
                accepted = couple(kernel(points, points[training]) @ weights, 1) >= solution.margins
                right = (accepted & (labels[:, None] == known)).any(axis=1)
                refused += (~right[np.logical_and(enrolled, ~training)]).tolist()
                named += map(any, accepted[np.logical_not(enrolled)])
            cells.append(f"{np.mean(refused):.0%} / {np.mean(named):.0%}")
        table.add(str(nu), cells)
    return table


def gains(data: Path) -> Iterator[Table]:
    """What each of rankeye's additions gains over the published system, and that system's time."""
    people, probes = _load(data)
    frames, placed = (
        _shifted_frames(probes),
        [face_system.window_of(lattice_of(face.frame())) for face in probes],
    )
    steps: dict[str, list[Trial]] = defaultdict(list)
    for start in range(0, len(people), 4):
        names = list(people)[start : start + 4]
        faces = [face for name in names for face in people[name]]
        detector, classifier, rooted = (
            HierarchyDetector(_hierarchy(faces, LEVEL + 1)[-1]),
            _classifier(faces),
            _classifier(faces, True),
        )
        ours = recognizer_of({name: [face.picture for face in people[name]] for name in names})
        for face, frame, window in zip(probes, frames, placed, strict=True):
            answers = {
                "As published": face_system.identify(detector, classifier, frame),
                "With every face found and placed, by the true eyes": classifier.scores(vector_of(window)),
                "And the square root of each entry": rooted.scores(vector_of(window, True)),
            }
            for label, scores in answers.items():
                steps[label].append(_trial(face.person, names, scores))
            trial = judge(face.person, face.person in names, ours.identify(face.picture))
            steps["rankeye: its own detector, aligner, learnt kernel and margins"].append(trial)
    table = Table(
        "BioID's probes", ["Found", "Named at 1%", "Named by default", "Strangers named by default"]
    )
    for label, trials in steps.items():
        at = rates(trials)
        table.add(
            label, map(percent, (at["found"], named_at(trials, 0.01), at["named"], at["strangers named"]))
        )
    yield table
    shown = [frame for frame in frames if detector.hits(lattice_of(frame))]
    seconds = take_turns([lambda frame: face_system.identify(detector, classifier, frame)], shown)[0]
    table = Table("The published system", ["Ours", "The thesis, at 400 MHz"])
    table.add("A frame of 128x128 contrast events, with a face found", [duration(seconds), "about 1 s"])
    yield table


def figures(data: Path) -> Iterator[Plot]:
    """Figures 8.3, 8.6 and 9.5."""
    recognizer = recognizer_of({name: drawn.photos(looks, 1) for name, looks in drawn.CAST.items()})
    faces = []
    for name, looks in drawn.CAST.items():
        for photo in drawn.photos(looks, 12):
            for left, top, width, height in (sighting.box for sighting in recognizer.identify(photo)[:1]):
                faces.append(
                    Portrait(name, photo, similarity(width / 62, 0, left + width / 2, top + 0.4 * height))
                )
    cells = face_system.FRONT_END.binning.cells(plane_of(faces[0].frame()))
    events = np.array([array_of(row) for row in cells.rows], float).reshape(-1, cells.columns, BINS, 8)
    by_direction = np.einsum("yxbd,b->dyx", events, np.arange(BINS, 0, -1))
    yield Plot("thesis-8.3", _strip(events.sum(axis=3).transpose(2, 0, 1), "bin {}", 1), synthetic=True)
    yield Plot("thesis-8.6", _strip(by_direction, "{}°", 45), synthetic=True)
    first, *_, last = _hierarchy(faces, LEVEL + 1)
    figure, row = panels("Level 0", "Level 3", "Its first test", "Its second", width=2.2)
    for axes, sets in zip(row, (first.sets, last.sets, last.sets[0], last.sets[1]), strict=True):
        column, line, direction = sets.reshape(-1, 3).T
        x, y = (
            1 + STEP * (nodes + home + 0.5)
            for nodes, home in zip((column, line), face_system.HOME, strict=True)
        )
        axes.imshow(np.mean([face.frame() for face in faces], axis=0), cmap="gray")
        axes.quiver(
            x, y, np.cos(direction * np.pi / 4), -np.sin(direction * np.pi / 4), color="red", scale=14
        )
        axes.set(xlim=(26, 106), ylim=(122, 10))
    yield Plot("thesis-9.5", figure, synthetic=True)


def _strip(planes: Floats, title: str, step: int) -> Figure:
    """The planes side by side. Each one's title holds its index times `step`."""
    figure, row = panels(*(title.format(step * index) for index in range(len(planes))), width=1.4)
    figure.set_figheight(1.7)
    for axes, plane in zip(row, planes, strict=True):
        axes.imshow(plane, cmap="gray", vmax=planes.max())
    return figure
