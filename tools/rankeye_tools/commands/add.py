"""Enrol a new person or object in a bundle, or more views of a known one. Earlier photos are not needed."""

from argparse import ArgumentParser, Namespace

from rankeye_tools.enrolment.arguments import add_bundle, add_sources, enrol_sources


def configure(parser: ArgumentParser) -> None:
    add_bundle(parser)
    parser.add_argument("name", metavar="NAME")
    add_sources(parser)
    parser.add_argument("--replace", action="store_true", help="take views even if they look like another")


def run(options: Namespace) -> None:
    enrol_sources(options, options.name, options.replace)
