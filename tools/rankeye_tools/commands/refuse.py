"""Enrol a look-alike who must never get a name. Earlier photos are not needed."""

from argparse import ArgumentParser, Namespace

from rankeye_tools.enrolment.arguments import add_bundle, add_sources, enrol_sources
from rankeye_tools.enrolment.learning import remove_views


def configure(parser: ArgumentParser) -> None:
    add_bundle(parser)
    add_sources(parser)
    parser.add_argument("--undo", action="store_true", help="stop refusing the views that came from SOURCE")


def run(options: Namespace) -> None:
    if options.undo:
        remove_views(options.bundle, None, options.sources, None)
    else:
        enrol_sources(options, None)
