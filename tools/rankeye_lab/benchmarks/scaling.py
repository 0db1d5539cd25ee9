"""What a frame costs as it grows and fills with faces, and as the gallery grows."""

import json
import resource
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import People, Pixels, load_frames
from rankeye_lab.benchmarks.systems import recognizer_of
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import compared, duration, run_command, take_turns
from rankeye_models import Gallery, Origin, enrol
from rankeye_models.gallery.fitting import directions
from rankeye_models.gallery.policy import Enrolled
from rankeye_tools.media.folders import list_people

# Width, height and faces.
SCENES = [(128, 128, 1), (640, 480, 0), (640, 480, 1), (640, 480, 8), (1920, 1080, 1), (1920, 1080, 8)]
SCENES_EACH = 15
GALLERIES = 1, 4, 125, 250, 500
LARGEST = 2000, 20  # people, and views of each
BUDGETS = Path(__file__).with_name("budgets.toml")


def mosaic(
    width: int, height: int, faces: Sequence[Pixels], backgrounds: Sequence[Pixels], seed: int
) -> Pixels:
    """Backgrounds side by side at their own size, so that the whole frame has detail, and faces on them."""
    random = np.random.default_rng(seed)
    frame = np.empty((height, width), np.uint8)
    for top in range(0, height, 160):
        for left in range(0, width, 160):
            tile = frame[top : top + 160, left : left + 160]
            picture = np.pad(backgrounds[int(random.integers(len(backgrounds)))], (0, 160), "reflect")
            tile[:] = picture[: len(tile), : tile.shape[1]]
    for place, face in enumerate(faces):
        top, left = (160 * n for n in divmod(place, max(width // 160, 1)))
        frame[top : top + len(face), left : left + face.shape[1]] = face
    return frame


def sizes(bench: Bench) -> Iterator[Table]:
    gallery = bench.bioid.galleries()[0]
    jobs = [system.train(gallery).identify for system in bench.systems]
    faces = [shot.pixels[:128, :128] for shot in bench.orl.probes]
    table = Table("Time to identify", bench.names)
    for width, height, count in SCENES:
        chosen = [
            [faces[(13 * seed + 5 * n) % len(faces)] for n in range(count)] for seed in range(SCENES_EACH)
        ]
        frames = [mosaic(width, height, some, bench.backgrounds, seed) for seed, some in enumerate(chosen)]
        table.add(f"{width}x{height}, {count} face{'s' * (count != 1)}", compared(take_turns(jobs, frames)))
    yield table


def galleries(bench: Bench) -> Iterator[Table]:
    files = sorted(list_people(bench.data / "lfw").items(), key=lambda person: -len(person[1]))
    # Every gallery has people with many photos and with few, so that its frames grow with its size.
    order = np.random.default_rng(0).permutation(min(max(GALLERIES), len(files)))
    people = [(files[n][0], [load_frames(path)[0] for path in files[n][1][:20]]) for n in order.tolist()]
    crowds: list[People] = [dict(people[:size]) for size in GALLERIES]
    models = [recognizer_of(crowd) for crowd in crowds]
    table = Table("People", map(str, GALLERIES))
    table.add("Photos", (f"{sum(map(len, crowd.values())):,}" for crowd in crowds))
    table.add("Training", (duration(take_turns([enrol], [crowd])[0]) for crowd in crowds))
    probes = [shot.pixels for shot in bench.bioid.probes]
    table.add("A BioID frame", map(duration, take_turns([model.identify for model in models], probes)))
    yield table


def largest_gallery(bench: Bench) -> Iterator[Table]:
    """Reviewing and fitting made-up vectors. The section has its own process, so the peak is its own."""
    gallery, random, (people, views) = Gallery(), np.random.default_rng(0), LARGEST
    width, length = gallery.policy.dimensions, int(gallery.policy.extractor.describer.length)
    shared, found = 0.3 * random.normal(size=width), {}
    for person in range(people):
        vectors = directions(shared + random.normal(size=width) + 0.8 * random.normal(size=(views, width)))
        files = [f"{person}/{view}.jpg" for view in range(views)]
        found[str(person)] = Enrolled(np.rint(length * vectors).clip(-127, 127).astype(np.int8), files)
    began = time.process_time()
    gallery.add_everyone(found, Origin.of_file)
    gallery.bundle()
    seconds, peak = time.process_time() - began, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    table = Table("Gallery", ["Time to fit", "Peak memory"])
    table.add(f"{people:,} people of {views} views", [duration(seconds), f"{peak / 1e6:.0f} MB"])
    yield table


def budgets(bench: Bench) -> Iterator[Table]:
    """`rankeye bench` on BioID's probes. A broken budget ends the run."""
    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder, "office.rkb")
        bundle.write_bytes(enrol(bench.bioid.galleries()[0]))
        probes = bench.data / "bioid" / "probe"
        result = json.loads(run_command("bench", bundle, probes, "--json", "--budget", BUDGETS))
    memory = f", with {result['memory_mb']:.1f} MB resident" if result["memory_mb"] else ""
    process = f"A new process answers in {result['startup_ms']:.0f} ms{memory}."
    table = Table("Stage", ["Median", "99th percentile"], process)
    for stage, latency in result["stages_ms"].items():
        table.add(stage, (duration(latency[key] / 1000) for key in ("median", "p99")))
    yield table
