"""Rows of bytes, in memory that is used again.

A frame needs hundreds of rows. Once other work has emptied the cache, allocating them costs more than the
arithmetic on them.
"""

from typing import Final

from librt.vecs import append, extend, vec
from mypy_extensions import i64, u8

KEPT_ROWS: Final = 128
KEPT_LENGTH: Final = 1024  # a longer row is worth an allocation


class Shelf:
    """Empty vecs with room. Extending one fills that room and leaves the vec itself empty."""

    def __init__(self) -> None:
        self.rooms = vec[vec[u8]]([vec[u8](capacity=KEPT_LENGTH) for _ in range(KEPT_ROWS)])


FREE_SHELVES: Final[list[Shelf]] = []


class Rows:
    """Rows of `length` bytes. They are valid only as long as this object lives."""

    def __init__(self, count: i64, length: i64) -> None:
        self.length = length
        self.rows = vec[vec[u8]](capacity=count)
        try:
            self.shelf = FREE_SHELVES.pop()  # atomic, so no two threads get one shelf
        except IndexError:
            self.shelf = Shelf()

    def __del__(self) -> None:
        FREE_SHELVES.append(self.shelf)

    def add(self, row: memoryview) -> None:
        """Append a copy."""
        index = len(self.rows)
        kept = index < KEPT_ROWS and self.length <= KEPT_LENGTH
        self.rows = append(self.rows, extend(self.shelf.rooms[index], row) if kept else vec[u8](row))
