import numpy as np
import pytest

from rankeye_lab.benchmarks import machines, table_data, timing
from rankeye_lab.benchmarks.bench import Bench


def test_exported_machines_are_measured_beside_their_peers(tmp_path, monkeypatch):
    pytest.importorskip("skl2onnx", reason="needs the bench extra")
    y = np.arange(60) % 3
    x = np.random.default_rng(0).normal(size=(60, 2)) + 6 * y[:, None]
    monkeypatch.setattr(machines, "load_split", lambda data, name: table_data.Split(x, y, x, y))
    monkeypatch.setattr(machines, "BATCH", machines.CALLS)
    monkeypatch.setattr(timing, "require_compiled", lambda: None)  # no time is looked at here
    single, batch, made = machines.measure(Bench(tmp_path, []))
    assert len(single.rows) == len(batch.rows) == 5
    assert made.rows[1][-1] == "100.00% of 60 labels"
