"""Reproduce the papers' tables and figures. Tables are printed, and pictures written to a folder."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from rankeye_lab.benchmarks.sections import parser_for, publish
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.papers import clusters, digits, faces, lecture, open_set, tipping
from rankeye_lab.papers.plotting import Plot

# A section takes the data's folder. One that yields tables needs its pair of markers in the page.
SECTIONS: dict[str, Callable[[Path], Iterable[Table | Plot]]] = {
    "chapter-4": open_set.chapter_4,
    "chapter-6": open_set.chapter_6,
    "chapter-7": clusters.in_the_plane,
    "lecture": lecture.examples,
    "sinc": tipping.sinc,
    "chapters-8-9": faces.figures,
    # The rest need the data.
    "usps-batch": digits.batch,
    "usps-online": digits.online,
    "usps-clusters": clusters.digits,
    "ripley-pima": tipping.classification,
    "face-tables": faces.tables,
    "face-gains": faces.gains,
}
PAGE = "docs/papers.md"
PAGE_PICTURES = Path("docs/figures")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = parser_for("papers", __doc__, SECTIONS, PAGE)
    parser.add_argument("-o", "--out", type=Path, default=Path("out/papers"), help="default: %(default)s")
    options = parser.parse_args(arguments)

    def tables_of(name: str) -> Iterator[Table]:
        for result in SECTIONS[name](options.data):
            if isinstance(result, Table):
                yield result
            else:
                print(f"Wrote {result.save(options.out)}\n", flush=True)
                if options.write and result.synthetic:
                    result.save(PAGE_PICTURES)

    return publish(options.sections or SECTIONS, tables_of, PAGE if options.write else None)


if __name__ == "__main__":
    sys.exit(main())
