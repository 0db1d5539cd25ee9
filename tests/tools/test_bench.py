import json

import numpy as np
import pytest
from sklearn.svm import SVC

from rankeye_models import export
from rankeye_tools.latency import budgets
from rankeye_tools.latency.measuring import summarised


@pytest.fixture(autouse=True)
def one_start(monkeypatch):
    monkeypatch.setattr("rankeye_tools.latency.measuring.STARTS", 1)


def test_a_face_bundle_by_stage(cli, cast_bundle):
    status, out, _ = cli("bench", cast_bundle, "--json", "--runs", 20, "--budget", "100s")
    result = json.loads(out)
    stages = result["stages_ms"]
    assert (status, result["runs"], result["broken"]) == (0, 20, [])
    assert list(stages) == ["frame", "detect", "align", "describe", "decide", "answer", "total"]
    assert sum(stage["mean"] for stage in stages.values()) == pytest.approx(2 * stages["total"]["mean"])
    stages = json.loads(cli("bench", cast_bundle, "--stream", "--runs", 12, "--json")[1])["stages_ms"]
    total = stages.pop("total")["mean"]
    assert {"motion", "follow"} <= stages.keys()
    assert sum(stage["mean"] for stage in stages.values()) == pytest.approx(total)


def test_a_broken_budget_names_its_stage(cli, cast_bundle, tmp_path):
    (tmp_path / "b.toml").write_text('total = "100s"\nalign = {median = "1ns"}\nsee = "1s"')
    status, _, err = cli("bench", cast_bundle, "--runs", 5, "--budget", tmp_path / "b.toml")
    assert status == 1
    assert [line.split()[1] for line in err.splitlines()] == ["align.median", "see.p99"]


def test_a_table_bundle_on_made_up_and_given_rows(cli, tmp_path):
    rows = np.random.default_rng(0).normal(size=(40, 3))
    export(SVC().fit(rows, rows[:, 0] > 0), tmp_path / "m.rkb", sample=rows)
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",")
    for source, inputs in ([], "made-up rows"), ([tmp_path / "rows.csv"], "40 rows"):
        result = json.loads(cli("bench", tmp_path / "m.rkb", *source, "--json")[1])
        assert list(result["stages_ms"]) == ["scale", "decide", "answer", "total"]
        assert result["inputs"].startswith(inputs)


def test_budgets_as_people_type_them():
    assert budgets.parse("5ms") == budgets.parse("total.p99 = 5000 us") == [("total.p99", 5)]
    assert budgets.parse("memory=0.5GB") == [("memory", 500)]
    for text in "5", "detect=fast", "total.best=1ms", "memory=5ms":
        with pytest.raises(ValueError, match=r"unit|median"):
            budgets.parse(text)


def test_the_99th_percentile_leaves_out_one_in_a_hundred():
    assert summarised([n * 10**6 for n in range(200, 0, -1)]) == (100.5, 198, 200, 100.5)
