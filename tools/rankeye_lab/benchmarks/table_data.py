"""The public tables of numbers that the estimators are measured on. docs/papers.md lists their files."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d

from rankeye_models.kernels import Floats

SATIMAGE_TRAINING_ROWS = 4435
LETTER_TRAINING_ROWS = 16_000
THESIS_DIGITS = 6  # it trains on 0 to 5, and the rest are strangers
THESIS_GAMMA = 5.0
THESIS_NU = 0.05


class Split(NamedTuple):
    x: Floats
    y: NDArray[Any]
    test_x: Floats
    test_y: NDArray[Any]

    def standardised(self) -> "Split":
        mean, deviation = self.x.mean(axis=0), self.x.std(axis=0)
        return self._replace(x=(self.x - mean) / deviation, test_x=(self.test_x - mean) / deviation)

    def trained_on(self, rows: NDArray[Any]) -> "Split":
        return self._replace(x=self.x[rows], y=self.y[rows])


def load_split(data: Path, name: str) -> Split:
    """Concrete has no test rows of its own, so all its rows, standardised, stand on both sides."""
    folder = data / "tables" / name
    if name == "usps":
        with np.load(folder / "usps.npz") as usps:
            x, test_x = usps["x_train"].astype(float), usps["x_test"].astype(float)
            return Split(x, usps["y_train"].astype(int), test_x, usps["y_test"].astype(int))
    if name == "letter":
        cells, count = np.loadtxt(folder / "letter.csv", str, delimiter=",", skiprows=1), LETTER_TRAINING_ROWS
        x, y = cells[:, 1:].astype(float), cells[:, 0]
        return Split(x[:count], y[:count], x[count:], y[count:])
    if name == "satimage":
        (x, y), count = _read(folder / "satimage.csv"), SATIMAGE_TRAINING_ROWS
        return Split(x[:count], y[:count], x[count:], y[count:])
    if name == "concrete":
        x, y = _read(folder / "concrete.csv")
        y = y.astype(float)
        y = (y - y.mean()) / y.std()
        return Split(x, y, x, y).standardised()
    return Split(*_read(folder / "train.csv"), *_read(folder / "test.csv"))


def thesis_digits(data: Path) -> Split:
    """The thesis's USPS task. Its text leaves out the blur, without which its figures are not met."""
    usps = load_split(data, "usps")
    usps = usps.trained_on(usps.y < THESIS_DIGITS)
    return usps._replace(x=_blurred(usps.x), test_x=_blurred(usps.test_x))


def _blurred(digits: Floats) -> Floats:
    taps = np.exp(-(np.arange(-2, 3) ** 2) / (2 * 0.75**2))
    images = digits.reshape(-1, 16, 16)
    for axis in 1, 2:
        images = convolve1d(images, taps / taps.sum(), axis, mode="constant", cval=-1)
    return images.reshape(-1, 256) / 16


def _read(path: Path) -> tuple[Floats, NDArray[Any]]:
    cells = np.loadtxt(path, str, delimiter=",", skiprows=1)
    return cells[:, :-1].astype(float), cells[:, -1]
