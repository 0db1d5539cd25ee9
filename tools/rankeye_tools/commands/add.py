"""Teach a bundle a new person, object or class, or more of a known one, without the earlier data."""

from argparse import ArgumentParser, Namespace

from rankeye import bundle
from rankeye_tools.enrolment.arguments import add_bundle, add_sources, enrol_sources
from rankeye_tools.tabular.table import TableFormat, add_table_options


def configure(parser: ArgumentParser) -> None:
    add_bundle(parser)
    parser.add_argument("name", metavar="NAME")
    add_sources(parser)
    parser.add_argument("--replace", action="store_true", help="take views even if they look like another")
    add_table_options(parser)


def run(options: Namespace) -> None:
    if bundle.read(options.bundle).fields.get("kind") != "machine":
        enrol_sources(options, options.name, options.replace)
        return
    from rankeye_tools.tabular.training import add_to_bundle

    add_to_bundle(options.bundle, options.name, options.sources, TableFormat.of(options))
