import numpy as np
import pytest
from scipy.interpolate import BSpline

from rankeye.image.histograms import Binning, pool
from rankeye.image.plane import plane_of
from rankeye.image.splines import Spline
from rankeye_lab.papers.face_system import doubled
from rankeye_models.vision.arrays import nodes_of, section
from rankeye_models.vision.settings import Histograms


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_a_doubled_lattice_is_the_direct_one_at_twice_the_step(degree):
    blocks = np.random.default_rng(0).integers(256, size=(14, 18), dtype=np.uint8)
    cells = Binning(section(Histograms(bins=2).fields())).cells(plane_of(blocks.repeat(7, 0).repeat(7, 1)))
    sums = np.array([np.asarray(memoryview(row)) for row in cells.rows]).reshape(-1, cells.columns, 16)
    step = 3  # cells
    coarse = nodes_of(doubled(pool(cells, Spline(degree, 8 * step), 0), degree))
    spline = BSpline.basis_element(np.arange(degree + 2) - (degree + 1) / 2, extrapolate=False)

    def weights(nodes, count):
        centres = (2 * np.arange(nodes) + (1 if degree == 2 else 0.5)) * step
        return np.nan_to_num(spline((np.arange(count) + 0.5 - centres[:, None]) / (2 * step))) / (2 * step)

    across, down = weights(len(coarse), cells.columns), weights(coarse.shape[1], len(sums))
    direct = np.einsum("cx,ry,yxe->cre", across, down, sums)
    assert direct.max() > 20 and np.abs(coarse - direct)[1:-1, 1:-1].max() < 1.6  # four roundings
