"""The parts of an HTML report, which loads nothing from elsewhere and runs no script."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

from rankeye_tools.terminal import printable

HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1, figcaption { overflow-wrap: anywhere } img { max-width: 100% } .wide { overflow-x: auto }
table { border-collapse: collapse }
th, td { padding: .2rem .7rem; border-bottom: 1px solid #ddd; text-align: right }
th:first-child { text-align: left } .right { background: #dcfce7 } .wrong { background: #fecaca }
figure { display: inline-block; width: 14rem; margin: 0 .8rem 1rem 0; vertical-align: top; font-size: 13px }
</style>"""


def text(text: str) -> str:
    return escape(printable(text))


def image(kind: str, data: bytes, description: str) -> str:
    return f'<img alt="{text(description)}" src="data:image/{kind};base64,{base64.b64encode(data).decode()}">'


def table(header: Sequence[str], rows: Iterable[tuple[str, Iterable[str]]]) -> str:
    """Each row is its label, and its cells as HTML."""
    top = "".join(f"<th>{text(label)}</th>" for label in header)
    body = "".join(f"<tr><th>{text(label)}</th>{''.join(cells)}</tr>" for label, cells in rows)
    return f'<div class="wide"><table><tr>{top}</tr>{body}</table></div>'
