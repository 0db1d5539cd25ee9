import numpy as np
import pytest
from librt.vecs import vec
from mypy_extensions import u8

from rankeye.image.pose import ONE
from rankeye.locate.perceptron import VERDICT, Perceptron
from rankeye_models.vision.arrays import section


def test_a_fitted_perceptron_tells_and_corrects_in_integers():
    """Faces are brighter in one direction, by how far down they are. Both survive a mirror."""
    pytest.importorskip("torch", reason="needs the recipe extra")
    from rankeye_lab.face_model.perceptrons import Examples, fit_perceptron, stricter

    random = np.random.default_rng(0)
    faces, others = random.integers(60, 80, (2, 500, 16), dtype=np.uint8)
    corrections = np.zeros((500, 6))
    corrections[:, 1] = random.uniform(-0.1, 0.1, 500)
    faces[:, 2::8] = 170 + 500 * corrections[:, 1:2]
    fields = fit_perceptron(Examples(faces, corrections, others, 2), (16,), 400, 1.0, 0)

    def outputs(fields, rows):
        perceptron = Perceptron(section(fields), 16, 1 << 15)
        return np.array([list(perceptron.apply(vec[u8](row.tolist()))) for row in rows]) / ONE

    given = outputs(fields, faces)
    assert given[:, VERDICT].min() > 0 > outputs(fields, others)[:, VERDICT].max()
    assert given[:, :VERDICT] == pytest.approx(corrections, abs=0.04)
    assert outputs(stricter(fields, 2), faces)[:, VERDICT] == pytest.approx(given[:, VERDICT] - 2, abs=0.01)
