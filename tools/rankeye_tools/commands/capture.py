"""Save varied frames of one person or object, for train or add, and say what is wrong with the others."""

from argparse import ArgumentParser, Namespace
from functools import partial

from rankeye_models.faces import face_model
from rankeye_tools.enrolment.capturing import capture
from rankeye_tools.enrolment.judges import FaceJudge, Judge, ObjectJudge, SceneJudge
from rankeye_tools.media.options import SOURCE_HELP, Skipped, add_source_options, source_from
from rankeye_tools.media.sources import ENROLMENT_PIXELS, open_source
from rankeye_tools.options import add_seconds, rotate_advice, whole_number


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
    count = 1 if options.scene else options.count
    capture(source, _judge(options, source.live), options.folder, count, options.seconds)


def _judge(options: Namespace, live: bool) -> Judge:
    if options.scene:
        if options.empty is not None or options.crop:
            raise ValueError("--scene takes the empty scene itself, so it goes without --empty and --crop")
        return SceneJudge(live)
    if options.empty is not None:
        empty = next(iter(open_source(options.empty, max_pixels=ENROLMENT_PIXELS)))
        return ObjectJudge(empty, options.crop)
    if options.crop:
        raise ValueError("--crop needs --empty, which tells where the object is")
    if options.objects:
        return ObjectJudge()
    return FaceJudge(face_model(), partial(rotate_advice, given=options.rotate))
