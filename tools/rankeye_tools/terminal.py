"""Showing users' text, which may hold anything, in a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# What a terminal would obey, or break a line at: control codes, and marks that reorder the text after them.
_UNSAFE = [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNSAFE}


def printable(text: str) -> str:
    """`text` on one line, with control characters spelt out as in Python: "\\x1b"."""
    return text.translate(_ESCAPES)


def describe(error: BaseException) -> str:
    """An error as "file: cause", without Python's decoration."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Put a file's name before the errors of code that does not know it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


def complain(message: str) -> None:
    """Print a line on standard error. If that is on a full disk, the line is lost and the work goes on."""
    with suppress(OSError):
        print(f"rankeye: {printable(message)}", file=sys.stderr)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
