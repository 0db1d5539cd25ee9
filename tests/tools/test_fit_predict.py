import csv
import json
import re
import subprocess

import joblib
import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from sklearn.svm import SVC

from rankeye import Machine
from rankeye_models import export
from rankeye_tools.cli import main

LABELS = ["007", "NA", "=1+1", "\x1b[2J"]
SHOWN = ["007", "NA", "'=1+1", "\\x1b[2J"]
CENTRES = np.array([[0, 1000], [5, 1000], [0, 3000], [5, 3000]])
CLASSES = np.arange(120) % 4
X = (CENTRES[CLASSES] + np.random.default_rng(0).normal(size=(120, 2)) * [0.5, 200]).round(2)
LOAD = 1e4 * X[:, 0] + 10 * X[:, 1]


def save(path, header, *columns):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([header, *zip(*columns, strict=True)])
    return path


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return save(
        tmp_path_factory.mktemp("t") / "parts.csv", ["Flow", "Speed", "kind"], *X.T, np.take(LABELS, CLASSES)
    )


@pytest.fixture(scope="module")
def sorter(parts):
    assert main(["fit", str(parts), "--target", "kind", "-o", str(parts.with_suffix(".rkb"))]) == 0
    return parts.with_suffix(".rkb")


@pytest.mark.parametrize("learner", ["svc", "rvc", "open-set"])
def test_classes_from_a_table_to_answers(cli, parts, tmp_path, learner):
    status, out, _ = cli("fit", parts, "--target", "KIND", "--learner", learner, "-o", tmp_path / "m.rkb")
    assert status == 0
    assert float(re.search(r"Held out 24 rows: accuracy ([\d.]+)%", out)[1]) > 60
    centres = save(tmp_path / "new.csv", [" speed", "note", "FLOW"], CENTRES[:, 1], "abcd", CENTRES[:, 0])
    assert cli("predict", tmp_path / "m.rkb", centres) == (0, "\n".join(["kind", *SHOWN, ""]), "")
    header, *rows = csv.reader(cli("predict", tmp_path / "m.rkb", centres, "--scores")[1].splitlines())
    assert len(header) == len(rows[0]) == (7 if learner == "svc" else 5)


@pytest.mark.parametrize("options", [[], ["--learner", "rvr"], ["--kernel", "linear", "--epsilon", "0.01"]])
def test_a_quantity_in_its_own_units(cli, tmp_path, options):
    table = save(tmp_path / "t.csv", ["load", "a", "b"], LOAD, *X.T)
    _, out, _ = cli("fit", table, "--target", "load", "-o", tmp_path / "m.rkb", *options)
    assert float(re.search(r"R² ([\d.]+)", out)[1]) > 0.98
    lines = cli("predict", tmp_path / "m.rkb", table, "--json", *["--scores"] * ("rvr" in options))[1]
    answers = [json.loads(line) for line in lines.splitlines()]
    assert np.std([answer["answer"] for answer in answers] - LOAD) < 0.1 * LOAD.std()
    assert all(("rvr" in options) == (answer.get("scores", {}).get("deviation", 0) > 0) for answer in answers)


def test_one_class_needs_no_target(cli, tmp_path):
    table = save(tmp_path / "t.csv", ["a", "b", "kind"], *X.T, ["good"] * len(X))
    status, _, err = cli("fit", table, "--learner", "one-class", "--gamma", 2, "-o", tmp_path / "m.rkb")
    assert status == 0
    assert "'kind' is left out" in err
    (tmp_path / "new.csv").write_text("0,1000\n15,2000\n")
    assert cli("predict", tmp_path / "m.rkb", tmp_path / "new.csv")[1] == "answer\nnormal\nunknown\n"


@pytest.mark.parametrize("learner", ["clusters", "two-step-clusters"])
def test_clusters_need_no_target(cli, parts, tmp_path, learner):
    options = ["--learner", learner, "--n-clusters", 4, "--ignore", "kind"]
    assert "% are accepted" in cli("fit", parts, *options, "-o", tmp_path / "m.rkb")[1]
    answers = Machine.load(tmp_path / "m.rkb").predict_many([*CENTRES, [2.5, 6000]])
    assert sorted(answers[:4]) == [0, 1, 2, 3] and answers[4] is None


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_text(cli, tmp_path, zero_based):
    dump_svmlight_file(X, CLASSES, str(tmp_path / "t"), zero_based=zero_based)
    assert cli("fit", tmp_path / "t", "-o", tmp_path / "m.rkb")[0] == 0
    assert cli("predict", tmp_path / "m.rkb", tmp_path / "t")[1].split()[1:] == list(map(str, CLASSES))


def test_a_group_is_never_on_both_sides(cli, tmp_path):
    """The label says nothing but which recording a row is from, so only a leak can score well."""
    rng = np.random.default_rng(1)
    takes = np.arange(600) % 100
    x = rng.normal(size=(100, 6))[takes] + rng.normal(size=(600, 6)) * 0.01
    table = save(tmp_path / "t.csv", [*"abcdef", "take", "y"], *x.T, takes, takes % 2)
    out = cli("fit", table, "--target", "y", "--group", "take", "--gamma", 1, "-o", tmp_path / "m.rkb")[1]
    assert float(re.search(r"accuracy ([\d.]+)%", out)[1]) < 75 and "whole: 20 groups" in out
    assert Machine.load(tmp_path / "m.rkb").columns == [*"abcdef"]


