"""Results as Markdown, and their place in the manual."""

from collections.abc import Iterable
from pathlib import Path

from rankeye.files import write_atomically


class Table:
    """One table of results. `title` heads the column of labels, and `note` goes below."""

    def __init__(self, title: str, columns: Iterable[str], note: str = "") -> None:
        self.rows = [[title, *columns]]
        self.note = note

    def add(self, label: str, cells: Iterable[str]) -> None:
        self.rows.append([label, *cells])

    def markdown(self) -> str:
        widths = [max(3, *map(len, column)) for column in zip(*self.rows, strict=True)]
        rows = [self.rows[0], ["-" * width for width in widths], *self.rows[1:]]
        lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
        return "\n".join([*lines, "", self.note] if self.note else lines)


def has_section(page: Path, name: str) -> bool:
    return f"<!-- {name} -->" in page.read_text("utf-8")


def page_with(name: str, pages: str) -> Path:
    """The page that holds the section `name`, among those that match the glob pattern `pages`."""
    for page in sorted(Path().glob(pages)):
        if has_section(page, name):
            return page
    raise ValueError(f"{pages}: no page has <!-- {name} --> to put the tables after")


def write_section(page: Path, name: str, text: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- /name -->`."""
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, rest = page.read_text("utf-8").partition(opening)
    _, found, after = rest.partition(closing)
    if not found:
        raise ValueError(f"{page}: it has no {opening} and {closing} to put the tables between")
    write_atomically(page, f"{before}{opening}\n{text}\n{closing}{after}".encode())
