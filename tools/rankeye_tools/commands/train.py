"""Learn people or objects from PHOTOS/<name>/, which holds pictures or clips, and write a bundle."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from rankeye.files import check_bundle_path
from rankeye_models.faces import face_model
from rankeye_models.gallery.gallery import FALSE_ACCEPTS, Gallery
from rankeye_models.gallery.review import twin_of
from rankeye_models.gallery.tuning import tune
from rankeye_tools import galleries, objects
from rankeye_tools.enrolling import Reader, check_usable, to_enrol
from rankeye_tools.terminal import complain


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("photos", metavar="PHOTOS", help="a folder with a folder for each name")
    parser.add_argument("-o", "--output", required=True, metavar="BUNDLE", help="the bundle to write")
    parser.add_argument(
        "--false-accepts",
        type=_rate,
        default=FALSE_ACCEPTS,
        metavar="RATE",
        help="the share of strangers' frames that may get a name, such as 0.001 or 0.1%% (default: 1%%)",
    )
    parser.add_argument(
        "--strangers", metavar="FOLDER", help="those who must be refused: a folder or a file for each"
    )
    parser.add_argument("--tune", action="store_true", help="choose nu and the kernel's width by validation")
    objects.configure(parser)


def run(options: Namespace) -> None:
    check_bundle_path(options.output)  # before the work, not after it
    if objects.wanted(options):
        objects.train(options)
        return
    gallery = Gallery(face_model(), false_accepts=options.false_accepts)
    people, strangers = to_enrol(options.photos, options.strangers)
    with Reader(gallery.model, sum(map(len, [*people.values(), *strangers]))) as reader:
        found = {name: reader.read(paths) for name, paths in people.items()}
        refused = [one for paths in strangers if len((one := reader.read(paths)).views)]
    check_usable(options, [name for name in found if not len(found[name].views)], len(refused), "face")
    found = galleries.enter(gallery, found)
    for views, origins in refused:
        gallery.refuse(views)
        if name := twin_of(views, gallery.named):
            complain(
                f"{origins[0]}: this stranger looks like {name}, who may be refused too; is it misfiled?"
            )
    if options.tune:
        gallery.settings, named, strangers_named = tune(gallery, list(found.values()))
        print(f"Tuned: nu {gallery.settings.nu}, sigma squared {gallery.settings.variance}.", end=" ")
        print(f"Held out, {named:.1%} of known views were named, and {strangers_named:.1%} of strangers'.")
    galleries.save(options.output, gallery)


def _rate(text: str) -> float:
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a rate, such as 0.001 or 0.1%") from None
