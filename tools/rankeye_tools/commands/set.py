"""Change how strict a bundle is. No photos are needed."""

from argparse import ArgumentParser, Namespace

from rankeye_tools.enrolment.arguments import RATE_HELP, add_bundle
from rankeye_tools.enrolment.learning import changing
from rankeye_tools.options import rate


def configure(parser: ArgumentParser) -> None:
    add_bundle(parser)
    parser.add_argument("--false-accepts", type=rate, required=True, metavar="RATE", help=RATE_HELP)


def run(options: Namespace) -> None:
    with changing(options.bundle) as gallery:
        gallery.false_accepts = options.false_accepts
