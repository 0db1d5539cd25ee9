import numpy as np
import pytest

from rankeye_models.gallery import fitting
from rankeye_models.gallery.fitting import Fit, MachineSettings, directions


@pytest.mark.parametrize(("people", "views"), [(42, 100), (420, 10)])
def test_solving_class_by_class_agrees_with_the_exact_solver(monkeypatch, people, views):
    """Everyone shares something, as at one camera, and the first two are look-alikes."""
    random = np.random.default_rng(0)
    looks = 0.5 * random.normal(size=64) + random.normal(size=(people, 1, 64))
    looks[1] = looks[0] + 0.3 * random.normal(size=64)
    classes = np.rint(256 * directions(looks + 0.8 * random.normal(size=(people, views + 1, 64)))).clip(
        -127, 127
    )
    classes, probes = list(classes[:, 1:].astype(np.int8)), classes[:, 0].astype(np.int8)
    assert people * views > fitting.EXACT_UP_TO
    quick = Fit(classes, 256, MachineSettings())
    monkeypatch.setattr(fitting, "EXACT_UP_TO", people * views)
    exact = Fit(classes, 256, MachineSettings())
    assert np.abs(quick.own / exact.own - 1).max() < 0.01
    assert np.abs(quick.outputs(probes) - exact.outputs(probes)).max() < 0.01 * exact.own.min()
