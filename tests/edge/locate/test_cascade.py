"""Boosted tests give what docs/bundle.md says, whether they run four at a time or alone."""

import numpy as np
import pytest
from librt.vecs import vec
from mypy_extensions import i32, u8

from rankeye.image.histograms import Lattice
from rankeye.locate.cascade import Cascade, Windows
from rankeye_models.vision.arrays import array_of, section

COLUMNS, ROWS, SIDE = 20, 15, 3


@pytest.mark.parametrize("seed", range(30))
def test_any_boosted_cascade_follows_the_format(seed):
    random = np.random.default_rng(seed)
    logs = (
        random.choice([0, 255, *range(256)], (COLUMNS, ROWS, 8)) if seed else np.full((COLUMNS, ROWS, 8), 255)
    )
    columns, rows = np.indices((COLUMNS - SIDE + 1, ROWS - SIDE + 1)).reshape(2, -1)
    starts, scores, alive, tests = 8 * (columns * ROWS + rows), 0 * rows, rows >= 0, []
    for _ in range(random.integers(4, 15)):
        entries, table = random.integers([SIDE, SIDE, 8], size=(3, 3)), random.integers(-128, 128, 16)
        low, shift, weight = random.integers([-300, 0, -200], [800, 9, 200]).tolist()
        sums = sum(logs[columns + across, rows + down, direction] for across, down, direction in entries)
        scores += table[np.clip((sums + weight - low) >> shift, 0, 15)]
        bound = int(np.quantile(scores[alive], 0.1, method="lower"))
        alive &= scores >= bound
        packed = {
            "entries": entries.astype("u1"),
            "table": table.astype("i1"),
            "log_weights": np.int16(weight),
        }
        tests.append({"factors": 3, "low": low, "shift": shift, "bound": bound})
        tests[-1] |= {name: values.tobytes() for name, values in packed.items()}
    windows = Windows(vec[i32](starts.tolist()))
    lattice = Lattice(vec[u8](logs.ravel().tolist()), COLUMNS, ROWS, 1)
    Cascade(section({"tests": tests}), SIDE, SIDE, 1).run(lattice, windows)
    assert array_of(windows.starts)[: windows.count].tolist() == starts[alive].tolist()
    assert array_of(windows.scores)[: windows.count].tolist() == scores[alive].tolist()
