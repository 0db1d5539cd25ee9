"""Give a person or object in a bundle another name."""

from argparse import ArgumentParser, Namespace

from rankeye_tools.enrolment.arguments import add_bundle
from rankeye_tools.enrolment.learning import rename


def configure(parser: ArgumentParser) -> None:
    add_bundle(parser)
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW")
    parser.add_argument("--replace", action="store_true", help="if NEW is taken, join the two as one")


def run(options: Namespace) -> None:
    rename(options.bundle, options.old, options.new, options.replace)
