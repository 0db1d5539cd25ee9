import pytest

from rankeye.vision.rows import KEPT_LENGTH, KEPT_ROWS, Rows


def filled(count, length, first):
    rows = Rows(count, length)
    for n in range(count):
        rows.add(memoryview(bytes([(first + n) % 256]) * length))
    return rows


@pytest.mark.parametrize("length", [0, 8, KEPT_LENGTH, KEPT_LENGTH + 8])
def test_rows_that_are_in_use_are_never_overwritten(length):
    count = KEPT_ROWS + 2
    filled(count, KEPT_LENGTH, 9)
    kept = filled(count, length, 0)
    filled(count, length, 100)
    assert [bytes(row) for row in kept.rows] == [bytes([n]) * length for n in range(count)]
