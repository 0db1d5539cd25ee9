"""Enrol a look-alike who must never get a name. Earlier photos are not needed."""

from argparse import ArgumentParser, Namespace

from rankeye_tools.enrolment.arguments import add_bundle, add_sources, enrol_sources


def configure(parser: ArgumentParser) -> None:
    add_bundle(parser)
    add_sources(parser)


def run(options: Namespace) -> None:
    enrol_sources(options, None)
