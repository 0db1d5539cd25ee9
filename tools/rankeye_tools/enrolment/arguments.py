"""The arguments that several of the commands which change a bundle share."""

from argparse import ArgumentParser, Namespace, _ActionsContainer

from rankeye_tools.enrolment import learning
from rankeye_tools.enrolment.reading import read_backgrounds
from rankeye_tools.media.options import SOURCE_HELP, add_source_options, source_from
from rankeye_tools.media.sources import ENROLMENT_PIXELS
from rankeye_tools.options import add_seconds

RATE_HELP = "the share of strangers' frames that may get a name, such as 0.001 or 0.1%%"


def add_bundle(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", help="a file written by rankeye train or fit")


def add_sources(parser: ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=SOURCE_HELP)
    add_backgrounds(parser)
    add_seconds(parser, 10)
    add_source_options(parser)


def enrol_sources(options: Namespace, name: str | None, replace: bool = False) -> None:
    """Enrol, in the bundle, the one whom the arguments of `add_sources` show."""
    learning.add(
        options.bundle,
        name,
        options.sources,
        lambda source: source_from(source, options, max_pixels=ENROLMENT_PIXELS),
        options.seconds,
        read_backgrounds(options.backgrounds, options.rotate),
        replace,
    )


def add_backgrounds(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--backgrounds",
        metavar="FOLDER",
        help="pictures or clips without the objects, from which a surer search is learnt",
    )
