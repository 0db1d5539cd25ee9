"""Take a person, object or class out of a bundle, leaving nothing of them, or some of their views."""

from argparse import ArgumentParser, Namespace

from rankeye import bundle
from rankeye_tools.enrolment.arguments import add_bundle
from rankeye_tools.enrolment.learning import remove, remove_views


def configure(parser: ArgumentParser) -> None:
    add_bundle(parser)
    parser.add_argument("name", metavar="NAME")
    parser.add_argument(
        "--from",
        dest="sources",
        action="append",
        default=[],
        metavar="SOURCE",
        help="only the views from this file, folder or camera, as inspect lists them; may be repeated",
    )
    parser.add_argument(
        "--added", metavar="WHEN", help="only the views added then, such as 2027-01-31 or '2027-01-31 08:15'"
    )
    parser.add_argument("--refuse", action="store_true", help="keep the vectors, as a look-alike to refuse")


def run(options: Namespace) -> None:
    whole = not options.sources and options.added is None
    if bundle.read(options.bundle).fields.get("kind") == "machine":
        if options.refuse or not whole:
            raise ValueError("--from, --added and --refuse are for faces and objects")
        from rankeye_tools.tabular.training import remove_from_bundle

        remove_from_bundle(options.bundle, options.name)
    elif whole:
        remove(options.bundle, options.name, options.refuse)
    elif options.refuse:
        raise ValueError("--refuse takes all the views of NAME, so it goes without --from and --added")
    else:
        remove_views(options.bundle, options.name, options.sources, options.added)
