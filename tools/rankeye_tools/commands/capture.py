"""Save varied frames of one person or object, for train or add, and say what is wrong with the others."""

import os
import time
from argparse import ArgumentParser, Namespace
from collections import Counter

from rankeye.files import write_atomically
from rankeye_models.faces import face_model
from rankeye_sensor import Frame
from rankeye_tools.capturing import Album, FaceJudge, Unfit
from rankeye_tools.capturing_objects import ObjectAlbum, ObjectJudge, SceneJudge
from rankeye_tools.media.folders import make_private_folder
from rankeye_tools.media.grey import as_pgm
from rankeye_tools.media.options import SOURCE_HELP, Skipped, add_source_options, source_from
from rankeye_tools.media.sources import ENROLMENT_PIXELS, FileSource
from rankeye_tools.options import add_seconds, deadline_for, whole_number
from rankeye_tools.service.feed import feed
from rankeye_tools.service.stopping import Stopper
from rankeye_tools.terminal import counted, printable

REFUSED = ".refused.pgm"  # hidden, so that train and add pass over it
ADVICE_EVERY = 1.0  # seconds


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("folder", metavar="FOLDER", help="such as photos/Ann; what it holds is kept")
    parser.add_argument(
        "--count", type=whole_number, default=20, metavar="N", help="frames to save (default: %(default)s)"
    )
    parser.add_argument("--objects", action="store_true", help="an object at rest, instead of a face")
    parser.add_argument("--scene", action="store_true", help="one frame with nothing in it, for --empty")
    parser.add_argument("--empty", metavar="PICTURE", help="the scene without the object, to tell it from")
    parser.add_argument(
        "--crop", action="store_true", help="with --empty, save only the object's surroundings"
    )
    add_seconds(parser, 60)
    add_source_options(parser)


def run(options: Namespace) -> None:
    source = source_from(options.source, options, Skipped(), ENROLMENT_PIXELS)
    (judge, album), coach = _judge_and_album(options, source.live), Coach()
    count = 1 if options.scene else options.count
    make_private_folder(options.folder)
    # The clock alone would not tell two runs apart, least of all on a board that has none.
    stem = os.path.join(options.folder, f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}")
    deadline = deadline_for(source, options.seconds)
    saved = 0
    refused: dict[str, Frame] = {}
    with Stopper() as stopper:
        for frame in feed(source, stopper):
            try:
                if frame and album.admit(shot := judge.shot(frame)):
                    saved += 1
                    write_atomically(f"{stem}-{saved:03}.pgm", as_pgm(shot.frame), private=True)
                    coach.say(f"saved {saved} of {count}")
            except Unfit as problem:
                assert frame
                refused[str(problem)] = frame
                coach.advise(str(problem))
            if saved == count or time.monotonic() >= deadline:
                break
    if not saved:
        raise ValueError(f"{options.source}: nothing was saved{_why(coach, refused, options.folder)}")
    if saved < count and coach.problems:
        counts = (f"{n:,} {problem.partition(':')[0]}" for problem, n in coach.problems.most_common())
        print("Not kept:", "; ".join(counts))
    print(f"Saved {counted(saved, 'frame')} in {printable(options.folder)}")


def _judge_and_album(options: Namespace, live: bool) -> tuple[FaceJudge | ObjectJudge | SceneJudge, Album]:
    if options.scene:
        if options.empty is not None or options.crop:
            raise ValueError("--scene takes the empty scene itself, so it goes without --empty and --crop")
        return SceneJudge(live), Album()
    if options.empty is not None:
        empty = next(iter(FileSource(options.empty, ENROLMENT_PIXELS)))
        return ObjectJudge(empty, options.crop), ObjectAlbum()
    if options.crop:
        raise ValueError("--crop needs --empty, which tells where the object is")
    return (ObjectJudge(), ObjectAlbum()) if options.objects else (FaceJudge(face_model()), Album())


class Coach:
    """Says the commonest problem of the last second, so that a flickering one does not flood the screen."""

    def __init__(self) -> None:
        self.problems: Counter[str] = Counter()
        self._recent: Counter[str] = Counter()
        self._said, self._due = "", 0.0

    def advise(self, problem: str) -> None:
        self.problems[problem] += 1
        self._recent[problem] += 1
        if time.monotonic() >= self._due:
            self.say(self._recent.most_common(1)[0][0])

    def say(self, words: str) -> None:
        if words != self._said:
            print(words, flush=True)
        self._said, self._due = words, time.monotonic() + ADVICE_EVERY
        self._recent.clear()


def _why(coach: Coach, refused: dict[str, Frame], folder: str) -> str:
    if not refused:
        return ", as no frame came"
    problem, path = coach.problems.most_common(1)[0][0], os.path.join(folder, REFUSED)
    write_atomically(path, as_pgm(refused[problem]), private=True)
    return f" ({problem}); {path} shows what was seen"
