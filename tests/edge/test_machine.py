import math
import pickle
import tracemalloc
from array import array
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rankeye.kernel.kernel_machine import halved
from rankeye_models import RVC, RVR, SVC, OpenSetSVC, export

X, Y = load_iris(return_X_y=True)
ROW = X[0].tolist()


@pytest.fixture(scope="module")
def reports():
    models = {
        "votes": make_pipeline(StandardScaler(), SVC()),
        "projected": make_pipeline(PCA(2, whiten=True), SVC(kernel="poly")),
        "accepted": OpenSetSVC(),
        "rvc": RVC(kernel="linear"),
        "rvr": RVR(),
    }
    made = {name: export(model.fit(X, Y), None, X, columns="abcd") for name, model in models.items()}
    return made | {"small": export(models["votes"], None, X, max_bytes=1200)}


@pytest.fixture
def machine(reports):
    return reports["votes"].machine()


def test_a_row_may_be_any_sequence_or_a_mapping(machine):
    strided = np.repeat(X[100], 2)[::2]
    rows = [
        X[100],
        strided,
        strided.astype(">f4"),
        tuple(X[100]),
        array("d", X[100]),
        iter(X[100]),
        [6, 3, 6, 2],
    ]
    rows.append(dict(zip("dcba", X[100][::-1], strict=True), note="spare"))
    assert machine.predict_many(rows) == [2] * len(rows)
    assert machine.predict_many([]) == []


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ([1, 2, 3], "rows of 4 values, not 3"),
        ([], "not 0"),
        ([1e99, 2, math.nan, 4], "value 3 of the row is NaN"),
        ([1, 2, None, 4], "sequence of numbers"),
        (["1", "2", "3", "4"], "sequence of numbers"),
        ([10**400, 2, 3, 4], "sequence of numbers"),
        (X[:4], "sequence of numbers"),
        (5.0, "sequence of numbers"),
        ({"a": 1}, "'b' is missing"),
    ],
)
def test_bad_rows_are_errors(machine, row, cause):
    with pytest.raises(ValueError, match=cause):
        machine.predict(row)
    with pytest.raises(ValueError, match=f"row 2: .*{cause}"):
        machine.predict_many([ROW, row])


def test_ranges_are_generous_and_exact(machine):
    for j, (low, high) in enumerate(machine.ranges):
        span = np.ptp(X[:, j])
        assert low <= X[:, j].min() - 3.49 * span and X[:, j].max() + 3.49 * span <= high
        for edge, away in [(low, -math.inf), (high, math.inf)]:
            assert machine.predict([*ROW[:j], edge, *ROW[j + 1 :]]) is not None
            for value in (math.nextafter(edge, away), edge * 65536, away):
                row = [*ROW[:j], value, *ROW[j + 1 :]]
                assert machine.predict(row) is machine.scores(row) is None
                assert machine.outside(row).startswith(f"{'abcd'[j]} is ")
    assert machine.outside(ROW) is None


def test_columns_that_mix_can_be_out_of_range_together(reports):
    machine = reports["projected"].machine()
    row = [high for _, high in machine.ranges]
    assert machine.predict(row) is None
    assert "together" in machine.outside(row)


def test_a_stranger_in_range_is_none_too(reports):
    machine = reports["accepted"].machine()
    assert machine.predict([1, 9, 1, 9]) is machine.outside([1, 9, 1, 9]) is None
    assert max(machine.scores([1, 9, 1, 9])) < 0


def test_only_some_models_have_probabilities_and_error_bars(machine):
    for method in (machine.probabilities, machine.deviation):
        with pytest.raises(ValueError, match="has no"):
            method(ROW)


def test_halved_is_a_power_of_two():
    for times in [0, 1e-9, 0.5, 1, 7.3, 30, 31, 1e300, math.inf]:
        assert halved(times) == pytest.approx(2.0**-times, abs=1e-7)


def test_threads_share_a_machine_and_processes_can_be_sent_one(reports):
    for report in reports.values():
        machine = report.machine()
        wanted = machine.predict_many(X)
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(machine.predict, list(X) * 4)) == wanted * 4
        assert pickle.loads(pickle.dumps(machine)).predict_many(X) == wanted


def test_answering_keeps_no_memory(reports):
    machines = [report.machine() for report in reports.values()]
    tracemalloc.start()
    for machine in machines * 10:
        for row in [*X, [1e9] * 4]:
            machine.predict(row), machine.scores(row), machine.outside(row)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 20_000
