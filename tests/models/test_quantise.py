import numpy as np
import pytest
from librt.vecs import vec
from mypy_extensions import i16

from rankeye.bundle import Section
from rankeye.kernel.kernel_machine import KernelMachine
from rankeye_models import OpenSetSVC
from rankeye_models.kernels import Gaussian, Linear, LinearSpline
from rankeye_models.quantise import machine_section, open_set_section


def decisions(fields, rows):
    machine = KernelMachine(Section(fields, "machine"))
    return np.ldexp([machine.decide(vec[i16](row)) for row in rows.astype(np.int16)], -machine.fraction_bits)


def test_a_fitted_machine_decides_the_same_in_integers():
    rng = np.random.default_rng(0)
    classes = np.arange(400) % 5
    x = np.rint(rng.normal(size=(5, 64))[classes] * 20 + rng.normal(size=(400, 64)) * 15).clip(-127, 127)
    model = OpenSetSVC(nu=0.1, coupling=0.7, gamma=2e-5).fit(x[:200], classes[:200])
    multipliers = np.zeros(200)
    multipliers[model.support_] = model.dual_coef_
    fields = open_set_section(x[:200], classes[:200], multipliers, 2e-5, 0.7, model.margins_)
    assert (fields["count"], fields["bits"]) == (len(model.support_), 8)
    assert decisions(fields, x) == pytest.approx(model.decision_function(x), abs=1e-6)


@pytest.mark.parametrize(("weight", "margin"), [(1e-40, 0), (1e-3, 1e6), (1e6, 1), (1e30, -1e30)])
def test_coefficients_of_any_size(weight, margin):
    fields = machine_section([[3, 4]], Linear(), [0], [0], [weight], [margin])
    assert decisions(fields, np.array([[1, 2]]))[0, 0] == pytest.approx(11 * weight - margin, 1e-6, 1e-8)


def test_many_outputs_keep_their_precision():
    count = 5000
    fields = open_set_section(np.zeros((count, 1)), np.arange(count), np.ones(count), 1, 1, np.zeros(count))
    assert np.abs(decisions(fields, np.zeros((1, 1)))).max() < 3e-6


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"vectors": [[0.5]]}, "whole numbers"),
        ({"vectors": [[32768]]}, "fit 16 bits"),
        ({"vectors": [1]}, "a table"),
        ({"outputs": [1]}, "outside the 1 outputs"),
        ({"indices": [-1]}, "outside"),
        ({"weights": [1, 2]}, "one output and one vector"),
        ({"margins": [np.nan]}, "finite"),
        ({"coupling": 2}, "coupling must"),
        ({"kernel": LinearSpline()}, "not LinearSpline"),
        ({"kernel": Gaussian(1, [2])}, "integer machine runs"),
        ({"kernel": Gaussian(1e-20)}, "rate is 0"),
    ],
)
def test_what_cannot_be_represented_is_refused(changes, cause):
    sound = {
        "vectors": [[1]],
        "kernel": Linear(),
        "outputs": [0],
        "indices": [0],
        "weights": [1],
        "margins": [0],
    }
    with pytest.raises(ValueError, match=cause):
        machine_section(**sound | changes)
