"""The command line that `make bench` and `make papers` share: named sections of the manual."""

import argparse
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from rankeye_lab.benchmarks.datasets import DATA
from rankeye_lab.benchmarks.tables import Table, has_section, page_with, write_section
from rankeye_lab.benchmarks.timing import hardware
from rankeye_tools.terminal import complain, describe


def parser_for(
    package: str, description: str, sections: Collection[str], pages: str
) -> argparse.ArgumentParser:
    """The parser of `python -m rankeye_lab.PACKAGE`. `pages` is what its --write changes."""

    def section(name: str) -> str:
        if name not in sections:
            raise argparse.ArgumentTypeError(f"no section is called {name}")
        return name

    parser = argparse.ArgumentParser(f"python -m rankeye_lab.{package}", description=description)
    add = parser.add_argument
    add("sections", nargs="*", type=section, metavar="SECTION", help=f"{', '.join(sections)} (default: all)")
    add("--data", type=Path, default=DATA, help="default: %(default)s")
    add("--write", action="store_true", help=f"also update {pages}, pictures included")
    return parser


def publish(names: Iterable[str], tables_of: Callable[[str], Iterable[Table]], pages: str | None) -> int:
    """Print each section's tables, and give the exit status.

    With `pages`, a glob pattern, the tables also replace those in the page that has the section's markers.
    """
    try:
        for name in names:
            print(f"## {name}\n", flush=True)
            texts = []
            for table in tables_of(name):
                texts.append(table.markdown())
                print(f"{texts[-1]}\n", flush=True)
            if pages and texts:
                page = page_with(name, pages)
                write_section(page, name, "\n\n".join(texts))
                if has_section(page, "hardware"):
                    write_section(page, "hardware", hardware())
    except (OSError, ValueError) as error:
        complain(describe(error))
        return 1
    return 0