def test_tuning_helps_and_spreads_over_a_dask_cluster_unchanged(cli, tmp_path):
    from distributed import Client, LocalCluster

    x = np.random.default_rng(0).uniform(0, 30, 150)
    fit = ["fit", save(tmp_path / "t.csv", "xy", x, np.sin(x)), "--target", "y", "-o", tmp_path / "m.rkb"]
    plain, tuned = cli(*fit)[1], cli(*fit, "--tune", "--jobs", 1)[1]
    assert float(re.search(r"R² (\S+)", plain)[1]) < 0.5 < 0.95 < float(re.search(r"R² (\S+)", tuned)[1])
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, protocol="tcp://", **local) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        assert cli(*fit, "--tune")[1] == tuned
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0


def test_max_bytes_and_tiny_tables(cli, parts, tmp_path):
    assert cli("fit", parts, "--target", "kind", "--max-bytes", 700, "-o", tmp_path / "m.rkb")[0] == 0
    assert (tmp_path / "m.rkb").stat().st_size <= 700
    two = save(tmp_path / "t.csv", "xy", [1, 2], "ab")
    assert "no score" in cli("fit", two, "--target", "y", "-o", tmp_path / "m.rkb")[1]
    assert cli("predict", tmp_path / "m.rkb", two)[1] == "y\na\nb\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "name the column to learn"),
        (["--target", "kind", "--nu", "0.1"], "--nu is not a setting of SVC"),
        (["--target", "kind", "--C", "-1"], "C must be a positive"),
        (["--target", "kind", "--learner", "svr"], "'NA' is not a number"),
        (["--target", "kind", "--max-bytes", "10"], "no room"),
    ],
)
def test_a_failed_fit_leaves_the_old_bundle(cli, parts, tmp_path, options, cause):
    (tmp_path / "m.rkb").write_text("old")
    status, _, err = cli("fit", parts, "-o", tmp_path / "m.rkb", *options)
    assert (status, err.count("\n"), (tmp_path / "m.rkb").read_text()) == (1, 1, "old")
    assert cause in err
    assert "write over a file" in cli("fit", parts, "-o", parts, *options)[2]


@pytest.mark.parametrize("option", [["--max-bytes", "-5"], ["--jobs", "0"]])
def test_a_count_must_be_above_zero(cli, parts, tmp_path, option):
    status, _, err = cli("fit", parts, "--target", "kind", "-o", tmp_path / "m.rkb", *option)
    assert status == 2 and "not a whole number above 0" in err


def test_a_bundle_of_the_other_kind_points_to_its_command(cli, sorter, cast_bundle, parts):
    assert "use rankeye predict" in cli("run", sorter, parts)[2]
    assert "use rankeye run" in cli("predict", cast_bundle, parts)[2]


def test_rows_without_an_answer_keep_their_place_and_get_a_reason(cli, sorter, tmp_path):
    (tmp_path / "t.csv").write_text("Flow,Speed\n0,1e9\n0,\n0,1000\n")
    status, out, err = cli("predict", sorter, tmp_path / "t.csv")
    assert (status, out) == (1, 'kind\n""\n""\n007\n')
    assert "row 2: no answer: Speed is 1e+09, outside the model's range" in err
    assert "row 3, column 'Speed': the cell is empty" in err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Flow,Pace\n0,1000\n", "no column is called 'Speed'"),
        ("0,1000,3\n", "3 columns, and the model takes 2"),
    ],
)
def test_columns_are_never_guessed(cli, sorter, tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    status, out, err = cli("predict", sorter, tmp_path / "t.csv")
    assert (status, out) == (1, "")
    assert cause in err


def test_a_model_without_names_takes_columns_in_order(cli, parts, tmp_path):
    export(SVC().fit(X, CLASSES), tmp_path / "m.rkb", X)
    assert "--ignore any others, as in --ignore 'Flow'" in cli("predict", tmp_path / "m.rkb", parts)[2]
    out = cli("predict", tmp_path / "m.rkb", parts, "--ignore", "kind")[1]
    assert out.split()[1:] == list(map(str, Machine.load(tmp_path / "m.rkb").predict_many(X)))


@pytest.mark.parametrize(("header", "clock"), [("", ""), ("Flow;Speed\n", ""), ("", "08:15:04;")])
def test_a_board_answers_each_row_before_the_next_comes(board, sorter, header, clock):
    command = [*board(), "predict", sorter, *["--ignore", "column1"] * bool(clock)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as process:
        process.stdin.write(header + clock + "0,1;1000,5\n")
        assert [process.stdout.readline(), process.stdout.readline()] == ["kind\n", "007\n"]
        process.stdin.write(clock + "5;1000\n")
        assert process.stdout.readline() == "NA\n"
    assert process.returncode == 0


def test_inspect_shows_labels_and_ranges(cli, sorter):
    out = cli("inspect", sorter)[1]
    assert "a machine" in out and "  Speed: " in out and "\x1b" not in out
    summary = json.loads(cli("inspect", sorter, "--json")[1])
    assert summary["names"] == sorted(LABELS)
    assert [(c["low"], c["high"]) for c in summary["columns"]] == Machine.load(sorter).ranges
