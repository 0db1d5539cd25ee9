"""Take a person or object out of a bundle, leaving nothing of them in it."""

from argparse import ArgumentParser, Namespace
from difflib import get_close_matches

from rankeye_tools import galleries
from rankeye_tools.media.folders import as_name


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", help="a file written by rankeye train")
    parser.add_argument("name", metavar="NAME")


def run(options: Namespace) -> None:
    name = as_name(options.name)
    with galleries.changing(options.bundle) as gallery:
        if name not in gallery.named:
            close = get_close_matches(name, gallery.named, 1)
            hint = f"did you mean {close[0]!r}?" if close else "rankeye inspect lists the names"
            raise ValueError(f"{options.bundle}: it has no name {name!r}; {hint}")
        if len(gallery.named) == 1:
            raise ValueError(f"{options.bundle}: {name!r} is the only name in it; delete the file instead")
        del gallery.named[name]
