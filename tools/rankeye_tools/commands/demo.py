"""Draw some people, learn three of them, and name them in new frames with a stranger among them."""

import argparse
import os
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from rankeye import Recognizer, Sighting
from rankeye.files import write_atomically
from rankeye_models import enrol
from rankeye_sensor import Frame, Source
from rankeye_sensor.virtual import VirtualSensor
from rankeye_tools.answers import sighting_text
from rankeye_tools.drawn import CAST, STRANGER, Looks, Pose, callers, parade, photos
from rankeye_tools.media.annotation import annotate
from rankeye_tools.media.grey import as_png
from rankeye_tools.media.writers import open_writer
from rankeye_tools.service import Session, Settings, TextSink
from rankeye_tools.service.arguments import add_web_options, web_settings
from rankeye_tools.terminal import printable
from rankeye_tools.web.access import WebSettings

PHOTOS_EACH = 12
RATE = 12.5  # frames a second
DOOR_RATE = 8  # with --web
PRINT_EVERY = 10
SIZE = 320, 240


class Parade(Source):
    def __init__(self, visitors: Mapping[str, Looks]) -> None:
        self.visitors = visitors
        self.poses: dict[str, Pose] = {}  # of those who are wholly in the latest frame

    def __iter__(self) -> Iterator[Frame]:
        for number, (pixels, poses) in enumerate(parade(self.visitors)):
            self.poses = poses
            yield Frame(pixels.data, "demo", SIZE, number / RATE)


class Doorstep(Source):
    """A camera before which the cast and a stranger come and go, for ever."""

    origin, live = "demo", True

    def __iter__(self) -> Iterator[Frame]:
        first, *others = CAST.values()
        for pixels in callers([first, STRANGER, *others], DOOR_RATE):
            yield Frame(pixels.data, self.origin, pixels.shape[::-1], self._now())


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        default="rankeye-demo",
        metavar="FOLDER",
        help="where to write demo.rkb and demo.gif (default: %(default)s)",
    )
    add_web_options(parser)


def run(options: argparse.Namespace) -> None:
    os.makedirs(options.output, exist_ok=True)
    if web := web_settings(options):
        return _serve(os.path.join(options.output, "door.rkb"), web)
    bundle, animation = (os.path.join(options.output, name) for name in ("demo.rkb", "demo.gif"))
    print("These people are drawn, not photographed. They show the pipeline at work, not its accuracy.\n")
    _train(bundle)
    _watch(Recognizer.load(bundle), animation)
    print(f"\nSaved the bundle as {printable(bundle)}, and the annotated frames as {printable(animation)}.")
    print("Next, with a folder of photos for each person: rankeye train PHOTOS -o family.rkb")


def _serve(bundle: str, settings: WebSettings) -> None:
    """The bundle of an earlier demo is kept, with whatever was taught on the page."""
    from rankeye_tools.web.data_folder import DataFolder
    from rankeye_tools.web.editor import Editor
    from rankeye_tools.web.sink import WebSink

    is_new, page = not os.path.exists(bundle), WebSink(bundle, settings)
    if is_new:
        print(f"Learning {', '.join(CAST)} ...", flush=True)
        editor = Editor(DataFolder(bundle, settings.folder))
        for name, looks in CAST.items():
            pictures = [
                (name, as_png(Frame(pixels.data, name, SIZE))) for pixels in photos(looks, PHOTOS_EACH)
            ]
            editor.change("enrol", {"name": name, "source": "upload", "anyway": True}, pictures)
        editor.close()
        editor.folder.log.close()
    print("Three drawn people and a stranger will come and go. Open the page, and give the stranger a name.")
    print("Ctrl-C stops it.", flush=True)
    session = Session(bundle, Doorstep(), [TextSink(events=True), page], Settings(max_fps=DOOR_RATE))
    with session.stopper:
        session.run()


def _train(bundle: str) -> None:
    print(f"Learning {', '.join(CAST)} from {PHOTOS_EACH} pictures each ...", end=" ", flush=True)
    people = {name: photos(looks, PHOTOS_EACH) for name, looks in CAST.items()}
    start = time.perf_counter()
    data = enrol(people)
    write_atomically(bundle, data)
    print(f"{time.perf_counter() - start:.2f} s, {len(data) / 1000:,.0f} kB")


def _watch(model: Recognizer, animation: str) -> None:
    print("They now pass a virtual sensor in another room, with a fourth person who was not learnt.")
    print("It sends only contrast events, and the pictures that you will see are rebuilt from those.\n")
    first, *others = CAST.items()
    visitors = dict([first, ("stranger", STRANGER), *others])
    answers: dict[str, Counter[str]] = {name: Counter() for name in visitors}
    milliseconds = []
    writer = open_writer(animation, replace=True)
    scene = Parade(visitors)
    for number, frame in enumerate(VirtualSensor(scene, SIZE)):
        start = time.perf_counter()
        sightings = model.identify(frame.pixels)
        milliseconds.append(1000 * (time.perf_counter() - start))
        writer.write(annotate(frame, sightings, "drawn people"), frame)
        for name, pose in scene.poses.items():
            answers[name][_answer_at(pose, sightings)] += 1
        if number % PRINT_EVERY == 0:
            seen = ", ".join(sighting_text(s) for s in sorted(sightings, key=lambda s: s.box)) or "nobody"
            print(f"  frame {number:3}  {milliseconds[-1]:5.2f} ms  {seen}", flush=True)
    writer.close()
    print(f"\n  {'Drawn':10}Answers, in the frames that show the whole face")
    for name, counts in answers.items():
        print(f"  {name:10}{', '.join(f'{answer} {count}' for answer, count in counts.most_common())}")
    print(
        f"\nMedian time for a {frame.width}x{frame.height} frame: {statistics.median(milliseconds):.2f} ms."
    )


def _answer_at(pose: Pose, sightings: Sequence[Sighting]) -> str:
    for sighting in sightings:
        x, y, width, height = sighting.box
        if x <= pose.x < x + width and y <= pose.y < y + height:
            return sighting.name or "stranger"
    return "not found"
