"""Learn people or objects from PHOTOS/<name>/, which holds pictures or clips, and write a bundle."""

from argparse import ArgumentParser, Namespace
from functools import partial

from rankeye.bundle import Section
from rankeye.files import check_bundle_path
from rankeye_models.gallery.gallery import FALSE_ACCEPTS, Gallery
from rankeye_models.objects.models import MAX_TURN, object_model
from rankeye_tools.enrolment.arguments import RATE_HELP, add_backgrounds
from rankeye_tools.enrolment.learning import train
from rankeye_tools.enrolment.reading import Opener, read_backgrounds
from rankeye_tools.media.options import add_rotate
from rankeye_tools.media.sources import ENROLMENT_PIXELS, open_source
from rankeye_tools.options import rate
from rankeye_tools.terminal import blaming


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("photos", metavar="PHOTOS", help="a folder with a folder for each name")
    parser.add_argument("-o", "--output", required=True, metavar="BUNDLE", help="the bundle to write")
    parser.add_argument("--replace", action="store_true", help="write over a bundle, and keep nothing of it")
    parser.add_argument(
        "--false-accepts",
        type=rate,
        metavar="RATE",
        help=f"{RATE_HELP} (default: 1%%, or the stricter one of the bundle that is written over)",
    )
    parser.add_argument(
        "--strangers", metavar="FOLDER", help="those who must be refused: a folder or a file for each"
    )
    parser.add_argument("--tune", action="store_true", help="choose nu and the kernel's width by validation")
    add_rotate(parser)
    group = parser.add_argument_group("objects")
    group.add_argument("--objects", action="store_true", help="learn rigid things instead of faces")
    group.add_argument(
        "--whole-frame", action="store_true", help="for a fixed camera: judge each frame as a whole"
    )
    group.add_argument(
        "--empty",
        metavar="PICTURE",
        help="the fixed camera's scene with no part in it; parts may then lie anywhere, at any angle",
    )
    add_backgrounds(group)
    group.add_argument(
        "--max-turn",
        type=float,
        metavar="DEGREES",
        help=f"how far a searched object may be turned each way: 180 for any angle (default: {MAX_TURN})",
    )


def run(options: Namespace) -> None:
    check_bundle_path(options.output)
    open_one = partial(open_source, max_pixels=ENROLMENT_PIXELS, rotate=options.rotate)
    model = _object_model(options, open_one)
    given = options.false_accepts is not None
    backgrounds = read_backgrounds(options.backgrounds, options.rotate)
    gallery = Gallery(model, options.false_accepts if given else FALSE_ACCEPTS, backgrounds)
    choices = options.strangers, options.tune, options.replace, given
    train(gallery, options.photos, options.output, open_one, *choices)


def _object_model(options: Namespace, open_one: Opener) -> Section | None:
    """None if no option asks for objects."""
    boosted = options.backgrounds is not None
    settings = options.backgrounds, options.empty, options.max_turn
    if not (options.objects or options.whole_frame or any(each is not None for each in settings)):
        return None
    if options.tune:
        raise ValueError("--tune is for faces; for objects, the kernel's width always comes from the views")
    if options.empty is None:
        return object_model(None, options.whole_frame, boosted, options.max_turn)
    empty = next(iter(open_one(options.empty)))
    with blaming(options.empty):
        return object_model(empty.pixels, boosted=boosted, max_turn=options.max_turn)
